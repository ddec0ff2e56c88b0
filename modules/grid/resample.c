// Both operations are products of one weighted range of samples along each axis.

#include "grid/resample.h"

#include <math.h>

#include "core/reduce.h"
#include "core/simd.h"
#include "grid/adjoint.h"

// A mean over the stretch from `low` to `high`, where sample i fills the stretch from i to i + 1. A stretch
// of length 1 gives linear interpolation.
typedef struct {
  double low, high;
} Range;

// Around a position, in cells from the box's low side.
static Range around(const NeapLattice *lattice, int axis, double position, double length) {
  double middle = position + (neap_is_staggered(lattice, axis) ? 0.5 : 0);
  return (Range){middle - length / 2, middle + length / 2};
}

// Given a seed, the samples are a gradient, and it adds to them instead.
static float mean_over(const NeapGrid *grid, float *first_cell, const Range ranges[3], const float *seed) {
  int low[3] = {0}, high[3] = {0}, at[3];
  for (int axis = 0; axis < grid->dim; axis++) {
    low[axis] = (int)floor(ranges[axis].low);
    high[axis] = (int)fmin(ceil(ranges[axis].high) - 1, grid->cells[axis]);
  }
  double sum = 0;
  NEAP_FOR_BOX(at, low, high) {
    double weight = 1;
    for (int axis = 0; axis < grid->dim; axis++) {
      Range range = ranges[axis];
      double top = range.high < at[axis] + 1 ? range.high : at[axis] + 1,
             bottom = range.low > at[axis] ? range.low : at[axis];
      weight *= (top - bottom) / (range.high - range.low);
    }
    if (seed)
      first_cell[neap_offset(grid, at)] += (float)weight * *seed;
    else
      sum += weight * first_cell[neap_offset(grid, at)];
  }
  return (float)sum;
}

typedef struct {
  NeapLattice from, to;
  float *source, *result; // in the adjoint, their gradients
  bool transposed;
} Resampling;

// Beside an open side a scalar's ghost is what would flow in, which is no value of the field.
static double within_samples(const NeapLattice *lattice, int axis, double position) {
  double cells = lattice->grid->cells[axis];
  bool centred = !neap_is_staggered(lattice, axis);
  return fmin(fmax(position, centred && lattice->rules[axis][0] == NEAP_CLEARED ? 0.5 : 0),
              cells - (centred && lattice->rules[axis][1] == NEAP_CLEARED ? 0.5 : 0));
}

// At a ghost, it is the value on the side.
static float resampled(const Resampling *job, const int at[3], const float *seed) {
  const NeapGrid *grid = job->from.grid;
  Range ranges[3];
  for (int axis = 0; axis < 3; axis++) {
    double ratio = (double)grid->cells[axis] / job->to.grid->cells[axis];
    bool staggered = neap_is_staggered(&job->to, axis),
         ghost = at[axis] < 0 || at[axis] == job->to.grid->cells[axis];
    double position = within_samples(&job->from, axis, (at[axis] + (staggered ? 0 : 0.5)) * ratio);
    ranges[axis] = around(&job->from, axis, position, staggered || ghost ? 1 : fmax(ratio, 1));
  }
  return mean_over(grid, job->source, ranges, seed);
}

static void resample_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Resampling *job = context;
  NEAP_FOR_ROWS(row, &job->to, begin, end) {
    for (int at[3] = {0, row.index[1], row.index[2]}; at[0] < job->to.count[0]; at[0]++) {
      float *sample = job->result + row.offset + at[0];
      *sample = resampled(job, at, job->transposed ? sample : NULL);
    }
  }
}

