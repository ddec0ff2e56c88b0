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

#include "grid/kernels/operator.h"

// A dot product: in float along a row, and in double from row to row.
typedef double Totals __attribute__((vector_size(4 * NEAP_LANES)));

NEAP_INLINE Totals add_row(Totals totals, NeapVector sums) {
  union {
    NeapVector whole;
    float __attribute__((vector_size(2 * NEAP_LANES))) halves[2];
  } row = {sums};
  return totals + __builtin_convertvector(row.halves[0] + row.halves[1], Totals);
}

NEAP_INLINE double sum_of(Totals totals) {
  double sum = 0;
  for (int lane = 0; lane < NEAP_LANES / 2; lane++) sum += totals[lane];
  return sum;
}

NEAP_INLINE void sweep_from_zero(const Layers *level, int64_t layer, float *to, const float *right,
                                 float weight) {
  FOR_LAYER(level, layer,
            neap_store(to + at, weight * inverse_diagonal(level, cells) * neap_load(right + at)););
}

// Returns right · to × scale², if it is asked for.
NEAP_INLINE double sweep(const Layers *level, int64_t layer, float *to, Stencil from, const float *right,
                         float weight, bool dot, float scale) {
  Totals totals = {0};
  for (int row = 0; row < level->rows; row++) {
    const Surroundings around = surroundings_of(level, from, row);
    NeapVector sums = {0};
    FOR_ROW(level, layer, row, {
      NeapVector wanted = neap_load(right + at), residual = wanted - apply(level, cells, &around);
      NeapVector value =
          neap_load(around.middle + cells.x) + weight * inverse_diagonal(level, cells) * residual;
      neap_store(to + at, value);
      if (dot) sums += (scale * wanted) * (scale * value);
    });
    if (dot) totals = add_row(totals, sums);
  }
  return dot ? sum_of(totals) : 0;
}

// The residuals of the rows that make a coarse one are summed in `partial`, and paired along x at the last.
NEAP_INLINE void restrict_residual(const Layers *level, int64_t layer, const Layers *coarse, float *to,
                                   Stencil from, const float *right, float *partial) {
  for (int row = 0; row < level->rows; row++) {
    const Surroundings around = surroundings_of(level, from, row);
    float *sums = partial + row / 2 * level->row_stride;
    const float *earlier = layer % 2 == 0 && row % 2 == 0 ? level->zeros : sums;
    FOR_ROW(level, layer, row, {
      NeapVector residual = neap_load(right + at) - apply(level, cells, &around);
      neap_store(sums + cells.x, neap_load(earlier + cells.x) + residual);
    });
    if ((layer % 2 == 0 && layer + 1 < level->layers) || (row % 2 == 0 && row + 1 < level->rows)) continue;
    for (int64_t x = 0; x < 2 * coarse->width; x += 2 * NEAP_LANES) {
      NeapVector low = neap_load(x < level->width ? sums + x : level->zeros);
      NeapVector high = neap_load(x + NEAP_LANES < level->width ? sums + x + NEAP_LANES : level->zeros);
      neap_store(to + row / 2 * coarse->row_stride + x / 2, lanes_add_pairs(low, high));
    }
  }
}

NEAP_INLINE void prolong(const Layers *level, int64_t layer, float *to, const float *from,
                         const float *coarse, int64_t coarse_stride) {
  FOR_LAYER(level, layer, {
    NeapVector correction = lanes_repeat(neap_load(coarse + row / 2 * coarse_stride + cells.x / 2));
    neap_store(to + at, neap_load(from + at) + keep_unknowns(cells, correction));
  });
}

// A worker's way through a leg. Where the layers wrap, it numbers them on past the ends.
typedef struct {
  Layers level;
  int64_t begin, end; // its share of the layers
  float *ring;
  float *kept; // if not NULL, where the last ring's layers go when they are in the share
} Pipeline;

NEAP_INLINE Pipeline pipeline_of(const NeapLeg *leg, int64_t begin, int64_t end, int worker, int dim) {
  Layers level = layers_of(leg->level, dim);
  float *ring = leg->rings + worker * neap_ring_size(&leg->level->grid) + NEAP_ROW_ALIGNMENT;
  return (Pipeline){level, begin, neap_min(end, level.layers), ring, NULL};
}

// The real layer that a step is to make, or -1. Each step needs one more at either end than the step after.
NEAP_INLINE int64_t due_layer(const Pipeline *pipeline, int step, int64_t layer) {
  return layer >= pipeline->begin - (NEAP_SWEEPS - step) ? real_layer(&pipeline->level, layer) : -1;
}

NEAP_INLINE float *output_of(const Pipeline *pipeline, int step, int64_t layer) {
  if (pipeline->kept && step == NEAP_SWEEPS - 1 && layer >= pipeline->begin && layer < pipeline->end)
    return pipeline->kept + layer * pipeline->level.layer_stride;
  return pipeline->ring +
         (3 * step + (int)((uint32_t)(layer + 3 * NEAP_SWEEPS) % 3)) * pipeline->level.layer_stride;
}

