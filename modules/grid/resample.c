// Both operations are products of one weighted range of samples along each axis.

#include "grid/resample.h"

#include <math.h>

#include "core/reduce.h"
#include "core/simd.h"
#include "core/tape.h"
#include "grid/lattice.h"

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

static float mean_over(const NeapGrid *grid, const float *first_cell, const Range ranges[3]) {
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
    sum += weight * first_cell[neap_offset(grid, at)];
  }
  return (float)sum;
}

typedef struct {
  NeapLattice from, to;
  float *result;
} Resampling;

// Beside an open side a scalar's ghost is what would flow in, which is no value of the field.
static double within_samples(const NeapLattice *lattice, int axis, double position) {
  double cells = lattice->grid->cells[axis];
  bool centred = !neap_is_staggered(lattice, axis);
  return fmin(fmax(position, centred && lattice->rules[axis][0] == NEAP_CLEARED ? 0.5 : 0),
              cells - (centred && lattice->rules[axis][1] == NEAP_CLEARED ? 0.5 : 0));
}

// At a ghost, it is the value on the side.
static float resampled(const Resampling *job, const int at[3]) {
  const NeapGrid *grid = job->from.grid;
  Range ranges[3];
  for (int axis = 0; axis < 3; axis++) {
    double ratio = (double)grid->cells[axis] / job->to.grid->cells[axis];
    bool staggered = neap_is_staggered(&job->to, axis),
         ghost = at[axis] < 0 || at[axis] == job->to.grid->cells[axis];
    double position = within_samples(&job->from, axis, (at[axis] + (staggered ? 0 : 0.5)) * ratio);
    ranges[axis] = around(&job->from, axis, position, staggered || ghost ? 1 : fmax(ratio, 1));
  }
  return mean_over(grid, job->from.like, ranges);
}

static void resample_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Resampling *job = context;
  NEAP_FOR_ROWS(row, &job->to, begin, end) {
    for (int at[3] = {0, row.index[1], row.index[2]}; at[0] < job->to.count[0]; at[0]++)
      job->result[row.offset + at[0]] = resampled(job, at);
  }
}

static void resample_side(const Resampling *job, int axis, int end) {
  const NeapGrid *grid = job->to.grid;
  if (job->to.rules[axis][end] != NEAP_HELD || (!end && neap_is_staggered(&job->to, axis))) return;
  int low[3] = {0}, high[3] = {job->to.count[0] - 1, job->to.count[1] - 1, job->to.count[2] - 1}, at[3];
  low[axis] = high[axis] = end ? grid->cells[axis] : -1;
  NEAP_FOR_BOX(at, low, high) {
    float *sample = job->result + neap_offset(grid, at), value = resampled(job, at);
    *sample =
        neap_is_staggered(&job->to, axis) ? value : 2 * value - sample[(end ? -1 : 1) * grid->stride[axis]];
  }
}

bool neap_resample(NeapTensor *out, NeapField field, const NeapGrid *grid) {
  if (!neap_field_check("resample", field, field.grid)) return false;
  NEAP_REQUIRE(grid->dim == field.grid->dim, "resample: the field has %d axes, and the grid %d",
               field.grid->dim, grid->dim);
  int components = neap_components(grid, field.kind);
  if (!neap_zeros(out, NEAP_SHAPE(components, grid->size))) return false;
  double reads = fmax(1, (double)field.grid->size / (double)grid->size) + 8;
  for (int c = 0; c < components; c++) {
    Resampling job = {neap_lattice_like(field, c), neap_lattice(grid, field.kind, c),
                      neap_component(grid, out, c)};
    neap_parallel_for(neap_row_count(&job.to), 5 * reads * grid->cells[0], resample_rows, &job);
    for (int side = 0; side < 2 * grid->dim; side++) resample_side(&job, side / 2, side % 2);
  }
  neap_refill((NeapField){grid, field.kind, out});
  return NEAP_RECORD("resample", NULL, NEAP_INPUTS(field.samples), NEAP_OUTPUTS(out));
}

typedef struct {
  NeapLattice lattices[3];
  int components;
  const float *points;
  float *values;
} Sampling;

static void sample_points(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Sampling *job = context;
  const NeapGrid *grid = job->lattices->grid;
  for (int64_t i = begin * job->components; i < end * job->components; i++) {
    const NeapLattice *lattice = &job->lattices[i % job->components];
    Range ranges[3];
    for (int axis = 0; axis < grid->dim; axis++) {
      double position = job->points[i / job->components * grid->dim + axis] / grid->dx;
      if (neap_is_periodic(grid, axis)) position -= floor(position / grid->cells[axis]) * grid->cells[axis];
      ranges[axis] = around(lattice, axis, within_samples(lattice, axis, position), 1);
    }
    job->values[i] = mean_over(grid, lattice->like, ranges);
  }
}

bool neap_sample(NeapTensor *out, NeapField field, const NeapTensor *points) {
  const NeapGrid *grid = field.grid;
  if (!neap_field_check("sample", field, grid) || !neap_require_float("sample", points)) return false;
  NeapShape shape = points->shape;
  NEAP_REQUIRE(shape.rank > 0 && shape.size[shape.rank - 1] == grid->dim,
               "sample: a point has %d numbers, but the points have shape %s", grid->dim,
               neap_shape_text(shape).text);
  NEAP_REQUIRE(neap_find_nonfinite(points) < 0, "sample: the points hold NaN or infinity");
  Sampling job = {.components = neap_components(grid, field.kind), .points = points->floats};
  shape.size[shape.rank - 1] = job.components;
  shape.rank -= job.components == 1;
  if (!neap_empty(out, shape)) return false;
  job.values = out->floats;
  for (int c = 0; c < job.components; c++) job.lattices[c] = neap_lattice_like(field, c);
  neap_parallel_for(neap_count(points) / grid->dim, 50.0 * job.components, sample_points, &job);
  return NEAP_RECORD("sample", NULL, NEAP_INPUTS(field.samples, points), NEAP_OUTPUTS(out));
}
