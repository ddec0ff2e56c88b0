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

#include <math.h>

#include "grid/adjoint.h"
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

// The inputs of all the operations are what they read at their own samples, and then what they sample.
typedef struct {
  NeapStage stage; // its number is the cells that a unit of speed moves
  NeapFieldKind sampled_kind;
} Options;

// The cells that a map leads away along the last axis, with those of interpolation.
static double reach_of(const NeapGrid *grid, const NeapTensor *map) {
  return NEAP_MARGIN + 1 +
         (map->storage ? 1.5 * neap_field_largest((NeapField){grid, NEAP_FLOW_MAP, map}, grid->dim - 1) : 0);
}

static bool make_map_adjoint(const NeapBackward *pass) {
  const Options *options = pass->options;
  const NeapStage *stage = &options->stage;
  const NeapGrid *grid = &stage->grid;
  const NeapTensor *map = &pass->saved[0];
  NeapField sampled = neap_stage_field(stage, options->sampled_kind, &pass->saved[1]);
  NeapExtended values = {0}, gradient = {0};
  NeapTensor own = {0};
  bool ok = neap_fold_seed(&own, neap_stage_field(stage, stage->kind, &pass->seeds[0]), NULL) &&
            neap_zero_gradients(pass, 0) && neap_extend_with_gradient(&values, &gradient, sampled);
  if (ok) {
    NeapMappingAdjoint job = {.mapping = {.lattice = neap_lattice(grid, NEAP_FLOW_MAP, 0),
                                          .sampled = &values,
                                          .map = map->storage ? neap_component(grid, map, 0) : NULL,
                                          .cells_per_speed = (float)stage->numbers[0]},
                              .seed = neap_component(grid, &own, 0),
                              .by_local = map->storage ? neap_component(grid, &pass->gradients[0], 0) : NULL,
                              .seed_count = grid->dim,
                              .local_count = map->storage ? grid->dim : 0,
                              .by_sampled = &gradient};
    const NeapMapKernels *kernels = NEAP_DISPATCH(neap_flow_map_adjoint_kernels);
    double reach =
        reach_of(grid, map) + 2 * fabs(stage->numbers[0]) * neap_field_largest(sampled, grid->dim - 1);
    neap_scatter_rows(&job.mapping.lattice, reach, 3 * sample_ns(grid),
                      sampled.kind == NEAP_FLOW_MAP ? kernels->compose : kernels->march, &job);
    neap_extend_adjoint(neap_stage_field(stage, sampled.kind, &pass->gradients[1]), &gradient);
  }
  neap_release(&own);
  neap_release(&values.storage);
  neap_release(&gradient.storage);
  return ok;
}

static bool record(const char *name, NeapAdjoint *adjoint, NeapTensor *out, NeapStage stage,
                   const NeapTensor *local, NeapField sampled) {
  Options options = {stage, sampled.kind};
  return NEAP_RECORD(name, adjoint, NEAP_INPUTS(local, sampled.samples), NEAP_OUTPUTS(out),
                     NEAP_SAVED(local, sampled.samples), NEAP_OPTIONS(options));
}

bool neap_march(NeapTensor *out, NeapField map, NeapField velocity, double dt) {
  const NeapGrid *grid = velocity.grid;
  NeapMapping mapping = {.cells_per_speed = (float)(dt / grid->dx)};
  if (!neap_field_expect("march", velocity, grid, NEAP_FACE_VECTOR) ||
      (map.samples && !neap_field_expect("march", map, grid, NEAP_FLOW_MAP)))
    return false;
  if (map.samples) mapping.map = neap_component(grid, map.samples, 0);
  return make_map(out, NEAP_DISPATCH(neap_flow_map_kernels)->march, mapping, velocity) &&
         record("march", make_map_adjoint, out, (NeapStage){*grid, NEAP_FLOW_MAP, {dt / grid->dx}},
                map.samples, velocity);
}

