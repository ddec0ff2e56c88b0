// A sample is one thread's work, since the adjoint scatters all over it.
#include "nn/warp.h"

#include "core/tape.h"
#include "nn/kernels/warp.h"

static void run(NeapLoopBody *body, NeapWarpTask task, NeapShape shape) {
  task.dimensions = shape.rank - 2;
  task.channels = shape.size[shape.rank - 1];
  for (int d = 0; d < 3; d++) task.cells[d] = d < task.dimensions ? shape.size[task.dimensions - d] : 1;
  double cells = (double)neap_shape_product(shape, 1, shape.rank - 1);
  neap_parallel_for(shape.size[0], cells * (task.dimensions == 2 ? 1 : 4) * (20 + (double)task.channels),
                    body, &task);
}

static bool warp_adjoint(const NeapBackward *pass) {
  NeapTensor *gradients = pass->gradients;
  if (pass->wanted[0] && !neap_zeros(&gradients[0], pass->shapes[0])) return false;
  if (pass->wanted[1] && !neap_empty(&gradients[1], pass->shapes[1])) return false;
  run(NEAP_DISPATCH(neap_warp_kernels)->backward,
      (NeapWarpTask){.values = pass->saved[0].floats,
                     .displacement = pass->saved[1].floats,
                     .warped = pass->seeds[0].floats,
                     .values_gradient = gradients[0].floats,
                     .displacement_gradient = gradients[1].floats},
      pass->shapes[0]);
  return true;
}

bool neap_warp(NeapTensor *out, const NeapTensor *x, const NeapTensor *displacement) {
  NEAP_REQUIRE(x->shape.rank == 4 || x->shape.rank == 5,
               "warp: the input has shape %s, but must be [batch, (z,) y, x, channel]",
               neap_shape_text(x->shape).text);
  NeapShape needed = x->shape;
  needed.size[needed.rank - 1] = needed.rank - 2;
  NEAP_REQUIRE(neap_same_shape(displacement->shape, needed),
               "warp: the displacement has shape %s, but an input of shape %s needs %s",
               neap_shape_text(displacement->shape).text, neap_shape_text(x->shape).text,
               neap_shape_text(needed).text);
  if (!neap_require_float("warp", x) || !neap_require_float("warp", displacement)) return false;
  if (!neap_empty(out, x->shape)) return false;
  run(NEAP_DISPATCH(neap_warp_kernels)->forward,
      (NeapWarpTask){.values = x->floats, .displacement = displacement->floats, .warped = out->floats},
      x->shape);
  return NEAP_RECORD("warp", warp_adjoint, NEAP_INPUTS(x, displacement), NEAP_OUTPUTS(out),
                     NEAP_SAVED(x, displacement));
}
