// The inner loops of nn/warp.h.
#pragma once

#include "core/isa.h"
#include "core/threads.h"

typedef struct {
  const float *values, *displacement;
  float *warped;                                  // backwards, its gradient
  float *values_gradient, *displacement_gradient; // either may be NULL; the first is added to
  int64_t cells[3], channels;                     // along x, y and z
  int dimensions;
} NeapWarpTask;

// An item is one sample.
typedef struct {
  NeapLoopBody *forward, *backward;
} NeapWarpKernels;

NEAP_DECLARE_KERNELS(NeapWarpKernels, neap_warp_kernels);
