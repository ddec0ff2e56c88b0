// Boundary conditions, by ghosts:
//
//                         slip     open       wall     inflow    periodic
//   scalar                copied   cleared    copied   cleared   repeated
//   velocity along it     copied   copied     held     held      repeated
//   velocity through it   held     computed   held     held      repeated
//
// Other vectors are copied, or computed where they lie on the side. The axes are filled in turn, each with
// the ghosts of those before it, which gives edges and corners their values.

#include "grid/lattice.h"

#include "core/simd.h"
#include "grid/kernels.h"

NeapLattice neap_unknowns(const NeapGrid *grid) {
  return (NeapLattice){.grid = grid, .count = {grid->cells[0], grid->cells[1], grid->cells[2]}};
}

static unsigned staggering(const NeapGrid *grid, NeapFieldKind kind, int component) {
  unsigned all = (1U << grid->dim) - 1;
  switch (kind) {
  case NEAP_FACE_VECTOR: return 1U << component;
  case NEAP_EDGE_VECTOR: return grid->dim == 2 ? all : all & ~(1U << component);
  case NEAP_FLOW_MAP: return grid->dim == 2 ? all : 0;
  default: return 0;
  }
}

static NeapRule rule_for(NeapFieldKind kind, bool staggered, NeapSide side, int end) {
  if (side == NEAP_PERIODIC) return NEAP_REPEATED;
  if (kind == NEAP_CELL_SCALAR) return side == NEAP_OPEN || side == NEAP_INFLOW ? NEAP_CLEARED : NEAP_COPIED;
  if (kind == NEAP_FACE_VECTOR && side != NEAP_OPEN && (staggered || side != NEAP_SLIP)) return NEAP_HELD;
  return !staggered ? NEAP_COPIED : end ? NEAP_COMPUTED : NEAP_CLEARED;
}

NeapLattice neap_lattice(const NeapGrid *grid, NeapFieldKind kind, int component) {
  NeapLattice lattice = neap_unknowns(grid);
  lattice.staggered = staggering(grid, kind, component);
  for (int axis = 0; axis < grid->dim; axis++) {
    for (int end = 0; end < 2; end++)
      lattice.rules[axis][end] =
          rule_for(kind, neap_is_staggered(&lattice, axis), grid->sides[axis][end], end);
    lattice.count[axis] += lattice.rules[axis][1] == NEAP_COMPUTED;
  }
  return lattice;
}

NeapLattice neap_lattice_like(NeapField field, int component) {
  NeapLattice lattice = neap_lattice(field.grid, field.kind, component);
  lattice.like = neap_component(field.grid, field.samples, component);
  return lattice;
}

// A layer is `length` floats at an offset from the first cell. A `like` of NULL stands for zeros.
static void keep_layer(float *first_cell, int64_t layer, const float *like, int64_t length) {
  for (int64_t i = layer; i < layer + length; i++) first_cell[i] = like ? like[i] : 0;
}

static void hold_layer(float *first_cell, int64_t ghost, const float *like, int64_t inside, int64_t length) {
  for (int64_t i = 0; i < length; i++)
    first_cell[ghost + i] = (like ? like[ghost + i] + like[inside + i] : 0) - first_cell[inside + i];
}

// Along y the layers are rows, and along z planes. `first` is the lowest ghost of the first layer inside.
static void fill_layers(const NeapLattice *lattice, int axis, float *first_cell, int64_t first) {
  int64_t stride = lattice->grid->stride[axis], last = first + (lattice->grid->cells[axis] - 1) * stride;
  size_t bytes = (size_t)stride * sizeof *first_cell;
  for (int end = 0; end < 2; end++) {
    int64_t inside = end ? last : first, ghost = inside + (end ? stride : -stride);
    switch (lattice->rules[axis][end]) {
    case NEAP_CLEARED: memset(first_cell + ghost, 0, bytes); break;
    case NEAP_COPIED: memcpy(first_cell + ghost, first_cell + inside, bytes); break;
    case NEAP_REPEATED: memcpy(first_cell + ghost, first_cell + (end ? first : last), bytes); break;
    case NEAP_COMPUTED: break;
    case NEAP_HELD:
      if (!neap_is_staggered(lattice, axis)) {
        hold_layer(first_cell, ghost, lattice->like, inside, stride);
        break;
      }
      keep_layer(first_cell, ghost, end ? lattice->like : NULL, stride);
      if (!end) keep_layer(first_cell, inside, lattice->like, stride);
    }
  }
}

