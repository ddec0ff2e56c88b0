// How Winograd's two methods cut a layer into tiles. Private to this module.
#pragma once

#include "nn/convolution_method.h"
#include "nn/kernels/products.h"

// A tensor as a list of images. Along either axis, tile t covers `cells` cells from first + t * step.
typedef struct {
  int64_t depth, height, width, channels;
  int first, step, cells;
} Tiling;

// Tiles side by side in an image.
typedef struct {
  int64_t image, row, column, tiles;
  int64_t place; // of the first one in its panels
} Run;

// NULL if there is none for the layer.
static inline const NeapWinogradScheme *scheme_for(const NeapConvolutionSizes *sizes) {
  const NeapWinogradKernels *kernels = NEAP_DISPATCH(neap_winograd_kernels);
  const int stride = sizes->options.stride;
  if (!neap_has_three_taps(sizes) || stride > (sizes->options.upsample ? 1 : 2)) return NULL;
  return sizes->options.upsample ? &kernels->upsampling : stride == 2 ? &kernels->striding : &kernels->plain;
}

// One pass over a layer.
typedef struct {
  const NeapConvolutionSizes *sizes;
  const NeapConvolutionForward *forward; // one of the two
  const NeapConvolutionBackward *backward;
  const NeapWinogradKernels *kernels;
  const NeapWinogradScheme *scheme;
  const NeapProducts *products;
  Tiling input, output;
  int64_t tiles_down, tiles_across;
  int points, taps; // in a tile, and along z
} Layer;

static inline Layer tile_layer(const NeapConvolutionSizes *sizes, const NeapConvolutionForward *forward,
                               const NeapConvolutionBackward *backward) {
  const NeapWinogradScheme *scheme = scheme_for(sizes);
  const NeapWinogradTile *tile = &scheme->tile;
  const int64_t *in = sizes->stored, *out = sizes->output;
  return (Layer){.sizes = sizes,
                 .forward = forward,
                 .backward = backward,
                 .kernels = NEAP_DISPATCH(neap_winograd_kernels),
                 .scheme = scheme,
                 .products = sizes->in_bfloat16 ? NEAP_DISPATCH(neap_bfloat16_products)
                                                : NEAP_DISPATCH(neap_float32_products),
                 .input = {in[0], in[1], in[2], sizes->in_channels, -1, tile->step, tile->inputs},
                 .output = {out[0], out[1], out[2], sizes->out_channels, 0, tile->outputs, tile->outputs},
                 .tiles_down = neap_divide_up(out[1], tile->outputs),
                 .tiles_across = neap_divide_up(out[2], tile->outputs),
                 .points = tile->points * tile->points,
                 .taps = (int)sizes->kernel[0]};
}

static inline int64_t row_size(const Tiling *tiling) {
  return tiling->width * tiling->channels;
}

// The run's tiles, `shift` images on.
static inline NeapStrip strip_of(const Tiling *tiling, const Run *run, int64_t shift, const float *images,
                                 float *stand_in) {
  NeapStrip strip = {.width = tiling->width,
                     .channels = tiling->channels,
                     .stride = tiling->channels,
                     .x = tiling->first + run->column * tiling->step,
                     .tiles = run->tiles};
  float *image = (float *)images + (run->image + shift) * tiling->height * row_size(tiling);
  for (int j = 0; j < tiling->cells; j++) {
    const int64_t y = tiling->first + run->row * tiling->step + j;
    strip.rows[j] = y >= 0 && y < tiling->height ? image + y * row_size(tiling) : stand_in;
  }
  return strip;
}

static inline int64_t whole_vectors(int64_t count) {
  const int lanes = NEAP_DISPATCH(neap_winograd_kernels)->lanes;
  return (count + lanes - 1) & -lanes;
}

// An odd number of cache lines between points spreads a tile over the cache's sets. One point is spare.
static inline NeapPanels take_panels(NeapArena *arena, int points, int64_t rows, int64_t columns) {
  const int64_t stride = neap_whole_lines(rows * whole_vectors(columns)) | NEAP_CACHE_LINE;
  return (NeapPanels){neap_take(arena, (points + 1) * stride), stride, rows * whole_vectors(1)};
}
