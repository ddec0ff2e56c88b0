// The curl of a stream function: a velocity that is divergence-free whatever a network puts in.
#pragma once

#include "core/tensor.h"

// [batch, y, x, 1] gives [batch, y, x, 2], with u = ∂ψ/∂y and v = −∂ψ/∂x; [batch, z, y, x, 3] gives its curl.
// Lengths are in cells, and every grid axis needs two.
//
// If `staggered`, differences are forward, and the result lies on low faces; otherwise they are central, and
// it lies at cell centres. Where a difference would leave the grid, the nearest one-sided one stands in. So
// the divergence, by the same differences, is zero in every cell for which it can be formed.
bool neap_curl(NeapTensor *out, const NeapTensor *potential, bool staggered);
