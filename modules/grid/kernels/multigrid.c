// The legs of a V-cycle, and the passes of conjugate gradients.
//
// A leg reads each array from memory once. Its steps follow each other through the layers, one layer apart,
// and hand their results on in rings of three layers that stay in cache:
//
//   down:  sweep from zero → sweeps → residual, summed into the coarser level
//   up:    add the coarser result → sweeps
//
// A thread works out for itself the few layers that it needs beyond its share. Jacobi sweeps give those the
// bits that their owner gets, so the result does not depend on the shares.

#include "grid/kernels/lanes.h"
#include "grid/solver_kernels.h"

// Half a vector in double, so that no scale of velocity overflows a dot product.
typedef double Wide __attribute__((vector_size(4 * NEAP_LANES)));
typedef float Half __attribute__((vector_size(2 * NEAP_LANES)));

NEAP_INLINE Wide add_products(Wide sum, NeapVector a, NeapVector b) {
  union {
    NeapVector whole;
    Half halves[2];
  } left = {a}, right = {b};
  return sum +
         (__builtin_convertvector(left.halves[0], Wide) * __builtin_convertvector(right.halves[0], Wide) +
          __builtin_convertvector(left.halves[1], Wide) * __builtin_convertvector(right.halves[1], Wide));
}

NEAP_INLINE double sum_of(Wide sums) {
  double sum = 0;
  for (int lane = 0; lane < NEAP_LANES / 2; lane++) sum += sums[lane];
  return sum;
}

// A level, as the loops see it.
typedef struct {
  const float *const *coefficients;
  int dim, count, rows, layers; // `count` cells in a row, `rows` in a layer
  int64_t width, row_stride, layer_stride;
} Layers;

NEAP_INLINE Layers layers_of(const NeapLevel *level, int dim) {
  const NeapGrid *grid = &level->grid;
  return (Layers){level->rows,          dim,
                  grid->cells[0],       dim == 3 ? grid->cells[1] : 1,
                  grid->cells[dim - 1], neap_row_width(grid),
                  grid->stride[1],      grid->stride[dim - 1]};
}

NEAP_INLINE const float *coefficients_of(Layers level, int64_t layer, int row) {
  return level.coefficients[layer * level.rows + row];
}

// The first cells of three layers in a row.
typedef struct {
  const float *below, *middle, *above;
} Stencil;

NEAP_INLINE Stencil stencil_in(Layers level, const float *array, int64_t layer) {
  const float *middle = array + layer * level.layer_stride;
  return (Stencil){middle - level.layer_stride, middle, middle + level.layer_stride};
}

// A p. Summing differences keeps a constant exactly in the null space.
NEAP_INLINE NeapVector apply(Layers level, const float *coefficients, Stencil p, int64_t at) {
  const float *weights = coefficients + level.width, *outer = weights + (2 * level.dim - 2) * level.width;
  NeapVector center = neap_load(p.middle + at);
  NeapVector sum = neap_load(weights) * (center - neap_load(p.middle + at - 1));
  sum += neap_load(weights + level.width) * (center - neap_load(p.middle + at + 1));
  if (level.dim == 3) {
    sum += neap_load(weights + 2 * level.width) * (center - neap_load(p.middle + at - level.row_stride));
    sum += neap_load(weights + 3 * level.width) * (center - neap_load(p.middle + at + level.row_stride));
  }
  sum += neap_load(outer) * (center - neap_load(p.below + at));
  return sum + neap_load(outer + level.width) * (center - neap_load(p.above + at));
}

// Loops over the vectors of a layer, with `at` counted from its first cell, and their `coefficients`.
#define FOR_LAYER(level, layer)                                                                              \
  for (int row = 0; row < (level).rows; row++)                                                               \
    for (const float *start = coefficients_of(level, layer, row), *coefficients = start; coefficients;       \
         coefficients = NULL)                                                                                \
      for (int64_t x = 0, at = row * (level).row_stride; x < (level).count;                                  \
           x += NEAP_LANES, at += NEAP_LANES, coefficients += NEAP_LANES)

NEAP_INLINE void sweep_from_zero(Layers level, int64_t layer, float *to, const float *right, float weight) {
  FOR_LAYER(level, layer) neap_store(to + at, weight * neap_load(coefficients) * neap_load(right + at));
}

// Returns right · to, if it is asked for.
NEAP_INLINE double sweep(Layers level, int64_t layer, float *to, Stencil from, const float *right,
                         float weight, bool dot) {
  Wide sums = {0};
  FOR_LAYER(level, layer) {
    NeapVector wanted = neap_load(right + at), residual = wanted - apply(level, coefficients, from, at);
    NeapVector value = neap_load(from.middle + at) + weight * neap_load(coefficients) * residual;
    neap_store(to + at, value);
    if (dot) sums = add_products(sums, wanted, value);
  }
  return dot ? sum_of(sums) : 0;
}

