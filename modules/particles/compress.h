// Packing some of a vector's lanes together, on the processor.
#pragma once

#include "core/vectors.h"

#if NEAP_LANES < 16
// For each set of lanes, their numbers in rising order, a byte each.
#define BIT(set, lane) (((set) >> (lane)) & 1ULL)
#define PLACE(set, lane) (BIT(set, lane) * (lane) << 8 * __builtin_popcount((set) & ((1U << (lane)) - 1)))
#define ORDER(set)                                                                                           \
  (PLACE(set, 1) | PLACE(set, 2) | PLACE(set, 3) | PLACE(set, 4) | PLACE(set, 5) | PLACE(set, 6) |           \
   PLACE(set, 7))
#define SIXTEEN(first) EACH_LANE_FROM(ORDER, first), EACH_LANE_FROM(ORDER, (first) + 8)
#define EACH_LANE_FROM(f, first) FOUR_LANES(f, first), FOUR_LANES(f, (first) + 4)
#define SIXTY_FOUR(first) SIXTEEN(first), SIXTEEN((first) + 16), SIXTEEN((first) + 32), SIXTEEN((first) + 48)
static const uint64_t ORDERS[256] = {SIXTY_FOUR(0), SIXTY_FOUR(64), SIXTY_FOUR(128), SIXTY_FOUR(192)};
#endif

// The lanes of a set, in their order; and then anything.
NEAP_INLINE NeapVector lanes_compress(NeapVector all, LaneSet kept) {
#if NEAP_LANES == 16
  return _mm512_mask_compress_ps(all, (__mmask16)kept, all);
#elif NEAP_LANES == 8
  return _mm256_permutevar8x32_ps(all, _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)&ORDERS[kept])));
#else
  uint64_t order = ORDERS[kept];
  return (NeapVector){all[order & 3], all[order >> 8 & 3], all[order >> 16 & 3], all[order >> 24]};
#endif
}
