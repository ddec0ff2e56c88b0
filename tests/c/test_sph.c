// SPH's passes and their swarm, on each instruction set.
#include "support.h"

#include <math.h>

#include "core/threads.h"
#include "sph/sph.h"

enum { COUNT = 1203 };

static const double SPACING = 0.01;
static const NeapObstacles NO_SOLIDS = {.dim = 3};

// A ragged column, whose count fills no whole vector.
static NeapSph *column(bool is_weak, bool is_regional) {
  NeapSphSetting setting = {.dim = 3,
                            .size = {0.213, 0.25, 0.094},
                            .spacing = SPACING,
                            .gravity = {0, -9.81, 0},
                            .density = 1000,
                            .viscosity = 1e-4,
                            .tension = 0.07,
                            .damping = 1,
                            .cfl = 0.4,
                            .tolerance = 1e-3,
                            .is_weak = is_weak,
                            .is_regional = is_regional};
  NeapSph *sph = neap_sph_new(&setting, NULL);
  assert_ok(sph);
  NeapTensor position = test_normal(NEAP_SHAPE(COUNT, 3), 1);
  for (int i = 0; i < COUNT; i++) {
    int place[3] = {i % 9, i / 81, i / 9 % 9};
    for (int axis = 0; axis < 3; axis++)
      position.floats[3 * i + axis] =
          (float)(SPACING * (place[axis] + 0.6 + 0.02 * position.floats[3 * i + axis]));
  }
  assert_ok(neap_swarm_load(neap_sph_swarm(sph), (const NeapTensor *[12]){&position}));
  neap_release(&position);
  neap_sph_begin(sph, (NeapSphPace){.sound_speed = 17});
  return sph;
}

// The positions after some steps, in the order of the load.
static NeapTensor moved(bool is_weak, bool is_regional) {
  NeapSph *sph = column(is_weak, is_regional);
  assert_ok(neap_sph_settle(sph, &NO_SOLIDS, true));
  for (int step = 0; step < 12; step++) {
    double limit = 0;
    assert_ok(neap_sph_limit(&limit, sph, 0) &&
              neap_sph_advance(sph, &NO_SOLIDS, is_weak ? 3e-4 : 2e-3, NULL));
  }
  NeapSwarm *swarm = neap_sph_swarm(sph);
  NeapTensor sorted = {0}, origins = {0}, position = {0};
  assert_ok(neap_sph_finish(sph, &NO_SOLIDS) &&
            neap_swarm_read(&sorted, swarm, neap_swarm_kind(swarm)->fields) &&
            neap_swarm_origins(&origins, swarm) && neap_zeros(&position, sorted.shape));
  for (int i = 0; i < 3 * COUNT; i++)
    position.floats[3 * (origins.integers[i / 3] - 1) + i % 3] = sorted.floats[i];
  neap_release(&sorted), neap_release(&origins), neap_sph_free(sph);
  return position;
}

static void instruction_sets_agree(void **state) {
  (void)state;
  for (int method = 0; method < 3; method++) {
    NeapTensor expected = moved(method > 0, method > 1);
    for (int isa = 0; test_use_isa(isa); isa++) {
      NeapTensor actual = moved(method > 0, method > 1);
      assert_true(test_relative_error(&actual, &expected) < 1e-4);
      neap_release(&actual);
    }
    neap_release(&expected);
  }
}

static void threads_give_the_same_bits(void **state) {
  (void)state;
  for (int method = 0; method < 3; method++) {
    neap_set_threads(1);
    NeapTensor one = moved(method > 0, method > 1);
    neap_set_threads(3);
    NeapTensor three = moved(method > 0, method > 1);
    assert_same_bits(&one, &three);
    neap_release(&one), neap_release(&three);
  }
}

static void a_step_needs_its_limit(void **state) {
  (void)state;
  NeapSph *sph = column(false, false);
  assert_fails_with(neap_sph_advance(sph, &NO_SOLIDS, 1e-3, NULL), "follow its limit");
  neap_sph_free(sph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(instruction_sets_agree),
      cmocka_unit_test(threads_give_the_same_bits),
      cmocka_unit_test(a_step_needs_its_limit),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
