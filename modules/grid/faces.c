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
