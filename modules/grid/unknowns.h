// Inside the module: the samples of a lattice as the unknowns of a Poisson problem for a correction to them.
#pragma once

#include "grid/poisson.h"
#include "grid/stencil.h"

typedef struct {
  NeapPoissonProblem problem; // with no shift and no cuts
  int first[3];               // the sample that is the first unknown
} NeapUnknowns;

// Samples on a side are left out: their correction is zero. False if no sample is left.
bool neap_find_unknowns(NeapUnknowns *out, const NeapLattice *lattice);

// Values for a solver, from taps that start at the first unknown.
bool neap_gather_unknowns(NeapTensor *out, const NeapPoisson *poisson, const NeapTap *taps, int count);

// The solver's values as a tap of the lattice.
NeapTap neap_solution_tap(const NeapUnknowns *unknowns, const NeapPoisson *poisson, const NeapTensor *values);
