// Linear operations on fields: sums, and the centred differences of the MAC grid.
//
//   scalar  --gradient-->  faces  --curl-->  edges           faces  --divergence-->  scalar
//
// The curl of a gradient is zero to rounding.
#pragma once

#include "core/tape.h"
#include "grid/grid.h"

enum { NEAP_MAX_TERMS = 4 };

// Σ weight × samples, over the samples of fields of one grid and kind.
bool neap_combine(NeapTensor *out, const NeapTensor *const *terms, const NeapNumber *weights, int count);

// velocity + factor × ∇scalar. The scalar counts as zero on an open side, as the pressure is.
bool neap_add_gradient(NeapTensor *out, NeapField velocity, NeapField scalar, double factor);

bool neap_divergence(NeapTensor *out, NeapField velocity);

// The vorticity, with that which walls make on the sides.
bool neap_field_curl(NeapTensor *out, NeapField velocity);
