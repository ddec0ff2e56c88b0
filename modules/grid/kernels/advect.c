// The passes of advection, whose equations are in ../advect.c.

#include "grid/kernels/trace.h"

typedef enum { CARRY, PREDICT, CORRECT } Pass;

NEAP_INLINE NeapVector deviation_of(NeapVector corners[8], NeapVector value, const Ends *ends, int dim) {
#pragma GCC unroll 8
  for (int c = 0; c < 1 << dim; c++) corners[c] = lanes_abs(corners[c] - value);
  return interpolate(corners, ends->fraction, dim);
}

NEAP_INLINE NeapVector corrected(const NeapTrace *trace, int64_t at, NeapVector returned,
                                 NeapVector overshoot) {
  NeapVector change = correction_share(overshoot) * (neap_load(trace->source + at) - returned);
  NeapVector limit = neap_load(trace->limit + at);
  return neap_load(trace->prediction + at) + lanes_min(limit, lanes_max(-limit, change));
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
      Ends ends = follow(&trace, &grid, &room, at, scale, dim, staggered, false);
      room.low[0] -= NEAP_LANES;
      room.high[0] -= NEAP_LANES;
      NeapVector corners[8];
      load_corners(corners, from + at, &grid, ends.offset, at == stop ? tail : lanes_first(NEAP_LANES), dim);
      NeapVector value = interpolate(corners, ends.fraction, dim);
      if (pass == PREDICT)
        neap_store(trace.limit + at, trace.allowance * deviation_of(corners, value, &ends, dim));
      if (pass == CORRECT) value = corrected(&trace, at, value, ends.overshoot);
      neap_store((pass == PREDICT ? trace.prediction : trace.result) + at, value);
    }
  }
}

// Calls rows(..., dim, staggered) with constants.
#define FOR_LATTICE(lattice, rows, ...)                                                                      \
  switch ((lattice).staggered + ((lattice).grid->dim == 3 ? 8 : 0)) {                                        \
  case 0: rows(__VA_ARGS__, 2, 0); break;                                                                    \
  case 1: rows(__VA_ARGS__, 2, 1); break;                                                                    \
  case 2: rows(__VA_ARGS__, 2, 2); break;                                                                    \
  case 3: rows(__VA_ARGS__, 2, 3); break;                                                                    \
  case 8: rows(__VA_ARGS__, 3, 0); break;                                                                    \
  case 9: rows(__VA_ARGS__, 3, 1); break;                                                                    \
  case 10: rows(__VA_ARGS__, 3, 2); break;                                                                   \
  case 12: rows(__VA_ARGS__, 3, 4); break;                                                                   \
  default: rows(__VA_ARGS__, 3, (lattice).staggered);                                                        \
  }

static void carry(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapTrace *trace = context;
  FOR_LATTICE(trace->lattice, trace_rows, trace, begin, end, CARRY)
}

static void predict(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapTrace *trace = context;
  FOR_LATTICE(trace->lattice, trace_rows, trace, begin, end, PREDICT)
}

static void correct(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapTrace *trace = context;
  FOR_LATTICE(trace->lattice, trace_rows, trace, begin, end, CORRECT)
}

const NeapAdvectKernels NEAP_KERNELS(neap_advect_kernels) = {carry, predict, correct};
