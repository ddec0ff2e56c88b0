// Semi-Lagrangian advection (Stam 1999), and its MacCormack correction (Selle et al. 2008). With linear
// interpolation, and d = u(x) dt:
//
//   prediction(x) = φ(x - d)
//   result(x)     = prediction(x) + (φ(x) - prediction(x + d)) / 2
//
// The correction also cancels the error of tracing along a straight line, so no midpoint velocity is needed.
// It is limited to a multiple of the mean absolute deviation of the samples that the prediction was
// interpolated from, with the weights that they had there. A half keeps the result within their range.
// Clamping to the range itself would jump whenever a trace crosses into another cell, and no gradient would
// describe it.

#include "grid/advect.h"

#include <math.h>
#include <string.h>

#include "grid/adjoint.h"
#include "grid/kernels.h"

// Rounding could take a scalar out of the range at exactly 1/2. Vectors need not stay in it, and so low a
// limit would wear down the core of a vortex.
static const float SCALAR_ALLOWANCE = 0.49999F, VECTOR_ALLOWANCE = 1;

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

static NeapTrace trace_of(NeapField field, int component, NeapField velocity, double dt) {
  const NeapGrid *grid = field.grid;
  NeapTrace trace = {.lattice = neap_lattice_like(field, component),
                     .staggered = velocity.kind == NEAP_FACE_VECTOR,
                     .cells_per_speed = (float)(dt / grid->dx),
                     .allowance = field.kind == NEAP_CELL_SCALAR ? SCALAR_ALLOWANCE : VECTOR_ALLOWANCE,
                     .velocity = neap_component(grid, velocity.samples, 0),
                     .source = neap_component(grid, field.samples, component)};
  set_reach(&trace);
  return trace;
}

// `scratch` is two scalars for MacCormack, which are absent otherwise.
static void advect_component(NeapTrace trace, float *result, const NeapTensor *scratch) {
  const NeapAdvectKernels *kernels = NEAP_DISPATCH(neap_advect_kernels);
  trace.result = result;
  if (!scratch->storage) {
    run(kernels->carry, &trace, result);
    return;
  }
  trace.prediction = neap_component(trace.lattice.grid, scratch, 0);
  trace.limit = neap_component(trace.lattice.grid, scratch + 1, 0);
  run(kernels->predict, &trace, trace.prediction);
  exclude_open_ghosts(&trace);
  run(kernels->correct, &trace, result);
}

typedef struct {
  NeapStage stage; // its number is the time step
  NeapFieldKind velocity_kind;
  NeapAdvection scheme;
} Advection;

// The transpose of taking the velocity at the trace's samples.
static void spread_shifts(NeapField gradient, const NeapTraceAdjoint *back) {
  const NeapGrid *grid = gradient.grid;
  const NeapLattice *lattice = &back->trace.lattice;
  for (int axis = 0; axis < grid->dim; axis++) {
    NeapTap taps[8] = {neap_tap(gradient, axis, 0, back->trace.cells_per_speed)};
    int count = 1;
    for (int other = 0; other < grid->dim; other++) {
      bool between = neap_is_staggered(lattice, other);
      if (other == axis ? between || !back->trace.staggered : !between) continue;
      for (int i = 0; i < count; i++) {
        taps[i].weight /= 2;
        taps[count + i] = taps[i];
        taps[count + i].first += other == axis ? grid->stride[other] : -grid->stride[other];
      }
      count *= 2;
    }
    neap_spread_taps(lattice, back->by_shift + axis * grid->size, taps, count);
  }
}

// The scalars of the adjoint's scratch. The first has room after it, for the vectors that end past it.
enum { BY_PREDICTION, PREDICTION, LIMIT, BY_LIMIT, BY_SHIFT };

static void retrace_component(NeapTraceAdjoint *back, const NeapTensor *scratch, double reach) {
  const NeapAdvectAdjointKernels *kernels = NEAP_DISPATCH(neap_advect_adjoint_kernels);
  const NeapLattice *lattice = &back->trace.lattice;
  const NeapGrid *grid = lattice->grid;
  if (back->by_limit) {
    back->trace.prediction = neap_component(grid, scratch, PREDICTION);
    back->trace.limit = neap_component(grid, scratch, LIMIT);
    back->by_prediction = neap_component(grid, scratch, BY_PREDICTION);
    run(NEAP_DISPATCH(neap_advect_kernels)->predict, &back->trace, back->trace.prediction);
    memcpy(back->by_prediction - grid->origin, back->seed - grid->origin, (size_t)grid->size * sizeof(float));
    exclude_open_ghosts(&back->trace);
    neap_scatter_rows(lattice, reach, 3.0 * grid->dim, kernels->correct, back);
    neap_fold_sides(lattice, back->by_prediction, back->by_source);
    back->seed = back->by_prediction;
    set_reach(&back->trace);
  }
  neap_scatter_rows(lattice, reach, 3.0 * grid->dim, kernels->predict, back);
}

static bool advect_adjoint(const NeapBackward *pass) {
  const Advection *advection = pass->options;
  const NeapStage *stage = &advection->stage;
  const NeapGrid *grid = &stage->grid;
  NeapField field = neap_stage_field(stage, stage->kind, &pass->saved[0]),
            velocity = neap_stage_field(stage, advection->velocity_kind, &pass->saved[1]);
  double dt = stage->numbers[0],
         reach = 1 + fabs(dt / grid->dx) * neap_field_largest(velocity, grid->dim - 1);
  NeapTensor own = {0}, scratch = {0};
  bool ok =
      neap_zero_gradients(pass, 0) &&
      neap_fold_seed(&own, neap_stage_field(stage, stage->kind, &pass->seeds[0]), &pass->gradients[0]) &&
      neap_empty(&scratch, NEAP_SHAPE(BY_SHIFT + grid->dim, grid->size));
  for (int c = 0; ok && c < neap_components(grid, field.kind); c++) {
    NeapTraceAdjoint back = {
        .trace = trace_of(field, c, velocity, dt),
        .seed = neap_component(grid, &own, c),
        .by_source = neap_component(grid, &pass->gradients[0], c),
        .by_limit = advection->scheme == NEAP_MACCORMACK ? neap_component(grid, &scratch, BY_LIMIT) : NULL,
        .by_shift = neap_component(grid, &scratch, BY_SHIFT)};
    retrace_component(&back, &scratch, reach);
    if (pass->wanted[1]) spread_shifts(neap_stage_field(stage, velocity.kind, &pass->gradients[1]), &back);
  }
  neap_release(&own);
  neap_release(&scratch);
  return ok;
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
    advect_component(trace_of(field, component, velocity, dt), neap_component(grid, out, component), scratch);
    ok = neap_proceed();
  }
  for (int i = 0; i < 2; i++) neap_release(&scratch[i]);
  Advection advection = {{*grid, field.kind, {dt}}, velocity.kind, scheme};
  return ok &&
         NEAP_RECORD("advect", advect_adjoint, NEAP_INPUTS(field.samples, velocity.samples),
                     NEAP_OUTPUTS(out), NEAP_SAVED(field.samples, velocity.samples), NEAP_OPTIONS(advection));
}
