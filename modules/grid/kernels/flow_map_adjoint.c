// The kernels of flow_map.c, backwards.

#include "grid/kernels/map_points.h"

// The derivatives of the weights that `weigh` gives.
NEAP_INLINE void weigh_slopes(NeapVector slopes[4], NeapVector f, int taps) {
  if (taps == 2) {
    slopes[0] = neap_splat(-1);
    slopes[1] = neap_splat(1);
    return;
  }
  NeapVector square = 0.5F * f * f;
  slopes[0] = f - square - 1 / 3.0F;
  slopes[1] = 3 * square - 2 * f - 0.5F;
  slopes[2] = 1 + f - 3 * square;
  slopes[3] = square - 1 / 6.0F;
}

// One component, and the seed of its values at displaced points.
typedef struct {
  int component;
  unsigned staggered;
  const Triple *displacement;
  NeapVector seed;
} Sampling;

// Adds to the gradients of the samples and of the displacement, and returns the values.
NEAP_INLINE NeapVector sample_back(Triple *by_displacement, const NeapExtended *gradient,
                                   const Points *points, const Sampling *sampling, int dim, int taps) {
  Place place = locate(points, sampling->staggered, sampling->displacement, dim, taps);
  NeapVector weights[3][4], slopes[3][4], values = {0};
  for (int axis = 0; axis < dim; axis++) {
    weigh(weights[axis], place.fraction[axis], taps);
    weigh_slopes(slopes[axis], place.fraction[axis], taps);
  }
  for (LaneSet pending = points->lanes; pending;) {
    int32_t offset = place.offsets[__builtin_ctz(pending)];
    NeapIntVector group = place.offsets == offset;
    NeapVector seed = lanes_keep(group, sampling->seed), rises[3] = {0}, value = {0};
    int64_t lowest = points->sampled_at + offset;
    // Along x last, since a load that overlaps a recent store stalls.
#pragma GCC unroll 1
    for (int x = 0; x < taps; x++) {
      NeapVector sums[3] = {0}, share = seed * weights[0][x];
      int planes = dim == 3 ? taps : 1;
#pragma GCC unroll 1
      for (int z = 0; z < planes; z++) {
        NeapVector plane = {0}, rise = {0}, part = dim == 3 ? share * weights[2][z] : share;
#pragma GCC unroll 4
        for (int y = 0; y < taps; y++) {
          int64_t at = lowest + x + y * gradient->stride[1] + z * gradient->stride[2];
          NeapVector sample = neap_load(points->sampled->first[sampling->component] + at);
          plane += weights[1][y] * sample;
          rise += slopes[1][y] * sample;
          lanes_add_to(gradient->first[sampling->component] + at, part * weights[1][y]);
        }
        sums[0] += dim == 3 ? weights[2][z] * plane : plane;
        sums[1] += dim == 3 ? weights[2][z] * rise : rise;
        if (dim == 3) sums[2] += slopes[2][z] * plane;
      }
      value += weights[0][x] * sums[0];
      for (int axis = 0; axis < dim; axis++)
        rises[axis] += (axis == 0 ? slopes[0][x] : weights[0][x]) * sums[axis];
    }
    values = neap_blend(group, value, values);
    for (int axis = 0; axis < dim; axis++)
      by_displacement->along[axis] += lanes_keep(place.is_free[axis], seed * rises[axis]);
    pending &= ~lanes_equal(place.offsets, offset);
  }
  return values;
}

static NeapVector sample_adjoint(Triple *by_displacement, const NeapExtended *gradient, const Points *points,
                                 const Sampling *sampling, bool is_cubic) {
  if (points->grid->dim == 2) return sample_back(by_displacement, gradient, points, sampling, 2, 4);
  if (is_cubic) return sample_back(by_displacement, gradient, points, sampling, 3, 4);
  return sample_back(by_displacement, gradient, points, sampling, 3, 2);
}

// Each of these returns the gradient of the map at the points.

