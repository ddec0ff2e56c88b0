// Projection: takes from a velocity the gradient of the pressure that leaves it without divergence.
#pragma once

#include "grid/poisson.h"

typedef struct {
  int iterations;  // of the Poisson solver; 0 if the velocity was already within the tolerance
  double residual; // what is left, in the tolerance's terms
} NeapSolveReport;

// The tolerance is the largest divergence left in a cell, as a fraction of the result's largest component
// over dx, and is measured on the result. A fluid that the pressure holds still has no speed to compare with,
// so a divergence below the rounding of the input passes too. Fails if the tolerance cannot be met, or the
// velocity is not finite. It has no adjoint.
bool neap_project(NeapTensor *out, NeapSolveReport *report, NeapField velocity, const NeapPoisson *poisson,
                  double tolerance);

NeapPoisson *neap_pressure_solver(const NeapGrid *grid, NeapSolver solver);
