// Advection, sources and buoyancy, against plain references that use no ghost.
#include "core/reduce.h"
#include "grid/advect.h"
#include "grid/sources.h"
#include "grid_support.h"

// One component of a field.
typedef struct {
  NeapField field;
  int component;
} Part;

// Whether its samples lie between cells along an axis.
static bool is_normal(Part part, int axis) {
  if (part.field.kind == NEAP_EDGE_VECTOR)
    return axis < part.field.grid->dim && (part.field.grid->dim == 2 || part.component != axis);
  return part.field.kind == NEAP_FACE_VECTOR && part.component == axis;
}

static bool clears(Part part, NeapSide side) {
  return part.field.kind == NEAP_CELL_SCALAR && (side == NEAP_OPEN || side == NEAP_INFLOW);
}

// A sample, in the box or one cell beyond it. Closed sides are at rest.
static double plain_sample(Part part, Cell cell) {
  const NeapGrid *grid = part.field.grid;
  bool is_velocity = part.field.kind == NEAP_FACE_VECTOR;
  double sign = 1;
  for (int axis = 0; axis < grid->dim; axis++) {
    int end = cell.at[axis] > 0, cells = grid->cells[axis];
    if (cell.at[axis] >= (is_normal(part, axis) ? 1 : 0) && cell.at[axis] < cells) continue;
    NeapSide side = grid->sides[axis][end];
    if (side == NEAP_PERIODIC) {
      cell.at[axis] = (cell.at[axis] + cells) % cells;
    } else if (is_normal(part, axis)) {
      if (is_velocity && side != NEAP_OPEN) return 0;
    } else {
      sign *= clears(part, side) ? 0 : is_velocity && (side == NEAP_WALL || side == NEAP_INFLOW) ? -1 : 1;
      cell.at[axis] = end ? cells - 1 : 0;
    }
  }
  return sign * *sample_at(grid, part.field.samples, part.component, cell);
}

static double wrapped(Part part, int axis, double position) {
  double low = is_normal(part, axis) ? 0 : -1, cells = part.field.grid->cells[axis];
  return neap_is_periodic(part.field.grid, axis) ? position - cells * floor((position - low) / cells)
                                                 : position;
}

typedef struct {
  double value, lowest, highest, deviation;
} Interpolated;

// At a position in the part's own indices, which is first brought to the sides or the ghosts.
static Interpolated plain_interpolate(Part part, const double position[3]) {
  const NeapGrid *grid = part.field.grid;
  Interpolated result = {0, INFINITY, -INFINITY, 0};
  double values[8], weights[8];
  for (int corner = 0; corner < 1 << grid->dim; corner++) {
    Cell cell = {{0}};
    double weight = 1;
    for (int axis = 0; axis < grid->dim && axis < 3; axis++) {
      double x =
          fmin(fmax(wrapped(part, axis, position[axis]), is_normal(part, axis) ? 0 : -1), grid->cells[axis]);
      cell.at[axis] = (int)fmin(floor(x), grid->cells[axis] - 1) + (corner >> axis & 1);
      weight *= 1 - fabs(x - cell.at[axis]);
    }
    double value = plain_sample(part, cell);
    values[corner] = value, weights[corner] = weight;
    result = (Interpolated){result.value + weight * value, fmin(result.lowest, value),
                            fmax(result.highest, value), 0};
  }
  for (int corner = 0; corner < 1 << grid->dim; corner++)
    result.deviation += weights[corner] * fabs(values[corner] - result.value);
  return result;
}

static void plain_trace(double end[3], Part part, Cell cell, NeapField velocity, double dt) {
  for (int axis = 0; axis < velocity.grid->dim; axis++) {
    Part along = {velocity, axis};
    double position[3];
    for (int a = 0; a < 3; a++)
      position[a] = cell.at[a] - 0.5 * is_normal(part, a) + 0.5 * is_normal(along, a);
    end[axis] = cell.at[axis] + plain_interpolate(along, position).value * dt / velocity.grid->dx;
  }
}

