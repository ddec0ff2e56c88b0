// The gradient of a whole step with a free ball, on awkward grids with every kind of side.
#include "core/elementwise.h"
#include "core/memory.h"
#include "core/reduce.h"
#include "grid/advect.h"
#include "grid/diffuse.h"
#include "grid/project.h"
#include "grid/rigid.h"
#include "grid_support.h"

enum { VELOCITY, CENTRE, TWIST, AMOUNT, MOBILITY, VARIABLES };
enum {
  RADIUS,
  CENTRES,
  SPEEDS,
  OWN,
  MOVED,
  HELD,
  SMOOTH,
  MEAN,
  RESULT,
  PRESSURE,
  PUSH,
  WRENCH,
  SPARE,
  MADE = SPARE + 12
};

// Adds the sum of a tensor's squares to the energy, using two spare tensors.
static bool add_squares(NeapTensor *energy, NeapTensor spare[2], const NeapTensor *values) {
  NeapTensor total = {0};
  bool ok = neap_binary(&spare[0], NEAP_MULTIPLY, values, values) &&
            neap_sum_to(&spare[1], &spare[0], (NeapShape){0}) &&
            neap_binary(&total, NEAP_ADD, energy, &spare[1]);
  neap_release(energy);
  *energy = total;
  return ok;
}

static NeapTensor energy_of(const NeapGrid *grid, const NeapTensor *x) {
  NeapTensor t[MADE] = {0}, energy = {0};
  assert_ok(neap_full(&t[RADIUS], (NeapShape){0}, 2.7F * (float)grid->dx) &&
            neap_zeros(&energy, (NeapShape){0}) &&
            neap_expand(&t[CENTRES], &x[CENTRE], NEAP_SHAPE(1, grid->dim)));
  NeapGeometry *ball =
      neap_geometry_primitive("test", NEAP_SPHERE, (const NeapTensor *[]){&x[CENTRE], &t[RADIUS]}, 2);
  NeapSolids *solids = neap_solids_new(grid, &(NeapSolid){ball, ball, ball}, 1, 1, NEAP_FASTEST_SOLVER);
  assert_ok(solids);
#define FIELD(samples) ((NeapField){grid, NEAP_FACE_VECTOR, &(samples)})
  NeapProjection projection = {.velocity = &t[RESULT], .pressure = &t[PRESSURE], .push = &t[PUSH]};
  NeapPressing pressing = {.dt = 1, .speeds = &t[SPEEDS], .centres = &t[CENTRES], .mobility = &x[MOBILITY]};
  assert_ok(neap_twist_speeds(&t[SPEEDS], solids, &t[CENTRES], &x[TWIST]) &&
            neap_blend_solids(&t[OWN], &t[SPARE], FIELD(x[VELOCITY]), solids, &t[SPEEDS], NEAP_TO_MEAN) &&
            neap_advect(&t[MOVED], FIELD(t[OWN]), FIELD(t[OWN]), 0.4 * grid->dx, NEAP_MACCORMACK) &&
            neap_blend_solids(&t[HELD], &t[SPARE + 1], FIELD(t[MOVED]), solids, &t[SPEEDS], NEAP_TO_HELD) &&
            neap_diffuse(&t[SMOOTH], &t[SPARE + 2], FIELD(t[HELD]), solids, &t[SPEEDS],
                         (NeapNumber){x[AMOUNT].floats[0], &x[AMOUNT]}) &&
            neap_blend_solids(&t[MEAN], &t[SPARE + 3], FIELD(t[SMOOTH]), solids, &t[SPEEDS], NEAP_TO_MEAN) &&
            neap_project(&projection, FIELD(t[MEAN]), solids, 2e-6, pressing) &&
            neap_sum_by_body(&t[WRENCH], solids, &t[CENTRES], &t[PUSH], NEAP_WHOLE_CELL) &&
            add_squares(&energy, &t[SPARE + 4], &t[RESULT]) &&
            add_squares(&energy, &t[SPARE + 6], &t[WRENCH]));
#undef FIELD
  neap_solids_free(solids);
  neap_geometry_free(ball);
  for (int i = 0; i < MADE; i++) neap_release(&t[i]);
  return energy;
}

