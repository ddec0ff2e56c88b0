// Inside the module: the operator of poisson.h, on the unknowns or on a coarser level of the multigrid.
//
// A row of cells is divided into chunks of NEAP_CHUNK, each of which names the block that holds its
// coefficients. Chunks that no cut touches share a few blocks, which stay in cache, so both the memory and
// the time to make a level follow the number of cuts. The kernels know nothing else of the geometry.
#pragma once

#include "grid/poisson.h"

enum { NEAP_CHUNK = NEAP_ROW_ALIGNMENT };

// All zero for a cell that is no unknown, such as padding.
typedef struct {
  float inverse[NEAP_CHUNK];     // of the diagonal, or 0 if that is
  float own[NEAP_CHUNK];         // mass + anchor
  float faces[3][2][NEAP_CHUNK]; // weights
  float mass[NEAP_CHUNK];        // the shift times the volume
  float anchor[NEAP_CHUNK];
} NeapBlock;

// A diagonal below this counts as zero, which keeps its reciprocal far from overflow.
#define NEAP_LEAST_WEIGHT 1e-20F

// The block of chunks whose cells and faces are all alike, and which are at neither end of their row.
enum { NEAP_PLAIN_BLOCK = 0 };

typedef struct {
  NeapGrid grid;
  int depth;     // a cell is 2^depth unknowns wide, or less at a high end
  bool wraps[3]; // otherwise the values beyond an end are zero
  int row_chunks;
  int32_t *chunks; // the number of each one's block, row after row
  NeapBlock *blocks;
  float *zeros; // a row of them
} NeapLevel;

static inline float neap_end_weight(NeapEnd end) {
  return end == NEAP_NO_FLUX ? 0 : end == NEAP_ZERO_AT_FACE ? 2 : 1;
}

static inline int64_t neap_level_rows(const NeapLevel *level) {
  return (int64_t)level->grid.cells[1] * level->grid.cells[2];
}

// Threads share out layers: rows in 2D, planes in 3D.
static inline int neap_level_layers(const NeapLevel *level) {
  return level->grid.cells[level->grid.dim - 1];
}

// One estimate serves every pass, so that they share out alike and each layer stays in its thread's cache.
static inline double neap_layer_ns(const NeapLevel *level) {
  return 10 + 2 * (double)level->grid.stride[level->grid.dim - 1];
}

// Checks the cuts. In 2D the problem's third count must be 1.
bool neap_level_init(NeapLevel *level, const NeapPoissonProblem *problem);

// Joins two cells of `fine` along each axis.
bool neap_level_coarsen(NeapLevel *level, const NeapLevel *fine, const NeapPoissonProblem *problem);

// Also takes a zeroed level, or one that failed.
void neap_level_release(NeapLevel *level);

// Zeroes the values of the cells that have no equation, and returns the largest magnitude left, or NaN.
double neap_level_mask(const NeapLevel *level, const NeapTensor *values);
