// Chorin's projection, with the pressure φ in units of velocity, over faces that are open by w (Batty et al.
// 2007):
//
//   ū = u_solid + w (u - u_solid)        -∇·(w ∇φ) = -∇·ū        ū ← ū - w ∇φ
//
// Viscosity that acts after a guess of the pressure smooths away most of what the guess's error does. The
// pressure makes up for that by -ν ∇·ū (Timmermans et al. 1996), or a thick fluid would take for ever to find
// it.
//
// The pressure grows with the height of the box, and its rounding leaves a divergence that can exceed the
// tolerance. So the divergence is measured on the velocity itself, and whatever is left is projected again.

#include "grid/project.h"

#include <float.h>
#include <math.h>

#include "core/tape.h"
#include "grid/calculus.h"
#include "grid/cuts.h"
#include "grid/faces.h"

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
  NeapTensor velocity, pressure, values, ledger;
  double from_potential, from_inflow; // to the pressure
} Work;

static NeapField velocity_of(const Work *work) {
  return (NeapField){&work->solids->grid, NEAP_FACE_VECTOR, &work->velocity};
}

// Moves each cut face the part 1 - w of the way to its sample in `anchor`, or with none to the solid's speed.
static void close_faces(const Work *work, const NeapTensor *anchor) {
  const NeapSolids *solids = work->solids;
  const NeapGrid *grid = &solids->grid;
  for (int axis = 0; axis < grid->dim; axis++) {
    for (int64_t i = 0; i < solids->face_counts[axis]; i++) {
      const NeapCutFace *face = &solids->faces[axis][i];
      int64_t at = neap_offset(grid, face->at);
      float *sample = neap_component(grid, &work->velocity, axis) + at;
      float shut = anchor ? neap_component(grid, anchor, axis)[at] : face->speed;
      float mean = shut + face->open * (*sample - shut);
      neap_ledger_enter(&work->ledger, solids, axis, face, mean - *sample);
      *sample = mean;
    }
  }
  neap_refill(velocity_of(work));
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
  NeapExtremes now = neap_net_inflow(neap_component(&solids->grid, &work->values, 0), velocity_of(work));
  if (solids->cell_count > 0 ||
      (has_inflow(&solids->grid) && neap_poisson_region_count(solids->pressure) > 0))
    now.inflow = (float)neap_poisson_balance(solids->pressure, &work->values);
  return now;
}

static bool add_to_pressure(Work *work, double weight) {
  if (weight == 0) return true;
  NeapTensor sum = {0};
  bool ok = neap_combine(&sum, (const NeapTensor *[]){&work->values, &work->pressure}, (double[]){weight, 1},
                         work->pressure.storage ? 2 : 1);
  neap_release(&work->pressure);
  work->pressure = sum;
  return ok;
}

static bool apply_pressure(Work *work) {
  const NeapGrid *grid = &work->solids->grid;
  float *pressure = neap_component(grid, &work->values, 0);
  NeapLattice cells = neap_lattice(grid, NEAP_CELL_SCALAR, 0);
  neap_fill_sides(&cells, pressure);
  NeapTensor before = work->velocity;
  work->velocity = (NeapTensor){0};
  bool ok = neap_field_empty(&work->velocity, grid, NEAP_FACE_VECTOR);
  for (int axis = 0; ok && axis < grid->dim; axis++)
    neap_push_faces(&work->velocity, (NeapField){grid, NEAP_FACE_VECTOR, &before}, axis, pressure, 1, -1);
  if (ok && work->solids->body_count) close_faces(work, &before);
  neap_release(&before);
  return ok && add_to_pressure(work, work->from_potential);
}

static bool remove_divergence(NeapProjection *out, Work *work, double tolerance) {
  NeapExtremes now = measure(work);
  out->blew_up = !(now.speed < FASTEST);
  NEAP_REQUIRE(!out->blew_up, "project: the velocity has blown up, to %g m/s", fabsf(now.speed));
  if (!require_way_out(work) || !add_to_pressure(work, work->from_inflow)) return false;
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
    if (!neap_poisson_solve(work->solids->pressure, &work->values, AIM * allowed, &out->iterations) ||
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
      (earlier && !neap_field_check("project", (NeapField){grid, NEAP_CELL_SCALAR, earlier}, grid)))
    return false;
  NEAP_REQUIRE(tolerance > 0 && pressing.dt > 0, "project: the tolerance and the time step must be above 0");
  Work work = {.solids = solids, .velocity = neap_detach(velocity.samples)};
  if (out->pressure)
    work.from_potential = grid->dx / pressing.dt,
    work.from_inflow = earlier ? pressing.viscosity / grid->dx : 0;
  if (earlier) work.pressure = neap_detach(earlier);
  bool ok = neap_field_empty(&work.values, grid, NEAP_CELL_SCALAR) &&
            neap_ledger_open(&work.ledger, solids) &&
            (!solids->body_count || neap_make_writable(&work.velocity));
  if (ok && solids->body_count) close_faces(&work, NULL);
  ok = ok && remove_divergence(out, &work, tolerance) &&
       (!out->pressure || work.pressure.storage || neap_zeros(&work.pressure, work.values.shape));
  if (ok && work.from_inflow != 0) neap_refill((NeapField){grid, NEAP_CELL_SCALAR, &work.pressure});
  NeapTensor *outputs[3] = {out->velocity}, **next = outputs + 1;
  *out->velocity = work.velocity;
  if (out->pressure) *(*next++ = out->pressure) = neap_share(&work.pressure);
  if (solids->body_count) *next++ = out->impulse;
  neap_release(&work.pressure);
  neap_release(&work.values);
  return neap_ledger_close(out->impulse, &work.ledger, ok) &&
         NEAP_RECORD("project", NULL, NEAP_INPUTS(velocity.samples, earlier, neap_solids_input(solids)),
                     .outputs = outputs, .output_count = (int)(next - outputs));
}