static double plain_correction(Part part, Part prediction, Cell cell, NeapField velocity, double dt) {
  const NeapGrid *grid = velocity.grid;
  double end[3] = {0}, overshoot = 0;
  plain_trace(end, part, cell, velocity, dt);
  for (int axis = 0; axis < grid->dim; axis++) {
    bool normal = is_normal(part, axis);
    const NeapSide *sides = grid->sides[axis];
    if (sides[0] == NEAP_PERIODIC) continue;
    double low = normal || sides[0] == NEAP_OPEN || clears(part, sides[0]) ? 0 : -1;
    double high = grid->cells[axis] - (!normal && (sides[1] == NEAP_OPEN || clears(part, sides[1])));
    double reached = fmin(fmax(end[axis], low), high);
    overshoot += fabs(end[axis] - reached);
    end[axis] = reached;
  }
  return fmax(1 - 16 * overshoot, 0) * (plain_sample(part, cell) - plain_interpolate(prediction, end).value) /
         2;
}

static double plain_limit(double value, Interpolated from, NeapFieldKind kind) {
  double limit = kind == NEAP_CELL_SCALAR ? from.deviation / 2 : from.deviation;
  return fmin(fmax(value, from.value - limit), from.value + limit);
}

// Checks every sample of both schemes, and that the results' ghosts are what the sides ask for.
static void check_advection(NeapField field, NeapField velocity, double dt) {
  const NeapGrid *grid = field.grid;
  NeapTensor first = {0}, second = {0};
  assert_ok(neap_advect(&first, field, velocity, dt, NEAP_SEMI_LAGRANGIAN));
  assert_ok(neap_advect(&second, field, velocity, dt, NEAP_MACCORMACK));
  for (int c = 0; c < neap_components(grid, field.kind); c++) {
    Part part = {field, c}, prediction = {{grid, field.kind, &first}, c},
         result = {{grid, field.kind, &second}, c};
    NeapGrid faces = *grid;
    for (int axis = 0; axis < grid->dim; axis++) faces.cells[axis] += is_normal(part, axis);
    FOR_CELLS(cell, &faces) {
      double end[3] = {0};
      plain_trace(end, part, cell, velocity, -dt);
      Interpolated from = plain_interpolate(part, end);
      double expected =
          plain_limit(from.value + plain_correction(part, prediction, cell, velocity, dt), from, field.kind);
      if (field.kind == NEAP_CELL_SCALAR)
        assert_true(expected > from.lowest - 1e-9 && expected < from.highest + 1e-9);
      assert_below(fabs(*sample_at(grid, &first, c, cell) - from.value), 2e-5);
      assert_below(fabs(*sample_at(grid, &second, c, cell) - expected), 5e-4);
      for (int side = 0; side < 2 * grid->dim; side++) {
        Cell next = moved(cell, side / 2, side % 2 * 2 - 1);
        if (!is_normal(part, side / 2))
          assert_true(*sample_at(grid, &second, c, next) == plain_sample(result, next));
      }
    }
  }
  neap_release(&first);
  neap_release(&second);
}

static void advection_matches_the_plain_reference(void **state) {
  (void)state;
  for (int isa = 0; test_use_isa(isa); isa++) {
    for (int number = isa; number < AWKWARD_COUNT * SIDE_SAMPLES; number += 3) {
      NeapGrid grid = mixed_grid(number);
      NeapTensor samples[NEAP_FLOW_MAP];
      NeapField fields[NEAP_FLOW_MAP];
      for (NeapFieldKind kind = 0; kind < NEAP_FLOW_MAP; kind++) {
        samples[kind] = random_field(&grid, kind, (uint64_t)number * 3 + kind, 1);
        fields[kind] = (NeapField){&grid, kind, &samples[kind]};
      }
      double dt = grid.dx * (number % 2 ? 0.4 : 3);
      for (int kind = 0; kind < NEAP_FLOW_MAP; kind++)
        check_advection(fields[kind], fields[NEAP_FACE_VECTOR], dt);
      check_advection(fields[NEAP_CELL_SCALAR], fields[NEAP_CELL_VECTOR], dt);
      for (int kind = 0; kind < NEAP_FLOW_MAP; kind++) neap_release(&samples[kind]);
    }
  }
}

