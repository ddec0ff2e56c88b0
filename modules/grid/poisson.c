// Chooses between the two Poisson solvers.

#include "grid/poisson.h"

#include "core/memory.h"
#include "grid/direct.h"
#include "grid/multigrid.h"

// A transform costs each cell a multiply-add per cell along its axis. Measured, multigrid is the faster past
// this sum of the transformed axes' lengths.
enum { DIRECT_LENGTH = 256 };

struct NeapPoisson {
  NeapGrid grid;
  NeapDirect *direct; // one of the two is NULL
  NeapMultigrid *multigrid;
};

NeapPoisson *neap_poisson_new(const NeapPoissonProblem *problem, NeapSolver solver) {
  NeapGrid layout = {
      .dim = problem->dim, .cells = {problem->count[0], problem->count[1], problem->count[2]}, .dx = 1};
  const NeapGrid *grid = &layout;
  if (!neap_grid_init(&layout)) return NULL;
  NeapPoisson *poisson = neap_allocate(sizeof *poisson);
  if (!poisson) return NULL;
  *poisson = (NeapPoisson){.grid = *grid};
  int length = grid->cells[0] + (grid->dim == 3 ? grid->cells[1] : 0);
  if (solver == NEAP_DIRECT_SOLVER || (solver == NEAP_FASTEST_SOLVER && length <= DIRECT_LENGTH))
    poisson->direct = neap_direct_new(problem, grid);
  else
    poisson->multigrid = neap_multigrid_new(problem, grid);
  if (poisson->direct || poisson->multigrid) return poisson;
  neap_free(poisson);
  return NULL;
}

void neap_poisson_free(NeapPoisson *poisson) {
  if (!poisson) return;
  neap_direct_free(poisson->direct);
  neap_multigrid_free(poisson->multigrid);
  neap_free(poisson);
}

const NeapGrid *neap_poisson_grid(const NeapPoisson *poisson) {
  return &poisson->grid;
}

bool neap_poisson_solve(const NeapPoisson *poisson, NeapTensor *values, double target, int *iterations) {
  if (poisson->multigrid) return neap_multigrid_solve(poisson->multigrid, values, target, iterations);
  ++*iterations;
  return neap_direct_solve(poisson->direct, values);
}