NEAP_INLINE void restrict_residual(Layers level, int64_t layer, float *coarse, int64_t coarse_stride,
                                   Stencil from, const float *right) {
  for (int row = 0; row < level.rows; row++) {
    const float *coefficients = coefficients_of(level, layer, row);
    float *sums = coarse + row / 2 * coarse_stride;
    bool first = layer % 2 == 0 && row % 2 == 0;
    for (int64_t x = 0; x < level.count; x += 2 * (int64_t)NEAP_LANES) {
      int64_t at = row * level.row_stride + x, next = at + NEAP_LANES;
      NeapVector low = neap_load(right + at) - apply(level, coefficients + x, from, at), high = {0};
      if (x + NEAP_LANES < level.count)
        high = neap_load(right + next) - apply(level, coefficients + x + NEAP_LANES, from, next);
      NeapVector pairs = lanes_add_pairs(low, high);
      neap_store(sums + x / 2, first ? pairs : pairs + neap_load(sums + x / 2));
    }
  }
}

NEAP_INLINE void prolong(Layers level, int64_t layer, float *to, const float *from, const float *coarse,
                         int64_t coarse_stride) {
  FOR_LAYER(level, layer) {
    NeapVector correction = lanes_repeat(neap_load(coarse + row / 2 * coarse_stride + x / 2));
    neap_store(to + at, neap_load(from + at) + lanes_keep(neap_load(coefficients) > 0, correction));
  }
}

// A worker's way through a leg.
typedef struct {
  Layers level;
  int64_t begin, end; // its share of the layers
  float *ring;
  float *zeros;
  float *kept; // if not NULL, where the last ring's layers go when they are in the share
} Pipeline;

NEAP_INLINE Pipeline pipeline_of(const NeapLeg *leg, int64_t begin, int64_t end, int worker, int dim) {
  Layers level = layers_of(leg->level, dim);
  float *ring = leg->rings + worker * neap_ring_size(&leg->level->grid) + NEAP_ROW_ALIGNMENT;
  return (Pipeline){level,
                    begin,
                    neap_min(end, level.layers),
                    ring + (dim == 3 ? level.row_stride : 0),
                    leg->smoothed - level.layer_stride,
                    NULL};
}

// Whether a step has a layer to make. Each step needs one more at either end than the step after it.
NEAP_INLINE bool is_due(const Pipeline *pipeline, int step, int64_t layer) {
  return layer >= neap_max(pipeline->begin - (NEAP_SWEEPS - step), 0) && layer < pipeline->level.layers;
}

NEAP_INLINE float *output_of(const Pipeline *pipeline, int step, int64_t layer) {
  if (layer < 0 || layer >= pipeline->level.layers) return pipeline->zeros;
  if (pipeline->kept && step == NEAP_SWEEPS - 1 && layer >= pipeline->begin && layer < pipeline->end)
    return pipeline->kept + layer * pipeline->level.layer_stride;
  return pipeline->ring + (3 * step + (int)((uint32_t)layer % 3)) * pipeline->level.layer_stride;
}

NEAP_INLINE Stencil input_of(const Pipeline *pipeline, int step, int64_t layer) {
  return (Stencil){output_of(pipeline, step - 1, layer - 1), output_of(pipeline, step - 1, layer),
                   output_of(pipeline, step - 1, layer + 1)};
}

NEAP_INLINE void descend_in(const NeapLeg *leg, int64_t begin, int64_t end, int worker, int dim) {
  Pipeline pipeline = pipeline_of(leg, 2 * begin, 2 * end, worker, dim);
  pipeline.kept = leg->smoothed;
  Layers level = pipeline.level, coarse = layers_of(leg->coarser->level, dim);
  for (int64_t front = pipeline.begin - NEAP_SWEEPS; front < pipeline.end + NEAP_SWEEPS; front++) {
#pragma GCC unroll 8
    for (int step = 0; step <= NEAP_SWEEPS; step++) {
      int64_t layer = front - step;
      if (!is_due(&pipeline, step, layer)) continue;
      const float *right = leg->right + layer * level.layer_stride;
      if (step == 0)
        sweep_from_zero(level, layer, output_of(&pipeline, step, layer), right, leg->weights[step]);
      else if (step < NEAP_SWEEPS)
        sweep(level, layer, output_of(&pipeline, step, layer), input_of(&pipeline, step, layer), right,
              leg->weights[step], false);
      else
        restrict_residual(level, layer, leg->coarser->right + layer / 2 * coarse.layer_stride,
                          coarse.row_stride, input_of(&pipeline, step, layer), right);
    }
  }
}

