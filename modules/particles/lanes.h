// The dialect in which work on particles is written once. In C a Real holds a number for each of NEAP_LANES
// particles; in OpenCL it is a float, and each work item has one particle.
//
// Arithmetic and comparisons are the language's own, with floats too. Combine masks by & and | alone, and
// branch on one only through lanes_any. Write constants as 1.5F: a device may have no doubles.
#pragma once

#ifdef __OPENCL_VERSION__

#define NEAP_LANES 1
#define NEAP_INLINE static inline
#define NEAP_LANE(real, lane) (real)
#define neap_splat(value) ((float)(value))
#define neap_load(from) (*(from))
#define neap_store(to, real) (*(to) = (real))
#define neap_blend(mask, if_set, if_clear) ((mask) ? (if_set) : (if_clear))
#define lanes_keep(mask, real) ((mask) ? (real) : 0.0F)
#define lanes_any(mask) (mask)
#define lanes_min fmin
#define lanes_max fmax
#define lanes_abs fabs
#define lanes_floor floor
#define lanes_sqrt sqrt
#define lanes_inverse_sqrt rsqrt
#define lanes_rough_inverse_sqrt rsqrt
#define lanes_inverse(real) (1 / (real))

// OpenCL reserves the word for a type, and some drivers declare it.
#define quad quad_of

typedef float Real;
typedef int Mask;

#else

#include <stdbool.h>

#include "core/vectors.h"

#define NEAP_LANE(real, lane) ((real)[lane])

typedef NeapVector Real;
typedef NeapIntVector Mask;

NEAP_INLINE bool lanes_any(Mask mask) {
  return lanes_equal(mask, -1) != 0;
}

// Right to 11 bits or more.
NEAP_INLINE Real lanes_rough_inverse_sqrt(Real a) {
#if NEAP_LANES == 16
  return _mm512_rsqrt14_ps(a);
#elif NEAP_LANES == 8
  return _mm256_rsqrt_ps(a);
#else
  return 1 / lanes_sqrt(a);
#endif
}

// These two are right to about a unit in the last place, for numbers that are not zero or infinite.
NEAP_INLINE Real lanes_inverse_sqrt(Real a) {
  Real guess = lanes_rough_inverse_sqrt(a);
  return NEAP_LANES == 4 ? guess : guess * (1.5F - 0.5F * a * guess * guess);
}

NEAP_INLINE Real lanes_inverse(Real a) {
#if NEAP_LANES == 16
  Real guess = _mm512_rcp14_ps(a);
  return guess * (2 - a * guess);
#else
  return 1 / a;
#endif
}

#endif

NEAP_INLINE Real lanes_clamp(Real a, float low, float high) {
  return lanes_min(lanes_max(a, neap_splat(low)), neap_splat(high));
}

NEAP_INLINE Real lanes_positive(Real a) {
  return lanes_max(a, neap_splat(0));
}

// Vectors in space. In 2D, z is 0.

typedef struct {
  Real x, y, z;
} Triple;

NEAP_INLINE Triple triple(Real x, Real y, Real z) {
  Triple made = {x, y, z};
  return made;
}

NEAP_INLINE Triple triple_splat(float x, float y, float z) {
  return triple(neap_splat(x), neap_splat(y), neap_splat(z));
}

NEAP_INLINE Triple triple_add(Triple a, Triple b) {
  return triple(a.x + b.x, a.y + b.y, a.z + b.z);
}

NEAP_INLINE Triple triple_subtract(Triple a, Triple b) {
  return triple(a.x - b.x, a.y - b.y, a.z - b.z);
}

NEAP_INLINE Triple triple_scale(Real factor, Triple a) {
  return triple(factor * a.x, factor * a.y, factor * a.z);
}

// a + factor × b
NEAP_INLINE Triple triple_step(Triple a, Real factor, Triple b) {
  return triple(a.x + factor * b.x, a.y + factor * b.y, a.z + factor * b.z);
}

NEAP_INLINE Real triple_dot(Triple a, Triple b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}

