// The convective term of the momentum equation, by finite volumes. It conserves momentum, and has no adjoint.
#pragma once

#include "grid/grid.h"

// base - dt × ∇·(velocity ⊗ carried), for three vectors on faces. It adds only the damping that a fluid of
// this kinematic viscosity lacks to stay smooth on this grid.
bool neap_convect(NeapTensor *out, NeapField base, NeapField carried, NeapField velocity, double dt,
                  double viscosity);
