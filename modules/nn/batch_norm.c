#include "nn/batch_norm.h"

#include <inttypes.h>

#include "core/simd.h"
#include "core/tape.h"
#include "nn/kernels/batch_norm.h"

static void run(NeapLoopBody *body, NeapBatchNormTask *task, const NeapTensor *x) {
  task->x = x->floats;
  task->channels = x->shape.size[x->shape.rank - 1];
  task->samples = neap_shape_product(x->shape, 0, x->shape.rank - 1);
  neap_parallel_for(neap_divide_up(task->channels, NEAP_BATCH_NORM_GROUP),
                    0.8 * (double)(task->samples * NEAP_BATCH_NORM_GROUP), body, task);
}

static bool batch_norm_adjoint(const NeapBackward *pass) {
  for (int i = 0; i < 3; i++)
    if (!neap_empty(&pass->gradients[i], pass->shapes[i])) return false;
  NeapBatchNormTask task = {.epsilon = *(const float *)pass->options,
                            .weight = pass->saved[1].floats,
                            .mean = pass->saved[2].floats,
                            .variance = pass->saved[3].floats,
                            .seed = pass->seeds[0].floats,
                            .out = pass->gradients[0].floats,
                            .weight_gradient = pass->gradients[1].floats,
                            .bias_gradient = pass->gradients[2].floats};
  run(NEAP_DISPATCH(neap_batch_norm_kernels)->backward, &task, &pass->saved[0]);
  return true;
}

bool neap_batch_norm(NeapTensor *out, NeapTensor *mean, NeapTensor *variance, const NeapTensor *x,
                     const NeapTensor *weight, const NeapTensor *bias, float epsilon) {
  const char *name = "batch_norm";
  if (!neap_require_float(name, x) || !neap_require_float(name, weight) || !neap_require_float(name, bias))
    return false;
  int last = x->shape.rank - 1;
  NEAP_REQUIRE(neap_shape_product(x->shape, 0, last) >= 2,
               "batch_norm: training needs two samples or more, but the shape is %s (see :eval)",
               neap_shape_text(x->shape).text);
  NeapShape channels = NEAP_SHAPE(x->shape.size[last]);
  NEAP_REQUIRE(neap_same_shape(weight->shape, channels) && neap_same_shape(bias->shape, channels),
               "batch_norm: the weight and the bias must each hold %" PRId64 " numbers", channels.size[0]);
  if (!neap_empty(out, x->shape) || !neap_empty(mean, channels) || !neap_empty(variance, channels))
    return false;
  NeapBatchNormTask task = {.epsilon = epsilon,
                            .weight = weight->floats,
                            .bias = bias->floats,
                            .mean = mean->floats,
                            .variance = variance->floats,
                            .out = out->floats};
  run(NEAP_DISPATCH(neap_batch_norm_kernels)->forward, &task, x);
  return NEAP_RECORD(name, batch_norm_adjoint, NEAP_INPUTS(x, weight, bias), NEAP_OUTPUTS(out),
                     NEAP_SAVED(x, weight, mean, variance), NEAP_OPTIONS(epsilon));
}
