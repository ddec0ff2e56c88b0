// Transposing a square of vectors, for kernels.
#pragma once

#include <stddef.h>

#include "core/simd.h"

// The lanes of two vectors in turn, from lane i of each.
#define ZIP_2(i) (i), (i) + NEAP_LANES, (i) + 1, (i) + 1 + NEAP_LANES
#if NEAP_LANES == 16
#define ZIP(i) ZIP_2(i), ZIP_2((i) + 2), ZIP_2((i) + 4), ZIP_2((i) + 6)
#elif NEAP_LANES == 8
#define ZIP(i) ZIP_2(i), ZIP_2((i) + 2)
#else
#define ZIP(i) ZIP_2(i)
#endif

// Each round of zips moves one bit of the row's number into the lane's.
NEAP_INLINE void transpose_vectors(float *to, ptrdiff_t to_row, const float *from, ptrdiff_t from_row) {
  enum { HALF = NEAP_LANES / 2 };
  NeapVector rows[NEAP_LANES], zipped[NEAP_LANES];
  for (int i = 0; i < NEAP_LANES; i++) rows[i] = neap_load(from + i * from_row);
#pragma GCC unroll 4
  for (int round = 1; round < NEAP_LANES; round *= 2) {
    for (ptrdiff_t i = 0; i < HALF; i++) {
      zipped[2 * i] = __builtin_shufflevector(rows[i], rows[i + HALF], ZIP(0));
      zipped[2 * i + 1] = __builtin_shufflevector(rows[i], rows[i + HALF], ZIP(HALF));
    }
    for (int i = 0; i < NEAP_LANES; i++) rows[i] = zipped[i];
  }
  for (int i = 0; i < NEAP_LANES; i++) neap_store(to + i * to_row, rows[i]);
}
