// With α = diffusivity × dt / dx², and L the Laplacian in cell units, the change δ of each component solves
//
//   (1/α - L) δ = L φ
//
// The ghosts bring the sides' values into Lφ, so δ has homogeneous ones. A face inside a solid has the
// solid's speed. For a face beside it, the surface at θ cells takes the neighbour's place in L, with the flux
// (u_solid - u) / θ: symmetric, and of second order (Gibou et al. 2002).

#include "grid/diffuse.h"

#include <math.h>

#include "core/memory.h"
#include "core/tape.h"
#include "grid/cuts.h"
#include "grid/unknowns.h"

// The residual left, as a fraction of the largest Lφ. A larger α magnifies it, so there it is smaller.
static const double ACCURACY = 3e-5;

// Beyond these a step changes nothing in float32, or reaches the steady state.
static const double LEAST_ALPHA = 1e-12, MOST_ALPHA = 1e12;

// The result may be α times smaller than the field, whose rounding a solve leaves in it. So there is another
// solve for each factor of this in α.
static const double SHRINKAGE = 1e3;

// One component.
typedef struct {
  const NeapSolids *solids;
  NeapField field;
  int component;
  double alpha;
  NeapLattice lattice;
  NeapUnknowns unknowns;
  NeapCut *face_cuts; // owned
} Part;

static bool sticks(const Part *part) {
  return part->field.kind == NEAP_FACE_VECTOR && part->solids->body_count > 0;
}

// The place among the unknowns of a sample. False if it is on a side.
static bool find_unknown(int unknown[3], const NeapUnknowns *unknowns, const int at[3]) {
  for (int axis = 0; axis < 3; axis++) {
    unknown[axis] = at[axis] - unknowns->first[axis];
    if (unknown[axis] < 0 || unknown[axis] >= unknowns->problem.count[axis]) return false;
  }
  return true;
}

