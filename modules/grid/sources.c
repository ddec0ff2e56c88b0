// Sources and Boussinesq buoyancy. A cell whose centre is at signed distance d from a source is covered by
//
//   clamp(1/2 - d / dx, 0, 1)
//
// which is exact for a surface along the grid. Buoyancy takes the scalar at a face as the mean of its two
// cells.

#include "grid/sources.h"

#include <math.h>

#include "core/simd.h"
#include "core/tape.h"
#include "core/threads.h"
#include "grid/faces.h"
#include "grid/lattice.h"

typedef struct {
  NeapLattice window; // the cells that the shape may touch
  int corner[3];
  float *first; // the cell at that corner
  const NeapGeometry *shape;
  float value;
} Emission;

static void emit_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  enum { RUN = 256 };
  const Emission *emission = context;
  const NeapLattice *window = &emission->window;
  double dx = window->grid->dx;
  float distances[RUN], per_dx = (float)(1 / dx), value = emission->value;
  for (NeapRow row = neap_row(window, begin); row.number < end; neap_next_row(window, &row)) {
    for (; row.index[0] < window->count[0]; row.index[0] += RUN) {
      int count = (int)neap_min(RUN, window->count[0] - row.index[0]);
      double point[3];
      for (int axis = 0; axis < 3; axis++)
        point[axis] = (emission->corner[axis] + row.index[axis] + 0.5) * dx;
      neap_geometry_distances(distances, emission->shape, point, dx, count, dx);
      float *cells = emission->first + row.offset + row.index[0];
      for (int i = 0; i < count; i++) {
        float covered = neap_minf(0.5F - distances[i] * per_dx, 1);
        float topped =
            value < 0 ? neap_minf(covered * value, cells[i]) : neap_maxf(covered * value, cells[i]);
        cells[i] = covered > 0 ? topped : cells[i];
      }
    }
    row.index[0] = 0;
  }
}

// False if the shape misses the grid.
static bool find_window(Emission *emission) {
  const NeapGrid *grid = emission->window.grid;
  double low[3], high[3];
  neap_geometry_bounds(emission->shape, low, high);
  for (int axis = 0; axis < grid->dim; axis++) {
    double first = fmax(floor(low[axis] / grid->dx), 0),
           end = fmin(ceil(high[axis] / grid->dx), grid->cells[axis]);
    if (first >= end) return false;
    emission->corner[axis] = (int)first;
    emission->window.count[axis] = (int)(end - first);
    emission->first += emission->corner[axis] * grid->stride[axis];
  }
  return true;
}

bool neap_emit(NeapTensor *out, NeapField scalar, const NeapGeometry *shape, const NeapTensor *value) {
  const NeapGrid *grid = scalar.grid;
  if (!neap_field_check("emit", scalar, grid) || !neap_require_float("emit", value)) return false;
  NEAP_REQUIRE(neap_geometry_dim(shape) == grid->dim, "emit: the shape has %d axes, where %d are needed",
               neap_geometry_dim(shape), grid->dim);
  NEAP_REQUIRE(scalar.kind == NEAP_CELL_SCALAR, "emit: the field must be a scalar");
  NEAP_REQUIRE(neap_count(value) == 1 && isfinite(value->floats[0]),
               "emit: the value must be a finite number");
  if (!neap_from_floats(out, scalar.samples->shape, scalar.samples->floats)) return false;
  Emission emission = {neap_unknowns(grid), {0}, neap_component(grid, out, 0), shape, value->floats[0]};
  if (find_window(&emission)) {
    neap_parallel_for(neap_row_count(&emission.window), 4.0 * emission.window.count[0], emit_rows, &emission);
    NeapLattice lattice = neap_lattice(grid, scalar.kind, 0);
    neap_fill_sides(&lattice, neap_component(grid, out, 0));
  }
  return NEAP_RECORD("emit", NULL, NEAP_INPUTS(scalar.samples, neap_geometry_parameters(shape), value),
                     NEAP_OUTPUTS(out));
}

bool neap_add_buoyancy(NeapTensor *out, NeapField velocity, NeapField scalar, const NeapTensor *acceleration,
                       double dt) {
  const NeapGrid *grid = velocity.grid;
  if (!neap_field_check("buoyancy", velocity, grid) || !neap_field_check("buoyancy", scalar, grid) ||
      !neap_require_float("buoyancy", acceleration))
    return false;
  NEAP_REQUIRE(velocity.kind == NEAP_FACE_VECTOR && scalar.kind == NEAP_CELL_SCALAR,
               "buoyancy: it takes a velocity on faces and a scalar");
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
