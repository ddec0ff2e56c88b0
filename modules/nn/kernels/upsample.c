// Fine entry k of coarse entry i lies at i + d, with d = (k + ½) / factor − ½. It takes |d| of the neighbour
// on that side and the rest from i; at either end the neighbour is i itself.
#include "nn/kernels/upsample.h"

#include <math.h>

#include "core/simd.h"

NEAP_INLINE float offset_of(const NeapUpsampleTask *task, int k) {
  return task->linear ? ((float)k + 0.5F) / (float)task->factor - 0.5F : 0;
}

// to = a·x + b·y, added to what is there if asked.
NEAP_INLINE void combine(float *to, bool add, float a, const float *x, float b, const float *y,
                         int64_t count) {
  int64_t j = 0;
  for (; j + NEAP_LANES <= count; j += NEAP_LANES) {
    NeapVector value = a * neap_load(x + j) + b * neap_load(y + j);
    neap_store(to + j, add ? value + neap_load(to + j) : value);
  }
  for (; j < count; j++) to[j] = a * x[j] + b * y[j] + (add ? to[j] : 0);
}

static void forward(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapUpsampleTask task = *(const NeapUpsampleTask *)context;
  for (int64_t entry = begin, i = begin % task.length; entry < end;
       entry++, i = i + 1 < task.length ? i + 1 : 0) {
    const float *here = task.from + entry * task.inner;
    for (int k = 0; k < task.factor; k++) {
      float *to = task.to + (entry * task.factor + k) * task.inner, d = offset_of(&task, k);
      int side = d < 0 ? -(i > 0) : i + 1 < task.length;
      if (d == 0)
        memcpy(to, here, (size_t)task.inner * sizeof *to);
      else
        combine(to, false, 1 - fabsf(d), here, fabsf(d), here + side * task.inner, task.inner);
    }
  }
}

// Gathers, so that threads never write to one place: entry i is the neighbour of the far side's fine entries.
static void backward(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapUpsampleTask task = *(const NeapUpsampleTask *)context;
  for (int64_t entry = begin, i = begin % task.length; entry < end;
       entry++, i = i + 1 < task.length ? i + 1 : 0) {
    for (int k = 0; k < task.factor; k++) {
      const float *own = task.from + (entry * task.factor + k) * task.inner;
      float d = offset_of(&task, k);
      bool clamped = d < 0 ? i == 0 : i + 1 == task.length;
      int side = d < 0 ? i + 1 < task.length : -(i > 0);
      combine(task.to + entry * task.inner, k > 0, clamped ? 1 : 1 - fabsf(d), own, side ? fabsf(d) : 0,
              d == 0 ? own : own + (int64_t)side * task.factor * task.inner, task.inner);
    }
  }
}

const NeapUpsampleKernels NEAP_KERNELS(neap_upsample_kernels) = {forward, backward};
