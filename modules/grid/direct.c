// A direct Poisson solve for an empty box (Hockney 1965), in place and in three passes:
//
//   transform every axis but the last → solve along the last, for each mode → transform back
//
// The systems along the last axis are tridiagonal. If it wraps, it is transformed too, and they are diagonal.

#include "grid/direct.h"

#include "core/memory.h"
#include "core/simd.h"
#include "grid/solver_kernels.h"

// Past this a solve takes microseconds for each unknown, and loses digits.
static const double MAX_COST = 10000;

// The floats that an elimination keeps in cache between its two ways, if the lines are short enough.
enum { BATCH_FLOATS = 32768 };

// Measured: fewer floats are not worth a second thread, and more come from memory whoever had them last.
enum { FEWEST_SHARED = 1 << 15, MOST_CACHED = 1 << 22 };

struct NeapDirect {
  NeapBox box;
  double cost;
};

static int transformed_axes(const NeapPoissonProblem *problem) {
  return problem->dim - (problem->ends[problem->dim - 1][0] != NEAP_WRAP);
}

double neap_direct_cost(const NeapPoissonProblem *problem) {
  double cost = 0;
  for (int axis = 0; axis < transformed_axes(problem); axis++)
    cost += neap_transform_cost(problem->count[axis], problem->ends[axis]);
  return cost;
}

NeapDirect *neap_direct_new(const NeapPoissonProblem *problem, const NeapGrid *grid) {
  double cost = neap_direct_cost(problem);
  NEAP_REQUIRE(cost <= MAX_COST,
               "the direct solver is too slow for cell counts with so large a prime factor: use multigrid");
  NeapDirect *direct = neap_allocate(sizeof *direct);
  if (!direct) return NULL;
  int last = grid->dim - 1;
  *direct = (NeapDirect){
      {.grid = *grid,
       .shift = (float)problem->shift,
       .end_weights = {neap_end_weight(problem->ends[last][0]), neap_end_weight(problem->ends[last][1])},
       .batch = NEAP_STRIP * neap_max(1, BATCH_FLOATS / NEAP_STRIP / grid->cells[last])},
      cost};
  direct->box.batch = neap_min(direct->box.batch, neap_row_width(grid));
  for (int axis = 0; axis < transformed_axes(problem); axis++) {
    if (!neap_transform_init(&direct->box.transforms[axis], problem->count[axis], problem->ends[axis])) {
      neap_direct_free(direct);
      return NULL;
    }
  }
  return direct;
}

void neap_direct_free(NeapDirect *direct) {
  if (!direct) return;
  for (int axis = 0; axis < 3; axis++) neap_transform_release(&direct->box.transforms[axis]);
  neap_free(direct);
}

// Of all the solutions in a sealed box, the one with no mean is the least rounded.
static void center_constant_mode(const NeapBox *box, float *values) {
  int last = box->grid.dim - 1, count = box->grid.cells[last];
  float held = box->shift + box->end_weights[0] + box->end_weights[1];
  for (int axis = 0; axis < last; axis++) held += box->transforms[axis].eigenvalues[0];
  if (held > 0) return;
  double mean = 0;
  for (int i = 0; i < count; i++) mean += values[i * box->grid.stride[last]];
  for (int i = 0; i < count; i++) values[i * box->grid.stride[last]] -= (float)(mean / count);
}

// Threads that share out strips fetch most of their values from each other's caches, which can cost more than
// the whole solve. Sharing out halves avoids that, but goes through the values twice. Leaves the pass set to
// go back.
static void solve_modes(NeapBoxPass *pass, const NeapDirectKernels *kernels) {
  const NeapGrid *grid = &pass->box->grid;
  bool wraps = pass->box->transforms[grid->dim - 1].count > 0;
  double strip_ns = 1.5 * NEAP_STRIP * grid->cells[grid->dim - 1];
  bool halves = !wraps && neap_threads() > 1 && grid->size >= FEWEST_SHARED && grid->size <= MOST_CACHED;
  if (halves) neap_parallel_for(2 * pass->strips, strip_ns, kernels->eliminate_halves, pass);
  pass->back = true;
  if (halves)
    neap_parallel_for(2 * pass->strips, strip_ns, kernels->eliminate_halves, pass);
  else
    neap_parallel_for(pass->strips, strip_ns, wraps ? kernels->divide : kernels->eliminate, pass);
  if (!wraps) center_constant_mode(pass->box, pass->values);
}

bool neap_direct_solve(const NeapDirect *direct, const NeapTensor *values) {
  const NeapBox *box = &direct->box;
  const NeapGrid *grid = &box->grid;
  int last = grid->dim - 1, layers = grid->cells[last], rows = last == 2 ? grid->cells[1] : 1;
  int64_t slots = neap_row_width(grid);
  for (int axis = 0; axis < grid->dim; axis++) slots = neap_max(slots, box->transforms[axis].length);
  NeapBoxPass pass = {.box = box,
                      .values = neap_component(grid, values, 0),
                      .scratch_size = neap_max(3 * slots * NEAP_STRIP, (layers + 2) * box->batch),
                      .strips = rows * neap_divide_up(grid->cells[0], NEAP_STRIP),
                      .slab = (int)neap_divide_up(NEAP_STRIP, rows)};
  int64_t scratch_size = neap_threads() * pass.scratch_size;
  pass.scratch = neap_allocate((size_t)(scratch_size + 4 * grid->stride[last]) * sizeof *pass.scratch);
  if (!pass.scratch) return false;
  pass.middles = pass.scratch + scratch_size;

  const NeapDirectKernels *kernels = NEAP_DISPATCH(neap_direct_kernels);
  int64_t slabs = neap_divide_up(layers, pass.slab);
  double slab_ns = (1 + 0.03 * direct->cost) * pass.slab * (double)grid->stride[last];
  neap_parallel_for(slabs, slab_ns, kernels->transform, &pass);
  solve_modes(&pass, kernels);
  neap_parallel_for(slabs, slab_ns, kernels->transform, &pass);
  neap_free(pass.scratch);
  return true;
}