bool neap_compose(NeapTensor *out, NeapField first, NeapField second) {
  const NeapGrid *grid = first.grid;
  return neap_field_expect("compose", first, grid, NEAP_FLOW_MAP) &&
         neap_field_expect("compose", second, grid, NEAP_FLOW_MAP) &&
         make_map(out, NEAP_DISPATCH(neap_flow_map_kernels)->compose,
                  (NeapMapping){.map = neap_component(grid, first.samples, 0)}, second) &&
         record("compose", make_map_adjoint, out, (NeapStage){*grid, NEAP_FLOW_MAP, {0}}, first.samples,
                second);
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

static bool make_field_adjoint(const NeapBackward *pass, NeapLoopBody *kernel, bool pulls) {
  const NeapStage *stage = pass->options;
  const NeapGrid *grid = &stage->grid;
  NeapFieldKind kinds[] = {NEAP_FLOW_MAP, stage->kind};
  NeapExtended values[2] = {0}, gradients[2] = {0};
  NeapTensor own = {0};
  int first = pulls && grid->dim == 3 ? 0 : 1; // the first input that has margins
  bool ok =
      neap_zero_gradients(pass, 0) &&
      neap_fold_seed(&own, neap_stage_field(stage, stage->kind, &pass->seeds[0]), &pass->gradients[pulls]);
  for (int i = first; ok && i < 2; i++)
    ok = neap_extend_with_gradient(&values[i], &gradients[i],
                                   neap_stage_field(stage, kinds[i], &pass->saved[i]));
  double reach = ok && pulls ? reach_of(grid, &pass->saved[0]) : NEAP_MARGIN;
  for (int c = 0; ok && c < neap_components(grid, stage->kind); c++) {
    NeapMappingAdjoint job = {
        .mapping = {.lattice =
                        neap_lattice_like(neap_stage_field(stage, stage->kind, &pass->saved[pulls]), c),
                    .axis = c,
                    .sampled = &values[1],
                    .wide_map = &values[0],
                    .allowed = (float)stage->numbers[0],
                    .map = pulls && first ? neap_component(grid, &pass->saved[0], 0) : NULL},
        .seed = neap_component(grid, &own, c),
        .by_local = neap_component(grid, &pass->gradients[0], c),
        .seed_count = 1,
        .local_count = pulls ? 2 * first : 1,
        .by_sampled = &gradients[1],
        .by_wide_map = &gradients[0]};
    neap_scatter_rows(&job.mapping.lattice, reach, 3 * sample_ns(grid), kernel, &job);
  }
  for (int i = first; i < 2; i++) {
    if (ok) neap_extend_adjoint(neap_stage_field(stage, kinds[i], &pass->gradients[i]), &gradients[i]);
    neap_release(&values[i].storage);
    neap_release(&gradients[i].storage);
  }
  neap_release(&own);
  return ok;
}

static bool pull_adjoint(const NeapBackward *pass) {
  return make_field_adjoint(pass, NEAP_DISPATCH(neap_flow_map_adjoint_kernels)->pull, true);
}

static bool limit_adjoint(const NeapBackward *pass) {
  return make_field_adjoint(pass, NEAP_DISPATCH(neap_flow_map_adjoint_kernels)->limit, false);
}

static bool fill_adjoint(const NeapBackward *pass) {
  return make_field_adjoint(pass, NEAP_DISPATCH(neap_flow_map_adjoint_kernels)->fill, false);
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
  return ok && record("pull", pull_adjoint, out, (NeapStage){*grid, origin.kind, {0}}, map.samples, origin);
}

bool neap_limit(NeapTensor *out, NeapField field, NeapField bounds) {
  return neap_field_expect("limit", field, field.grid, field.kind) &&
         neap_field_expect("limit", bounds, field.grid, field.kind) &&
         make_field(out, NEAP_DISPATCH(neap_flow_map_kernels)->limit, (NeapMapping){0}, field, bounds) &&
         record("limit", limit_adjoint, out, (NeapStage){*field.grid, field.kind, {0}}, field.samples,
                bounds);
}

bool neap_fill_undershoots(NeapTensor *out, NeapField vorticity, double allowed) {
  const NeapGrid *grid = vorticity.grid;
  return neap_field_expect("fill_undershoots", vorticity, grid, NEAP_EDGE_VECTOR) &&
         make_field(out, NEAP_DISPATCH(neap_flow_map_kernels)->fill, (NeapMapping){.allowed = (float)allowed},
                    vorticity, vorticity) &&
         record("fill_undershoots", fill_adjoint, out, (NeapStage){*grid, NEAP_EDGE_VECTOR, {allowed}},
                vorticity.samples, vorticity);
}
