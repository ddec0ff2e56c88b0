// In an ideal fluid, loops that move with the flow keep their circulation (Kelvin). So with ψ the map back to
// an earlier time:
//
//   2D:  ω(x) = ω₀(ψ(x))            3D:  ω = ∇×m,   m(x) = (∇ψ)ᵀ u₀(ψ(x))
//
// At a face, ψ and its slope come to fourth order from the four cells in line with it. Stretching ω₀ itself
// would not keep circulation: a sheet that the grid stops from thinning would gain strength without limit.
//
// However long the map, the origin is interpolated only once. Paths are followed by the classical Runge-Kutta
// method, since those of second and third order spiral away from a vortex's axis or towards it. Interpolation
// is cubic, except of the velocity along paths in 3D, where that would cost more than all the rest.

#include "grid/flow_map.h"

#include "core/tape.h"
#include "grid/kernels.h"

static double sample_ns(const NeapGrid *grid) {
  return grid->dim == 3 ? 15 : 4;
}

// Runs a kernel that makes a map while sampling a field.
static bool make_map(NeapTensor *out, NeapLoopBody *kernel, NeapMapping mapping, NeapField sampled) {
  const NeapGrid *grid = sampled.grid;
  NeapExtended extended;
  bool ok = neap_extend(&extended, sampled) && neap_field_empty(out, grid, NEAP_FLOW_MAP);
  if (ok) {
    mapping.lattice = neap_lattice(grid, NEAP_FLOW_MAP, 0);
    mapping.sampled = &extended;
    mapping.result = neap_component(grid, out, 0);
    neap_parallel_for(neap_row_count(&mapping.lattice), sample_ns(grid) * grid->cells[0], kernel, &mapping);
    neap_refill((NeapField){grid, NEAP_FLOW_MAP, out});
  }
  neap_release(&extended.storage);
  return ok && neap_proceed();
}

bool neap_march(NeapTensor *out, NeapField map, NeapField velocity, double dt) {
  const NeapGrid *grid = velocity.grid;
  NeapMapping mapping = {.cells_per_speed = (float)(dt / grid->dx)};
  if (!neap_field_expect("march", velocity, grid, NEAP_FACE_VECTOR) ||
      (map.samples && !neap_field_expect("march", map, grid, NEAP_FLOW_MAP)))
    return false;
  if (map.samples) mapping.map = neap_component(grid, map.samples, 0);
  return make_map(out, NEAP_DISPATCH(neap_flow_map_kernels)->march, mapping, velocity) &&
         NEAP_RECORD("march", NULL, NEAP_INPUTS(map.samples, velocity.samples), NEAP_OUTPUTS(out));
}

bool neap_compose(NeapTensor *out, NeapField first, NeapField second) {
  const NeapGrid *grid = first.grid;
  return neap_field_expect("compose", first, grid, NEAP_FLOW_MAP) &&
         neap_field_expect("compose", second, grid, NEAP_FLOW_MAP) &&
         make_map(out, NEAP_DISPATCH(neap_flow_map_kernels)->compose,
                  (NeapMapping){.map = neap_component(grid, first.samples, 0)}, second) &&
         NEAP_RECORD("compose", NULL, NEAP_INPUTS(first.samples, second.samples), NEAP_OUTPUTS(out));
}

// Runs a kernel for each component of a field like `base`, while sampling another.
static bool make_field(NeapTensor *out, NeapLoopBody *kernel, NeapMapping mapping, NeapField base,
                       NeapField sampled) {
  const NeapGrid *grid = base.grid;
  NeapExtended extended;
  bool ok = neap_extend(&extended, sampled) && neap_field_empty(out, grid, base.kind);
  mapping.sampled = &extended;
  for (; ok && mapping.axis < neap_components(grid, base.kind); mapping.axis++) {
    mapping.lattice = neap_lattice_like(base, mapping.axis);
    mapping.result = neap_component(grid, out, mapping.axis);
    neap_compute_rows(&mapping.lattice, mapping.result, sample_ns(grid), kernel, &mapping);
    ok = neap_proceed();
  }
  neap_release(&extended.storage);
  return ok;
}

bool neap_pull(NeapTensor *out, NeapField origin, NeapField map) {
  const NeapGrid *grid = origin.grid;
  if (!neap_field_expect("pull", origin, grid, grid->dim == 2 ? NEAP_EDGE_VECTOR : NEAP_FACE_VECTOR) ||
      !neap_field_expect("pull", map, grid, NEAP_FLOW_MAP))
    return false;
  NeapExtended wide = {0};
  NeapMapping mapping = {.wide_map = &wide,
                         .map = grid->dim == 2 ? neap_component(grid, map.samples, 0) : NULL};
  bool ok = (grid->dim == 2 || neap_extend(&wide, map)) &&
            make_field(out, NEAP_DISPATCH(neap_flow_map_kernels)->pull, mapping, origin, origin);
  neap_release(&wide.storage);
  return ok && NEAP_RECORD("pull", NULL, NEAP_INPUTS(origin.samples, map.samples), NEAP_OUTPUTS(out));
}

bool neap_limit(NeapTensor *out, NeapField field, NeapField bounds) {
  return neap_field_expect("limit", field, field.grid, field.kind) &&
         neap_field_expect("limit", bounds, field.grid, field.kind) &&
         make_field(out, NEAP_DISPATCH(neap_flow_map_kernels)->limit, (NeapMapping){0}, field, bounds) &&
         NEAP_RECORD("limit", NULL, NEAP_INPUTS(field.samples, bounds.samples), NEAP_OUTPUTS(out));
}
