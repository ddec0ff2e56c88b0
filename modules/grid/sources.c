// Sources and Boussinesq buoyancy. A cell whose centre is at signed distance d from a source is covered by
//
//   clamp(1/2 - d / dx, 0, 1)
//
// which is exact for a surface along the grid. Buoyancy takes the scalar at a face as the mean of its two
// cells.

#include "grid/sources.h"

#include <math.h>

#include "core/elementwise.h"
#include "core/reduce.h"
#include "core/simd.h"
#include "grid/adjoint.h"
#include "grid/faces.h"

typedef struct {
  NeapLattice window; // the samples that the shape may touch
  int corner[3];
  float *first; // the sample at that corner
  const NeapGeometry *shape;
  float value;
  bool blends; // whether samples go towards the value, rather than being topped up to it
  float *by_first, *by_shape, *by_value; // in the adjoint, which only reads `first`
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

// Turns the seeds into the samples' gradient. A sample that has just its share of the value counts as
// emitted.
static void emit_run_adjoint(int64_t offset, const float *distances, int count, const Emission *emission,
                             double point[3]) {
  double dx = emission->window.grid->dx;
  float value = emission->value, *seeds = emission->by_first + offset;
  for (int i = 0; i < count; i++, point[0] += dx) {
    float covered = neap_minf(0.5F - distances[i] * (float)(1 / dx), 1), sample = emission->first[offset + i];
    bool stays = value < 0 ? covered * value > sample : covered * value < sample;
    if (covered <= 0 || (stays && !emission->blends)) continue;
    *emission->by_value += seeds[i] * covered;
    if (covered < 1 && emission->by_shape)
      neap_geometry_distance_adjoint(emission->by_shape, NULL, emission->shape, point,
                                     -seeds[i] * (emission->blends ? value - sample : value) / dx);
    seeds[i] *= emission->blends ? 1 - covered : 0;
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
      if (emission->by_first)
        emit_run_adjoint(row.offset + row.index[0], distances, count, emission, point);
      else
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
  }
  emission->first += neap_offset(grid, emission->corner);
  return true;
}

static Emission emission_of(NeapField field, int component, const NeapGeometry *shape,
                            const NeapTensor *value) {
  return (Emission){.window = neap_lattice(field.grid, field.kind, component),
                    .first = neap_component(field.grid, field.samples, component),
                    .shape = shape,
                    .value = value->floats[component],
                    .blends = field.kind != NEAP_CELL_SCALAR};
}

static bool emit_adjoint(const NeapBackward *pass) {
  const NeapStage *stage = pass->options;
  const NeapGrid *grid = &stage->grid;
  NeapTensor kept = {0};
  bool ok = neap_zeros(&kept, pass->shapes[0]) && neap_zero_gradients(pass, 1) &&
            neap_fold_seed(&pass->gradients[0], neap_stage_field(stage, stage->kind, &pass->seeds[0]), &kept);
  for (int c = 0; ok && c < neap_components(grid, stage->kind); c++) {
    Emission emission = emission_of(neap_stage_field(stage, stage->kind, &pass->saved[0]), c,
                                    pass->objects[0], &pass->saved[1]);
    if (!find_window(&emission)) continue;
    emission.by_first = neap_component(grid, &pass->gradients[0], c) + neap_offset(grid, emission.corner);
    emission.by_shape = pass->wanted[1] ? pass->gradients[1].floats : NULL;
    emission.by_value = pass->gradients[2].floats + c;
    emit_rows(&emission, 0, neap_row_count(&emission.window), 0);
  }
  ok = ok && (stage->kind != NEAP_FACE_VECTOR || neap_accumulate(&pass->gradients[0], &kept));
  neap_release(&kept);
  return ok;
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
    Emission emission = emission_of((NeapField){grid, field.kind, out}, c, shape, value);
    if (!find_window(&emission)) continue;
    neap_parallel_for(neap_row_count(&emission.window), 4.0 * emission.window.count[0], emit_rows, &emission);
    neap_fill_sides(&lattice, neap_component(grid, out, c));
  }
  NeapStage stage = {.grid = *grid, .kind = field.kind};
  return NEAP_RECORD("emit", emit_adjoint, NEAP_INPUTS(field.samples, neap_geometry_parameters(shape), value),
                     NEAP_OUTPUTS(out), NEAP_SAVED(field.samples, value),
                     NEAP_OBJECTS(neap_geometry_release, shape), NEAP_OPTIONS(stage));
}

static bool buoyancy_adjoint(const NeapBackward *pass) {
  const NeapStage *stage = pass->options;
  const NeapGrid *grid = &stage->grid;
  NeapTensor own = {0}, pulled = {0};
  NeapField seed = neap_stage_field(stage, stage->kind, &own);
  float half = (float)(stage->numbers[0] / 2);
  bool ok = neap_begin_addition(&own, pass);
  for (int axis = 0; ok && axis < grid->dim; axis++) {
    float weight = half * pass->saved[1].floats[axis];
    if (weight != 0)
      neap_pull_faces(neap_component(grid, &pass->gradients[1], 0), seed, axis, weight, weight);
    if (!pass->wanted[2] || !(ok = neap_zeros(&pulled, pass->shapes[1]))) continue;
    neap_pull_faces(neap_component(grid, &pulled, 0), seed, axis, half, half);
    pass->gradients[2].floats[axis] = (float)neap_dot(&pulled, &pass->saved[0]);
    neap_release(&pulled);
  }
  neap_release(&own);
  return ok;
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
  NeapStage stage = {*grid, NEAP_FACE_VECTOR, {dt}};
  return NEAP_RECORD("buoyancy", buoyancy_adjoint,
                     NEAP_INPUTS(velocity.samples, scalar.samples, acceleration), NEAP_OUTPUTS(out),
                     NEAP_SAVED(neap_is_tracked(acceleration) ? scalar.samples : NULL, acceleration),
                     NEAP_OPTIONS(stage));
}
