// The products of small layers, whose sums stay in registers.
#pragma once

#include "core/simd.h"
#include "fused/kernels/rollout.h"

enum {
  BLOCK = NEAP_FUSED_BLOCK,
  BLOCK_VECTORS = BLOCK / NEAP_LANES,
  SUMS = 12, // vectors in a tile: enough to hide the latency of two fused multiply-adds a cycle
  TILE_ROWS = SUMS / BLOCK_VECTORS,
  ROW_VECTORS = 8
};

// c[i][0..BLOCK] = first + Σ a[i × a_row + k × a_inner] b[k][0..BLOCK], over `inner` values of k. `first` is
// bias[i] if there is one, else c if it `adds`, else 0.
typedef struct {
  float *c;
  const float *a, *b, *bias;
  ptrdiff_t c_row, a_row, a_inner, b_row;
  int inner;
  bool adds;
} Product;

NEAP_INLINE void product_tile(const Product *p, int first, const int rows) {
  NeapVector sums[TILE_ROWS][BLOCK_VECTORS];
  float *c = p->c + first * p->c_row;
  const float *a = p->a + first * p->a_row, *b = p->b;
#pragma GCC unroll 16
  for (int i = 0; i < rows; i++)
    for (int v = 0; v < BLOCK_VECTORS; v++)
      sums[i][v] = p->bias   ? neap_splat(p->bias[first + i])
                   : p->adds ? neap_load(c + i * p->c_row + v * NEAP_LANES)
                             : neap_splat(0);
  for (int k = 0; k < p->inner; k++, a += p->a_inner, b += p->b_row) {
#pragma GCC unroll 16
    for (int i = 0; i < rows; i++)
      for (int v = 0; v < BLOCK_VECTORS; v++) sums[i][v] += a[i * p->a_row] * neap_load(b + v * NEAP_LANES);
  }
#pragma GCC unroll 16
  for (int i = 0; i < rows; i++)
    for (int v = 0; v < BLOCK_VECTORS; v++) neap_store(c + i * p->c_row + v * NEAP_LANES, sums[i][v]);
}

static void block_product(Product p, int rows) {
  enum { SHORTER = 2 * TILE_ROWS / 3, SHORTEST = TILE_ROWS / 3 };
  int i = 0;
  for (; i + TILE_ROWS <= rows && rows - i != 2 * SHORTER; i += TILE_ROWS) product_tile(&p, i, TILE_ROWS);
  for (; i + SHORTER <= rows; i += SHORTER) product_tile(&p, i, SHORTER);
  for (; i + SHORTEST <= rows; i += SHORTEST) product_tile(&p, i, SHORTEST);
  for (; i < rows; i++) product_tile(&p, i, 1);
}

// A narrow row has too few sums to hide their latency, so each is split over several values of k.
NEAP_INLINE void row_tile(float *out, const float *first, const float *x, const float *weight, int inputs,
                          ptrdiff_t stride, const int vectors) {
  const int splits = vectors <= 2 ? 4 : vectors <= 6 ? 2 : 1;
  NeapVector sums[4][ROW_VECTORS] = {{{0}}};
  for (int v = 0; v < vectors; v++) sums[0][v] = first ? neap_load(first + v * NEAP_LANES) : neap_splat(0);
  const float *end = x + inputs;
  for (; end - x >= splits; x += splits)
    for (int s = 0; s < splits; s++, weight += stride)
      for (int v = 0; v < vectors; v++) sums[s][v] += x[s] * neap_load(weight + v * NEAP_LANES);
  for (int s = 0; s < splits - 1; s++)
    if (x + s < end)
      for (int v = 0; v < vectors; v++) sums[s][v] += x[s] * neap_load(weight + s * stride + v * NEAP_LANES);
  for (int v = 0; v < vectors; v++)
    neap_store(out + v * NEAP_LANES, splits == 4   ? (sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v])
                                     : splits == 2 ? sums[0][v] + sums[1][v]
                                                   : sums[0][v]);
}

// out = first + x · weight, where `first` may be NULL or `out`. It reads and writes whole vectors: a tensor
// may be read a little past its end, and the lanes past `outputs` are never used.
__attribute__((nonnull(1))) static void row_product(float *out, const float *first, const float *x,
                                                    const float *weight, int inputs, int outputs) {
  for (int j = 0; j < outputs; j += ROW_VECTORS * NEAP_LANES) {
    const float *from = first ? first + j : NULL;
#define TILE(vectors) row_tile(out + j, from, x, weight + j, inputs, outputs, vectors)
    switch ((outputs - j + NEAP_LANES - 1) / NEAP_LANES) {
    case 1: TILE(1); break;
    case 2: TILE(2); break;
    case 3: TILE(3); break;
    case 4: TILE(4); break;
    case 5: TILE(5); break;
    case 6: TILE(6); break;
    case 7: TILE(7); break;
    default: TILE(ROW_VECTORS);
    }
#undef TILE
  }
}
