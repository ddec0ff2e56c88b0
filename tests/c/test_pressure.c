// The Poisson solvers and the projection.
#include "core/reduce.h"
#include "core/threads.h"
#include "grid/cuts.h"
#include "grid/project.h"
#include "grid_support.h"

static const NeapSolver SOLVERS[] = {NEAP_DIRECT_SOLVER, NEAP_MULTIGRID_SOLVER};

static bool is_closed(const NeapGrid *grid) {
  bool closed = true;
  for (int side = 0; side < 2 * grid->dim; side++) closed &= grid->sides[side / 2][side % 2] != NEAP_OPEN;
  return closed;
}

static void remove_mean(const NeapGrid *grid, const NeapTensor *values) {
  double mean = 0, count = (double)grid->cells[0] * grid->cells[1] * grid->cells[2];
  FOR_CELLS(cell, grid) mean += *sample_at(grid, values, 0, cell) / count;
  FOR_CELLS(cell, grid) * sample_at(grid, values, 0, cell) -= (float)mean;
}

// The solution, without its mean if the box is closed.
static NeapTensor solved(const NeapGrid *grid, NeapSolver solver, const NeapTensor *right, double target,
                         int *iterations) {
  NeapSolids *box = neap_solids_new(grid, NULL, 0, 1, solver);
  NeapTensor values = neap_share(right);
  assert_ok(box && neap_make_writable(&values));
  assert_ok(box && neap_poisson_solve(neap_solids_pressure(box), &values, target, iterations));
  neap_solids_free(box);
  if (is_closed(grid)) remove_mean(grid, &values);
  return values;
}

// The pressure beside a cell: mirrored in a slip side, and mirrored with its sign changed in an open one.
static double beside(const NeapGrid *grid, const NeapTensor *pressure, Cell cell, int axis, int end) {
  Cell other = moved(cell, axis, 2 * end - 1);
  if (other.at[axis] >= 0 && other.at[axis] < grid->cells[axis]) return *sample_at(grid, pressure, 0, other);
  return (grid->sides[axis][end] == NEAP_OPEN ? -1.0 : 1.0) * *sample_at(grid, pressure, 0, cell);
}

static double plain_residual(const NeapGrid *grid, const NeapTensor *pressure, const NeapTensor *right) {
  double largest = 0;
  assert_true(neap_find_nonfinite(pressure) < 0);
  FOR_CELLS(cell, grid) {
    double residual = *sample_at(grid, right, 0, cell);
    for (int side = 0; side < 2 * grid->dim; side++)
      residual -= *sample_at(grid, pressure, 0, cell) - beside(grid, pressure, cell, side / 2, side % 2);
    largest = fmax(largest, fabs(residual));
  }
  return largest;
}

static NeapTensor random_right_side(const NeapGrid *grid, uint64_t seed) {
  NeapTensor right = {0};
  NeapTensor noise = random_field(grid, NEAP_CELL_SCALAR, seed, 1);
  assert_ok(neap_zeros(&right, noise.shape));
  FOR_CELLS(cell, grid) * sample_at(grid, &right, 0, cell) = *sample_at(grid, &noise, 0, cell);
  if (is_closed(grid)) remove_mean(grid, &right);
  neap_release(&noise);
  return right;
}

static void both_solvers_satisfy_the_plain_equation_and_agree(void **state) {
  (void)state;
  for (int isa = 0; test_use_isa(isa); isa++) {
    for (int number = 0; number < AWKWARD_COUNT * SIDE_SAMPLES; number++) {
      NeapGrid grid = awkward_grid(number);
      NeapTensor right = random_right_side(&grid, (uint64_t)number);
      NeapTensor direct = solved(&grid, NEAP_DIRECT_SOLVER, &right, 0, &(int){0});
      NeapTensor iterated = solved(&grid, NEAP_MULTIGRID_SOLVER, &right, 1e-5, &(int){0});
      double size = 1 + neap_largest_magnitude(&direct);
      assert_below(plain_residual(&grid, &direct, &right), 4e-6 * size);
      assert_below(plain_residual(&grid, &iterated, &right), 1e-5 + 2e-6 * size);
      assert_below(largest_difference(&direct, &iterated), 3e-5 * size);
      neap_release(&right);
      neap_release(&direct);
      neap_release(&iterated);
    }
  }
}

