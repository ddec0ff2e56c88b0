// With α = diffusivity × dt / dx², and L the Laplacian in cell units, the change δ of each component solves
//
//   (1/α - L) δ = L φ
//
// The ghosts bring the sides' values into Lφ, so δ has homogeneous ones.
//
// A solid adds A (its speed - u) to L u. With U(d) the distance d from its surface, rounded off over a cell
// to nothing inside, A = (U(d + 1) - 2 U(d) + U(d - 1)) / U(d). So a steady shear past a wall is exactly U.
//
// The matrix is symmetric, so the adjoint is the same solve, for λ, and gives φ its seed plus Lᵀ λ.

#include "grid/diffuse.h"

#include <math.h>

#include "core/elementwise.h"
#include "core/memory.h"
#include "core/reduce.h"
#include "core/simd.h"
#include "grid/adjoint.h"
#include "grid/cuts.h"
#include "grid/unknowns.h"

// The residual left, as a fraction of the largest Lφ. A larger α magnifies it, so there it is smaller.
static const double ACCURACY = 3e-5;

// Beyond these a step changes nothing in float32, or reaches the steady state.
static const double LEAST_ALPHA = 1e-12, MOST_ALPHA = 1e12;

// The result may be α times smaller than the field, whose rounding a solve leaves in it. So there is another
// solve for each factor of this in α.
static const double SHRINKAGE = 1e3;

// A stronger anchor would spoil a solve.
static const float FIRMEST = 1e3F;

// One component.
typedef struct {
  const NeapSolids *solids;
  const float *speeds;
  NeapField field;
  double alpha;
  int component;
  NeapLattice lattice;
  NeapUnknowns unknowns;
  NeapCut *cuts;
  NeapPoisson *poisson; // NULL if there is no unknown
} Part;

static NeapSloped rounded_distance(float distance) {
  float t = distance + 0.5F;
  return t <= 0 ? (NeapSloped){0, 0} : t < 1 ? (NeapSloped){t * t / 2, t} : (NeapSloped){distance, 1};
}

static NeapSloped anchor_at(float distance) {
  if (distance >= 1.5F) return (NeapSloped){0, 0};
  NeapSloped own = rounded_distance(distance), in = rounded_distance(distance - 1),
             out = rounded_distance(distance + 1);
  float around = in.value + out.value;
  if (around >= (FIRMEST + 2) * own.value) return (NeapSloped){FIRMEST, 0};
  return (NeapSloped){neap_maxf(around / own.value - 2, 0),
                      (in.slope + out.slope - around / own.value * own.slope) / own.value};
}

// What a face lets a scalar through by. One on a surface is half open, and lets nothing through.
static NeapSloped conductance_at(float distance) {
  NeapSloped open = neap_opening(distance), through = neap_smooth_step(open.value, 0.5F, 1);
  return (NeapSloped){through.value, through.slope * open.slope};
}

// The faces of this component that stick to solids are those from the first up to the second.
static int32_t sticking(const Part *part, int end) {
  return part->field.kind == NEAP_FACE_VECTOR ? part->solids->starts[part->component + end] : 0;
}

// The place among the unknowns of a sample. False if it is on a side.
static bool find_unknown(int unknown[3], const NeapUnknowns *unknowns, const int at[3]) {
  for (int axis = 0; axis < 3; axis++) {
    unknown[axis] = at[axis] - unknowns->first[axis];
    if (unknown[axis] < 0 || unknown[axis] >= unknowns->problem.count[axis]) return false;
  }
  return true;
}

static void cut_faces(Part *part) {
  NeapPoissonProblem *problem = &part->unknowns.problem;
  for (int32_t face = sticking(part, 0); face < sticking(part, 1); face++) {
    int at[3];
    float anchor = anchor_at(part->solids->distances.floats[face]).value;
    if (anchor > 0 && find_unknown(at, &part->unknowns, part->solids->faces[face].at))
      part->cuts[problem->cut_count++] =
          (NeapCut){.index = at[0] + problem->count[0] * (at[1] + (int64_t)problem->count[1] * at[2]),
                    .open = {{1, 1}, {1, 1}, {1, 1}},
                    .anchor = anchor};
  }
}

static void cut_cells(Part *part) {
  const NeapSolids *solids = part->solids;
  memcpy(part->cuts, solids->cells, (size_t)solids->cell_count * sizeof(NeapCut));
  part->unknowns.problem.cut_count = solids->cell_count;
  for (const NeapRim *rim = solids->rims; rim < solids->rims + solids->rim_count; rim++)
    for (int side = 0; side < 2 * solids->grid.dim; side++)
      if (rim->faces[side] >= 0)
        part->cuts[rim->cut].open[side / 2][side % 2] =
            conductance_at(solids->distances.floats[rim->faces[side]]).value;
}

