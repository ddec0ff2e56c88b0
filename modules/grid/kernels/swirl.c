// Vortex stretching and confinement, whose equations are in ../vorticity.h and ../swirl.c.

#include "core/vectors.h"
#include "grid/kernels.h"

// Where |ω| is level to this fraction its slope is rounding, and points nowhere.
static const float LEVEL = 1e-3F, TINY = 1e-30F;

#define FOR_VECTORS(at, swirl, begin, end)                                                                   \
  NEAP_FOR_ROWS(row, &(swirl).lattice, begin, end)                                                           \
  for (int64_t at = row.offset; (at) < row.offset + (swirl).lattice.count[0]; (at) += NEAP_LANES)

// The sum over the corners of a parallelogram.
NEAP_INLINE NeapVector sum_of_four(const float *at, int64_t first, int64_t second) {
  return (neap_load(at) + neap_load(at + first)) + (neap_load(at + second) + neap_load(at + first + second));
}

// Each product is taken at the two faces of its component that are nearest, so that u·∂u/∂a is exactly the
// difference of |u|²/2 between two cells.
static void stretch(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapSwirl swirl = *(const NeapSwirl *)context;
  const NeapGrid grid = *swirl.lattice.grid;
  int64_t back = grid.stride[swirl.axis];
  FOR_VECTORS(at, swirl, begin, end) {
    NeapVector rate = {0};
#pragma GCC unroll 6
    for (int side = 0; side < 6; side++) {
      int64_t face = side / 2 * grid.size + at + side % 2 * grid.stride[side / 2];
      rate += (neap_load(swirl.field + face) + neap_load(swirl.field + face - back)) *
              (neap_load(swirl.other + face) - neap_load(swirl.other + face - back));
    }
    neap_store(swirl.result + at, neap_load(swirl.lattice.like + at) - swirl.factor / 4 * rate);
  }
}

// The vorticity along an axis, at cell centres.
NEAP_INLINE NeapVector centred(const NeapSwirl *swirl, const NeapGrid *grid, int64_t at, int axis) {
  if (grid->dim == 2 && axis < 2) return neap_splat(0);
  const float *first = swirl->field + (grid->dim == 2 ? 0 : axis * grid->size) + at;
  return 0.25F * sum_of_four(first, grid->stride[(axis + 1) % 3], grid->stride[(axis + 2) % 3]);
}

NEAP_INLINE NeapVector length(NeapVector x, NeapVector y, NeapVector z) {
  return lanes_sqrt(x * x + y * y + z * z);
}

static void magnitude(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapSwirl swirl = *(const NeapSwirl *)context;
  const NeapGrid grid = *swirl.lattice.grid;
  FOR_VECTORS(at, swirl, begin, end) {
    neap_store(swirl.result + at, length(centred(&swirl, &grid, at, 0), centred(&swirl, &grid, at, 1),
                                         centred(&swirl, &grid, at, 2)));
  }
}

NEAP_INLINE NeapVector slope(const float *at, const NeapGrid *grid, int axis) {
  if (axis >= grid->dim) return neap_splat(0);
  return neap_load(at + grid->stride[axis]) - neap_load(at - grid->stride[axis]);
}

static void confine(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapSwirl swirl = *(const NeapSwirl *)context;
  const NeapGrid grid = *swirl.lattice.grid;
  int a = swirl.axis, b = (a + 1) % 3, c = (a + 2) % 3;
  FOR_VECTORS(at, swirl, begin, end) {
    const float *strength = swirl.other + at;
    NeapVector slope_b = slope(strength, &grid, b), slope_c = slope(strength, &grid, c);
    NeapVector norm =
        length(slope(strength, &grid, a), slope_b, slope_c) + LEVEL * neap_load(strength) + TINY;
    NeapVector cross = slope_b * centred(&swirl, &grid, at, c) - slope_c * centred(&swirl, &grid, at, b);
    neap_store(swirl.result + at, swirl.factor * cross / norm);
  }
}

// Zero past the end of the row. What those lanes load may lie past the field's end and be NaN, so a product
// with it is masked too.
NEAP_INLINE NeapVector seed_at(const NeapSwirlAdjoint *job, NeapRow row, int64_t at) {
  return lanes_keep(LANE_NUMBERS + (int)(at - row.offset) < job->swirl.lattice.count[0],
                    neap_load(job->seed + at));
}

