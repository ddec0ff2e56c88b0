// The passes of IISPH (Ihmsen et al. 2014). This is both C and OpenCL.
//
// Pressures p ≥ 0 must leave no particle compressed after the step, and be zero where one is not at rest
// density. `press` gives the velocities that some pressures would cause, and `compress` the density that
// those would leave, from which it improves the pressures.
#pragma once

#include "sph/pairs.h"

NEAP_PASS(prepare, SphConstants) {
  Real activity = OWN_REAL(ACTIVITY);
  Quad own = OWN_QUAD(POSITION);
  Real diagonal = weigh(s, k, row, own.v), error = OWN_REAL(DENSITY) - 1;
  SET_REAL(DENSITY, neap_blend(activity == (float)PASSIVE, neap_splat(1), error + 1));
  SET_REAL(RESIDUAL, lanes_keep(activity == (float)ACTIVE, lanes_positive(error)));
  // A particle that is all but alone has next to no diagonal.
  Real inverse = k->density / lanes_max(diagonal, neap_splat(0.1F / (k->spacing * k->spacing)));
  SET_QUAD(SYSTEM, quad(triple(lanes_keep(activity != (float)PASSIVE, inverse), own.w, own.w), error));
}

// Sets up a solve, from the velocity that the particle would have with no pressure.
NEAP_INLINE void begin_solve(const NeapSwarmView *s, const SphConstants *k, int row, Triple free) {
  Real activity = OWN_REAL(ACTIVITY);
  Quad system = OWN_QUAD(SYSTEM);
  Real pressure = system.v.z * neap_blend(activity == (float)PASSIVE, neap_splat(1), neap_splat(k->momentum));
  Real error = lanes_min(system.w, lanes_min(k->mending * system.w, neap_splat(k->most_mended)));
  SET_QUAD(FREE, quad(triple_blend(activity == (float)ACTIVE, free, triple_splat(0, 0, 0)), activity));
  SET_QUAD(SYSTEM, quad(triple(system.v.x, pressure, system.v.z), error));
  SET_FOURTH(POSITION, pressure);
}

NEAP_PASS(predict, SphConstants) {
  Triple free = OWN_QUAD(VELOCITY).v;
  if (lanes_any(OWN_REAL(ACTIVITY) == (float)ACTIVE))
    free = triple_step(free, neap_splat(k->dt), accelerate(s, k, row, false).v);
  begin_solve(s, k, row, free);
}

// As `predict`, for particles that are at rest and feel only gravity.
NEAP_PASS(hold, SphConstants) {
  begin_solve(s, k, row, triple_splat(k->dt * k->gravity[0], k->dt * k->gravity[1], k->dt * k->gravity[2]));
}

// About the middle of the box, where rounding is least.
NEAP_INLINE Real moment(const SphConstants *k, Triple at, Triple velocity) {
  return triple_dot(triple_subtract(at, triple_splat(k->size[0] / 2, k->size[1] / 2, k->size[2] / 2)),
                    velocity);
}

NEAP_PASS(press, SphConstants) {
  Quad own = OWN_QUAD(POSITION), free = OWN_QUAD(FREE);
  Mask is_active = free.w == (float)ACTIVE;
  if (lanes_any(is_active)) {
    Triple sum = triple_splat(0, 0, 0);
    EACH_NEIGHBOUR (j) {
      Quad other = OTHER_QUAD(POSITION, j);
      sum = triple_step(sum, other.w * PAIR_REAL(j), triple_subtract(own.v, other.v));
    }
    sum = triple_step(triple_scale(own.w, OWN_QUAD(GRADIENT).v), neap_splat(k->slope), sum);
    free.v = triple_step(free.v, lanes_keep(is_active, neap_splat(-k->dt / k->density)), sum);
  }
  SET_QUAD(MOTION, quad(free.v, moment(k, own.v, free.v)));
}

// With m = x·u, (uᵢ - uⱼ)·(xᵢ - xⱼ) = uᵢ·(xᵢ - xⱼ) + (mⱼ - mᵢ) - xᵢ·(uⱼ - uᵢ). The first term sums to
// uᵢ·GRADIENT, so one quad of each neighbour is enough.
NEAP_PASS(compress, SphConstants) {
  Real activity = OWN_REAL(ACTIVITY);
  if (!lanes_any(activity != (float)PASSIVE)) return;
  Quad motion = OWN_QUAD(MOTION), sum = quad(triple_splat(0, 0, 0), neap_splat(0));
  EACH_NEIGHBOUR (j) {
    Quad other = OTHER_QUAD(MOTION, j);
    Real steepness = PAIR_REAL(j);
    sum = quad(triple_step(sum.v, steepness, triple_subtract(other.v, motion.v)),
               sum.w + steepness * (other.w - motion.w));
  }
  Quad own = OWN_QUAD(POSITION), gradient = OWN_QUAD(GRADIENT), system = OWN_QUAD(SYSTEM);
  Real rate = k->slope * (sum.w - moment(k, own.v, sum.v)) + triple_dot(gradient.v, motion.v);
  if (!k->is_still) rate += gradient.w;
  if (k->obstacles > k->first_free) rate += body_rate(s, k, row);
  Real error = system.w + k->dt * rate, change = error * system.v.x * (1 / (k->dt * k->dt));
  // A pressure that is too high counts as much as one that is too low, as far as it can fall.
  Real excess = lanes_min(-error, own.w * (k->dt * k->dt) / (system.v.x + 1e-20F));
  SET_REAL(RESIDUAL, lanes_keep(activity == (float)ACTIVE, lanes_max(error, excess)));
  SET_FOURTH(POSITION, lanes_positive(own.w + k->gain * change + k->momentum * (own.w - system.v.y)));
  SET_QUAD(SYSTEM, quad(triple(system.v.x, own.w, system.v.z), system.w));
}

NEAP_PASS(move, SphConstants) {
  Quad motion = OWN_QUAD(MOTION);
  arrive(s, k, row,
         quad(triple_step(OWN_QUAD(POSITION).v, neap_splat(k->dt), motion.v), OWN_QUAD(SYSTEM).v.y),
         quad(motion.v, OWN_QUAD(VELOCITY).w));
}

// Takes the solve's displacement, but neither its velocity nor its pressure.
NEAP_PASS(nudge, SphConstants) {
  Triple moved = triple_step(OWN_QUAD(POSITION).v, neap_splat(k->dt), OWN_QUAD(MOTION).v);
  arrive(s, k, row, quad(moved, OWN_QUAD(SYSTEM).v.z), OWN_QUAD(VELOCITY));
}

// Takes the pressure of a solve from `hold`. A particle that is still, and that this pressure would keep so,
// has been calm for ever.
NEAP_PASS(settle, SphConstants) {
  Quad motion = quad(OWN_QUAD(MOTION).v, OWN_QUAD(SYSTEM).v.y);
  SET_FOURTH(POSITION, motion.w);
  SET_REAL(CALM, lanes_keep(is_calm(s, k, row, VELOCITY) & is_calm(s, k, row, MOTION), neap_splat(1e6F)));
}
