// Along each axis, a point a fraction t past cell i takes from cells i − 1 to i + 2 the shares
//
//   ½ (−t³ + 2t² − t,   3t³ − 5t² + 2,   −3t³ + 4t² + t,   t³ − t²)
//
// Vectors run across channels, which share a cell's stencil.
#include "nn/kernels/warp.h"

#include <stdbool.h>

#include "core/simd.h"

enum { TAPS = 4 };

typedef float Taps __attribute__((vector_size(4 * TAPS)));

// Along x, y and z. A plane has one tap along z.
typedef struct {
  int64_t offset[3][TAPS];
  Taps weight[3], slope[3]; // the slope is the weight's derivative by the displacement
} Stencil;

NEAP_INLINE void find_stencil(Stencil *stencil, const NeapWarpTask *task, int dimensions, const int64_t *at,
                              const float *displacement) {
  static const Taps CUBIC = {-0.5F, 1.5F, -1.5F, 0.5F}, SQUARE = {1, -2.5F, 2, -0.5F},
                    LINEAR = {-0.5F, 0, 0.5F, 0}, CONSTANT = {0, 1, 0, 0};
  stencil->offset[2][0] = 0;
  stencil->weight[2] = (Taps){1};
  stencil->slope[2] = (Taps){0};
  int64_t stride = task->channels;
  for (int d = 0; d < dimensions; d++) {
    // One cell out, all taps that count are the outermost cell. Adding 0 × the displacement passes NaN on.
    int64_t last = task->cells[d] - 1;
    float place = neap_minf(neap_maxf((float)at[d] - displacement[d], -1), (float)(last + 1));
    int64_t cell = (int64_t)(place + 1) - 1;
    float t = place - (float)cell + 0 * displacement[d];
    stencil->weight[d] = ((CUBIC * t + SQUARE) * t + LINEAR) * t + CONSTANT;
    stencil->slope[d] = -((3 * CUBIC * t + 2 * SQUARE) * t + LINEAR);
    for (int k = 0; k < TAPS; k++) stencil->offset[d][k] = stride * neap_max(0, neap_min(cell + k - 1, last));
    stride *= task->cells[d];
  }
}

// A whole vector of channels, or else one channel and zeros.
NEAP_INLINE NeapVector load(const float *from, bool whole) {
  return whole ? neap_load(from) : (NeapVector){*from};
}

NEAP_INLINE void store(float *to, NeapVector value, bool whole) {
  if (whole)
    neap_store(to, value);
  else
    *to = value[0];
}

NEAP_INLINE void gather(float *to, const float *values, const Stencil *stencil, int dimensions, bool whole) {
  NeapVector total = {0};
  for (int k = 0; k < (dimensions == 3 ? TAPS : 1); k++)
    for (int j = 0; j < TAPS; j++) {
      const float *row = values + stencil->offset[2][k] + stencil->offset[1][j];
      NeapVector along = {0};
      for (int i = 0; i < TAPS; i++)
        along += stencil->weight[0][i] * load(row + stencil->offset[0][i], whole);
      total += stencil->weight[2][k] * stencil->weight[1][j] * along;
    }
  store(to, total, whole);
}

NEAP_INLINE void scatter(float *gradient, NeapVector *slopes, const float *values, NeapVector seed,
                         const Stencil *stencil, int dimensions, bool whole) {
  for (int k = 0; k < (dimensions == 3 ? TAPS : 1); k++)
    for (int j = 0; j < TAPS; j++) {
      int64_t row = stencil->offset[2][k] + stencil->offset[1][j];
      NeapVector share = stencil->weight[2][k] * stencil->weight[1][j] * seed, along = {0}, slope = {0};
      for (int i = 0; i < TAPS; i++) {
        int64_t at = row + stencil->offset[0][i];
        NeapVector value = load(values + at, whole);
        along += stencil->weight[0][i] * value;
        slope += stencil->slope[0][i] * value;
        if (gradient) store(gradient + at, load(gradient + at, whole) + stencil->weight[0][i] * share, whole);
      }
      slopes[0] += share * slope;
      slopes[1] += stencil->weight[2][k] * stencil->slope[1][j] * seed * along;
      if (dimensions == 3) slopes[2] += stencil->slope[2][k] * stencil->weight[1][j] * seed * along;
    }
}

NEAP_INLINE void forward_cell(const NeapWarpTask *task, const Stencil *stencil, int64_t origin, int64_t cell,
                              int dimensions) {
  float *to = task->warped + cell * task->channels;
  int64_t c = 0;
  for (; c + NEAP_LANES <= task->channels; c += NEAP_LANES)
    gather(to + c, task->values + origin + c, stencil, dimensions, true);
  for (; c < task->channels; c++) gather(to + c, task->values + origin + c, stencil, dimensions, false);
}

NEAP_INLINE void backward_cell(const NeapWarpTask *task, const Stencil *stencil, int64_t origin, int64_t cell,
                               int dimensions) {
  const float *seed = task->warped + cell * task->channels, *values = task->values + origin;
  float *gradient = task->values_gradient ? task->values_gradient + origin : NULL;
  NeapVector slopes[3] = {{0}};
  int64_t c = 0;
  for (; c + NEAP_LANES <= task->channels; c += NEAP_LANES)
    scatter(gradient ? gradient + c : NULL, slopes, values + c, load(seed + c, true), stencil, dimensions,
            true);
  for (; c < task->channels; c++)
    scatter(gradient ? gradient + c : NULL, slopes, values + c, load(seed + c, false), stencil, dimensions,
            false);
  for (int d = 0; task->displacement_gradient && d < dimensions; d++) {
    float total = 0;
    for (int lane = 0; lane < NEAP_LANES; lane++) total += slopes[d][lane];
    task->displacement_gradient[cell * dimensions + d] = total;
  }
}

NEAP_INLINE void sweep(NeapWarpTask task, int64_t sample, int dimensions, bool backwards) {
  int64_t cell = sample * task.cells[0] * task.cells[1] * task.cells[2], origin = cell * task.channels, at[3];
  for (at[2] = 0; at[2] < task.cells[2]; at[2]++)
    for (at[1] = 0; at[1] < task.cells[1]; at[1]++)
      for (at[0] = 0; at[0] < task.cells[0]; at[0]++, cell++) {
        Stencil stencil;
        find_stencil(&stencil, &task, dimensions, at, task.displacement + cell * dimensions);
        if (backwards)
          backward_cell(&task, &stencil, origin, cell, dimensions);
        else
          forward_cell(&task, &stencil, origin, cell, dimensions);
      }
}

NEAP_INLINE void sweep_samples(const NeapWarpTask *task, int64_t begin, int64_t end, bool backwards) {
  for (int64_t sample = begin; sample < end; sample++) {
    if (task->dimensions == 2)
      sweep(*task, sample, 2, backwards);
    else
      sweep(*task, sample, 3, backwards);
  }
}

static void forward(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  sweep_samples(context, begin, end, false);
}

static void backward(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  sweep_samples(context, begin, end, true);
}

const NeapWarpKernels NEAP_KERNELS(neap_warp_kernels) = {forward, backward};
