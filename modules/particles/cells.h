// Particles, sorted into the cells of a box.
//
// A set of particles is some tensors of one length, its columns. One is the position, float32 [n, dim] in
// metres from the box's low corner. Once all are in the order of the cells, with x fastest, a cell's
// particles are one range of rows, and so are those of a run of cells along x:
//
//   starts   0     2  2        5              the particles near a point are 3 ranges in 2D, and 9 in 3D
//   cells    | a b |  | c d e  | ...
#pragma once

#include "core/simd.h"
#include "core/tensor.h"

enum { NEAP_MAX_PARTICLES = 1 << 28 };

typedef struct {
  int dim;
  int cells[3]; // 1 along z in 2D
  double side;  // of a cell, in metres
} NeapBins;

// Zeroed, it holds nothing.
typedef struct {
  NeapBins bins;
  int64_t count;
  int32_t *starts; // each cell's first row, and then the count
  int32_t *order;  // the row that each sorted particle had; NULL if they came sorted
} NeapCellList;

// Fails, in the name of the operation, unless the tensor is float32 [count, width]. A negative count is any.
bool neap_require_column(const char *operation, const char *name, const NeapTensor *column, int64_t count,
                         int width);

// The sort is stable. A particle outside the box counts to the nearest cell. Refuses NaN and infinity.
bool neap_cell_list_init(NeapCellList *list, NeapBins bins, const NeapTensor *position);

// The same for `count` positions that are `width` floats apart: the number of axes, or 4.
bool neap_cell_list_of(NeapCellList *list, NeapBins bins, const float *position, int64_t count, int width);

void neap_cell_list_release(NeapCellList *list);

// A column of any type, in the list's order. It has no adjoint.
bool neap_sort_column(NeapTensor *out, const NeapTensor *column, const NeapCellList *list);

// The same for bare rows, by a list that has an `order`.
void neap_sort_rows(void *to, const void *from, size_t row_bytes, const NeapCellList *list);

// The cell along one axis of a coordinate that is given in cells.
static inline int neap_cell_along(float place, int cells) {
  return (int)neap_minf(neap_maxf(place, 0), (float)(cells - 1));
}

static inline int64_t neap_cell_number(const NeapBins *bins, int x, int y, int z) {
  return x + bins->cells[0] * (y + (int64_t)bins->cells[1] * z);
}

typedef struct {
  int32_t begin, end;
} NeapInterval;

// The sorted rows that include every particle within a cell's side of the point. Returns how many ranges.
int neap_near_ranges(NeapInterval ranges[9], const NeapCellList *list, const float *point);

// Joins the cells that hold particles and touch, if only at a corner, into regions. Gives each sorted
// particle's region, counted from 1, and each region's number of cells, both as int64.
bool neap_find_regions(NeapTensor *regions, NeapTensor *sizes, const NeapCellList *list);
