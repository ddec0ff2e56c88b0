// The Poisson solvers, against the plain operator of poisson_support.h.
#include <string.h>

#include "core/memory.h"
#include "core/reduce.h"
#include "core/threads.h"
#include "poisson_support.h"

static const char *const END_PAIRS[] = {"NN", "WW", "SS", "FF", "NF", "FN", "NS", "SN", "SF", "FS"};
enum { END_PAIR_COUNT = sizeof END_PAIRS / sizeof *END_PAIRS };

static int pick(NeapRandom *stream, int count) {
  return (int)(chance(stream) * count);
}

static NeapTensor solved(const NeapPoisson *poisson, const NeapTensor *right, double target,
                         int *iterations) {
  NeapTensor values = neap_share(right);
  assert_ok(neap_make_writable(&values));
  assert_ok(neap_poisson_solve(poisson, &values, target, iterations));
  return values;
}

// Solves for noise of this scale, and returns the iterations. Fixed cells hold NaN, which must be ignored.
static int check_solve(const Case *test, NeapSolver solver, double reduction, double scale) {
  NeapPoisson *poisson = neap_poisson_new(&test->problem, solver);
  assert_ok(poisson);
  const NeapGrid *grid = neap_poisson_grid(poisson);
  NeapTensor right = noise_on(test, grid, (uint64_t)test->total, scale);
  double target = reduction * neap_poisson_balance(poisson, &right);
  for (int64_t i = 0; i < test->total; i++)
    if (test->cells[i].fixed) *value_at(test, grid, &right, i) = NAN;
  int iterations = 0;
  NeapTensor values = solved(poisson, &right, target, &iterations);
  Residual residual = residual_of(test, grid, &values, &right);
  const int *count = test->problem.count;
  // No p of these problems is larger, so a solve that diverges cannot hide behind its rounding.
  double plausible = scale * (test->problem.shift > 0 ? fmax(1, 1e-6 / test->problem.shift) : 1);
  if (!(residual.largest <= target + 16 * residual.rounding && residual.rounding < plausible))
    fail_msg(
        "solver %d on %dx%dx%d with %d cuts and shift %g: %g is left after %d iterations, for a target of "
        "%g and rounding of %g",
        solver, count[0], count[1], count[2], (int)test->problem.cut_count, test->problem.shift,
        residual.largest, iterations, target, residual.rounding);
  for (int64_t i = 0; i < test->total; i++)
    if (!test->cells[i].fixed) *value_at(test, grid, &values, i) = 0;
  assert_true(neap_largest_magnitude(&values) == 0);
  neap_release(&right);
  neap_release(&values);
  neap_poisson_free(poisson);
  return iterations;
}

// Half have only ends that seal.
static Case random_box(NeapRandom *stream, double shift) {
  static const int COUNTS[] = {1, 2, 3, 4, 5, 7, 9, 14, 15, 16, 17, 22, 31, 32, 33, 49, 60, 81};
  bool three = pick(stream, 2), sealed = pick(stream, 2);
  int count[3] = {COUNTS[pick(stream, 18)], COUNTS[pick(stream, three ? 9 : 18)],
                  three ? COUNTS[pick(stream, 8)] : 0};
  char ends[6];
  for (int axis = 0; axis < 3; axis++)
    memcpy(ends + 2 * axis, END_PAIRS[pick(stream, sealed ? 2 : END_PAIR_COUNT)], 2);
  return box_case(count, ends, shift);
}

// A ball, a slab, or scattered cuts of every kind.
static Case random_case(uint64_t seed, double shift) {
  NeapRandom stream = neap_random_stream(seed);
  Case test = random_box(&stream, shift);
  const int *count = test.problem.count;
  int style = pick(&stream, 4), axis = pick(&stream, test.problem.dim), cut = pick(&stream, count[axis]);
  double density = 0.6 * chance(&stream), anchors = pick(&stream, 3) ? 0 : 0.02;
  if (style == 0)
    add_ball(&test, (double[]){count[0] * chance(&stream), count[1] * 0.5, count[2] * 0.4},
             pick(&stream, 2) * 0.2 * count[1], 0.4 * count[1], anchors > 0);
  for (int64_t i = 0; i < test.total && style > 0; i++) {
    test.cells[i].fixed = style == 1 ? coordinate(&test, i, axis) < cut : chance(&stream) < density / 4;
    if (chance(&stream) < anchors) test.cells[i].anchor = (float)pow(10, 5 * chance(&stream) - 2);
    for (int side = 0; side < 2 * test.problem.dim && style > 1; side++)
      if (chance(&stream) < density / 2)
        set_open(&test, i, side / 2, side % 2, style == 2 ? 0 : pow(0.01, chance(&stream)));
  }
  list_cuts(&test);
  return test;
}

