// Reading pictures.
#pragma once

#include "core/tensor.h"

enum { NEAP_MAX_IMAGE_PIXELS = 1 << 26 };

// A PNG file of any depth and colour type, as [height, width, 4]: sRGB and opacity from 0 to 1, with the top
// row first. Of an animation it reads the first frame.
bool neap_read_png(NeapTensor *out, const char *path);
