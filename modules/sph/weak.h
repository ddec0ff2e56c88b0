// The passes of WCSPH, with regional time steps (Goswami and Batty 2014). This is both C and OpenCL.
//
// Every particle moves in every step, by its last acceleration. That is computed anew once in a `stride` of
// steps, and the path since the last time is then corrected as if it had changed linearly.
//
// No stride can be longer than sound needs to cross a spacing. So with regional steps the liquid stiffens as
// it is compressed: its speed of sound is a third of the full one up to a first pressure, and half of it up
// to a second. A particle's `softness` is the longest stride about it, and it gets no stiffer than that
// allows.
#pragma once

#include "sph/pairs.h"

// The steps since a particle of this stride was last due, counting this one.
NEAP_INLINE Real steps_since(const SphConstants *k, Real stride) {
  Real before = neap_splat((float)(k->phase - 1)), whole = lanes_max(stride, neap_splat(1));
  return before - whole * lanes_floor((before + 0.5F) * lanes_inverse(whole)) + 1;
}

NEAP_INLINE Mask is_due(const SphConstants *k, Real stride) {
  return (k->is_whole || !k->is_regional ? stride : steps_since(k, stride)) >= stride;
}

// The most pressure at which the speed of sound is 1/n of the full one.
NEAP_INLINE float pressure_for(const SphConstants *k, float n) {
  return k->stiffness * k->softest / (n * n);
}

NEAP_INLINE Real pressure_at(const SphConstants *k, Real compression, Real softness) {
  Real pressure = k->stiffness * lanes_positive(compression);
  if (!k->is_regional) return pressure;
  pressure *= 1.0F / 9;
  pressure += lanes_keep(softness < 3, (9.0F / 4 - 1) * lanes_positive(pressure - pressure_for(k, 3)));
  return pressure + lanes_keep(softness < 2, (4 - 1) * lanes_positive(pressure - pressure_for(k, 2)));
}

// The inverse of that.
NEAP_INLINE Real compression_at(const SphConstants *k, Real pressure, Real softness) {
  if (!k->is_regional) return pressure / k->stiffness;
  return (9 * pressure - lanes_keep(softness < 3, 5 * lanes_positive(pressure - pressure_for(k, 3))) -
          lanes_keep(softness < 2, 3 * lanes_positive(pressure - pressure_for(k, 2)))) /
         k->stiffness;
}

NEAP_PASS(squeeze, SphConstants) {
  Quad memory = OWN_QUAD(MEMORY);
  Mask is_needed = is_due(k, memory.v.x) | is_due(k, memory.v.y);
  if (!lanes_any(is_needed)) return;
  Quad own = OWN_QUAD(POSITION);
  weigh(s, k, row, own.v);
  Mask is_awake = OWN_REAL(ACTIVITY) != (float)PASSIVE;
  Real density = neap_blend(is_awake, OWN_REAL(DENSITY), neap_splat(1));
  Real pressure = pressure_at(k, density - 1 - memory.w, memory.v.z);
  SET_REAL(DENSITY, density);
  SET_FOURTH(POSITION, neap_blend(is_needed & is_awake, pressure, own.w));
}

NEAP_PASS(push, SphConstants) {
  Real stride = k->is_regional ? OWN_QUAD(MEMORY).v.x : neap_splat(1);
  Mask is_its_turn = is_due(k, stride);
  if (!lanes_any(is_its_turn)) return;
  Quad before = OWN_QUAD(MOTION);
  Triple after = triple_splat(0, 0, 0);
  if (lanes_any(OWN_REAL(ACTIVITY) == (float)ACTIVE)) after = accelerate(s, k, row, true);
  after = triple_blend(is_its_turn, after, before.v);
  Real since = k->phase > 0 ? steps_since(k, stride) * k->past_dt : neap_splat(0);
  SET_QUAD(MOTION, quad(after, OWN_QUAD(VELOCITY).w));
  SET_QUAD(FREE,
           quad(triple_scale(0.5F * since, triple_subtract(after, before.v)), lanes_keep(stride > 1, since)));
}

