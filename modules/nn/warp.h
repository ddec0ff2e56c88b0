// Warping: semi-Lagrangian advection as a layer, for whole batches and any number of channels.
#pragma once

#include "core/tensor.h"

// out[n, p, c] = x[n, p − displacement[n, p], c]. `x` is [batch, (z,) y, x, channel], and `displacement` has
// the same grid, with components x, y and z in cells.
//
// Interpolation is by Catmull-Rom cubics, so it is exact for quadratics and has a continuous slope. Beyond
// the grid, the nearest cell's value holds. Recorded for both inputs.
bool neap_warp(NeapTensor *out, const NeapTensor *x, const NeapTensor *displacement);