static const double SHIFTS[] = {0, 0, 0, 0, 1e-9, 1e-3, 0.3, 1, 40, 1e6};

static void every_solver_solves_random_boxes(void **state) {
  (void)state;
  for (int isa = 0; test_use_isa(isa); isa++) {
    NeapRandom stream = neap_random_stream(1);
    for (int i = 0; i < 200; i++) {
      Case test = random_box(&stream, SHIFTS[i % 10]);
      check_solve(&test, NEAP_DIRECT_SOLVER, 0, 1);
      check_solve(&test, NEAP_FASTEST_SOLVER, 1e-5, 1);
      assert_in_range(check_solve(&test, NEAP_MULTIGRID_SOLVER, 1e-5, 1), 0, 12);
      free_case(&test);
    }
  }
}

static void random_cuts_are_solved(void **state) {
  (void)state;
  for (int isa = 0; test_use_isa(isa); isa++) {
    for (int i = 0; i < 400; i++) {
      Case test = random_case((uint64_t)i, SHIFTS[i % 10]);
      check_solve(&test, NEAP_FASTEST_SOLVER, i % 3 ? 1e-6 : 1e-3,
                  i % 7 == 0   ? 1e22
                  : i % 7 == 1 ? 1e-22
                               : 1);
      free_case(&test);
    }
  }
}

static void long_and_prime_axes_are_solved_directly(void **state) {
  (void)state;
  static const int COUNTS[][3] = {{255, 40, 0}, {1024, 3, 0}, {2, 3000, 0},
                                  {880, 7, 0},  {97, 61, 3},  {5, 127, 6}};
  for (int i = 0; i < 6 * END_PAIR_COUNT; i++) {
    char ends[6];
    for (int axis = 0; axis < 3; axis++) memcpy(ends + 2 * axis, END_PAIRS[i % END_PAIR_COUNT], 2);
    Case test = box_case(COUNTS[i / END_PAIR_COUNT], ends, 0);
    assert_int_equal(check_solve(&test, NEAP_DIRECT_SOLVER, 0, 1), 1);
    free_case(&test);
  }
}

// A small residual says little of the slowest mode. Between zero ends, b = 1 has p = (i + 1) (n - i) / 2.
static void a_parabola_keeps_its_digits(void **state) {
  (void)state;
  for (int i = 0; i < 4; i++) {
    int axis = i % 2, count = 1023;
    Case test = box_case(axis ? (int[]){3, count, 0} : (int[]){count, 3, 0}, axis ? "NNSS" : "SSNN", 0);
    NeapPoisson *poisson =
        neap_poisson_new(&test.problem, i / 2 ? NEAP_MULTIGRID_SOLVER : NEAP_DIRECT_SOLVER);
    assert_ok(poisson);
    const NeapGrid *grid = neap_poisson_grid(poisson);
    NeapTensor values = noise_on(&test, grid, 0, 0), exact = noise_on(&test, grid, 0, 0);
    for (int64_t j = 0; j < test.total; j++) {
      int along = coordinate(&test, j, axis);
      *value_at(&test, grid, &values, j) = 1;
      *value_at(&test, grid, &exact, j) = (float)((along + 1) * (count - along)) / 2;
    }
    assert_ok(neap_poisson_solve(poisson, &values, 0, &(int){0}));
    assert_true(test_relative_error(&values, &exact) < 1e-5);
    neap_release(&values);
    neap_release(&exact);
    neap_poisson_free(poisson);
    free_case(&test);
  }
}

