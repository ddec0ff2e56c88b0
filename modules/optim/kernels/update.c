// SGD:   m ← β m + g                                    w ← w − rate · m
// Adam:  m ← β₁ m + (1 − β₁) g,  v ← β₂ v + (1 − β₂) g²   w ← w − rate · m̂ / (√v̂ + ε)
//
// with m̂ = m / (1 − β₁ᵗ) and v̂ = v / (1 − β₂ᵗ).
#include "optim/kernels/update.h"

#include <math.h>

#include "core/simd.h"

static void sgd(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapUpdateTask task = *(const NeapUpdateTask *)context;
  float scale = (float)task.update.gradient_scale, decay = (float)task.update.weight_decay;
  float rate = (float)task.update.rate, momentum = (float)task.update.momentum;
  int64_t last = neap_min(end * NEAP_UPDATE_BLOCK, task.count);
#pragma omp simd
  for (int64_t i = begin * NEAP_UPDATE_BLOCK; i < last; i++) {
    task.first[i] = momentum * task.first[i] + (scale * task.gradient[i] + decay * task.parameter[i]);
    task.parameter[i] -= rate * task.first[i];
  }
}

static void adam(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapUpdateTask task = *(const NeapUpdateTask *)context;
  const NeapUpdate *u = &task.update;
  float scale = (float)u->gradient_scale, decay = (float)u->weight_decay, epsilon = (float)u->epsilon;
  float first_gain = (float)(1 - u->momentum), second_gain = (float)(1 - u->second_momentum);
  float rate = (float)(u->rate / (1 - pow(u->momentum, (double)u->step)));
  float unbias = (float)(1 / sqrt(1 - pow(u->second_momentum, (double)u->step)));
  float kept = (float)(1 - u->rate * u->shrink);
  int64_t last = neap_min(end * NEAP_UPDATE_BLOCK, task.count);
#pragma omp simd
  for (int64_t i = begin * NEAP_UPDATE_BLOCK; i < last; i++) {
    float gradient = scale * task.gradient[i] + decay * task.parameter[i];
    task.first[i] += first_gain * (gradient - task.first[i]);
    task.second[i] += second_gain * (gradient * gradient - task.second[i]);
    task.parameter[i] =
        kept * task.parameter[i] - rate * task.first[i] / (sqrtf(task.second[i]) * unbias + epsilon);
  }
}

const NeapUpdateKernels NEAP_KERNELS(neap_update_kernels) = {sgd, adam};
