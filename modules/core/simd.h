// What kernels are written in: the widest vector of the instruction set being compiled for.
#pragma once

#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define NEAP_LANES 16
#elif defined(__AVX2__)
#define NEAP_LANES 8
#else
#define NEAP_LANES 4
#endif

#define NEAP_INLINE static inline __attribute__((always_inline))

typedef float NeapVector __attribute__((vector_size(4 * NEAP_LANES)));

// Comparing vectors gives one of these, with all bits set in the lanes where the comparison holds.
typedef int32_t NeapIntVector __attribute__((vector_size(4 * NEAP_LANES)));

// Neither needs alignment.
NEAP_INLINE NeapVector neap_load(const float *from) {
  NeapVector vector;
  memcpy(&vector, from, sizeof vector);
  return vector;
}

NEAP_INLINE void neap_store(float *to, NeapVector vector) {
  memcpy(to, &vector, sizeof vector);
}

NEAP_INLINE NeapVector neap_splat(float value) {
  return value - (NeapVector){0};
}

NEAP_INLINE NeapVector neap_blend(NeapIntVector mask, NeapVector if_set, NeapVector if_clear) {
  return (NeapVector)((mask & (NeapIntVector)if_set) | (~mask & (NeapIntVector)if_clear));
}

// Unlike fminf and fmaxf these compile to one instruction. Given a NaN, they return their second argument.
NEAP_INLINE float neap_minf(float a, float b) {
  return a < b ? a : b;
}

NEAP_INLINE float neap_maxf(float a, float b) {
  return a > b ? a : b;
}

NEAP_INLINE int64_t neap_min(int64_t a, int64_t b) {
  return a < b ? a : b;
}

NEAP_INLINE int64_t neap_max(int64_t a, int64_t b) {
  return a > b ? a : b;
}

NEAP_INLINE int64_t neap_divide_up(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}
