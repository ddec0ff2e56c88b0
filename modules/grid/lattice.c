// Boundary conditions, by ghosts. Beyond a slip side a ghost mirrors the sample inside, so the normal
// derivative is zero. Beyond an open side so does a velocity's, while a scalar's is zero. The axes are filled
// in turn, each with the ghosts of those before it, which gives edges and corners their values.

#include "grid/lattice.h"

#include "core/simd.h"
#include "core/threads.h"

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

static bool starts_with_closed_face(const NeapLattice *lattice, int axis) {
  return axis == lattice->normal && lattice->grid->sides[axis][0] != NEAP_OPEN;
}

static bool ends_with_ghost(const NeapLattice *lattice, int axis) {
  return lattice->count[axis] == lattice->grid->cells[axis];
}

typedef struct {
  const NeapLattice *lattice;
  float *first_cell;
} Fill;

static void fill_row_ends(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  typedef int32_t Bits __attribute__((vector_size(4 * NEAP_ROW_ALIGNMENT)));
  const Fill *fill = context;
  const NeapLattice lattice = *fill->lattice;
  // The tail stops short of the row's last float, which is the next row's ghost and may be another thread's.
  int count = lattice.count[0], tail = (int)lattice.grid->stride[1] - 1 - NEAP_ROW_ALIGNMENT;
  bool closed = starts_with_closed_face(&lattice, 0), high_ghost = ends_with_ghost(&lattice, 0);
  Bits keep;
  for (int i = 0; i < NEAP_ROW_ALIGNMENT; i++) keep[i] = tail + i < count ? -1 : 0;
  for (NeapRow row = neap_row(&lattice, begin); row.number < end; neap_next_row(&lattice, &row)) {
    float *samples = fill->first_cell + row.offset;
    Bits bits;
    memcpy(&bits, samples + tail, sizeof bits);
    bits &= keep;
    memcpy(samples + tail, &bits, sizeof bits);
    if (closed) samples[0] = 0;
    samples[-1] = lattice.ghost[0][0] != 0 ? lattice.ghost[0][0] * samples[0] : 0;
    if (high_ghost) samples[count] = lattice.ghost[0][1] != 0 ? lattice.ghost[0][1] * samples[count - 1] : 0;
  }
}

static void fill_layer(float *restrict ghost, const float *restrict inside, float factor, int64_t length) {
  if (factor == 0) memset(ghost, 0, (size_t)length * sizeof *ghost);
  for (int64_t i = 0; i < length && factor != 0; i++) ghost[i] = factor * inside[i];
}

// Along y the layers are rows, and along z planes. `first` is the lowest ghost of the first layer inside.
static void fill_layers(const NeapLattice *lattice, int axis, float *first) {
  int64_t stride = lattice->grid->stride[axis];
  float *last = first + (lattice->count[axis] - 1) * stride;
  if (starts_with_closed_face(lattice, axis)) memset(first, 0, (size_t)stride * sizeof *first);
  fill_layer(first - stride, first, lattice->ghost[axis][0], stride);
  if (ends_with_ghost(lattice, axis)) fill_layer(last + stride, last, lattice->ghost[axis][1], stride);
}

void neap_fill_sides(const NeapLattice *lattice, float *first_cell) {
  const NeapGrid *grid = lattice->grid;
  neap_parallel_for(neap_row_count(lattice), 8, fill_row_ends, &(Fill){lattice, first_cell});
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
  if (ends_with_ghost(lattice, axis)) {
    *last += lattice->ghost[axis][1] * last[stride];
    last[stride] = 0;
  }
  *first += lattice->ghost[axis][0] * first[-stride];
  first[-stride] = 0;
  if (starts_with_closed_face(lattice, axis)) *first = 0;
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
