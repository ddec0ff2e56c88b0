// The passes of WCSPH, with regional time steps (Goswami and Batty 2014). This is both C and OpenCL.
//
// Every particle moves in every step, by its last acceleration. That is computed anew once in a `stride` of
// steps, and the path since the last time is then corrected as if it had changed linearly.
//
// No stride can be longer than sound needs to cross a spacing. So with regional steps the liquid stiffens as
// it is compressed: its speed of sound is about a third of the full one up to a first knee, and half of it up
// to a second. A stride of 3 or 2 moves the knees that it could not bear out of reach. They come back only as
// far as the present compression, so that the pressure never jumps up and no cycle of compression gains
// energy.
#pragma once

#include "sph/pairs.h"

// The steps since a particle of this stride was last due, counting this one.
NEAP_INLINE Real steps_since(const SphConstants *k, Real stride) {
  Real before = neap_splat((float)(k->phase - 1)), whole = lanes_max(stride, neap_splat(1));
  return before - whole * lanes_floor((before + 0.5F) * lanes_inverse(whole)) + 1;
}

// Within a cycle, the particles of a block share their stride.
NEAP_INLINE bool is_due(const NeapSwarmView *s, const SphConstants *k, int row) {
  return k->is_whole || !k->is_regional || k->phase % (int)s->slots[STRIDE][row] == 0;
}

NEAP_INLINE Real pressure_at(const SphConstants *k, Real density, Quad memory) {
  Real compression = lanes_positive(density - 1 - memory.w);
  if (!k->is_regional) return k->stiffness * compression;
  return k->slopes[0] * compression +
         (k->slopes[1] - k->slopes[0]) * lanes_positive(compression - k->knees[0] - memory.v.x) +
         (k->stiffness - k->slopes[1]) * lanes_positive(compression - k->knees[1] - memory.v.y);
}

// The inverse of that, with the knees in their places.
NEAP_INLINE Real compression_at(const SphConstants *k, Real pressure) {
  if (!k->is_regional) return pressure / k->stiffness;
  return lanes_min(lanes_min(pressure / k->slopes[0], k->knees[0] + (pressure - k->loads[0]) / k->slopes[1]),
                   k->knees[1] + (pressure - k->loads[1]) / k->stiffness);
}

NEAP_PASS(squeeze, SphConstants) {
  if (!is_due(s, k, row)) return;
  Quad own = OWN_QUAD(POSITION);
  weigh(s, k, row, own.v);
  Mask is_awake = OWN_REAL(ACTIVITY) != (float)PASSIVE;
  Real density = neap_blend(is_awake, OWN_REAL(DENSITY), neap_splat(1));
  SET_REAL(DENSITY, density);
  SET_FOURTH(POSITION, neap_blend(is_awake, pressure_at(k, density, OWN_QUAD(MEMORY)), own.w));
}

NEAP_PASS(push, SphConstants) {
  if (!is_due(s, k, row)) return;
  Real stride = k->is_regional ? OWN_REAL(STRIDE) : neap_splat(1);
  Quad after = quad(triple_splat(0, 0, 0), OWN_QUAD(POSITION).w);
  if (lanes_any(OWN_REAL(ACTIVITY) == (float)ACTIVE)) after = accelerate(s, k, row, true);
  Triple change = triple_subtract(after.v, OWN_QUAD(MOTION).v);
  Real since = k->phase > 0 ? steps_since(k, stride) * k->past_dt : neap_splat(0);
  SET_QUAD(MOTION, after);
  SET_QUAD(FREE, quad(triple_scale(0.5F * since, change), lanes_keep(stride > 1, since)));
}

// Chooses strides for the next cycle, by the mean pressure about each particle: its own is too noisy. A
// vector of particles is a block, since computing some of its lanes costs as much as all.
NEAP_PASS(plan, SphConstants) {
  Real pressure = OWN_QUAD(MOTION).w, far = neap_splat(1);
  float stride = lanes_any(pressure > k->loads[1]) ? 1 : lanes_any(pressure > k->loads[0]) ? 2 : 3;
  stride = stride < k->longest_stride ? stride : k->longest_stride;
  Quad memory = OWN_QUAD(MEMORY);
  Real compression = OWN_REAL(DENSITY) - 1 - memory.w;
  memory.v.x = stride > 2 ? far : lanes_positive(lanes_min(compression - k->knees[0], memory.v.x));
  memory.v.y = stride > 1 ? far : lanes_positive(lanes_min(compression - k->knees[1], memory.v.y));
  SET_QUAD(MEMORY, memory);
  SET_REAL(STRIDE, neap_splat(stride));
}

// Follows `settle`, and shifts the density at rest so that the liquid starts with that pressure.
NEAP_PASS(preload, SphConstants) {
  Real pressure = OWN_QUAD(POSITION).w;
  SET_FOURTH(MEMORY, lanes_keep(pressure > 0, OWN_REAL(DENSITY) - 1 - compression_at(k, pressure)));
}

NEAP_PASS(fade, SphConstants) {
  Real shift = OWN_QUAD(MEMORY).w;
  SET_FOURTH(MEMORY,
             neap_blend(OWN_REAL(ACTIVITY) == (float)ACTIVE, shift / (1 + CYCLE * k->dt * k->fading), shift));
}

NEAP_PASS(drift, SphConstants) {
  Quad position = OWN_QUAD(POSITION), velocity = OWN_QUAD(VELOCITY), acceleration = OWN_QUAD(MOTION);
  if (is_due(s, k, row)) {
    Quad correction = OWN_QUAD(FREE);
    velocity.v = triple_add(velocity.v, correction.v);
    position.v = triple_step(position.v, correction.w * (1.0F / 3), correction.v);
  }
  Real dt = neap_splat(k->dt);
  position.v = triple_step(position.v, dt, triple_step(velocity.v, 0.5F * dt, acceleration.v));
  arrive(s, k, row, position, quad(triple_step(velocity.v, dt, acceleration.v), velocity.w));
}
