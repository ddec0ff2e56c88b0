// The passes of advection, whose equations are in ../advect.c.
//
// A trace is kept as a displacement from its own sample, so its precision does not depend on the grid's size.
// The velocity is smooth, so most lanes of a vector are displaced by the same whole number of cells, and
// plain loads at that offset fetch the corners of all of them. That takes far fewer loads than gathering lane
// by lane.

#include "grid/kernels.h"
#include "grid/kernels/lanes.h"

typedef enum { CARRY, PREDICT, CORRECT } Pass;

// The correction fades out as its trace overshoots the reach by this many cells. Cutting it off at once would
// let rounding decide the order of accuracy beside an open side.
static const float FADE = 1.0F / 16;

// A corrected value that leaves its range goes back towards the prediction by this many times its excess.
static const float RETREAT = 8;

// How far each lane's trace may go along each axis, in cells.
typedef struct {
  NeapVector low[3], high[3];
} Room;

// Where the lanes' traces end.
typedef struct {
  NeapIntVector offset;   // from each lane's own sample to the lowest corner of the cell that it ends in
  NeapVector fraction[3]; // within that cell
  NeapVector overshoot;   // how far the reach cut it short
} Ends;

NEAP_INLINE Room room_at(const NeapTrace *trace, NeapRow row, int dim) {
  Room room;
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

// The clamps turn a NaN into the low end of the reach, so no velocity can lead outside the field.
NEAP_INLINE Ends follow(const NeapTrace *trace, const NeapGrid *grid, const Room *room, int64_t at,
                        float scale, int dim, unsigned staggered) {
  Ends ends;
#pragma GCC unroll 3
  for (int axis = 0; axis < dim; axis++) {
    NeapVector wanted = velocity_at(trace, grid, at, axis, staggered, scale);
    if (neap_is_periodic(grid, axis)) wanted = lanes_wrap(wanted, room->low[axis], (float)grid->cells[axis]);
    NeapVector shift = lanes_min(lanes_max(wanted, room->low[axis]), room->high[axis]);
    NeapVector whole = lanes_min(lanes_floor(shift), room->high[axis] - 1);
    NeapIntVector cells = __builtin_convertvector(whole, NeapIntVector);
    NeapVector overshoot = lanes_abs(wanted - shift);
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

// Overwrites the corners.
NEAP_INLINE NeapVector interpolate(NeapVector corners[8], const NeapVector fraction[3], int dim) {
#pragma GCC unroll 3
  for (int axis = 0; axis < dim; axis++)
#pragma GCC unroll 4
    for (int64_t c = 0; c < 1 << (dim - 1 - axis); c++)
      corners[c] = corners[2 * c] + fraction[axis] * (corners[2 * c + 1] - corners[2 * c]);
  return corners[0];
}

NEAP_INLINE void store_range(const NeapTrace *trace, int64_t at, const NeapVector corners[8], int dim) {
  NeapVector lowest = corners[0], highest = corners[0];
#pragma GCC unroll 8
  for (int c = 1; c < 1 << dim; c++) {
    lowest = lanes_min(lowest, corners[c]);
    highest = lanes_max(highest, corners[c]);
  }
  neap_store(trace->lowest + at, lowest);
  neap_store(trace->result + at, highest);
}

NEAP_INLINE NeapVector corrected(const NeapTrace *trace, int64_t at, NeapVector returned,
                                 NeapVector overshoot) {
  NeapVector share = lanes_max(0.5F - overshoot * (0.5F / FADE), neap_splat(0));
  NeapVector prediction = neap_load(trace->prediction + at);
  NeapVector value = prediction + share * (neap_load(trace->source + at) - returned);
  NeapVector clamped =
      lanes_min(neap_load(trace->result + at), lanes_max(neap_load(trace->lowest + at), value));
  NeapVector retreat = clamped - RETREAT * (value - clamped);
  return lanes_min(lanes_max(prediction, clamped), lanes_max(lanes_min(prediction, clamped), retreat));
}

NEAP_INLINE void trace_rows(const NeapTrace *shared, int64_t begin, int64_t end, Pass pass, int dim,
                            unsigned staggered) {
  // Copies, which the compiler knows that no store changes.
  const NeapGrid grid = *shared->lattice.grid;
  const NeapTrace trace = *shared;
  const float *from = pass == CORRECT ? trace.prediction : trace.source;
  float scale = pass == CORRECT ? trace.cells_per_speed : -trace.cells_per_speed;
  int count = trace.lattice.count[0], last = (count - 1) / NEAP_LANES * NEAP_LANES;
  LaneSet tail = lanes_first(count - last);
  NEAP_FOR_ROWS(row, &trace.lattice, begin, end) {
    Room room = room_at(&trace, row, dim);
    for (int64_t at = row.offset, stop = at + last; at <= stop; at += NEAP_LANES) {
      Ends ends = follow(&trace, &grid, &room, at, scale, dim, staggered);
      room.low[0] -= NEAP_LANES;
      room.high[0] -= NEAP_LANES;
      NeapVector corners[8];
      load_corners(corners, from + at, &grid, ends.offset, at == stop ? tail : lanes_first(NEAP_LANES), dim);
      if (pass == PREDICT) store_range(&trace, at, corners, dim);
      NeapVector value = interpolate(corners, ends.fraction, dim);
      if (pass == CORRECT) value = corrected(&trace, at, value, ends.overshoot);
      neap_store((pass == PREDICT ? trace.prediction : trace.result) + at, value);
    }
  }
}

NEAP_INLINE void trace_in(const NeapTrace *trace, int64_t begin, int64_t end, Pass pass, int dim) {
  switch (trace->lattice.staggered) {
  case 0: trace_rows(trace, begin, end, pass, dim, 0); break;
  case 1: trace_rows(trace, begin, end, pass, dim, 1); break;
  case 2: trace_rows(trace, begin, end, pass, dim, 2); break;
  case 4: trace_rows(trace, begin, end, pass, 3, 4); break;
  default: trace_rows(trace, begin, end, pass, dim, dim == 2 ? 3 : trace->lattice.staggered);
  }
}

NEAP_INLINE void run(const NeapTrace *trace, int64_t begin, int64_t end, Pass pass) {
  if (trace->lattice.grid->dim == 2)
    trace_in(trace, begin, end, pass, 2);
  else
    trace_in(trace, begin, end, pass, 3);
}

static void carry(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  run(context, begin, end, CARRY);
}

static void predict(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  run(context, begin, end, PREDICT);
}

static void correct(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  run(context, begin, end, CORRECT);
}

const NeapAdvectKernels NEAP_KERNELS(neap_advect_kernels) = {carry, predict, correct};
