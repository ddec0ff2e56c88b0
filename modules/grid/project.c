// Chorin's projection, with the pressure φ in units of velocity, over faces that are open by w (Batty et al.
// 2007):
//
//   -∇·(w ∇φ) = -∇·ū        ū ← ū - w ∇φ
//
// coupling.h adds the bodies that give way.
//
// Viscosity that acts after a guess of the pressure smooths away most of what the guess's error does. The
// pressure makes up for that by -ν ∇·ū (Timmermans et al. 1996), or a thick fluid would take for ever to find
// it.
// Faces on an open side do not diffuse, so beside them that term would overshoot and grow, and is left out.
//
// The pressure grows with the height of the box, and its rounding leaves a divergence that can exceed the
// tolerance. So the divergence is measured on the velocity itself, and whatever is left is projected again.

#include "grid/project.h"

#include <float.h>
#include <math.h>

#include "core/elementwise.h"
#include "grid/calculus.h"
#include "grid/faces.h"
#include "grid/projecting.h"

// The solvers need this much room on either side of float32's range.
static const double FASTEST = 1e30, NEGLIGIBLE = 1e-30;

// The projection lowers the speed, and with it the divergence allowed. Aiming lower saves a second solve.
static const double AIM = 0.7;

// A smooth divergence adds up across the box, to far more than the tolerance. In an empty box one solve is
// exact, so it is skipped only below this.
static const double EXACT = 1e-6;

// Sampling a profile makes what enters differ from what leaves. Up to this fraction is put down to that.
static const double IMBALANCE = 0.01;

typedef struct {
  const NeapSolids *solids;
  const NeapTensor *earlier;
  NeapProjecting numbers;
  NeapCoupling coupling;
  NeapTensor velocity, pressure, values, speeds, push;
  bool keeps_inflow, keeps_potential; // for the adjoint
  NeapTensor inflow, potential;
} Work;

static NeapField velocity_of(const Work *work) {
  return (NeapField){&work->solids->grid, NEAP_FACE_VECTOR, &work->velocity};
}

static bool has_inflow(const NeapGrid *grid) {
  for (int side = 0; side < 2 * grid->dim; side++)
    if (grid->sides[side / 2][side % 2] == NEAP_INFLOW) return true;
  return false;
}

// Adds what one side lets into each sealed region to its net flow, and the magnitude to its gross flow.
static void count_inflow(double *flows, const Work *work, int axis, int end) {
  const NeapGrid *grid = &work->solids->grid;
  int low[3] = {0}, high[3] = {grid->cells[0] - 1, grid->cells[1] - 1, grid->cells[2] - 1}, at[3];
  low[axis] = high[axis] = end * high[axis];
  const float *faces = neap_component(grid, &work->velocity, axis) + end * grid->stride[axis];
  NEAP_FOR_BOX(at, low, high) {
    int64_t region = neap_poisson_region(work->solids->pressure, at);
    if (region < 0) continue;
    double speed = faces[neap_offset(grid, at)];
    flows[2 * region] += end ? -speed : speed;
    flows[2 * region + 1] += fabs(speed);
  }
}

static bool require_way_out(const Work *work) {
  const NeapGrid *grid = &work->solids->grid;
  int regions = neap_poisson_region_count(work->solids->pressure);
  if (regions == 0 || !has_inflow(grid)) return true;
  NeapTensor flows = {0};
  if (!neap_zeros_as(&flows, NEAP_FLOAT64, NEAP_SHAPE(regions, 2))) return false;
  for (int side = 0; side < 2 * grid->dim; side++)
    if (grid->sides[side / 2][side % 2] == NEAP_INFLOW) count_inflow(flows.doubles, work, side / 2, side % 2);
  double excess = 0;
  for (const double *flow = flows.doubles; flow < flows.doubles + 2 * (int64_t)regions; flow += 2)
    if (fabs(flow[0]) > IMBALANCE * flow[1]) excess = flow[0] * pow(grid->dx, grid->dim - 1);
  neap_release(&flows);
  NEAP_REQUIRE(excess == 0,
               "the inflow has no way %s: a net %g m%s/s %s a region that reaches no open side%s",
               excess > 0 ? "out" : "in", fabs(excess), grid->dim == 2 ? "²" : "³",
               excess > 0 ? "enters" : "leaves", work->solids->body_count ? " (does a solid block it?)" : "");
  return true;
}

