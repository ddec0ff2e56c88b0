// The stages beyond advection and projection, on awkward grids with every kind of side, and with solids.
#include "core/reduce.h"
#include "core/threads.h"
#include "grid/calculus.h"
#include "grid/convect.h"
#include "grid/diffuse.h"
#include "grid/flow_map.h"
#include "grid/project.h"
#include "grid/resample.h"
#include "grid/rigid.h"
#include "grid/sides.h"
#include "grid/vorticity.h"
#include "grid_support.h"

// The tensors that a case makes, which are released together.
enum { MOST_MADE = 64 };
static NeapTensor made[MOST_MADE];
static int made_count;

static NeapTensor *fresh(void) {
  assert_true(made_count < MOST_MADE);
  return &made[made_count++];
}

static void release_made(void) {
  while (made_count) neap_release(&made[--made_count]);
}

// The field that a stage has made in the latest fresh tensor.
static NeapField result(const NeapGrid *grid, NeapFieldKind kind, bool ok) {
  assert_ok(ok);
  return (NeapField){grid, kind, &made[made_count - 1]};
}

static NeapField noise(const NeapGrid *grid, NeapFieldKind kind, uint64_t seed) {
  *fresh() = random_field(grid, kind, seed, 1);
  return result(grid, kind, true);
}

static const NeapTensor *vector(int count, float x, float y, float z) {
  NeapTensor *values = fresh();
  assert_ok(neap_from_floats(values, count == 1 ? (NeapShape){0} : NEAP_SHAPE(count), (float[]){x, y, z}));
  return values;
}

static float at(NeapField field, int component, Cell cell) {
  return *sample_at(field.grid, field.samples, component, cell);
}

// Absent speeds are given as NULL.
static const NeapTensor *speeds_of(const NeapSolids *solids) {
  NeapTensor *speeds = fresh();
  assert_ok(neap_shape_speeds(speeds, solids));
  return speeds->storage ? speeds : NULL;
}

static NeapField blended(NeapField velocity, const NeapSolids *solids, NeapBlend blend) {
  const NeapTensor *speeds = speeds_of(solids);
  NeapTensor *change = fresh();
  return result(velocity.grid, velocity.kind,
                neap_blend_solids(fresh(), change, velocity, solids, speeds, blend));
}

static NeapField diffused(NeapField field, const NeapSolids *solids, double alpha) {
  const NeapTensor *speeds = speeds_of(solids);
  NeapTensor *change = fresh();
  return result(field.grid, field.kind,
                neap_diffuse(fresh(), change, field, solids, speeds,
                             NEAP_NUMBER(alpha * field.grid->dx * field.grid->dx)));
}

static NeapField projected(NeapField velocity, const NeapSolids *solids) {
  velocity = blended(velocity, solids, NEAP_TO_MEAN);
  NeapPressing pressing = {.dt = 1, .speeds = speeds_of(solids)};
  NeapProjection out = {.push = fresh()};
  out.pressure = fresh();
  out.velocity = fresh();
  return result(velocity.grid, NEAP_FACE_VECTOR, neap_project(&out, velocity, solids, 1e-6, pressing));
}

static NeapField curl(NeapField velocity) {
  return result(velocity.grid, NEAP_EDGE_VECTOR, neap_field_curl(fresh(), velocity));
}

static void for_each_grid(void (*check)(const NeapGrid *grid, const NeapSolids *box)) {
  for (int isa = 0; test_use_isa(isa); isa++) {
    for (int number = isa; number < AWKWARD_COUNT * SIDE_SAMPLES; number += 3) {
      NeapGrid grid = mixed_grid(number);
      NeapSolids *box = neap_solids_new(&grid, NULL, 0, 1, NEAP_FASTEST_SOLVER);
      assert_ok(box);
      check(&grid, box);
      neap_solids_free(box);
      release_made();
    }
  }
}

