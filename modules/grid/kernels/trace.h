// Following traces and interpolating where they end, for advection and its adjoint.
//
// A trace is kept as a displacement from its own sample, so its precision does not depend on the grid's size.
// The velocity is smooth, so most lanes of a vector are displaced by the same whole number of cells, and
// plain loads at that offset fetch the corners of all of them. That takes far fewer loads than gathering lane
// by lane.
#pragma once

#include "core/vectors.h"
#include "grid/kernels.h"

// The correction fades out as its trace overshoots the reach by this many cells. Cutting it off at once would
// let rounding decide the order of accuracy beside an open side.
static const float FADE = 1.0F / 16;

// How far each lane's trace may go along each axis, in cells.
typedef struct {
  NeapVector low[3], high[3];
} Room;

// Where the lanes' traces end.
typedef struct {
  NeapIntVector offset;   // from each lane's own sample to the lowest corner of the cell that it ends in
  NeapVector fraction[3]; // within that cell
  NeapVector cut[3];      // how far the reach cut it short
  NeapVector overshoot;   // the sum of their magnitudes
} Ends;

NEAP_INLINE Room room_at(const NeapTrace *trace, NeapRow row, int dim) {
  Room room = {0};
#pragma GCC unroll 3
  for (int axis = 0; axis < dim; axis++) {
    NeapVector start =
        axis == 0 ? __builtin_convertvector(LANE_NUMBERS, NeapVector) : neap_splat((float)row.index[axis]);
    room.low[axis] = trace->reach[axis][0] - start;
    room.high[axis] = trace->reach[axis][1] - start;
  }
  return room;
}

// A constant along x, which saves a register.
NEAP_INLINE int64_t stride_of(const NeapGrid *grid, int axis) {
  return axis == 0 ? 1 : grid->stride[axis];
}

// The sum of the samples at `at` and half a cell before it along each of the axes in `across`.
NEAP_INLINE NeapVector sum_across(const float *at, const NeapGrid *grid, unsigned across) {
  if (!across) return neap_load(at);
  int64_t back = stride_of(grid, __builtin_ctz(across));
  NeapVector sum = neap_load(at) + neap_load(at - back);
  if (!(across &= across - 1)) return sum;
  at -= stride_of(grid, __builtin_ctz(across));
  return sum + (neap_load(at) + neap_load(at - back));
}

// A multiple of one component of the velocity, at the samples of a lattice with this staggering.
NEAP_INLINE NeapVector velocity_at(const NeapTrace *trace, const NeapGrid *grid, int64_t at, int axis,
                                   unsigned staggered, float scale) {
  const float *low = trace->velocity + axis * grid->size + at,
              *high = low + (trace->staggered || staggered ? stride_of(grid, axis) : 0);
  unsigned across = staggered & ~(1U << axis);
  scale *= across == 0 ? 1 : across & (across - 1) ? 0.25F : 0.5F;
  if (staggered >> axis & 1) return scale * sum_across(low, grid, across);
  return 0.5F * scale * (sum_across(low, grid, across) + sum_across(high, grid, across));
}

// The clamps turn a NaN into the low end of the reach, so no velocity can lead outside the field. A trace
// that ends on a sample is in the cell above it, or if it `leans` in the one below.
NEAP_INLINE Ends follow(const NeapTrace *trace, const NeapGrid *grid, const Room *room, int64_t at,
                        float scale, int dim, unsigned staggered, bool leans) {
  Ends ends = {0};
#pragma GCC unroll 3
  for (int axis = 0; axis < dim; axis++) {
    NeapVector wanted = velocity_at(trace, grid, at, axis, staggered, scale);
    if (neap_is_periodic(grid, axis)) wanted = lanes_wrap(wanted, room->low[axis], (float)grid->cells[axis]);
    NeapVector shift = lanes_min(lanes_max(wanted, room->low[axis]), room->high[axis]);
    NeapVector whole = lanes_min(lanes_floor(shift), room->high[axis] - 1);
    if (leans) whole = lanes_max(-lanes_floor(-shift) - 1, room->low[axis]);
    NeapIntVector cells = __builtin_convertvector(whole, NeapIntVector);
    ends.cut[axis] = wanted - shift;
    NeapVector overshoot = lanes_abs(ends.cut[axis]);
    ends.fraction[axis] = shift - whole;
    ends.overshoot = axis == 0 ? overshoot : ends.overshoot + overshoot;
    ends.offset = axis == 0 ? cells : ends.offset + cells * (int32_t)grid->stride[axis];
  }
  return ends;
}

NEAP_INLINE int64_t corner_offset(const NeapGrid *grid, int corner) {
  return (corner & 1) + (corner & 2 ? grid->stride[1] : 0) + (corner & 4 ? grid->stride[2] : 0);
}

// Only the `pending` lanes get their own corners; the rest lie past the end of the row.
NEAP_INLINE void load_corners(NeapVector corners[8], const float *samples, const NeapGrid *grid,
                              NeapIntVector offsets, LaneSet pending, int dim) {
  int32_t offset = offsets[0];
  const float *lowest = samples + offset;
#pragma GCC unroll 8
  for (int c = 0; c < 1 << dim; c++) corners[c] = neap_load(lowest + corner_offset(grid, c));
#pragma GCC unroll 1
  while ((pending &= ~lanes_equal(offsets, offset))) {
    offset = offsets[__builtin_ctz(pending)];
    lowest = samples + offset;
#pragma GCC unroll 8
    for (int c = 0; c < 1 << dim; c++)
      corners[c] = lanes_load_where(offsets, offset, lowest + corner_offset(grid, c), corners[c]);
  }
}

NEAP_INLINE NeapVector interpolate(const NeapVector corners[8], const NeapVector fraction[3], int dim) {
  NeapVector folded[4] = {0};
#pragma GCC unroll 3
  for (int axis = 0; axis < dim; axis++) {
    const NeapVector *from = axis == 0 ? corners : folded;
#pragma GCC unroll 4
    for (int64_t c = 0; c < 1 << (dim - 1 - axis); c++)
      folded[c] = from[2 * c] + fraction[axis] * (from[2 * c + 1] - from[2 * c]);
  }
  return folded[0];
}

// The part of the error that the correction takes.
NEAP_INLINE NeapVector correction_share(NeapVector overshoot) {
  return lanes_max(0.5F - overshoot * (0.5F / FADE), neap_splat(0));
}
