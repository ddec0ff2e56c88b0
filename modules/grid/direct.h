// Inside the module: the direct solver behind poisson.h.
#pragma once

#include "grid/poisson.h"

typedef struct NeapDirect NeapDirect;

NeapDirect *neap_direct_new(const NeapPoissonProblem *problem, const NeapGrid *grid);
void neap_direct_free(NeapDirect *direct);

// As neap_poisson_solve.
bool neap_direct_solve(const NeapDirect *direct, const NeapTensor *values);
