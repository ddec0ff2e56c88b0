// Three uniform rods that hang from a pivot, with a motor and a damper in each joint, and a force on the tip.
//
//   Σⱼ aᵢⱼ (cos(θᵢ - θⱼ) θ̈ⱼ + sin(θᵢ - θⱼ) θ̇ⱼ²) + bᵢ sin θᵢ = τᵢ - τᵢ₊₁ + lᵢ (fx cos θᵢ + fy sin θᵢ)
//
// With mᵢ₊ the mass below rod i: aᵢᵢ = lᵢ² (mᵢ/3 + mᵢ₊), aᵢⱼ = lᵢ lⱼ (mⱼ/2 + mⱼ₊) for i < j, and
// bᵢ = g lᵢ (mᵢ/2 + mᵢ₊). Angles count from straight down.
//
//   state        θ[3], θ̇[3]
//   inputs       the share of each motor's torque [3]; fx, fy
//   parameters   lengths[3], masses[3], torques[3], gravity, damping
#pragma once

#include "dynamics/runge_kutta.h"

typedef struct {
  Real inertia[3], coupling[3]; // aᵢᵢ, and the aⱼₖ of the other two rods
  Real by_cosine[3], by_sine[3], torques[3], damping;
} Pendulum;

// The unknowns are the angles, their rates, their cosines and their sines.
NEAP_INLINE void pendulum_rates(Real *rates, const Real *values, const void *constants) {
  const Pendulum *p = constants;
  const Real *spins = values + 3, *c = values + 6, *s = values + 9;
  Real joints[4], right[3], off[3], whirl[3], inverse[3], inverse_off[3];
#define EACH_ROD _Pragma("GCC unroll 3") for (int i = 0, j = 1, k = 2; i < 3; i++, j = k, k = i - 1)
  joints[3] = ZERO;
  EACH_ROD {
    joints[i] = subtract(p->torques[i], multiply(p->damping, i ? subtract(spins[i], spins[k]) : spins[i]));
    off[i] = multiply(p->coupling[i], sum_of_products(c[j], c[k], s[j], s[k]));
    whirl[i] = multiply(p->coupling[i], difference_of_products(s[j], c[k], c[j], s[k]));
  }
  EACH_ROD {
    Real pushed =
        add(subtract(joints[i], joints[i + 1]), sum_of_products(p->by_cosine[i], c[i], p->by_sine[i], s[i]));
    right[i] = add(pushed, difference_of_products(whirl[j], multiply(spins[k], spins[k]), whirl[k],
                                                  multiply(spins[j], spins[j])));
    inverse[i] = difference_of_products(p->inertia[j], p->inertia[k], off[i], off[i]);
    inverse_off[i] = difference_of_products(off[j], off[k], p->inertia[i], off[i]);
  }
  Real scale = divide(real(1), add_product(sum_of_products(off[1], inverse_off[1], off[2], inverse_off[2]),
                                           p->inertia[0], inverse[0]));
  EACH_ROD {
    rates[i] = spins[i];
    rates[3 + i] =
        multiply(scale, add_product(sum_of_products(inverse_off[k], right[j], inverse_off[j], right[k]),
                                    inverse[i], right[i]));
    rates[6 + i] = times(multiply(s[i], spins[i]), -1);
    rates[9 + i] = multiply(c[i], spins[i]);
  }
#undef EACH_ROD
}

static void pendulum_step(Real *state, const Real *inputs, const Real *parameters, double h, int substeps) {
  const Real *lengths = parameters, *masses = parameters + 3, gravity = parameters[9];
  Pendulum p = {.damping = parameters[10]};
  Real values[12], moments[3], below = ZERO;
  for (int i = 2; i >= 0; i--) {
    moments[i] = multiply(lengths[i], add(times(masses[i], 0.5), below));
    p.inertia[i] = multiply(multiply(lengths[i], lengths[i]), add(times(masses[i], 1.0 / 3), below));
    p.torques[i] = multiply(parameters[6 + i], inputs[i]);
    p.by_cosine[i] = multiply(lengths[i], inputs[3]);
    p.by_sine[i] = difference_of_products(lengths[i], inputs[4], gravity, moments[i]);
    below = add(below, masses[i]);
    values[i] = state[i], values[3 + i] = state[3 + i];
    take_direction(state[i], &values[6 + i], &values[9 + i]);
  }
  p.coupling[0] = multiply(lengths[1], moments[2]);
  p.coupling[1] = multiply(lengths[0], moments[2]);
  p.coupling[2] = multiply(lengths[0], moments[1]);
  runge_kutta(values, 12, pendulum_rates, &p, h, substeps);
  for (int i = 0; i < 6; i++) state[i] = values[i];
}
