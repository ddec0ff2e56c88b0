// What the kernels of Winograd's methods share.
#pragma once

#include "nn/kernels/channels.h"
#include "nn/kernels/products.h"

NEAP_INLINE float *points_of(const NeapPanels *panels, int64_t row, int64_t column) {
  return panels->data + (size_t)column / NEAP_LANES * panels->panel_stride + row * NEAP_LANES;
}

// Stores the points of one or two rows of a weight, which `join` makes into one vector.
typedef NeapVector Join(const NeapVector *rows);

NEAP_INLINE void store_weight_points(const NeapWinogradTile *tile, int rows, NeapVector taps[][9], Join *join,
                                     float *to, int64_t stride) {
  for (int j = 0; j < tile->points; j++) {
    const float *y = tile->taps[j];
    NeapVector half[2][3], points[2];
    UNROLLED_FOR (int r = 0; r < rows; r++)
      UNROLLED_FOR (int k = 0; k < 3; k++)
        half[r][k] = y[0] * taps[r][k] + y[1] * taps[r][3 + k] + y[2] * taps[r][6 + k];
    for (int i = 0; i < tile->points; i++, to += stride) {
      const float *x = tile->taps[i];
      UNROLLED_FOR (int r = 0; r < rows; r++)
        points[r] = x[0] * half[r][0] + x[1] * half[r][1] + x[2] * half[r][2];
      neap_store(to, join(points));
    }
  }
}

// A product at one point, from one column of the result onwards.
typedef struct {
  NeapPanels a, b, c;
  int64_t rows, depth;
} Columns;

NEAP_INLINE NeapPanels panels_from(const NeapPanels *panels, int point, int64_t column) {
  return (NeapPanels){points_of(panels, 0, column) + point * panels->point_stride, 0, panels->panel_stride};
}

NEAP_INLINE Columns columns_from(const NeapProduct *product, int point, int64_t column) {
  return (Columns){panels_from(product->a, point, 0), panels_from(product->b, point, column),
                   panels_from(product->c, point, column), product->rows, product->depth};
}

NEAP_INLINE void fetch_line(NeapPrefetch *ahead) {
  if (ahead->next >= ahead->end) return;
  prefetch(ahead->next, 0);
  ahead->next += LINE;
}

NEAP_INLINE void store_patch(const NeapPanels *c, int64_t row, Patch sums, int rows, int vectors, bool add) {
  UNROLLED_FOR (int64_t v = 0; v < vectors; v++) {
    float *to = points_of(c, opaque(row), v * NEAP_LANES);
    UNROLLED_FOR (int r = 0; r < rows; r++, to += NEAP_LANES)
      neap_store(to, add ? neap_load(to) + sums[r][v] : sums[r][v]);
  }
}
