// A sine and a cosine together, with no branch or call, so that a loop of them vectorises.
#pragma once

#include <math.h>

#include "core/simd.h"

// Within 2e-7 for angles up to 1e4. The angle is n π + r, with π in two parts so that r is exact, and r
// goes into Taylor's series, whose terms are paired to shorten the chain.
NEAP_INLINE void neap_sine_and_cosine(float angle, float *sine, float *cosine) {
  float shifted = angle * (float)M_1_PI + 0x1.8p23F, n = shifted - 0x1.8p23F;
  uint32_t bits;
  memcpy(&bits, &shifted, sizeof bits);
  float sign = bits & 1 ? -1.0F : 1.0F, r = (angle - n * 3.140625F) - n * 9.67653589793e-4F;
  float r2 = r * r, r4 = r2 * r2, r8 = r4 * r4;
  float odd = (1 - r2 * (1.0F / 6)) + r4 * (1.0F / 120 - r2 * (1.0F / 5040)) +
              r8 * (1.0F / 362880 - r2 * (1.0F / 39916800) + r4 * (1.0F / 6227020800.0F));
  float even = (1 - r2 * 0.5F) + r4 * (1.0F / 24 - r2 * (1.0F / 720)) +
               r8 * (1.0F / 40320 - r2 * (1.0F / 3628800) + r4 * (1.0F / 479001600));
  *sine = sign * r * odd;
  *cosine = sign * even;
}
