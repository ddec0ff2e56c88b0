// The inner loops of core/elementwise.h.
#pragma once

#include "core/elementwise.h"
#include "core/isa.h"

// Each stride is 1, or 0 to repeat one element. `out` may be `a`.
typedef void NeapBinaryLoop(float *out, const float *a, int a_stride, const float *b, int b_stride,
                            int64_t count);

typedef struct {
  const char *name;
  double ns; // for one element
  void (*forward)(float *out, const float *x, float parameter, int64_t count);
  // out = seed · f′(x), given y = f(x)
  void (*backward)(float *out, const float *seed, const float *x, const float *y, float parameter,
                   int64_t count);
} NeapUnaryKernel;

typedef struct {
  const char *name;
  NeapBinaryLoop *forward;
  NeapBinaryLoop *partials[2]; // ∂f/∂a and ∂f/∂b; NULL where the adjoint needs none
} NeapBinaryKernel;

typedef struct {
  NeapUnaryKernel unary[NEAP_UNARY_COUNT];
  NeapBinaryKernel binary[NEAP_BINARY_COUNT];
} NeapElementwiseKernels;

NEAP_DECLARE_KERNELS(NeapElementwiseKernels, neap_elementwise_kernels);