// Whether a sample lies on a side, given a bit for each axis along which it is staggered.
static bool on_side(const NeapGrid *grid, Cell cell, unsigned staggered) {
  for (int axis = 0; axis < grid->dim; axis++)
    if (staggered >> axis & 1 && cell.at[axis] == 0 && !neap_is_periodic(grid, axis)) return true;
  return false;
}

static void assert_same_vorticity(NeapField a, NeapField b) {
  const NeapGrid *grid = a.grid;
  for (int c = 0; c < neap_components(grid, a.kind); c++) {
    FOR_CELLS(cell, grid) {
      if (!on_side(grid, cell, grid->dim == 2 ? 3 : 7 & ~(1U << c)))
        assert_below(fabsf(at(a, c, cell) - at(b, c, cell)) * grid->dx, 1e-4);
    }
  }
}

static void check_calculus(const NeapGrid *grid, const NeapSolids *box) {
  NeapField velocity = noise(grid, NEAP_FACE_VECTOR, 1), scalar = noise(grid, NEAP_CELL_SCALAR, 2);
  NeapField pushed = result(grid, NEAP_FACE_VECTOR, neap_add_gradient(fresh(), velocity, scalar, grid->dx));
  assert_same_vorticity(curl(pushed), curl(velocity));
  NeapField divergence = result(grid, NEAP_CELL_SCALAR, neap_divergence(fresh(), velocity));
  assert_below(fabs(largest_sample(divergence) * grid->dx - plain_divergence(grid, velocity.samples)), 1e-5);

  NeapField base = projected(noise(grid, NEAP_FACE_VECTOR, 3), box), wanted = curl(velocity);
  NeapStream *stream =
      neap_stream_new(grid, grid->cells[1] % 2 ? NEAP_FASTEST_SOLVER : NEAP_MULTIGRID_SOLVER);
  assert_ok(stream);
  NeapField matched =
      result(grid, NEAP_FACE_VECTOR, neap_match_vorticity(fresh(), &(int){0}, base, wanted, stream, 1e-6));
  assert_below(plain_divergence(grid, matched.samples), 2e-5);
  assert_same_vorticity(curl(matched), wanted);
  neap_stream_free(stream);
}

static void gradients_have_no_curl_and_vorticity_gives_back_a_velocity(void **state) {
  (void)state;
  for_each_grid(check_calculus);
}

static NeapField with_moving_sides(NeapField velocity) {
  const NeapTensor *values[6] = {0};
  for (int side = 0; side < 2 * velocity.grid->dim; side++)
    values[side] = vector(velocity.grid->dim, 1.0F + (float)side, -2, 0.5F);
  return result(velocity.grid, NEAP_FACE_VECTOR, neap_impose(fresh(), velocity, values, 0));
}

static void check_diffusion(const NeapGrid *grid, const NeapSolids *box) {
  static const double ALPHAS[] = {0.01, 1, 300};
  NeapField fields[] = {noise(grid, NEAP_CELL_SCALAR, 1),
                        with_moving_sides(noise(grid, NEAP_FACE_VECTOR, 2))};
  for (int i = 0; i < 6; i++) {
    NeapField before = fields[i % 2];
    double alpha = ALPHAS[i / 2];
    NeapField after = diffused(before, box, alpha);
    for (int c = 0; c < neap_components(grid, before.kind); c++) {
      FOR_CELLS(cell, grid) {
        double laplacian = 0, change = at(after, c, cell) - at(before, c, cell);
        for (int side = 0; side < 2 * grid->dim; side++)
          laplacian += at(after, c, moved(cell, side / 2, side % 2 * 2 - 1)) - at(after, c, cell);
        bool held = on_side(grid, cell, (unsigned)(i % 2) << c);
        assert_below(held ? fabs(change) : fabs(change / alpha - laplacian),
                     held ? 0 : 0.05 / fmax(alpha, 1));
        for (int axis = 0; axis < grid->dim && i % 2 && !held; axis++) {
          NeapSide kind = grid->sides[axis][0];
          if (axis == c || cell.at[axis] > 0 || (kind != NEAP_WALL && kind != NEAP_INFLOW)) continue;
          double wall = (at(after, c, cell) + at(after, c, moved(cell, axis, -1))) / 2;
          assert_below(fabs(wall - (double[]){1 + 2 * axis, -2, 0.5}[c]), 1e-5);
        }
      }
    }
  }
}

