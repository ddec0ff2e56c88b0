// Sources and Boussinesq buoyancy. A cell whose centre is at signed distance d from a source is covered by
//
//   clamp(1/2 - d / dx, 0, 1)
//
// which is exact for a surface along the grid. Buoyancy takes the scalar at a face as the mean of its two
// cells.

#include "grid/sources.h"

#include <math.h>

#include "core/reduce.h"
#include "core/simd.h"
#include "core/tape.h"
#include "core/threads.h"
#include "grid/faces.h"
#include "grid/lattice.h"

typedef struct {
  NeapLattice window; // the samples that the shape may touch
  int corner[3];
  float *first; // the sample at that corner
  const NeapGeometry *shape;
  float value;
  bool blends; // whether samples go towards the value, rather than being topped up to it
} Emission;

static void emit_run(float *samples, const float *distances, int count, const Emission *emission) {
  float per_dx = (float)(1 / emission->window.grid->dx), value = emission->value;
  for (int i = 0; i < count; i++) {
    float covered = neap_minf(0.5F - distances[i] * per_dx, 1);
    float topped =
        value < 0 ? neap_minf(covered * value, samples[i]) : neap_maxf(covered * value, samples[i]);
    float blended = samples[i] + covered * (value - samples[i]);
    samples[i] = covered > 0 ? (emission->blends ? blended : topped) : samples[i];
  }
}

static void emit_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  enum { RUN = 256 };
  const Emission *emission = context;
  const NeapLattice *window = &emission->window;
  double dx = window->grid->dx;
  NEAP_FOR_ROWS(row, window, begin, end) {
    for (; row.index[0] < window->count[0]; row.index[0] += RUN) {
      int count = (int)neap_min(RUN, window->count[0] - row.index[0]);
      double point[3];
      for (int axis = 0; axis < 3; axis++)
        point[axis] =
            (emission->corner[axis] + row.index[axis] + (neap_is_staggered(window, axis) ? 0 : 0.5)) * dx;
      float distances[RUN];
      neap_geometry_distances(distances, emission->shape, point, dx, count, dx);
      emit_run(emission->first + row.offset + row.index[0], distances, count, emission);
    }
    row.index[0] = 0;
  }
}

// Narrows the window from the whole lattice. False if the shape misses it.
static bool find_window(Emission *emission) {
  NeapLattice *window = &emission->window;
  const NeapGrid *grid = window->grid;
  double low[3], high[3];
  neap_geometry_bounds(emission->shape, low, high);
  for (int axis = 0; axis < grid->dim; axis++) {
    double first = fmax(floor(low[axis] / grid->dx), 0),
           end = fmin(ceil(high[axis] / grid->dx) + neap_is_staggered(window, axis), window->count[axis]);
    if (first >= end) return false;
    emission->corner[axis] = (int)first;
    window->count[axis] = (int)(end - first);
    emission->first += emission->corner[axis] * grid->stride[axis];
  }
  return true;
}

bool neap_emit(NeapTensor *out, NeapField field, const NeapGeometry *shape, const NeapTensor *value) {
  const NeapGrid *grid = field.grid;
  int components = neap_components(grid, field.kind);
  if (!neap_field_check("emit", field, grid) || !neap_require_float("emit", value)) return false;
  NEAP_REQUIRE(neap_geometry_dim(shape) == grid->dim, "emit: the shape has %d axes, where %d are needed",
               neap_geometry_dim(shape), grid->dim);
  NEAP_REQUIRE(neap_count(value) == components && neap_find_nonfinite(value) < 0,
               "emit: the value must be a finite number for each of the field's %d components", components);
  if (!neap_field_copy(out, field)) return false;
  for (int c = 0; c < components; c++) {
    NeapLattice lattice = neap_lattice_like(field, c);
    Emission emission = {
        lattice, {0}, neap_component(grid, out, c), shape, value->floats[c], field.kind != NEAP_CELL_SCALAR};
    if (!find_window(&emission)) continue;
    neap_parallel_for(neap_row_count(&emission.window), 4.0 * emission.window.count[0], emit_rows, &emission);
    neap_fill_sides(&lattice, neap_component(grid, out, c));
  }
  return NEAP_RECORD("emit", NULL, NEAP_INPUTS(field.samples, neap_geometry_parameters(shape), value),
                     NEAP_OUTPUTS(out));
}

bool neap_add_buoyancy(NeapTensor *out, NeapField velocity, NeapField scalar, const NeapTensor *acceleration,
                       double dt) {
  const NeapGrid *grid = velocity.grid;
  if (!neap_field_expect("buoyancy", velocity, grid, NEAP_FACE_VECTOR) ||
      !neap_field_expect("buoyancy", scalar, grid, NEAP_CELL_SCALAR) ||
      !neap_require_float("buoyancy", acceleration))
    return false;
  NEAP_REQUIRE(neap_count(acceleration) == grid->dim, "buoyancy: the acceleration must have %d numbers",
               grid->dim);
  if (!neap_field_empty(out, grid, velocity.kind)) return false;
  for (int axis = 0; axis < grid->dim; axis++) {
    float half = (float)(acceleration->floats[axis] * dt / 2);
    neap_push_faces(out, velocity, axis, neap_component(grid, scalar.samples, 0), half, half);
  }
  return NEAP_RECORD("buoyancy", NULL, NEAP_INPUTS(velocity.samples, scalar.samples, acceleration),
                     NEAP_OUTPUTS(out));
}
