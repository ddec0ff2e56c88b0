// The cell of each particle.
#pragma once

#include "core/isa.h"
#include "core/threads.h"
#include "particles/cells.h"

typedef struct {
  NeapBins bins;
  const float *position;
  int width; // floats from one position to the next: the axes, or 4
  int32_t *keys;
} NeapKeying;

typedef struct {
  NeapBlockTotal *find; // its total is above 0 if any coordinate is NaN or infinite
} NeapKeyKernels;

NEAP_DECLARE_KERNELS(NeapKeyKernels, neap_key_kernels);
