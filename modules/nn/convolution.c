// Convolution: checks, the tape, and the choice of a method.
//
//   output[n, p, o] = rectify(bias[o] + Σ input[n, stride·p + k - (kernel - 1) / 2, i] · weight[k, i, o])
//
// summed over the kernel's taps k and the input channels i. The methods, in order of preference:
//
//   thin.c                 3 taps, stride 1, up to 4 channels on one side and whole vectors on the other
//   winograd.c             3 taps, stride 1 or 2 or upsampling, unless the layer is wide and its grid small
//   wide.c                 the same taps and strides, with over 16 channels on both sides
//   convolution_onednn.c   the rest
#include "nn/convolution.h"

#include <math.h>

#include "core/isa.h"
#include "core/simd.h"
#include "core/tape.h"
#include "nn/convolution_method.h"

enum { INPUT, WEIGHT, BIAS };

// The first method that accepts a convolution computes it. The last accepts all.
static const NeapConvolutionMethod *const METHODS[] = {&neap_thin_convolution, &neap_winograd_convolution,
                                                       &neap_wide_convolution, &neap_onednn_convolution};

static const NeapConvolutionMethod *method_for(const NeapConvolutionSizes *sizes) {
  size_t i = 0;
  while (i + 1 < sizeof METHODS / sizeof(void *) && !METHODS[i]->accepts(sizes)) i++;
  return METHODS[i];
}

static const char *name_of(const NeapTensor *weight) {
  return weight->shape.rank == 5 ? "conv3d" : "conv2d";
}

static bool check(const NeapTensor *input, const NeapTensor *weight, const NeapTensor *bias,
                  NeapConvolution options) {
  const char *name = name_of(weight);
  const int rank = weight->shape.rank;
  if (!neap_require_float(name, input) || !neap_require_float(name, weight)) return false;
  if (bias && !neap_require_float(name, bias)) return false;
  NEAP_REQUIRE((rank == 4 || rank == 5) && neap_count(weight) > 0,
               "%s: the weight has shape %s, but must be [(kz,) ky, kx, in, out] and not empty", name,
               neap_shape_text(weight->shape).text);
  NEAP_REQUIRE(input->shape.rank == rank, "%s: the input has shape %s, but must be [batch, %sy, x, channel]",
               name, neap_shape_text(input->shape).text, rank == 5 ? "z, " : "");
  const long long given = input->shape.size[rank - 1];
  const long long in = weight->shape.size[rank - 2], out = weight->shape.size[rank - 1];
  NEAP_REQUIRE(given == in, "%s: the input has %lld channel%s (shape %s), but the layer takes %lld", name,
               given, given == 1 ? "" : "s", neap_shape_text(input->shape).text, in);
  NEAP_REQUIRE(!bias || neap_same_shape(bias->shape, NEAP_SHAPE(out)),
               "%s: the bias has shape %s, but the layer makes %lld channel%s", name,
               neap_shape_text(bias->shape).text, out, out == 1 ? "" : "s");
  NEAP_REQUIRE(options.stride >= 1, "%s: the stride must be at least 1, not %d", name, options.stride);
  NEAP_REQUIRE(!options.rectify || (options.slope >= 0 && isfinite(options.slope)),
               "%s: the slope must be finite and at least 0, not %g", name, options.slope);
  return true;
}

static NeapConvolutionSizes measure(NeapShape input, NeapShape weight, NeapConvolution options) {
  const int dimensions = weight.rank - 2;
  NeapConvolutionSizes sizes = {.dimensions = dimensions,
                                .batch = input.size[0],
                                .in_channels = weight.size[dimensions],
                                .out_channels = weight.size[dimensions + 1],
                                .stored = {1},
                                .input = {1},
                                .kernel = {1},
                                .output = {1},
                                .options = options};
  for (int d = 0; d < dimensions; d++) {
    const int axis = 3 - dimensions + d;
    sizes.stored[axis] = input.size[1 + d];
    sizes.input[axis] = sizes.stored[axis] * (options.upsample ? 2 : 1);
    sizes.kernel[axis] = weight.size[d];
    sizes.output[axis] = neap_divide_up(sizes.input[axis], options.stride);
  }
  return sizes;
}

static bool convolve_adjoint(const NeapBackward *pass) {
  const NeapTensor *input = &pass->saved[0], *weight = &pass->saved[1], *output = &pass->saved[2];
  const bool empty = neap_count(&pass->seeds[0]) == 0;
  float *gradients[3] = {NULL};
  for (int i = INPUT; i <= BIAS; i++) {
    if (!pass->wanted[i]) continue;
    if (!(empty ? neap_zeros : neap_empty)(&pass->gradients[i], pass->shapes[i])) return false;
    gradients[i] = pass->gradients[i].floats;
  }
  if (empty) return true;
  NeapConvolutionSizes sizes =
      measure(pass->shapes[INPUT], pass->shapes[WEIGHT], *(const NeapConvolution *)pass->options);
  sizes.in_bfloat16 = sizes.options.bfloat16 && neap_has_bfloat16();
  return method_for(&sizes)->backward(&sizes, &(NeapConvolutionBackward){.input = input->floats,
                                                                         .weight = weight->floats,
                                                                         .output = output->floats,
                                                                         .seed = pass->seeds[0].floats,
                                                                         .input_gradient = gradients[INPUT],
                                                                         .weight_gradient = gradients[WEIGHT],
                                                                         .bias_gradient = gradients[BIAS]});
}

bool neap_convolve(NeapTensor *out, const NeapTensor *input, const NeapTensor *weight, const NeapTensor *bias,
                   NeapConvolution options) {
  if (!check(input, weight, bias, options)) return false;
  const NeapConvolutionSizes sizes = measure(input->shape, weight->shape, options);
  NeapShape shape = input->shape;
  for (int d = 0; d < sizes.dimensions; d++) shape.size[1 + d] = sizes.output[3 - sizes.dimensions + d];
  shape.size[shape.rank - 1] = sizes.out_channels;
  if (!neap_empty(out, shape)) return false;

  const NeapConvolutionForward pass = {.input = input->floats,
                                       .weight = weight->floats,
                                       .bias = bias ? bias->floats : NULL,
                                       .output = out->floats};
  if (neap_count(out) > 0 && !method_for(&sizes)->forward(&sizes, &pass)) return false;
  return NEAP_RECORD(name_of(weight), convolve_adjoint, NEAP_INPUTS(input, weight, bias), NEAP_OUTPUTS(out),
                     NEAP_SAVED(input, weight, options.rectify ? out : NULL), NEAP_OPTIONS(options));
}