static Triple march_back(const NeapMappingAdjoint *job, const Points *points, Triple start, Triple seed) {
  int dim = points->grid->dim == 2 ? 2 : 3;
  float scale = job->mapping.cells_per_speed;
  Triple trials[4] = {start, start, start, start}, by_start = seed, by_next = {0};
  for (int stage = 0; stage < 3; stage++) {
    for (int axis = 0; axis < dim; axis++) {
      NeapVector velocity;
      if (dim == 2)
        sample(&velocity, points, axis, 1, 1U << axis, &trials[stage], 2, 4);
      else
        sample(&velocity, points, axis, 1, 1U << axis, &trials[stage], 3, 2);
      trials[stage + 1].along[axis] += REACH[stage] * scale * velocity;
    }
  }
  for (int stage = 3; stage >= 0; stage--) {
    Triple by_trial = {0};
    for (int axis = 0; axis < dim; axis++) {
      NeapVector by_velocity = scale * (SHARE[stage] * seed.along[axis] + REACH[stage] * by_next.along[axis]);
      sample_adjoint(&by_trial, job->by_sampled, points,
                     &(Sampling){axis, 1U << axis, &trials[stage], by_velocity}, false);
    }
    for (int axis = 0; axis < dim; axis++) by_start.along[axis] += by_trial.along[axis];
    by_next = by_trial;
  }
  return by_start;
}

static Triple compose_back(const NeapMappingAdjoint *job, const Points *points, Triple first, Triple seed) {
  Triple by_first = seed;
  for (int c = 0; c < points->grid->dim && c < 3; c++)
    sample_adjoint(&by_first, job->by_sampled, points,
                   &(Sampling){c, points->grid->dim == 2 ? 3 : 0, &first, seed.along[c]}, true);
  return by_first;
}

static Triple pull_back(const NeapMappingAdjoint *job, const Points *points, Triple map, Triple seeds) {
  NeapVector seed = seeds.along[0];
  Triple middle, line, by_middle = {0}, by_line = {0};
  if (points->grid->dim == 2) {
    sample_adjoint(&by_middle, job->by_sampled, points, &(Sampling){0, 3, &map, seed}, true);
    return by_middle;
  }
  map_at_faces(&middle, &line, &job->mapping, points);
  for (int turn = 0; turn < 6; turn++) {
    int c = turn / 2, is_cubic = turn % 2;
    NeapIntVector chosen = (lanes_abs(line.along[c]) < SLIGHT) ^ -is_cubic;
    Points some = *points;
    some.lanes &= lanes_equal(chosen, -1);
    NeapVector own = lanes_keep(chosen, seed);
    if (some.lanes)
      by_line.along[c] +=
          own * sample_adjoint(&by_middle, job->by_sampled, &some,
                               &(Sampling){c, 1U << c, &middle, own * line.along[c]}, is_cubic);
  }
  static const float MIDDLE[] = {-1 / 16.0F, 9 / 16.0F, 9 / 16.0F, -1 / 16.0F},
                     LINE[] = {1 / 24.0F, -27 / 24.0F, 27 / 24.0F, -1 / 24.0F};
  for (int i = 0; i < 4; i++)
    for (int c = 0; c < 3; c++)
      lanes_add_to(job->by_wide_map->first[c] + points->sampled_at +
                       (i - 2) * job->by_wide_map->stride[job->mapping.axis],
                   MIDDLE[i] * by_middle.along[c] + LINE[i] * by_line.along[c]);
  return (Triple){0};
}

