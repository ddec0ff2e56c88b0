// What the tests of the grid module share. They reach samples only through the layout that grid.h promises.
#pragma once

#include <math.h>

#include "grid/frame.h"
#include "support.h"

// Bit 2 × axis + end of `open` opens that side. `nz` is 0 in 2D.
static inline NeapGrid test_grid(int nx, int ny, int nz, unsigned open) {
  NeapGrid grid = {.dim = nz ? 3 : 2, .cells = {nx, ny, nz}, .dx = 1.0 / nx};
  for (int side = 0; side < 2 * grid.dim; side++)
    grid.sides[side / 2][side % 2] = open >> side & 1 ? NEAP_OPEN : NEAP_SLIP;
  assert_ok(neap_grid_init(&grid));
  return grid;
}

// Sizes around the widths of vectors, and axes of one and two cells.
static const int AWKWARD_SIZES[][3] = {{1, 1, 0},  {2, 1, 0},  {1, 7, 0},   {14, 5, 0}, {15, 2, 0},
                                       {16, 9, 0}, {17, 3, 0}, {47, 33, 0}, {1, 1, 1},  {2, 2, 2},
                                       {1, 6, 5},  {31, 1, 4}, {9, 4, 1},   {16, 3, 5}, {19, 10, 7}};
enum { AWKWARD_COUNT = sizeof AWKWARD_SIZES / sizeof *AWKWARD_SIZES, SIDE_SAMPLES = 16 };

// Every combination of sides in 2D, and as many in 3D, none and all among them.
static inline NeapGrid awkward_grid(int number) {
  const int *size = AWKWARD_SIZES[number / SIDE_SAMPLES];
  unsigned sample = (unsigned)number % SIDE_SAMPLES;
  unsigned along_z = sample == SIDE_SAMPLES - 1 ? 3 : (sample + sample / 4) % 4;
  return test_grid(size[0], size[1], size[2], sample | along_z << 4);
}

// The same sizes, with sides of every kind.
static inline NeapGrid mixed_grid(int number) {
  NeapGrid grid = awkward_grid(number);
  uint64_t dice = (uint64_t)(number + 1) * 0x9E3779B97F4A7C15U >> 20;
  for (int axis = 0; axis < grid.dim; axis++, dice /= 64)
    for (int end = 0; end < 2; end++)
      grid.sides[axis][end] = dice % 4 == 0 ? NEAP_PERIODIC : (NeapSide)(dice / (end ? 16 : 4) % 4);
  return grid;
}

typedef struct {
  int at[3];
} Cell;

#define FOR_CELLS(cell, grid)                                                                                \
  for (Cell cell = {{0}}; (cell).at[2] < (grid)->cells[2]; (cell) = next_cell(grid, cell))

static inline Cell next_cell(const NeapGrid *grid, Cell cell) {
  for (int axis = 0; ++cell.at[axis] == grid->cells[axis] && axis < 2; axis++) cell.at[axis] = 0;
  return cell;
}

static inline Cell moved(Cell cell, int axis, int by) {
  cell.at[axis] += by;
  return cell;
}

static inline float *sample_at(const NeapGrid *grid, const NeapTensor *samples, int component, Cell cell) {
  return neap_component(grid, samples, component) + cell.at[0] + cell.at[1] * grid->stride[1] +
         cell.at[2] * grid->stride[2];
}

static inline NeapTensor random_field(const NeapGrid *grid, NeapFieldKind kind, uint64_t seed, float scale) {
  NeapTensor frame = test_normal(neap_frame_shape(grid, kind), seed), samples = {0};
  for (int64_t i = 0; i < neap_count(&frame); i++) frame.floats[i] *= scale;
  assert_ok(neap_field_from_frame(&samples, grid, kind, &frame, NULL, "the frame"));
  neap_release(&frame);
  return samples;
}

static inline double plain_divergence(const NeapGrid *grid, const NeapTensor *velocity) {
  double largest = 0;
  FOR_CELLS(cell, grid) {
    double outflow = 0;
    for (int axis = 0; axis < grid->dim; axis++)
      outflow += (double)*sample_at(grid, velocity, axis, moved(cell, axis, 1)) -
                 *sample_at(grid, velocity, axis, cell);
    largest = fmax(largest, fabs(outflow));
  }
  return largest;
}

static inline double largest_sample(NeapField field) {
  double largest = 0;
  for (int c = 0; c < neap_components(field.grid, field.kind); c++)
    largest = fmax(largest, neap_field_largest(field, c));
  return largest;
}

static inline double largest_difference(const NeapTensor *a, const NeapTensor *b) {
  double largest = 0;
  for (int64_t i = 0; i < neap_count(a); i++) {
    double difference = fabs((double)a->floats[i] - b->floats[i]);
    largest = isnan(difference) ? INFINITY : fmax(largest, difference);
  }
  return largest;
}

#define assert_below(value, limit)                                                                           \
  do {                                                                                                       \
    double value_ = (value), limit_ = (limit);                                                               \
    if (!(value_ <= limit_)) fail_msg("%s is %g, above %g", #value, value_, limit_);                         \
  } while (0)
