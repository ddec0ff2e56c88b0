// Inside the module: the solver behind poisson.h for problems with no cuts.
#pragma once

#include "grid/poisson.h"

typedef struct NeapDirect NeapDirect;

// The sum of neap_transform_cost over the axes that it would transform.
double neap_direct_cost(const NeapPoissonProblem *problem);

NeapDirect *neap_direct_new(const NeapPoissonProblem *problem, const NeapGrid *grid);
void neap_direct_free(NeapDirect *direct);

// As neap_poisson_solve.
bool neap_direct_solve(const NeapDirect *direct, const NeapTensor *values);
