// Lookups in the noise and in the map, for the processor and for OpenCL. Places are rounded to 1/256 of a
// texel, so that integers can do the first interpolations.
#pragma once

#include "clouds/model.h"
#include "particles/lanes.h"

#ifdef __OPENCL_VERSION__

#define to_whole(real) convert_int(real)
#define to_real(whole) convert_float(whole)

typedef int Whole;

NEAP_INLINE void pairs_gather(Whole *first, Whole *second, __global const unsigned *words, Whole at) {
  *first = words[at], *second = words[at + 1];
}

#else

#define to_whole(real) __builtin_convertvector(real, Whole)
#define to_real(whole) __builtin_convertvector(whole, Real)

typedef NeapIntVector Whole;

#if NEAP_LANES > 4
// The pairs of words at two of every four indices. Those come from memory, two at a time, which is quicker
// than taking them out of a register.
NEAP_INLINE Real half_gather(const unsigned *words, const volatile uint64_t *indices) {
  Integers pairs = {0};
  uint64_t two = 0;
#pragma GCC unroll 8
  for (int i = 0; i < NEAP_LANES / 2; i++) {
    two = i % 2 ? two >> 32 : indices[i];
    int64_t pair;
    memcpy(&pair, words + (uint32_t)two, sizeof pair);
#if NEAP_LANES == 16
    pairs = i ? _mm512_mask_set1_epi64(pairs, 1 << i, pair) : _mm512_set1_epi64(pair);
#else
    pairs = i ? _mm256_blendv_epi8(pairs, _mm256_set1_epi64x(pair), (Integers){0, 1, 2, 3} == i)
              : _mm256_set1_epi64x(pair);
#endif
  }
  return (Real)pairs;
}
#endif

// Each lane takes the word at its index, and the next. Plain loads beat the processors' gather instructions.
NEAP_INLINE void pairs_gather(Whole *first, Whole *second, const unsigned *words, Whole at) {
#if NEAP_LANES > 4
  union {
    Whole whole;
    uint64_t twos[NEAP_LANES / 2];
  } stored = {at};
  Real a = half_gather(words, stored.twos), b = half_gather(words, stored.twos + 1);
  *first = (Whole)INTRINSIC(shuffle_ps)(a, b, 0x88), *second = (Whole)INTRINSIC(shuffle_ps)(a, b, 0xDD);
#else
  const int *from = (const int *)words;
  *first = (Whole){from[at[0]], from[at[1]], from[at[2]], from[at[3]]};
  *second = (Whole){from[at[0] + 1], from[at[1] + 1], from[at[2] + 1], from[at[3] + 1]};
#endif
}

#endif

NEAP_INLINE Real lerp(Real from, Real to, Real share) {
  return from + share * (to - from);
}

// These two mix a word's signed halves, or its signed bytes, by weights from 0 to 255 that they do not divide
// by.
#if NEAP_LANES > 4

NEAP_INLINE Real mix_halves(Whole word, Whole weight) {
  Whole weights = ((Whole)INTRINSIC(slli_epi32)((Integers)weight, 16) | weight) ^ 255;
  return to_real((Whole)INTRINSIC(madd_epi16)((Integers)word, (Integers)weights));
}

NEAP_INLINE Real mix_bytes(Whole word, Whole inner, Whole outer) {
  Whole weights = (inner << 8 | inner) ^ 255;
  weights |= (Whole)INTRINSIC(slli_epi32)((Integers)weights, 16);
  return mix_halves((Whole)INTRINSIC(maddubs_epi16)((Integers)weights, (Integers)word), outer);
}

#else

NEAP_INLINE Real mix_halves(Whole word, Whole weight) {
  return (to_real((word & 65535) ^ 32768) - 32768) * to_real(255 - weight) +
         to_real(word >> 16) * to_real(weight);
}

NEAP_INLINE Real mix_bytes(Whole word, Whole inner, Whole outer) {
  word ^= ~0x7F7F7F7F; // adds 128 to each
  Real low = to_real(255 - inner), high = to_real(inner);
  Real near = to_real(word & 255) * low + to_real(word >> 8 & 255) * high;
  Real far = to_real(word >> 16 & 255) * low + to_real(word >> 24 & 255) * high;
  return near * to_real(255 - outer) + far * to_real(outer) - 128 * 255 * 255;
}

#endif

// The noise's mean, where 0 and 1 are its least and its most.
#define NOISE_MEAN 0.6F

// Rounded lumps with creases between them, around zero, at `scale` times a place.
NEAP_INLINE Real noise_at(const Model *model, float scale, Real x, Real y, Real z) {
  Whole i = to_whole(256 * scale * x), j = to_whole(256 * scale * y), k = to_whole(256 * scale * z), first,
        second;
  Whole row = (k >> 8 & (NOISE_SIDE - 1)) * NOISE_SIDE + (j >> 8 & (NOISE_SIDE - 1));
  pairs_gather(&first, &second, model->noise, row * (NOISE_SIDE + 1) + (i >> 8 & (NOISE_SIDE - 1)));
  Real value = lerp(mix_bytes(first, j & 255, k & 255), mix_bytes(second, j & 255, k & 255),
                    to_real(i & 255) * (1.0F / 255));
  return value * (1.0F / (255 * 255 * 255)) + (128.0F / 255 - NOISE_MEAN);
}

// How far the base, under or over a point, lies inside a cloud of the map.
NEAP_INLINE Real map_at(const Model *model, Triple at) {
  const Shape *shape = &model->shape;
  Whole i = to_whole(256 * shape->map_scale * (at.x - shape->drift[0])),
        k = to_whole(256 * shape->map_scale * (at.z - shape->drift[1])), first, second;
  pairs_gather(&first, &second, model->map,
               (k >> 8 & (MAP_SIDE - 1)) * (MAP_SIDE + 1) + (i >> 8 & (MAP_SIDE - 1)));
  return lerp(mix_halves(first, k & 255), mix_halves(second, k & 255), to_real(i & 255) * (1.0F / 255)) *
         (MAP_RANGE / 65536 / 255);
}
