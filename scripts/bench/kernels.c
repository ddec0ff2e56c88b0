// What kernels.lua cannot reach from Lua: the machine's two limits, and the insides of the Poisson solvers.
// It is built for this processor, and takes the modules' functions from the program that loads it.
#include <stdlib.h>

#include "core/simd.h"
#include "grid/solver_kernels.h"

// Each does its work once, and returns how much that was. The first call sets it up.
double bench_arithmetic(void);    // operations
double bench_triad(void);         // elements
double bench_smoother(int cells); // cells
double bench_direct(int cells);   // cells

enum { CHAINS = 12, ROUNDS = 1 << 20, PIECES = 16, STREAMED = 1 << 25 };

static void require(bool ok) {
  if (!ok) abort();
}

static void multiply_and_add(void *context, int64_t begin, int64_t end, int worker) {
  NeapVector sums[CHAINS], factor = neap_splat(*(volatile float *)context), total = {0};
  for (int i = 0; i < CHAINS; i++) sums[i] = neap_splat((float)(i + worker));
  for (int64_t round = begin * ROUNDS; round < end * ROUNDS; round++) {
#pragma GCC unroll 12
    for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * factor + factor;
  }
  for (int i = 0; i < CHAINS; i++) total += sums[i];
  for (int lane = 0; lane < NEAP_LANES; lane++) require(total[lane] > 0);
}

double bench_arithmetic(void) {
  neap_parallel_for(PIECES, ROUNDS, multiply_and_add, &(float){0.5F});
  return 2.0 * NEAP_LANES * CHAINS * ROUNDS * PIECES;
}

static void triad(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapTensor *arrays = context;
  float *restrict a = arrays[0].floats, *restrict b = arrays[1].floats, *restrict c = arrays[2].floats;
  for (int64_t i = begin; i < end; i++) a[i] = b[i] + 3 * c[i];
}

double bench_triad(void) {
  static NeapTensor arrays[3];
  for (int i = 0; i < 3; i++) require(arrays[i].storage || neap_zeros(&arrays[i], NEAP_SHAPE(STREAMED)));
  neap_parallel_for(STREAMED, 1, triad, arrays);
  return STREAMED;
}

static NeapPoissonProblem box_of(int cells) {
  return (NeapPoissonProblem){.dim = 3, .count = {cells, cells, cells}, .ends[1][1] = NEAP_ZERO_AT_FACE};
}

static float *new_cells(const NeapGrid *grid) {
  NeapTensor samples = {0};
  require(neap_zeros(&samples, NEAP_SHAPE(1, grid->size)));
  return neap_component(grid, &samples, 0);
}

// The finest level's two legs of a V-cycle.
double bench_smoother(int cells) {
  static const float WEIGHTS[NEAP_SWEEPS] = {0.6F, 1.5F};
  static NeapLevel levels[2];
  static NeapLeg legs[2];
  if (!legs->level) {
    NeapPoissonProblem problem = box_of(cells);
    NeapTensor rings = {0}, sums = {0};
    require(neap_level_init(levels, &problem) && neap_level_coarsen(levels + 1, levels, &problem) &&
            neap_empty(&rings, NEAP_SHAPE(2, neap_ring_size(&levels->grid))) &&
            neap_empty_as(&sums, NEAP_FLOAT64, NEAP_SHAPE(cells)));
    for (int i = 0; i < 2; i++) {
      const NeapGrid *grid = &levels[i].grid;
      legs[i] = (NeapLeg){&levels[i],      WEIGHTS,         new_cells(grid),
                          new_cells(grid), new_cells(grid), &legs[1],
                          rings.floats,    sums.doubles,    1};
    }
  }
  require(neap_threads() <= 2);
  const NeapMultigridKernels *kernels = NEAP_DISPATCH(neap_multigrid_kernels);
  neap_parallel_for(neap_level_layers(levels + 1), 2 * neap_layer_ns(levels), kernels->descend, legs);
  neap_parallel_for(neap_level_layers(levels), neap_layer_ns(levels), kernels->ascend, legs);
  return (double)cells * cells * cells;
}

double bench_direct(int cells) {
  static NeapPoisson *poisson;
  static NeapTensor values;
  NeapPoissonProblem problem = box_of(cells);
  require(poisson || (poisson = neap_poisson_new(&problem, NEAP_DIRECT_SOLVER)));
  require(values.storage || neap_zeros(&values, NEAP_SHAPE(1, neap_poisson_grid(poisson)->size)));
  require(neap_poisson_solve(poisson, &values, 0, &(int){0}));
  return (double)cells * cells * cells;
}