NEAP_INLINE void ascend_in(const NeapLeg *leg, int64_t begin, int64_t end, int worker, int dim) {
  Pipeline pipeline = pipeline_of(leg, begin, end, worker, dim);
  Layers level = pipeline.level, coarse = layers_of(leg->coarser->level, dim);
  for (int64_t front = begin - NEAP_SWEEPS; front < end + NEAP_SWEEPS; front++) {
#pragma GCC unroll 8
    for (int step = 0; step <= NEAP_SWEEPS; step++) {
      int64_t layer = front - step, offset = layer * level.layer_stride;
      if (!is_due(&pipeline, step, layer)) continue;
      float *to = step < NEAP_SWEEPS ? output_of(&pipeline, step, layer) : leg->result + offset;
      if (step == 0)
        prolong(level, layer, to, leg->smoothed + offset,
                leg->coarser->result + layer / 2 * coarse.layer_stride, coarse.row_stride);
      else if (step == NEAP_SWEEPS && leg->sums)
        leg->sums[layer] = sweep(level, layer, to, input_of(&pipeline, step, layer), leg->right + offset,
                                 leg->weights[0], true);
      else
        sweep(level, layer, to, input_of(&pipeline, step, layer), leg->right + offset,
              leg->weights[NEAP_SWEEPS - step], false);
    }
  }
}

static void descend(void *context, int64_t begin, int64_t end, int worker) {
  const NeapLeg *leg = context;
  if (leg->level->grid.dim == 2)
    descend_in(leg, begin, end, worker, 2);
  else
    descend_in(leg, begin, end, worker, 3);
}

static void ascend(void *context, int64_t begin, int64_t end, int worker) {
  const NeapLeg *leg = context;
  if (leg->level->grid.dim == 2)
    ascend_in(leg, begin, end, worker, 2);
  else
    ascend_in(leg, begin, end, worker, 3);
}

static void turn(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapSearch search = *(const NeapSearch *)context;
  Layers level = layers_of(search.level, search.level->grid.dim);
  for (int64_t layer = begin; layer < end; layer++) {
    const float *preconditioned = search.preconditioned + layer * level.layer_stride;
    float *direction = search.direction + layer * level.layer_stride;
    FOR_LAYER(level, layer) {
      NeapVector value = neap_load(preconditioned + at);
      neap_store(direction + at, search.first ? value : value + search.momentum * neap_load(direction + at));
    }
  }
}

NEAP_INLINE void curvature_in(const NeapSearch *search, int64_t begin, int64_t end, int dim) {
  Layers level = layers_of(search->level, dim);
  for (int64_t layer = begin; layer < end; layer++) {
    Stencil direction = stencil_in(level, search->direction, layer);
    Wide sums = {0};
    FOR_LAYER(level, layer)
    sums = add_products(sums, neap_load(direction.middle + at), apply(level, coefficients, direction, at));
    search->sums[layer] = sum_of(sums);
  }
}

static void curvature(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapSearch *search = context;
  if (search->level->grid.dim == 2)
    curvature_in(search, begin, end, 2);
  else
    curvature_in(search, begin, end, 3);
}

// Applying the operator again costs less than a trip through memory for the product.
NEAP_INLINE float advance_in(const NeapSearch search, int64_t begin, int64_t end, int dim) {
  Layers level = layers_of(search.level, dim);
  NeapVector largest = {0};
  for (int64_t layer = begin; layer < end; layer++) {
    Stencil direction = stencil_in(level, search.direction, layer);
    float *solution = search.solution + layer * level.layer_stride,
          *residual = search.residual + layer * level.layer_stride;
    FOR_LAYER(level, layer) {
      NeapVector move = search.step * neap_load(direction.middle + at);
      NeapVector left = neap_load(residual + at) - search.step * apply(level, coefficients, direction, at);
      neap_store(solution + at, search.first ? move : move + neap_load(solution + at));
      neap_store(residual + at, left);
      largest = lanes_widen(largest, left);
    }
  }
  return lanes_largest(largest);
}

static double advance(void *context, int64_t begin, int64_t end) {
  const NeapSearch *search = context;
  return search->level->grid.dim == 2 ? advance_in(*search, begin, end, 2)
                                      : advance_in(*search, begin, end, 3);
}

const NeapMultigridKernels NEAP_KERNELS(neap_multigrid_kernels) = {descend, ascend, turn, curvature, advance};