// What a bound stopped goes to the sample that set that bound.
static Triple limit_back(const NeapMappingAdjoint *job, const Points *points, Triple map, Triple seeds) {
  (void)map;
  const int64_t *stride = points->sampled->stride;
  const float *bounds = points->sampled->first[job->mapping.axis] + points->sampled_at;
  int64_t offsets[7] = {0, -1, 1, -stride[1], stride[1], -stride[2], stride[2]};
  int count = points->grid->dim == 2 ? 5 : 7;
  NeapVector low = neap_load(bounds), high = low, value = neap_load(job->mapping.lattice.like + points->at);
  for (int i = 1; i < count; i++) {
    low = lanes_min(low, neap_load(bounds + offsets[i]));
    high = lanes_max(high, neap_load(bounds + offsets[i]));
  }
  NeapVector limited = lanes_min(high, lanes_max(low, value));
  NeapIntVector is_free = limited == value, pending = ~is_free;
  for (int i = 0; i < count; i++) {
    NeapIntVector sets = pending & (neap_load(bounds + offsets[i]) == limited);
    lanes_add_to(job->by_sampled->first[job->mapping.axis] + points->sampled_at + offsets[i],
                 lanes_keep(sets, seeds.along[0]));
    pending &= ~sets;
  }
  return (Triple){{lanes_keep(is_free, seeds.along[0])}};
}

// The seed of a lack goes to the samples of its smallest term. `step` leads to the one ahead.
NEAP_INLINE void lack_back(const NeapMappingAdjoint *job, int64_t at, int64_t step, NeapVector seed) {
  const float *samples = job->mapping.sampled->first[job->mapping.axis] + at;
  float *gradient = job->by_sampled->first[job->mapping.axis] + at;
  NeapVector behind = neap_load(samples - step), own = neap_load(samples), ahead = neap_load(samples + step);
  NeapIntVector lacks = lack(behind, own, ahead, job->mapping.allowed) != 0;
  if (!lanes_equal(lacks, -1)) return;
  NeapVector near = lanes_abs(ahead + own), far = lanes_abs(ahead + behind);
  NeapIntVector is_own = lanes_abs(own) <= lanes_min(near, far), is_near = near <= far;
  NeapVector by_own = lanes_keep(lacks & is_own, seed), by_ahead = lanes_keep(lacks & ~is_own, seed);
  lanes_add_to(gradient - step, lanes_keep(~is_near, by_ahead));
  lanes_add_to(gradient, lanes_keep(is_near, by_ahead) - by_own);
  lanes_add_to(gradient + step, by_ahead);
}

static Triple fill_back(const NeapMappingAdjoint *job, const Points *points, Triple map, Triple seeds) {
  (void)map;
  for (int side = 0; side < 2 * points->grid->dim; side++) {
    int64_t step = (side % 2 * 2 - 1) * points->sampled->stride[side / 2];
    lack_back(job, points->sampled_at, step, GIVEN * seeds.along[0]);
    lack_back(job, points->sampled_at + step, -step, -GIVEN * seeds.along[0]);
  }
  return seeds;
}

typedef Triple Step(const NeapMappingAdjoint *job, const Points *points, Triple map, Triple seed);

static void map_back(const NeapMappingAdjoint *job, int64_t begin, int64_t end, Step *step) {
  const NeapLattice *lattice = &job->mapping.lattice;
  const NeapGrid *grid = lattice->grid;
  NEAP_FOR_ROWS(row, lattice, begin, end) {
    for (int x = 0; x < lattice->count[0]; x += NEAP_LANES) {
      Points points = points_at(lattice, grid, job->mapping.sampled, row, x);
      Triple seed = {0};
      for (int c = 0; c < job->seed_count; c++)
        seed.along[c] = lanes_keep(LANE_NUMBERS + x < lattice->count[0],
                                   neap_load(job->seed + c * grid->size + points.at));
      Triple by_map = step(job, &points, map_at(&job->mapping, &points, grid->dim), seed);
      for (int c = 0; c < job->local_count; c++)
        lanes_add_to(job->by_local + c * grid->size + points.at, by_map.along[c]);
    }
  }
}

static void march(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  map_back(context, begin, end, march_back);
}

static void compose(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  map_back(context, begin, end, compose_back);
}

static void pull(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  map_back(context, begin, end, pull_back);
}

static void limit(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  map_back(context, begin, end, limit_back);
}

static void fill(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  map_back(context, begin, end, fill_back);
}

const NeapMapKernels NEAP_KERNELS(neap_flow_map_adjoint_kernels) = {march, compose, pull, limit, fill};
