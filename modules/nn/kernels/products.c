// The matrix products of Winograd's methods, in float32.
#include "nn/kernels/panels.h"

NEAP_INLINE NeapVector alone(const NeapVector *rows) {
  return rows[0];
}

static void read_weight(const NeapWinogradTile *tile, const float *weight, int64_t rows, int64_t columns,
                        const NeapPanels *to) {
  for (int64_t c = 0; c < columns; c += NEAP_LANES) {
    for (int64_t row = 0; row < rows; row++) {
      NeapVector taps[1][9];
      UNROLLED_FOR (int k = 0; k < 9; k++) taps[0][k] = neap_load(weight + (k * rows + row) * columns + c);
      store_weight_points(tile, 1, taps, alone, points_of(to, row, c), to->point_stride);
    }
  }
}

NEAP_INLINE void multiply_columns(int vectors, Columns p, bool add, NeapPrefetch *ahead) {
  enum { FETCH_PERIOD = NEAP_LANES == 16 ? 1 : 4, PANEL = NEAP_LANES * NEAP_LANES };
  for (int64_t row = 0; row < p.rows; row += ROWS) {
    Patch sums = {0};
    const float *a = points_of(&p.a, row, 0), *b = p.b.data;
    int64_t k = p.depth;
    for (; k >= NEAP_LANES; k -= NEAP_LANES, a += p.a.panel_stride, b += PANEL) {
      UNROLLED_FOR (int64_t lane = 0; lane < NEAP_LANES; lane++) {
        if (lane % FETCH_PERIOD == 0) fetch_line(ahead);
        add_outer_product(sums, ROWS, vectors, a + lane, NEAP_LANES, b + lane * NEAP_LANES, p.b.panel_stride);
      }
    }
    ROLLED_FOR (; k > 0; k--, a++, b += NEAP_LANES)
      add_outer_product(sums, ROWS, vectors, a, NEAP_LANES, b, p.b.panel_stride);
    if (add)
      store_patch(&p.c, row, sums, ROWS, vectors, true);
    else
      store_patch(&p.c, row, sums, ROWS, vectors, false);
  }
}

static void multiply(const NeapProduct *product, int point, bool add, NeapPrefetch *ahead) {
  NeapPrefetch lines = *ahead;
  for (int64_t column = 0; column < product->columns; column += PAIR) {
    const Columns columns = columns_from(product, point, column);
    if (product->columns - column > NEAP_LANES)
      multiply_columns(2, columns, add, &lines);
    else
      multiply_columns(1, columns, add, &lines);
  }
  *ahead = lines;
}

// The rows of a patch here are lanes of one vector of a, so their number divides the vector's.
NEAP_INLINE void add_transposed_columns(int rows, int vectors, Columns p, NeapPrefetch *ahead) {
  for (int64_t row = 0; row < p.rows; row += rows) {
    Patch sums = {0};
    const float *a = points_of(&p.a, 0, row) + (size_t)row % NEAP_LANES, *b = p.b.data;
    int64_t k = p.depth;
    ROLLED_FOR (; k >= 4; k -= 4) {
      fetch_line(ahead);
      UNROLLED_FOR (int i = 0; i < 4; i++, a += NEAP_LANES, b += NEAP_LANES)
        add_outer_product(sums, rows, vectors, a, 1, b, p.b.panel_stride);
    }
    ROLLED_FOR (; k > 0; k--, a += NEAP_LANES, b += NEAP_LANES)
      add_outer_product(sums, rows, vectors, a, 1, b, p.b.panel_stride);
    store_patch(&p.c, row, sums, rows, vectors, true);
  }
}

static void add_transposed_product(const NeapProduct *product, int point, NeapPrefetch *ahead) {
  NeapPrefetch lines = *ahead;
  for (int64_t column = 0; column < product->columns; column += PAIR) {
    const Columns columns = columns_from(product, point, column);
    if (product->columns - column > NEAP_LANES)
      add_transposed_columns(NEAP_LANES == 16 ? 8 : 4, 2, columns, &lines);
    else
      add_transposed_columns(NEAP_LANES, 1, columns, &lines);
  }
  *ahead = lines;
}

const NeapProducts NEAP_KERNELS(neap_float32_products) = {read_weight, multiply, add_transposed_product};
