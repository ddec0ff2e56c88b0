// The transforms of winograd.c. A vector holds neighbouring channels of one cell or point.
#include "nn/kernels/winograd.h"
#include "core/transpose.h"
#include "nn/kernels/panels.h"
#include "nn/kernels/winograd_lines.h"

enum { MAX = NEAP_WINOGRAD_MAX };

// A transform works on the image column by column, so that each column is checked against the edges once.
// Between its two halves, a tile is indexed by cell along x and by point along y.
typedef NeapVector HalfTile[MAX][MAX];

NEAP_INLINE bool is_inside(int64_t x, int64_t width) {
  return __builtin_expect((uint64_t)x < (uint64_t)width, 1);
}

// Transforms along x and stores the points. Returns the common one.
NEAP_INLINE NeapVector store_points(const Lines *lines, Line *line, int cells, HalfTile half, float *to,
                                    int64_t stride) {
  NeapVector common = {0};
  UNROLLED_FOR (int j = 0; j < lines->points; j++) {
    NeapVector row[MAX], points[MAX];
    UNROLLED_FOR (int i = 0; i < cells; i++) row[i] = half[i][j];
    line(points, row);
    UNROLLED_FOR (int i = 0; i < lines->points; i++, to += stride) neap_store(to, points[i]);
    if (j == lines->common_point) common = points[j];
  }
  return common;
}

// Loads the points, adds the bias (if any) to the common one, and transforms along x.
NEAP_INLINE void load_points(const Lines *lines, Line *line, int cells, HalfTile half, const float *from,
                             int64_t stride, const NeapVector *bias) {
  UNROLLED_FOR (int j = 0; j < lines->points; j++) {
    NeapVector row[MAX], points[MAX];
    UNROLLED_FOR (int i = 0; i < lines->points; i++, from += stride) points[i] = neap_load(from);
    if (bias && j == lines->common_point) points[j] += *bias;
    line(row, points);
    UNROLLED_FOR (int i = 0; i < cells; i++) half[i][j] = row[i];
  }
}

NEAP_INLINE void read_input(const Lines *lines, const NeapStrip input, const NeapPanels to) {
  for (int64_t tile = 0, x = input.x; tile < input.tiles; tile++, x += lines->step) {
    for (int64_t c = 0; c < input.channels; c += NEAP_LANES) {
      HalfTile half;
      x = opaque(x);
      UNROLLED_FOR (int i = 0; i < lines->inputs; i++) {
        NeapVector column[MAX] = {0};
        if (is_inside(x + i, input.width)) {
          const int64_t at = opaque(x * input.stride + c + i * input.stride);
          UNROLLED_FOR (int j = 0; j < lines->inputs; j++) column[j] = neap_load(input.rows[j] + at);
        }
        lines->input(half[i], column);
      }
      store_points(lines, lines->input, lines->inputs, half, points_of(&to, tile, c), to.point_stride);
    }
  }
}

NEAP_INLINE void add_input_gradient(const Lines *lines, const NeapStrip gradient, const NeapPanels from) {
  for (int64_t tile = 0, x = gradient.x; tile < gradient.tiles; tile++, x += lines->step) {
    for (int64_t c = 0; c < gradient.channels; c += NEAP_LANES) {
      HalfTile half;
      x = opaque(x);
      load_points(lines, lines->input_adjoint, lines->inputs, half, points_of(&from, tile, c),
                  from.point_stride, NULL);
      UNROLLED_FOR (int i = 0; i < lines->inputs; i++) {
        if (!is_inside(x + i, gradient.width)) continue;
        const int64_t at = opaque(x * gradient.stride + c + i * gradient.stride);
        NeapVector column[MAX];
        lines->input_adjoint(column, half[i]);
        UNROLLED_FOR (int j = 0; j < lines->inputs; j++) column[j] += neap_load(gradient.rows[j] + at);
        UNROLLED_FOR (int j = 0; j < lines->inputs; j++)
          store_up_to(gradient.rows[j] + at, column[j], gradient.channels - c);
      }
    }
  }
}

NEAP_INLINE void write_output(const Lines *lines, const NeapStrip output, const NeapPanels from,
                              const float *bias, float slope) {
  for (int64_t tile = 0, x = output.x; tile < output.tiles; tile++, x += lines->outputs) {
    for (int64_t c = 0; c < output.channels; c += NEAP_LANES) {
      HalfTile half;
      x = opaque(x);
      const NeapVector offset = neap_load(bias + c);
      load_points(lines, lines->output, lines->outputs, half, points_of(&from, tile, c), from.point_stride,
                  &offset);
      UNROLLED_FOR (int i = 0; i < lines->outputs; i++) {
        if (!is_inside(x + i, output.width)) continue;
        const int64_t at = opaque(x * output.stride + c + i * output.stride);
        NeapVector column[MAX];
        lines->output(column, half[i]);
        UNROLLED_FOR (int j = 0; j < lines->outputs; j++)
          store_up_to(output.rows[j] + at, leak(column[j], column[j], slope), output.channels - c);
      }
    }
  }
}

