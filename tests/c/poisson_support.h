// Poisson problems for tests, and their operator written plainly, in double.
#pragma once

#include <math.h>
#include <stdlib.h>

#include "core/random.h"
#include "grid/poisson.h"
#include "support.h"

typedef struct {
  NeapPoissonProblem problem;
  int64_t total;
  NeapCut *cells; // one for every unknown
  NeapCut *cuts;
} Case;

static inline double chance(NeapRandom *stream) {
  return (double)(neap_hash(stream->key, stream->counter++) >> 11) * 0x1p-53;
}

// `ends` has a letter for each end, from the low one of x: No flux, zero at the Sample or the Face, or Wrap.
static inline Case box_case(const int count[3], const char *ends, double shift) {
  Case test = {.problem = {.dim = count[2] ? 3 : 2,
                           .count = {count[0], count[1], count[2] ? count[2] : 1},
                           .shift = shift}};
  for (int side = 0; side < 2 * test.problem.dim; side++)
    test.problem.ends[side / 2][side % 2] = ends[side] == 'N'   ? NEAP_NO_FLUX
                                            : ends[side] == 'S' ? NEAP_ZERO_AT_SAMPLE
                                            : ends[side] == 'F' ? NEAP_ZERO_AT_FACE
                                                                : NEAP_WRAP;
  test.total = (int64_t)count[0] * count[1] * test.problem.count[2];
  test.cells = malloc((size_t)test.total * sizeof *test.cells);
  assert_non_null(test.cells);
  for (int64_t i = 0; i < test.total; i++) test.cells[i] = (NeapCut){i, {{1, 1}, {1, 1}, {1, 1}}, 0, false};
  return test;
}

static inline void free_case(Case *test) {
  free(test->cells);
  free(test->cuts);
}

static inline int64_t step_along(const Case *test, int axis) {
  return (axis > 0 ? (int64_t)test->problem.count[0] : 1) * (axis > 1 ? test->problem.count[1] : 1);
}

static inline int coordinate(const Case *test, int64_t index, int axis) {
  return (int)(index / step_along(test, axis) % test->problem.count[axis]);
}

// The unknown beyond a face, or -1.
static inline int64_t beyond(const Case *test, int64_t index, int axis, int end) {
  int last = test->problem.count[axis] - 1;
  int64_t step = (2 * end - 1) * step_along(test, axis);
  if (coordinate(test, index, axis) != end * last) return index + step;
  return test->problem.ends[axis][end] == NEAP_WRAP ? index - last * step : -1;
}

static inline double weight_of(const Case *test, int64_t index, int axis, int end) {
  NeapEnd kind = beyond(test, index, axis, end) < 0 ? test->problem.ends[axis][end] : NEAP_WRAP;
  return test->cells[index].open[axis][end] * (kind == NEAP_NO_FLUX        ? 0.0
                                               : kind == NEAP_ZERO_AT_FACE ? 2
                                                                           : 1);
}

static inline void set_open(Case *test, int64_t index, int axis, int end, double open) {
  int64_t other = beyond(test, index, axis, end);
  test->cells[index].open[axis][end] = (float)open;
  if (other >= 0) test->cells[other].open[axis][1 - end] = (float)open;
}

// Closes the faces of fixed cells, and lists the cuts.
static inline void list_cuts(Case *test) {
  int sides = 2 * test->problem.dim;
  for (int64_t i = 0; i < test->total; i++)
    for (int side = 0; side < sides && test->cells[i].fixed; side++) set_open(test, i, side / 2, side % 2, 0);
  test->problem.cuts = test->cuts = malloc((size_t)test->total * sizeof *test->cuts);
  assert_non_null(test->cuts);
  for (int64_t i = 0; i < test->total; i++) {
    bool cut = test->cells[i].anchor > 0;
    for (int side = 0; side < sides; side++) cut |= test->cells[i].open[side / 2][side % 2] < 1;
    if (cut) test->cuts[test->problem.cut_count++] = test->cells[i];
  }
}

// A ball, or with `inner` above 0 a shell. Faces are open by their distance from it, and at least 0.01. With
// `anchored`, cells are held by as much as their faces are closed, up to 1000 times.
static inline void add_ball(Case *test, const double center[3], double inner, double outer, bool anchored) {
  int dim = test->problem.dim == 3 ? 3 : 2;
  for (int64_t i = 0; i < test->total; i++) {
    double total = 0;
    for (int side = 0; side < 2 * dim; side++) {
      double squared = 0;
      for (int axis = 0; axis < dim; axis++)
        squared += pow(coordinate(test, i, axis) + (axis == side / 2 ? side % 2 : 0.5) - center[axis], 2);
      double open = fmin(1, 0.5 + fmax(sqrt(squared) - outer, inner > 0 ? inner - sqrt(squared) : -1));
      open = open < 0.01 ? 0 : open;
      if (open < 1) set_open(test, i, side / 2, side % 2, open);
      total += open;
    }
    test->cells[i].fixed = total == 0;
    if (anchored && total > 0) test->cells[i].anchor = (float)fmin(1e3, pow(2 * dim / total, 2) - 1);
  }
}

static inline float *value_at(const Case *test, const NeapGrid *grid, const NeapTensor *values,
                              int64_t index) {
  float *value = neap_component(grid, values, 0);
  for (int axis = 0; axis < test->problem.dim; axis++)
    value += coordinate(test, index, axis) * grid->stride[axis];
  return value;
}

static inline NeapTensor noise_on(const Case *test, const NeapGrid *grid, uint64_t seed, double scale) {
  NeapRandom stream = neap_random_stream(seed);
  NeapTensor values = {0};
  assert_ok(neap_zeros(&values, NEAP_SHAPE(1, grid->size)));
  for (int64_t i = 0; i < test->total; i++)
    *value_at(test, grid, &values, i) = (float)(scale * (2 * chance(&stream) - 1));
  return values;
}

typedef struct {
  double largest;
  double rounding; // the largest diagonal × |p| × 2^-24, which rounding p alone can leave twice over
} Residual;

static inline Residual residual_of(const Case *test, const NeapGrid *grid, const NeapTensor *p,
                                   const NeapTensor *b) {
  Residual result = {0};
  for (int64_t i = 0; i < test->total; i++) {
    if (test->cells[i].fixed) continue;
    double value = *value_at(test, grid, p, i), diagonal = test->problem.shift + test->cells[i].anchor;
    double residual = *value_at(test, grid, b, i);
    for (int side = 0; side < 2 * test->problem.dim; side++) {
      int64_t other = beyond(test, i, side / 2, side % 2);
      double weight = weight_of(test, i, side / 2, side % 2);
      diagonal += weight;
      if (other >= 0) residual += weight * *value_at(test, grid, p, other);
    }
    residual -= diagonal * value;
    result.largest = isnan(residual) ? INFINITY : fmax(result.largest, fabs(residual));
    result.rounding = fmax(result.rounding, diagonal * fabs(value) * 0x1p-24);
  }
  return result;
}
