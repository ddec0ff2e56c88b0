// The activations, with no branch or call, so that a loop of them vectorises.
#pragma once

#include "core/simd.h"
#include "fused/rollout.h"

// A ratio of polynomials, fitted for the least relative error: it is good to about three units in the last
// place. NaN passes.
NEAP_INLINE float quick_tanh(float x) {
  x = neap_maxf(-8.3F, neap_minf(8.3F, x));
  float u = x * x, uu = u * u;
  float above = (1 + u * 0.134283534F) + uu * (3.55208341e-3F + u * 2.15552802e-5F + uu * 1.47113912e-8F);
  float below = (1 + u * 0.467616810F) + uu * (2.60911236e-2F + u * 3.37866296e-4F + uu * 8.32127507e-7F);
  return x * above / below;
}

// The integral of (1 - (x / reach)²)³, which is 1 at the reach.
NEAP_INLINE float smoothstep(float x, float *slope) {
  const float reach = 35.0F / 16, r = 1 / (reach * reach);
  x = neap_maxf(-reach, neap_minf(reach, x));
  float u = x * x, cube = x * u, left = 1 - u * r;
  *slope = left * left * left;
  return (x - cube * r) + (cube * u) * (0.6F * r * r - u * (r * r * r / 7));
}

NEAP_INLINE float activated(const NeapFusedActivation activation, float x, float *slope) {
  if (activation == NEAP_FUSED_SMOOTHSTEP) return smoothstep(x, slope);
  // SiLU is h (1 + tanh h), with h = x / 2.
  const bool is_tanh = activation == NEAP_FUSED_TANH;
  float h = 0.5F * x, t = quick_tanh(is_tanh ? x : h);
  *slope = is_tanh ? 1 - t * t : 0.5F * (1 + t + h * (1 - t * t));
  return is_tanh ? t : h + h * t;
}

NEAP_INLINE void activate_as(const NeapFusedActivation activation, float *restrict units,
                             float *restrict slopes, int count, const bool keeps_slopes) {
  for (int first = 0; first < count; first += NEAP_LANES)
#pragma omp simd
    for (int i = first; i < first + NEAP_LANES; i++) {
      float slope = 0;
      units[i] = activated(activation, units[i], &slope);
      if (keeps_slopes) slopes[i] = slope;
    }
}

// In place, over whole vectors. `slopes` may be NULL.
NEAP_INLINE void activate(NeapFusedActivation activation, float *units, float *slopes, int count) {
#define AS(kind)                                                                                             \
  (slopes ? activate_as(kind, units, slopes, count, true) : activate_as(kind, units, NULL, count, false))
  switch (activation) {
  case NEAP_FUSED_TANH: AS(NEAP_FUSED_TANH); break;
  case NEAP_FUSED_SILU: AS(NEAP_FUSED_SILU); break;
  case NEAP_FUSED_SMOOTHSTEP: AS(NEAP_FUSED_SMOOTHSTEP); break;
  }
#undef AS
}