NEAP_INLINE Stencil input_of(const Pipeline *pipeline, int step, int64_t layer) {
  const Layers *level = &pipeline->level;
  return (Stencil){layer > 0 || level->wraps_layers ? output_of(pipeline, step - 1, layer - 1) : NULL,
                   output_of(pipeline, step - 1, layer),
                   layer + 1 < level->layers || level->wraps_layers ? output_of(pipeline, step - 1, layer + 1)
                                                                    : NULL};
}

NEAP_INLINE void descend_in(const NeapLeg *leg, int64_t begin, int64_t end, int worker, int dim) {
  Pipeline pipeline = pipeline_of(leg, 2 * begin, 2 * end, worker, dim);
  pipeline.kept = leg->smoothed;
  const Layers *level = &pipeline.level, coarse = layers_of(leg->coarser->level, dim);
  float *partial = pipeline.ring + 3 * NEAP_SWEEPS * level->layer_stride;
  for (int64_t front = pipeline.begin - NEAP_SWEEPS; front < pipeline.end + NEAP_SWEEPS; front++) {
    for (int step = 0; step <= NEAP_SWEEPS; step++) {
      int64_t place = front - step, layer = due_layer(&pipeline, step, place);
      if (layer < 0) continue;
      const float *right = leg->right + layer * level->layer_stride;
      if (step == 0)
        sweep_from_zero(level, layer, output_of(&pipeline, step, place), right, leg->weights[step]);
      else if (step < NEAP_SWEEPS)
        sweep(level, layer, output_of(&pipeline, step, place), input_of(&pipeline, step, place), right,
              leg->weights[step], false, 0);
      else
        restrict_residual(level, layer, &coarse, leg->coarser->right + layer / 2 * coarse.layer_stride,
                          input_of(&pipeline, step, place), right, partial);
    }
  }
}

NEAP_INLINE void ascend_in(const NeapLeg *leg, int64_t begin, int64_t end, int worker, int dim) {
  const Pipeline pipeline = pipeline_of(leg, begin, end, worker, dim);
  const Layers *level = &pipeline.level, coarse = layers_of(leg->coarser->level, dim);
  for (int64_t front = begin - NEAP_SWEEPS; front < end + NEAP_SWEEPS; front++) {
    for (int step = 0; step <= NEAP_SWEEPS; step++) {
      int64_t place = front - step, layer = due_layer(&pipeline, step, place);
      if (layer < 0) continue;
      int64_t offset = layer * level->layer_stride;
      float *to = step < NEAP_SWEEPS ? output_of(&pipeline, step, place) : leg->result + offset;
      if (step == 0)
        prolong(level, layer, to, leg->smoothed + offset,
                leg->coarser->result + layer / 2 * coarse.layer_stride, coarse.row_stride);
      else if (step == NEAP_SWEEPS && leg->sums)
        leg->sums[layer] = sweep(level, layer, to, input_of(&pipeline, step, place), leg->right + offset,
                                 leg->weights[0], true, leg->scale);
      else
        sweep(level, layer, to, input_of(&pipeline, step, place), leg->right + offset,
              leg->weights[NEAP_SWEEPS - step], false, 0);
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
  const Layers level = layers_of(search.finest->level, search.finest->level->grid.dim);
  const float *preconditioned = search.finest->result;
  FOR_VECTORS(&level, begin, end) {
    NeapVector value = neap_load(preconditioned + at);
    neap_store(search.direction + at,
               search.first ? value : value + search.momentum * neap_load(search.direction + at));
  }
}

NEAP_INLINE void curvature_in(const NeapSearch search, int64_t begin, int64_t end, int dim) {
  const Layers level = layers_of(search.finest->level, dim);
  float scale = search.finest->scale;
  for (int64_t layer = begin; layer < end; layer++) {
    Stencil direction = stencil_in(&level, search.direction, layer);
    float *images = search.image + layer * level.layer_stride;
    Totals totals = {0};
    for (int row = 0; row < level.rows; row++) {
      const Surroundings around = surroundings_of(&level, direction, row);
      NeapVector sums = {0};
      FOR_ROW(&level, layer, row, {
        NeapVector image = apply(&level, cells, &around);
        sums += (scale * neap_load(around.middle + cells.x)) * (scale * image);
        neap_store(images + at, image);
      });
      totals = add_row(totals, sums);
    }
    search.finest->sums[layer] = sum_of(totals);
  }
}

static void curvature(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapSearch *search = context;
  if (search->finest->level->grid.dim == 2)
    curvature_in(*search, begin, end, 2);
  else
    curvature_in(*search, begin, end, 3);
}

static double advance(void *context, int64_t begin, int64_t end) {
  const NeapSearch search = *(const NeapSearch *)context;
  const Layers level = layers_of(search.finest->level, search.finest->level->grid.dim);
  const float *residual = search.first ? search.solution : search.residual;
  NeapVector largest = {0};
  FOR_VECTORS(&level, begin, end) {
    NeapVector move = search.step * neap_load(search.direction + at);
    NeapVector left = neap_load(residual + at) - search.step * neap_load(search.image + at);
    neap_store(search.solution + at, search.first ? move : move + neap_load(search.solution + at));
    neap_store(search.residual + at, left);
    largest = lanes_widen(largest, left);
  }
  return lanes_largest(largest);
}

const NeapMultigridKernels NEAP_KERNELS(neap_multigrid_kernels) = {descend, ascend, turn, curvature, advance};
