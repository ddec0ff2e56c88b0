// Sums of fields, and their derivatives. With (a, b, c) a cyclic order of the axes:
//
//   divergence = Σ ∂u_a/∂a            vorticity_c = ∂u_b/∂a - ∂u_a/∂b

#include "grid/calculus.h"

#include "core/elementwise.h"
#include "core/reduce.h"
#include "grid/adjoint.h"
#include "grid/kernels.h"

typedef struct {
  double of[NEAP_MAX_TERMS];
} Weights;

// The inputs are the terms, and then their weights.
static bool combine_adjoint(const NeapBackward *pass) {
  const Weights *weights = pass->options;
  const NeapTensor *seed = &pass->seeds[0];
  int count = pass->input_count / 2;
  bool ok = true;
  for (int term = 0; ok && term < count; term++) {
    if (pass->wanted[term] && weights->of[term] == 1)
      pass->gradients[term] = neap_share(seed);
    else if (pass->wanted[term])
      ok = neap_scale(&pass->gradients[term], seed, (float)weights->of[term]);
    if (ok && pass->wanted[count + term])
      ok = neap_full(&pass->gradients[count + term], pass->shapes[count + term],
                     (float)neap_dot(seed, &pass->saved[term]));
  }
  return ok;
}

bool neap_combine(NeapTensor *out, const NeapTensor *const *terms, const NeapNumber *weights, int count) {
  NEAP_REQUIRE(count >= 1 && count <= NEAP_MAX_TERMS, "combine: it takes from 1 to %d terms", NEAP_MAX_TERMS);
  NeapTap taps[NEAP_MAX_TERMS];
  const NeapTensor *inputs[2 * NEAP_MAX_TERMS], *saved[NEAP_MAX_TERMS];
  Weights recorded = {{0}};
  for (int term = 0; term < count; term++) {
    if (!neap_require_float("combine", terms[term])) return false;
    NEAP_REQUIRE(neap_same_shape(terms[term]->shape, terms[0]->shape) &&
                     neap_count(terms[0]) % NEAP_ROW_ALIGNMENT == 0,
                 "combine: the terms are not the samples of like fields");
    taps[term] = (NeapTap){.first = terms[term]->floats, .weight = (float)weights[term].value};
    recorded.of[term] = weights[term].value;
    inputs[term] = terms[term];
    inputs[count + term] = weights[term].tensor;
    saved[term] = neap_is_tracked(weights[term].tensor) ? terms[term] : NULL;
  }
  if (!neap_empty(out, terms[0]->shape)) return false;
  neap_parallel_for(neap_count(out) / NEAP_ROW_ALIGNMENT, 2.0 + 2 * count,
                    NEAP_DISPATCH(neap_stencil_kernels)->sum_floats,
                    &(NeapStencil){.taps = taps, .tap_count = count, .result = out->floats});
  return NEAP_RECORD("combine", combine_adjoint, .inputs = inputs, .input_count = 2 * count,
                     NEAP_OUTPUTS(out), .saved = saved, .saved_count = count, NEAP_OPTIONS(recorded));
}

static bool add_gradient_adjoint(const NeapBackward *pass) {
  const NeapStage *stage = pass->options;
  float weight = (float)stage->numbers[0];
  NeapTensor own = {0};
  bool ok = neap_begin_addition(&own, pass);
  for (int axis = 0; ok && axis < stage->grid.dim; axis++)
    neap_pull_faces(neap_component(&stage->grid, &pass->gradients[1], 0),
                    neap_stage_field(stage, stage->kind, &own), axis, -weight, weight);
  neap_release(&own);
  return ok;
}

bool neap_add_gradient(NeapTensor *out, NeapField velocity, NeapField scalar, double factor) {
  const NeapGrid *grid = velocity.grid;
  if (!neap_field_expect("gradient", velocity, grid, NEAP_FACE_VECTOR) ||
      !neap_field_expect("gradient", scalar, grid, NEAP_CELL_SCALAR) ||
      !neap_field_empty(out, grid, NEAP_FACE_VECTOR))
    return false;
  float weight = (float)(factor / grid->dx);
  for (int axis = 0; axis < grid->dim; axis++)
    neap_push_faces(out, velocity, axis, neap_component(grid, scalar.samples, 0), -weight, weight);
  NeapStage stage = {*grid, NEAP_FACE_VECTOR, {weight}};
  return NEAP_RECORD("gradient", add_gradient_adjoint, NEAP_INPUTS(velocity.samples, scalar.samples),
                     NEAP_OUTPUTS(out), NEAP_OPTIONS(stage));
}

// The taps of one component of the divergence or the curl. Returns how many they are.
static int derivative_taps(NeapTap taps[6], NeapField velocity, NeapFieldKind kind, int component) {
  const NeapGrid *grid = velocity.grid;
  if (kind == NEAP_CELL_SCALAR) return neap_divergence_taps(taps, velocity, 1 / grid->dx);
  neap_curl_taps(taps, velocity, component, 0, 1 / grid->dx);
  return 4;
}

static bool derivative_adjoint(const NeapBackward *pass) {
  const NeapStage *stage = pass->options;
  const NeapGrid *grid = &stage->grid;
  NeapTensor own = {0};
  bool ok = neap_fold_seed(&own, neap_stage_field(stage, stage->kind, &pass->seeds[0]), NULL) &&
            neap_zero_gradients(pass, 0);
  for (int c = 0; ok && c < neap_components(grid, stage->kind); c++) {
    NeapTap taps[6];
    int count =
        derivative_taps(taps, neap_stage_field(stage, NEAP_FACE_VECTOR, &pass->gradients[0]), stage->kind, c);
    NeapLattice lattice = neap_lattice(grid, stage->kind, c);
    neap_spread_taps(&lattice, neap_component(grid, &own, c), taps, count);
  }
  neap_release(&own);
  return ok;
}

static bool derivative(NeapTensor *out, const char *name, NeapField velocity, NeapFieldKind kind) {
  const NeapGrid *grid = velocity.grid;
  if (!neap_field_expect(name, velocity, grid, NEAP_FACE_VECTOR) || !neap_field_empty(out, grid, kind))
    return false;
  for (int c = 0; c < neap_components(grid, kind); c++) {
    NeapTap taps[6];
    int count = derivative_taps(taps, velocity, kind, c);
    NeapLattice lattice = neap_lattice(grid, kind, c);
    neap_sum_taps(&lattice, neap_component(grid, out, c), taps, count);
  }
  NeapStage stage = {.grid = *grid, .kind = kind};
  return NEAP_RECORD(name, derivative_adjoint, NEAP_INPUTS(velocity.samples), NEAP_OUTPUTS(out),
                     NEAP_OPTIONS(stage));
}

bool neap_divergence(NeapTensor *out, NeapField velocity) {
  return derivative(out, "divergence", velocity, NEAP_CELL_SCALAR);
}

bool neap_field_curl(NeapTensor *out, NeapField velocity) {
  return derivative(out, "curl", velocity, NEAP_EDGE_VECTOR);
}
