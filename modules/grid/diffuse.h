// Diffusion: ∂φ/∂t = diffusivity × ∇²φ, by one backward Euler step, which is stable for any time step.
#pragma once

#include "grid/solids.h"

// `amount` is diffusivity × dt, in m². A velocity on faces sticks to solids, and gives their impulse. No
// scalar passes into them, and other fields ignore them. Samples on a side keep their values. It has no
// adjoint.
bool neap_diffuse(NeapTensor *out, NeapTensor *impulse, NeapField field, const NeapSolids *solids,
                  double amount);
