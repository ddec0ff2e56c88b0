// The adjoint of a projection, which is another solve. With D the net outflow and G the gradient, and the
// rest as in cuts.h and coupling.h, the projection was
//
//   r = -D ū + (1 - w̄) D speeds        (Gᵀ w G + B A Bᵀ) φ = r        A = R N Rᵀ
//   ū ← ū - w G φ + (1 - w) A q        q = Bᵀ φ                       p = earlier + a φ + b r
//
// The matrix is symmetric, so the seed of φ goes through the same solve to λ, which is the seed of r. By the
// implicit function theorem, whatever the matrix depends on gets -λ · (its derivative) φ.

#include <math.h>

#include "core/elementwise.h"
#include "core/reduce.h"
#include "grid/adjoint.h"
#include "grid/faces.h"
#include "grid/projecting.h"

typedef struct {
  const NeapBackward *pass;
  const NeapSolids *solids;
  const NeapProjecting *numbers;
  NeapCoupling coupling;
  NeapTensor own, opened; // the seed of the faces that were computed, and that times their opening
  NeapTensor pressure, multiplier;
  NeapTensor by_answer, by_push, answer; // by face
} Reverse;

static float *first_cell(const Reverse *work, const NeapTensor *scalar) {
  return neap_component(&work->solids->grid, scalar, 0);
}

static bool fold_seeds(Reverse *work) {
  const NeapBackward *pass = work->pass;
  const NeapSolids *solids = work->solids;
  const NeapGrid *grid = &solids->grid;
  NeapTensor *by_velocity = &pass->gradients[NEAP_IN_VELOCITY];
  if (pass->wanted[NEAP_IN_EARLIER]) pass->gradients[NEAP_IN_EARLIER] = neap_share(&pass->seeds[1]);
  if (!neap_zero_gradients(pass, 0) ||
      !neap_fold_seed(&work->pressure, (NeapField){grid, NEAP_CELL_SCALAR, &pass->seeds[1]}, NULL) ||
      !neap_fold_around_cuts(&work->own, &pass->seeds[0], by_velocity, solids) ||
      !neap_accumulate(by_velocity, &work->own) || !neap_zeros(&work->by_answer, neap_by_face(solids)) ||
      !neap_scale(&work->by_push, &pass->seeds[2], 1))
    return false;
  work->opened = neap_share(&work->own);
  if (solids->body_count && !neap_make_writable(&work->opened)) return false;
  NEAP_FOR_FACES(axis, face, solids) {
    float *seed = work->opened.floats + neap_face_index(solids, axis, face);
    work->by_answer.floats[face] = (1 - solids->openings[face]) * *seed;
    *seed *= neap_cut_weight(solids, axis, face) == 0 ? 0 : solids->openings[face];
  }
  return true;
}

static bool find_multiplier(Reverse *work) {
  const NeapSolids *solids = work->solids;
  const NeapGrid *grid = &solids->grid;
  NeapTensor by_push = {0};
  if (!neap_scale(&work->multiplier, &work->pressure, (float)work->numbers->from_potential) ||
      !neap_scale(&by_push, &work->by_push, 1))
    return false;
  float *cells = first_cell(work, &work->multiplier);
  for (int axis = 0; axis < grid->dim; axis++)
    neap_pull_faces(cells, (NeapField){grid, NEAP_FACE_VECTOR, &work->opened}, axis, 1, -1);
  if (work->coupling.solids) neap_coupling_answer(&work->coupling, by_push.floats, work->by_answer.floats);
  neap_rim_form(solids, (NeapRimForm){.speeds = by_push.floats, .by_cells = cells, .factor = 1});
  neap_release(&by_push);
  NeapLattice lattice = neap_lattice(grid, NEAP_CELL_SCALAR, 0), unknowns = neap_unknowns(grid);
  neap_fold_sides(&lattice, cells, NULL);
  neap_fill_sides(&unknowns, cells);
  double largest = neap_poisson_balance(solids->pressure, &work->multiplier);
  int iterations = 0;
  return !(largest > 0 && isfinite(largest)) ||
         neap_solve_pressure(&work->multiplier, solids, &work->coupling,
                             work->numbers->tolerance * fmax(largest, neap_largest_magnitude(&work->opened)),
                             &iterations);
}

