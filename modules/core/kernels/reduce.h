// The inner loops of core/reduce.h.
#pragma once

#include <stdint.h>

#include "core/isa.h"

typedef struct {
  double (*sum)(const float *x, int64_t count);
  double (*dot)(const float *a, const float *b, int64_t count);
  float (*largest_magnitude)(const float *x, int64_t count);
  // totals[j] += x[i · stride + j], for i below `rows` and j below `columns`
  void (*add_rows)(double *totals, const float *x, int64_t rows, int64_t stride, int64_t columns);
} NeapReduceKernels;

NEAP_DECLARE_KERNELS(NeapReduceKernels, neap_reduce_kernels);