static void stretch_adjoint(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapSwirlAdjoint job = *(const NeapSwirlAdjoint *)context;
  const NeapGrid grid = *job.swirl.lattice.grid;
  int64_t back = grid.stride[job.swirl.axis];
  FOR_VECTORS(at, job.swirl, begin, end) {
    NeapVector seed = -job.swirl.factor / 4 * seed_at(&job, row, at);
    for (int side = 0; side < 6; side++) {
      int64_t face = side / 2 * grid.size + at + side % 2 * grid.stride[side / 2];
      NeapVector by_sum =
                     seed * (neap_load(job.swirl.other + face) - neap_load(job.swirl.other + face - back)),
                 by_rise =
                     seed * (neap_load(job.swirl.field + face) + neap_load(job.swirl.field + face - back));
      by_sum = lanes_keep(seed != 0, by_sum), by_rise = lanes_keep(seed != 0, by_rise);
      lanes_add_to(job.by_field + face, by_sum);
      lanes_add_to(job.by_other + face, by_rise);
      lanes_add_to(job.by_field + face - back, by_sum);
      lanes_add_to(job.by_other + face - back, -by_rise);
    }
  }
}

NEAP_INLINE void centred_adjoint(const NeapSwirlAdjoint *job, const NeapGrid *grid, int64_t at, int axis,
                                 NeapVector seed) {
  if (grid->dim == 2 && axis < 2) return;
  float *first = job->by_field + (grid->dim == 2 ? 0 : axis * grid->size) + at;
  for (int corner = 0; corner < 4; corner++)
    lanes_add_to(first + corner % 2 * grid->stride[(axis + 1) % 3] +
                     corner / 2 * grid->stride[(axis + 2) % 3],
                 0.25F * seed);
}

static void magnitude_adjoint(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapSwirlAdjoint job = *(const NeapSwirlAdjoint *)context;
  const NeapGrid grid = *job.swirl.lattice.grid;
  FOR_VECTORS(at, job.swirl, begin, end) {
    NeapVector size = neap_load(job.swirl.other + at), seed = seed_at(&job, row, at);
    for (int axis = 0; axis < 3; axis++)
      centred_adjoint(
          &job, &grid, at, axis,
          lanes_keep((seed != 0) & (size > 0), seed * (centred(&job.swirl, &grid, at, axis) / size)));
  }
}

static void confine_adjoint(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapSwirlAdjoint job = *(const NeapSwirlAdjoint *)context;
  const NeapGrid grid = *job.swirl.lattice.grid;
  int b = (job.swirl.axis + 1) % 3, c = (job.swirl.axis + 2) % 3;
  FOR_VECTORS(at, job.swirl, begin, end) {
    const float *strength = job.swirl.other + at;
    NeapVector slopes[3] = {slope(strength, &grid, 0), slope(strength, &grid, 1), slope(strength, &grid, 2)};
    NeapVector steepness = length(slopes[0], slopes[1], slopes[2]), by_slopes[3];
    NeapVector norm = steepness + LEVEL * neap_load(strength) + TINY,
               seed = job.swirl.factor * seed_at(&job, row, at);
    NeapIntVector counts = (seed != 0) & (norm > TINY);
    NeapVector normal_b = lanes_keep(counts, slopes[b] / norm),
               normal_c = lanes_keep(counts, slopes[c] / norm);
    NeapVector spin_b = lanes_keep(counts, centred(&job.swirl, &grid, at, b) / norm),
               spin_c = lanes_keep(counts, centred(&job.swirl, &grid, at, c) / norm);
    NeapVector by_norm = -seed * (normal_b * spin_c - normal_c * spin_b);
    for (int axis = 0; axis < 3; axis++)
      by_slopes[axis] = by_norm * lanes_keep(counts & (steepness > 0), slopes[axis] / steepness);
    by_slopes[b] += seed * spin_c;
    by_slopes[c] -= seed * spin_b;
    centred_adjoint(&job, &grid, at, c, seed * normal_b);
    centred_adjoint(&job, &grid, at, b, -seed * normal_c);
    lanes_add_to(job.by_other + at, LEVEL * by_norm);
    for (int axis = 0; axis < grid.dim; axis++) {
      lanes_add_to(job.by_other + at + grid.stride[axis], by_slopes[axis]);
      lanes_add_to(job.by_other + at - grid.stride[axis], -by_slopes[axis]);
    }
  }
}

const NeapSwirlKernels NEAP_KERNELS(neap_swirl_kernels) = {
    stretch, magnitude, confine, stretch_adjoint, magnitude_adjoint, confine_adjoint};
