// What convolution.c asks of each way to compute a convolution. Private to this module.
#pragma once

#include "nn/convolution.h"

// The sizes of one convolution, none of them zero. Axes are z, y, x; in 2D every size along z is 1.
typedef struct {
  int dimensions;
  int64_t batch, in_channels, out_channels;
  int64_t stored[3]; // the input as it lies in memory
  int64_t input[3];  // the input as the kernel sees it: twice `stored` if it is upsampled
  int64_t kernel[3];
  int64_t output[3];
  NeapConvolution options;
} NeapConvolutionSizes;

typedef struct {
  const float *input, *weight;
  const float *bias; // may be NULL
  float *output;
} NeapConvolutionForward;

typedef struct {
  const float *input, *weight;
  const float *output;                                     // only if it was rectified
  const float *seed;                                       // the output's gradient
  float *input_gradient, *weight_gradient, *bias_gradient; // uninitialised, or NULL if not wanted
} NeapConvolutionBackward;

typedef struct {
  bool (*accepts)(const NeapConvolutionSizes *sizes);
  bool (*forward)(const NeapConvolutionSizes *sizes, const NeapConvolutionForward *pass);
  bool (*backward)(const NeapConvolutionSizes *sizes, const NeapConvolutionBackward *pass);
} NeapConvolutionMethod;

extern const NeapConvolutionMethod neap_onednn_convolution;

static inline int64_t neap_volume(const int64_t size[3]) {
  return size[0] * size[1] * size[2];
}
