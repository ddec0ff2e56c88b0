// The kernels of ../flow_map.c. As in advect.c, the lanes that are displaced by the same whole number of
// cells are served together, by plain loads.

#include "grid/kernels.h"
#include "grid/kernels/lanes.h"

// A vector of samples along a row.
typedef struct {
  NeapVector index[3];
  float centring[3]; // 1/2 along an axis where they lie at cell centres
  const NeapGrid *grid;
  const NeapExtended *sampled;
  int64_t at, sampled_at; // in the grid's layout, and in the extended one
  LaneSet lanes;          // those before the end of the row
} Points;

typedef struct {
  NeapVector along[3];
} Triple;

// Lagrange's weights of the samples at -1, 0, 1 and 2, or with two taps of those at 0 and 1.
NEAP_INLINE void weigh(NeapVector weights[4], NeapVector f, int taps) {
  if (taps == 2) {
    weights[0] = 1 - f;
    weights[1] = f;
    return;
  }
  NeapVector inner = f * (f - 1) * (1 / 6.0F), outer = (f + 1) * (f - 2) * 0.5F;
  weights[0] = inner * (2 - f);
  weights[1] = outer * (f - 1);
  weights[2] = outer * -f;
  weights[3] = inner * (f + 1);
}

NEAP_INLINE NeapVector weighted_sum(const float *lowest, const int64_t stride[3], NeapVector weights[3][4],
                                    int dim, int taps) {
  NeapVector sum = {0};
  int planes = dim == 3 ? taps : 1;
#pragma GCC unroll 4
  for (int z = 0; z < planes; z++) {
    NeapVector plane = {0};
#pragma GCC unroll 4
    for (int y = 0; y < taps; y++) {
      const float *row = lowest + y * stride[1] + z * stride[2];
      NeapVector line = weights[0][0] * neap_load(row);
#pragma GCC unroll 4
      for (int x = 1; x < taps; x++) line += weights[0][x] * neap_load(row + x);
      plane = y == 0 ? weights[1][0] * line : plane + weights[1][y] * line;
    }
    sum = dim == 3 ? sum + weights[2][z] * plane : plane;
  }
  return sum;
}

// Interpolates `count` components of the sampled field that share a staggering, at displaced points. A
// position outside the box, or a NaN, is brought to its side.
NEAP_INLINE void sample(NeapVector *values, const Points *points, int first, int count, unsigned staggered,
                        const Triple *displacement, int dim, int taps) {
  const int64_t *stride = points->sampled->stride;
  NeapVector weights[3][4];
  NeapIntVector offsets = {0};
#pragma GCC unroll 3
  for (int axis = 0; axis < dim; axis++) {
    float cells = (float)points->grid->cells[axis];
    NeapVector low = -points->index[axis], shift = displacement->along[axis] + points->centring[axis];
    if (neap_is_periodic(points->grid, axis)) shift = lanes_wrap(shift, low, cells);
    shift = lanes_min(lanes_max(shift, low), low + cells) - (staggered >> axis & 1 ? 0 : 0.5F);
    NeapVector whole = lanes_min(lanes_floor(shift), low + (cells - 1));
    weigh(weights[axis], shift - whole, taps);
    offsets +=
        (__builtin_convertvector(whole, NeapIntVector) - (taps / 2 - 1)) * (int32_t)(axis ? stride[axis] : 1);
  }
#pragma GCC unroll 3
  for (int c = 0; c < count; c++) values[c] = neap_splat(0);
  for (LaneSet pending = points->lanes; pending;) {
    int32_t offset = offsets[__builtin_ctz(pending)];
#pragma GCC unroll 1
    for (int c = 0; c < count; c++) {
      const float *lowest = points->sampled->first[first + c] + points->sampled_at + offset;
      values[c] = neap_blend(offsets == offset, weighted_sum(lowest, stride, weights, dim, taps), values[c]);
    }
    pending &= ~lanes_equal(offsets, offset);
  }
}

NEAP_INLINE Triple march_points(const NeapMapping *mapping, const Points *points, Triple start, int dim) {
  static const float REACH[] = {0.5F, 0.5F, 1, 0}, SHARE[] = {1 / 6.0F, 1 / 3.0F, 1 / 3.0F, 1 / 6.0F};
  Triple trial = start, end = start;
#pragma GCC unroll 1
  for (int stage = 0; stage < 4; stage++) {
    NeapVector velocity[3];
#pragma GCC unroll 3
    for (int axis = 0; axis < dim; axis++)
      sample(&velocity[axis], points, axis, 1, 1U << axis, &trial, dim, dim == 2 ? 4 : 2);
#pragma GCC unroll 3
    for (int axis = 0; axis < dim; axis++) {
      trial.along[axis] = start.along[axis] + REACH[stage] * mapping->cells_per_speed * velocity[axis];
      end.along[axis] += SHARE[stage] * mapping->cells_per_speed * velocity[axis];
    }
  }
  return end;
}

NEAP_INLINE Triple compose_points(const Points *points, Triple first, int dim) {
  Triple sum;
  sample(sum.along, points, 0, dim, dim == 2 ? 3 : 0, &first, dim, 4);
#pragma GCC unroll 3
  for (int axis = 0; axis < dim; axis++) sum.along[axis] += first.along[axis];
  return sum;
}

