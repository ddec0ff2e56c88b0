// Inside the module: the iterative solver behind poisson.h.
#pragma once

#include "grid/poisson.h"

typedef struct NeapMultigrid NeapMultigrid;

NeapMultigrid *neap_multigrid_new(const NeapPoissonProblem *problem, const NeapGrid *grid);
void neap_multigrid_free(NeapMultigrid *multigrid);

// As neap_poisson_solve.
bool neap_multigrid_solve(const NeapMultigrid *multigrid, NeapTensor *values, double target, int *iterations);
