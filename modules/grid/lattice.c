// Boundary conditions, by ghosts. Beyond a slip side a ghost mirrors the sample inside, so the normal
// derivative is zero. Beyond an open side so does a velocity's, while a scalar's is zero. The axes are filled
// in turn, each with the ghosts of those before it, which gives edges and corners their values.

#include "grid/lattice.h"

#include "core/simd.h"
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

static void fill_beyond_rows(const NeapLattice *lattice, float *first_cell) {
  const NeapGrid *grid = lattice->grid;
  for (int z = 0; z < lattice->count[2]; z++) fill_layers(lattice, 1, first_cell + z * grid->stride[2] - 1);
  if (grid->dim == 3) fill_layers(lattice, 2, first_cell - grid->stride[1] - 1);
  float *start = first_cell - grid->origin;
  int64_t lead = grid->origin - 1 - grid->stride[1] - (grid->dim == 3 ? grid->stride[2] : 0);
  memset(start, 0, (size_t)lead * sizeof *start);
  start[grid->size - 1] = 0;
}

void neap_fill_sides(const NeapLattice *lattice, float *first_cell) {
  neap_parallel_for(neap_row_count(lattice), 15, NEAP_DISPATCH(neap_face_kernels)->fill_row_ends,
                    &(NeapFill){lattice, first_cell});
  fill_beyond_rows(lattice, first_cell);
}

typedef struct {
  NeapLoopBody *body, *fill_row_ends;
  void *context;
  NeapFill fill;
  int64_t *first_rows; // of each worker's share, or -1
} Computation;

// A row's last vector may spill onto the next row's ghost. So the first row of a share, whose neighbour is
// another thread's, waits until all have finished.
static void compute_share(void *context, int64_t begin, int64_t end, int worker) {
  enum { BATCH_FLOATS = 8192 };
  Computation *computation = context;
  int64_t batch = neap_divide_up(BATCH_FLOATS, computation->fill.lattice->grid->stride[1]);
  computation->first_rows[worker] = begin;
  for (int64_t row = begin; row < end; row += batch) {
    int64_t stop = neap_min(row + batch, end);
    computation->body(computation->context, row, stop, worker);
    computation->fill_row_ends(&computation->fill, row + (row == begin), stop, worker);
  }
}

void neap_compute_rows(const NeapLattice *lattice, float *first_cell, double sample_ns, NeapLoopBody *body,
                       void *context) {
  int64_t first_rows[NEAP_MAX_THREADS];
  int workers = neap_threads();
  for (int worker = 0; worker < workers; worker++) first_rows[worker] = -1;
  Computation computation = {
      body, NEAP_DISPATCH(neap_face_kernels)->fill_row_ends, context, {lattice, first_cell}, first_rows};
  neap_parallel_for(neap_row_count(lattice), sample_ns * lattice->count[0], compute_share, &computation);
  for (int worker = 0; worker < workers; worker++)
    if (first_rows[worker] >= 0)
      computation.fill_row_ends(&computation.fill, first_rows[worker], first_rows[worker] + 1, 0);
  fill_beyond_rows(lattice, first_cell);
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
