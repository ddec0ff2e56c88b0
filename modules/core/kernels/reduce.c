// Sums keep a fixed number of partial totals, so they vectorise without reordering.
#include "core/kernels/reduce.h"

#include "core/simd.h"

enum { PARTIALS = 16 };

// Σ a·b, or Σ a if b is NULL.
NEAP_INLINE double total(const float *a, const float *b, int64_t count) {
  double partials[PARTIALS] = {0}, result = 0;
  int64_t whole = count - count % PARTIALS;
  for (int64_t i = 0; i < whole; i += PARTIALS) {
#pragma omp simd
    for (int j = 0; j < PARTIALS; j++) partials[j] += b ? (double)a[i + j] * b[i + j] : a[i + j];
  }
  for (int j = 0; whole && j < PARTIALS; j++) result += partials[j];
  for (int64_t i = whole; i < count; i++) result += b ? (double)a[i] * b[i] : a[i];
  return result;
}

static double sum(const float *x, int64_t count) {
  return total(x, NULL, count);
}

__attribute__((nonnull)) static double dot(const float *a, const float *b, int64_t count) {
  return total(a, b, count);
}

// Without its sign, a float's bits order as its size does, with NaN above infinity.
static float largest_magnitude(const float *x, int64_t count) {
  int32_t largest = 0;
  for (int64_t i = 0; i < count; i++) {
    int32_t bits;
    memcpy(&bits, x + i, sizeof bits);
    bits &= INT32_MAX;
    largest = bits > largest ? bits : largest;
  }
  float value;
  memcpy(&value, &largest, sizeof value);
  return value;
}

static void add_rows(double *totals, const float *x, int64_t rows, int64_t stride, int64_t columns) {
  for (int64_t i = 0; i < rows; i++)
    for (int64_t j = 0; j < columns; j++) totals[j] += x[i * stride + j];
}

const NeapReduceKernels NEAP_KERNELS(neap_reduce_kernels) = {sum, dot, largest_magnitude, add_rows};