static bool cut_faces(Part *part) {
  NeapPoissonProblem *problem = &part->unknowns.problem;
  int64_t count = part->solids->face_counts[part->component];
  problem->cuts = part->face_cuts = neap_allocate((size_t)count * sizeof(NeapCut));
  for (int64_t i = 0; part->face_cuts && i < count; i++) {
    const NeapCutFace *face = &part->solids->faces[part->component][i];
    int at[3];
    if (!(face->inside || face->walls) || !find_unknown(at, &part->unknowns, face->at)) continue;
    NeapCut cut = {.index = at[0] + problem->count[0] * (at[1] + (int64_t)problem->count[1] * at[2]),
                   .anchor = face->anchor,
                   .fixed = face->inside};
    for (int side = 0; side < 2 * problem->dim; side++)
      cut.open[side / 2][side % 2] = face->inside || face->walls >> side & 1 ? 0 : 1;
    part->face_cuts[problem->cut_count++] = cut;
  }
  return part->face_cuts != NULL;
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
static void cut_laplacian(const NeapTensor *values, NeapField estimate, const Part *part,
                          const NeapGrid *layout) {
  const NeapGrid *grid = part->field.grid;
  const NeapPoissonProblem *problem = &part->unknowns.problem;
  const float *first =
      neap_component(grid, estimate.samples, part->component) + neap_offset(grid, part->unknowns.first);
  float *laplacian = neap_component(layout, values, 0);
  int at[3];
  for (const NeapCut *cut = problem->cuts; cut < problem->cuts + problem->cut_count; cut++) {
    neap_cut_cell(at, layout, cut);
    const float *sample = first + neap_offset(grid, at);
    laplacian[neap_offset(layout, at)] = exchange(grid, sample, cut) - cut->anchor * *sample;
  }
  for (int64_t i = 0; sticks(part) && i < part->solids->face_counts[part->component]; i++) {
    const NeapCutFace *face = &part->solids->faces[part->component][i];
    if (find_unknown(at, &part->unknowns, face->at)) laplacian[neap_offset(layout, at)] += face->pull;
  }
}

// Makes a better estimate of the result than `estimate`, which is the field itself at first and then `out`.
static bool improve(const NeapTensor *out, NeapField estimate, const Part *part, const NeapPoisson *poisson) {
  const NeapGrid *grid = part->field.grid, *layout = neap_poisson_grid(poisson);
  NeapTap taps[NEAP_MAX_TAPS];
  int64_t first = neap_offset(grid, part->unknowns.first);
  int sides = 2 * grid->dim, iterations = 0, c = part->component;
  for (int side = 0; side < sides; side++)
    taps[side] = neap_tap(estimate, c, first + (side % 2 * 2 - 1) * grid->stride[side / 2], 1);
  taps[sides] = neap_tap(estimate, c, first, -sides);
  NeapTensor values = {0};
  NeapField residual = {layout, NEAP_CELL_SCALAR, &values};
  if (!neap_gather_unknowns(&values, poisson, taps, sides + 1)) return false;
  double largest = neap_field_largest(residual, 0);
  cut_laplacian(&values, estimate, part, layout);
  if (estimate.samples == out) {
    NeapLattice unknowns = neap_unknowns(layout);
    neap_sum_taps(&unknowns, neap_component(layout, &values, 0),
                  (NeapTap[]){neap_tap(part->field, c, first, 1 / part->alpha),
                              neap_tap(estimate, c, first, -1 / part->alpha), neap_tap(residual, 0, 0, 1)},
                  3);
  }
  // A field that is not finite stays so, for the caller to report.
  bool ok = !isfinite(largest) ||
            neap_poisson_solve(poisson, &values, ACCURACY * largest / fmax(part->alpha, 1), &iterations);
  taps[0] = neap_tap(estimate, c, 0, 1);
  taps[1] = neap_solution_tap(&part->unknowns, poisson, &values);
  if (ok) neap_sum_taps(&part->lattice, neap_component(grid, out, c), taps, 2);
  neap_release(&values);
  return ok;
}

static bool solve(const NeapTensor *out, const Part *part, const NeapPoisson *poisson) {
  bool ok = improve(out, part->field, part, poisson);
  for (int more = (int)(log(part->alpha) / log(SHRINKAGE)); ok && more > 0; more--)
    ok = improve(out, (NeapField){part->field.grid, part->field.kind, out}, part, poisson);
  return ok;
}

// Gives the faces inside solids their speed. Whatever else changed a cut face, beyond α L, a solid did.
static void stick(const NeapTensor *out, const NeapTensor *ledger, const Part *part) {
  const NeapGrid *grid = part->field.grid;
  int axis = part->component, at[3];
  const NeapCutFace *faces = part->solids->faces[axis], *end = faces + part->solids->face_counts[axis];
  float *after = neap_component(grid, out, axis);
  const float *before = neap_component(grid, part->field.samples, axis);
  for (const NeapCutFace *face = faces; face < end; face++)
    if (face->inside) after[neap_offset(grid, face->at)] = face->speed;
  NeapLattice lattice = neap_lattice_like((NeapField){grid, NEAP_FACE_VECTOR, out}, axis);
  neap_fill_sides(&lattice, after);
  for (const NeapCutFace *face = faces; face < end; face++) {
    int64_t offset = neap_offset(grid, face->at);
    double diffused =
        find_unknown(at, &part->unknowns, face->at) ? part->alpha * exchange(grid, after + offset, NULL) : 0;
    neap_ledger_enter(ledger, part->solids, axis, face, after[offset] - before[offset] - diffused);
  }
}

static bool diffuse_part(const NeapTensor *out, const NeapTensor *ledger, Part *part) {
  const NeapGrid *grid = part->field.grid;
  NeapPoissonProblem *problem = &part->unknowns.problem;
  bool ok = true;
  if (neap_find_unknowns(&part->unknowns, &part->lattice)) {
    problem->shift = 1 / part->alpha;
    if (part->field.kind == NEAP_CELL_SCALAR)
      problem->cuts = part->solids->cells, problem->cut_count = part->solids->cell_count;
    NeapPoisson *poisson =
        !sticks(part) || cut_faces(part) ? neap_poisson_new(problem, NEAP_FASTEST_SOLVER) : NULL;
    ok = poisson && solve(out, part, poisson);
    neap_poisson_free(poisson);
    neap_free(part->face_cuts);
  } else {
    NeapTap same = neap_tap(part->field, part->component, 0, 1);
    neap_sum_taps(&part->lattice, neap_component(grid, out, part->component), &same, 1);
  }
  if (ok && sticks(part)) stick(out, ledger, part);
  return ok;
}

bool neap_diffuse(NeapTensor *out, NeapTensor *impulse, NeapField field, const NeapSolids *solids,
                  double amount) {
  const NeapGrid *grid = &solids->grid;
  if (!neap_field_expect("diffuse", field, grid, field.kind)) return false;
  NEAP_REQUIRE(amount >= 0 && isfinite(amount), "diffuse: diffusivity × dt cannot be %g m²", amount);
  Part part = {.solids = solids,
               .field = field,
               .alpha = fmin(fmax(amount / (grid->dx * grid->dx), LEAST_ALPHA), MOST_ALPHA)};
  NeapTensor ledger = {0};
  bool ok = neap_field_empty(out, grid, field.kind) && (!sticks(&part) || neap_ledger_open(&ledger, solids));
  for (; ok && part.component < neap_components(grid, field.kind); part.component++) {
    part.lattice = neap_lattice_like(field, part.component);
    part.face_cuts = NULL;
    ok = diffuse_part(out, &ledger, &part);
  }
  return neap_ledger_close(impulse, &ledger, ok) &&
         NEAP_RECORD("diffuse", NULL, NEAP_INPUTS(field.samples, neap_solids_input(solids)),
                     .outputs = (NeapTensor *[]){out, impulse}, .output_count = 1 + sticks(&part));
}
