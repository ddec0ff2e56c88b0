// The convective term of the momentum equation, by finite volumes. It conserves momentum.
#pragma once

#include "core/tape.h"
#include "grid/grid.h"

// base - dt × ∇·(velocity ⊗ carried), for three vectors on faces. It adds only the damping that a fluid of
// this kinematic viscosity lacks to stay smooth on this grid. If it `diffuses`, it adds dt × viscosity ×
// ∇²carried too, as if there were no solids.
bool neap_convect(NeapTensor *out, NeapField base, NeapField carried, NeapField velocity, double dt,
                  NeapNumber viscosity, bool diffuses);