// Chooses strides for the next cycle. A particle wishes for the stride that its pressure allows, with a
// margin, and takes the least of the wishes about it. It reads those of the cycle before, so it may stiffen
// only a cycle later. They read its wish + its stride / 4, which `drift` takes from MOTION to VELOCITY.
NEAP_PASS(plan, SphConstants) {
  Real least_wish = neap_splat(3), least_stride = least_wish;
  EACH_NEIGHBOUR (j) {
    Real said = OTHER_QUAD(VELOCITY, j).w, code = neap_blend(said > 0, said, neap_splat(3.75F)),
         wish = lanes_floor(code);
    least_wish = lanes_min(least_wish, wish), least_stride = lanes_min(least_stride, 4 * (code - wish));
  }
  Real own = OWN_QUAD(POSITION).w, pressure = 1.1F * own, old_wish = lanes_floor(OWN_QUAD(VELOCITY).w),
       one = neap_splat(1);
  Real wish =
      one + lanes_keep(pressure < pressure_for(k, 2), one) + lanes_keep(pressure < pressure_for(k, 3), one);
  wish = lanes_min(wish, neap_splat(k->longest_stride));
  // A vector of particles is a block: computing some of its lanes costs as much as all.
  Real stride = lanes_max(lanes_min(lanes_min(wish, old_wish), least_wish), one);
  stride = neap_splat(lanes_any(stride < 2) ? 1.0F : lanes_any(stride < 3) ? 2.0F : 3.0F);
  least_stride = neap_splat(lanes_any(least_stride < 2) ? 1.0F : lanes_any(least_stride < 3) ? 2.0F : 3.0F);
  // If the pressure has overshot, stiffening must not make it jump.
  Quad memory = OWN_QUAD(MEMORY);
  Real softness = lanes_max(wish, old_wish);
  Real shift = memory.w + compression_at(k, own, memory.v.z) - compression_at(k, own, softness);
  SET_QUAD(MEMORY, quad(triple(stride, lanes_min(least_stride, stride), softness), shift));
  SET_FOURTH(MOTION, wish + 0.25F * stride);
}

// Follows `settle`, and shifts the density at rest so that the liquid starts with that pressure.
NEAP_PASS(preload, SphConstants) {
  Real pressure = OWN_QUAD(POSITION).w;
  SET_FOURTH(MEMORY,
             lanes_keep(pressure > 0, OWN_REAL(DENSITY) - 1 - compression_at(k, pressure, neap_splat(1))));
}

NEAP_PASS(fade, SphConstants) {
  Real shift = OWN_QUAD(MEMORY).w;
  Real rate = neap_blend(shift > 0, neap_splat(k->rebounding), neap_splat(k->fading));
  SET_FOURTH(MEMORY,
             neap_blend(OWN_REAL(ACTIVITY) == (float)ACTIVE, shift / (1 + CYCLE * k->dt * rate), shift));
}

NEAP_PASS(drift, SphConstants) {
  Quad position = OWN_QUAD(POSITION), velocity = OWN_QUAD(VELOCITY), acceleration = OWN_QUAD(MOTION);
  if (k->is_whole || !k->is_regional || lanes_any(is_due(k, OWN_QUAD(MEMORY).v.x))) {
    Quad correction = OWN_QUAD(FREE);
    velocity.v = triple_add(velocity.v, correction.v);
    position.v = triple_step(position.v, correction.w * (1.0F / 3), correction.v);
  }
  Real dt = neap_splat(k->dt);
  position.v = triple_step(position.v, dt, triple_step(velocity.v, 0.5F * dt, acceleration.v));
  arrive(s, k, row, position, quad(triple_step(velocity.v, dt, acceleration.v), acceleration.w));
}
