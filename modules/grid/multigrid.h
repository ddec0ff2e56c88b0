// Inside the module: the general solver behind poisson.h.
#pragma once

#include "grid/regions.h"

typedef struct NeapMultigrid NeapMultigrid;

// Borrows the problem's level and regions.
NeapMultigrid *neap_multigrid_new(const NeapLevel *finest, const NeapRegions *regions,
                                  const NeapPoissonProblem *problem);
void neap_multigrid_free(NeapMultigrid *multigrid);

// As neap_poisson_solve_with. The term may be NULL.
bool neap_multigrid_solve(const NeapMultigrid *multigrid, NeapPoissonTerm *term, void *context,
                          const NeapTensor *values, double target, int *iterations);
