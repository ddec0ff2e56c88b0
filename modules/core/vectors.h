// Operations on vectors that the compiler's own extension lacks.
#pragma once

#include "core/simd.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

// EACH_LANE(f) lists f(0), f(1), ... for the constant vectors below.
#define FOUR_LANES(f, first) f(first), f((first) + 1), f((first) + 2), f((first) + 3)
#if NEAP_LANES == 16
#define EACH_LANE(f) FOUR_LANES(f, 0), FOUR_LANES(f, 4), FOUR_LANES(f, 8), FOUR_LANES(f, 12)
#define INTRINSIC(name) _mm512_##name
typedef __m512i Integers;
#elif NEAP_LANES == 8
#define EACH_LANE(f) FOUR_LANES(f, 0), FOUR_LANES(f, 4)
#define INTRINSIC(name) _mm256_##name
typedef __m256i Integers;
#else
#define EACH_LANE(f) FOUR_LANES(f, 0)
#endif

#define SAME(lane) (lane)
#define EVEN(lane) (2 * (lane))
#define ODD(lane) (2 * (lane) + 1)
#define HALVED(lane) ((lane) / 2)
#define LANE_NUMBERS ((NeapIntVector){EACH_LANE(SAME)})

// Given a NaN, these two return their second argument.
NEAP_INLINE NeapVector lanes_min(NeapVector a, NeapVector b) {
#ifdef INTRINSIC
  return INTRINSIC(min_ps)(a, b);
#else
  return neap_blend(a < b, a, b);
#endif
}

NEAP_INLINE NeapVector lanes_max(NeapVector a, NeapVector b) {
#ifdef INTRINSIC
  return INTRINSIC(max_ps)(a, b);
#else
  return neap_blend(a > b, a, b);
#endif
}

NEAP_INLINE NeapVector lanes_abs(NeapVector a) {
  return (NeapVector)((NeapIntVector)a & INT32_MAX);
}

NEAP_INLINE NeapVector lanes_keep(NeapIntVector mask, NeapVector a) {
  return (NeapVector)(mask & (NeapIntVector)a);
}

// `a`, with the sign of `sign` applied; zero where that is zero.
NEAP_INLINE NeapVector lanes_signed(NeapVector a, NeapVector sign) {
  return lanes_keep(sign > 0, a) - lanes_keep(sign < 0, a);
}

NEAP_INLINE void lanes_add_to(float *to, NeapVector a) {
  neap_store(to, neap_load(to) + a);
}

// For magnitudes below 2^31.
NEAP_INLINE NeapVector lanes_floor(NeapVector a) {
#ifdef INTRINSIC
  return INTRINSIC(floor_ps)(a);
#else
  NeapVector truncated = __builtin_convertvector(__builtin_convertvector(a, NeapIntVector), NeapVector);
  return truncated - lanes_keep(truncated > a, neap_splat(1));
#endif
}

// Adds the whole periods that bring `a` to between `low` and a period above it.
NEAP_INLINE NeapVector lanes_wrap(NeapVector a, NeapVector low, float period) {
  NeapVector periods = lanes_min(lanes_max((a - low) * (1 / period), neap_splat(-1e9F)), neap_splat(1e9F));
  return a - period * lanes_floor(periods);
}

NEAP_INLINE NeapVector lanes_sqrt(NeapVector a) {
#ifdef INTRINSIC
  return INTRINSIC(sqrt_ps)(a);
#else
  for (int lane = 0; lane < NEAP_LANES; lane++) a[lane] = __builtin_sqrtf(a[lane]);
  return a;
#endif
}

// Raises a running maximum of magnitudes. Compared as integers, a NaN beats every number.
NEAP_INLINE NeapVector lanes_widen(NeapVector largest, NeapVector a) {
#ifdef INTRINSIC
  return (NeapVector)INTRINSIC(max_epi32)((Integers)largest, (Integers)lanes_abs(a));
#else
  return neap_blend((NeapIntVector)largest > (NeapIntVector)lanes_abs(a), largest, lanes_abs(a));
#endif
}

// The largest lane of such a maximum.
NEAP_INLINE float lanes_largest(NeapVector largest) {
  NeapIntVector bits = (NeapIntVector)largest;
  int best = 0;
  for (int lane = 1; lane < NEAP_LANES; lane++) best = bits[lane] > bits[best] ? lane : best;
  return largest[best];
}

// A set of lanes, a bit each.
typedef uint32_t LaneSet;

NEAP_INLINE LaneSet lanes_first(int count) {
  return (1U << neap_min(count, NEAP_LANES)) - 1;
}

NEAP_INLINE LaneSet lanes_equal(NeapIntVector a, int32_t value) {
#if NEAP_LANES == 16
  return _mm512_cmpeq_epi32_mask((Integers)a, _mm512_set1_epi32(value));
#elif NEAP_LANES == 8
  return (LaneSet)_mm256_movemask_ps((NeapVector)(a == value));
#else
  NeapIntVector bits = (a == value) & (NeapIntVector){1, 2, 4, 8};
  return (LaneSet)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

// Loads the lanes in which `keys` is `key`, and keeps the others.
NEAP_INLINE NeapVector lanes_load_where(NeapIntVector keys, int32_t key, const float *from,
                                        NeapVector others) {
#if NEAP_LANES == 16
  return _mm512_mask_loadu_ps(others, (__mmask16)lanes_equal(keys, key), from);
#elif NEAP_LANES == 8
  return _mm256_blendv_ps(others, neap_load(from), (NeapVector)(keys == key));
#else
  return neap_blend(keys == key, neap_load(from), others);
#endif
}

// a0 + a1, a2 + a3, ... and then b0 + b1, ...
NEAP_INLINE NeapVector lanes_add_pairs(NeapVector a, NeapVector b) {
  return __builtin_shufflevector(a, b, EACH_LANE(EVEN)) + __builtin_shufflevector(a, b, EACH_LANE(ODD));
}

// a0, a0, a1, a1, ...
NEAP_INLINE NeapVector lanes_repeat(NeapVector a) {
  return __builtin_shufflevector(a, a, EACH_LANE(HALVED));
}
