// Advection: ∂φ/∂t + u·∇φ = 0. It is stable for any time step, and makes no new extremum (but for the zero
// that flows in at an open side).
#pragma once

#include "grid/grid.h"

typedef enum {
  NEAP_SEMI_LAGRANGIAN, // first order
  NEAP_MACCORMACK,      // second order where the field is smooth, at twice the cost
  NEAP_ADVECTION_COUNT
} NeapAdvection;

// Carries a field through a vector field of the same cells, in m/s, for `dt` seconds.
bool neap_advect(NeapTensor *out, NeapField field, NeapField velocity, double dt, NeapAdvection scheme);
