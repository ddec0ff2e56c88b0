// Chebyshev's sweeps, and the passes that make a right-hand side solvable.

#include "grid/kernels/operator.h"

static double mask(void *context, int64_t begin, int64_t end) {
  const NeapRelaxation *pass = context;
  const Layers level = layers_of(pass->level, pass->level->grid.dim);
  NeapVector largest = {0};
  for (int64_t layer = begin; layer < end; layer++) {
    float *right = pass->right + layer * level.layer_stride;
    FOR_LAYER(&level, layer, {
      NeapVector value = keep_unknowns(cells, neap_load(right + at));
      if (!cells.plain) neap_store(right + at, value);
      largest = lanes_widen(largest, value);
    });
  }
  return lanes_largest(largest);
}

static double start_relaxing(void *context, int64_t begin, int64_t end) {
  const NeapRelaxation *pass = context;
  const Layers level = layers_of(pass->level, pass->level->grid.dim);
  NeapVector largest = {0};
  for (int64_t layer = begin; layer < end; layer++) {
    const float *right = pass->right + layer * level.layer_stride;
    float *next = pass->other + layer * level.layer_stride;
    FOR_LAYER(&level, layer, {
      NeapVector value = keep_unknowns(cells, neap_load(right + at));
      neap_store(next + at, inverse_diagonal(&level, cells) * value);
      largest = lanes_widen(largest, value);
    });
  }
  return lanes_largest(largest);
}

NEAP_INLINE float relax_in(const NeapRelaxation pass, int64_t begin, int64_t end, int dim) {
  const Layers level = layers_of(pass.level, dim);
  NeapVector largest = {0};
  for (int64_t layer = begin; layer < end; layer++) {
    Stencil current = stencil_in(&level, pass.current, layer);
    const float *right = pass.right + layer * level.layer_stride;
    float *other = pass.other + layer * level.layer_stride;
    for (int row = 0; row < level.rows; row++) {
      const Surroundings around = surroundings_of(&level, current, row);
      const float *earlier = pass.first ? level.zeros : other + row * level.row_stride;
      FOR_ROW(&level, layer, row, {
        NeapVector residual = keep_unknowns(cells, neap_load(right + at) - apply(&level, cells, &around));
        NeapVector before = neap_load(earlier + cells.x),
                   change = neap_load(around.middle + cells.x) - before;
        neap_store(other + at, before + pass.weight * (change + inverse_diagonal(&level, cells) * residual));
        largest = lanes_widen(largest, residual);
      });
    }
  }
  return lanes_largest(largest);
}

static double relax(void *context, int64_t begin, int64_t end) {
  const NeapRelaxation *pass = context;
  return pass->level->grid.dim == 2 ? relax_in(*pass, begin, end, 2) : relax_in(*pass, begin, end, 3);
}

static void finish(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapRelaxation pass = *(const NeapRelaxation *)context;
  const Layers level = layers_of(pass.level, pass.level->grid.dim);
  FOR_VECTORS(&level, begin, end) {
    neap_store(pass.right + at, neap_load(pass.current + at));
  }
}

// In double, so that the mean is gone to the precision of what is left.
NEAP_INLINE void visit_runs(const NeapCentering *pass, int64_t begin, int64_t end, bool summing) {
  const Layers level = layers_of(pass->level, pass->level->grid.dim);
  const NeapRegions *regions = pass->regions;
  for (int64_t layer = begin; layer < end; layer++) {
    for (int row = 0; row < level.rows; row++) {
      float *values = pass->values + layer * level.layer_stride + row * level.row_stride;
      const int32_t *first = regions->first_runs + layer * level.rows + row;
      for (int32_t number = first[0]; number < first[1]; number++) {
        NeapRun run = regions->runs[number];
        if (run.region < 0) continue;
        if (summing) {
          double sum = 0;
#pragma omp simd reduction(+ : sum)
          for (int x = run.begin; x < run.end; x++) sum += values[x];
          regions->sums[number] = sum;
        } else {
          double mean = regions->means[run.region];
          for (int x = run.begin; x < run.end; x++) values[x] = (float)(values[x] - mean);
        }
      }
    }
  }
}

static void sum_runs(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  visit_runs(context, begin, end, true);
}

static void center_runs(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  visit_runs(context, begin, end, false);
}

const NeapRelaxationKernels NEAP_KERNELS(neap_relaxation_kernels) = {mask,   start_relaxing, relax,
                                                                     finish, sum_runs,       center_runs};
