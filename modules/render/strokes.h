// Line drawings.
#pragma once

#include "core/tensor.h"

// A picture of round-ended strokes on white, each over those before it. A row of `strokes`, [count, 8], has
// the x and y of both ends and the radius, in pixels from the top left, and then red, green and blue.
bool neap_draw_strokes(NeapTensor *out, const NeapTensor *strokes, int width, int height);
