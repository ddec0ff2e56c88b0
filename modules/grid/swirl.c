// The nonlinear terms of vorticity.h. Vorticity confinement (Fedkiw et al. 2001) spins up what advection has
// smeared:
//
//   acceleration = strength × dx × N × ω        N = ∇|ω| / |∇|ω||

#include <string.h>

#include "grid/adjoint.h"
#include "grid/kernels.h"
#include "grid/vorticity.h"

static void run(NeapLoopBody *kernel, NeapSwirl swirl) {
  neap_compute_rows(&swirl.lattice, swirl.result, 1.5, kernel, &swirl);
}

static void run_back(NeapLoopBody *kernel, NeapSwirl swirl, const float *seed, float *by_field,
                     float *by_other) {
  neap_scatter_rows(&swirl.lattice, 1, 6, kernel, &(NeapSwirlAdjoint){swirl, seed, by_field, by_other});
}

// Faces on the sides keep their values. They have no part in the curl of any edge inside the box.
static NeapSwirl stretching(NeapLattice faces, int axis, const NeapTensor *carried,
                            const NeapTensor *velocity, double dt) {
  const NeapGrid *grid = faces.grid;
  for (int end = 0; end < 2 && !neap_is_periodic(grid, axis); end++) faces.rules[axis][end] = NEAP_HELD;
  faces.count[axis] = grid->cells[axis];
  return (NeapSwirl){faces,
                     axis,
                     neap_component(grid, carried, 0),
                     neap_component(grid, velocity, 0),
                     (float)(dt / grid->dx),
                     NULL};
}

static bool stretch_adjoint(const NeapBackward *pass) {
  const NeapStage *stage = pass->options;
  const NeapGrid *grid = &stage->grid;
  NeapTensor own = {0};
  bool ok = neap_begin_addition(&own, pass);
  for (int axis = 0; ok && axis < 3; axis++) {
    NeapSwirl swirl = stretching(neap_lattice(grid, stage->kind, axis), axis, &pass->saved[0],
                                 &pass->saved[1], stage->numbers[0]);
    neap_fold_sides(&swirl.lattice, neap_component(grid, &own, axis), NULL);
    run_back(NEAP_DISPATCH(neap_swirl_kernels)->stretch_adjoint, swirl, neap_component(grid, &own, axis),
             neap_component(grid, &pass->gradients[1], 0), neap_component(grid, &pass->gradients[2], 0));
  }
  neap_release(&own);
  return ok;
}

bool neap_stretch(NeapTensor *out, NeapField base, NeapField carried, NeapField velocity, double dt) {
  const NeapGrid *grid = base.grid;
  NEAP_REQUIRE(grid->dim == 3, "stretch: a vortex in 2D does not stretch");
  if (!neap_field_expect("stretch", base, grid, NEAP_FACE_VECTOR) ||
      !neap_field_expect("stretch", carried, grid, NEAP_FACE_VECTOR) ||
      !neap_field_expect("stretch", velocity, grid, NEAP_FACE_VECTOR) ||
      !neap_field_empty(out, grid, NEAP_FACE_VECTOR))
    return false;
  for (int axis = 0; axis < 3; axis++) {
    NeapLattice whole = neap_lattice_like(base, axis);
    NeapSwirl swirl = stretching(whole, axis, carried.samples, velocity.samples, dt);
    swirl.result = neap_component(grid, out, axis);
    run(NEAP_DISPATCH(neap_swirl_kernels)->stretch, swirl);
    if (whole.count[axis] > grid->cells[axis]) neap_fill_sides(&whole, swirl.result);
  }
  NeapStage stage = {*grid, NEAP_FACE_VECTOR, {dt}};
  return NEAP_RECORD("stretch", stretch_adjoint, NEAP_INPUTS(base.samples, carried.samples, velocity.samples),
                     NEAP_OUTPUTS(out), NEAP_SAVED(carried.samples, velocity.samples), NEAP_OPTIONS(stage));
}

// The scalars of confinement's scratch, at cell centres. The adjoint's vectors may end past the second.
enum { ACCELERATION, BY_MAGNITUDE, MAGNITUDE, SCRATCH_COUNT };