static bool begin_part(Part *part) {
  NeapPoissonProblem *problem = &part->unknowns.problem;
  part->lattice = neap_lattice_like(part->field, part->component);
  if (!neap_find_unknowns(&part->unknowns, &part->lattice)) return true;
  bool is_scalar = part->field.kind == NEAP_CELL_SCALAR;
  int64_t most = is_scalar ? part->solids->cell_count : sticking(part, 1) - sticking(part, 0);
  problem->shift = 1 / part->alpha;
  if (most > 0) {
    problem->cuts = part->cuts = neap_allocate((size_t)most * sizeof(NeapCut));
    if (!part->cuts) return false;
    (is_scalar ? cut_cells : cut_faces)(part);
  }
  return (part->poisson = neap_poisson_new(problem, NEAP_FASTEST_SOLVER)) != NULL;
}

static void end_part(Part *part) {
  neap_poisson_free(part->poisson);
  neap_free(part->cuts);
  part->poisson = NULL, part->cuts = NULL;
}

// The taps of Lφ with no solids, from the first unknown. Returns how many they are.
static int laplacian_taps(NeapTap taps[NEAP_MAX_TAPS], NeapField field, const Part *part) {
  int64_t first = neap_offset(field.grid, part->unknowns.first);
  int sides = 2 * field.grid->dim;
  for (int side = 0; side < sides; side++)
    taps[side] =
        neap_tap(field, part->component, first + (side % 2 * 2 - 1) * field.grid->stride[side / 2], 1);
  taps[sides] = neap_tap(field, part->component, first, -sides);
  return sides + 1;
}

// Σ over the neighbours of open × (neighbour - sample). NULL opens all.
static float exchange(const NeapGrid *grid, const float *sample, const NeapCut *cut) {
  float sum = 0;
  for (int axis = 0; axis < grid->dim; axis++)
    for (int end = 0; end < 2; end++)
      sum += (cut ? cut->open[axis][end] : 1) * (sample[(2 * end - 1) * grid->stride[axis]] - *sample);
  return sum;
}

// Replaces Lφ where solids change L.
static void cut_laplacian(const NeapTensor *values, NeapField estimate, const Part *part) {
  const NeapGrid *grid = part->field.grid, *layout = neap_poisson_grid(part->poisson);
  const float *samples = neap_component(grid, estimate.samples, part->component);
  float *laplacian = neap_component(layout, values, 0);
  int at[3];
  for (int64_t i = 0; part->field.kind == NEAP_CELL_SCALAR && i < part->unknowns.problem.cut_count; i++) {
    neap_cut_cell(at, layout, &part->cuts[i]);
    laplacian[neap_offset(layout, at)] = exchange(grid, samples + neap_offset(grid, at), &part->cuts[i]);
  }
  for (int32_t face = sticking(part, 0); face < sticking(part, 1); face++) {
    const int *place = part->solids->faces[face].at;
    if (find_unknown(at, &part->unknowns, place))
      laplacian[neap_offset(layout, at)] +=
          anchor_at(part->solids->distances.floats[face]).value *
          ((part->speeds ? part->speeds[face] : 0) - samples[neap_offset(grid, place)]);
  }
}

// A field that is not finite stays so, for the caller to report.
static bool solve_for(NeapTensor *values, const Part *part, double largest) {
  int iterations = 0;
  return !isfinite(largest) ||
         neap_poisson_solve(part->poisson, values, ACCURACY * largest / fmax(part->alpha, 1), &iterations);
}

// Makes a better estimate of the result than `estimate`, which is the field itself at first and then `out`.
static bool improve(const NeapTensor *out, NeapField estimate, const Part *part) {
  const NeapGrid *grid = part->field.grid, *layout = neap_poisson_grid(part->poisson);
  NeapTap taps[NEAP_MAX_TAPS];
  int64_t first = neap_offset(grid, part->unknowns.first);
  int c = part->component;
  NeapTensor values = {0};
  NeapField residual = {layout, NEAP_CELL_SCALAR, &values};
  if (!neap_gather_unknowns(&values, part->poisson, taps, laplacian_taps(taps, estimate, part))) return false;
  double largest = neap_field_largest(residual, 0);
  cut_laplacian(&values, estimate, part);
  if (estimate.samples == out) {
    NeapLattice unknowns = neap_unknowns(layout);
    neap_sum_taps(&unknowns, neap_component(layout, &values, 0),
                  (NeapTap[]){neap_tap(part->field, c, first, 1 / part->alpha),
                              neap_tap(estimate, c, first, -1 / part->alpha), neap_tap(residual, 0, 0, 1)},
                  3);
  }
  bool ok = solve_for(&values, part, largest);
  taps[0] = neap_tap(estimate, c, 0, 1);
  taps[1] = neap_solution_tap(&part->unknowns, part->poisson, &values);
  if (ok) neap_sum_taps(&part->lattice, neap_component(grid, out, c), taps, 2);
  neap_release(&values);
  return ok;
}

