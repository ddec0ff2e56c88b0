#include "optim/update.h"

#include "core/simd.h"
#include "optim/kernels/update.h"

static bool run(const char *name, NeapLoopBody *body, NeapTensor *const tensors[3],
                const NeapTensor *gradient, NeapUpdate update) {
  if (!neap_require_float(name, gradient)) return false;
  for (int i = 0; i < 3; i++)
    NEAP_REQUIRE(tensors[i]->type == NEAP_FLOAT32 && neap_same_shape(tensors[i]->shape, gradient->shape),
                 "%s: a %s tensor of shape %s does not match the gradient's %s", name,
                 neap_type_name(tensors[i]->type), neap_shape_text(tensors[i]->shape).text,
                 neap_shape_text(gradient->shape).text);
  NeapUpdateTask task = {
      update,          neap_count(gradient), tensors[0]->floats, tensors[1]->floats, tensors[2]->floats,
      gradient->floats};
  neap_parallel_for(neap_divide_up(task.count, NEAP_UPDATE_BLOCK), NEAP_UPDATE_BLOCK, body, &task);
  return true;
}

bool neap_sgd_update(NeapTensor *parameter, NeapTensor *velocity, const NeapTensor *gradient,
                     NeapUpdate update) {
  return run("sgd", NEAP_DISPATCH(neap_update_kernels)->sgd, (NeapTensor *[]){parameter, velocity, velocity},
             gradient, update);
}

bool neap_adam_update(NeapTensor *parameter, NeapTensor *mean, NeapTensor *square, const NeapTensor *gradient,
                      NeapUpdate update) {
  return run("adam", NEAP_DISPATCH(neap_update_kernels)->adam, (NeapTensor *[]){parameter, mean, square},
             gradient, update);
}
