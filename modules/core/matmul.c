// C = A B, with adjoints Ā = C̄ Bᵀ and B̄ = Aᵀ C̄.
#include "core/matmul.h"

#include <cblas.h>
#include <limits.h>
#include <omp.h>
#include <string.h>

#include "core/simd.h"
#include "core/tape.h"
#include "core/threads.h"

// OpenBLAS threads products of a few microseconds, which then take longer. This many multiplications take
// about 100 µs.
static const double THREADED_PRODUCTS = 4e6;

// A larger product is made in blocks of this many, a tenth of a second on one core, between which Ctrl-C is
// heard. OpenBLAS cuts the inner size about as finely itself, so that costs least.
static const double UNBROKEN_PRODUCTS = 3e9;
enum { BLOCK_DEPTH = 768, LEAST_ROWS = 64 };

// `pairs` products of an m×k matrix by a k×n one.
typedef struct {
  int64_t pairs, m, k, n;
} Sizes;

static bool multiply(NeapTensor *out, NeapShape shape, Sizes sizes, const NeapTensor *a, bool transpose_a,
                     const NeapTensor *b, bool transpose_b) {
  // The product is added to zeros, because OpenBLAS clears a matrix several times slower than memset.
  if (!neap_zeros(out, shape)) return false;
  if (sizes.k == 0 || sizes.m == 0 || sizes.n == 0) return true;
  int m = (int)sizes.m, k = (int)sizes.k, n = (int)sizes.n, threads = neap_threads();
  if ((double)m * k * n < THREADED_PRODUCTS) omp_set_num_threads(1); // OpenBLAS follows OpenMP's count
  int64_t depth = (double)m * k * n > UNBROKEN_PRODUCTS ? neap_min(k, BLOCK_DEPTH) : k;
  int64_t rows = neap_max(LEAST_ROWS, (int64_t)(UNBROKEN_PRODUCTS / (double)depth / n));
  bool ok = true;
  for (int64_t pair = 0; ok && pair < sizes.pairs; pair++)
    for (int64_t row = 0; ok && row < m; row += rows)
      for (int64_t at = 0; at < k && (ok = neap_proceed()); at += depth)
        cblas_sgemm(CblasRowMajor, transpose_a ? CblasTrans : CblasNoTrans,
                    transpose_b ? CblasTrans : CblasNoTrans, (int)neap_min(rows, m - row), n,
                    (int)neap_min(depth, k - at), 1,
                    a->floats + pair * m * k + (transpose_a ? at * m + row : row * k + at),
                    transpose_a ? m : k, b->floats + pair * k * n + (transpose_b ? at : at * n),
                    transpose_b ? k : n, 1, out->floats + (pair * m + row) * n, n);
  omp_set_num_threads(threads);
  return ok;
}

static bool matmul_adjoint(const NeapBackward *pass) {
  Sizes s = *(const Sizes *)pass->options;
  const NeapTensor *a = &pass->saved[0], *b = &pass->saved[1], *seed = &pass->seeds[0];
  return (!pass->wanted[0] ||
          multiply(&pass->gradients[0], a->shape, (Sizes){s.pairs, s.m, s.n, s.k}, seed, false, b, true)) &&
         (!pass->wanted[1] ||
          multiply(&pass->gradients[1], b->shape, (Sizes){s.pairs, s.k, s.m, s.n}, a, true, seed, false));
}

static bool match_sizes(Sizes *sizes, NeapShape a, NeapShape b) {
  if (a.rank < 1 || b.rank < 1) return false;
  int batch = b.rank > 2 ? b.rank - 2 : 0;
  if (batch && (a.rank != b.rank || memcmp(a.size, b.size, (size_t)batch * sizeof *a.size) != 0))
    return false;
  *sizes = (Sizes){neap_shape_product(a, 0, batch), neap_shape_product(a, batch, a.rank - 1), b.size[batch],
                   b.rank > 1 ? b.size[b.rank - 1] : 1};
  return a.size[a.rank - 1] == sizes->k;
}

bool neap_matmul(NeapTensor *out, const NeapTensor *a, const NeapTensor *b) {
  if (!neap_require_float("matmul", a) || !neap_require_float("matmul", b)) return false;
  Sizes sizes;
  NEAP_REQUIRE(match_sizes(&sizes, a->shape, b->shape), "matmul: the shape %s cannot multiply %s",
               neap_shape_text(a->shape).text, neap_shape_text(b->shape).text);
  NEAP_REQUIRE(sizes.m <= INT_MAX && sizes.k <= INT_MAX && sizes.n <= INT_MAX,
               "matmul: a matrix has at most %d rows and columns", INT_MAX);
  NeapShape shape = a->shape;
  shape.size[shape.rank - 1] = sizes.n;
  if (b->shape.rank == 1) shape.rank--;
  return multiply(out, shape, sizes, a, false, b, false) &&
         NEAP_RECORD("matmul", matmul_adjoint, NEAP_INPUTS(a, b), NEAP_OUTPUTS(out), NEAP_SAVED(a, b),
                     NEAP_OPTIONS(sizes));
}
