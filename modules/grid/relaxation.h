// Inside the module: the solver behind poisson.h for problems with a large shift.
#pragma once

#include "grid/level.h"

// As neap_poisson_solve. An iteration is one sweep.
bool neap_relaxation_solve(const NeapLevel *level, double shift, const NeapTensor *values, double target,
                           int *iterations);