// Sets the values to the net inflow that a pressure can remove.
static NeapExtremes measure(const Work *work) {
  const NeapSolids *solids = work->solids;
  float *inflow = neap_component(&solids->grid, &work->values, 0);
  NeapExtremes now = neap_net_inflow(inflow, velocity_of(work));
  if (work->speeds.storage)
    neap_rim_form(
        solids,
        (NeapRimForm){.speeds = work->speeds.floats, .by_cells = inflow, .factor = -1, .is_whole = true});
  if (solids->cell_count > 0 ||
      (has_inflow(&solids->grid) && neap_poisson_region_count(solids->pressure) > 0))
    now.inflow = (float)neap_poisson_balance(solids->pressure, &work->values);
  return now;
}

// Adds the values to a total, which may be absent.
static bool add_values(NeapTensor *total, const Work *work, double weight) {
  if (weight == 0) return true;
  NeapTensor sum = {0};
  bool ok = neap_combine(&sum, (const NeapTensor *[]){&work->values, total},
                         (NeapNumber[]){{weight, NULL}, {1, NULL}}, total->storage ? 2 : 1);
  neap_release(total);
  *total = sum;
  return ok;
}

void neap_reset_open_layers(const NeapGrid *grid, const NeapTensor *scalar, const NeapTensor *from) {
  for (int side = 0; side < 2 * grid->dim; side++) {
    int axis = side / 2, low[3] = {0}, high[3] = {grid->cells[0] - 1, grid->cells[1] - 1, grid->cells[2] - 1},
        at[3];
    if (grid->sides[axis][side % 2] != NEAP_OPEN) continue;
    low[axis] = high[axis] = side % 2 * high[axis];
    NEAP_FOR_BOX(at, low, high) {
      int64_t index = grid->origin + neap_offset(grid, at);
      scalar->floats[index] = from ? from->floats[index] : 0;
    }
  }
}

bool neap_solve_pressure(NeapTensor *values, const NeapSolids *solids, NeapCoupling *coupling, double target,
                         int *iterations) {
  if (!(coupling->lever_count > 0 ? neap_poisson_solve_with(solids->pressure, neap_coupling_apply, coupling,
                                                            values, target, iterations)
                                  : neap_poisson_solve(solids->pressure, values, target, iterations)))
    return false;
  neap_poisson_center(solids->pressure, values);
  NeapLattice cells = neap_lattice(&solids->grid, NEAP_CELL_SCALAR, 0);
  neap_fill_sides(&cells, neap_component(&solids->grid, values, 0));
  return true;
}

// The potential acts on the open part of a cut face, and the bodies' answer to it on the rest.
static bool press_on_solids(Work *work, const NeapTensor *before) {
  const NeapSolids *solids = work->solids;
  NeapTensor push = {0}, answer = {0};
  bool ok = neap_zeros(&push, neap_by_face(solids)) && neap_zeros(&answer, neap_by_face(solids));
  if (ok) {
    neap_rim_form(solids, (NeapRimForm){.cells = neap_component(&solids->grid, &work->values, 0),
                                        .by_speeds = push.floats,
                                        .factor = 1});
    if (work->coupling.solids) neap_coupling_answer(&work->coupling, answer.floats, push.floats);
    NEAP_FOR_FACES(axis, face, solids) {
      int64_t index = neap_face_index(solids, axis, face);
      float open = solids->openings[face];
      work->velocity.floats[index] = before->floats[index] +
                                     open * neap_drop_across(solids, &work->values, axis, face) +
                                     (1 - open) * answer.floats[face];
    }
  }
  ok = ok && neap_fill_around_cuts(&work->velocity, before, solids) && neap_accumulate(&work->push, &push) &&
       (!work->coupling.solids || neap_accumulate(&work->speeds, &answer));
  neap_release(&push);
  neap_release(&answer);
  return ok;
}

static bool apply_pressure(Work *work) {
  const NeapGrid *grid = &work->solids->grid;
  NeapTensor before = work->velocity;
  work->velocity = (NeapTensor){0};
  bool ok = neap_field_empty(&work->velocity, grid, NEAP_FACE_VECTOR);
  for (int axis = 0; ok && axis < grid->dim; axis++)
    neap_push_faces(&work->velocity, (NeapField){grid, NEAP_FACE_VECTOR, &before}, axis,
                    neap_component(grid, &work->values, 0), 1, -1);
  ok = ok && (!work->solids->body_count || press_on_solids(work, &before));
  neap_release(&before);
  return ok && add_values(&work->pressure, work, work->numbers.from_potential) &&
         add_values(&work->potential, work, work->keeps_potential);
}

