// A rigid lander with four thrusters, at +x, +z, -x and -z of its centre. They push up, and lean by `cant`
// around its vertical, in alternate senses, so that together they can give any torque.
//
//   m v̇ = R(q) F + f - m g ŷ        q̇ = q (0, ω) / 2        I ω̇ = τ - ω × I ω
//
//   state        position[3], quaternion wxyz, velocity[3], and ω about its own axes [3]
//   inputs       the share of each thruster's force [4]; f[3]
//   parameters   mass, inertia[3], thrust, arm, cant, gravity
#pragma once

#include "dynamics/runge_kutta.h"

typedef struct {
  Real thrust[3], fall[3]; // accelerations: in its frame, and in the world's
  Real torque[3], gyration[3];
} Lander;

#define EACH_TURN _Pragma("GCC unroll 3") for (int i = 0, j = 1, k = 2; i < 3; i++, j = k, k = i - 1)

NEAP_INLINE void lander_rates(Real *rates, const Real *values, const void *constants) {
  const Lander *l = constants;
  const Real w = values[3], *axis = values + 4, *spin = values + 10;
  Real swing[3], half[3]; // R F = F + w swing + axis × swing
  EACH_TURN {
    swing[i] = difference_of_products(axis[j], times(l->thrust[k], 2), axis[k], times(l->thrust[j], 2));
    half[i] = times(spin[i], 0.5);
  }
  rates[3] = times(add_product(sum_of_products(axis[0], half[0], axis[1], half[1]), axis[2], half[2]), -1);
  EACH_TURN {
    rates[i] = values[7 + i];
    rates[4 + i] = add_product(difference_of_products(axis[j], half[k], axis[k], half[j]), w, half[i]);
    rates[7 + i] =
        subtract(add_product(add_product(add(l->fall[i], l->thrust[i]), w, swing[i]), axis[j], swing[k]),
                 multiply(axis[k], swing[j]));
    rates[10 + i] = add_product(l->torque[i], multiply(l->gyration[i], spin[j]), spin[k]);
  }
}

static void lander_step(Real *state, const Real *inputs, const Real *parameters, double h, int substeps) {
  enum { MASS, INERTIA, THRUST = INERTIA + 3, ARM, CANT, GRAVITY };
  const Real *inertia = parameters + INERTIA;
  Real up, sideways, values[13];
  take_direction(parameters[CANT], &up, &sideways);
  up = multiply(up, parameters[THRUST]), sideways = multiply(sideways, parameters[THRUST]);
  Real roll = subtract(inputs[3], inputs[1]), pitch = subtract(inputs[0], inputs[2]);
  Real first = add(inputs[0], inputs[2]), second = add(inputs[1], inputs[3]);
  const Real force[3] = {multiply(sideways, roll), multiply(up, add(first, second)),
                         times(multiply(sideways, pitch), -1)};
  const Real lever[3] = {multiply(up, roll), multiply(sideways, subtract(first, second)),
                         multiply(up, pitch)};
  Real per_mass = divide(real(1), parameters[MASS]);
  Lander l;
  EACH_TURN {
    Real per_inertia = divide(real(1), inertia[i]);
    l.thrust[i] = multiply(force[i], per_mass);
    l.fall[i] = subtract(multiply(inputs[4 + i], per_mass), i == 1 ? parameters[GRAVITY] : ZERO);
    l.torque[i] = multiply(lever[i], multiply(parameters[ARM], per_inertia));
    l.gyration[i] = multiply(subtract(inertia[j], inertia[k]), per_inertia);
  }
  for (int i = 0; i < 13; i++) values[i] = state[i];
  runge_kutta(values, 13, lander_rates, &l, h, substeps);
  Real square = add(sum_of_products(values[3], values[3], values[4], values[4]),
                    sum_of_products(values[5], values[5], values[6], values[6]));
  Real scale = divide(real(1), square_root(square));
  for (int i = 0; i < 13; i++) state[i] = i >= 3 && i < 7 ? multiply(values[i], scale) : values[i];
}

#undef EACH_TURN
