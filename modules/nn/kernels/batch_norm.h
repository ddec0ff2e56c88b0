// The inner loops of nn/batch_norm.h.
#pragma once

#include "core/isa.h"
#include "core/threads.h"

typedef struct {
  float epsilon;
  bool held; // whether the statistics are given, and not the batch's own
} NeapBatchNormOptions;

// Arrays are [samples, channels] or [channels].
typedef struct {
  int64_t samples, channels;
  NeapBatchNormOptions options;
  const float *x, *weight, *bias;
  float *mean, *variance; // unless held, written going forward, and the variance is the unbiased one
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
