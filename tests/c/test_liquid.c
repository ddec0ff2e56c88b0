// Particles in cells, a liquid's substep, and its surface.
#include <math.h>

#include "core/memory.h"
#include "core/random.h"
#include "core/threads.h"
#include "liquid/contour.h"
#include "liquid/features.h"
#include "particles/rows.h"
#include "render/objects.h"
#include "support.h"

static NeapTensor scattered(int64_t count, int dim, float side) {
  NeapTensor position = {0};
  NeapRandom stream = neap_random_stream(3);
  assert_ok(neap_random_uniform(&position, &stream, NEAP_SHAPE(count, dim)));
  for (int64_t i = 0; i < count * dim; i++) position.floats[i] *= side;
  return position;
}

static void near_ranges_hold_every_neighbour(void **state) {
  (void)state;
  for (int dim = 2; dim <= 3; dim++) {
    NeapTensor position = scattered(400, dim, 1), sorted = {0};
    NeapCellList list = {0};
    assert_ok(neap_cell_list_init(&list, (NeapBins){dim, {5, 4, 5}, 0.2}, &position));
    assert_ok(neap_sort_column(&sorted, &position, &list));
    for (int64_t a = 0; a < 400; a++) {
      NeapInterval ranges[9];
      int count = neap_near_ranges(ranges, &list, sorted.floats + a * dim);
      for (int64_t b = 0; b < 400; b++) {
        double squared = 0;
        int found = 0;
        for (int axis = 0; axis < dim; axis++)
          squared += pow(sorted.floats[a * dim + axis] - sorted.floats[b * dim + axis], 2);
        for (int i = 0; i < count; i++) found += b >= ranges[i].begin && b < ranges[i].end;
        assert_true(found == 1 || (found == 0 && squared > 0.04));
      }
    }
    neap_cell_list_release(&list);
    neap_release(&position), neap_release(&sorted);
  }
}

// The particles are all over the box, or rise through it and only now and then change places.
static void the_sort_is_stable_on_any_threads(void **state) {
  (void)state;
  enum { COUNT = 100001 };
  int usual = neap_threads();
  for (int kind = 0; kind < 6; kind++) {
    NeapTensor position = scattered(COUNT, 2, 1);
    for (int64_t i = 0; kind % 2 && i < COUNT; i++)
      position.floats[2 * i + 1] = 0.03F * position.floats[2 * i + 1] + 0.97F * (float)i / COUNT;
    NeapCellList list = {0};
    neap_set_threads((int[]){1, 2, 5}[kind / 2]);
    assert_ok(neap_cell_list_init(&list, (NeapBins){2, {64, 64}, 1.0 / 64}, &position));
    assert_true(list.starts[0] == 0 && list.starts[64L * 64] == COUNT);
    for (int cell = 0; cell < 64 * 64; cell++)
      for (int32_t i = list.starts[cell]; i < list.starts[cell + 1]; i++) {
        const float *at = position.floats + 2L * list.order[i];
        assert_int_equal((int)(at[0] * 64) + 64 * (int)(at[1] * 64), cell);
        assert_true(i == list.starts[cell] || list.order[i - 1] < list.order[i]);
      }
    neap_cell_list_release(&list);
    neap_release(&position);
  }
  neap_set_threads(usual);
}

