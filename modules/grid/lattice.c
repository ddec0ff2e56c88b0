// Boundary conditions, by ghosts. Beyond a slip side a ghost mirrors the sample inside, so the normal
// derivative is zero. Beyond an open side so does a velocity's, while a scalar's is zero. The axes are filled
// in turn, each with the ghosts of those before it, which gives edges and corners their values.

#include "grid/lattice.h"

#include <string.h>

#include "grid/kernels.h"

NeapLattice neap_unknowns(const NeapGrid *grid) {
  return (NeapLattice){grid, NEAP_NO_AXIS, {grid->cells[0], grid->cells[1], grid->cells[2]}, {{0}}};
}

NeapLattice neap_lattice(const NeapGrid *grid, NeapFieldKind kind, int component) {
  NeapLattice lattice = neap_unknowns(grid);
  if (kind == NEAP_FACE_VECTOR) {
    lattice.normal = component;
    lattice.count[component] += grid->sides[component][1] == NEAP_OPEN;
  }
  for (int axis = 0; axis < grid->dim; axis++)
    for (int end = 0; end < 2 && axis != lattice.normal; end++)
      lattice.ghost[axis][end] = kind == NEAP_CELL_SCALAR && grid->sides[axis][end] == NEAP_OPEN ? 0 : 1;
  return lattice;
}

static void fill_layer(float *restrict ghost, const float *restrict inside, float factor, int64_t length) {
  if (factor == 0) memset(ghost, 0, (size_t)length * sizeof *ghost);
  for (int64_t i = 0; i < length && factor != 0; i++) ghost[i] = factor * inside[i];
}

// Along y the layers are rows, and along z planes. `first` is the lowest ghost of the first layer inside.
static void fill_layers(const NeapLattice *lattice, int axis, float *first) {
  int64_t stride = lattice->grid->stride[axis];
  float *last = first + (lattice->count[axis] - 1) * stride;
  if (neap_starts_closed(lattice, axis)) memset(first, 0, (size_t)stride * sizeof *first);
  fill_layer(first - stride, first, lattice->ghost[axis][0], stride);
  if (neap_ends_with_ghost(lattice, axis)) fill_layer(last + stride, last, lattice->ghost[axis][1], stride);
}

void neap_fill_sides(const NeapLattice *lattice, float *first_cell) {
  const NeapGrid *grid = lattice->grid;
  neap_parallel_for(neap_row_count(lattice), 4, NEAP_DISPATCH(neap_face_kernels)->fill_row_ends,
                    &(NeapFill){lattice, first_cell});
  for (int z = 0; z < lattice->count[2]; z++) fill_layers(lattice, 1, first_cell + z * grid->stride[2] - 1);
  if (grid->dim == 3) fill_layers(lattice, 2, first_cell - grid->stride[1] - 1);
  float *start = first_cell - grid->origin;
  int64_t lead = grid->origin - 1 - grid->stride[1] - (grid->dim == 3 ? grid->stride[2] : 0);
  memset(start, 0, (size_t)lead * sizeof *start);
  start[grid->size - 1] = 0;
}

// The transpose of filling both ends of one line of samples.
static void fold_line(const NeapLattice *lattice, int axis, float *first) {
  int64_t stride = lattice->grid->stride[axis];
  float *last = first + (lattice->count[axis] - 1) * stride;
  if (neap_ends_with_ghost(lattice, axis)) {
    *last += lattice->ghost[axis][1] * last[stride];
    last[stride] = 0;
  }
  *first += lattice->ghost[axis][0] * first[-stride];
  first[-stride] = 0;
  if (neap_starts_closed(lattice, axis)) *first = 0;
}

void neap_fold_sides(const NeapLattice *lattice, float *first_cell) {
  const NeapGrid *grid = lattice->grid;
  for (int axis = grid->dim - 1; axis >= 0; axis--) {
    int low[3], high[3];
    for (int other = 0; other < 3; other++) {
      low[other] = other < axis ? -1 : 0;
      high[other] = other < axis ? grid->cells[other] : other == axis ? 0 : lattice->count[other] - 1;
    }
    for (int z = low[2]; z <= high[2]; z++)
      for (int y = low[1]; y <= high[1]; y++)
        for (int x = low[0]; x <= high[0]; x++)
          fold_line(lattice, axis, first_cell + x + y * grid->stride[1] + z * grid->stride[2]);
  }
}
