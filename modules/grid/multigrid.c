// Conjugate gradients, preconditioned by a multigrid V-cycle (McAdams et al. 2010).
//
// A coarse cell joins two cells along each axis, down to a single cell. Residuals are summed on the way down
// and corrections copied on the way up, and each leg smooths by Jacobi sweeps with Chebyshev's weights. The
// legs are each other's transposes, so the cycle is symmetric, as conjugate gradients need.

#include "grid/multigrid.h"

#include <math.h>

#include "core/memory.h"
#include "core/reduce.h"
#include "core/simd.h"
#include "grid/solver_kernels.h"

enum { MAX_LEVELS = 17, MAX_ITERATIONS = 100 };
_Static_assert(1 << (MAX_LEVELS - 1) >= NEAP_MAX_CELLS_PER_AXIS, "the levels must reach a single cell");

// The residual that the recurrence tracks parts from the true one at about this fraction of the first.
static const double ROUNDING = 1e-6;

struct NeapMultigrid {
  int level_count;
  NeapLevel levels[MAX_LEVELS];
  float weights[NEAP_SWEEPS];
};

NeapMultigrid *neap_multigrid_new(const NeapPoissonProblem *problem, const NeapGrid *grid) {
  NeapMultigrid *multigrid = neap_allocate(sizeof *multigrid);
  if (!multigrid) return NULL;
  *multigrid = (NeapMultigrid){0};
  int64_t longest = neap_max(grid->cells[0], neap_max(grid->cells[1], grid->cells[2]));
  for (int depth = 0; depth == 0 || (int64_t)1 << (depth - 1) < longest; depth++) {
    if (!neap_level_init(&multigrid->levels[multigrid->level_count++], problem, depth)) {
      neap_multigrid_free(multigrid);
      return NULL;
    }
  }
  // The reciprocal roots of the Chebyshev polynomial over the eigenvalues that no coarser level can see.
  double low = 1.0 / grid->dim, high = 2;
  for (int sweep = 0; sweep < NEAP_SWEEPS; sweep++)
    multigrid->weights[sweep] =
        (float)(2 / (high + low + (high - low) * cos(M_PI * (sweep + 0.5) / NEAP_SWEEPS)));
  return multigrid;
}

void neap_multigrid_free(NeapMultigrid *multigrid) {
  if (!multigrid) return;
  for (int depth = 0; depth < multigrid->level_count; depth++) neap_level_release(&multigrid->levels[depth]);
  neap_free(multigrid);
}

// The memory of one solve. Every array is zero outside its cells.
typedef struct {
  const NeapMultigridKernels *kernels;
  int level_count;
  NeapLeg legs[MAX_LEVELS];
  NeapTensor arrays[MAX_LEVELS], rings[MAX_LEVELS], sums;
} Workspace;

static int layer_count(const NeapGrid *grid) {
  return grid->cells[grid->dim - 1];
}

static double layer_ns(const NeapGrid *grid, double cell_ns) {
  return 10 + cell_ns * (double)grid->stride[grid->dim - 1];
}

static float *cleared(const NeapGrid *grid, const NeapTensor *arrays, int index) {
  float *first_cell = neap_component(grid, arrays, index);
  memset(first_cell - grid->origin, 0, (size_t)grid->size * sizeof *first_cell);
  return first_cell;
}

// The finest level's third array is the direction of search, since its right-hand side is the caller's.
static bool prepare(Workspace *work, const NeapMultigrid *multigrid) {
  *work =
      (Workspace){.kernels = NEAP_DISPATCH(neap_multigrid_kernels), .level_count = multigrid->level_count};
  if (!neap_empty_as(&work->sums, NEAP_FLOAT64, NEAP_SHAPE(layer_count(&multigrid->levels[0].grid))))
    return false;
  for (int depth = 0; depth < work->level_count; depth++) {
    const NeapGrid *grid = &multigrid->levels[depth].grid;
    NeapTensor *arrays = &work->arrays[depth], *rings = &work->rings[depth];
    if (!neap_empty(arrays, NEAP_SHAPE(3, grid->size)) ||
        !neap_zeros(rings, NEAP_SHAPE(neap_threads(), neap_ring_size(grid))))
      return false;
    work->legs[depth] = (NeapLeg){.level = &multigrid->levels[depth],
                                  .weights = multigrid->weights,
                                  .smoothed = cleared(grid, arrays, 0),
                                  .result = cleared(grid, arrays, 1),
                                  .right = cleared(grid, arrays, 2),
                                  .coarser = depth + 1 < work->level_count ? &work->legs[depth + 1] : NULL,
                                  .rings = rings->floats,
                                  .sums = depth == 0 ? work->sums.doubles : NULL};
  }
  return true;
}

