// The weighted sums of ../stencil.h, unrolled for each number of taps.

#include "core/vectors.h"
#include "grid/kernels.h"

NEAP_INLINE void sum_run(float *result, const float *const *from, const NeapVector *weights, int taps,
                         int64_t length) {
  for (int64_t x = 0; x < length; x += NEAP_LANES) {
    NeapVector sum = weights[0] * neap_load(from[0] + x);
#pragma GCC unroll 7
    for (int tap = 1; tap < taps; tap++) sum += weights[tap] * neap_load(from[tap] + x);
    neap_store(result + x, sum);
  }
}

NEAP_INLINE void sum_with(const NeapStencil *stencil, int64_t begin, int64_t end, bool by_rows, int taps) {
  const float *from[NEAP_MAX_TAPS];
  NeapVector weights[NEAP_MAX_TAPS];
#pragma GCC unroll 7
  for (int tap = 0; tap < taps; tap++) weights[tap] = neap_splat(stencil->taps[tap].weight);
  if (!by_rows) {
#pragma GCC unroll 7
    for (int tap = 0; tap < taps; tap++) from[tap] = stencil->taps[tap].first + begin * NEAP_ROW_ALIGNMENT;
    sum_run(stencil->result + begin * NEAP_ROW_ALIGNMENT, from, weights, taps,
            (end - begin) * NEAP_ROW_ALIGNMENT);
    return;
  }
  NEAP_FOR_ROWS(row, &stencil->lattice, begin, end) {
#pragma GCC unroll 7
    for (int tap = 0; tap < taps; tap++) {
      NeapTap term = stencil->taps[tap];
      from[tap] = term.first + row.index[1] * term.row_stride + row.index[2] * term.plane_stride;
    }
    sum_run(stencil->result + row.offset, from, weights, taps, stencil->lattice.count[0]);
  }
}

static void sum(const NeapStencil *stencil, int64_t begin, int64_t end, bool by_rows) {
  switch (stencil->tap_count) {
  case 1: sum_with(stencil, begin, end, by_rows, 1); break;
  case 2: sum_with(stencil, begin, end, by_rows, 2); break;
  case 3: sum_with(stencil, begin, end, by_rows, 3); break;
  case 4: sum_with(stencil, begin, end, by_rows, 4); break;
  case 5: sum_with(stencil, begin, end, by_rows, 5); break;
  case 6: sum_with(stencil, begin, end, by_rows, 6); break;
  default: sum_with(stencil, begin, end, by_rows, NEAP_MAX_TAPS);
  }
}

static void sum_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  sum(context, begin, end, true);
}

static void sum_floats(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  sum(context, begin, end, false);
}

// Tap by tap, since a load that overlaps a recent store stalls.
static void spread_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  enum { BATCH = 8 };
  const NeapStencil stencil = *(const NeapStencil *)context;
  int count = stencil.lattice.count[0];
  for (int64_t first = begin; first < end; first += BATCH) {
    for (const NeapTap *tap = stencil.taps; tap < stencil.taps + stencil.tap_count; tap++) {
      float weight = tap->weight;
      NEAP_FOR_ROWS(row, &stencil.lattice, first, neap_min(first + BATCH, end)) {
        const float *restrict from = stencil.result + row.offset;
        float *restrict to =
            (float *)tap->first + row.index[1] * tap->row_stride + row.index[2] * tap->plane_stride;
        for (int x = 0; x < count; x++) to[x] += weight * from[x];
      }
    }
  }
}

static double largest(void *context, int64_t begin, int64_t end) {
  const NeapStencil *stencil = context;
  int count = stencil->lattice.count[0], last = (count - 1) / NEAP_LANES * NEAP_LANES;
  NeapVector most = {0};
  NEAP_FOR_ROWS(row, &stencil->lattice, begin, end) {
    const float *samples = stencil->taps->first + row.offset;
    for (int x = 0; x < last; x += NEAP_LANES) most = lanes_widen(most, neap_load(samples + x));
    most = lanes_widen(most, lanes_keep(LANE_NUMBERS + last < count, neap_load(samples + last)));
  }
  return lanes_largest(most);
}

const NeapStencilKernels NEAP_KERNELS(neap_stencil_kernels) = {sum_rows, spread_rows, sum_floats, largest};
