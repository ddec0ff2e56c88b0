// Inside the module: the samples of one component, and what the sides do to them.
#pragma once

#include "core/threads.h"
#include "grid/grid.h"

// What lies at an end of an axis: at index -1, or at the index after the last cell.
typedef enum {
  NEAP_CLEARED,  // zero
  NEAP_COPIED,   // the sample beside it
  NEAP_REPEATED, // the sample a period away
  NEAP_HELD,     // the side keeps its value, as grid.h describes; a face at index 0 is held too
  NEAP_COMPUTED, // a sample on the high side, like any other
} NeapRule;

typedef struct {
  const NeapGrid *grid;
  unsigned staggered;   // a bit for each axis along which the samples lie between cells, not at their centres
  int count[3];         // samples to compute along each axis
  NeapRule rules[3][2]; // by axis, low then high
  const float *like;    // the first cell of the component whose values the held sides take; NULL for zeros
} NeapLattice;

NeapLattice neap_lattice(const NeapGrid *grid, NeapFieldKind kind, int component);

// The lattice of a result that keeps the sides of this field.
NeapLattice neap_lattice_like(NeapField field, int component);

// Cell centres with ghosts of zero: the unknowns of a Poisson problem.
NeapLattice neap_unknowns(const NeapGrid *grid);

static inline bool neap_is_staggered(const NeapLattice *lattice, int axis) {
  return lattice->staggered >> axis & 1;
}

static inline int64_t neap_offset(const NeapGrid *grid, const int index[3]) {
  return index[0] + index[1] * grid->stride[1] + index[2] * grid->stride[2];
}

// Given the lattice's own samples, sets everything else in the component: ghosts, held faces and padding.
void neap_fill_sides(const NeapLattice *lattice, float *first_cell);

// Mends the ghosts of a field after some of its samples were changed in place.
void neap_refill(NeapField field);

// Runs a loop over the lattice's rows that computes its samples, and fills the sides while they are in cache.
// The result cannot be the lattice's `like`.
void neap_compute_rows(const NeapLattice *lattice, float *first_cell, double sample_ns, NeapLoopBody *body,
                       void *context);

// The transpose of neap_fill_sides, but for the padding, which it leaves alone. What the held sides took is
// added to `like`, which may be NULL or the samples themselves.
void neap_fold_sides(const NeapLattice *lattice, float *first_cell, float *like);

// Runs a loop over the lattice's rows that adds to samples up to `reach` cells away. Slabs that are far
// enough apart run at once, in an order that does not depend on the threads.
void neap_scatter_rows(const NeapLattice *lattice, double reach, double sample_ns, NeapLoopBody *body,
                       void *context);

// What a face on a side multiplies the difference or the mean of the two cells beside it by, given ghosts of
// zero beyond an open side. An open face lies half a cell from the centre, so it counts twice.
static inline float neap_side_weight(NeapSide side) {
  return side == NEAP_OPEN ? 2 : side == NEAP_PERIODIC ? 1 : 0;
}

// The same for any of the faces along an axis, from 0 to the number of cells.
static inline float neap_face_weight(const NeapGrid *grid, int axis, int face) {
  return face > 0 && face < grid->cells[axis] ? 1 : neap_side_weight(grid->sides[axis][face > 0]);
}

// Visits the indices from `low` to `high`, both included, with x fastest. `at` is an int[3].
#define NEAP_FOR_BOX(at, low, high)                                                                          \
  for ((at)[2] = (low)[2]; (at)[2] <= (high)[2]; (at)[2]++)                                                  \
    for ((at)[1] = (low)[1]; (at)[1] <= (high)[1]; (at)[1]++)                                                \
      for ((at)[0] = (low)[0]; (at)[0] <= (high)[0]; (at)[0]++)

// Parallel loops share out rows.
#define NEAP_FOR_ROWS(row, lattice, begin, end)                                                              \
  for (NeapRow row = neap_row(lattice, begin); (row).number < (end); neap_next_row(lattice, &(row)))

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
