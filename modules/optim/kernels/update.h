// The inner loops of optim/update.h.
#pragma once

#include "core/isa.h"
#include "core/threads.h"
#include "optim/update.h"

typedef struct {
  NeapUpdate update;
  int64_t count;
  float *parameter, *first, *second;
  const float *gradient;
} NeapUpdateTask;

// An item is a block of this many weights.
enum { NEAP_UPDATE_BLOCK = 1024 };

typedef struct {
  NeapLoopBody *sgd, *adam;
} NeapUpdateKernels;

NEAP_DECLARE_KERNELS(NeapUpdateKernels, neap_update_kernels);
