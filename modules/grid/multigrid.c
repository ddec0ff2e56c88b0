// Conjugate gradients, preconditioned by a multigrid V-cycle (McAdams et al. 2010).
//
// A coarse cell joins two cells along each axis, down to a single cell. But for the strays of strays.h,
// residuals are summed on the way down and corrections copied on the way up, and each leg smooths by Jacobi
// sweeps with Chebyshev's weights. The legs are each other's transposes, so the cycle is symmetric, as
// conjugate gradients need.

#include "grid/multigrid.h"

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "grid/solver_kernels.h"
#include "grid/strays.h"

enum { MAX_LEVELS = 17, MAX_ITERATIONS = 400 };
_Static_assert(1 << (MAX_LEVELS - 1) >= NEAP_MAX_CELLS_PER_AXIS, "the levels must reach a single cell");

// The residual that the recurrence tracks parts from the true one at about this fraction of the first.
static const double ROUNDING = 1e-6;

// Rounding gives the residual a mean in each sealed region, which no step removes and the V-cycle magnifies
// until the search diverges. So it is taken out whenever the residual has fallen by this much.
static const double CENTERING = 1e-3;

struct NeapMultigrid {
  const NeapRegions *regions;
  int level_count;
  NeapLevel levels[MAX_LEVELS]; // the first is borrowed
  float weights[NEAP_SWEEPS];
};

NeapMultigrid *neap_multigrid_new(const NeapLevel *finest, const NeapRegions *regions,
                                  const NeapPoissonProblem *problem) {
  NeapMultigrid *multigrid = neap_allocate(sizeof *multigrid);
  if (!multigrid) return NULL;
  *multigrid = (NeapMultigrid){.regions = regions, .level_count = 1, .levels = {*finest}};
  for (NeapLevel *level = multigrid->levels; level->grid.cells[0] * neap_level_rows(level) > 1; level++) {
    multigrid->level_count++;
    if (!neap_level_coarsen(level + 1, level, problem)) {
      neap_multigrid_free(multigrid);
      return NULL;
    }
  }
  // The reciprocal roots of the Chebyshev polynomial over the eigenvalues that no coarser level can see.
  // Those start at 1 / dim; measured, a narrower range converges faster.
  double low = 1.25 / problem->dim, high = 2;
  for (int sweep = 0; sweep < NEAP_SWEEPS; sweep++)
    multigrid->weights[sweep] =
        (float)(2 / (high + low + (high - low) * cos(M_PI * (sweep + 0.5) / NEAP_SWEEPS)));
  return multigrid;
}

void neap_multigrid_free(NeapMultigrid *multigrid) {
  if (!multigrid) return;
  for (int depth = 1; depth < multigrid->level_count; depth++) neap_level_release(&multigrid->levels[depth]);
  neap_free(multigrid);
}

// The memory of one solve.
typedef struct {
  const NeapMultigridKernels *kernels;
  int level_count;
  NeapLeg legs[MAX_LEVELS];
  NeapTensor arrays[MAX_LEVELS][4], rings, sums;
  NeapPoissonTerm *term;
  void *context;
} Workspace;

// Each level has the three arrays of its leg, and the finest also the direction of search. Each is a block of
// its own, so that the pool can serve it from what other stages have freed.
static bool prepare(Workspace *work, const NeapMultigrid *multigrid) {
  work->kernels = NEAP_DISPATCH(neap_multigrid_kernels);
  work->level_count = multigrid->level_count;
  if (!neap_empty_as(&work->sums, NEAP_FLOAT64, NEAP_SHAPE(neap_level_layers(multigrid->levels))) ||
      !neap_empty(&work->rings, NEAP_SHAPE(neap_threads(), neap_ring_size(&multigrid->levels[0].grid))))
    return false;
  for (int depth = 0; depth < work->level_count; depth++) {
    const NeapGrid *grid = &multigrid->levels[depth].grid;
    NeapTensor *arrays = work->arrays[depth];
    for (int i = 0; i < (depth == 0 ? 4 : 3); i++)
      if (!neap_field_empty(&arrays[i], grid, NEAP_CELL_SCALAR)) return false;
    work->legs[depth] = (NeapLeg){.level = &multigrid->levels[depth],
                                  .weights = multigrid->weights,
                                  .smoothed = neap_component(grid, &arrays[0], 0),
                                  .result = neap_component(grid, &arrays[1], 0),
                                  .right = neap_component(grid, &arrays[2], 0),
                                  .coarser = depth + 1 < work->level_count ? &work->legs[depth + 1] : NULL,
                                  .rings = work->rings.floats,
                                  .sums = depth == 0 ? work->sums.doubles : NULL};
  }
  return true;
}