static void fill_beyond_rows(const NeapLattice *lattice, float *first_cell) {
  const NeapGrid *grid = lattice->grid;
  for (int z = 0; z < lattice->count[2]; z++) fill_layers(lattice, 1, first_cell, z * grid->stride[2] - 1);
  if (grid->dim == 3) fill_layers(lattice, 2, first_cell, -grid->stride[1] - 1);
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

void neap_refill(NeapField field) {
  for (int component = 0; component < neap_components(field.grid, field.kind); component++) {
    NeapLattice lattice = neap_lattice_like(field, component);
    neap_fill_sides(&lattice, neap_component(field.grid, field.samples, component));
  }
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

// The transpose of filling both ends of the line of samples that starts at `first`.
static void fold_line(const NeapLattice *lattice, int axis, float *samples, float *like, int64_t first) {
  int64_t stride = lattice->grid->stride[axis], last = first + (lattice->grid->cells[axis] - 1) * stride;
  bool staggered = neap_is_staggered(lattice, axis);
  for (int end = 1; end >= 0; end--) {
    NeapRule rule = lattice->rules[axis][end];
    if (rule == NEAP_COMPUTED) continue;
    int64_t inside = end ? last : first, ghost = inside + (end ? stride : -stride);
    int64_t filled = rule == NEAP_HELD && staggered && !end ? inside : ghost;
    float seed = samples[filled];
    samples[ghost] = samples[filled] = 0;
    if (rule == NEAP_COPIED) samples[inside] += seed;
    if (rule == NEAP_REPEATED) samples[end ? first : last] += seed;
    if (rule != NEAP_HELD) continue;
    if (like) like[filled] += seed;
    if (!staggered && like != samples) samples[inside] -= seed;
    if (!staggered && like && like != samples) like[inside] += seed;
  }
}

void neap_fold_sides(const NeapLattice *lattice, float *first_cell, float *like) {
  const NeapGrid *grid = lattice->grid;
  for (int axis = grid->dim - 1; axis >= 0; axis--) {
    int low[3], high[3], at[3];
    for (int other = 0; other < 3; other++) {
      low[other] = other < axis ? -1 : 0;
      high[other] = other < axis ? grid->cells[other] : other == axis ? 0 : lattice->count[other] - 1;
    }
    NEAP_FOR_BOX(at, low, high) fold_line(lattice, axis, first_cell, like, neap_offset(grid, at));
  }
}

typedef struct {
  NeapLoopBody *body;
  void *context;
  int64_t layers, layer_rows, slabs, parity;
} Scattering;

static void scatter_slabs(void *context, int64_t begin, int64_t end, int worker) {
  const Scattering *job = context;
  for (int64_t slab = 2 * begin + job->parity; slab < 2 * end; slab += 2)
    job->body(job->context, slab * job->layers / job->slabs * job->layer_rows,
              (slab + 1) * job->layers / job->slabs * job->layer_rows, worker);
}

// The number of slabs is even, so that across a periodic side too those of one parity are never neighbours. A
// vector may spill into the next row, which one more layer allows for.
void neap_scatter_rows(const NeapLattice *lattice, double reach, double sample_ns, NeapLoopBody *body,
                       void *context) {
  enum { MOST_PAIRS = 16 };
  int64_t rows = neap_row_count(lattice), layers = lattice->count[lattice->grid->dim - 1];
  double fitting = (double)layers / (4 * (reach + 2)), all_ns = sample_ns * lattice->count[0] * (double)rows;
  if (!(fitting >= 2)) {
    neap_parallel_for(1, all_ns, scatter_slabs, &(Scattering){body, context, layers, rows / layers, 1, 0});
    return;
  }
  int64_t pairs = fitting < MOST_PAIRS ? (int64_t)fitting / 2 * 2 : MOST_PAIRS;
  for (Scattering job = {body, context, layers, rows / layers, 2 * pairs, 0}; job.parity < 2; job.parity++)
    neap_parallel_for(pairs, all_ns / (double)job.slabs, scatter_slabs, &job);
}
