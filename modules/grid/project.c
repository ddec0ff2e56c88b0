// Chorin's projection, with the pressure in units of velocity:
//
//   -∇²p = -∇·u        u ← u - ∇p
//
// The pressure grows with the height of the box, and its rounding leaves a divergence that can exceed the
// tolerance. So the divergence is measured on the velocity itself, and whatever is left is projected again.

#include "grid/project.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/tape.h"
#include "grid/faces.h"

// The solvers need this much room on either side of float32's range.
static const double FASTEST = 1e30, NEGLIGIBLE = 1e-30;

// The projection lowers the speed, and with it the divergence allowed. Aiming lower saves a second solve.
static const double AIM = 0.7;

static bool remove_divergence(const NeapTensor *out, NeapSolveReport *report, NeapField velocity,
                              const NeapPoisson *poisson, double tolerance, NeapTensor *pressure) {
  const NeapGrid *grid = velocity.grid;
  NeapExtremes now = neap_net_inflow(neap_component(grid, pressure, 0), velocity);
  NEAP_REQUIRE(now.speed < FASTEST, "project: the velocity has blown up, to %g m/s", fabs(now.speed));
  double rounding = fmax(now.speed * FLT_EPSILON / 16, NEGLIGIBLE), before = INFINITY;
  for (;;) {
    double allowed = fmax(tolerance * now.speed, rounding);
    report->residual = now.inflow * tolerance / allowed;
    if (now.inflow <= allowed) break;
    NEAP_REQUIRE(now.inflow < before / 2,
                 "project: after %d iterations the divergence stays at %.2g, above the tolerance of %g "
                 "(float32 allows about 1e-6)",
                 report->iterations, report->residual, tolerance);
    if (!neap_poisson_solve(poisson, pressure, AIM * allowed, &report->iterations)) return false;
    for (int axis = 0; axis < grid->dim; axis++)
      neap_push_faces(out, velocity, axis, neap_component(grid, pressure, 0), 1, -1);
    velocity.samples = out;
    before = now.inflow;
    now = neap_net_inflow(neap_component(grid, pressure, 0), velocity);
  }
  if (velocity.samples != out) memcpy(out->floats, velocity.samples->floats, neap_bytes(out));
  return true;
}

NeapPoisson *neap_pressure_solver(const NeapGrid *grid, NeapSolver solver) {
  NeapPoissonProblem problem = {.dim = grid->dim, .count = {grid->cells[0], grid->cells[1], grid->cells[2]}};
  for (int side = 0; side < 2 * grid->dim; side++)
    problem.ends[side / 2][side % 2] =
        grid->sides[side / 2][side % 2] == NEAP_OPEN ? NEAP_ZERO_AT_FACE : NEAP_NO_FLUX;
  return neap_poisson_new(&problem, solver);
}

bool neap_project(NeapTensor *out, NeapSolveReport *report, NeapField velocity, const NeapPoisson *poisson,
                  double tolerance) {
  const NeapGrid *grid = neap_poisson_grid(poisson);
  *report = (NeapSolveReport){0};
  if (!neap_field_check("project", velocity, grid)) return false;
  NEAP_REQUIRE(velocity.kind == NEAP_FACE_VECTOR, "project: the velocity must lie on faces");
  NEAP_REQUIRE(tolerance > 0, "project: the tolerance must be above 0");
  NeapTensor pressure = {0};
  bool ok = neap_field_empty(out, grid, velocity.kind) &&
            neap_field_empty(&pressure, grid, NEAP_CELL_SCALAR) &&
            remove_divergence(out, report, velocity, poisson, tolerance, &pressure);
  neap_release(&pressure);
  return ok && NEAP_RECORD("project", NULL, NEAP_INPUTS(velocity.samples), NEAP_OUTPUTS(out));
}