static void release(Workspace *work) {
  for (int depth = 0; depth < work->level_count; depth++)
    for (int i = 0; i < 4; i++) neap_release(&work->arrays[depth][i]);
  neap_release(&work->rings);
  neap_release(&work->sums);
}

// Layers are summed in order, so the threads' shares leave no trace in the bits.
static double total(const Workspace *work) {
  double sum = 0;
  for (int layer = 0; layer < neap_level_layers(work->legs->level); layer++) sum += work->sums.doubles[layer];
  return sum;
}

// Approximates the finest level's result from its right-hand side, and returns the dot product of the two.
static double v_cycle(Workspace *work) {
  NeapLeg *coarsest = &work->legs[work->level_count - 1];
  for (NeapLeg *leg = work->legs; leg < coarsest; leg++) {
    neap_parallel_for(neap_level_layers(leg[1].level), 2 * neap_layer_ns(leg->level), work->kernels->descend,
                      leg);
    neap_restrict_strays(leg[1].level, leg->level, leg[1].right, leg->right, leg->smoothed);
  }
  const NeapBlock *single = &coarsest->level->blocks[coarsest->level->chunks[0]];
  for (int i = 0; i < NEAP_CHUNK; i++) coarsest->result[i] = coarsest->right[i] * single->inverse[i];
  if (coarsest == work->legs)
    return (double)coarsest->result[0] * coarsest->right[0] * coarsest->scale * coarsest->scale;
  for (int depth = work->level_count - 2; depth >= 0; depth--) {
    NeapLeg *leg = &work->legs[depth];
    neap_prolong_strays(leg[1].level, leg->level, leg[1].result, leg->smoothed);
    neap_parallel_for(neap_level_layers(leg->level), neap_layer_ns(leg->level), work->kernels->ascend, leg);
  }
  return total(work);
}

// Sets the image of the direction, and returns the dot product of the two.
static double find_curvature(Workspace *work, const NeapRegions *regions, NeapSearch *search) {
  const NeapLevel *level = work->legs->level;
  if (work->term) neap_regions_center(regions, level, search->direction);
  neap_parallel_for(neap_level_layers(level), neap_layer_ns(level), work->kernels->curvature, search);
  if (!work->term) return total(work);
  double scale = work->legs->scale, added = work->term(work->context, search->direction, search->image);
  neap_regions_center(regions, level, search->image);
  return total(work) + added * scale * scale;
}

static bool iterate(Workspace *work, const NeapRegions *regions, const NeapTensor *values, double largest,
                    double target, int *iterations) {
  NeapLeg *finest = work->legs;
  const NeapLevel *level = finest->level;
  NeapSearch search = {.finest = finest,
                       .solution = neap_component(&level->grid, values, 0),
                       .residual = finest->right,
                       .direction = neap_component(&level->grid, &work->arrays[0][3], 0),
                       .image = finest->smoothed,
                       .first = true};
  finest->scale = (float)(1 / fmax(largest, 1e-30));
  double alignment = 0, peak = largest;
  for (int done = 0; largest > target; done++) {
    NEAP_REQUIRE(done < MAX_ITERATIONS,
                 "poisson: after %d iterations the residual is still %.2g times its target", done,
                 largest / target);
    if (!neap_proceed()) return false;
    if (largest < CENTERING * peak) {
      neap_regions_center(regions, level, search.residual);
      peak = 0;
    }
    peak = fmax(peak, largest);
    double previous = alignment;
    finest->right = search.first ? search.solution : search.residual;
    alignment = v_cycle(work);
    search.momentum = search.first ? 0 : (float)(alignment / previous);
    neap_parallel_for(neap_level_layers(level), neap_layer_ns(level), work->kernels->turn, &search);
    double curvature = find_curvature(work, regions, &search);
    if (!(alignment > 0 && curvature > 0)) break; // nothing but rounding is left
    search.step = (float)(alignment / curvature);
    largest = neap_over_layers(level, work->kernels->advance, &search);
    search.first = false;
    ++*iterations;
  }
  if (search.first) memset(values->floats, 0, neap_bytes(values));
  return true;
}

bool neap_multigrid_solve(const NeapMultigrid *multigrid, NeapPoissonTerm *term, void *context,
                          const NeapTensor *values, double target, int *iterations) {
  double largest = neap_level_mask(multigrid->levels, values);
  if (!isfinite(largest)) return true;
  Workspace work = {.term = term, .context = context};
  bool ok = prepare(&work, multigrid) &&
            iterate(&work, multigrid->regions, values, largest, fmax(target, ROUNDING * largest), iterations);
  release(&work);
  return ok;
}
