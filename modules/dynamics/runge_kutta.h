// The classical Runge-Kutta method, inlined with its equation so that nothing is called in a step.
//
// A model with an angle also integrates that angle's cosine and sine, which need no trigonometry: ċ = -s θ̇
// and ṡ = c θ̇. They are taken afresh from the angle at the start of each step.
#pragma once

#include "bodies/real.h"
#include "core/trigonometry.h"

enum { MAX_UNKNOWNS = 13 };

#define EACH_UNKNOWN _Pragma("GCC unroll 16") for (int i = 0; i < count; i++)

typedef void Derivative(Real *rates, const Real *values, const void *constants);

NEAP_INLINE void runge_kutta(Real *values, const int count, Derivative *derivative, const void *constants,
                             double h, int substeps) {
  for (int substep = 0; substep < substeps; substep++) {
    Real rates[MAX_UNKNOWNS], trial[MAX_UNKNOWNS], sums[MAX_UNKNOWNS];
    EACH_UNKNOWN trial[i] = sums[i] = values[i];
#pragma GCC unroll 4
    for (int stage = 0; stage < 4; stage++) {
      derivative(rates, trial, constants);
      EACH_UNKNOWN {
        sums[i] = add(sums[i], times(rates[i], stage % 3 ? h / 3 : h / 6));
        trial[i] = add(values[i], times(rates[i], stage < 2 ? h / 2 : h));
      }
    }
    EACH_UNKNOWN values[i] = sums[i];
  }
}

NEAP_INLINE void take_direction(Real angle, Real *cosine_out, Real *sine_out) {
  float s = 0, c = 0;
  neap_sine_and_cosine((float)value_of(angle), &s, &c);
  *cosine_out = derived(c, angle, -s, ZERO, 0);
  *sine_out = derived(s, angle, c, ZERO, 0);
}

// a b - c d
NEAP_INLINE Real difference_of_products(Real a, Real b, Real c, Real d) {
  return subtract(multiply(a, b), multiply(c, d));
}

// a b + c d
NEAP_INLINE Real sum_of_products(Real a, Real b, Real c, Real d) {
  return add(multiply(a, b), multiply(c, d));
}