static bool diffuse_part(const NeapTensor *out, const NeapTensor *change, const Part *part) {
  const NeapGrid *grid = part->field.grid;
  if (!part->poisson) {
    NeapTap same = neap_tap(part->field, part->component, 0, 1);
    neap_sum_taps(&part->lattice, neap_component(grid, out, part->component), &same, 1);
    return true;
  }
  bool ok = improve(out, part->field, part);
  for (int more = (int)(log(part->alpha) / log(SHRINKAGE)); ok && more > 0; more--)
    ok = improve(out, (NeapField){grid, part->field.kind, out}, part);
  // Whatever changed a face beyond α L, a solid did.
  for (int32_t face = sticking(part, 0); ok && face < sticking(part, 1); face++) {
    int at[3];
    int64_t index = neap_face_index(part->solids, part->component, face);
    if (find_unknown(at, &part->unknowns, part->solids->faces[face].at))
      change->floats[face] = (float)(out->floats[index] - part->field.samples->floats[index] -
                                     part->alpha * exchange(grid, out->floats + index, NULL));
  }
  return ok;
}

enum { FIELD, SPEEDS, DISTANCES, AMOUNT };

// The backward pass. Its part's field is the seed, with what the change adds to that.
typedef struct {
  const NeapBackward *pass;
  const float *result; // NULL unless the solids' place or the amount is wanted
  NeapTensor own, spread;
  double by_alpha;
} Reverse;

static void seed_change(Reverse *work, const Part *part) {
  const NeapGrid *grid = part->field.grid;
  for (int32_t face = sticking(part, 0); face < sticking(part, 1); face++) {
    int at[3];
    float seed = work->pass->seeds[1].floats[face];
    if (seed == 0 || !find_unknown(at, &part->unknowns, part->solids->faces[face].at)) continue;
    int64_t index = neap_face_index(part->solids, part->component, face);
    work->pass->gradients[FIELD].floats[index] -= seed;
    work->own.floats[index] += seed * (float)(1 + 2 * grid->dim * part->alpha);
    for (int side = 0; side < 2 * grid->dim; side++)
      work->own.floats[index + (side % 2 * 2 - 1) * grid->stride[side / 2]] -= seed * (float)part->alpha;
    if (work->result) work->by_alpha -= seed * exchange(grid, work->result + index, NULL);
  }
}

static void seed_anchors(Reverse *work, const Part *part, const float *multipliers) {
  const NeapGrid *layout = neap_poisson_grid(part->poisson);
  const NeapTensor *gradients = work->pass->gradients;
  for (int32_t face = sticking(part, 0); face < sticking(part, 1); face++) {
    int at[3];
    if (!find_unknown(at, &part->unknowns, part->solids->faces[face].at)) continue;
    int64_t index = neap_face_index(part->solids, part->component, face);
    NeapSloped anchor = anchor_at(part->solids->distances.floats[face]);
    float multiplier = multipliers[neap_offset(layout, at)], speed = part->speeds ? part->speeds[face] : 0;
    work->spread.floats[index] -= anchor.value * multiplier;
    work->by_alpha += anchor.value * multiplier * speed / part->alpha;
    if (part->speeds) gradients[SPEEDS].floats[face] = anchor.value * multiplier;
    if (work->result)
      gradients[DISTANCES].floats[face] = anchor.slope * multiplier * (speed - work->result[index]);
  }
}

static void seed_conductances(const Reverse *work, const Part *part, const float *multipliers) {
  const NeapSolids *solids = part->solids;
  const NeapGrid *grid = &solids->grid;
  for (const NeapRim *rim = solids->rims; rim < solids->rims + solids->rim_count; rim++) {
    int64_t own = grid->origin + rim->offset;
    for (int side = 0; side < 2 * grid->dim; side++) {
      int32_t face = rim->faces[side];
      if (face < 0) continue;
      int64_t other = own + (side % 2 * 2 - 1) * grid->stride[side / 2];
      NeapSloped through = conductance_at(solids->distances.floats[face]);
      work->spread.floats[own] += (1 - through.value) * multipliers[rim->offset];
      work->spread.floats[other] -= (1 - through.value) * multipliers[rim->offset];
      if (work->result)
        work->pass->gradients[DISTANCES].floats[face] +=
            through.slope * multipliers[rim->offset] * (work->result[other] - work->result[own]);
    }
  }
}

