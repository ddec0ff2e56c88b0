// Sums of fields, and their derivatives. With (a, b, c) a cyclic order of the axes:
//
//   divergence = Σ ∂u_a/∂a            vorticity_c = ∂u_b/∂a - ∂u_a/∂b

#include "grid/calculus.h"

#include "core/elementwise.h"
#include "core/tape.h"
#include "grid/kernels.h"

typedef struct {
  double of[NEAP_MAX_TERMS];
} Weights;

static bool combine_adjoint(const NeapBackward *pass) {
  const Weights *weights = pass->options;
  for (int term = 0; term < pass->input_count; term++)
    if (pass->wanted[term] && !neap_scale(&pass->gradients[term], &pass->seeds[0], (float)weights->of[term]))
      return false;
  return true;
}

bool neap_combine(NeapTensor *out, const NeapTensor *const *terms, const double *weights, int count) {
  NEAP_REQUIRE(count >= 1 && count <= NEAP_MAX_TERMS, "combine: it takes from 1 to %d terms", NEAP_MAX_TERMS);
  NeapTap taps[NEAP_MAX_TERMS];
  Weights recorded = {{0}};
  for (int term = 0; term < count; term++) {
    if (!neap_require_float("combine", terms[term])) return false;
    NEAP_REQUIRE(neap_same_shape(terms[term]->shape, terms[0]->shape) &&
                     neap_count(terms[0]) % NEAP_ROW_ALIGNMENT == 0,
                 "combine: the terms are not the samples of like fields");
    taps[term] = (NeapTap){.first = terms[term]->floats, .weight = (float)weights[term]};
    recorded.of[term] = weights[term];
  }
  if (!neap_empty(out, terms[0]->shape)) return false;
  neap_parallel_for(neap_count(out) / NEAP_ROW_ALIGNMENT, 2.0 + 2 * count,
                    NEAP_DISPATCH(neap_stencil_kernels)->sum_floats,
                    &(NeapStencil){.taps = taps, .tap_count = count, .result = out->floats});
  return NEAP_RECORD("combine", combine_adjoint, .inputs = terms, .input_count = count, NEAP_OUTPUTS(out),
                     NEAP_OPTIONS(recorded));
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
  return NEAP_RECORD("gradient", NULL, NEAP_INPUTS(velocity.samples, scalar.samples), NEAP_OUTPUTS(out));
}

bool neap_divergence(NeapTensor *out, NeapField velocity) {
  const NeapGrid *grid = velocity.grid;
  if (!neap_field_expect("divergence", velocity, grid, NEAP_FACE_VECTOR) ||
      !neap_field_empty(out, grid, NEAP_CELL_SCALAR))
    return false;
  NeapTap taps[6], *next = taps;
  for (int axis = 0; axis < grid->dim; axis++) {
    *next++ = neap_tap(velocity, axis, grid->stride[axis], 1 / grid->dx);
    *next++ = neap_tap(velocity, axis, 0, -1 / grid->dx);
  }
  NeapLattice cells = neap_lattice(grid, NEAP_CELL_SCALAR, 0);
  neap_sum_taps(&cells, neap_component(grid, out, 0), taps, 2 * grid->dim);
  return NEAP_RECORD("divergence", NULL, NEAP_INPUTS(velocity.samples), NEAP_OUTPUTS(out));
}

bool neap_field_curl(NeapTensor *out, NeapField velocity) {
  const NeapGrid *grid = velocity.grid;
  if (!neap_field_expect("curl", velocity, grid, NEAP_FACE_VECTOR) ||
      !neap_field_empty(out, grid, NEAP_EDGE_VECTOR))
    return false;
  for (int component = 0; component < neap_components(grid, NEAP_EDGE_VECTOR); component++) {
    NeapTap taps[4];
    neap_curl_taps(taps, velocity, component, 0, 1 / grid->dx);
    NeapLattice edges = neap_lattice(grid, NEAP_EDGE_VECTOR, component);
    neap_sum_taps(&edges, neap_component(grid, out, component), taps, 4);
  }
  return NEAP_RECORD("curl", NULL, NEAP_INPUTS(velocity.samples), NEAP_OUTPUTS(out));
}
