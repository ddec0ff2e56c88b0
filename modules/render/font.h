// A font of dots for ASCII: seven rows above the baseline, and two below.
#pragma once

#include <stdbool.h>

enum { NEAP_GLYPH_COLUMNS = 5, NEAP_GLYPH_ROWS = 9 };

// Rows count from the top. False outside the glyph.
bool neap_glyph_dot(unsigned char character, int column, int row);