// A polynomial on [0, 1] that meets an axis's two sides, or minus its second derivative. None is an
// eigenvector.
static double profile(const NeapGrid *grid, int axis, Cell cell, bool curvature) {
  double x = (cell.at[axis] + 0.5) / grid->cells[axis];
  bool low = grid->sides[axis][0] == NEAP_OPEN, high = grid->sides[axis][1] == NEAP_OPEN;
  if (low && high) return curvature ? 12 * x * x : x - pow(x, 4);
  if (!low && !high) return curvature ? 12 * x - 6 : x * x * (3 - 2 * x) - 0.5;
  x = low ? 1 - x : x;
  return curvature ? 6 * x : 1 - pow(x, 3);
}

static double manufactured_error(NeapGrid grid, NeapSolver solver) {
  NeapTensor right = {0}, exact = {0};
  assert_ok(neap_zeros(&right, NEAP_SHAPE(1, grid.size)) && neap_zeros(&exact, right.shape));
  FOR_CELLS(cell, &grid) {
    double value = 1, laplacian = 0;
    for (int axis = 0; axis < grid.dim; axis++) {
      laplacian = laplacian * profile(&grid, axis, cell, false) + value * profile(&grid, axis, cell, true);
      value *= profile(&grid, axis, cell, false);
    }
    *sample_at(&grid, &exact, 0, cell) = (float)value;
    *sample_at(&grid, &right, 0, cell) = (float)(laplacian * grid.dx * grid.dx);
  }
  NeapTensor pressure = solved(&grid, solver, &right, 0, &(int){0});
  double error = largest_difference(&pressure, &exact);
  neap_release(&right);
  neap_release(&exact);
  neap_release(&pressure);
  return error;
}

static void manufactured_solutions_converge_at_second_order(void **state) {
  (void)state;
  static const unsigned SIDES[] = {000, 010, 021, 046, 077};
  for (int i = 0; i < 5 * 2 * 2; i++) {
    int three = i % 2;
    NeapSolver solver = SOLVERS[i / 2 % 2];
    double coarse = manufactured_error(test_grid(17, 17, three * 17, SIDES[i / 4]), solver);
    double fine = manufactured_error(test_grid(34, 34, three * 34, SIDES[i / 4]), solver);
    assert_below(fabs(log2(coarse / fine) - 2), 0.15);
    assert_below(fine, 2e-3);
  }
}

static void multigrid_needs_few_iterations_on_any_grid(void **state) {
  (void)state;
  static const int SIZES[][3] = {{32, 32, 0},  {256, 256, 0}, {257, 129, 0}, {1000, 3, 0}, {2, 513, 0},
                                 {32, 32, 32}, {33, 33, 33},  {97, 61, 43},  {130, 2, 70}};
  static const unsigned SIDES[] = {000, 010, 077};
  for (size_t i = 0; i < 3 * sizeof SIZES / sizeof *SIZES; i++) {
    NeapGrid grid = test_grid(SIZES[i / 3][0], SIZES[i / 3][1], SIZES[i / 3][2], SIDES[i % 3]);
    NeapTensor right = random_right_side(&grid, i);
    int iterations = 0;
    NeapTensor pressure =
        solved(&grid, NEAP_MULTIGRID_SOLVER, &right, 1e-5 * neap_largest_magnitude(&right), &iterations);
    assert_in_range(iterations, 1, 9);
    neap_release(&right);
    neap_release(&pressure);
  }
}

static bool project(NeapTensor *out, NeapProjection *report, const NeapGrid *grid, const NeapTensor *velocity,
                    NeapSolver solver, double tolerance) {
  NeapSolids *box = neap_solids_new(grid, NULL, 0, 1, solver);
  NeapTensor pressure = {0}, push = {0};
  *report = (NeapProjection){.velocity = out, .pressure = &pressure, .push = &push};
  bool ok = box && neap_project(report, (NeapField){grid, NEAP_FACE_VECTOR, velocity}, box, tolerance,
                                (NeapPressing){.dt = 1});
  report->pressure = report->push = NULL;
  neap_release(&pressure);
  neap_release(&push);
  neap_solids_free(box);
  return ok;
}

