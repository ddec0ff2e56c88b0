// The clouds' shape, for the processor and for OpenCL: how deep a point lies in cloud, in metres. A smooth
// form, from the parcels or from the map, is displaced by billows of noise and cut off flat at the base.
#pragma once

#include "clouds/texture.h"

#ifdef __OPENCL_VERSION__
#define highest_bit(word) (31 - clz(word))
#define SHARED static
#else
#define highest_bit(word) (31 - __builtin_clz(word))
#define SHARED static __attribute__((noinline))
#endif

// The scales of the noise's finer copies, and the height of the first.
#define FINE_SCALE 4.3F
#define FINE_SHARE 0.27F
#define FINEST_SCALE 13.7F

// How far in a crisp cloud has its full density, and how much further a wisp.
#define CRISP_EDGE 18.0F
#define WISP_EDGE 480.0F

// No cloud is drawn past this distance.
#define FARTHEST 60000.0F

enum { SMOOTH, COARSE, FINE, FINEST };

// How closely to look.
typedef struct {
  Real footprint; // the smallest detail that matters
  Mask counts;    // the lanes whose result is used
  Real margin;    // how far outside the cloud the depth must still be right
  int detail;
} Probe;

typedef struct {
  Real depth;    // negative outside, where it is at most about the distance to the cloud
  Real thinness; // as a Puff's
} Sample;

// The puffs that matter, a bit each.
typedef struct {
  unsigned words[PUFF_WORDS];
} PuffSet;

NEAP_INLINE Real saturate(Real a) {
  return lanes_clamp(a, 0, 1);
}

// Displaces a smooth depth, for a point `height` over the base. Where no billow can bring the point within
// the margin, it only bounds the result.
NEAP_INLINE Sample displace(const Model *model, Real smooth, Real height, Triple texel, float billow,
                            float thinness, Probe probe) {
  Real lowness = saturate(1 - height * (1.0F / 300));
  if (!model->shape.is_map) smooth -= RIM * lowness * lowness;
  Sample sample = {lanes_min(smooth, height), thinness + (1 - thinness) * 0.5F * lowness};
  if (probe.detail == SMOOTH) return sample;
  Real bound = lanes_min(smooth + BILLOW_REACH * billow, height + BASE_RIPPLE);
  Mask is_near = probe.counts & (bound > -probe.margin);
  // Billows seldom reach so far, and rays must not slow down for a mere bound.
  sample.depth = bound = lanes_min(smooth + 0.5F * BILLOW_REACH * billow, height + 0.5F * BASE_RIPPLE);
  if (!lanes_any(is_near)) return sample;
  Real coarse = noise_at(model, 1, texel.x, texel.y, texel.z);
  Real fineness = lanes_keep(is_near, saturate(2.5F - probe.footprint * (20 / billow)));
  if (probe.detail >= FINE && lanes_any(fineness > 0)) {
    Real lumps = fineness * noise_at(model, FINE_SCALE, texel.z, texel.x, texel.y);
    smooth += FINE_SHARE * billow * lumps, height += 60 * lumps;
  }
  smooth += billow * coarse, height += 55 * coarse;
  // The finest noise shows where pixels are small enough. In thin cloud it turns inside out, into threads.
  Real closeness = lanes_keep(is_near, saturate(1.6F - probe.footprint * (28 / billow)));
  Real fraying = lanes_keep(lanes_min(smooth, height) > -30, closeness);
  // The map's rays nearly always need it, and would only wait to learn that.
  if (probe.detail == FINEST && lanes_any((model->shape.is_map ? closeness : fraying) > 0)) {
    Real lumps = noise_at(model, FINEST_SCALE, texel.y, texel.z, texel.x);
    lumps *= fraying * (0.075F - 0.42F * sample.thinness);
    smooth += billow * lumps, height += 150 * lumps;
  }
  sample.depth = neap_blend(is_near, lanes_min(smooth, height), bound);
  return sample;
}

NEAP_INLINE Sample sample_map(const Model *model, Triple at, Probe probe) {
  const Shape *shape = &model->shape;
  Real height = at.y - shape->base;
  Real above = lanes_positive(height), narrowing = MAP_LEAN + shape->narrowing * above;
  Real slope = 2 * narrowing - MAP_LEAN;
  Real smooth = (map_at(model, at) - narrowing * above) * lanes_inverse_sqrt(1 + slope * slope);
  Triple texel =
      triple_scale(neap_splat(MAP_NOISE_SCALE),
                   triple(at.x - shape->carried[0], height - shape->carried[1], at.z - shape->carried[2]));
  return displace(model, smooth, height, texel, MAP_BILLOW, 0, probe);
}

