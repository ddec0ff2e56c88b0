// Semi-Lagrangian advection (Stam 1999), and its MacCormack correction (Selle et al. 2008). With linear
// interpolation, and d = u(x) dt:
//
//   prediction(x) = φ(x - d)
//   result(x)     = prediction(x) + (φ(x) - prediction(x + d)) / 2
//
// The correction also cancels the error of tracing along a straight line, so no midpoint velocity is needed.
// The result is clamped to the range of the samples that the prediction was interpolated from. Clamping alone
// leaves spikes where the flow shears by a cell in a step, and falling back to the prediction is a jump. So a
// value that overshoots retreats from the limit to the prediction, in proportion to its excess.

#include "grid/advect.h"

#include <math.h>

#include "core/tape.h"
#include "grid/kernels.h"

// Traces may reach the ghosts, or along a staggered axis the sides.
static void set_reach(NeapTrace *trace) {
  for (int axis = 0; axis < trace->lattice.grid->dim; axis++) {
    trace->reach[axis][0] = neap_is_staggered(&trace->lattice, axis) ? 0 : -1;
    trace->reach[axis][1] = (float)trace->lattice.grid->cells[axis];
  }
}

// Ghosts beyond an open side tell what flows in. They know nothing of what has flowed out.
static void exclude_open_ghosts(NeapTrace *trace) {
  const NeapGrid *grid = trace->lattice.grid;
  for (int axis = 0; axis < grid->dim; axis++)
    for (int end = 0; end < 2 && !neap_is_staggered(&trace->lattice, axis); end++)
      if (grid->sides[axis][end] == NEAP_OPEN || trace->lattice.rules[axis][end] == NEAP_CLEARED)
        trace->reach[axis][end] += end ? -1 : 1;
}

static void run(NeapLoopBody *pass, NeapTrace *trace, float *result) {
  neap_compute_rows(&trace->lattice, result, trace->lattice.grid->dim == 3 ? 5 : 3, pass, trace);
}

// `scratch` is two scalars for MacCormack, which are absent otherwise.
static void advect_component(NeapTensor *out, NeapField field, int component, NeapField velocity, double dt,
                             const NeapTensor *scratch) {
  const NeapGrid *grid = field.grid;
  const NeapAdvectKernels *kernels = NEAP_DISPATCH(neap_advect_kernels);
  NeapTrace trace = {.lattice = neap_lattice_like(field, component),
                     .staggered = velocity.kind == NEAP_FACE_VECTOR,
                     .cells_per_speed = (float)(dt / grid->dx),
                     .velocity = neap_component(grid, velocity.samples, 0),
                     .source = neap_component(grid, field.samples, component),
                     .result = neap_component(grid, out, component)};
  set_reach(&trace);
  if (!scratch->storage) {
    run(kernels->carry, &trace, trace.result);
    return;
  }
  trace.prediction = neap_component(grid, scratch, 0);
  trace.lowest = neap_component(grid, scratch + 1, 0);
  run(kernels->predict, &trace, trace.prediction);
  exclude_open_ghosts(&trace);
  run(kernels->correct, &trace, trace.result);
}

bool neap_advect(NeapTensor *out, NeapField field, NeapField velocity, double dt, NeapAdvection scheme) {
  const NeapGrid *grid = field.grid;
  if (!neap_field_check("advect", field, grid) || !neap_field_check("advect", velocity, grid)) return false;
  NEAP_REQUIRE(velocity.kind == NEAP_FACE_VECTOR || velocity.kind == NEAP_CELL_VECTOR,
               "advect: the velocity must be a vector field");
  NEAP_REQUIRE(!neap_lattice(grid, field.kind, 0).staggered || velocity.kind == NEAP_FACE_VECTOR,
               "advect: a field on faces or edges needs a velocity on faces");
  NEAP_REQUIRE(field.kind != NEAP_FLOW_MAP, "advect: it takes no flow map");
  NEAP_REQUIRE(fabs(dt / grid->dx) < 1e30, "advect: the time step cannot be %g s on cells of %g m", dt,
               grid->dx);
  NeapTensor scratch[2] = {0};
  bool ok = neap_field_empty(out, grid, field.kind);
  for (int i = 0; i < 2 && scheme == NEAP_MACCORMACK; i++)
    ok = ok && neap_field_empty(&scratch[i], grid, NEAP_CELL_SCALAR);
  for (int component = 0; ok && component < neap_components(grid, field.kind); component++) {
    advect_component(out, field, component, velocity, dt, scratch);
    ok = neap_proceed();
  }
  for (int i = 0; i < 2; i++) neap_release(&scratch[i]);
  return ok && NEAP_RECORD("advect", NULL, NEAP_INPUTS(field.samples, velocity.samples), NEAP_OUTPUTS(out));
}
