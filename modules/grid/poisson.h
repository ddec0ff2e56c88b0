// The Poisson problem of a grid's cells, in cell units:
//
//   Σ over a cell's faces of weight × (p - p of the cell beyond) = b
//
// The weight is 1 between cells, and 0 on a closed side; p is zero on an open side. In a box with no open
// side b must sum to zero, and p is found up to a constant.
#pragma once

#include "grid/grid.h"

typedef enum {
  NEAP_FASTEST_SOLVER,   // by the grid's size alone, so that results depend on neither timing nor threads
  NEAP_DIRECT_SOLVER,    // cosine and sine transforms: exact but for rounding, at a cost per cell that grows
  NEAP_MULTIGRID_SOLVER, // conjugate gradients, preconditioned by multigrid: a constant cost per cell
  NEAP_SOLVER_COUNT
} NeapSolver;

// What is worked out once for a grid. Solving does not change it.
typedef struct NeapPoisson NeapPoisson;

NeapPoisson *neap_poisson_new(const NeapGrid *grid, NeapSolver solver);

// NULL is ignored.
void neap_poisson_free(NeapPoisson *poisson);

const NeapGrid *neap_poisson_grid(const NeapPoisson *poisson);

// Replaces b by p, in a scalar's samples that have no other owner and are zero outside the cells. Stops
// once no residual is above `target`, or when rounding allows no better: the caller measures what it needs of
// the result. Adds its iterations to the count; a direct solve is one.
bool neap_poisson_solve(const NeapPoisson *poisson, NeapTensor *values, double target, int *iterations);
