// Enlarging a batch of grids, [batch, (z,) y, x, channel], by a whole factor along each grid axis.
#pragma once

#include "core/tensor.h"

typedef enum {
  NEAP_NEAREST,
  NEAP_LINEAR // between cell centres, and constant past the outermost ones
} NeapInterpolation;

bool neap_upsample(NeapTensor *out, const NeapTensor *x, int factor, NeapInterpolation interpolation);
