// Both interpolations are separable, so the axes are enlarged one at a time: x first, while the array is
// small, since its runs are the shortest.
#include "nn/upsample.h"

#include "core/tape.h"
#include "nn/kernels/upsample.h"

enum { MAX_FACTOR = 1024 };

typedef struct {
  int axis, factor;
  bool linear;
} Options;

static void run(NeapLoopBody *body, NeapTensor *to, const NeapTensor *from, NeapShape coarse,
                Options options) {
  int64_t inner = neap_shape_product(coarse, options.axis + 1, coarse.rank);
  NeapUpsampleTask task = {to->floats, from->floats,   coarse.size[options.axis],
                           inner,      options.factor, options.linear};
  neap_parallel_for(neap_shape_product(coarse, 0, options.axis + 1),
                    options.factor * (3 + 0.3 * (double)inner), body, &task);
}

static bool axis_adjoint(const NeapBackward *pass) {
  if (!neap_empty(&pass->gradients[0], pass->shapes[0])) return false;
  run(NEAP_DISPATCH(neap_upsample_kernels)->backward, &pass->gradients[0], &pass->seeds[0], pass->shapes[0],
      *(const Options *)pass->options);
  return true;
}

static bool upsample_axis(NeapTensor *out, const NeapTensor *x, Options options) {
  NeapShape shape = x->shape;
  shape.size[options.axis] *= options.factor;
  if (!neap_empty(out, shape)) return false;
  run(NEAP_DISPATCH(neap_upsample_kernels)->forward, out, x, x->shape, options);
  return NEAP_RECORD("upsample", axis_adjoint, NEAP_INPUTS(x), NEAP_OUTPUTS(out), NEAP_OPTIONS(options));
}

bool neap_upsample(NeapTensor *out, const NeapTensor *x, int factor, NeapInterpolation interpolation) {
  NEAP_REQUIRE(x->shape.rank == 4 || x->shape.rank == 5,
               "upsample: the input has shape %s, but must be [batch, (z,) y, x, channel]",
               neap_shape_text(x->shape).text);
  NEAP_REQUIRE(factor >= 1 && factor <= MAX_FACTOR, "upsample: the factor must be from 1 to %d", MAX_FACTOR);
  bool ok = neap_require_float("upsample", x);
  *out = neap_share(x);
  for (int axis = x->shape.rank - 2; ok && axis >= 1; axis--) {
    NeapTensor coarse = *out;
    *out = (NeapTensor){0};
    ok = upsample_axis(out, &coarse, (Options){axis, factor, interpolation == NEAP_LINEAR});
    neap_release(&coarse);
  }
  return ok;
}