// Under AddressSanitizer this also shows that nothing outside the field is read.
static void no_velocity_makes_a_new_extremum(void **state) {
  (void)state;
  static const float WILD[] = {NAN, INFINITY, -INFINITY, 3e38F, -3e38F, 1e9F, -1e9F, 0.7F, -2};
  for (int isa = 0; test_use_isa(isa); isa++) {
    for (int number = 0; number < AWKWARD_COUNT * SIDE_SAMPLES; number++) {
      NeapGrid grid = mixed_grid(number);
      NeapFieldKind kind = number / 3 % 2 ? NEAP_CELL_SCALAR : NEAP_FACE_VECTOR;
      NeapTensor samples = random_field(&grid, kind, 5, 1),
                 velocity = random_field(&grid, NEAP_FACE_VECTOR, 6, 1), out = {0};
      for (int64_t i = 0; i < neap_count(&velocity); i++)
        velocity.floats[i] = WILD[(number + i / (1 + number % 50)) % 9];
      assert_ok(neap_advect(&out, (NeapField){&grid, kind, &samples},
                            (NeapField){&grid, NEAP_FACE_VECTOR, &velocity}, 1, NEAP_MACCORMACK));
      assert_below(neap_largest_magnitude(&out), neap_largest_magnitude(&samples) * (1 + 1e-6));
      neap_release(&samples);
      neap_release(&velocity);
      neap_release(&out);
    }
  }
}

static void buoyancy_takes_the_mean_of_the_cells_at_a_face(void **state) {
  (void)state;
  for (int isa = 0; test_use_isa(isa); isa++) {
    for (int number = 0; number < AWKWARD_COUNT * SIDE_SAMPLES; number++) {
      NeapGrid grid = mixed_grid(number);
      NeapTensor velocity = random_field(&grid, NEAP_FACE_VECTOR, 7, 1),
                 smoke = random_field(&grid, NEAP_CELL_SCALAR, 8, 1);
      NeapTensor acceleration = test_normal(NEAP_SHAPE(grid.dim), 9), out = {0};
      assert_ok(neap_add_buoyancy(&out, (NeapField){&grid, NEAP_FACE_VECTOR, &velocity},
                                  (NeapField){&grid, NEAP_CELL_SCALAR, &smoke}, &acceleration, 0.25));
      for (int side = 0; side < 2 * grid.dim; side++) {
        int axis = side / 2, end = side % 2;
        FOR_CELLS(cell, &grid) {
          Cell face = moved(cell, axis, end), other = moved(cell, axis, 2 * end - 1);
          if (neap_is_periodic(&grid, axis))
            other.at[axis] = (other.at[axis] + grid.cells[axis]) % grid.cells[axis];
          bool on_side = other.at[axis] < 0 || other.at[axis] == grid.cells[axis];
          double mean =
              (*sample_at(&grid, &smoke, 0, cell) + *sample_at(&grid, &smoke, 0, on_side ? cell : other)) / 2;
          double expected =
              *sample_at(&grid, &velocity, axis, face) + 0.25 * mean * acceleration.floats[axis];
          if (on_side && grid.sides[axis][end] != NEAP_OPEN) expected = 0;
          assert_below(fabs(*sample_at(&grid, &out, axis, face) - expected), 1e-5);
        }
      }
      neap_release(&velocity);
      neap_release(&smoke);
      neap_release(&acceleration);
      neap_release(&out);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(advection_matches_the_plain_reference),
      cmocka_unit_test(no_velocity_makes_a_new_extremum),
      cmocka_unit_test(buoyancy_takes_the_mean_of_the_cells_at_a_face),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
