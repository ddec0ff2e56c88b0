// The fluxes of ../convect.c.

#include "grid/kernels.h"
#include "grid/kernels/lanes.h"

// 24 times the flux, given twice the velocity and twice the speed that viscosity damps.
NEAP_INLINE NeapVector flux(NeapVector speed, const NeapVector q[4], float damped) {
  NeapVector damping = lanes_max(lanes_abs(speed) - damped, neap_splat(0));
  return speed * (7 * (q[1] + q[2]) - (q[0] + q[3])) + damping * ((q[3] - q[0]) - 3 * (q[2] - q[1]));
}

NEAP_INLINE void convect_rows(const NeapConvection *shared, int64_t begin, int64_t end, int dim) {
  const NeapConvection pass = *shared;
  const NeapExtended velocity = *pass.velocity;
  const float *carried = pass.carried->first[pass.axis];
  int64_t back = velocity.stride[pass.axis];
  NEAP_FOR_ROWS(row, &pass.lattice, begin, end) {
    int64_t start = row.index[1] * velocity.stride[1] + row.index[2] * velocity.stride[2];
    for (int x = 0; x < pass.lattice.count[0]; x += NEAP_LANES) {
      NeapVector gain = {0}, laplacian = {0};
#pragma GCC unroll 3
      for (int axis = 0; axis < dim; axis++) {
        int64_t stride = axis == 0 ? 1 : velocity.stride[axis];
        const float *low = velocity.first[axis] + start + x, *high = low + stride;
        NeapVector q[5];
#pragma GCC unroll 5
        for (int i = 0; i < 5; i++) q[i] = neap_load(carried + start + x + (i - 2) * stride);
        laplacian += (q[1] - q[2]) + (q[3] - q[2]);
        gain += flux(neap_load(low) + neap_load(low - back), q, 2 * pass.diffusive_speed) -
                flux(neap_load(high) + neap_load(high - back), q + 1, 2 * pass.diffusive_speed);
      }
      neap_store(pass.result + row.offset + x,
                 neap_load(pass.lattice.like + row.offset + x) +
                     (pass.cells_per_speed / 24 * gain + pass.diffusion * laplacian));
    }
  }
}

static void convect(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapConvection *pass = context;
  if (pass->lattice.grid->dim == 2)
    convect_rows(pass, begin, end, 2);
  else
    convect_rows(pass, begin, end, 3);
}

const NeapConvectKernels NEAP_KERNELS(neap_convect_kernels) = {convect};
