// The passes of advect.c, backwards.
//
// Linear interpolation has a kink at each sample, and a fluid at rest has all its traces there. So where a
// trace ends on a sample, its slope is the mean of those on either side, as a central difference finds it.

#include "grid/kernels/trace.h"

// Of the interpolant, along each axis.
NEAP_INLINE void find_slopes(NeapVector slopes[3], const NeapVector corners[8], const NeapVector fraction[3],
                             int dim) {
#pragma GCC unroll 3
  for (int axis = 0; axis < dim; axis++) {
    NeapVector rises[8] = {0}, across[3] = {fraction[axis == 0], fraction[dim == 2 ? 0 : axis == 2 ? 1 : 2]};
#pragma GCC unroll 4
    for (int c = 0; c < 1 << (dim - 1); c++) {
      int low = (c >> axis << (axis + 1)) | (c & ((1 << axis) - 1));
      rises[c] = corners[low + (1 << axis)] - corners[low];
    }
    slopes[axis] = interpolate(rises, across, dim - 1);
  }
}

// Adds each corner's seed, times its weight, to the samples that it was loaded from.
NEAP_INLINE void add_to_corners(float *gradient, NeapVector seeds[8], const NeapGrid *grid, const Ends *ends,
                                LaneSet pending, int dim) {
#pragma GCC unroll 8
  for (int c = 0; c < 1 << dim; c++)
#pragma GCC unroll 3
    for (int axis = 0; axis < dim; axis++)
      seeds[c] *= c >> axis & 1 ? ends->fraction[axis] : 1 - ends->fraction[axis];
#pragma GCC unroll 1
  while (pending) {
    int32_t offset = ends->offset[__builtin_ctz(pending)];
#pragma GCC unroll 8
    for (int c = 0; c < 1 << dim; c++) {
      // Corners that overlap come far apart, since a load that overlaps a recent store stalls.
      int corner = (c << 1 | c >> (dim - 1)) & ((1 << dim) - 1);
      lanes_add_to(gradient + offset + corner_offset(grid, corner),
                   lanes_keep(ends->offset == offset, seeds[corner]));
    }
    pending &= ~lanes_equal(ends->offset, offset);
  }
}

// A vector of traces, with the corners that they end among.
typedef struct {
  Room room;
  Ends ends;
  NeapVector corners[8];
  const NeapTrace *trace;
  const NeapGrid *grid;
  const float *from;
  int64_t at;
  float scale;
  LaneSet lanes;
} Traces;

static __attribute__((noinline)) void leaning_slopes(NeapVector slopes[3], const Traces *t) {
  int dim = t->grid->dim == 2 ? 2 : 3;
  NeapVector corners[8] = {0};
  Ends ends = follow(t->trace, t->grid, &t->room, t->at, t->scale, dim, t->trace->lattice.staggered, true);
  load_corners(corners, t->from + t->at, t->grid, ends.offset, t->lanes, dim);
  find_slopes(slopes, corners, ends.fraction, dim);
}

// The slopes that the velocity acts through: none where the reach stopped the trace.
NEAP_INLINE void trace_slopes(NeapVector slopes[3], const Traces *t, NeapVector seed, int dim) {
  find_slopes(slopes, t->corners, t->ends.fraction, dim);
  NeapIntVector on_sample = {0}, seeded = seed != 0;
#pragma GCC unroll 3
  for (int axis = 0; axis < dim; axis++) on_sample |= t->ends.fraction[axis] == 0;
  if (lanes_equal(on_sample & seeded, -1)) {
    NeapVector others[3];
    Traces copy = *t;
    leaning_slopes(others, &copy);
#pragma GCC unroll 3
    for (int axis = 0; axis < dim; axis++) slopes[axis] = 0.5F * (slopes[axis] + others[axis]);
  }
#pragma GCC unroll 3
  for (int axis = 0; axis < dim; axis++) slopes[axis] = lanes_keep(t->ends.cut[axis] == 0, slopes[axis]);
}