NEAP_INLINE Triple triple_cross(Triple a, Triple b) {
  return triple(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

NEAP_INLINE Triple triple_blend(Mask mask, Triple if_set, Triple if_clear) {
  return triple(neap_blend(mask, if_set.x, if_clear.x), neap_blend(mask, if_set.y, if_clear.y),
                neap_blend(mask, if_set.z, if_clear.z));
}

// Four floats that lie together in memory, so that one load fetches all that a neighbour has to say.

typedef struct {
  Triple v;
  Real w;
} Quad;

NEAP_INLINE Quad quad(Triple v, Real w) {
  Quad made = {v, w};
  return made;
}

#ifdef __OPENCL_VERSION__

NEAP_INLINE Quad quads_load(__global const float *from) {
  float4 four = *(__global const float4 *)from;
  return quad(triple(four.x, four.y, four.z), four.w);
}

NEAP_INLINE void quads_store(__global float *to, Quad a) {
  *(__global float4 *)to = (float4)(a.v.x, a.v.y, a.v.z, a.w);
}

#define quads_gather(base, offsets) quads_load((base) + *(offsets))

#else

// Plain loads and a transposition beat the processors' gather instructions, some of them many times over.

#define PAIR_LOW(lane) ((lane) / 4 * 4 + (lane) % 4 / 2 + (lane) % 2 * NEAP_LANES)
#define PAIR_HIGH(lane) (PAIR_LOW(lane) + 2)
#define HALF_LOW(lane) ((lane) / 4 * 4 + (lane) % 2 + (lane) % 4 / 2 * NEAP_LANES)
#define HALF_HIGH(lane) (HALF_LOW(lane) + 2)

// Transposes each block of four lanes of four vectors.
NEAP_INLINE Quad quads_transpose(Real a, Real b, Real c, Real d) {
  Real ab = __builtin_shufflevector(a, b, EACH_LANE(PAIR_LOW));
  Real cd = __builtin_shufflevector(c, d, EACH_LANE(PAIR_LOW));
  Real ab_high = __builtin_shufflevector(a, b, EACH_LANE(PAIR_HIGH));
  Real cd_high = __builtin_shufflevector(c, d, EACH_LANE(PAIR_HIGH));
  return quad(triple(__builtin_shufflevector(ab, cd, EACH_LANE(HALF_LOW)),
                     __builtin_shufflevector(ab, cd, EACH_LANE(HALF_HIGH)),
                     __builtin_shufflevector(ab_high, cd_high, EACH_LANE(HALF_LOW))),
              __builtin_shufflevector(ab_high, cd_high, EACH_LANE(HALF_HIGH)));
}

// The quads at offsets 0, 4, ... of the list, side by side.
NEAP_INLINE Real quads_join(const float *base, const int32_t *offsets) {
#if NEAP_LANES == 16
  Real joined = _mm512_castps128_ps512(_mm_loadu_ps(base + offsets[0]));
  joined = _mm512_insertf32x4(joined, _mm_loadu_ps(base + offsets[4]), 1);
  joined = _mm512_insertf32x4(joined, _mm_loadu_ps(base + offsets[8]), 2);
  return _mm512_insertf32x4(joined, _mm_loadu_ps(base + offsets[12]), 3);
#elif NEAP_LANES == 8
  return _mm256_loadu2_m128(base + offsets[4], base + offsets[0]);
#else
  return neap_load(base + offsets[0]);
#endif
}

// Each lane takes the quad that starts its own number of floats after `base`.
NEAP_INLINE Quad quads_gather(const float *base, const int32_t *offsets) {
  return quads_transpose(quads_join(base, offsets), quads_join(base, offsets + 1),
                         quads_join(base, offsets + 2), quads_join(base, offsets + 3));
}

// Consecutive quads, once transposed, are in this order of lanes; and the reverse.
#define FROM_BLOCKS(lane) ((lane) % (NEAP_LANES / 4) * 4 + (lane) / (NEAP_LANES / 4))
#define TO_BLOCKS(lane) ((lane) % 4 * (NEAP_LANES / 4) + (lane) / 4)
#define REORDER(real, order) __builtin_shufflevector(real, real, EACH_LANE(order))

NEAP_INLINE Quad quads_load(const float *from) {
  Quad a = quads_transpose(neap_load(from), neap_load(from + NEAP_LANES), neap_load(from + 2 * NEAP_LANES),
                           neap_load(from + 3 * NEAP_LANES));
  return quad(triple(REORDER(a.v.x, FROM_BLOCKS), REORDER(a.v.y, FROM_BLOCKS), REORDER(a.v.z, FROM_BLOCKS)),
              REORDER(a.w, FROM_BLOCKS));
}

NEAP_INLINE void quads_store(float *to, Quad a) {
  Quad b = quads_transpose(REORDER(a.v.x, TO_BLOCKS), REORDER(a.v.y, TO_BLOCKS), REORDER(a.v.z, TO_BLOCKS),
                           REORDER(a.w, TO_BLOCKS));
  neap_store(to, b.v.x);
  neap_store(to + NEAP_LANES, b.v.y);
  neap_store(to + 2 * NEAP_LANES, b.v.z);
  neap_store(to + 3 * NEAP_LANES, b.w);
}

#endif