static void diffusion_solves_its_equation_and_keeps_the_walls_speed(void **state) {
  (void)state;
  for_each_grid(check_diffusion);
}

static double wrapped_at(NeapField field, int component, Cell cell) {
  for (int axis = 0; axis < 3; axis++)
    cell.at[axis] = (cell.at[axis] + 4 * field.grid->cells[axis]) % field.grid->cells[axis];
  return at(field, component, cell);
}

// Through the low side of a face's volume: the speed times the parabola that is biased upwind.
static double upwind_flux(NeapField carried, NeapField velocity, int component, Cell cell, int axis) {
  double speed =
      (wrapped_at(velocity, axis, cell) + wrapped_at(velocity, axis, moved(cell, component, -1))) / 2;
  int ahead = speed > 0 ? 1 : -1;
  Cell upwind = speed > 0 ? moved(cell, axis, -1) : cell;
  return speed *
         (5 * wrapped_at(carried, component, upwind) +
          2 * wrapped_at(carried, component, moved(upwind, axis, ahead)) -
          wrapped_at(carried, component, moved(upwind, axis, -ahead))) /
         6;
}

static NeapGrid periodic(const NeapGrid *grid) {
  NeapGrid torus = *grid;
  for (int side = 0; side < 2 * grid->dim; side++) torus.sides[side / 2][side % 2] = NEAP_PERIODIC;
  return torus;
}

static void check_convection(const NeapGrid *grid, const NeapSolids *box) {
  (void)box;
  NeapField stream = result(grid, NEAP_FACE_VECTOR, neap_zeros(fresh(), NEAP_SHAPE(grid->dim, grid->size)));
  NeapField any = noise(grid, NEAP_FACE_VECTOR, 1);
  assert_same_bits(
      result(grid, any.kind, neap_convect(fresh(), stream, any, stream, 1, NEAP_NUMBER(0), false)).samples,
      stream.samples);

  NeapGrid torus = periodic(grid);
  NeapField carried = noise(&torus, NEAP_FACE_VECTOR, 1), velocity = noise(&torus, NEAP_FACE_VECTOR, 2);
  NeapField after =
      result(&torus, NEAP_FACE_VECTOR,
             neap_convect(fresh(), carried, carried, velocity, grid->dx, NEAP_NUMBER(0), false));
  for (int c = 0; c < grid->dim; c++) {
    FOR_CELLS(cell, grid) {
      double expected = at(carried, c, cell);
      for (int axis = 0; axis < grid->dim; axis++)
        expected += upwind_flux(carried, velocity, c, cell, axis) -
                    upwind_flux(carried, velocity, c, moved(cell, axis, 1), axis);
      assert_below(fabs(at(after, c, cell) - expected), 2e-5);
    }
  }
}

static void convection_is_the_third_order_upwind_flux(void **state) {
  (void)state;
  for_each_grid(check_convection);
}

static NeapFieldKind origin_kind(const NeapGrid *grid) {
  return grid->dim == 2 ? NEAP_EDGE_VECTOR : NEAP_FACE_VECTOR;
}

