// A number for each of the dolphin's rings: the lanes of a float32 vector, or with TRACED, traced numbers.
#pragma once

#include "bodies/real.h"

enum { RINGS = 5 };

#ifdef TRACED

typedef struct {
  Real at[RINGS];
} Rings;

#define RINGS_OF(name, parameters, value)                                                                    \
  static Rings name parameters {                                                                             \
    Rings result;                                                                                            \
    for (int i = 0; i < RINGS; i++) result.at[i] = (value);                                                  \
    return result;                                                                                           \
  }

RINGS_OF(rings_from, (const Real *values), values[i])
RINGS_OF(everywhere, (Real value), value)
RINGS_OF(sum, (Rings a, Rings b), add(a.at[i], b.at[i]))
RINGS_OF(less, (Rings a, Rings b), subtract(a.at[i], b.at[i]))
RINGS_OF(product, (Rings a, Rings b), multiply(a.at[i], b.at[i]))
RINGS_OF(quotient, (Rings a, Rings b), divide(a.at[i], b.at[i]))
RINGS_OF(root, (Rings a), square_root(a.at[i]))
RINGS_OF(behind, (Rings a), i + 1 < RINGS ? a.at[i + 1] : ZERO)
RINGS_OF(ahead, (Rings a), i > 0 ? a.at[i - 1] : ZERO)

static Real ring(Rings a, int i) {
  return a.at[i];
}

#else

enum { RING_LANES = 8 };

// The lanes past the last ring hold finite numbers that mean nothing.
typedef float Rings __attribute__((vector_size(4 * RING_LANES)));

NEAP_INLINE Rings rings_from(const Real *v) {
  return (Rings){(float)v[0], (float)v[1], (float)v[2], (float)v[3], (float)v[4]};
}

NEAP_INLINE Rings root(Rings a) {
#ifdef __AVX__
  return __builtin_ia32_sqrtps256(a);
#else
  for (int i = 0; i < RING_LANES; i++) a[i] = sqrtf(a[i]);
  return a;
#endif
}

NEAP_INLINE Rings behind(Rings a) {
  return __builtin_shufflevector(a, a, 1, 2, 3, 4, 5, 6, 7, 0);
}

NEAP_INLINE Rings ahead(Rings a) {
  return __builtin_shufflevector(a, a, 7, 0, 1, 2, 3, 4, 5, 6);
}

#define everywhere(value) ((float)(value) - (Rings){0})
#define sum(a, b) ((a) + (b))
#define less(a, b) ((a) - (b))
#define product(a, b) ((a) * (b))
#define quotient(a, b) ((a) / (b))
#define ring(a, i) ((Real)(a)[i])

#endif
