// The matrix products of Winograd's methods, by AVX-512's dot product of pairs of bfloat16.
//
// Each lane of a factor holds two neighbouring terms of a sum, so one instruction does the work of two in
// float32. The weight is paired when it is read. The other factors are paired here, a piece at a time.
#include "nn/kernels/panels.h"

#if NEAP_LANES == 16

#define BFLOAT16 __attribute__((target("avx512bf16")))

enum {
  MOST_CHANNELS = 512, // in a piece of the sums of `multiply`
  MOST_TILES = 144,    // in a piece of those of `add_transposed_product`...
  MOST_PANELS = 4,     // ...and of its first factor
};

// Pairs each lane of one vector with the same lane of the other.
BFLOAT16 NEAP_INLINE NeapVector paired(const NeapVector *rows) {
  const __m512i lanes =
      (__m512i)((NeapIntVector){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} * 0x10001 +
                (NEAP_LANES << 16));
  return (NeapVector)_mm512_permutexvar_epi16(lanes, (__m512i)_mm512_cvtne2ps_pbh(rows[1], rows[0]));
}

// As add_outer_product, of pairs.
BFLOAT16 NEAP_INLINE void add_outer_products(Patch sums, int rows, int vectors, const float *a,
                                             int64_t a_stride, const float *b, int64_t b_stride) {
  NeapVector row[2];
  UNROLLED_FOR (int v = 0; v < vectors; v++) row[v] = neap_load(b + v * b_stride);
  UNROLLED_FOR (int r = 0; r < rows; r++)
    UNROLLED_FOR (int v = 0; v < vectors; v++)
      sums[r][v] = _mm512_dpbf16_ps(sums[r][v], (__m512bh)row[v], (__m512bh)_mm512_set1_ps(a[r * a_stride]));
}

BFLOAT16 static void read_weight(const NeapWinogradTile *tile, const float *weight, int64_t rows,
                                 int64_t columns, const NeapPanels *to) {
  for (int64_t c = 0; c < columns; c += NEAP_LANES) {
    for (int64_t row = 0; row < rows; row += 2) {
      NeapVector taps[2][9];
      UNROLLED_FOR (int k = 0; k < 9; k++) {
        const float *from = weight + (k * rows + row) * columns + c;
        taps[0][k] = neap_load(from);
        taps[1][k] = row + 1 < rows ? neap_load(from + columns) : neap_splat(0);
      }
      store_weight_points(tile, 2, taps, paired, points_of(to, row / 2, c), to->point_stride);
    }
  }
}

// Pairs neighbouring columns in a patch's rows, into panels of those rows alone.
BFLOAT16 NEAP_INLINE void pair_columns(float *to, const float *from, int64_t panel_stride, int64_t columns) {
  for (; columns > 0; columns -= PAIR, from += 2 * panel_stride) {
    const uint32_t lanes = columns < PAIR ? (1U << columns) - 1 : UINT32_MAX;
    const float *next = columns > NEAP_LANES ? from + panel_stride : from;
    UNROLLED_FOR (int64_t r = 0; r < ROWS; r++, to += NEAP_LANES) {
      const NeapVector low = _mm512_maskz_loadu_ps((__mmask16)lanes, from + r * NEAP_LANES);
      const NeapVector high = _mm512_maskz_loadu_ps((__mmask16)(lanes >> NEAP_LANES), next + r * NEAP_LANES);
      neap_store(to, (NeapVector)_mm512_cvtne2ps_pbh(high, low));
    }
  }
}

BFLOAT16 NEAP_INLINE void multiply_patch(int vectors, const float *a, Columns p, int64_t row, bool add,
                                         NeapPrefetch *ahead) {
  Patch sums = {0};
  const float *b = p.b.data;
  for (int64_t left = p.depth; left > 0; left -= NEAP_LANES, a += (int64_t)ROWS * NEAP_LANES) {
    const int64_t pairs = neap_min(left, NEAP_LANES);
    ROLLED_FOR (int64_t lane = 0; lane < pairs; lane++, b += NEAP_LANES) {
      fetch_line(ahead);
      add_outer_products(sums, ROWS, vectors, a + lane, NEAP_LANES, b, p.b.panel_stride);
    }
  }
  store_patch(&p.c, row, sums, ROWS, vectors, add);
}