// The energy with one variable scaled.
static double scaled_energy(const NeapGrid *grid, NeapTensor *x, int variable, float factor) {
  NeapTensor kept = x[variable];
  x[variable] = (NeapTensor){0};
  assert_ok(neap_scale(&x[variable], &kept, factor));
  NeapTensor energy = energy_of(grid, x);
  double value = energy.floats[0];
  neap_release(&energy);
  neap_release(&x[variable]);
  x[variable] = kept;
  return value;
}

static void make_variables(NeapTensor *x, const NeapGrid *grid, float place) {
  int length = neap_twist_length(grid->dim);
  float dx = (float)grid->dx, centre[3];
  for (int axis = 0; axis < 3; axis++) centre[axis] = (place * (float)grid->cells[axis] + 0.13F) * dx;
  x[VELOCITY] = random_field(grid, NEAP_FACE_VECTOR, 1, 0.3F);
  assert_ok(
      neap_from_floats(&x[CENTRE], NEAP_SHAPE(grid->dim), centre) &&
      neap_from_floats(&x[TWIST], NEAP_SHAPE(1, length), (float[]){1, -0.5F, 0.3F, 0.2F, -0.1F, 0.4F}) &&
      neap_full(&x[AMOUNT], (NeapShape){0}, 0.4F * dx * dx) &&
      neap_zeros(&x[MOBILITY], NEAP_SHAPE(length, length)));
  for (int i = 0; i < length; i++)
    x[MOBILITY].floats[(ptrdiff_t)i * (length + 1)] =
        0.02F / powf(dx, (float)(grid->dim + (i < grid->dim ? 0 : 2)));
}

static void check_gradients(NeapGrid grid, float place, bool compares) {
  static const float STEPS[VARIABLES] = {0.01F, 1e-3F, 0.01F, 0.05F, 0.05F};
  // With no inflow side there is always a solution.
  for (int side = 0; side < 2 * grid.dim; side++)
    if (grid.sides[side / 2][side % 2] == NEAP_INFLOW) grid.sides[side / 2][side % 2] = NEAP_WALL;
  NeapTensor x[VARIABLES] = {0}, gradients[VARIABLES] = {0}, *results[VARIABLES];
  make_variables(x, &grid, place);
  assert_ok(neap_tape_begin());
  for (int i = 0; i < VARIABLES; i++) {
    assert_ok(neap_tape_watch(&x[i]));
    results[i] = &gradients[i];
  }
  NeapTensor energy = energy_of(&grid, x);
  assert_ok(neap_tape_backward(&energy, results));
  neap_tape_end();
  for (int i = 0; i < VARIABLES; i++) {
    assert_true(neap_find_nonfinite(&gradients[i]) < 0);
    if (!compares) continue;
    double slope = neap_dot(&gradients[i], &x[i]), difference = (scaled_energy(&grid, x, i, 1 + STEPS[i]) -
                                                                 scaled_energy(&grid, x, i, 1 - STEPS[i])) /
                                                                (2 * STEPS[i]);
    assert_below(fabs(slope - difference), 0.02 * fabs(difference) + 2e-6 * energy.floats[0] / STEPS[i]);
  }
  for (int i = 0; i < VARIABLES; i++) neap_release(&x[i]), neap_release(&gradients[i]);
  neap_release(&energy);
}

static void a_step_has_the_slopes_of_its_differences_with_the_ball_on_a_side_too(void **state) {
  (void)state;
  for (int number = 0; number < 4 * SIDE_SAMPLES; number++) {
    NeapGrid grid = mixed_grid(number % SIDE_SAMPLES +
                               (number < 2 * SIDE_SAMPLES ? 0 : (AWKWARD_COUNT - 1) * SIDE_SAMPLES));
    grid.cells[0] = 19, grid.cells[1] = 14, grid.cells[2] = grid.dim == 3 ? 12 : 1;
    assert_ok(neap_grid_init(&grid));
    check_gradients(grid, number / SIDE_SAMPLES % 2 ? 0.02F : 0.5F, true);
  }
}

// The ball is wider than some of these grids, and squeezes pockets in others.
static void gradients_are_finite_on_any_grid_and_leak_nothing(void **state) {
  (void)state;
  size_t live = neap_memory_use().live;
  for (int number = 0; number < AWKWARD_COUNT * SIDE_SAMPLES; number++)
    check_gradients(mixed_grid(number), number % 2 ? 0.1F : 0.5F, false);
  assert_true(neap_memory_use().live == live);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_step_has_the_slopes_of_its_differences_with_the_ball_on_a_side_too),
      cmocka_unit_test(gradients_are_finite_on_any_grid_and_leak_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
