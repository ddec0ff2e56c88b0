// How kernels walk over a level's layers, and apply its operator.
#pragma once

#include "core/vectors.h"
#include "grid/solver_kernels.h"

// A level, copied to where no store can change it.
typedef struct {
  const int32_t *chunks;
  const NeapBlock *blocks;
  const float *zeros;
  int dim, count, rows, layers; // `count` cells in a row, `rows` in a layer
  int64_t width, row_stride, layer_stride;
  bool wraps_cells, wraps_rows, wraps_layers;
  float plain_face, plain_own, plain_inverse;
} Layers;

// With a constant `dim`, the loops are compiled for it.
NEAP_INLINE Layers layers_of(const NeapLevel *level, int dim) {
  const NeapGrid *grid = &level->grid;
  const NeapBlock *plain = &level->blocks[NEAP_PLAIN_BLOCK];
  return (Layers){.chunks = level->chunks,
                  .blocks = level->blocks,
                  .zeros = level->zeros,
                  .dim = dim,
                  .count = grid->cells[0],
                  .rows = dim == 3 ? grid->cells[1] : 1,
                  .layers = grid->cells[dim - 1],
                  .width = (int64_t)level->row_chunks * NEAP_CHUNK,
                  .row_stride = grid->stride[1],
                  .layer_stride = grid->stride[dim - 1],
                  .wraps_cells = level->wraps[0],
                  .wraps_rows = level->wraps[1],
                  .wraps_layers = level->wraps[dim - 1],
                  .plain_face = plain->faces[0][0][0],
                  .plain_own = plain->own[0],
                  .plain_inverse = plain->inverse[0]};
}

// The layer that a number stands for, which may be beyond an end: -1 if there is none.
NEAP_INLINE int64_t real_layer(const Layers *level, int64_t layer) {
  if (layer >= 0 && layer < level->layers) return layer;
  return level->wraps_layers ? (layer + NEAP_SWEEPS * level->layers) % level->layers : -1;
}

// The first cells of three layers in a row. NULL stands for zeros.
typedef struct {
  const float *below, *middle, *above;
} Stencil;

NEAP_INLINE Stencil stencil_in(const Layers *level, const float *array, int64_t layer) {
  int64_t below = real_layer(level, layer - 1), above = real_layer(level, layer + 1);
  return (Stencil){below < 0 ? NULL : array + below * level->layer_stride,
                   array + layer * level->layer_stride,
                   above < 0 ? NULL : array + above * level->layer_stride};
}

// A row of values, and what lies around it.
typedef struct {
  const float *middle, *beside[3][2]; // by axis, from y
  float before, after;
} Surroundings;

NEAP_INLINE Surroundings surroundings_of(const Layers *level, Stencil p, int row) {
  int64_t at = row * level->row_stride, last = (level->rows - 1) * level->row_stride;
  Surroundings around = {.middle = p.middle + at};
  if (level->wraps_cells) {
    around.before = around.middle[level->count - 1];
    around.after = around.middle[0];
  }
  around.beside[level->dim - 1][0] = p.below ? p.below + at : level->zeros;
  around.beside[level->dim - 1][1] = p.above ? p.above + at : level->zeros;
  if (level->dim == 3) {
    around.beside[1][0] = at > 0              ? around.middle - level->row_stride
                          : level->wraps_rows ? p.middle + last
                                              : level->zeros;
    around.beside[1][1] = at < last           ? around.middle + level->row_stride
                          : level->wraps_rows ? p.middle
                                              : level->zeros;
  }
  return around;
}

// A vector of cells.
typedef struct {
  int64_t x;
  bool plain;
  const NeapBlock *block;
  int lane; // its first in the block
} Cells;

NEAP_INLINE NeapVector inverse_diagonal(const Layers *level, Cells cells) {
  return cells.plain ? neap_splat(level->plain_inverse) : neap_load(cells.block->inverse + cells.lane);
}