BFLOAT16 static void multiply(const NeapProduct *product, int point, bool add, NeapPrefetch *ahead) {
  _Alignas(NeapVector) float a[ROWS * MOST_CHANNELS / 2];
  NeapPrefetch lines = *ahead;
  for (int64_t first = 0; first < product->depth; first += MOST_CHANNELS, add = true) {
    const int64_t depth = neap_min(product->depth - first, MOST_CHANNELS);
    const NeapPanels from = panels_from(product->a, point, first);
    for (int64_t row = 0; row < product->rows; row += ROWS) {
      pair_columns(a, points_of(&from, row, 0), from.panel_stride, depth);
      for (int64_t column = 0; column < product->columns; column += PAIR) {
        Columns columns = columns_from(product, point, column);
        columns.b.data += first / 2 * NEAP_LANES, columns.depth = neap_divide_up(depth, 2);
        if (product->columns - column > NEAP_LANES)
          multiply_patch(2, a, columns, row, add, &lines);
        else
          multiply_patch(1, a, columns, row, add, &lines);
      }
    }
  }
  *ahead = lines;
}

// Pairs neighbouring rows, from the one given.
BFLOAT16 NEAP_INLINE NeapPanels pair_rows(float *block, NeapPanels from, int64_t first, int64_t rows,
                                          int64_t columns) {
  const NeapPanels to = {block, 0, neap_divide_up(rows, 2) * NEAP_LANES};
  for (int64_t column = 0; column < columns; column += NEAP_LANES) {
    const float *row = points_of(&from, first, column);
    for (int64_t left = rows; left > 0; left -= 2, row += PAIR, block += NEAP_LANES)
      neap_store(block, paired((NeapVector[]){neap_load(row),
                                              left > 1 ? neap_load(row + NEAP_LANES) : neap_splat(0)}));
  }
  return to;
}

BFLOAT16 NEAP_INLINE void add_transposed_columns(int rows, int vectors, Columns p, int64_t first_row,
                                                 NeapPrefetch *ahead) {
  for (int64_t row = 0; row < p.rows; row += rows) {
    Patch sums = {0};
    const float *a = points_of(&p.a, 0, row) + (size_t)row % NEAP_LANES, *b = p.b.data;
    ROLLED_FOR (int64_t k = p.depth; k > 0; k--, a += NEAP_LANES, b += NEAP_LANES) {
      fetch_line(ahead);
      add_outer_products(sums, rows, vectors, a, 1, b, p.b.panel_stride);
    }
    store_patch(&p.c, first_row + row, sums, rows, vectors, true);
  }
}

BFLOAT16 static void add_transposed_product(const NeapProduct *product, int point, NeapPrefetch *ahead) {
  enum { PANEL = MOST_TILES / 2 * NEAP_LANES, MOST_ROWS = MOST_PANELS * NEAP_LANES };
  _Alignas(NeapVector) float a[MOST_PANELS * PANEL], b[2 * PANEL];
  NeapPrefetch lines = *ahead;
  for (int64_t first = 0; first < product->depth; first += MOST_TILES) {
    const int64_t depth = neap_min(product->depth - first, MOST_TILES);
    for (int64_t row = 0; row < product->rows; row += MOST_ROWS) {
      Columns piece = {.rows = neap_min(product->rows - row, MOST_ROWS), .depth = neap_divide_up(depth, 2)};
      piece.a = pair_rows(a, panels_from(product->a, point, row), first, depth, piece.rows);
      for (int64_t column = 0; column < product->columns; column += PAIR) {
        const int64_t columns = neap_min(product->columns - column, PAIR);
        piece.b = pair_rows(b, panels_from(product->b, point, column), first, depth, columns);
        piece.c = panels_from(product->c, point, column);
        if (columns > NEAP_LANES)
          add_transposed_columns(NEAP_LANES / 2, 2, piece, row, &lines);
        else
          add_transposed_columns(NEAP_LANES, 1, piece, row, &lines);
      }
    }
  }
  *ahead = lines;
}

const NeapProducts NEAP_KERNELS(neap_bfloat16_products) = {read_weight, multiply, add_transposed_product};
#else
const NeapProducts NEAP_KERNELS(neap_bfloat16_products) = {0};
#endif
