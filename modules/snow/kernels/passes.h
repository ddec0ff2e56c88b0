// The passes of snow, for each instruction set.
#pragma once

#include "core/isa.h"
#include "particles/swarm.h"

typedef struct {
  NeapPass passes[9];
} NeapSnowKernels;

NEAP_DECLARE_KERNELS(NeapSnowKernels, neap_snow_kernels);