static void solids_cost_few_iterations(void **state) {
  (void)state;
  static const struct {
    int count[3];
    const char *ends;
    double shift, inner, outer;
    bool anchored;
    int most;
  } CASES[] = {
      {{440, 82, 0}, "NFNN", 0, 0, 10, false, 7},     {{97, 61, 43}, "WWWWWW", 0, 0, 12, false, 6},
      {{48, 48, 48}, "NNNNNN", 0, 0, 30, false, 7},   {{129, 127, 0}, "NNWW", 0, 17, 18.5, false, 18},
      {{200, 190, 0}, "NNNN", 0, 60, 62.2, false, 9}, {{50, 51, 49}, "NNWWNF", 0, 14, 16.2, false, 8},
      {{127, 127, 0}, "SSSS", 0, 0, 15, true, 10},    {{99, 64, 0}, "SNFF", 1e-9, 0, 15, true, 10},
      {{41, 40, 40}, "SSFFFF", 1, 0, 9, true, 20},    {{41, 40, 40}, "SSFFFF", 100, 0, 9, true, 4}};
  for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
    Case test = box_case(CASES[i].count, CASES[i].ends, CASES[i].shift);
    add_ball(&test, (double[]){24.3, 25, 21.8}, CASES[i].inner, CASES[i].outer, CASES[i].anchored);
    list_cuts(&test);
    assert_in_range(check_solve(&test, NEAP_FASTEST_SOLVER, 1e-4, 1), 1, CASES[i].most);
    free_case(&test);
  }
}

// Lists the unknowns that are connected to the first one in the list, and returns whether they are sealed.
static bool flood(const Case *test, bool *seen, int64_t *list, int64_t *length) {
  bool sealed = test->problem.shift == 0;
  seen[list[0]] = true;
  for (int64_t next = 0; next < *length; next++) {
    int64_t i = list[next];
    sealed &= test->cells[i].anchor == 0 && !test->cells[i].fixed;
    for (int side = 0; side < 2 * test->problem.dim; side++) {
      int64_t other = beyond(test, i, side / 2, side % 2);
      if (weight_of(test, i, side / 2, side % 2) == 0) continue;
      sealed &= other >= 0;
      if (other >= 0 && !seen[other]) seen[list[(*length)++] = other] = true;
    }
  }
  return sealed;
}

static void check_regions(const Case *test) {
  NeapPoisson *poisson = neap_poisson_new(&test->problem, NEAP_FASTEST_SOLVER);
  assert_ok(poisson);
  const NeapGrid *grid = neap_poisson_grid(poisson);
  NeapTensor before = noise_on(test, grid, 1, 1), after = noise_on(test, grid, 1, 1);
  double largest = neap_poisson_balance(poisson, &after);
  assert_true(largest == neap_largest_magnitude(&after));
  bool *seen = test_calloc((size_t)test->total, sizeof *seen);
  int64_t *list = test_calloc((size_t)test->total, sizeof *list);
  int regions = 0;
  for (int64_t first = 0; first < test->total; first++) {
    if (seen[first]) continue;
    int64_t length = 1;
    list[0] = first;
    int region = flood(test, seen, list, &length) ? regions++ : -1;
    double mean = 0;
    for (int64_t i = 0; i < length && (region >= 0 || test->cells[first].fixed); i++)
      mean += *value_at(test, grid, &before, list[i]) / (double)length;
    for (const int64_t *i = list; i < list + length; i++) {
      int cell[3] = {coordinate(test, *i, 0), coordinate(test, *i, 1), coordinate(test, *i, 2)};
      assert_int_equal(neap_poisson_region(poisson, cell), region);
      assert_true(fabs(*value_at(test, grid, &before, *i) - mean - *value_at(test, grid, &after, *i)) < 1e-7);
    }
  }
  assert_int_equal(neap_poisson_region_count(poisson), regions);
  test_free(seen);
  test_free(list);
  neap_release(&before);
  neap_release(&after);
  neap_poisson_free(poisson);
}

static void regions_match_a_flood_fill_and_are_balanced(void **state) {
  (void)state;
  for (int isa = 0; test_use_isa(isa); isa++) {
    for (int i = 0; i < 300; i++) {
      Case test = random_case(1000 * (uint64_t)isa + i, i % 20 ? 0 : 1e-9);
      check_regions(&test);
      free_case(&test);
    }
  }
}

