#include "nn/batch_norm.h"

#include <inttypes.h>

#include "core/simd.h"
#include "core/tape.h"
#include "nn/kernels/batch_norm.h"

static const char NAME[] = "batch_norm";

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
  NeapBatchNormTask task = {.options = *(const NeapBatchNormOptions *)pass->options,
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

static bool require_channels(const char *what, const NeapTensor *values, const NeapTensor *x) {
  int64_t channels = x->shape.size[x->shape.rank - 1];
  NEAP_REQUIRE(neap_same_shape(values->shape, NEAP_SHAPE(channels)),
               "batch_norm: the %s must hold %" PRId64 " numbers", what, channels);
  return neap_require_float(NAME, values);
}

static bool normalise(NeapTensor *out, const NeapTensor *mean, const NeapTensor *variance,
                      const NeapTensor *x, const NeapTensor *weight, const NeapTensor *bias,
                      NeapBatchNormOptions options) {
  NEAP_REQUIRE(x->shape.rank > 0, "batch_norm: the input needs an axis of channels");
  if (!neap_require_float(NAME, x) || !require_channels("weight", weight, x) ||
      !require_channels("bias", bias, x) || !require_channels("mean", mean, x) ||
      !require_channels("variance", variance, x) || !neap_empty(out, x->shape))
    return false;
  NeapBatchNormTask task = {.options = options,
                            .weight = weight->floats,
                            .bias = bias->floats,
                            .mean = mean->floats,
                            .variance = variance->floats,
                            .out = out->floats};
  run(NEAP_DISPATCH(neap_batch_norm_kernels)->forward, &task, x);
  return NEAP_RECORD(NAME, batch_norm_adjoint, NEAP_INPUTS(x, weight, bias), NEAP_OUTPUTS(out),
                     NEAP_SAVED(x, weight, mean, variance), NEAP_OPTIONS(options));
}

bool neap_batch_norm(NeapTensor *out, NeapTensor *mean, NeapTensor *variance, const NeapTensor *x,
                     const NeapTensor *weight, const NeapTensor *bias, float epsilon) {
  int last = x->shape.rank - 1;
  NEAP_REQUIRE(neap_shape_product(x->shape, 0, last) >= 2,
               "batch_norm: training needs two samples or more, but the shape is %s (see :eval)",
               neap_shape_text(x->shape).text);
  NeapShape channels = NEAP_SHAPE(x->shape.size[last]);
  return neap_empty(mean, channels) && neap_empty(variance, channels) &&
         normalise(out, mean, variance, x, weight, bias, (NeapBatchNormOptions){epsilon, false});
}

bool neap_batch_norm_held(NeapTensor *out, const NeapTensor *mean, const NeapTensor *variance,
                          const NeapTensor *x, const NeapTensor *weight, const NeapTensor *bias,
                          float epsilon) {
  NEAP_REQUIRE(!neap_is_tracked(mean) && !neap_is_tracked(variance),
               "batch_norm: the tracked statistics cannot be differentiated; use layer:parameters()");
  return normalise(out, mean, variance, x, weight, bias, (NeapBatchNormOptions){epsilon, true});
}