// Whole cells of a uniform stream, in two legs.
static void check_shift(const NeapGrid *any, const NeapSolids *box) {
  (void)box;
  NeapGrid torus = periodic(any), *grid = &torus;
  static const int SHIFT[] = {3, -1, 2};
  NeapField stream = noise(grid, NEAP_FACE_VECTOR, 1), origin = noise(grid, origin_kind(grid), 2);
  for (int c = 0; c < 3; c++)
    for (int64_t i = 0; i < grid->size && c < grid->dim; i++)
      stream.samples->floats[c * grid->size + i] = (float)SHIFT[c];
  NeapField leg = result(grid, NEAP_FLOW_MAP, neap_march(fresh(), (NeapField){0}, stream, -grid->dx));
  NeapField marched = result(grid, NEAP_FLOW_MAP, neap_march(fresh(), leg, stream, -grid->dx));
  NeapField composed = result(grid, NEAP_FLOW_MAP, neap_compose(fresh(), leg, leg));
  assert_below(largest_difference(marched.samples, composed.samples), 1e-5);
  NeapField pulled = result(grid, origin.kind, neap_pull(fresh(), origin, composed));
  NeapField limited = result(grid, origin.kind, neap_limit(fresh(), pulled, origin));
  for (int c = 0; c < neap_components(grid, origin.kind); c++) {
    FOR_CELLS(cell, grid) {
      Cell from = cell;
      for (int axis = 0; axis < 3; axis++)
        from.at[axis] = (from.at[axis] - 2 * SHIFT[axis]) % grid->cells[axis];
      assert_below(fabs(at(pulled, c, cell) - wrapped_at(origin, c, from)), 2e-4);
      double low = at(origin, c, cell), high = low;
      for (int side = 0; side < 2 * grid->dim; side++) {
        double neighbour = wrapped_at(origin, c, moved(cell, side / 2, side % 2 * 2 - 1));
        low = fmin(low, neighbour), high = fmax(high, neighbour);
      }
      assert_true(at(limited, c, cell) == fmin(fmax(at(pulled, c, cell), low), high));
    }
  }
  // What a flow does to its own circulation, beyond carrying it, is a gradient.
  if (grid->dim == 3)
    assert_same_vorticity(
        curl(result(grid, origin.kind, neap_stretch(fresh(), origin, origin, origin, grid->dx))),
        curl(origin));
}

static void flow_maps_follow_a_stream_round_the_box(void **state) {
  (void)state;
  for_each_grid(check_shift);
}

static double plain_lack(NeapField field, int component, Cell cell, int axis, int step, double allowed) {
  double own = wrapped_at(field, component, cell),
         ahead = wrapped_at(field, component, moved(cell, axis, step)),
         behind = wrapped_at(field, component, moved(cell, axis, -step)), sign = copysign(1, ahead);
  double depth = fmin(-sign * own, fabs(ahead) + fmin(sign * own, sign * behind));
  return sign * fmax(depth - allowed, 0);
}

static void check_undershoots(const NeapGrid *any, const NeapSolids *box) {
  (void)box;
  const double allowed = 0.05;
  NeapGrid torus = periodic(any), *grid = &torus;
  NeapField before = noise(grid, NEAP_EDGE_VECTOR, 1);
  NeapField after = result(grid, before.kind, neap_fill_undershoots(fresh(), before, allowed));
  for (int c = 0; c < neap_components(grid, before.kind); c++) {
    double total = 0;
    FOR_CELLS(cell, grid) {
      double gain = at(after, c, cell) - at(before, c, cell), expected = 0;
      for (int side = 0; side < 2 * grid->dim; side++) {
        int axis = side / 2, step = side % 2 * 2 - 1;
        expected += plain_lack(before, c, cell, axis, step, allowed) -
                    plain_lack(before, c, moved(cell, axis, step), axis, -step, allowed);
      }
      assert_below(fabs(gain - expected / 2), 1e-6);
      total += gain;
    }
    assert_below(fabs(total), 1e-4);
  }
  assert_true(largest_sample(after) <= largest_sample(before));
}

static void filling_undershoots_keeps_sums_and_raises_no_peak(void **state) {
  (void)state;
  for_each_grid(check_undershoots);
}