static void resample_side(const Resampling *job, int axis, int end) {
  const NeapGrid *grid = job->to.grid;
  if (job->to.rules[axis][end] != NEAP_HELD || (!end && neap_is_staggered(&job->to, axis))) return;
  int low[3] = {0}, high[3] = {job->to.count[0] - 1, job->to.count[1] - 1, job->to.count[2] - 1}, at[3];
  low[axis] = high[axis] = end ? grid->cells[axis] : -1;
  NEAP_FOR_BOX(at, low, high) {
    float *sample = job->result + neap_offset(grid, at),
          *inside = sample + (end ? -1 : 1) * grid->stride[axis];
    bool is_ghost = !neap_is_staggered(&job->to, axis);
    if (job->transposed && is_ghost) *inside -= *sample, *sample *= 2;
    float value = resampled(job, at, job->transposed ? sample : NULL);
    *sample = is_ghost && !job->transposed ? 2 * value - *inside : value;
  }
}

typedef struct {
  NeapStage stage;
  NeapGrid from;
} Grids;

static bool resample_adjoint(const NeapBackward *pass) {
  const Grids *grids = pass->options;
  const NeapStage *stage = &grids->stage;
  NeapTensor own = {0};
  bool ok = neap_fold_seed(&own, neap_stage_field(stage, stage->kind, &pass->seeds[0]), &own) &&
            neap_zero_gradients(pass, 0);
  for (int c = 0; ok && c < neap_components(&stage->grid, stage->kind); c++) {
    Resampling job = {neap_lattice(&grids->from, stage->kind, c), neap_lattice(&stage->grid, stage->kind, c),
                      neap_component(&grids->from, &pass->gradients[0], c),
                      neap_component(&stage->grid, &own, c), true};
    for (int side = 2 * stage->grid.dim - 1; side >= 0; side--) resample_side(&job, side / 2, side % 2);
    resample_rows(&job, 0, neap_row_count(&job.to), 0);
  }
  neap_release(&own);
  return ok;
}

bool neap_resample(NeapTensor *out, NeapField field, const NeapGrid *grid) {
  if (!neap_field_check("resample", field, field.grid)) return false;
  NEAP_REQUIRE(grid->dim == field.grid->dim, "resample: the field has %d axes, and the grid %d",
               field.grid->dim, grid->dim);
  int components = neap_components(grid, field.kind);
  if (!neap_zeros(out, NEAP_SHAPE(components, grid->size))) return false;
  double reads = fmax(1, (double)field.grid->size / (double)grid->size) + 8;
  for (int c = 0; c < components; c++) {
    Resampling job = {neap_lattice(field.grid, field.kind, c), neap_lattice(grid, field.kind, c),
                      neap_component(field.grid, field.samples, c), neap_component(grid, out, c), false};
    neap_parallel_for(neap_row_count(&job.to), 5 * reads * grid->cells[0], resample_rows, &job);
    for (int side = 0; side < 2 * grid->dim; side++) resample_side(&job, side / 2, side % 2);
  }
  neap_refill((NeapField){grid, field.kind, out});
  Grids grids = {{.grid = *grid, .kind = field.kind}, *field.grid};
  return NEAP_RECORD("resample", resample_adjoint, NEAP_INPUTS(field.samples), NEAP_OUTPUTS(out),
                     NEAP_OPTIONS(grids));
}

typedef struct {
  NeapField field;
  NeapLattice lattices[3];
  int components;
  const float *points;
  float *values;
} Sampling;

static Sampling sampling_of(NeapField field, const NeapTensor *points) {
  Sampling job = {
      .field = field, .components = neap_components(field.grid, field.kind), .points = points->floats};
  for (int c = 0; c < job.components; c++) job.lattices[c] = neap_lattice(field.grid, field.kind, c);
  return job;
}

// Of the `i`th value. Returns a bit for each axis along which no side stopped the point.
static unsigned find_ranges(Range ranges[3], const Sampling *job, int64_t i) {
  const NeapGrid *grid = job->field.grid;
  const NeapLattice *lattice = &job->lattices[i % job->components];
  unsigned free_axes = 0;
  for (int axis = 0; axis < grid->dim; axis++) {
    double position = job->points[i / job->components * grid->dim + axis] / grid->dx;
    if (neap_is_periodic(grid, axis)) position -= floor(position / grid->cells[axis]) * grid->cells[axis];
    double within = within_samples(lattice, axis, position);
    ranges[axis] = around(lattice, axis, within, 1);
    free_axes |= (unsigned)(within == position) << axis;
  }
  return free_axes;
}