// The gradients of what the matrix depends on.
static bool seed_matrix(Reverse *work) {
  const NeapBackward *pass = work->pass;
  const NeapSolids *solids = work->solids;
  const NeapTensor *potential = &pass->saved[NEAP_KEPT_POTENTIAL];
  const float *push = pass->saved[NEAP_KEPT_PUSH].floats;
  float *by_distances = pass->gradients[NEAP_IN_DISTANCES].floats,
        *multiplier = first_cell(work, &work->multiplier);
  if (!neap_zeros(&work->answer, neap_by_face(solids))) return false;
  if (work->coupling.solids) {
    neap_coupling_answer(&work->coupling, work->answer.floats, push);
    neap_rim_form(solids,
                  (NeapRimForm){.cells = multiplier, .by_speeds = work->by_answer.floats, .factor = -1});
    if (!neap_coupling_adjoint(&work->coupling, &pass->gradients[NEAP_IN_CENTRES], work->by_push.floats,
                               work->by_answer.floats, push))
      return false;
  }
  if (!potential->storage) return true;
  neap_rim_form(solids, (NeapRimForm){first_cell(work, potential), work->by_push.floats,
                                      .by_distances = by_distances, .factor = 1});
  neap_rim_form(solids,
                (NeapRimForm){multiplier, work->answer.floats, .by_distances = by_distances, .factor = -1});
  NEAP_FOR_FACES(axis, face, solids) {
    float slope = neap_opening(solids->distances.floats[face]).slope;
    if (slope == 0) continue;
    float drop = neap_drop_across(solids, potential, axis, face),
          seed = work->own.floats[neap_face_index(solids, axis, face)] * (drop - work->answer.floats[face]);
    if (drop != 0)
      seed -= drop * neap_drop_across(solids, &work->multiplier, axis, face) /
              neap_cut_weight(solids, axis, face);
    by_distances[face] += slope * seed;
  }
  return true;
}

// The gradients of what the net inflow depends on.
static bool seed_inflow(const Reverse *work) {
  const NeapBackward *pass = work->pass;
  const NeapGrid *grid = &work->solids->grid;
  if (work->numbers->from_inflow != 0 || pass->saved[NEAP_KEPT_INFLOW].storage) {
    NeapLattice unknowns = neap_unknowns(grid);
    neap_fill_sides(&unknowns, first_cell(work, &work->pressure));
    neap_reset_open_layers(grid, &work->pressure, NULL);
    neap_poisson_balance(work->solids->pressure, &work->pressure);
    if (pass->saved[NEAP_KEPT_INFLOW].storage)
      pass->gradients[NEAP_IN_VISCOSITY].floats[0] =
          (float)(neap_dot(&work->pressure, &pass->saved[NEAP_KEPT_INFLOW]) / grid->dx);
    NeapTap taps[] = {
        neap_tap((NeapField){grid, NEAP_CELL_SCALAR, &work->multiplier}, 0, 0, 1),
        neap_tap((NeapField){grid, NEAP_CELL_SCALAR, &work->pressure}, 0, 0, work->numbers->from_inflow)};
    neap_sum_taps(&unknowns, first_cell(work, &work->multiplier), taps, 2);
  }
  NeapTap taps[6];
  NeapLattice cells = neap_unknowns(grid);
  int count =
      neap_divergence_taps(taps, (NeapField){grid, NEAP_FACE_VECTOR, &pass->gradients[NEAP_IN_VELOCITY]}, -1);
  neap_spread_taps(&cells, first_cell(work, &work->multiplier), taps, count);
  if (pass->saved[NEAP_KEPT_SPEEDS].storage)
    neap_rim_form(work->solids,
                  (NeapRimForm){first_cell(work, &work->multiplier), pass->saved[NEAP_KEPT_SPEEDS].floats,
                                .by_speeds = pass->gradients[NEAP_IN_SPEEDS].floats,
                                .by_distances = pass->gradients[NEAP_IN_DISTANCES].floats, .factor = -1,
                                .is_whole = true});
  return true;
}

bool neap_project_adjoint(const NeapBackward *pass) {
  Reverse work = {.pass = pass, .solids = pass->objects[0], .numbers = pass->options};
  const NeapTensor *mobility = &pass->saved[NEAP_KEPT_MOBILITY];
  bool ok = (!mobility->storage ||
             neap_coupling_init(&work.coupling, work.solids, &pass->saved[NEAP_KEPT_CENTRES], mobility)) &&
            fold_seeds(&work) && find_multiplier(&work) && seed_matrix(&work) && seed_inflow(&work);
  NeapTensor *scratch[] = {&work.own,       &work.opened,  &work.pressure, &work.multiplier,
                           &work.by_answer, &work.by_push, &work.answer};
  for (size_t i = 0; i < sizeof scratch / sizeof(void *); i++) neap_release(scratch[i]);
  neap_coupling_release(&work.coupling);
  return ok;
}