// Most of a flow is hardly deformed. A component that counts for less than this is interpolated linearly.
static const float SLIGHT = 0.02F;

NEAP_INLINE NeapVector pull_points(const NeapMapping *mapping, const Points *points, Triple map, int dim) {
  NeapVector value = {0}, sum = {0};
  if (dim == 2) {
    sample(&value, points, 0, 1, 3, &map, 2, 4);
    return value;
  }
  Triple middle, line;
#pragma GCC unroll 3
  for (int c = 0; c < 3; c++) {
    const float *at = mapping->wide_map->first[c] + points->sampled_at;
    int64_t stride = mapping->wide_map->stride[mapping->axis];
    NeapVector near[] = {neap_load(at - stride), neap_load(at)},
               far[] = {neap_load(at - 2 * stride), neap_load(at + stride)};
    middle.along[c] = (9 * (near[0] + near[1]) - (far[0] + far[1])) * (1 / 16.0F);
    line.along[c] =
        (27 * (near[1] - near[0]) - (far[1] - far[0])) * (1 / 24.0F) + (c == mapping->axis ? 1.0F : 0.0F);
  }
#pragma GCC unroll 1
  for (int c = 0; c < 3; c++) {
    NeapIntVector slight = lanes_abs(line.along[c]) < SLIGHT;
    Points some = *points;
    NeapVector rough = {0};
    some.lanes = points->lanes & lanes_equal(slight, -1);
    if (some.lanes) sample(&rough, &some, c, 1, 1U << c, &middle, 3, 2);
    some.lanes ^= points->lanes;
    if (some.lanes) sample(&value, &some, c, 1, 1U << c, &middle, 3, 4);
    sum += neap_blend(slight, rough, value) * line.along[c];
  }
  return sum;
}

typedef enum { MARCH, COMPOSE, PULL } Operation;

NEAP_INLINE void map_rows(const NeapMapping *shared, int64_t begin, int64_t end, Operation operation,
                          int dim) {
  const NeapMapping mapping = *shared;
  const NeapGrid grid = *mapping.lattice.grid;
  const NeapExtended sampled = *mapping.sampled;
  NEAP_FOR_ROWS(row, &mapping.lattice, begin, end) {
    Points points = {.index = {__builtin_convertvector(LANE_NUMBERS, NeapVector),
                               neap_splat((float)row.index[1]), neap_splat((float)row.index[2])},
                     .centring = {neap_is_staggered(&mapping.lattice, 0) ? 0 : 0.5F,
                                  neap_is_staggered(&mapping.lattice, 1) ? 0 : 0.5F,
                                  neap_is_staggered(&mapping.lattice, 2) ? 0 : 0.5F},
                     .grid = &grid,
                     .sampled = &sampled};
    for (int x = 0; x < mapping.lattice.count[0]; x += NEAP_LANES, points.index[0] += NEAP_LANES) {
      points.at = row.offset + x;
      points.sampled_at = x + row.index[1] * sampled.stride[1] + row.index[2] * sampled.stride[2];
      points.lanes = lanes_first(mapping.lattice.count[0] - x);
      Triple map = {0};
      for (int axis = 0; axis < dim && mapping.map; axis++)
        map.along[axis] = neap_load(mapping.map + axis * grid.size + points.at);
      if (operation == PULL) {
        neap_store(mapping.result + points.at, pull_points(&mapping, &points, map, dim));
        continue;
      }
      Triple result =
          operation == MARCH ? march_points(&mapping, &points, map, dim) : compose_points(&points, map, dim);
      for (int axis = 0; axis < dim; axis++)
        neap_store(mapping.result + axis * grid.size + points.at, result.along[axis]);
    }
  }
}

NEAP_INLINE void run(const NeapMapping *mapping, int64_t begin, int64_t end, Operation operation) {
  if (mapping->lattice.grid->dim == 2)
    map_rows(mapping, begin, end, operation, 2);
  else
    map_rows(mapping, begin, end, operation, 3);
}

static void march(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  run(context, begin, end, MARCH);
}

static void compose(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  run(context, begin, end, COMPOSE);
}

static void pull(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  run(context, begin, end, PULL);
}

static void limit(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapMapping *mapping = context;
  const int64_t *stride = mapping->sampled->stride;
  NEAP_FOR_ROWS(row, &mapping->lattice, begin, end) {
    const float *bounds =
        mapping->sampled->first[mapping->axis] + row.index[1] * stride[1] + row.index[2] * stride[2];
    for (int x = 0; x < mapping->lattice.count[0]; x += NEAP_LANES) {
      NeapVector low = neap_load(bounds + x), high = low,
                 value = neap_load(mapping->lattice.like + row.offset + x);
      for (int side = 0; side < 2 * mapping->lattice.grid->dim; side++) {
        NeapVector neighbour = neap_load(bounds + x + (side % 2 * 2 - 1) * stride[side / 2]);
        low = lanes_min(low, neighbour);
        high = lanes_max(high, neighbour);
      }
      neap_store(mapping->result + row.offset + x, lanes_min(high, lanes_max(low, value)));
    }
  }
}

const NeapMapKernels NEAP_KERNELS(neap_flow_map_kernels) = {march, compose, pull, limit};