static void sample_points(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Sampling *job = context;
  const NeapGrid *grid = job->field.grid;
  for (int64_t i = begin * job->components; i < end * job->components; i++) {
    Range ranges[3];
    find_ranges(ranges, job, i);
    job->values[i] =
        mean_over(grid, neap_component(grid, job->field.samples, (int)(i % job->components)), ranges, NULL);
  }
}

// Per cell. On a sample, it is the mean of the slopes on either side.
static float slope_along(const NeapLattice *lattice, float *first_cell, const Range ranges[3], int axis) {
  Range ends[2][3] = {{ranges[0], ranges[1], ranges[2]}, {ranges[0], ranges[1], ranges[2]}};
  double below = fmax(ceil(ranges[axis].low) - 1, neap_is_staggered(lattice, axis) ? 0 : -1),
         above = fmin(floor(ranges[axis].low) + 1, lattice->grid->cells[axis]);
  ends[0][axis] = (Range){below, below + 1};
  ends[1][axis] = (Range){above, above + 1};
  return (mean_over(lattice->grid, first_cell, ends[1], NULL) -
          mean_over(lattice->grid, first_cell, ends[0], NULL)) /
         (float)(above - below);
}

static bool sample_adjoint(const NeapBackward *pass) {
  const NeapStage *stage = pass->options;
  const NeapGrid *grid = &stage->grid;
  if (!neap_zero_gradients(pass, 0)) return false;
  Sampling job = sampling_of(neap_stage_field(stage, stage->kind, &pass->saved[0]), &pass->saved[1]);
  for (int64_t i = 0; i < neap_count(&pass->seeds[0]); i++) {
    Range ranges[3] = {0};
    int c = (int)(i % job.components);
    unsigned free_axes = find_ranges(ranges, &job, i);
    const float *seed = pass->seeds[0].floats + i;
    mean_over(grid, neap_component(grid, &pass->gradients[0], c), ranges, seed);
    for (int axis = 0; pass->wanted[1] && axis < grid->dim; axis++)
      if (free_axes >> axis & 1)
        pass->gradients[1].floats[i / job.components * grid->dim + axis] +=
            *seed * slope_along(&job.lattices[c], neap_component(grid, job.field.samples, c), ranges, axis) /
            (float)grid->dx;
  }
  return true;
}

bool neap_sample(NeapTensor *out, NeapField field, const NeapTensor *points) {
  const NeapGrid *grid = field.grid;
  if (!neap_field_check("sample", field, grid) || !neap_require_float("sample", points)) return false;
  NeapShape shape = points->shape;
  NEAP_REQUIRE(shape.rank > 0 && shape.size[shape.rank - 1] == grid->dim,
               "sample: a point has %d numbers, but the points have shape %s", grid->dim,
               neap_shape_text(shape).text);
  NEAP_REQUIRE(neap_find_nonfinite(points) < 0, "sample: the points hold NaN or infinity");
  Sampling job = sampling_of(field, points);
  shape.size[shape.rank - 1] = job.components;
  shape.rank -= job.components == 1;
  if (!neap_empty(out, shape)) return false;
  job.values = out->floats;
  neap_parallel_for(neap_count(points) / grid->dim, 50.0 * job.components, sample_points, &job);
  NeapStage stage = {.grid = *grid, .kind = field.kind};
  return NEAP_RECORD("sample", sample_adjoint, NEAP_INPUTS(field.samples, points), NEAP_OUTPUTS(out),
                     NEAP_SAVED(neap_is_tracked(points) ? field.samples : NULL, points), NEAP_OPTIONS(stage));
}