static void check_projection(NeapGrid grid, NeapSolver solver, double tolerance, float scale) {
  NeapTensor velocity = random_field(&grid, NEAP_FACE_VECTOR, 1, scale), once = {0}, twice = {0};
  NeapProjection first, second;
  assert_ok(project(&once, &first, &grid, &velocity, solver, tolerance));
  double speed = largest_sample((NeapField){&grid, NEAP_FACE_VECTOR, &once}),
         left = plain_divergence(&grid, &once);
  // A closed channel one cell wide comes to rest.
  if (speed <= 1e-4 * scale) {
    assert_below(left, 1e-7 * scale);
  } else {
    assert_below(first.residual, tolerance);
    assert_below(fabs(left / speed - first.residual), 2.5e-7); // the rounding of a float32 sum
    assert_ok(project(&twice, &second, &grid, &once, solver, tolerance));
    assert_int_equal(second.iterations, 0);
    assert_same_bits(&once, &twice);
  }
  neap_release(&velocity);
  neap_release(&once);
  neap_release(&twice);
}

static void projection_meets_its_tolerance_and_is_idempotent(void **state) {
  (void)state;
  for (int isa = 0; test_use_isa(isa); isa++)
    for (int i = 0; i < 2 * AWKWARD_COUNT * SIDE_SAMPLES; i++)
      check_projection((i / 2 % 3 == isa ? mixed_grid : awkward_grid)(i / 2), SOLVERS[i % 2], 1e-6, 1);
  for (int i = 0; i < 2; i++) {
    check_projection(test_grid(97, 61, 43, 0), SOLVERS[i], 1e-6, 1);
    check_projection(test_grid(40, 2000, 0, 010), SOLVERS[i], 1e-6, 1);
    check_projection(test_grid(40, 30, 0, 010), SOLVERS[i], 1e-3, 1);
    check_projection(test_grid(40, 30, 0, 010), SOLVERS[i], 1e-6, 1e25F);
    check_projection(test_grid(40, 30, 0, 010), SOLVERS[i], 1e-6, 1e-22F);
  }
}

static void one_moving_face_is_noticed_wherever_it_is(void **state) {
  (void)state;
  NeapGrid grid = test_grid(70, 400, 0, 0);
  for (int y = 0; y < grid.cells[1]; y += 57) {
    NeapTensor velocity = {0}, out = {0};
    assert_ok(neap_zeros(&velocity, NEAP_SHAPE(2, grid.size)));
    *sample_at(&grid, &velocity, 0, (Cell){{1 + y % 69, y, 0}}) = 1;
    assert_ok(project(&out, &(NeapProjection){0}, &grid, &velocity, NEAP_FASTEST_SOLVER, 1e-5));
    assert_below(plain_divergence(&grid, &out), 1e-5);
    neap_release(&velocity);
    neap_release(&out);
  }
}

// A stream function on the edges along z, which vanishes on the sides around it.
static double stream(const NeapGrid *grid, Cell corner) {
  double x = (double)corner.at[0] / grid->cells[0], y = (double)corner.at[1] / grid->cells[1];
  return 40 * x * (1 - x) * y * (1 - y) * cos(7 * x + 3 * y + corner.at[2]);
}

