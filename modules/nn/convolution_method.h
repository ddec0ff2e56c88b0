// What convolution.c asks of each way to compute a convolution. Private to this module.
#pragma once

#include <assert.h>

#include "core/simd.h"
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
  bool in_bfloat16; // whether this pass may round its factors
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

extern const NeapConvolutionMethod neap_thin_convolution, neap_wide_convolution, neap_winograd_convolution,
    neap_onednn_convolution;

static inline int64_t neap_volume(const int64_t size[3]) {
  return size[0] * size[1] * size[2];
}

static inline int64_t neap_weight_count(const NeapConvolutionSizes *sizes) {
  return neap_volume(sizes->kernel) * sizes->in_channels * sizes->out_channels;
}

// A slope of 1 leaves the output as it is.
static inline float neap_slope_of(const NeapConvolutionSizes *sizes) {
  return sizes->options.rectify ? sizes->options.slope : 1;
}

static inline bool neap_has_three_taps(const NeapConvolutionSizes *sizes) {
  return (sizes->dimensions == 2 || sizes->kernel[0] == 3) && sizes->kernel[1] == 3 && sizes->kernel[2] == 3;
}

static inline void neap_clear(float *floats, int64_t count) {
  memset(floats, 0, (size_t)count * sizeof *floats);
}

static inline void neap_add_floats(float *restrict to, const float *restrict from, int64_t count) {
  for (int64_t i = 0; i < count; i++) to[i] += from[i];
}

enum { NEAP_CACHE_LINE = 16 }; // in floats

static inline int64_t neap_whole_lines(int64_t floats) {
  return neap_divide_up(floats, NEAP_CACHE_LINE) * NEAP_CACHE_LINE;
}

// Cuts a block of scratch into aligned arrays. Without a block, it only adds up their sizes.
typedef struct {
  float *block;
  int64_t used;
} NeapArena;

static inline NeapArena neap_arena(float *block) {
  assert(block);
  return (NeapArena){block, 0};
}

static inline float *neap_take(NeapArena *arena, int64_t count) {
  float *start = arena->block ? arena->block + arena->used : NULL;
  arena->used += neap_whole_lines(count);
  return start;
}
