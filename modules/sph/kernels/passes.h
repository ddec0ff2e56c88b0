// The passes, for each instruction set.
#pragma once

#include "core/isa.h"
#include "particles/swarm.h"

typedef struct {
  const NeapPass *passes;
} NeapSphKernels;

NEAP_DECLARE_KERNELS(NeapSphKernels, neap_sph_kernels);