NEAP_INLINE Real smooth_puff(GLOBAL const Puff *puff, Triple offset) {
  Real down = lanes_clamp(-offset.y, 0, puff->stem);
  offset = triple_step(offset, down, triple_splat(puff->lean[0], 1, puff->lean[1]));
  Real square =
      offset.y * offset.y + (offset.x * offset.x + offset.z * offset.z) * (1 / (PUFF_WIDTH * PUFF_WIDTH)) + 1;
  return puff->radius + puff->flare * down - square * lanes_inverse_sqrt(square);
}

NEAP_INLINE Triple from_centre(GLOBAL const Puff *puff, Triple at) {
  return triple(at.x - puff->centre[0], at.y - puff->centre[1], at.z - puff->centre[2]);
}

// Each puff has noise of its own, which moves and grows with it.
SHARED Sample sample_puffs(const Model *model, const PuffSet *set, Triple at, Probe probe) {
  Sample best = {neap_splat(-1e5F), neap_splat(0)};
  for (int word = 0; word < PUFF_WORDS; word++)
    for (unsigned left = set->words[word]; left; left ^= 1U << highest_bit(left)) {
      GLOBAL const Puff *puff = model->puffs + 32 * word + highest_bit(left);
      Triple offset = from_centre(puff, at);
      Real smooth = smooth_puff(puff, offset);
      if (!lanes_any(probe.counts & (smooth + BILLOW_REACH * puff->billow > best.depth))) continue;
      Triple origin = triple_splat(puff->noise_origin[0], puff->noise_origin[1], puff->noise_origin[2]);
      Sample own = displace(model, smooth, at.y - puff->base,
                            triple_step(origin, neap_splat(puff->noise_scale), offset), puff->billow,
                            puff->thinness, probe);
      Real share = saturate(0.5F + (own.depth - best.depth) * 0.02F);
      best.thinness = lerp(best.thinness, own.thinness, share);
      best.depth = lanes_max(best.depth, own.depth);
    }
  return best;
}

NEAP_INLINE Sample sample_clouds(const Model *model, const PuffSet *set, Triple at, Probe probe) {
  return model->shape.is_map ? sample_map(model, at, probe) : sample_puffs(model, set, at, probe);
}

// Narrows a stretch of distances to where `start + distance * slope` is positive.
NEAP_INLINE void keep_above(Real *near, Real *far, Real start, Real slope) {
  Real crossing = -start * lanes_inverse(neap_blend(lanes_abs(slope) > 1e-6F, slope, neap_splat(-1e-6F)));
  *near = neap_blend(slope > 1e-6F, lanes_max(*near, crossing), *near);
  *far = neap_blend(slope > 1e-6F, *far, lanes_min(*far, crossing));
}

// The stretch of a cone, which widens by `spread` for each metre, that lies between the base and the top.
NEAP_INLINE void cross_layer(const Model *model, Real height, Real rise, float spread, Real *near,
                             Real *far) {
  *near = neap_splat(0), *far = neap_splat(FARTHEST);
  // Starting exactly on the bound, rounding would decide a ray's first step.
  keep_above(near, far, height - (model->shape.base - (BASE_RIPPLE - 1)), rise + spread);
  keep_above(near, far, model->shape.top - height, spread - rise);
}

// Adds to the set the puffs that rays pass within `margin` of, and finds the stretch of each ray that can
// hold them. Only the lanes of `counts` choose puffs.
SHARED void cross_puffs(PuffSet *restrict set, const Model *model, Triple from, Triple direction, Mask counts,
                        float margin, Real *near, Real *far) {
  Real first = neap_splat(1e9F), last = neap_splat(0);
  for (int i = 0; i < model->shape.puffs; i++) {
    GLOBAL const Puff *puff = model->puffs + i;
    Triple offset = triple_subtract(triple_splat(puff->centre[0], puff->bound_height, puff->centre[2]), from);
    Real along = triple_dot(offset, direction);
    Triple aside = triple_step(offset, -along, direction);
    float radius = puff->bound_radius + margin;
    Real square = radius * radius - triple_dot(aside, aside);
    Mask hits = counts & (square > 0) & (along > -radius);
    if (!lanes_any(hits)) continue;
    set->words[i / 32] |= 1U << i % 32;
    Real reach = lanes_sqrt(lanes_positive(square));
    first = neap_blend(hits, lanes_min(first, along - reach), first);
    last = neap_blend(hits, lanes_max(last, along + reach), last);
  }
  *near = first, *far = last;
}

NEAP_INLINE Real edge_of(Sample sample) {
  return CRISP_EDGE + WISP_EDGE * sample.thinness * sample.thinness;
}
