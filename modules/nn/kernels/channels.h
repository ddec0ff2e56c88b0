// Vectors of channels, for the convolutions' kernels.
#pragma once

#include "core/simd.h"

#if NEAP_LANES > 4
#include <immintrin.h>
#endif

// Arrays of vectors stay in registers only if the loops over them are unrolled. GCC cannot attach the request
// to a loop whose condition a sanitizer checks.
#ifdef __SANITIZE_ADDRESS__
#define UNROLLED_FOR(...) for (__VA_ARGS__)
#define ROLLED_FOR(...) for (__VA_ARGS__)
#else
#define UNROLLED_FOR(...) _Pragma("GCC unroll 36") for (__VA_ARGS__)
#define ROLLED_FOR(...) _Pragma("GCC unroll 1") for (__VA_ARGS__)
#endif

enum { LINE = 16, PAIR = 2 * NEAP_LANES }; // floats in a cache line, and in two vectors

// Hides a value from the optimiser. Otherwise it works out every address of an unrolled loop beforehand, and
// keeps them on the stack, which costs a third of a transform's time.
NEAP_INLINE int64_t opaque(int64_t value) {
  __asm__ volatile("" : "+r"(value));
  return value;
}

// Stores the first `count` lanes, or all of them if there are no more.
NEAP_INLINE void store_up_to(float *to, NeapVector vector, int64_t count) {
#if NEAP_LANES == 16
  _mm512_mask_storeu_ps(to, (__mmask16)((1U << neap_min(count, NEAP_LANES)) - 1), vector);
#else
  if (__builtin_expect(count >= NEAP_LANES, 1)) {
    neap_store(to, vector);
    return;
  }
#if NEAP_LANES == 8
  _mm256_maskstore_ps(to, (__m256i)((NeapIntVector){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count), vector);
#else
  to[0] = vector[0];
  if (count > 1) to[1] = vector[1];
  if (count > 2) to[2] = vector[2];
#endif
#endif
}

// The value where `sign` is positive, and elsewhere the value times the slope: a leaky ReLU, or its adjoint.
NEAP_INLINE NeapVector leak(NeapVector value, NeapVector sign, float slope) {
#if NEAP_LANES == 16
  return _mm512_mask_mul_ps(value, _mm512_cmp_ps_mask(sign, neap_splat(0), _CMP_NGT_UQ), value,
                            neap_splat(slope));
#elif NEAP_LANES == 8
  return _mm256_blendv_ps(value * slope, value, (__m256)(sign > 0));
#else
  return neap_blend(sign > 0, value, value * slope);
#endif
}

// A product keeps a patch of sums in registers: ROWS rows by one or two vectors.
enum { ROWS = NEAP_LANES == 16 ? 12 : 6, MAX_ROWS = 16 };
typedef NeapVector Patch[MAX_ROWS][2];

// Adds the product of a column of a, whose elements are `a_stride` apart, and a row of b.
NEAP_INLINE void add_outer_product(Patch sums, int rows, int vectors, const float *a, int64_t a_stride,
                                   const float *b, int64_t b_stride) {
  NeapVector row[2];
  UNROLLED_FOR (int v = 0; v < vectors; v++) row[v] = neap_load(b + v * b_stride);
  UNROLLED_FOR (int r = 0; r < rows; r++)
    UNROLLED_FOR (int v = 0; v < vectors; v++) sums[r][v] += a[r * a_stride] * row[v];
}

// Into the second-level cache. The address need not be valid, so it is not formed as a pointer.
NEAP_INLINE void prefetch(const float *base, int64_t offset) {
  const uintptr_t address = (uintptr_t)base + (uintptr_t)offset * sizeof *base;
  __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}