NEAP_INLINE void read_seed(const Lines *lines, const NeapStrip seed, const NeapStrip output,
                           const NeapPanels to, float *bias_gradient, float slope) {
  for (int64_t tile = 0, x = seed.x; tile < seed.tiles; tile++, x += lines->outputs) {
    for (int64_t c = 0; c < seed.channels; c += NEAP_LANES) {
      HalfTile half;
      x = opaque(x);
      UNROLLED_FOR (int i = 0; i < lines->outputs; i++) {
        NeapVector column[MAX] = {0};
        if (is_inside(x + i, seed.width)) {
          const int64_t at = opaque(x * seed.stride + c + i * seed.stride);
          UNROLLED_FOR (int j = 0; j < lines->outputs; j++)
            column[j] = leak(neap_load(seed.rows[j] + at), neap_load(output.rows[j] + at), slope);
        }
        lines->output_adjoint(half[i], column);
      }
      const NeapVector sum = store_points(lines, lines->output_adjoint, lines->outputs, half,
                                          points_of(&to, tile, c), to.point_stride);
      neap_store(bias_gradient + c, neap_load(bias_gradient + c) + sum);
    }
  }
}

#define DEFINE_TRANSFORMS(name, lines)                                                                       \
  static void name##_read_input(const NeapStrip *input, const NeapPanels *to) {                              \
    read_input(&(lines), *input, *to);                                                                       \
  }                                                                                                          \
  static void name##_write_output(const NeapStrip *output, const NeapPanels *from, const float *bias,        \
                                  float slope) {                                                             \
    write_output(&(lines), *output, *from, bias, slope);                                                     \
  }                                                                                                          \
  static void name##_read_seed(const NeapStrip *seed, const NeapStrip *output, const NeapPanels *to,         \
                               float *bias_gradient, float slope) {                                          \
    read_seed(&(lines), *seed, *output, *to, bias_gradient, slope);                                          \
  }                                                                                                          \
  static void name##_add_input_gradient(const NeapStrip *gradient, const NeapPanels *from) {                 \
    add_input_gradient(&(lines), *gradient, *from);                                                          \
  }
#define TRANSFORMS(name) name##_read_input, name##_write_output, name##_read_seed, name##_add_input_gradient

DEFINE_TRANSFORMS(plain, PLAIN)
DEFINE_TRANSFORMS(upsampling, UPSAMPLING)
DEFINE_TRANSFORMS(striding, STRIDING)

static void write_weight_gradient(const NeapWinogradTile *tile, float *gradient, int64_t rows,
                                  int64_t columns, const NeapPanels *from) {
  for (int64_t c = 0; c < columns; c += NEAP_LANES) {
    for (int64_t row = 0; row < rows; row++) {
      NeapVector g[9] = {0};
      const float *point = points_of(from, row, c);
      for (int j = 0; j < tile->points; j++) {
        NeapVector half[3] = {0};
        for (int i = 0; i < tile->points; i++, point += from->point_stride)
          UNROLLED_FOR (int k = 0; k < 3; k++) half[k] += tile->taps[i][k] * neap_load(point);
        UNROLLED_FOR (int k = 0; k < 9; k++) g[k] += tile->taps[j][k / 3] * half[k % 3];
      }
      UNROLLED_FOR (int k = 0; k < 9; k++)
        store_up_to(gradient + (k * rows + row) * columns + c, g[k], columns - c);
    }
  }
}

static void transpose(float *restrict to, const float *restrict from, int64_t rows, int64_t columns) {
  const int64_t whole_rows = rows & -NEAP_LANES, whole_columns = columns & -NEAP_LANES;
  for (int64_t row = 0; row < whole_rows; row += NEAP_LANES)
    for (int64_t column = 0; column < whole_columns; column += NEAP_LANES)
      transpose_vectors(to + column * rows + row, rows, from + row * columns + column, columns);
  for (int64_t row = 0; row < rows; row++)
    for (int64_t column = row < whole_rows ? whole_columns : 0; column < columns; column++)
      to[column * rows + row] = from[row * columns + column];
}

const NeapWinogradKernels NEAP_KERNELS(neap_winograd_kernels) = {
    .lanes = NEAP_LANES,
    .plain = {{PLAIN_SIZES, PLAIN_TAPS}, TRANSFORMS(plain)},
    .upsampling = {{UPSAMPLING_SIZES, UPSAMPLING_TAPS}, TRANSFORMS(upsampling)},
    .striding = {{STRIDING_SIZES, STRIDING_TAPS}, TRANSFORMS(striding)},
    .write_weight_gradient = write_weight_gradient,
    .transpose = transpose,
};
