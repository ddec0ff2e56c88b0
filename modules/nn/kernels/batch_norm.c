// With x̂ = (x − μ) / σ and y = γ x̂ + β, over n samples:
//
//   β̄ = Σ ȳ      γ̄ = Σ ȳ x̂      x̄ = (γ / σ) (ȳ − β̄ / n − x̂ γ̄ / n)
//
// With held statistics x̄ is (γ / σ) ȳ. The variance is summed about the first sample, so a large mean costs
// it no digits.
#include "nn/kernels/batch_norm.h"

#include <math.h>

#include "core/simd.h"

enum { GROUP = NEAP_BATCH_NORM_GROUP };

NEAP_INLINE float inverse_deviation(const NeapBatchNormTask *task, int64_t channel) {
  float biased = task->options.held ? 1 : (float)(task->samples - 1) / (float)task->samples;
  return 1 / sqrtf(task->variance[channel] * biased + task->options.epsilon);
}

static void measure(const NeapBatchNormTask task, int64_t first, int64_t width) {
  const float *x = task.x + first;
  double sum[GROUP] = {0}, squares[GROUP] = {0}, n = (double)task.samples;
  for (int64_t row = 0; row < task.samples * task.channels; row += task.channels)
    for (int64_t c = 0; c < width; c++) {
      double deviation = x[row + c] - x[c];
      sum[c] += deviation;
      squares[c] += deviation * deviation;
    }
  for (int64_t c = 0; c < width; c++) {
    task.mean[first + c] = (float)(x[c] + sum[c] / n);
    task.variance[first + c] = (float)((squares[c] - sum[c] * sum[c] / n) / (n - 1));
  }
}

static void forward(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapBatchNormTask task = *(const NeapBatchNormTask *)context;
  for (int64_t first = begin * GROUP; first < end * GROUP; first += GROUP) {
    int64_t width = neap_min(GROUP, task.channels - first);
    const float *x = task.x + first, *mean = task.mean + first, *bias = task.bias + first;
    float scale[GROUP];
    if (!task.options.held) measure(task, first, width);
    for (int64_t c = 0; c < width; c++)
      scale[c] = task.weight[first + c] * inverse_deviation(&task, first + c);
    for (int64_t row = 0; row < task.samples * task.channels; row += task.channels) {
#pragma omp simd
      for (int64_t c = 0; c < width; c++)
        task.out[first + row + c] = (x[row + c] - mean[c]) * scale[c] + bias[c];
    }
  }
}

static void backward(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapBatchNormTask task = *(const NeapBatchNormTask *)context;
  for (int64_t first = begin * GROUP; first < end * GROUP; first += GROUP) {
    int64_t width = neap_min(GROUP, task.channels - first);
    const float *x = task.x + first, *seed = task.seed + first, *mean = task.mean + first;
    double sum[GROUP] = {0}, moment[GROUP] = {0}, n = (double)task.samples;
    float scale[GROUP], offset[GROUP], slope[GROUP];
    for (int64_t row = 0; row < task.samples * task.channels; row += task.channels)
      for (int64_t c = 0; c < width; c++) {
        sum[c] += seed[row + c];
        moment[c] += seed[row + c] * (x[row + c] - mean[c]);
      }
    for (int64_t c = 0; c < width; c++) {
      float inverse = inverse_deviation(&task, first + c);
      task.bias_gradient[first + c] = (float)sum[c];
      task.weight_gradient[first + c] = (float)(moment[c] * inverse);
      scale[c] = task.weight[first + c] * inverse;
      offset[c] = task.options.held ? 0 : (float)(sum[c] / n);
      slope[c] = task.options.held ? 0 : (float)(moment[c] * inverse * inverse / n);
    }
    for (int64_t row = 0; row < task.samples * task.channels; row += task.channels) {
#pragma omp simd
      for (int64_t c = 0; c < width; c++)
        task.out[first + row + c] =
            scale[c] * (seed[row + c] - offset[c] - slope[c] * (x[row + c] - mean[c]));
    }
  }
}

const NeapBatchNormKernels NEAP_KERNELS(neap_batch_norm_kernels) = {forward, backward};
