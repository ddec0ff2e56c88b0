// The inner loop of nn/dropout.h.
#pragma once

#include "core/isa.h"
#include "core/threads.h"

// An element is scaled if the hash of the key and its place reaches the threshold, and otherwise zeroed.
typedef struct {
  uint64_t key;
  uint32_t threshold;
  float scale;
} NeapDropoutMask;

typedef struct {
  float *to;
  const float *from;
  NeapDropoutMask mask;
} NeapDropoutTask;

typedef struct {
  NeapLoopBody *apply; // an item is an element
} NeapDropoutKernels;

NEAP_DECLARE_KERNELS(NeapDropoutKernels, neap_dropout_kernels);
