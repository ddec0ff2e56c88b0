// The clouds' kernels: every instruction set against the others, and the voxels against their bounds.
#include "support.h"

#include <math.h>

#include "clouds/model.h"
#include "clouds/parcels.h"
#include "clouds/sky.h"

enum { PARCELS = 40, BASE = 1000 };

static const NeapSkyCamera CAMERA = {
    .eye = {0, 100, 5000}, .pitch = 14, .width = 1.2, .sun_elevation = 40, .opacity = 1, .exposure = 1};

static NeapTensor cloudy_parcels(void) {
  NeapTensor tensor = {0};
  assert_ok(neap_zeros(&tensor, NEAP_SHAPE(PARCELS, NEAP_PARCEL_COLUMNS)));
  for (int i = 0; i < PARCELS; i++)
    ((NeapParcel *)tensor.floats)[i] =
        (NeapParcel){.position = {1500 * sin(i), BASE + 20 * i, 900 * cos(2 * i)},
                     .mass = 1e8F,
                     .radius = 250,
                     .water = 0.01F,
                     .condensed = 0.002 * i,
                     .base = BASE,
                     .id = i};
  return tensor;
}

static NeapSky sky_of(const NeapTensor *parcels, double tile) {
  NeapSky sky = {.parcels = parcels, .time = 100, .wind = {3, -2}, .tile = tile, .cover = 0.3};
  assert_ok(neap_follow_layer(&sky.layer, parcels, 1e4));
  return sky;
}

static double mean_difference(const NeapTensor *a, const NeapTensor *b) {
  double sum = 0;
  for (int64_t i = 0; i < neap_count(a); i++) sum += fabsf(a->floats[i] - b->floats[i]);
  return sum / (double)neap_count(a);
}

static void instruction_sets_draw_alike(void **state) {
  (void)state;
  NeapTensor parcels = cloudy_parcels();
  for (int tile = 0; tile <= 8000; tile += 8000) {
    NeapSky sky = sky_of(&parcels, tile);
    NeapSkyCamera blind = CAMERA;
    blind.opacity = 0;
    NeapTensor first = {0}, clear = {0};
    assert_ok(neap_draw_sky(&first, &sky, &CAMERA, 70, 39) && neap_draw_sky(&clear, &sky, &blind, 70, 39));
    assert_true(mean_difference(&first, &clear) > 0.02);
    for (int isa = 0; test_use_isa(isa); isa++) {
      NeapTensor picture = {0};
      assert_ok(neap_draw_sky(&picture, &sky, &CAMERA, 70, 39));
      assert_true(mean_difference(&picture, &first) < 5e-4);
      neap_release(&picture);
    }
    neap_release(&first), neap_release(&clear);
  }
  neap_release(&parcels);
}

static void a_layer_keeps_its_detail_however_far_it_drifts(void **state) {
  (void)state;
  NeapTensor parcels = cloudy_parcels(), near = {0}, far = {0};
  NeapSky sky = sky_of(&parcels, MAP_NOISE_PERIOD);
  assert_ok(neap_draw_sky(&near, &sky, &CAMERA, 160, 90));
  sky.wind[0] += 30000 * sky.tile / sky.time;
  assert_ok(neap_draw_sky(&far, &sky, &CAMERA, 160, 90));
  assert_true(mean_difference(&near, &far) < 1e-4);
  neap_release(&parcels), neap_release(&near), neap_release(&far);
}

static void the_bounds_hold_all_the_cloud(void **state) {
  (void)state;
  NeapTensor parcels = cloudy_parcels();
  for (int tile = 0; tile <= 8000; tile += 8000) {
    NeapSky sky = sky_of(&parcels, tile);
    NeapTensor density = {0}, velocity = {0};
    double low[3], high[3], corner[3] = {-3950, 0, -3950}, total = 0;
    assert_ok(neap_sky_bounds(low, high, &sky));
    assert_ok(neap_sample_sky(&density, &velocity, &sky, corner, 100, NEAP_SHAPE(79, 40, 79)));
    for (int i = 0; i < neap_count(&density); i++) {
      int index[3] = {i % 79, i / 79 % 40, i / (79 * 40)};
      total += density.floats[i];
      for (int axis = 0; density.floats[i] > 0 && axis < 3; axis++)
        assert_true(corner[axis] + 100 * (index[axis] + 1) > low[axis] &&
                    corner[axis] + 100 * index[axis] < high[axis]);
    }
    assert_true(total > 1000);
    neap_release(&density), neap_release(&velocity);
  }
  neap_release(&parcels);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(instruction_sets_draw_alike),
      cmocka_unit_test(a_layer_keeps_its_detail_however_far_it_drifts),
      cmocka_unit_test(the_bounds_hold_all_the_cloud),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
