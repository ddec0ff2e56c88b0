// Inside the module: the Poisson operator on one level of the multigrid.
//
// Each row of cells points to its coefficients, which are 2 dim + 1 arrays of neap_row_width floats:
//
//   | 1 / diagonal | weight of the low x face | high x | low y | high y | low z | high z |
//
// All are zero for a cell that is no unknown, such as padding. The kernels know nothing else of the geometry.
// Rows with equal coefficients share them: a box has at most 16 kinds of row, which stay in cache.
#pragma once

#include "grid/poisson.h"

static inline float neap_end_weight(NeapEnd end) {
  return end == NEAP_NO_FLUX ? 0 : end == NEAP_ZERO_AT_FACE ? 2 : 1;
}

typedef struct {
  NeapGrid grid;
  const float **rows; // by row number
  NeapTensor coefficients;
} NeapLevel;

// The level whose cells are 2^depth cells of `finest` along each axis, or fewer at a high side.
bool neap_level_init(NeapLevel *level, const NeapPoissonProblem *finest, int depth);

// Also takes a zeroed level, or one that failed.
void neap_level_release(NeapLevel *level);
