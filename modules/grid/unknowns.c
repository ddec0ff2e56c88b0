// A correction obeys the homogeneous form of its lattice's rules.

#include "grid/unknowns.h"

static NeapEnd end_for(NeapRule rule, bool staggered) {
  if (rule == NEAP_REPEATED) return NEAP_WRAP;
  if (staggered || rule == NEAP_CLEARED) return NEAP_ZERO_AT_SAMPLE;
  return rule == NEAP_HELD ? NEAP_ZERO_AT_FACE : NEAP_NO_FLUX;
}

bool neap_find_unknowns(NeapUnknowns *out, const NeapLattice *lattice) {
  const NeapGrid *grid = lattice->grid;
  *out = (NeapUnknowns){.problem = {.dim = grid->dim, .count = {1, 1, 1}}};
  for (int axis = 0; axis < grid->dim; axis++) {
    bool staggered = neap_is_staggered(lattice, axis);
    out->first[axis] = staggered && !neap_is_periodic(grid, axis);
    out->problem.count[axis] = grid->cells[axis] - out->first[axis];
    for (int end = 0; end < 2; end++)
      out->problem.ends[axis][end] = end_for(lattice->rules[axis][end], staggered);
  }
  return out->problem.count[0] && out->problem.count[1] && out->problem.count[2];
}

bool neap_gather_unknowns(NeapTensor *out, const NeapPoisson *poisson, const NeapTap *taps, int count) {
  const NeapGrid *layout = neap_poisson_grid(poisson);
  if (!neap_field_empty(out, layout, NEAP_CELL_SCALAR)) return false;
  NeapLattice unknowns = neap_unknowns(layout);
  neap_sum_taps(&unknowns, neap_component(layout, out, 0), taps, count);
  return true;
}

// The samples on the sides fall on the solver's ghosts, which are zero.
NeapTap neap_solution_tap(const NeapUnknowns *unknowns, const NeapPoisson *poisson,
                          const NeapTensor *values) {
  const NeapGrid *layout = neap_poisson_grid(poisson);
  return neap_tap((NeapField){layout, NEAP_CELL_SCALAR, values}, 0, -neap_offset(layout, unknowns->first), 1);
}