static void projection_splits_off_the_gradient(void **state) {
  (void)state;
  for (int i = 0; i < 2 * 2 * SIDE_SAMPLES; i++) {
    NeapGrid grid = test_grid(21, 13, i / 2 % 2 * 6, (unsigned)i / 4 * 21 % 64);
    NeapTensor potential = random_field(&grid, NEAP_CELL_SCALAR, 2, 1), curl = {0}, sum = {0}, result = {0};
    assert_ok(neap_zeros(&curl, NEAP_SHAPE(grid.dim, grid.size)) && neap_zeros(&sum, curl.shape));
    for (int side = 0; side < 2 * grid.dim; side++) {
      int axis = side / 2, end = side % 2;
      FOR_CELLS(cell, &grid) {
        Cell face = moved(cell, axis, end);
        double swirl =
            axis == 2 ? 0 : (1 - 2 * axis) * (stream(&grid, moved(face, 1 - axis, 1)) - stream(&grid, face));
        double slope = (2 * end - 1) *
                       (beside(&grid, &potential, cell, axis, end) - *sample_at(&grid, &potential, 0, cell));
        *sample_at(&grid, &curl, axis, face) = (float)swirl;
        *sample_at(&grid, &sum, axis, face) = (float)(swirl + slope);
      }
    }
    assert_ok(project(&result, &(NeapProjection){0}, &grid, &sum, SOLVERS[i % 2], 1e-6));
    for (int axis = 0; axis < grid.dim; axis++) FOR_CELLS(cell, &grid)
    assert_below(fabsf(*sample_at(&grid, &result, axis, cell) - *sample_at(&grid, &curl, axis, cell)), 1e-5);
    neap_release(&potential);
    neap_release(&curl);
    neap_release(&sum);
    neap_release(&result);
  }
}

static void the_number_of_threads_changes_no_bit(void **state) {
  (void)state;
  int threads = neap_threads();
  for (int i = 0; i < 4; i++) {
    NeapGrid grid = i / 2 ? test_grid(53, 47, 45, 012) : test_grid(411, 397, 0, 0);
    NeapTensor velocity = random_field(&grid, NEAP_FACE_VECTOR, 3, 1), results[3] = {0};
    for (int run = 0; run < 3; run++) {
      neap_set_threads((int[]){1, 2, 7}[run]);
      assert_ok(project(&results[run], &(NeapProjection){0}, &grid, &velocity, SOLVERS[i % 2], 1e-4));
      assert_same_bits(&results[0], &results[run]);
    }
    for (int run = 0; run < 3; run++) neap_release(&results[run]);
    neap_release(&velocity);
  }
  neap_set_threads(threads);
}

static void assert_projection_fails(const NeapGrid *grid, const NeapTensor *velocity, NeapSolver solver,
                                    double tolerance, const char *text) {
  NeapTensor out = {0};
  assert_fails_with(project(&out, &(NeapProjection){0}, grid, velocity, solver, tolerance), text);
  neap_release(&out);
}

static void no_failure_is_silent(void **state) {
  (void)state;
  NeapGrid grid = test_grid(20, 20, 0, 010), wide = test_grid(3000, 2, 0, 0);
  NeapTensor velocity = random_field(&grid, NEAP_FACE_VECTOR, 4, 1);
  for (int i = 0; i < 2; i++)
    assert_projection_fails(&grid, &velocity, SOLVERS[i], 1e-12, "above the tolerance");
  neap_cancel(true);
  assert_projection_fails(&grid, &velocity, NEAP_MULTIGRID_SOLVER, 1e-5, "interrupted");
  neap_cancel(false);
  for (int isa = 0; test_use_isa(isa); isa++) {
    for (int i = 0; i < 3; i++) {
      *sample_at(&grid, &velocity, 1, (Cell){{19, 20, 0}}) = (float[]){NAN, -INFINITY, 3e38F}[i];
      assert_projection_fails(&grid, &velocity, NEAP_FASTEST_SOLVER, 1e-5, "blown up");
    }
  }
  assert_projection_fails(&wide, &velocity, NEAP_MULTIGRID_SOLVER, 1e-5, "not the samples of this field");
  neap_release(&velocity);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(both_solvers_satisfy_the_plain_equation_and_agree),
      cmocka_unit_test(manufactured_solutions_converge_at_second_order),
      cmocka_unit_test(multigrid_needs_few_iterations_on_any_grid),
      cmocka_unit_test(projection_meets_its_tolerance_and_is_idempotent),
      cmocka_unit_test(one_moving_face_is_noticed_wherever_it_is),
      cmocka_unit_test(projection_splits_off_the_gradient),
      cmocka_unit_test(the_number_of_threads_changes_no_bit),
      cmocka_unit_test(no_failure_is_silent),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