static bool reverse_part(Reverse *work, const Part *part) {
  const NeapGrid *grid = part->field.grid;
  int c = part->component;
  if (part->poisson) seed_change(work, part);
  neap_fold_sides(&part->lattice, neap_component(grid, &work->own, c),
                  neap_component(grid, &work->pass->gradients[FIELD], c));
  if (!part->poisson) return true;
  const NeapGrid *layout = neap_poisson_grid(part->poisson);
  NeapTensor values = {0};
  NeapTap taps[NEAP_MAX_TAPS] = {neap_tap(part->field, c, neap_offset(grid, part->unknowns.first), 1)};
  bool ok = neap_gather_unknowns(&values, part->poisson, taps, 1) &&
            solve_for(&values, part, neap_field_largest((NeapField){layout, NEAP_CELL_SCALAR, &values}, 0));
  if (ok) {
    NeapLattice unknowns = neap_unknowns(layout);
    const float *multipliers = neap_component(layout, &values, 0);
    int count = laplacian_taps(taps, (NeapField){grid, part->field.kind, &work->spread}, part);
    neap_spread_taps(&unknowns, multipliers, taps, count);
    seed_anchors(work, part, multipliers);
    if (part->field.kind == NEAP_CELL_SCALAR) seed_conductances(work, part, multipliers);
  }
  neap_release(&values);
  return ok;
}

static bool diffuse_adjoint(const NeapBackward *pass) {
  const NeapStage *stage = pass->options;
  const NeapGrid *grid = &stage->grid;
  Reverse work = {.pass = pass, .result = pass->saved[0].floats};
  Part part = {
      pass->objects[0], pass->saved[1].floats, {grid, stage->kind, &work.own}, .alpha = stage->numbers[0]};
  bool ok = neap_zero_gradients(pass, 0) && neap_zeros(&work.spread, pass->shapes[FIELD]) &&
            neap_field_copy(&work.own, neap_stage_field(stage, stage->kind, &pass->seeds[0]));
  for (; ok && part.component < neap_components(grid, stage->kind); part.component++) {
    ok = begin_part(&part) && reverse_part(&work, &part);
    end_part(&part);
  }
  // 1 / α has the gradient -λ · δ, and δ = α L (the result).
  if (ok && pass->wanted[AMOUNT])
    pass->gradients[AMOUNT].floats[0] =
        (float)((work.by_alpha + neap_dot(&work.spread, &pass->saved[0]) / part.alpha) /
                (grid->dx * grid->dx));
  ok = ok && neap_accumulate(&pass->gradients[FIELD], &work.own) &&
       neap_accumulate(&pass->gradients[FIELD], &work.spread);
  neap_release(&work.own);
  neap_release(&work.spread);
  return ok;
}

bool neap_diffuse(NeapTensor *out, NeapTensor *change, NeapField field, const NeapSolids *solids,
                  const NeapTensor *speeds, NeapNumber amount) {
  const NeapGrid *grid = &solids->grid;
  if (!neap_field_expect("diffuse", field, grid, field.kind) ||
      !neap_require_by_face("diffuse", speeds, solids))
    return false;
  NEAP_REQUIRE(amount.value >= 0 && isfinite(amount.value), "diffuse: diffusivity × dt cannot be %g m²",
               amount.value);
  Part part = {solids, speeds ? speeds->floats : NULL, field,
               .alpha = fmin(fmax(amount.value / (grid->dx * grid->dx), LEAST_ALPHA), MOST_ALPHA)};
  bool ok = neap_field_empty(out, grid, field.kind) && neap_zeros(change, neap_by_face(solids));
  for (; ok && part.component < neap_components(grid, field.kind); part.component++) {
    ok = begin_part(&part) && diffuse_part(out, change, &part);
    end_part(&part);
  }
  NeapStage stage = {*grid, field.kind, {part.alpha}};
  bool keeps_result = neap_is_tracked(&solids->distances) || neap_is_tracked(amount.tensor);
  return ok && NEAP_RECORD("diffuse", diffuse_adjoint,
                           NEAP_INPUTS(field.samples, speeds, &solids->distances, amount.tensor),
                           NEAP_OUTPUTS(out, change), NEAP_SAVED(keeps_result ? out : NULL, speeds),
                           NEAP_OBJECTS(neap_solids_free, solids), NEAP_OPTIONS(stage));
}
