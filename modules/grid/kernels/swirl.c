// Vortex stretching and confinement, whose equations are in ../vorticity.h and ../vorticity.c.

#include "grid/kernels.h"
#include "grid/kernels/lanes.h"

#define FOR_VECTORS(at, swirl, begin, end)                                                                   \
  NEAP_FOR_ROWS(row, &(swirl).lattice, begin, end)                                                           \
  for (int64_t at = row.offset; (at) < row.offset + (swirl).lattice.count[0]; (at) += NEAP_LANES)

// The sum over the corners of a parallelogram.
NEAP_INLINE NeapVector sum_of_four(const float *at, int64_t first, int64_t second) {
  return (neap_load(at) + neap_load(at + first)) + (neap_load(at + second) + neap_load(at + first + second));
}

// Each product is taken at the two faces of its component that are nearest, so that u·∂u/∂a is exactly the
// difference of |u|²/2 between two cells.
static void stretch(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapSwirl swirl = *(const NeapSwirl *)context;
  const NeapGrid grid = *swirl.lattice.grid;
  int64_t back = grid.stride[swirl.axis];
  FOR_VECTORS(at, swirl, begin, end) {
    NeapVector rate = {0};
#pragma GCC unroll 6
    for (int side = 0; side < 6; side++) {
      int64_t face = side / 2 * grid.size + at + side % 2 * grid.stride[side / 2];
      rate += (neap_load(swirl.field + face) + neap_load(swirl.field + face - back)) *
              (neap_load(swirl.other + face) - neap_load(swirl.other + face - back));
    }
    neap_store(swirl.result + at, neap_load(swirl.lattice.like + at) - swirl.factor / 4 * rate);
  }
}

// The vorticity along an axis, at cell centres.
NEAP_INLINE NeapVector centred(const NeapSwirl *swirl, const NeapGrid *grid, int64_t at, int axis) {
  if (grid->dim == 2 && axis < 2) return neap_splat(0);
  const float *first = swirl->field + (grid->dim == 2 ? 0 : axis * grid->size) + at;
  return 0.25F * sum_of_four(first, grid->stride[(axis + 1) % 3], grid->stride[(axis + 2) % 3]);
}

NEAP_INLINE NeapVector length(NeapVector x, NeapVector y, NeapVector z) {
  return lanes_sqrt(x * x + y * y + z * z);
}

static void magnitude(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapSwirl swirl = *(const NeapSwirl *)context;
  const NeapGrid grid = *swirl.lattice.grid;
  FOR_VECTORS(at, swirl, begin, end) {
    neap_store(swirl.result + at, length(centred(&swirl, &grid, at, 0), centred(&swirl, &grid, at, 1),
                                         centred(&swirl, &grid, at, 2)));
  }
}

NEAP_INLINE NeapVector slope(const float *at, const NeapGrid *grid, int axis) {
  if (axis >= grid->dim) return neap_splat(0);
  return neap_load(at + grid->stride[axis]) - neap_load(at - grid->stride[axis]);
}

static void confine(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  // Where |ω| is level to this fraction its slope is rounding, and points nowhere.
  static const float LEVEL = 1e-3F, TINY = 1e-30F;
  const NeapSwirl swirl = *(const NeapSwirl *)context;
  const NeapGrid grid = *swirl.lattice.grid;
  int a = swirl.axis, b = (a + 1) % 3, c = (a + 2) % 3;
  FOR_VECTORS(at, swirl, begin, end) {
    const float *strength = swirl.other + at;
    NeapVector slope_b = slope(strength, &grid, b), slope_c = slope(strength, &grid, c);
    NeapVector norm =
        length(slope(strength, &grid, a), slope_b, slope_c) + LEVEL * neap_load(strength) + TINY;
    NeapVector cross = slope_b * centred(&swirl, &grid, at, c) - slope_c * centred(&swirl, &grid, at, b);
    neap_store(swirl.result + at, swirl.factor * cross / norm);
  }
}

const NeapSwirlKernels NEAP_KERNELS(neap_swirl_kernels) = {stretch, magnitude, confine};
