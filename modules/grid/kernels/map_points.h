// Interpolating at the points of a flow map, for its kernels and their adjoints. As in trace.h, the lanes
// that are displaced by the same whole number of cells are served together, by plain loads.
#pragma once

#include "core/vectors.h"
#include "grid/kernels.h"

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

// Where displaced points lie among the samples of a component.
typedef struct {
  NeapIntVector offsets; // to the lowest tap
  NeapVector fraction[3];
  NeapIntVector is_free[3]; // whether no side stopped them
} Place;

// A position outside the box, or a NaN, is brought to its side.
NEAP_INLINE Place locate(const Points *points, unsigned staggered, const Triple *displacement, int dim,
                         int taps) {
  Place place = {.offsets = {0}};
#pragma GCC unroll 3
  for (int axis = 0; axis < dim; axis++) {
    float cells = (float)points->grid->cells[axis];
    NeapVector low = -points->index[axis], wanted = displacement->along[axis] + points->centring[axis];
    if (neap_is_periodic(points->grid, axis)) wanted = lanes_wrap(wanted, low, cells);
    NeapVector shift = lanes_min(lanes_max(wanted, low), low + cells);
    place.is_free[axis] = shift == wanted;
    shift -= staggered >> axis & 1 ? 0 : 0.5F;
    NeapVector whole = lanes_min(lanes_floor(shift), low + (cells - 1));
    place.fraction[axis] = shift - whole;
    place.offsets += (__builtin_convertvector(whole, NeapIntVector) - (taps / 2 - 1)) *
                     (int32_t)(axis ? points->sampled->stride[axis] : 1);
  }
  return place;
}

// Interpolates `count` components of the sampled field that share a staggering, at displaced points.
NEAP_INLINE void sample(NeapVector *values, const Points *points, int first, int count, unsigned staggered,
                        const Triple *displacement, int dim, int taps) {
  Place place = locate(points, staggered, displacement, dim, taps);
  NeapVector weights[3][4];
#pragma GCC unroll 3
  for (int axis = 0; axis < dim; axis++) weigh(weights[axis], place.fraction[axis], taps);
#pragma GCC unroll 3
  for (int c = 0; c < count; c++) values[c] = neap_splat(0);
  for (LaneSet pending = points->lanes; pending;) {
    int32_t offset = place.offsets[__builtin_ctz(pending)];
#pragma GCC unroll 1
    for (int c = 0; c < count; c++) {
      const float *lowest = points->sampled->first[first + c] + points->sampled_at + offset;
      values[c] = neap_blend(place.offsets == offset,
                             weighted_sum(lowest, points->sampled->stride, weights, dim, taps), values[c]);
    }
    pending &= ~lanes_equal(place.offsets, offset);
  }
}

// The classical Runge-Kutta method: how far each stage's velocity takes the next, and its share of the step.
static const float REACH[] = {0.5F, 0.5F, 1, 0}, SHARE[] = {1 / 6.0F, 1 / 3.0F, 1 / 3.0F, 1 / 6.0F};

// Most of a flow is hardly deformed. A component that counts for less than this is interpolated linearly.
static const float SLIGHT = 0.02F;

// In 3D, the map at faces, and the line that it makes of a unit step across them.
NEAP_INLINE void map_at_faces(Triple *middle, Triple *line, const NeapMapping *mapping,
                              const Points *points) {
#pragma GCC unroll 3
  for (int c = 0; c < 3; c++) {
    const float *at = mapping->wide_map->first[c] + points->sampled_at;
    int64_t stride = mapping->wide_map->stride[mapping->axis];
    NeapVector near[] = {neap_load(at - stride), neap_load(at)},
               far[] = {neap_load(at - 2 * stride), neap_load(at + stride)};
    middle->along[c] = (9 * (near[0] + near[1]) - (far[0] + far[1])) * (1 / 16.0F);
    line->along[c] =
        (27 * (near[1] - near[0]) - (far[1] - far[0])) * (1 / 24.0F) + (c == mapping->axis ? 1.0F : 0.0F);
  }
}

// What a sample lacks beside the one ahead of it in a line: the smallest of three terms if their signs agree,
// and otherwise nothing. They ask that the two have opposite signs, that the one ahead is the stronger, and
// that it outweighs the one behind, as it never does where the line is straight.
NEAP_INLINE NeapVector lack(NeapVector behind, NeapVector own, NeapVector ahead, float allowed) {
  NeapVector low = lanes_min(-own, lanes_min(ahead + own, ahead + behind)),
             high = lanes_max(-own, lanes_max(ahead + own, ahead + behind));
  return lanes_max(low - allowed, neap_splat(0)) + lanes_min(high + allowed, neap_splat(0));
}

// The share of it that a neighbour gives. With no more, six of them cannot raise the largest magnitude.
static const float GIVEN = 0.5F;

// The vector that starts at `x` in a row. The grid and the sampled field are the caller's copies.
NEAP_INLINE Points points_at(const NeapLattice *lattice, const NeapGrid *grid, const NeapExtended *sampled,
                             NeapRow row, int x) {
  return (Points){.index = {__builtin_convertvector(LANE_NUMBERS + x, NeapVector),
                            neap_splat((float)row.index[1]), neap_splat((float)row.index[2])},
                  .centring = {neap_is_staggered(lattice, 0) ? 0 : 0.5F,
                               neap_is_staggered(lattice, 1) ? 0 : 0.5F,
                               neap_is_staggered(lattice, 2) ? 0 : 0.5F},
                  .grid = grid,
                  .sampled = sampled,
                  .at = row.offset + x,
                  .sampled_at = x + row.index[1] * sampled->stride[1] + row.index[2] * sampled->stride[2],
                  .lanes = lanes_first(lattice->count[0] - x)};
}

NEAP_INLINE Triple map_at(const NeapMapping *mapping, const Points *points, int dim) {
  Triple map = {0};
  for (int axis = 0; axis < dim && mapping->map; axis++)
    map.along[axis] = neap_load(mapping->map + axis * points->grid->size + points->at);
  return map;
}
