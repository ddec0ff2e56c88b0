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

// From this one on, a block belongs to one chunk.
enum { NEAP_FIRST_CUT_BLOCK = 66 };

typedef struct {
  NeapGrid grid;
  int depth;     // a cell is 2^depth unknowns wide, or less at a high end
  bool wraps[3]; // otherwise the values beyond an end are zero
  int row_chunks;
  int32_t *chunks; // the number of each one's block, row after row
  NeapBlock *blocks;
  float *zeros;             // a row of them
  struct NeapStray *strays; // among the cells of the finer level
  int64_t stray_count;
} NeapLevel;

static inline int32_t *neap_chunk_at(const NeapLevel *level, const int cell[3]) {
  return level->chunks + ((int64_t)cell[2] * level->grid.cells[1] + cell[1]) * level->row_chunks +
         cell[0] / NEAP_CHUNK;
}

static inline float neap_weight_at(const NeapLevel *level, const int cell[3], int axis, int end) {
  return level->blocks[*neap_chunk_at(level, cell)].faces[axis][end][cell[0] % NEAP_CHUNK];
}

// From the first cell of an array.
static inline int64_t neap_offset_at(const NeapLevel *level, const int cell[3]) {
  return cell[0] + cell[1] * level->grid.stride[1] + cell[2] * level->grid.stride[2];
}

// Finds the cell beyond a face, unless that is an end which does not wrap.
static inline bool neap_cell_beyond(const NeapLevel *level, const int cell[3], int axis, int end,
                                    int other[3]) {
  int last = level->grid.cells[axis] - 1;
  bool inside = cell[axis] != end * last;
  for (int i = 0; i < 3; i++)
    other[i] = i != axis ? cell[i] : inside ? cell[i] + 2 * end - 1 : last - cell[i];
  return inside || level->wraps[axis];
}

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
