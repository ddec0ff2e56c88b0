// The Poisson problem, and the screened one of viscosity, on a box of unknowns one spacing apart. For each:
//
//   Σ over its faces of weight × (p - p beyond) + (shift + anchor) × p = b
//
// The weight is 1 between unknowns, follows from NeapEnd at the ends of an axis, and is scaled by the cuts.
#pragma once

#include "grid/grid.h"

typedef enum {
  NEAP_NO_FLUX,        // weight 0
  NEAP_ZERO_AT_SAMPLE, // p is zero one spacing beyond the last unknown: weight 1
  NEAP_ZERO_AT_FACE,   // p is zero half a spacing beyond: weight 2
  NEAP_WRAP,           // periodic; both ends
} NeapEnd;

// An unknown that a solid touches.
typedef struct {
  int64_t index;    // x + count[0] * (y + count[1] * z); cuts are sorted by it
  float open[3][2]; // multiplies each face's weight, at an end too; 0 to 1; equal from both sides of a face
  float anchor;     // added to the diagonal, as a wall's conductance; up to about 1e3
  bool fixed;       // no unknown: p stays 0 and b is ignored. All its faces have open = 0
} NeapCut;

typedef struct {
  int dim, count[3];
  NeapEnd ends[3][2];  // by axis, low then high
  double shift;        // 0 for pressure and stream functions; dx²/(ν dt) for viscosity
  const NeapCut *cuts; // not kept
  int64_t cut_count;
} NeapPoissonProblem;

typedef enum {
  NEAP_FASTEST_SOLVER,   // by the problem alone, so that results depend on neither timing nor threads
  NEAP_DIRECT_SOLVER,    // fast transforms, exact but for rounding; takes no cuts
  NEAP_MULTIGRID_SOLVER, // conjugate gradients, preconditioned by multigrid
  NEAP_SOLVER_COUNT
} NeapSolver;

// What is worked out once for a problem. Solving does not change it.
typedef struct NeapPoisson NeapPoisson;

NeapPoisson *neap_poisson_new(const NeapPoissonProblem *problem, NeapSolver solver);

// NULL is ignored.
void neap_poisson_free(NeapPoisson *poisson);

// The layout of the values, whose cells are the unknowns.
const NeapGrid *neap_poisson_grid(const NeapPoisson *poisson);

// Replaces b by p, in a scalar's samples that have no other owner and are zero outside the cells, as p will
// be. Stops once no residual is above `target`, or when rounding allows no better: the caller measures what
// it needs of the result. Adds its iterations to the count; a direct solve is one.
bool neap_poisson_solve(const NeapPoisson *poisson, NeapTensor *values, double target, int *iterations);

// A symmetric term with no negative eigenvalue, to add to a problem's operator. It adds its image of the
// cells, both given by their first, and returns the dot product of the two.
typedef double NeapPoissonTerm(void *context, const float *cells, float *image);

// The same solve with such a term, for a problem that has cuts and no shift. The term sees and changes
// values less their mean in each sealed region.
bool neap_poisson_solve_with(const NeapPoisson *poisson, NeapPoissonTerm *term, void *context,
                             NeapTensor *values, double target, int *iterations);

// Takes from p its mean in each sealed region, where an iterative solve leaves that to chance.
void neap_poisson_center(const NeapPoisson *poisson, const NeapTensor *values);

// Sealed regions: connected unknowns with no shift, anchor or zero end, where p is found up to a constant.
int neap_poisson_region_count(const NeapPoisson *poisson);

// From 0, or -1 if the unknown is fixed or its region is not sealed.
int neap_poisson_region(const NeapPoisson *poisson, const int cell[3]);

// Makes b solvable: zero at fixed samples, and less its mean in each sealed region. Returns the largest |b|
// that is left.
double neap_poisson_balance(const NeapPoisson *poisson, const NeapTensor *values);
