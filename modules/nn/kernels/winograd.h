// The transforms of Winograd's methods. Private to this module.
#pragma once

#include <stdint.h>

#include "core/isa.h"

enum { NEAP_WINOGRAD_MAX = 6 };

// A 3-tap convolution along one axis: a tile of `inputs` cells gives `outputs` cells by `points` products.
typedef struct {
  int inputs, points, outputs;
  int step;                         // between the first inputs of neighbouring tiles
  float taps[NEAP_WINOGRAD_MAX][3]; // G, which turns the taps into points
} NeapWinogradTile;

// Tiles side by side in a channels-last image. Cells left and right of the image are read as zeros and are
// never written; for rows above and below it, the caller supplies stand-ins.
typedef struct {
  float *rows[NEAP_WINOGRAD_MAX];
  int64_t width, channels, stride; // the last is from cell to cell, of which the channels may be a part
  int64_t x;                       // the first cell of the first tile
  int64_t tiles;
} NeapStrip;

// One matrix per point, cut into panels that are one vector wide. Lanes past the last column hold anything.
//
//   element (row, column) is at data[point * point_stride + column / lanes * panel_stride
//                                    + row * lanes + column % lanes]
typedef struct {
  float *data;
  int64_t point_stride, panel_stride;
} NeapPanels;

// In the panels of these transforms, a row is a tile and a column is a channel.
typedef struct {
  NeapWinogradTile tile;
  void (*read_input)(const NeapStrip *input, const NeapPanels *to);
  void (*write_output)(const NeapStrip *output, const NeapPanels *from, const float *bias, float slope);
  // Their adjoints. They add to the bias's gradient, which is padded to whole vectors, and to the input's.
  void (*read_seed)(const NeapStrip *seed, const NeapStrip *output, const NeapPanels *to,
                    float *bias_gradient, float slope);
  void (*add_input_gradient)(const NeapStrip *gradient, const NeapPanels *from);
} NeapWinogradScheme;

typedef struct {
  int lanes;
  NeapWinogradScheme plain, upsampling, striding;

  // From the points of a weight's gradient to its taps, [3, 3, rows, columns].
  void (*write_weight_gradient)(const NeapWinogradTile *tile, float *gradient, int64_t rows, int64_t columns,
                                const NeapPanels *from);

  void (*transpose)(float *to, const float *from, int64_t rows, int64_t columns);
} NeapWinogradKernels;

NEAP_DECLARE_KERNELS(NeapWinogradKernels, neap_winograd_kernels);