static void release(Workspace *work) {
  for (int depth = 0; depth < work->level_count; depth++) {
    neap_release(&work->arrays[depth]);
    neap_release(&work->rings[depth]);
  }
  neap_release(&work->sums);
}

// Layers are summed in order, so the threads' shares leave no trace in the bits.
static double total(const Workspace *work) {
  double sum = 0;
  for (int64_t layer = 0; layer < neap_count(&work->sums); layer++) sum += work->sums.doubles[layer];
  return sum;
}

// Approximates the finest level's result from its right-hand side, and returns the dot product of the two.
static double v_cycle(Workspace *work) {
  NeapLeg *coarsest = &work->legs[work->level_count - 1];
  for (NeapLeg *leg = work->legs; leg < coarsest; leg++)
    neap_parallel_for(layer_count(&leg[1].level->grid), 2 * layer_ns(&leg->level->grid, 1.2),
                      work->kernels->descend, leg);
  coarsest->result[0] = coarsest->right[0] * coarsest->level->rows[0][0];
  if (coarsest == work->legs) return (double)coarsest->result[0] * coarsest->right[0];
  for (int depth = work->level_count - 2; depth >= 0; depth--) {
    const NeapGrid *grid = &work->legs[depth].level->grid;
    neap_parallel_for(layer_count(grid), layer_ns(grid, 1.2), work->kernels->ascend, &work->legs[depth]);
  }
  return total(work);
}

static bool iterate(Workspace *work, const NeapTensor *solution, const NeapTensor *residual, double target,
                    int *iterations) {
  NeapLeg *finest = work->legs;
  const NeapGrid *grid = &finest->level->grid;
  NeapSearch search = {.level = finest->level,
                       .solution = cleared(grid, solution, 0),
                       .residual = neap_component(grid, residual, 0),
                       .direction = finest->right,
                       .preconditioned = finest->result,
                       .sums = finest->sums};
  finest->right = search.residual;
  double largest = neap_largest_magnitude(residual), alignment = 0;
  target = fmax(target, ROUNDING * largest);
  int layers = layer_count(grid), done = 0;
  for (; done < MAX_ITERATIONS && largest > target; done++) {
    if (!neap_proceed()) return false;
    double previous = alignment;
    alignment = v_cycle(work);
    search.first = done == 0;
    search.momentum = search.first ? 0 : (float)(alignment / previous);
    neap_parallel_for(layers, layer_ns(grid, 0.3), work->kernels->turn, &search);
    neap_parallel_for(layers, layer_ns(grid, 0.5), work->kernels->curvature, &search);
    double curvature = total(work);
    if (!(alignment > 0 && curvature > 0)) break; // nothing but rounding is left
    search.step = (float)(alignment / curvature);
    largest = neap_parallel_max(layers, 1, layer_ns(grid, 0.7), work->kernels->advance, &search);
  }
  if (done == 0) memset(solution->floats, 0, neap_bytes(solution));
  *iterations += done;
  return true;
}

bool neap_multigrid_solve(const NeapMultigrid *multigrid, NeapTensor *values, double target,
                          int *iterations) {
  Workspace work;
  NeapTensor residual = *values;
  *values = (NeapTensor){0};
  bool ok = prepare(&work, multigrid) && neap_empty(values, residual.shape) &&
            iterate(&work, values, &residual, target, iterations);
  release(&work);
  neap_release(&residual);
  return ok;
}
