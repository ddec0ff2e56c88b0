// Shares out the sums of stencil.h, which kernels/stencil.c computes.

#include "grid/stencil.h"

#include "grid/kernels.h"

void neap_sum_taps(const NeapLattice *lattice, float *first_cell, const NeapTap *taps, int count) {
  neap_compute_rows(lattice, first_cell, 0.3 + 0.1 * count, NEAP_DISPATCH(neap_stencil_kernels)->sum_rows,
                    &(NeapStencil){*lattice, taps, count, first_cell});
}

void neap_spread_taps(const NeapLattice *lattice, const float *first_cell, const NeapTap *taps, int count) {
  neap_scatter_rows(lattice, 1, 0.2 * count, NEAP_DISPATCH(neap_stencil_kernels)->spread_rows,
                    &(NeapStencil){*lattice, taps, count, (float *)first_cell});
}

double neap_lattice_largest(const NeapLattice *lattice, const float *first_cell) {
  const NeapGrid *grid = lattice->grid;
  NeapStencil stencil = {*lattice, &(NeapTap){first_cell, grid->stride[1], grid->stride[2], 1}, 1, NULL};
  for (int axis = 0; axis < grid->dim; axis++)
    stencil.lattice.count[axis] = grid->cells[axis] + neap_is_staggered(lattice, axis);
  return neap_parallel_max(neap_row_count(&stencil.lattice), 64, 0.2 * grid->cells[0],
                           NEAP_DISPATCH(neap_stencil_kernels)->largest, &stencil);
}

void neap_curl_taps(NeapTap taps[4], NeapField velocity, int component, int64_t offset, double weight) {
  int a = (neap_edge_axis(velocity.grid, component) + 1) % 3, b = (a + 1) % 3;
  taps[0] = neap_tap(velocity, b, offset, weight);
  taps[1] = neap_tap(velocity, b, offset - velocity.grid->stride[a], -weight);
  taps[2] = neap_tap(velocity, a, offset, -weight);
  taps[3] = neap_tap(velocity, a, offset - velocity.grid->stride[b], weight);
}

int neap_divergence_taps(NeapTap taps[6], NeapField velocity, double weight) {
  for (int axis = 0; axis < velocity.grid->dim; axis++) {
    *taps++ = neap_tap(velocity, axis, velocity.grid->stride[axis], weight);
    *taps++ = neap_tap(velocity, axis, 0, -weight);
  }
  return 2 * velocity.grid->dim;
}