// Under AddressSanitizer this shows that no map, however wild, leads outside the field.
static void check_wild_maps(const NeapGrid *grid, const NeapSolids *box) {
  (void)box;
  static const float WILD[] = {NAN, INFINITY, -3e38F, 1e9F, 0.7F, -2, -40};
  NeapField velocity = noise(grid, NEAP_FACE_VECTOR, 1), origin = noise(grid, origin_kind(grid), 2);
  NeapField map = result(grid, NEAP_FLOW_MAP, neap_march(fresh(), (NeapField){0}, velocity, 1e6));
  assert_true(neap_find_nonfinite(map.samples) < 0);
  for (int64_t i = 0; i < neap_count(map.samples); i++) map.samples->floats[i] = WILD[i / 3 % 7];
  NeapField pulled = result(grid, origin.kind, neap_pull(fresh(), origin, map));
  if (grid->dim == 2) assert_below(largest_sample(pulled), 2 * largest_sample(origin));
  assert_ok(neap_compose(fresh(), map, map) && neap_march(fresh(), map, velocity, 1));
}

static void wild_maps_stay_in_the_field(void **state) {
  (void)state;
  for_each_grid(check_wild_maps);
}

static void check_resampling(const NeapGrid *grid, const NeapSolids *box) {
  (void)box;
  NeapGrid fine = *grid;
  for (int axis = 0; axis < grid->dim; axis++) fine.cells[axis] *= 2;
  fine.dx /= 2;
  NeapSolids *fine_box =
      neap_grid_init(&fine) ? neap_solids_new(&fine, NULL, 0, 1, NEAP_FASTEST_SOLVER) : NULL;
  assert_ok(fine_box);
  NeapField velocity = projected(noise(&fine, NEAP_FACE_VECTOR, 1), fine_box),
            scalar = noise(&fine, NEAP_CELL_SCALAR, 2);
  assert_below(
      plain_divergence(grid, result(grid, velocity.kind, neap_resample(fresh(), velocity, grid)).samples),
      2e-5);
  NeapField coarse = result(grid, scalar.kind, neap_resample(fresh(), scalar, grid));
  double excess = 0;
  FOR_CELLS(cell, &fine) excess += at(scalar, 0, cell);
  FOR_CELLS(cell, grid) excess -= at(coarse, 0, cell) * (double)(1 << grid->dim);
  assert_below(fabs(excess), 1e-4);
  assert_below(largest_sample(result(&fine, scalar.kind, neap_resample(fresh(), coarse, &fine))),
               largest_sample(coarse));
  neap_solids_free(fine_box);
}

static void coarsening_keeps_totals_and_adds_no_divergence(void **state) {
  (void)state;
  for_each_grid(check_resampling);
}

// A ball that moves through the box's low corner, or across its middle.
static NeapSolids *moving_ball(const NeapGrid *grid, float place, float radius) {
  NeapGeometry *shapes[3];
  float dx = (float)grid->dx;
  for (int i = 0; i < 3; i++) {
    const NeapTensor *center = vector(grid->dim, place * (float)grid->cells[0] * dx + 0.01F * (float)i,
                                      place * (float)grid->cells[1] * dx, place * (float)grid->cells[2] * dx);
    shapes[i] = neap_geometry_primitive("test", NEAP_SPHERE,
                                        (const NeapTensor *[]){center, vector(1, radius * dx, 0, 0)}, 2);
  }
  NeapSolids *solids =
      neap_solids_new(grid, &(NeapSolid){shapes[0], shapes[1], shapes[2]}, 1, 0.02, NEAP_FASTEST_SOLVER);
  for (int i = 0; i < 3; i++) neap_geometry_free(shapes[i]);
  assert_ok(solids);
  return solids;
}

// Every stage that meets solids, and a few that do not. Returns the last velocity.
static NeapField stir(const NeapGrid *grid, const NeapSolids *solids) {
  NeapField velocity = noise(grid, NEAP_FACE_VECTOR, 1);
  NeapField own = blended(velocity, solids, NEAP_TO_OWN);
  velocity = result(grid, velocity.kind,
                    neap_convect(fresh(), own, own, velocity, 0.1 * grid->dx, NEAP_NUMBER(0), false));
  NeapField map = result(grid, NEAP_FLOW_MAP, neap_march(fresh(), (NeapField){0}, velocity, 0.3 * grid->dx));
  NeapField origin = grid->dim == 2
                         ? curl(velocity)
                         : result(grid, own.kind, neap_stretch(fresh(), own, own, velocity, 0.1 * grid->dx));
  NeapField vorticity = result(grid, origin.kind, neap_pull(fresh(), origin, map));
  if (grid->dim == 3) vorticity = curl(vorticity);
  vorticity = result(grid, vorticity.kind, neap_fill_undershoots(fresh(), vorticity, 0));
  NeapField spin = result(grid, velocity.kind, neap_confinement(fresh(), vorticity, 0.01));
  velocity = result(grid, velocity.kind,
                    neap_combine(fresh(), (const NeapTensor *[]){velocity.samples, spin.samples},
                                 (NeapNumber[]){{1, NULL}, {1, NULL}}, 2));
  return projected(diffused(blended(velocity, solids, NEAP_TO_HELD), solids, 1), solids);
}

