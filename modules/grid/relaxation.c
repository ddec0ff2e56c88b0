// Chebyshev's semi-iterative method over Jacobi sweeps (Golub and Varga 1961):
//
//   next = previous + ω (current + residual / diagonal - previous),    ω ← 1 / (1 - ρ² ω / 4)
//
// Whatever the cuts, the shift keeps Jacobi's spectral radius below ρ = 2 dim / (2 dim + shift). So there is
// nothing to set up and no dot product, and each sweep leaves ρ / (1 + √(1 - ρ²)) of the error.

#include "grid/relaxation.h"

#include <math.h>
#include <string.h>

#include "grid/solver_kernels.h"

// No residual gets far below this fraction of the first.
static const double ROUNDING = 2e-7;

// The rate holds for a norm of the error. The largest residual may lag it by this factor.
static const double LAG = 1e3;

static bool iterate(const NeapLevel *level, double shift, const NeapTensor *values,
                    const NeapTensor *iterates, double target, int *iterations) {
  const NeapRelaxationKernels *kernels = NEAP_DISPATCH(neap_relaxation_kernels);
  float *arrays[2] = {neap_component(&level->grid, iterates, 0), neap_component(&level->grid, iterates, 1)};
  NeapRelaxation pass = {
      .level = level, .right = neap_component(&level->grid, values, 0), .other = arrays[0]};
  double largest = neap_over_layers(level, kernels->start, &pass);
  if (!isfinite(largest)) return true;
  if (largest <= fmax(target, 0)) {
    memset(values->floats, 0, neap_bytes(values));
    return true;
  }
  target = fmax(target, ROUNDING * largest);
  double radius = 2 * level->grid.dim / (2 * level->grid.dim + shift), weight = 2;
  double rate = radius / (1 + sqrt(1 - radius * radius)), bound = LAG * largest;
  for (int sweep = 0; largest > target && bound > target; sweep++) {
    if (!neap_proceed()) return false;
    weight = 1 / (1 - radius * radius * weight / 4);
    pass = (NeapRelaxation){level,         pass.right, arrays[sweep % 2], arrays[1 - sweep % 2],
                            (float)weight, sweep == 0};
    largest = neap_over_layers(level, kernels->relax, &pass);
    bound *= rate;
    ++*iterations;
  }
  neap_parallel_for(neap_level_layers(level), neap_layer_ns(level), kernels->finish, &pass);
  return true;
}

bool neap_relaxation_solve(const NeapLevel *level, double shift, const NeapTensor *values, double target,
                           int *iterations) {
  NeapTensor iterates = {0};
  bool ok = neap_empty(&iterates, NEAP_SHAPE(2, level->grid.size)) &&
            iterate(level, shift, values, &iterates, target, iterations);
  neap_release(&iterates);
  return ok;
}