NEAP_INLINE void correct_back(const NeapTraceAdjoint *back, const Traces *t, NeapVector seed, int dim) {
  int64_t at = t->at;
  NeapVector error = neap_load(back->trace.source + at) - interpolate(t->corners, t->ends.fraction, dim);
  NeapVector share = correction_share(t->ends.overshoot), change = share * error;
  NeapIntVector is_limited = lanes_abs(change) > neap_load(back->trace.limit + at);
  neap_store(back->by_limit + at, lanes_keep(is_limited, lanes_signed(seed, change)));
  NeapVector by_change = lanes_keep(~is_limited, seed), by_error = share * by_change, slopes[3], seeds[8];
  NeapVector by_overshoot = lanes_keep(share > 0, by_change * error * (-0.5F / FADE));
  lanes_add_to(back->by_source + at, by_error);
  trace_slopes(slopes, t, by_error, dim);
#pragma GCC unroll 3
  for (int axis = 0; axis < dim; axis++)
    neap_store(back->by_shift + axis * t->grid->size + at,
               lanes_signed(by_overshoot, t->ends.cut[axis]) - by_error * slopes[axis]);
#pragma GCC unroll 8
  for (int c = 0; c < 1 << dim; c++) seeds[c] = -by_error;
  add_to_corners(back->by_prediction + at, seeds, t->grid, &t->ends, t->lanes, dim);
}

NEAP_INLINE void predict_back(const NeapTraceAdjoint *back, const Traces *t, NeapVector seed,
                              NeapIntVector inside, int dim) {
  NeapVector seeds[8] = {0}, slopes[3], shifts[3] = {0};
  NeapVector by_limit = back->by_limit
                            ? lanes_keep(inside, back->trace.allowance * neap_load(back->by_limit + t->at))
                            : neap_splat(0);
  if (lanes_equal(by_limit != 0, -1)) {
    NeapVector value = interpolate(t->corners, t->ends.fraction, dim), deviations[8];
#pragma GCC unroll 8
    for (int c = 0; c < 1 << dim; c++) {
      seeds[c] = lanes_signed(by_limit, t->corners[c] - value);
      deviations[c] = by_limit * lanes_abs(t->corners[c] - value);
    }
    seed -= interpolate(seeds, t->ends.fraction, dim);
    find_slopes(shifts, deviations, t->ends.fraction, dim);
  }
  trace_slopes(slopes, t, seed, dim);
#pragma GCC unroll 3
  for (int axis = 0; axis < dim; axis++) {
    float *by_shift = back->by_shift + axis * t->grid->size + t->at;
    NeapVector own = seed * slopes[axis] + lanes_keep(t->ends.cut[axis] == 0, shifts[axis]);
    neap_store(by_shift, back->by_limit ? neap_load(by_shift) - own : -own);
  }
#pragma GCC unroll 8
  for (int c = 0; c < 1 << dim; c++) seeds[c] += seed;
  add_to_corners(back->by_source + t->at, seeds, t->grid, &t->ends, t->lanes, dim);
}

NEAP_INLINE void trace_back(const NeapTraceAdjoint *shared, int64_t begin, int64_t end, bool corrects,
                            int dim, unsigned staggered) {
  const NeapGrid grid = *shared->trace.lattice.grid;
  const NeapTraceAdjoint back = *shared;
  Traces t = {.trace = &shared->trace,
              .grid = &grid,
              .from = corrects ? back.trace.prediction : back.trace.source,
              .scale = corrects ? back.trace.cells_per_speed : -back.trace.cells_per_speed};
  int count = back.trace.lattice.count[0];
  NEAP_FOR_ROWS(row, &back.trace.lattice, begin, end) {
    t.room = room_at(&back.trace, row, dim);
    for (int x = 0; x < count; x += NEAP_LANES) {
      t.at = row.offset + x;
      t.lanes = lanes_first(count - x);
      t.ends = follow(&back.trace, &grid, &t.room, t.at, t.scale, dim, staggered, false);
      load_corners(t.corners, t.from + t.at, &grid, t.ends.offset, t.lanes, dim);
      NeapIntVector inside = LANE_NUMBERS + x < count;
      NeapVector seed = lanes_keep(inside, neap_load(back.seed + t.at));
      if (corrects)
        correct_back(&back, &t, seed, dim);
      else
        predict_back(&back, &t, seed, inside, dim);
      t.room.low[0] -= NEAP_LANES;
      t.room.high[0] -= NEAP_LANES;
    }
  }
}

// The staggering is not worth a copy of these for each of its values.
static void predict(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapLattice *lattice = &((const NeapTraceAdjoint *)context)->trace.lattice;
  if (lattice->grid->dim == 2)
    trace_back(context, begin, end, false, 2, lattice->staggered);
  else
    trace_back(context, begin, end, false, 3, lattice->staggered);
}

static void correct(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapLattice *lattice = &((const NeapTraceAdjoint *)context)->trace.lattice;
  if (lattice->grid->dim == 2)
    trace_back(context, begin, end, true, 2, lattice->staggered);
  else
    trace_back(context, begin, end, true, 3, lattice->staggered);
}

const NeapAdvectAdjointKernels NEAP_KERNELS(neap_advect_adjoint_kernels) = {predict, correct};