static void solids_anywhere_move_their_inside_and_leave_no_divergence(void **state) {
  (void)state;
  for (int number = 0; number < AWKWARD_COUNT * SIDE_SAMPLES; number++) {
    NeapGrid grid = mixed_grid(number);
    // With no inflow side there is always a solution.
    for (int side = 0; side < 2 * grid.dim; side++)
      if (grid.sides[side / 2][side % 2] == NEAP_INFLOW) grid.sides[side / 2][side % 2] = NEAP_WALL;
    NeapSolids *solids = moving_ball(&grid, number % 2 ? 0.03F : 0.5F, 2.3F);
    NeapField velocity = stir(&grid, solids),
              cover = result(&grid, NEAP_CELL_SCALAR, neap_solids_cover(fresh(), solids));
    assert_true(neap_find_nonfinite(velocity.samples) < 0);
    Cell centre = {{grid.cells[0] / 2, grid.cells[1] / 2, grid.cells[2] / 2}};
    if (number % 2 == 0) {
      assert_true(at(cover, 0, centre) == 1);
      assert_below(fabsf(at(velocity, 0, centre) - 1) + fabsf(at(velocity, 1, centre)), 1e-4);
    }
    if (number % 2 == 0 && grid.cells[0] > 8 && grid.cells[1] > 8 && grid.cells[2] != 2)
      assert_below(plain_divergence(&grid, velocity.samples), 1e-4);
    neap_solids_free(solids);
    release_made();
  }
}

static void threads_change_no_bit_and_instruction_sets_little(void **state) {
  (void)state;
  int threads = neap_threads();
  for (int dim = 2; dim <= 3; dim++) {
    NeapGrid grid = dim == 2 ? test_grid(301, 190, 0, 002) : test_grid(45, 40, 37, 002);
    grid.sides[1][0] = grid.sides[1][1] = NEAP_PERIODIC;
    NeapTensor first = {0};
    for (int run = 0; test_use_isa(run < 2 ? 0 : run - 1); run++) {
      neap_set_threads(run == 0 ? 1 : 5);
      NeapSolids *solids = moving_ball(&grid, 0.1F, 7);
      NeapField velocity = stir(&grid, solids);
      if (run == 0) first = neap_share(velocity.samples);
      if (run == 1) assert_same_bits(&first, velocity.samples);
      assert_below(largest_difference(&first, velocity.samples), 5e-3);
      neap_solids_free(solids);
      release_made();
    }
    neap_release(&first);
  }
  neap_set_threads(threads);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(gradients_have_no_curl_and_vorticity_gives_back_a_velocity),
      cmocka_unit_test(diffusion_solves_its_equation_and_keeps_the_walls_speed),
      cmocka_unit_test(convection_is_the_third_order_upwind_flux),
      cmocka_unit_test(flow_maps_follow_a_stream_round_the_box),
      cmocka_unit_test(filling_undershoots_keeps_sums_and_raises_no_peak),
      cmocka_unit_test(wild_maps_stay_in_the_field),
      cmocka_unit_test(coarsening_keeps_totals_and_adds_no_divergence),
      cmocka_unit_test(solids_anywhere_move_their_inside_and_leave_no_divergence),
      cmocka_unit_test(threads_change_no_bit_and_instruction_sets_little),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
