// Inside the module: what a projection shares with its adjoint.
#pragma once

#include "grid/coupling.h"

// The places of what it records.
enum {
  NEAP_IN_VELOCITY,
  NEAP_IN_EARLIER,
  NEAP_IN_VISCOSITY,
  NEAP_IN_SPEEDS,
  NEAP_IN_DISTANCES,
  NEAP_IN_CENTRES
};
enum {
  NEAP_KEPT_INFLOW,
  NEAP_KEPT_POTENTIAL,
  NEAP_KEPT_SPEEDS,
  NEAP_KEPT_PUSH,
  NEAP_KEPT_CENTRES,
  NEAP_KEPT_MOBILITY
};

typedef struct {
  double tolerance;
  double from_potential, from_inflow; // to the pressure
} NeapProjecting;

// Replaces the net inflow of the cells by the potential that removes it. The coupling may be zeroed.
bool neap_solve_pressure(NeapTensor *values, const NeapSolids *solids, NeapCoupling *coupling, double target,
                         int *iterations);

// Gives the cells beside open sides the values of another scalar, or with NULL zeros.
void neap_reset_open_layers(const NeapGrid *grid, const NeapTensor *scalar, const NeapTensor *from);

// The difference of a scalar across a face, as a projection weighs it. Its ghosts must be filled.
static inline float neap_drop_across(const NeapSolids *solids, const NeapTensor *scalar, int axis,
                                     int32_t face) {
  const float *above = scalar->floats + neap_face_index(solids, 0, face);
  return neap_cut_weight(solids, axis, face) * (above[-solids->grid.stride[axis]] - *above);
}

bool neap_project_adjoint(const NeapBackward *pass);
