// Projection: takes from a velocity the gradient of the pressure that leaves it without divergence.
#pragma once

#include "core/tape.h"
#include "grid/solids.h"

typedef struct {
  NeapTensor *velocity;
  NeapTensor *pressure; // a scalar's samples: pressure over density.
  NeapTensor *push;     // by face: the velocity that the pressure gave the solids.
  int iterations;       // of the Poisson solver; 0 if the velocity needed no solve
  double residual;      // what is left, in the tolerance's terms
  bool blew_up;         // whether it failed because the velocity was too large, or not finite
} NeapProjection;

typedef struct {
  double dt;                 // for how long the pressure acts
  const NeapTensor *earlier; // the samples of a guess that has acted already, or NULL
  NeapNumber viscosity;      // kinematic, if an implicit step of it came after that guess
  const NeapTensor *speeds;  // the solids'
  // With these two, the first bodies give way to the pressure. The mobility is a symmetric matrix from their
  // wrenches, as neap_sum_by_body makes them of the push, to the change of their twists (rigid.h).
  const NeapTensor *centres, *mobility;
} NeapPressing;

// Takes and gives the mean over each face (see solids.h).
//
// The tolerance is the largest divergence left in a cell, as a fraction of the result's largest component
// over dx, and is measured on the result. A fluid that the pressure holds still has no speed to compare with,
// so a divergence below the rounding of the input passes too. A sealed region that moving solids squeeze is
// compressed evenly. Fails if the tolerance cannot be met, or an inflow has no way out.
bool neap_project(NeapProjection *out, NeapField velocity, const NeapSolids *solids, double tolerance,
                  NeapPressing pressing);
