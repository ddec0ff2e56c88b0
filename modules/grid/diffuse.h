// Diffusion: ∂φ/∂t = diffusivity × ∇²φ, by one backward Euler step, which is stable for any time step.
#pragma once

#include "core/tape.h"
#include "grid/solids.h"

// `amount` is diffusivity × dt, in m². A velocity on faces sticks to solids, and must have their speeds
// inside them already (NEAP_TO_HELD). No scalar passes into them, and other fields ignore them. Samples on a
// side keep their values.
bool neap_diffuse(NeapTensor *out, NeapTensor *change, NeapField field, const NeapSolids *solids,
                  const NeapTensor *speeds, NeapNumber amount);
