// The inner loops of nn/upsample.h.
#pragma once

#include "core/isa.h"
#include "core/threads.h"

// One axis: a coarse [outer, length, inner] array, and the fine [outer, length · factor, inner] one.
typedef struct {
  float *to;
  const float *from;
  int64_t length, inner;
  int factor;
  bool linear;
} NeapUpsampleTask;

// An item is one coarse entry, of outer · length.
typedef struct {
  NeapLoopBody *forward, *backward;
} NeapUpsampleKernels;

NEAP_DECLARE_KERNELS(NeapUpsampleKernels, neap_upsample_kernels);