static bool remove_divergence(NeapProjection *out, Work *work) {
  double tolerance = work->numbers.tolerance;
  NeapExtremes now = measure(work);
  out->blew_up = !(now.speed < FASTEST);
  NEAP_REQUIRE(!out->blew_up, "project: the velocity has blown up, to %g m/s", fabsf(now.speed));
  if (!require_way_out(work) || !add_values(&work->pressure, work, work->numbers.from_inflow) ||
      !add_values(&work->inflow, work, work->keeps_inflow))
    return false;
  if (work->numbers.from_inflow != 0)
    neap_reset_open_layers(&work->solids->grid, &work->pressure, work->earlier);
  double rounding = fmax(now.speed * FLT_EPSILON / 16, NEGLIGIBLE), before = INFINITY;
  for (;;) {
    double allowed = fmax(tolerance * now.speed, rounding);
    out->residual = now.inflow * tolerance / allowed;
    bool polishes =
        isinf(before) && !work->solids->cell_count && now.inflow > fmax(EXACT * now.speed, rounding);
    if (now.inflow <= allowed && !polishes) return true;
    NEAP_REQUIRE(now.inflow < before / 2,
                 "project: after %d iterations the divergence stays at %.2g, above the tolerance of %g "
                 "(float32 allows about 1e-6)",
                 out->iterations, out->residual, tolerance);
    if (!neap_solve_pressure(&work->values, work->solids, &work->coupling, AIM * allowed, &out->iterations) ||
        !apply_pressure(work))
      return false;
    before = now.inflow;
    now = measure(work);
  }
}

bool neap_project(NeapProjection *out, NeapField velocity, const NeapSolids *solids, double tolerance,
                  NeapPressing pressing) {
  const NeapGrid *grid = &solids->grid;
  const NeapTensor *earlier = pressing.earlier;
  if (!neap_field_expect("project", velocity, grid, NEAP_FACE_VECTOR) ||
      (earlier && !neap_field_check("project", (NeapField){grid, NEAP_CELL_SCALAR, earlier}, grid)) ||
      !neap_require_by_face("project", pressing.speeds, solids) || !neap_solids_pressure(solids))
    return false;
  NEAP_REQUIRE(tolerance > 0 && pressing.dt > 0, "project: the tolerance and the time step must be above 0");
  Work work = {
      .solids = solids,
      .earlier = earlier,
      .numbers = {tolerance, grid->dx / pressing.dt, earlier ? pressing.viscosity.value / grid->dx : 0},
      .velocity = neap_detach(velocity.samples),
      .keeps_inflow = earlier && neap_is_tracked(pressing.viscosity.tensor),
      .keeps_potential = neap_is_tracked(&solids->distances)};
  if (earlier) work.pressure = neap_detach(earlier);
  if (pressing.speeds) work.speeds = neap_detach(pressing.speeds);
  bool ok = neap_field_empty(&work.values, grid, NEAP_CELL_SCALAR) &&
            neap_zeros(&work.push, neap_by_face(solids)) &&
            (!pressing.mobility ||
             neap_coupling_init(&work.coupling, solids, pressing.centres, pressing.mobility)) &&
            remove_divergence(out, &work) &&
            (work.pressure.storage || neap_zeros(&work.pressure, work.values.shape));
  if (ok && work.numbers.from_inflow != 0) neap_refill((NeapField){grid, NEAP_CELL_SCALAR, &work.pressure});
  *out->velocity = work.velocity;
  *out->pressure = work.pressure;
  *out->push = work.push;
  ok =
      ok && NEAP_RECORD("project", neap_project_adjoint,
                        NEAP_INPUTS(velocity.samples, earlier, pressing.viscosity.tensor, pressing.speeds,
                                    &solids->distances, pressing.centres, pressing.mobility, &solids->shares),
                        NEAP_OUTPUTS(out->velocity, out->pressure, out->push),
                        NEAP_SAVED(&work.inflow, &work.potential, pressing.speeds, &work.push,
                                   pressing.centres, pressing.mobility),
                        NEAP_OBJECTS(neap_solids_free, solids), NEAP_OPTIONS(work.numbers));
  NeapTensor *scratch[] = {&work.values, &work.speeds, &work.inflow, &work.potential};
  for (int i = 0; i < 4; i++) neap_release(scratch[i]);
  neap_coupling_release(&work.coupling);
  return ok;
}
