// A truck seen from above, whose trailer is hitched over its rear axle. No wheel slips sideways.
//
//   ẋ = v (cos θ, sin θ)     θ̇ = v κ / wheelbase        φ̇ = -v sin φ / trailer - θ̇
//   m v̇ = engine × throttle - resistance × v + f · (cos θ, sin θ)       lag × κ̇ = lock × wheel - κ
//
//   state        the hitch's x, y; the cab's heading θ; the trailer's angle φ to it; the speed v; and κ, the
//                tangent of the front wheels' angle
//   inputs       throttle, wheel; fx, fy
//   parameters   wheelbase, trailer, mass, engine, resistance, lock, lag
#pragma once

#include "dynamics/runge_kutta.h"

typedef struct {
  Real per_wheelbase, per_trailer, drive, slowing, push[2], steering, per_lag;
} Truck;

NEAP_INLINE void truck_rates(Real *rates, const Real *values, const void *constants) {
  enum { X, Y, HEADING, HITCH, SPEED, STEERING, COSINE, SINE, HITCH_COSINE, HITCH_SINE };
  const Truck *t = constants;
  Real speed = values[SPEED], turning = multiply(multiply(values[STEERING], t->per_wheelbase), speed);
  Real unfolding = add_product(turning, multiply(speed, t->per_trailer), values[HITCH_SINE]);
  rates[X] = multiply(speed, values[COSINE]), rates[Y] = multiply(speed, values[SINE]);
  rates[HEADING] = turning, rates[HITCH] = times(unfolding, -1);
  rates[SPEED] =
      add_product(add_product(subtract(t->drive, multiply(t->slowing, speed)), t->push[0], values[COSINE]),
                  t->push[1], values[SINE]);
  rates[STEERING] = subtract(t->steering, multiply(values[STEERING], t->per_lag));
  rates[COSINE] = times(multiply(values[SINE], turning), -1), rates[SINE] = multiply(values[COSINE], turning);
  rates[HITCH_COSINE] = multiply(values[HITCH_SINE], unfolding);
  rates[HITCH_SINE] = times(multiply(values[HITCH_COSINE], unfolding), -1);
}

static void truck_step(Real *state, const Real *inputs, const Real *parameters, double h, int substeps) {
  enum { WHEELBASE, TRAILER, MASS, ENGINE, RESISTANCE, LOCK, LAG };
  Real per_mass = divide(real(1), parameters[MASS]), per_lag = divide(real(1), parameters[LAG]), values[10];
  const Truck t = {.per_wheelbase = divide(real(1), parameters[WHEELBASE]),
                   .per_trailer = divide(real(1), parameters[TRAILER]),
                   .drive = multiply(multiply(parameters[ENGINE], per_mass), inputs[0]),
                   .slowing = multiply(parameters[RESISTANCE], per_mass),
                   .push = {multiply(inputs[2], per_mass), multiply(inputs[3], per_mass)},
                   .steering = multiply(multiply(parameters[LOCK], per_lag), inputs[1]),
                   .per_lag = per_lag};
  for (int i = 0; i < 6; i++) values[i] = state[i];
  take_direction(state[2], &values[6], &values[7]);
  take_direction(state[3], &values[8], &values[9]);
  runge_kutta(values, 10, truck_rates, &t, h, substeps);
  for (int i = 0; i < 6; i++) state[i] = values[i];
}