// Zeroes the lanes of cells that have no equation.
NEAP_INLINE NeapVector keep_unknowns(Cells cells, NeapVector values) {
  return cells.plain ? values : lanes_keep(neap_load(cells.block->inverse + cells.lane) > 0, values);
}

NEAP_INLINE NeapVector face_weight(const Layers *level, Cells cells, int axis, int end) {
  return cells.plain ? neap_splat(level->plain_face) : neap_load(cells.block->faces[axis][end] + cells.lane);
}

// A p. Summing differences keeps a constant exactly in the null space.
NEAP_INLINE NeapVector apply(const Layers *level, Cells cells, const Surroundings *p) {
  const float *middle = p->middle + cells.x;
  NeapVector center = neap_load(middle), left = neap_load(middle - 1), right = neap_load(middle + 1);
  if (!cells.plain) {
    if (cells.lane == 0 && cells.x == 0) left = neap_blend(LANE_NUMBERS == 0, neap_splat(p->before), left);
    int32_t last = level->count - 1 - (int32_t)cells.x;
    if (last < NEAP_LANES) right = neap_blend(LANE_NUMBERS < last, right, neap_splat(p->after));
  }
  NeapVector own = cells.plain ? neap_splat(level->plain_own) : neap_load(cells.block->own + cells.lane);
  NeapVector low = face_weight(level, cells, 0, 0) * (center - left) + own * center;
  NeapVector high = face_weight(level, cells, 0, 1) * (center - right);
#pragma GCC unroll 2
  for (int axis = 1; axis < level->dim; axis++) {
    low += face_weight(level, cells, axis, 0) * (center - neap_load(p->beside[axis][0] + cells.x));
    high += face_weight(level, cells, axis, 1) * (center - neap_load(p->beside[axis][1] + cells.x));
  }
  return low + high;
}

#define FOR_CHUNK(is_plain, ...)                                                                             \
  _Pragma("GCC unroll 2") for (int lane = 0; lane < NEAP_CHUNK; lane += NEAP_LANES) {                        \
    Cells cells = {start + lane, is_plain, block, lane};                                                     \
    int64_t at = row_start + cells.x;                                                                        \
    __VA_ARGS__                                                                                              \
  }

// Runs the statements for the `cells` of a row, with `at` counted from the layer's first cell. They are
// compiled twice, since plain cells need to load no coefficients.
#define FOR_ROW(level, layer, row, ...)                                                                      \
  do {                                                                                                       \
    const int32_t *number =                                                                                  \
        (level)->chunks + ((layer) * (level)->rows + (row)) * ((level)->width / NEAP_CHUNK);                 \
    int64_t row_start = (row) * (level)->row_stride;                                                         \
    for (int64_t start = 0; start < (level)->width; start += NEAP_CHUNK, number++) {                         \
      const NeapBlock *block = (level)->blocks + *number;                                                    \
      if (*number == NEAP_PLAIN_BLOCK) {                                                                     \
        FOR_CHUNK(true, __VA_ARGS__)                                                                         \
      } else {                                                                                               \
        FOR_CHUNK(false, __VA_ARGS__)                                                                        \
      }                                                                                                      \
    }                                                                                                        \
  } while (0)

// The same over a layer, for statements that need no neighbours.
#define FOR_LAYER(level, layer, ...)                                                                         \
  for (int row = 0; row < (level)->rows; row++) FOR_ROW(level, layer, row, __VA_ARGS__)

// For a statement that needs no coefficients either, over several layers. `at` counts from the first cell.
#define FOR_VECTORS(level, begin, end)                                                                       \
  for (int64_t layer = (begin); layer < (end); layer++)                                                      \
    for (int64_t row = 0, start = layer * (level)->layer_stride; row < (level)->rows;                        \
         row++, start += (level)->row_stride)                                                                \
      for (int64_t at = start; at < start + (level)->width; at += NEAP_LANES)
