// Each face's momentum lives in a cell-sized volume around it. Through a side of that volume with the
// velocity U, between the samples q₁ and q₂ of a line q₀ q₁ q₂ q₃, flows
//
//   U (7 (q₁ + q₂) - (q₀ + q₃)) / 12  +  D ((q₃ - q₀) - 3 (q₂ - q₁)) / 12
//
// With D = |U| this is the third-order upwind flux (van Leer's κ = 1/3). A centred flux is smooth by itself
// up to a cell Reynolds number of 2, so D = max(|U| - 2ν/dx, 0).

#include "grid/convect.h"

#include "core/reduce.h"
#include "grid/adjoint.h"
#include "grid/kernels.h"

typedef struct {
  NeapStage stage; // its numbers are the time step and the viscosity
  bool diffuses;
} Convection;

static NeapConvection pass_of(const Convection *convection, NeapLattice lattice, int axis,
                              const NeapExtended *carried, const NeapExtended *velocity) {
  double dx = lattice.grid->dx, dt = convection->stage.numbers[0];
  return (NeapConvection){.lattice = lattice,
                          .axis = axis,
                          .carried = carried,
                          .velocity = velocity,
                          .cells_per_speed = (float)(dt / dx),
                          .viscosity = (float)convection->stage.numbers[1],
                          .diffusive_speed = (float)(2 / dx),
                          .diffusion = convection->diffuses ? (float)(dt / (dx * dx)) : 0};
}

static bool convect_adjoint(const NeapBackward *pass) {
  const Convection *convection = pass->options;
  const NeapStage *stage = &convection->stage;
  const NeapGrid *grid = &stage->grid;
  NeapExtended values[2] = {0}, gradients[2] = {0};
  NeapTensor own = {0}, by_viscosity = {0};
  bool ok = neap_begin_addition(&own, pass) && (!pass->wanted[3] || neap_zeros(&by_viscosity, own.shape));
  for (int i = 0; ok && i < 2; i++)
    ok = neap_extend_with_gradient(&values[i], &gradients[i],
                                   neap_stage_field(stage, stage->kind, &pass->saved[i]));
  for (int axis = 0; ok && axis < grid->dim; axis++) {
    NeapConvectionAdjoint back = {
        pass_of(convection, neap_lattice(grid, stage->kind, axis), axis, &values[0], &values[1]),
        neap_component(grid, &own, axis), &gradients[0], &gradients[1],
        pass->wanted[3] ? neap_component(grid, &by_viscosity, axis) : NULL};
    neap_scatter_rows(&back.pass.lattice, 2, 2.0 * grid->dim, NEAP_DISPATCH(neap_convect_kernels)->adjoint,
                      &back);
  }
  for (int i = 0; i < 2; i++) {
    if (ok) neap_extend_adjoint(neap_stage_field(stage, stage->kind, &pass->gradients[1 + i]), &gradients[i]);
    neap_release(&values[i].storage);
    neap_release(&gradients[i].storage);
  }
  if (ok && pass->wanted[3]) pass->gradients[3].floats[0] = (float)neap_dot(&own, &by_viscosity);
  neap_release(&own);
  neap_release(&by_viscosity);
  return ok;
}

bool neap_convect(NeapTensor *out, NeapField base, NeapField carried, NeapField velocity, double dt,
                  NeapNumber viscosity, bool diffuses) {
  const NeapGrid *grid = base.grid;
  if (!neap_field_expect("convect", base, grid, NEAP_FACE_VECTOR) ||
      !neap_field_expect("convect", carried, grid, NEAP_FACE_VECTOR) ||
      !neap_field_expect("convect", velocity, grid, NEAP_FACE_VECTOR))
    return false;
  Convection convection = {{*grid, NEAP_FACE_VECTOR, {dt, viscosity.value}}, diffuses};
  NeapExtended momentum = {0}, flow = {0};
  bool same = carried.samples->data == velocity.samples->data;
  bool ok = neap_field_empty(out, grid, NEAP_FACE_VECTOR) && neap_extend(&momentum, carried) &&
            (same || neap_extend(&flow, velocity));
  for (int axis = 0; ok && axis < grid->dim; axis++) {
    NeapConvection pass =
        pass_of(&convection, neap_lattice_like(base, axis), axis, &momentum, same ? &momentum : &flow);
    pass.result = neap_component(grid, out, axis);
    neap_compute_rows(&pass.lattice, pass.result, 0.6 * grid->dim,
                      NEAP_DISPATCH(neap_convect_kernels)->convect, &pass);
    ok = neap_proceed();
  }
  neap_release(&momentum.storage);
  neap_release(&flow.storage);
  return ok && NEAP_RECORD("convect", convect_adjoint,
                           NEAP_INPUTS(base.samples, carried.samples, velocity.samples, viscosity.tensor),
                           NEAP_OUTPUTS(out), NEAP_SAVED(carried.samples, velocity.samples),
                           NEAP_OPTIONS(convection));
}
