// Shares out the stencils between cells and faces, which kernels/faces.c computes.

#include "grid/faces.h"

#include <math.h>

#include "grid/kernels.h"

void neap_push_faces(const NeapTensor *out, NeapField velocity, int axis, const float *first_cell,
                     float below, float above) {
  const NeapGrid *grid = velocity.grid;
  NeapPush push = {neap_lattice_like(velocity, axis),
                   axis,
                   neap_component(grid, velocity.samples, axis),
                   first_cell,
                   below,
                   above,
                   neap_component(grid, out, axis)};
  neap_compute_rows(&push.lattice, push.result, 1, NEAP_DISPATCH(neap_face_kernels)->push, &push);
}

void neap_pull_faces(float *first_cell, NeapField seed, int axis, float below, float above) {
  const NeapGrid *grid = seed.grid;
  NeapLattice faces = neap_lattice(grid, NEAP_FACE_VECTOR, axis);
  const float *from = neap_component(grid, seed.samples, axis);
  // The faces on an open side count once more.
  for (int end = -1; end < 2; end++) {
    if (end >= 0 && grid->sides[axis][end] != NEAP_OPEN) continue;
    int64_t at = end > 0 ? grid->cells[axis] * grid->stride[axis] : 0;
    if (end >= 0) faces.count[axis] = 1;
    NeapTap taps[] = {{first_cell + at - grid->stride[axis], grid->stride[1], grid->stride[2], below},
                      {first_cell + at, grid->stride[1], grid->stride[2], above}};
    neap_spread_taps(&faces, from + at, taps, 2);
  }
}

static float larger_or_nan(float a, float b) {
  return a > b || isnan(a) ? a : b;
}

NeapExtremes neap_net_inflow(float *first_cell, NeapField velocity) {
  const NeapGrid *grid = velocity.grid;
  NeapExtremes shares[NEAP_MAX_THREADS], all = {0};
  int workers = neap_threads();
  for (int worker = 0; worker < workers; worker++) shares[worker] = all;
  NeapInflow inflow = {neap_unknowns(grid), neap_component(grid, velocity.samples, 0), first_cell, shares};
  neap_compute_rows(&inflow.cells, first_cell, 0.5 * grid->dim, NEAP_DISPATCH(neap_face_kernels)->inflow,
                    &inflow);
  for (int worker = 0; worker < workers; worker++) {
    all.inflow = larger_or_nan(all.inflow, shares[worker].inflow);
    all.speed = larger_or_nan(all.speed, shares[worker].speed);
  }
  return all;
}
