// Checks a Poisson problem, and chooses among its three solvers.

#include "grid/poisson.h"

#include <math.h>

#include "core/memory.h"
#include "grid/direct.h"
#include "grid/multigrid.h"
#include "grid/regions.h"
#include "grid/relaxation.h"

// Measured: the shift from which sweeps alone beat multigrid, at reductions of 100 to 1000.
static const double SHIFT_AGAINST_MULTIGRID = 0.25;

// Below this, the constants of regions that only the shift holds are solved for apart.
static const double TINY_SHIFT = 1e-4;

struct NeapPoisson {
  double shift;
  NeapLevel level;
  NeapRegions regions;
  NeapDirect *direct; // with neither of these two, sweeps alone solve it
  NeapMultigrid *multigrid;
};

static bool check_problem(const NeapPoissonProblem *problem) {
  NEAP_REQUIRE(problem->dim == 2 || problem->dim == 3, "poisson: there are 2 or 3 axes, not %d",
               problem->dim);
  NEAP_REQUIRE(problem->shift >= 0 && problem->shift <= 1e20,
               "poisson: the shift must be from 0 to 1e20, not %g", problem->shift);
  for (int axis = 0; axis < problem->dim; axis++) {
    NEAP_REQUIRE(problem->count[axis] >= 1, "poisson: there are no unknowns along %c", "xyz"[axis]);
    NEAP_REQUIRE((problem->ends[axis][0] == NEAP_WRAP) == (problem->ends[axis][1] == NEAP_WRAP),
                 "poisson: only one end of %c wraps", "xyz"[axis]);
  }
  return true;
}

// Measured: the neap_direct_cost at which iterating takes as long.
static double cost_worth_paying(double shift) {
  return shift < SHIFT_AGAINST_MULTIGRID ? 400 : 100 / shift;
}

static bool prepare(NeapPoisson *poisson, const NeapPoissonProblem *problem, NeapSolver solver) {
  if (!neap_level_init(&poisson->level, problem)) return false;
  if (problem->shift < TINY_SHIFT && !neap_regions_init(&poisson->regions, &poisson->level, problem))
    return false;
  if (solver == NEAP_FASTEST_SOLVER) {
    if (problem->cut_count == 0 && neap_direct_cost(problem) <= cost_worth_paying(problem->shift))
      solver = NEAP_DIRECT_SOLVER;
    else if (problem->shift >= SHIFT_AGAINST_MULTIGRID)
      return true;
  }
  if (solver == NEAP_DIRECT_SOLVER)
    poisson->direct = neap_direct_new(problem, &poisson->level.grid);
  else
    poisson->multigrid = neap_multigrid_new(&poisson->level, &poisson->regions, problem);
  return poisson->direct || poisson->multigrid;
}

NeapPoisson *neap_poisson_new(const NeapPoissonProblem *problem, NeapSolver solver) {
  if (!check_problem(problem)) return NULL;
  NEAP_REQUIRE(solver != NEAP_DIRECT_SOLVER || problem->cut_count == 0,
               "the direct solver takes no solids: use multigrid");
  NeapPoissonProblem complete = *problem;
  if (problem->dim == 2) {
    complete.count[2] = 1;
    complete.ends[2][0] = complete.ends[2][1] = NEAP_NO_FLUX;
  }
  NeapPoisson *poisson = neap_allocate(sizeof *poisson);
  if (!poisson) return NULL;
  *poisson = (NeapPoisson){.shift = problem->shift};
  if (prepare(poisson, &complete, solver)) return poisson;
  neap_poisson_free(poisson);
  return NULL;
}

void neap_poisson_free(NeapPoisson *poisson) {
  if (!poisson) return;
  neap_direct_free(poisson->direct);
  neap_multigrid_free(poisson->multigrid);
  neap_regions_release(&poisson->regions);
  neap_level_release(&poisson->level);
  neap_free(poisson);
}

const NeapGrid *neap_poisson_grid(const NeapPoisson *poisson) {
  return &poisson->level.grid;
}

static bool solve(const NeapPoisson *poisson, NeapTensor *values, double target, int *iterations) {
  if (poisson->multigrid)
    return neap_multigrid_solve(poisson->multigrid, NULL, NULL, values, target, iterations);
  if (!poisson->direct)
    return neap_relaxation_solve(&poisson->level, poisson->shift, values, target, iterations);
  ++*iterations;
  return neap_direct_solve(poisson->direct, values);
}

// Such a constant, the mean of b over the shift, would drown the rest of p in rounding. A mean well within
// the target is likely to be rounding itself, and is left out.
static bool solve_without_means(const NeapPoisson *poisson, NeapTensor *values, double target,
                                int *iterations) {
  const NeapRegions *regions = &poisson->regions;
  double *constants = neap_allocate((size_t)regions->count * sizeof *constants);
  if (!constants) return false;
  float *first_cell = neap_component(&poisson->level.grid, values, 0);
  neap_regions_center(regions, &poisson->level, first_cell);
  for (int i = 0; i < regions->count; i++)
    constants[i] = fabs(regions->means[i]) <= target / 4 ? 0 : regions->means[i] / poisson->shift;
  bool ok = solve(poisson, values, target * 3 / 4, iterations);
  neap_regions_average(regions, &poisson->level, first_cell);
  for (int i = 0; i < regions->count; i++) regions->means[i] -= constants[i];
  neap_regions_subtract(regions, &poisson->level, first_cell);
  neap_free(constants);
  return ok;
}

bool neap_poisson_solve(const NeapPoisson *poisson, NeapTensor *values, double target, int *iterations) {
  if (poisson->shift > 0 && poisson->regions.count > 0)
    return solve_without_means(poisson, values, target, iterations);
  return solve(poisson, values, target, iterations);
}

bool neap_poisson_solve_with(const NeapPoisson *poisson, NeapPoissonTerm *term, void *context,
                             NeapTensor *values, double target, int *iterations) {
  NEAP_REQUIRE(poisson->multigrid && poisson->shift == 0, "poisson: this problem takes no other term");
  return neap_multigrid_solve(poisson->multigrid, term, context, values, target, iterations);
}

void neap_poisson_center(const NeapPoisson *poisson, const NeapTensor *values) {
  if (poisson->multigrid && poisson->shift == 0)
    neap_regions_center(&poisson->regions, &poisson->level, neap_component(&poisson->level.grid, values, 0));
}

int neap_poisson_region_count(const NeapPoisson *poisson) {
  return poisson->shift > 0 ? 0 : poisson->regions.count;
}

int neap_poisson_region(const NeapPoisson *poisson, const int cell[3]) {
  return poisson->shift > 0 ? -1 : neap_regions_find(&poisson->regions, &poisson->level, cell);
}

double neap_poisson_balance(const NeapPoisson *poisson, const NeapTensor *values) {
  if (poisson->shift == 0)
    neap_regions_center(&poisson->regions, &poisson->level, neap_component(&poisson->level.grid, values, 0));
  return neap_level_mask(&poisson->level, values);
}
