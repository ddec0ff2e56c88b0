// Between a row for each trajectory and a lane for each.
#pragma once

#include "core/transpose.h"
#include "fused/kernels/rollout.h"

// A square with sides of one block.
static void transpose_block(float *to, ptrdiff_t to_row, const float *from, ptrdiff_t from_row) {
  for (int i = 0; i < NEAP_FUSED_BLOCK; i += NEAP_LANES)
    for (int j = 0; j < NEAP_FUSED_BLOCK; j += NEAP_LANES)
      transpose_vectors(to + j * to_row + i, to_row, from + i * from_row + j, from_row);
}
