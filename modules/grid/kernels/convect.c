// The fluxes of ../convect.c.

#include "core/vectors.h"
#include "grid/kernels.h"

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
  float damped = 2 * pass.diffusive_speed * pass.viscosity, diffusion = pass.diffusion * pass.viscosity;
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
        gain += flux(neap_load(low) + neap_load(low - back), q, damped) -
                flux(neap_load(high) + neap_load(high - back), q + 1, damped);
      }
      neap_store(pass.result + row.offset + x,
                 neap_load(pass.lattice.like + row.offset + x) +
                     (pass.cells_per_speed / 24 * gain + diffusion * laplacian));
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

// Adds to the gradient of q, and returns that of the speed. `by_damped` takes its derivative before the seed.
NEAP_INLINE NeapVector flux_adjoint(NeapVector by_q[4], NeapVector *by_damped, NeapVector seed,
                                    NeapVector speed, const NeapVector q[4], float damped) {
  NeapVector damping = lanes_max(lanes_abs(speed) - damped, neap_splat(0));
  NeapVector third = lanes_keep(damping > 0, (q[3] - q[0]) - 3 * (q[2] - q[1]));
  by_q[0] -= seed * (speed + damping);
  by_q[1] += seed * (7 * speed + 3 * damping);
  by_q[2] += seed * (7 * speed - 3 * damping);
  by_q[3] -= seed * (speed - damping);
  *by_damped = -third;
  return seed * (7 * (q[1] + q[2]) - (q[0] + q[3]) + lanes_signed(third, speed));
}

static void adjoint(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapConvectionAdjoint job = *(const NeapConvectionAdjoint *)context;
  const NeapConvection *pass = &job.pass;
  const NeapExtended velocity = *pass->velocity;
  int64_t back = velocity.stride[pass->axis];
  float damped = 2 * pass->diffusive_speed * pass->viscosity, weight = pass->cells_per_speed / 24;
  NEAP_FOR_ROWS(row, &pass->lattice, begin, end) {
    for (int x = 0; x < pass->lattice.count[0]; x += NEAP_LANES) {
      int64_t at = row.index[1] * velocity.stride[1] + row.index[2] * velocity.stride[2] + x;
      NeapIntVector inside = LANE_NUMBERS + x < pass->lattice.count[0];
      NeapVector seed = lanes_keep(inside, neap_load(job.seed + row.offset + x)), by_viscosity = {0};
      NeapVector spread = pass->diffusion * pass->viscosity * seed;
      for (int axis = 0; axis < pass->lattice.grid->dim; axis++) {
        int64_t stride = velocity.stride[axis];
        NeapVector q[5], by_q[5] = {{0}, spread, -2 * spread, spread, {0}}, by_damped[2];
#pragma GCC unroll 5
        for (int i = 0; i < 5; i++)
          q[i] = neap_load(pass->carried->first[pass->axis] + at + (i - 2) * stride);
#pragma GCC unroll 2
        for (int side = 0; side < 2; side++) {
          const float *speeds = velocity.first[axis] + at + side * stride;
          float *by_speeds = job.by_velocity->first[axis] + at + side * stride;
          NeapVector by_speed = flux_adjoint(by_q + side, by_damped + side, (side ? -weight : weight) * seed,
                                             neap_load(speeds) + neap_load(speeds - back), q + side, damped);
          lanes_add_to(by_speeds, by_speed);
          lanes_add_to(by_speeds - back, by_speed);
        }
#pragma GCC unroll 5
        for (int i = 0; i < 5; i++)
          lanes_add_to(job.by_carried->first[pass->axis] + at + (i - 2) * stride, by_q[i]);
        by_viscosity += 2 * pass->diffusive_speed * weight * (by_damped[0] - by_damped[1]) +
                        pass->diffusion * ((q[1] - q[2]) + (q[3] - q[2]));
      }
      if (job.by_viscosity) neap_store(job.by_viscosity + row.offset + x, lanes_keep(inside, by_viscosity));
    }
  }
}

const NeapConvectKernels NEAP_KERNELS(neap_convect_kernels) = {convect, adjoint};
