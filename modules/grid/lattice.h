// Inside the module: the samples of one component, and what the sides do to them.
#pragma once

#include "core/threads.h"
#include "grid/grid.h"

enum { NEAP_NO_AXIS = -1 };

typedef struct {
  const NeapGrid *grid;
  int normal;        // the axis that the samples' faces are normal to, or NEAP_NO_AXIS at cell centres
  int count[3];      // samples to compute along each axis: one per cell, and the faces of an open high side
  float ghost[3][2]; // each ghost is the sample beside it times this
} NeapLattice;

NeapLattice neap_lattice(const NeapGrid *grid, NeapFieldKind kind, int component);

// Cell centres with ghosts of zero: the unknowns of a Poisson problem.
NeapLattice neap_unknowns(const NeapGrid *grid);

static inline bool neap_starts_closed(const NeapLattice *lattice, int axis) {
  return axis == lattice->normal && lattice->grid->sides[axis][0] != NEAP_OPEN;
}

// Whether the sample after the last cell is a ghost or a closed face, rather than an open one.
static inline bool neap_ends_with_ghost(const NeapLattice *lattice, int axis) {
  return lattice->count[axis] == lattice->grid->cells[axis];
}

// Given the lattice's own samples, sets everything else in the component: ghosts, closed faces and padding.
void neap_fill_sides(const NeapLattice *lattice, float *first_cell);

// Runs a loop over the lattice's rows that computes its samples, and fills the sides while they are in cache.
void neap_compute_rows(const NeapLattice *lattice, float *first_cell, double sample_ns, NeapLoopBody *body,
                       void *context);

// The transpose of neap_fill_sides, but for the padding, which it leaves alone.
void neap_fold_sides(const NeapLattice *lattice, float *first_cell);

// What a face on a side multiplies the difference or the mean of the two cells beside it by, given ghosts of
// zero beyond an open side. An open face lies half a cell from the centre, so it counts twice.
static inline float neap_side_weight(NeapSide side) {
  return side == NEAP_OPEN ? 2 : 0;
}

// The same for any of the faces along an axis, from 0 to the number of cells.
static inline float neap_face_weight(const NeapGrid *grid, int axis, int face) {
  return face > 0 && face < grid->cells[axis] ? 1 : neap_side_weight(grid->sides[axis][face > 0]);
}

// Parallel loops share out rows: for (NeapRow row = neap_row(l, begin); row.number < end; neap_next_row(l,
// &row))
typedef struct {
  int64_t number;
  int index[3];   // of its first sample
  int64_t offset; // from the first cell
} NeapRow;

static inline int64_t neap_row_count(const NeapLattice *lattice) {
  return (int64_t)lattice->count[1] * lattice->count[2];
}

static inline NeapRow neap_row(const NeapLattice *lattice, int64_t number) {
  int y = (int)(number % lattice->count[1]), z = (int)(number / lattice->count[1]);
  return (NeapRow){number, {0, y, z}, y * lattice->grid->stride[1] + z * lattice->grid->stride[2]};
}

static inline void neap_next_row(const NeapLattice *lattice, NeapRow *row) {
  row->number++;
  row->offset += lattice->grid->stride[1];
  if (++row->index[1] == lattice->count[1]) {
    row->index[1] = 0;
    row->offset = ++row->index[2] * lattice->grid->stride[2];
  }
}
