// Each face's momentum lives in a cell-sized volume around it. Through a side of that volume with the
// velocity U, between the samples q₁ and q₂ of a line q₀ q₁ q₂ q₃, flows
//
//   U (7 (q₁ + q₂) - (q₀ + q₃)) / 12  +  D ((q₃ - q₀) - 3 (q₂ - q₁)) / 12
//
// With D = |U| this is the third-order upwind flux (van Leer's κ = 1/3). A centred flux is smooth by itself
// up to a cell Reynolds number of 2, so D = max(|U| - 2ν/dx, 0).

#include "grid/convect.h"

#include "core/tape.h"
#include "grid/kernels.h"

bool neap_convect(NeapTensor *out, NeapField base, NeapField carried, NeapField velocity, double dt,
                  double viscosity, bool diffuses) {
  const NeapGrid *grid = base.grid;
  if (!neap_field_expect("convect", base, grid, NEAP_FACE_VECTOR) ||
      !neap_field_expect("convect", carried, grid, NEAP_FACE_VECTOR) ||
      !neap_field_expect("convect", velocity, grid, NEAP_FACE_VECTOR))
    return false;
  NeapExtended momentum = {0}, flow = {0};
  bool same = carried.samples->data == velocity.samples->data;
  bool ok = neap_field_empty(out, grid, NEAP_FACE_VECTOR) && neap_extend(&momentum, carried) &&
            (same || neap_extend(&flow, velocity));
  for (int axis = 0; ok && axis < grid->dim; axis++) {
    NeapConvection convection = {neap_lattice_like(base, axis),
                                 axis,
                                 &momentum,
                                 same ? &momentum : &flow,
                                 (float)(dt / grid->dx),
                                 (float)(2 * viscosity / grid->dx),
                                 diffuses ? (float)(viscosity * dt / (grid->dx * grid->dx)) : 0,
                                 neap_component(grid, out, axis)};
    neap_compute_rows(&convection.lattice, convection.result, 0.6 * grid->dim,
                      NEAP_DISPATCH(neap_convect_kernels)->convect, &convection);
    ok = neap_proceed();
  }
  neap_release(&momentum.storage);
  neap_release(&flow.storage);
  return ok && NEAP_RECORD("convect", NULL, NEAP_INPUTS(base.samples, carried.samples, velocity.samples),
                           NEAP_OUTPUTS(out));
}