static void the_number_of_threads_changes_no_bit(void **state) {
  (void)state;
  static const char *const ENDS[] = {"NFSSNN", "WWWWWW"};
  int threads = neap_threads();
  for (int i = 0; i < 2 * 2 * 3; i++) {
    int style = i / 4;
    Case test =
        box_case(i % 2 ? (int[]){78, 39, 45} : (int[]){398, 301, 0}, ENDS[i / 2 % 2], style == 2 ? 3 : 0);
    if (style > 0) add_ball(&test, (double[]){30, 20, 22}, 7, 13, style == 2);
    list_cuts(&test);
    NeapTensor first = {0};
    for (int run = 0; run < 3; run++) {
      neap_set_threads((int[]){1, 2, 7}[run]);
      NeapPoisson *poisson = neap_poisson_new(&test.problem, NEAP_FASTEST_SOLVER);
      assert_ok(poisson);
      NeapTensor values = noise_on(&test, neap_poisson_grid(poisson), 2, 1);
      assert_ok(
          neap_poisson_solve(poisson, &values, 1e-2 * neap_poisson_balance(poisson, &values), &(int){0}));
      if (run == 0) first = neap_share(&values);
      assert_same_bits(&first, &values);
      neap_release(&values);
      neap_poisson_free(poisson);
    }
    neap_release(&first);
    free_case(&test);
  }
  neap_set_threads(threads);
}

static void zero_nan_and_interruption_come_through(void **state) {
  (void)state;
  for (int i = 0; i < 3; i++) {
    Case test = box_case((int[]){20, 9, 0}, "NNNF", i == 2 ? 1e3 : 0);
    NeapPoisson *poisson =
        neap_poisson_new(&test.problem, i == 1 ? NEAP_MULTIGRID_SOLVER : NEAP_FASTEST_SOLVER);
    assert_ok(poisson);
    const NeapGrid *grid = neap_poisson_grid(poisson);
    NeapTensor values = noise_on(&test, grid, 1, 0);
    assert_ok(neap_poisson_solve(poisson, &values, 0, &(int){0}));
    assert_true(neap_largest_magnitude(&values) == 0);
    *value_at(&test, grid, &values, 30) = 1;
    neap_cancel(true);
    if (i > 0) assert_fails_with(neap_poisson_solve(poisson, &values, 0, &(int){0}), "interrupted");
    neap_cancel(false);
    *value_at(&test, grid, &values, 39) = NAN;
    assert_true(isnan(neap_poisson_balance(poisson, &values)));
    assert_ok(neap_poisson_solve(poisson, &values, 0, &(int){0}));
    assert_true(isnan(neap_largest_magnitude(&values)));
    neap_release(&values);
    neap_poisson_free(poisson);
    free_case(&test);
  }
}

static void bad_problems_are_refused(void **state) {
  (void)state;
  size_t live = neap_memory_use().live;
  NeapCut cuts[] = {{.index = 3}, {.index = 3}};
  NeapPoissonProblem problem = {.dim = 2, .count = {4, 4}, .cuts = cuts, .cut_count = 2};
  assert_fails_with(neap_poisson_new(&problem, NEAP_DIRECT_SOLVER), "no solids");
  assert_fails_with(neap_poisson_new(&problem, NEAP_FASTEST_SOLVER), "unknown 3 is out of order");
  cuts[1].index = 16;
  assert_fails_with(neap_poisson_new(&problem, NEAP_FASTEST_SOLVER),
                    "unknown 16 is out of order or of range");
  cuts[0].open[1][1] = NAN;
  assert_fails_with(neap_poisson_new(&problem, NEAP_FASTEST_SOLVER),
                    "unknown 3 needs faces open from 0 to 1");
  assert_fails_with(
      neap_poisson_new(&(NeapPoissonProblem){.dim = 2, .count = {65521, 2}}, NEAP_DIRECT_SOLVER),
      "prime factor");
  problem.ends[1][0] = NEAP_WRAP;
  assert_fails_with(neap_poisson_new(&problem, NEAP_FASTEST_SOLVER), "only one end of y wraps");
  problem.count[0] = 0;
  assert_fails_with(neap_poisson_new(&problem, NEAP_FASTEST_SOLVER), "no unknowns along x");
  problem.shift = -1;
  assert_fails_with(neap_poisson_new(&problem, NEAP_FASTEST_SOLVER), "the shift");
  assert_int_equal(neap_memory_use().live, live);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_solver_solves_random_boxes),
      cmocka_unit_test(random_cuts_are_solved),
      cmocka_unit_test(long_and_prime_axes_are_solved_directly),
      cmocka_unit_test(a_parabola_keeps_its_digits),
      cmocka_unit_test(solids_cost_few_iterations),
      cmocka_unit_test(regions_match_a_flood_fill_and_are_balanced),
      cmocka_unit_test(the_number_of_threads_changes_no_bit),
      cmocka_unit_test(zero_nan_and_interruption_come_through),
      cmocka_unit_test(bad_problems_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