// Finds |ω|, and returns the pass that confines.
static NeapSwirl begin_confinement(const NeapTensor *scratch, NeapField vorticity, double strength) {
  const NeapGrid *grid = vorticity.grid;
  NeapSwirl swirl = {.lattice = neap_lattice(grid, NEAP_CELL_VECTOR, 0),
                     .field = neap_component(grid, vorticity.samples, 0),
                     .factor = (float)(strength * grid->dx),
                     .result = neap_component(grid, scratch, MAGNITUDE)};
  run(NEAP_DISPATCH(neap_swirl_kernels)->magnitude, swirl);
  swirl.other = swirl.result;
  swirl.result = neap_component(grid, scratch, ACCELERATION);
  return swirl;
}

static void face_taps(NeapTap taps[2], const NeapGrid *grid, const NeapTensor *scratch, int axis) {
  for (int i = 0; i < 2; i++)
    taps[i] =
        neap_tap((NeapField){grid, NEAP_CELL_VECTOR, scratch}, ACCELERATION, -i * grid->stride[axis], 0.5);
}

static bool confinement_adjoint(const NeapBackward *pass) {
  const NeapStage *stage = pass->options;
  const NeapGrid *grid = &stage->grid;
  const NeapSwirlKernels *kernels = NEAP_DISPATCH(neap_swirl_kernels);
  NeapTensor own = {0}, scratch = {0};
  bool ok = neap_fold_seed(&own, neap_stage_field(stage, stage->kind, &pass->seeds[0]), NULL) &&
            neap_zero_gradients(pass, 0) && neap_zeros(&scratch, NEAP_SHAPE(SCRATCH_COUNT, grid->size));
  if (ok) {
    NeapSwirl swirl = begin_confinement(&scratch, neap_stage_field(stage, NEAP_EDGE_VECTOR, &pass->saved[0]),
                                        stage->numbers[0]);
    float *by_vorticity = neap_component(grid, &pass->gradients[0], 0),
          *by_magnitude = neap_component(grid, &scratch, BY_MAGNITUDE);
    for (; swirl.axis < grid->dim; swirl.axis++) {
      NeapLattice faces = neap_lattice(grid, NEAP_FACE_VECTOR, swirl.axis);
      NeapTap taps[2];
      face_taps(taps, grid, &scratch, swirl.axis);
      memset(swirl.result - grid->origin, 0, (size_t)grid->size * sizeof(float));
      neap_spread_taps(&faces, neap_component(grid, &own, swirl.axis), taps, 2);
      neap_fold_sides(&swirl.lattice, swirl.result, NULL);
      run_back(kernels->confine_adjoint, swirl, swirl.result, by_vorticity, by_magnitude);
    }
    neap_fold_sides(&swirl.lattice, by_magnitude, NULL);
    run_back(kernels->magnitude_adjoint, swirl, by_magnitude, by_vorticity, NULL);
  }
  neap_release(&own);
  neap_release(&scratch);
  return ok;
}

bool neap_confinement(NeapTensor *out, NeapField vorticity, double strength) {
  const NeapGrid *grid = vorticity.grid;
  NeapTensor scratch = {0};
  if (!neap_field_expect("confinement", vorticity, grid, NEAP_EDGE_VECTOR) ||
      !neap_field_empty(out, grid, NEAP_FACE_VECTOR) ||
      !neap_empty(&scratch, NEAP_SHAPE(SCRATCH_COUNT, grid->size)))
    return false;
  for (NeapSwirl swirl = begin_confinement(&scratch, vorticity, strength); swirl.axis < grid->dim;
       swirl.axis++) {
    run(NEAP_DISPATCH(neap_swirl_kernels)->confine, swirl);
    NeapLattice faces = neap_lattice(grid, NEAP_FACE_VECTOR, swirl.axis);
    NeapTap taps[2];
    face_taps(taps, grid, &scratch, swirl.axis);
    neap_sum_taps(&faces, neap_component(grid, out, swirl.axis), taps, 2);
  }
  neap_release(&scratch);
  NeapStage stage = {*grid, NEAP_FACE_VECTOR, {strength}};
  return NEAP_RECORD("confinement", confinement_adjoint, NEAP_INPUTS(vorticity.samples), NEAP_OUTPUTS(out),
                     NEAP_SAVED(vorticity.samples), NEAP_OPTIONS(stage));
}
