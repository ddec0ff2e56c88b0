// Gaussian elimination with row pivoting. The adjoint is another solve: b̄ = A⁻ᵀ x̄, and Ā = -b̄ xᵀ.
#include "bodies/solve.h"

#include <math.h>

#include "core/memory.h"
#include "core/tape.h"

// Over the n rows of [A b], which leaves x in place of b.
static bool eliminate(double *rows, int64_t n, int64_t width) {
  for (int64_t i = 0; i < n; i++) {
    double *pivot = rows + i * width, *best = pivot;
    for (double *row = pivot; row < rows + n * width; row += width)
      if (fabs(row[i]) > fabs(best[i])) best = row;
    NEAP_REQUIRE(best[i] != 0, "solve: the matrix is singular");
    if (!neap_proceed()) return false;
    for (int64_t j = i; j < width; j++) {
      double moved = pivot[j];
      pivot[j] = best[j];
      best[j] = moved;
    }
    for (double *row = pivot + width; row < rows + n * width; row += width) {
      double factor = row[i] / pivot[i];
      for (int64_t j = i + 1; factor != 0 && j < width; j++) row[j] -= factor * pivot[j];
    }
  }
  for (int64_t i = n - 1; i >= 0; i--)
    for (int64_t k = n; k < width; k++) {
      double *row = rows + i * width;
      for (int64_t j = i + 1; j < n; j++) row[k] -= row[j] * rows[j * width + k];
      row[k] /= row[i];
    }
  return true;
}

static bool solve(NeapTensor *out, const NeapTensor *matrix, const NeapTensor *right, bool transposed) {
  int64_t n = right->shape.size[0], columns = neap_shape_product(right->shape, 1, right->shape.rank);
  int64_t width = n + columns;
  if (!neap_empty(out, right->shape)) return false;
  double *rows = neap_allocate((size_t)(n * width) * sizeof(double));
  if (!rows) return false;
  for (int64_t i = 0; i < n; i++) {
    for (int64_t j = 0; j < n; j++) rows[i * width + j] = matrix->floats[transposed ? j * n + i : i * n + j];
    for (int64_t k = 0; k < columns; k++) rows[i * width + n + k] = right->floats[i * columns + k];
  }
  bool ok = eliminate(rows, n, width);
  for (int64_t i = 0; ok && i < n; i++)
    for (int64_t k = 0; k < columns; k++) out->floats[i * columns + k] = (float)rows[i * width + n + k];
  neap_free(rows);
  return ok;
}

static bool adjoint(const NeapBackward *pass) {
  NeapTensor *by_matrix = &pass->gradients[0], *by_right = &pass->gradients[1];
  const NeapTensor *solution = &pass->saved[1];
  if (!solve(by_right, &pass->saved[0], &pass->seeds[0], true)) return false;
  if (!pass->wanted[0]) return true;
  if (!neap_zeros(by_matrix, pass->shapes[0])) return false;
  int64_t n = solution->shape.size[0], columns = neap_shape_product(solution->shape, 1, solution->shape.rank);
  for (int64_t i = 0; i < n; i++)
    for (int64_t j = 0; j < n; j++)
      for (int64_t k = 0; k < columns; k++)
        by_matrix->floats[i * n + j] -= by_right->floats[i * columns + k] * solution->floats[j * columns + k];
  return true;
}

bool neap_solve(NeapTensor *out, const NeapTensor *matrix, const NeapTensor *right) {
  if (!neap_require_float("solve", matrix) || !neap_require_float("solve", right)) return false;
  const NeapShape *a = &matrix->shape, *b = &right->shape;
  NEAP_REQUIRE(a->rank == 2 && a->size[0] == a->size[1] && (b->rank == 1 || b->rank == 2) &&
                   b->size[0] == a->size[0],
               "solve: needs a square matrix and a right side with as many rows, not shapes %s and %s",
               neap_shape_text(*a).text, neap_shape_text(*b).text);
  return solve(out, matrix, right, false) && NEAP_RECORD("solve", adjoint, NEAP_INPUTS(matrix, right),
                                                         NEAP_OUTPUTS(out), NEAP_SAVED(matrix, out));
}
