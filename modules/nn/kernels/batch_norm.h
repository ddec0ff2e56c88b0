// The inner loops of nn/batch_norm.h.
#pragma once

#include "core/isa.h"
#include "core/threads.h"

// Arrays are [samples, channels] or [channels].
typedef struct {
  int64_t samples, channels;
  float epsilon;
  const float *x, *weight, *bias;
  float *mean, *variance; // the unbiased one; written going forward, and read going back
  float *out;             // or, going back, the gradient of x
  const float *seed;
  float *weight_gradient, *bias_gradient;
} NeapBatchNormTask;

// An item is a group of this many channels.
enum { NEAP_BATCH_NORM_GROUP = 64 };

typedef struct {
  NeapLoopBody *forward, *backward;
} NeapBatchNormKernels;

NEAP_DECLARE_KERNELS(NeapBatchNormKernels, neap_batch_norm_kernels);
