// The direct solver's matrix product and tridiagonal elimination. Each entry of a product is summed in one
// order, whichever tile it falls in, so its bits do not depend on how the rows were shared out. A BLAS
// promises no such thing.

#include "core/simd.h"
#include "grid/solver_kernels.h"

// A tile of sums, with a row of the right factor and a broadcast, fills the 16 registers of AVX2.
enum { TILE_ROWS = 4, TILE_VECTORS = 3 };

NEAP_INLINE NeapMatrix shifted(NeapMatrix matrix, int rows, int columns) {
  return (NeapMatrix){matrix.entries + rows * matrix.stride + columns, matrix.stride};
}

NEAP_INLINE void multiply_tile(NeapMatrix product, NeapMatrix left, NeapMatrix right, int inner, int rows,
                               int vectors) {
  NeapVector sums[TILE_ROWS][TILE_VECTORS] = {0};
  for (int k = 0; k < inner; k++) {
#pragma GCC unroll 4
    for (int r = 0; r < rows; r++) {
      NeapVector factor = neap_splat(left.entries[r * left.stride + k]);
#pragma GCC unroll 3
      for (int64_t v = 0; v < vectors; v++)
        sums[r][v] += factor * neap_load(right.entries + k * right.stride + v * NEAP_LANES);
    }
  }
#pragma GCC unroll 4
  for (int r = 0; r < rows; r++)
#pragma GCC unroll 3
    for (int64_t v = 0; v < vectors; v++)
      neap_store(product.entries + r * product.stride + v * NEAP_LANES, sums[r][v]);
}

// The strip of the right factor stays in cache while the rows go by.
NEAP_INLINE void multiply_strip(NeapMatrix product, NeapMatrix left, NeapMatrix right, int rows, int inner,
                                int vectors) {
  int row = 0;
  for (; row + TILE_ROWS <= rows; row += TILE_ROWS)
    multiply_tile(shifted(product, row, 0), shifted(left, row, 0), right, inner, TILE_ROWS, vectors);
  for (; row < rows; row++)
    multiply_tile(shifted(product, row, 0), shifted(left, row, 0), right, inner, 1, vectors);
}

static void multiply(NeapMatrix product, NeapMatrix left, NeapMatrix right, int rows, int inner,
                     int columns) {
  for (int column = 0; column < columns;) {
    // A strip of one vector has too few sums to hide their latency, so four are split in halves.
    int remaining = (columns - column) / NEAP_LANES,
        vectors = remaining == 4 ? 2 : (int)neap_min(remaining, TILE_VECTORS);
    NeapMatrix to = shifted(product, 0, column), from = shifted(right, 0, column);
    switch (vectors) {
    case 1: multiply_strip(to, left, from, rows, inner, 1); break;
    case 2: multiply_strip(to, left, from, rows, inner, 2); break;
    default: multiply_strip(to, left, from, rows, inner, TILE_VECTORS);
    }
    column += vectors * NEAP_LANES;
  }
}

// The Thomas algorithm, on few enough systems at a time that the way back finds them in cache.
static void eliminate(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  enum { BATCH = 512 };
  const NeapLines lines = *(const NeapLines *)context;
  int64_t stop = end * NEAP_ROW_ALIGNMENT, last = (lines.length - 1) * lines.stride;
  for (int64_t first = begin * NEAP_ROW_ALIGNMENT; first < stop; first += BATCH) {
    int64_t count = neap_min(BATCH, stop - first);
    float *values = lines.values + first;
    const float *pivots = lines.pivots + first;
    for (int64_t i = 0; i < count; i += NEAP_LANES)
      neap_store(values + i, neap_load(values + i) * neap_load(pivots + i));
    for (int64_t layer = lines.stride; layer <= last; layer += lines.stride)
      for (int64_t i = layer; i < layer + count; i += NEAP_LANES)
        neap_store(values + i,
                   (neap_load(values + i) + neap_load(values + i - lines.stride)) * neap_load(pivots + i));
    for (int64_t layer = last - lines.stride; layer >= 0; layer -= lines.stride)
      for (int64_t i = layer; i < layer + count; i += NEAP_LANES)
        neap_store(values + i,
                   neap_load(values + i) + neap_load(pivots + i) * neap_load(values + i + lines.stride));
  }
}

const NeapDirectKernels NEAP_KERNELS(neap_direct_kernels) = {multiply, eliminate};
