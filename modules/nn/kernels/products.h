// The matrix products of Winograd's methods. Private to this module.
#pragma once

#include <stdbool.h>

#include "nn/kernels/winograd.h"

// The result, c, is `rows` by `columns`, and each of its sums has `depth` terms.
typedef struct {
  const NeapPanels *a, *b, *c;
  int64_t rows, columns, depth;
} NeapProduct;

// Memory that will be needed soon. A product fetches it a line at a time, in the shadow of its arithmetic.
typedef struct {
  const float *next, *end;
} NeapPrefetch;

typedef struct {
  // From a weight [3, 3, rows, columns] to its points, in the form that `multiply` takes for b.
  void (*read_weight)(const NeapWinogradTile *tile, const float *weight, int64_t rows, int64_t columns,
                      const NeapPanels *to);

  // At one point: c = a b or c += a b, with the rows rounded up to a multiple of 12 or of 6; and c += aᵀ b,
  // with them rounded up to whole vectors.
  void (*multiply)(const NeapProduct *product, int point, bool add, NeapPrefetch *ahead);
  void (*add_transposed_product)(const NeapProduct *product, int point, NeapPrefetch *ahead);
} NeapProducts;

NEAP_DECLARE_KERNELS(NeapProducts, neap_float32_products);

// Only where neap_has_bfloat16() holds. The factors are rounded to bfloat16, and the sums are in float32.
NEAP_DECLARE_KERNELS(NeapProducts, neap_bfloat16_products);