// A dense random cloud in a box's corner, beside a ball. Gives the new velocity.
static NeapTensor substep(int dim, bool is_affine) {
  enum { COUNT = 6000 };
  NeapTank tank = {.grid = {.dim = dim, .cells = {19, 14, dim == 3 ? 11 : 1}, .dx = 0.1},
                   .per_axis = 2,
                   .up = 1,
                   .up_sign = 1};
  NeapTensor centre = {0}, radius = {0}, cloud = scattered(COUNT, dim, 0.9F), position = {0}, id = {0},
             out[7] = {0};
  NeapTensor velocity = test_normal(NEAP_SHAPE(COUNT, dim), 1),
             affine = test_normal(NEAP_SHAPE(COUNT, dim * dim), 2);
  assert_ok(neap_full(&centre, NEAP_SHAPE(dim), 1.05F) && neap_full(&radius, (NeapShape){0}, 0.2F));
  NeapGeometry *ball =
      neap_geometry_primitive("test", NEAP_SPHERE, (const NeapTensor *[]){&centre, &radius}, 2);
  NeapCellList list = {0};
  NeapFlow flow = {0};
  assert_ok(neap_grid_init(&tank.grid) && neap_tank_init(&tank, ball, NULL) &&
            neap_count_from(&id, 1, COUNT));
  assert_ok(neap_cell_list_init(&list, (NeapBins){dim, {19, 14, 11}, 0.1}, &cloud) &&
            neap_sort_column(&position, &cloud, &list));
  NeapParticles particles = {&position, &velocity, is_affine ? &affine : NULL};
  assert_ok(neap_flow_init(&flow, &tank, &list, particles, pow(9, dim) / COUNT));
  assert_ok(neap_flow_level_set(&out[3], &flow));
  int iterations;
  double residual;
  neap_flow_accelerate(&flow, (double[]){0, -10, 0}, 1e-3, 0.02);
  assert_ok(neap_flow_project(&flow, 1e-5, &iterations, &residual));
  assert_ok(neap_flow_survey((NeapFindings){&out[4], &out[5], &out[6], NULL}, &flow,
                             (NeapSurvey){&position, &id, 1, 0}));
  assert_true(iterations > 0 && residual <= 1e-5 && neap_count(&out[4]) > 0);
  assert_ok(neap_flow_correct(&flow, 0.5));
  assert_ok(neap_flow_carry((NeapTensor *[]){&out[0], &out[1], &out[2]}, &flow, particles,
                            (NeapCarrying){0.02, {0, -10, 0}, 0.5}));
  assert_ok(neap_tank_collide(&tank, &out[0], &out[1], &position));
  NeapTensor result = neap_share(&out[1]),
             *all[] = {&centre, &radius, &cloud, &position, &id, &velocity, &affine};
  for (int i = 0; i < 7; i++) neap_release(all[i]), neap_release(&out[i]);
  neap_flow_release(&flow), neap_cell_list_release(&list), neap_tank_release(&tank), neap_geometry_free(ball);
  return result;
}

static void a_substep_agrees_across_instruction_sets_and_frees_all(void **state) {
  (void)state;
  size_t live = neap_memory_use().live;
  for (int kind = 0; kind < 4; kind++) {
    NeapTensor expected = substep(2 + kind % 2, kind / 2);
    for (int isa = 0; test_use_isa(isa); isa++) {
      NeapTensor actual = substep(2 + kind % 2, kind / 2);
      assert_true(test_relative_error(&actual, &expected) < 1e-3);
      neap_release(&actual);
    }
    neap_release(&expected);
  }
  assert_int_equal(neap_memory_use().live, live);
}

// By the divergence theorem, which holds about any point only if the mesh is closed.
static double volume_of(const NeapTensor *vertices, const NeapTensor *triangles, double shift) {
  double sum = 0;
  for (const int64_t *corners = triangles->integers; corners < triangles->integers + neap_count(triangles);
       corners += 3)
    for (int i = 0; i < 3; i++) {
      const float *a = vertices->floats + 3 * corners[0], *b = vertices->floats + 3 * corners[1],
                  *c = vertices->floats + 3 * corners[2];
      int u = (i + 1) % 3, v = (i + 2) % 3;
      sum += (a[i] + shift) * ((b[u] - a[u]) * (c[v] - a[v]) - (b[v] - a[v]) * (c[u] - a[u])) / 6;
    }
  return sum;
}

static void a_contour_is_closed_and_holds_the_volume(void **state) {
  (void)state;
  for (int is_noise = 0; is_noise < 2; is_noise++) {
    NeapTensor level_set = test_normal(NEAP_SHAPE(14, 13, 12), 5), vertices = {0}, triangles = {0},
               picture = {0};
    for (int z = 0, i = 0; !is_noise && z < 14; z++)
      for (int y = 0; y < 13; y++)
        for (int x = 0; x < 12; x++, i++) level_set.floats[i] = hypotf((float)y - 6, (float)z - 6.5F) - 5;
    assert_ok(neap_contour(&vertices, &triangles, &level_set, 1));
    double volume = volume_of(&vertices, &triangles, 0);
    assert_float_equal(volume_of(&vertices, &triangles, 100), volume, 0.05);
    if (!is_noise) assert_float_equal(volume / (M_PI * 25 * 12), 1, 0.03);
    NeapObjects objects = {
        level_set.shape, {&vertices, &triangles}, {&vertices, &triangles}, .zoom = is_noise ? 50 : 1};
    assert_ok(neap_draw_objects(&picture, &objects, 31, 17));
    neap_release(&level_set), neap_release(&vertices), neap_release(&triangles), neap_release(&picture);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(near_ranges_hold_every_neighbour),
                                     cmocka_unit_test(the_sort_is_stable_on_any_threads),
                                     cmocka_unit_test(a_substep_agrees_across_instruction_sets_and_frees_all),
                                     cmocka_unit_test(a_contour_is_closed_and_holds_the_volume)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
