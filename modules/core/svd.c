// LAPACK reads a row-major matrix as its transpose, so its left vectors are our right ones.
#include "core/svd.h"

#include <limits.h>
#include <math.h>
#include <omp.h>

#include "core/simd.h"
#include "core/tape.h"
#include "core/threads.h"

// OpenBLAS holds LAPACK, but has no header for it. The last argument is the length of the first.
void dgesdd_(const char *job, const int *rows, const int *columns, double *matrix, const int *matrix_stride,
             double *values, double *left, const int *left_stride, double *right, const int *right_stride,
             double *work, const int *work_count, int *integer_work, int *status, size_t job_length);

enum { MATRIX, LEFT, VALUES, RIGHT, WORK, INTEGER_WORK, BUFFERS };

// A work count of -1 asks how much is needed.
static int call_lapack(NeapTensor *buffers, double *work, int work_count) {
  int m = (int)buffers[MATRIX].shape.size[0], n = (int)buffers[MATRIX].shape.size[1], k = m < n ? m : n,
      status;
  omp_set_num_threads(1); // OpenBLAS follows OpenMP's count, and its bits would too
  dgesdd_("S", &n, &m, buffers[MATRIX].doubles, &n, buffers[VALUES].doubles, buffers[RIGHT].doubles, &n,
          buffers[LEFT].doubles, &k, work, &work_count, buffers[INTEGER_WORK].data, &status, 1);
  omp_set_num_threads(neap_threads());
  return status;
}

static bool decompose(NeapTensor *buffers, const NeapTensor *matrix) {
  int64_t m = matrix->shape.size[0], n = matrix->shape.size[1], k = neap_min(m, n);
  if (!neap_convert(&buffers[MATRIX], matrix, NEAP_FLOAT64) ||
      !neap_empty_as(&buffers[LEFT], NEAP_FLOAT64, NEAP_SHAPE(m, k)) ||
      !neap_empty_as(&buffers[VALUES], NEAP_FLOAT64, NEAP_SHAPE(k)) ||
      !neap_empty_as(&buffers[RIGHT], NEAP_FLOAT64, NEAP_SHAPE(k, n)) ||
      !neap_empty_as(&buffers[INTEGER_WORK], NEAP_INT64, NEAP_SHAPE(8 * k)))
    return false;
  double needed = 0;
  NEAP_REQUIRE(call_lapack(buffers, &needed, -1) == 0 && needed >= 1 && needed <= INT_MAX,
               "svd: a matrix of shape %s is too large", neap_shape_text(matrix->shape).text);
  if (!neap_empty_as(&buffers[WORK], NEAP_FLOAT64, NEAP_SHAPE((int64_t)needed))) return false;
  NEAP_REQUIRE(call_lapack(buffers, buffers[WORK].doubles, (int)needed) == 0, "svd: did not converge");
  return true;
}

bool neap_svd(NeapTensor *left, NeapTensor *values, NeapTensor *right, const NeapTensor *matrix) {
  if (!neap_require_float("svd", matrix)) return false;
  int64_t count = neap_count(matrix);
  NEAP_REQUIRE(matrix->shape.rank == 2 && count > 0 && count <= INT_MAX / 8,
               "svd: the input has shape %s, but must be a matrix of 1 to %d numbers",
               neap_shape_text(matrix->shape).text, INT_MAX / 8);
  for (int64_t i = 0; i < count; i++)
    NEAP_REQUIRE(isfinite(matrix->floats[i]), "svd: the matrix holds NaN or infinity");
  NeapTensor buffers[BUFFERS] = {{0}};
  NeapTensor constant = *matrix;
  constant.value_id = 0;
  bool ok = decompose(buffers, &constant) && neap_convert(left, &buffers[LEFT], NEAP_FLOAT32) &&
            neap_convert(values, &buffers[VALUES], NEAP_FLOAT32) &&
            neap_convert(right, &buffers[RIGHT], NEAP_FLOAT32);
  for (int i = 0; i < BUFFERS; i++) neap_release(&buffers[i]);
  return ok && NEAP_RECORD("svd", NULL, NEAP_INPUTS(matrix), NEAP_OUTPUTS(left, values, right));
}
