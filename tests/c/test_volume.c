// Sparse volumes against plain references and closed forms.
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/threads.h"
#include "retime/advect.h"
#include "retime/arithmetic.h"
#include "retime/dense.h"
#include "retime/filter.h"
#include "retime/flow.h"
#include "retime/points.h"
#include "retime/region.h"

// The test volumes straddle the origin, and end inside leaves.
static const NeapVoxelBox BOX = {{-11, -5, -9}, {9, 13, 7}};
static const NeapPlacement UNIT = {{{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}}, false};
static const NeapPlacement SKEWED = {{{{0.7, 0.2, 0, 1.3}, {-0.2, 0.9, 0.1, -2}, {0, 0.3, 1.4, 0.4}}}, false};

#define EACH_VOXEL(at, box)                                                                                  \
  for (int32_t at[3] = {(box).low[0], (box).low[1], (box).low[2]}; (at)[2] <= (box).high[2]; advance(at, box))

static void advance(int32_t at[3], NeapVoxelBox box) {
  for (int axis = 0; ++at[axis] > box.high[axis] && axis < 2; axis++) at[axis] = box.low[axis];
}

typedef float Formula(const int32_t at[3], int channel);

static NeapVolume make(Formula *formula, int channels, const NeapPlacement *placement) {
  NeapTensor tensor = {0};
  NeapVolume volume = {0};
  assert_ok(neap_empty(&tensor, NEAP_SHAPE(17, 19, 21, channels)));
  float *value = tensor.floats;
  EACH_VOXEL (at, BOX)
    for (int c = 0; c < channels; c++) *value++ = formula(at, c);
  assert_ok(neap_volume_from_tensor(&volume, &tensor, placement, BOX.low, false));
  neap_release(&tensor);
  return volume;
}

static float noise(const int32_t at[3], int channel) {
  double hash = 4375.85 * sin(12.9898 * at[0] + 78.233 * at[1] + 37.719 * at[2] + 5.1 * channel + 1);
  return (float)(hash - floor(hash)) - 0.5F;
}

static float speckle(const int32_t at[3], int channel) {
  return noise(at, channel) > 0.42F;
}

static float rotation(const int32_t at[3], int channel) {
  return channel == 2 ? 1e-30F : (float)(channel ? at[0] : -at[1]);
}

static float quadratic(double x, double y, double z) {
  return (float)(40 + 3 * x - 2 * y + 2.5 * z + 0.02 * x * y - 0.03 * z * z);
}

static float puff(const int32_t at[3], int channel) {
  (void)channel;
  return expf((float)-(at[0] * at[0] + (at[1] - 4) * (at[1] - 4) + at[2] * at[2]) / 14);
}

static float value_at(const NeapVolume *volume, int32_t x, int32_t y, int32_t z, int channel) {
  int64_t leaf = neap_find_leaf(volume, x, y, z);
  return leaf < 0 ? volume->background[channel]
                  : neap_leaf_values(volume, leaf, channel)[neap_voxel_in_leaf(x, y, z)];
}

static bool is_active(const NeapVolume *volume, int32_t x, int32_t y, int32_t z) {
  int64_t leaf = neap_find_leaf(volume, x, y, z);
  return leaf >= 0 && neap_is_active(volume, leaf, neap_voxel_in_leaf(x, y, z));
}

static void release_all(NeapVolume **volumes) {
  for (; *volumes; volumes++) neap_volume_release(*volumes);
}
#define RELEASE(...) release_all((NeapVolume *[]){__VA_ARGS__, NULL})

static double kernel(double distance, bool cubic) {
  double d = fabs(distance);
  if (!cubic) return fmax(0, 1 - d);
  return d < 1 ? (1.5 * d - 2.5) * d * d + 1 : d < 2 ? ((2.5 - 0.5 * d) * d - 4) * d + 2 : 0;
}

static double plain_sample(const NeapVolume *volume, const double world[3], int channel, bool cubic) {
  NeapVoxelMap to_index = neap_world_to_index(&volume->placement);
  double p[3], sum = 0, low = INFINITY, high = -INFINITY;
  neap_map_point(p, &to_index, world);
  EACH_VOXEL (step, ((NeapVoxelBox){{-1, -1, -1}, {2, 2, 2}})) {
    int32_t x = (int32_t)floor(p[0]) + step[0], y = (int32_t)floor(p[1]) + step[1],
            z = (int32_t)floor(p[2]) + step[2];
    double value = value_at(volume, x, y, z, channel);
    sum += value * kernel(p[0] - x, cubic) * kernel(p[1] - y, cubic) * kernel(p[2] - z, cubic);
    if (((step[0] | step[1] | step[2]) & ~1) == 0) low = fmin(low, value), high = fmax(high, value);
  }
  return fmin(fmax(sum, low), high);
}

static void check_warp(const NeapVolume *source, const NeapVolume *where, const NeapVolume *by, bool cubic) {
  NeapVolume warped = {0};
  assert_ok(neap_volume_warp(&warped, source, where, by, cubic));
  EACH_VOXEL (at, BOX) {
    if ((at[0] + 2 * at[1] + 3 * at[2]) % 7) continue;
    double world[3];
    neap_map_point(world, &where->placement.to_world, (double[]){at[0], at[1], at[2]});
    for (int axis = 0; by && axis < 3; axis++) world[axis] += value_at(by, at[0], at[1], at[2], axis);
    assert_float_equal(value_at(&warped, at[0], at[1], at[2], 1), plain_sample(source, world, 1, cubic),
                       5e-5);
  }
  neap_volume_release(&warped);
}

// The wild displacement scatters a leaf's sites over more than one brick holds.
static void warping_matches_plain_interpolation(void **state) {
  (void)state;
  NeapPlacement coarse = neap_coarser(&UNIT);
  NeapVolume skewed = make(noise, 2, &SKEWED), halved = make(noise, 2, &coarse), by = make(noise, 3, &UNIT),
             wild = {0};
  assert_ok(neap_volume_combine(&wild, &by, 50, NULL, 0));
  for (int isa = 0; test_use_isa(isa); isa++) {
    check_warp(&halved, &by, NULL, false);
    for (int cubic = 0; cubic < 2; cubic++) {
      check_warp(&skewed, &by, &by, cubic);
      check_warp(&skewed, &by, &wild, cubic);
    }
  }
  RELEASE(&skewed, &halved, &by, &wild);
}

static void traces_converge_at_their_orders(void **state) {
  (void)state;
  NeapVolume velocity = make(rotation, 3, &UNIT);
  for (int order = 1; order <= 4; order *= 2) {
    double errors[2];
    for (int i = 0; i < 2; i++) {
      NeapVolume path = {0};
      assert_ok(neap_volume_trace(&path, &velocity, &velocity, 1, order, 2 << i));
      errors[i] =
          hypot(4 + value_at(&path, 4, 0, 0, 0) - 4 * cos(1), value_at(&path, 4, 0, 0, 1) - 4 * sin(1));
      neap_volume_release(&path);
    }
    assert_float_equal(log2(errors[0] / errors[1]), order, 0.15);
  }
  neap_volume_release(&velocity);
}

static int compare_floats(const void *a, const void *b) {
  return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static const NeapVoxelBox CUBE = {{-1, -1, -1}, {1, 1, 1}}, AROUND = {{-13, -7, -11}, {11, 15, 9}};

static void filters_match_sorting_and_summing(void **state) {
  (void)state;
  NeapVolume volume = make(noise, 1, &UNIT);
  for (int isa = 0; test_use_isa(isa); isa++) {
    NeapVolume mean = {0}, median = {0};
    double variation = 0, expected = 0;
    assert_ok(neap_volume_filter(&mean, &volume, NEAP_MEAN_FILTER, 1, NULL));
    assert_ok(neap_volume_filter(&median, &volume, NEAP_MEDIAN_FILTER, 1, NULL));
    assert_ok(neap_volume_variation(&variation, &volume));
    EACH_VOXEL (at, AROUND) {
      float near[27] = {0}, sum = 0, *next = near;
      EACH_VOXEL (step, CUBE)
        sum += *next++ = value_at(&volume, at[0] + step[0], at[1] + step[1], at[2] + step[2], 0);
      expected +=
          0.5 * sqrt(pow(near[14] - near[12], 2) + pow(near[16] - near[10], 2) + pow(near[22] - near[4], 2));
      qsort(near, 27, sizeof *near, compare_floats);
      bool active = is_active(&volume, at[0], at[1], at[2]);
      assert_float_equal(value_at(&mean, at[0], at[1], at[2], 0), active ? sum / 27 : 0, 1e-6);
      assert_float_equal(value_at(&median, at[0], at[1], at[2], 0), active ? near[13] : 0, 1e-6);
    }
    assert_float_equal(variation / expected, 1, 1e-5);
    RELEASE(&mean, &median);
  }
  neap_volume_release(&volume);
}

static void morphology_matches_counting(void **state) {
  (void)state;
  NeapVolume volume = make(speckle, 1, &UNIT), dilated = {0}, closed = {0};
  assert_ok(neap_region_dilate(&dilated, &volume, 1));
  assert_ok(neap_region_erode(&closed, &dilated, 1));
  EACH_VOXEL (at, AROUND) {
    bool any = false, all = true;
    EACH_VOXEL (step, CUBE) {
      any |= is_active(&volume, at[0] + step[0], at[1] + step[1], at[2] + step[2]);
      all &= is_active(&dilated, at[0] + step[0], at[1] + step[1], at[2] + step[2]);
    }
    assert_true(is_active(&dilated, at[0], at[1], at[2]) == any &&
                is_active(&closed, at[0], at[1], at[2]) == all);
  }
  RELEASE(&volume, &dilated, &closed);
}

static void least_squares_reproduce_a_quadratic(void **state) {
  (void)state;
  NeapVolume jitter = make(noise, 3, &UNIT), fitted = {0};
  NeapTensor positions = {0}, unused = {0}, values = {0}, near = {0};
  NeapPointIndex index = {0};
  assert_ok(neap_volume_to_points(&positions, &unused, &jitter, &jitter));
  assert_ok(neap_empty(&values, NEAP_SHAPE(positions.shape.size[0], 1)));
  int64_t inside = 0;
  for (int64_t i = 0; i < neap_count(&values); i++) {
    const double *p = positions.doubles + 3 * i;
    values.floats[i] = quadratic(p[0], p[1], p[2]);
    inside += pow(p[0] + 0.3, 2) + pow(p[1] - 7.6, 2) + pow(p[2] - 0.1, 2) < 9;
  }
  assert_ok(neap_point_index(&index, &positions, &UNIT));
  assert_ok(neap_points_near(&near, &index, (double[]){-0.3, 7.6, 0.1}, 3));
  assert_int_equal(neap_count(&near), inside);
  assert_ok(neap_points_resample(&fitted, &index, &values, &jitter, 2, 2));
  EACH_VOXEL (at, ((NeapVoxelBox){{-9, -3, -7}, {7, 11, 5}}))
    assert_float_equal(value_at(&fitted, at[0], at[1], at[2], 0), quadratic(at[0], at[1], at[2]), 1e-3);
  neap_point_index_release(&index);
  NeapTensor *tensors[] = {&positions, &unused, &values, &near};
  for (int i = 0; i < 4; i++) neap_release(tensors[i]);
  RELEASE(&jitter, &fitted);
}

static void a_constant_stays_constant_when_splatted_and_extended(void **state) {
  (void)state;
  NeapVolume sparse = make(speckle, 1, &UNIT), by = make(noise, 3, &UNIT), wide = {.placement = UNIT};
  NeapVolume weighted = {0}, extended = {0}, splatted = {0}, again = {0}, far = {0};
  NeapVolumeSummary summary = {0};
  assert_ok(neap_region_cover(&wide, &sparse, NULL, 0, 8) && neap_volume_weigh(&weighted, &sparse) &&
            neap_volume_extend(&extended, &weighted, &wide) && neap_volume_combine(&far, &by, 9, NULL, 0) &&
            neap_volume_splat(&splatted, &extended, &far, &sparse) &&
            neap_volume_extend(&again, &splatted, &wide) && neap_volume_summarise(&summary, &again));
  assert_float_equal(summary.sum / (double)summary.voxels, 1, 1e-4);
  assert_float_equal(summary.high, 1, 1e-4);
  RELEASE(&sparse, &by, &wide, &weighted, &extended, &splatted, &again, &far);
}

// One linearisation finds a shift of a fraction of a voxel. The keys are then blended.
static NeapTensor flow_between(const NeapVolume *a, const NeapVolume *b, float shift[3]) {
  NeapVolume terms = {0}, some = {0}, rest = {0}, found = {0}, blend = {0};
  NeapTensor blended = {0};
  assert_ok(neap_flow_linearise(&terms, a, b) && neap_volume_channels(&some, &terms, 0, 3) &&
            neap_volume_combine(&rest, &some, 0, NULL, 0) &&
            neap_flow_relax(&found, &terms, &rest, (NeapFlowSolve){0.05, 1e-6, 60}) &&
            neap_flow_blend(&blend, (NeapKeyPair){{a, b}, {b, a}}, 0.3) &&
            neap_volume_to_tensor(&blended, &blend, BOX));
  for (int axis = 0; axis < 3; axis++) shift[axis] = value_at(&found, 0, 2, 0, axis);
  RELEASE(&terms, &some, &rest, &found, &blend);
  return blended;
}

static void flow_finds_a_shift_with_the_same_bits_on_any_threads(void **state) {
  (void)state;
  const float expected[3] = {0.3F, -0.2F, 0.1F};
  NeapVolume first = make(puff, 1, &SKEWED), moved = neap_volume_share(&first), second = {0};
  for (int axis = 0; axis < 3; axis++) moved.placement.to_world.m[axis][3] += expected[axis];
  assert_ok(neap_volume_warp(&second, &moved, &first, NULL, true));
  for (int isa = 0; test_use_isa(isa); isa++) {
    float shifts[2][3];
    NeapTensor blends[2];
    for (int i = 0; i < 2; i++) {
      neap_set_threads(1 + 2 * i);
      blends[i] = flow_between(&first, &second, shifts[i]);
    }
    assert_same_bits(&blends[0], &blends[1]);
    assert_memory_equal(shifts[0], shifts[1], sizeof shifts[0]);
    for (int axis = 0; axis < 3; axis++) assert_float_equal(shifts[0][axis], expected[axis], 0.04);
    neap_release(&blends[0]);
    neap_release(&blends[1]);
  }
  RELEASE(&first, &moved, &second);
}

static void absurd_motion_and_places_are_survived(void **state) {
  (void)state;
  size_t live = neap_memory_use().live;
  NeapVolume volume = make(noise, 3, &UNIT), huge = {0}, infinite = {0}, warped = {0},
             region = {.placement = UNIT};
  assert_ok(neap_volume_combine(&huge, &volume, 3e38, NULL, 0) &&
            neap_volume_combine(&infinite, &huge, 9, &huge, -9) &&
            neap_volume_warp(&warped, &volume, &volume, &infinite, true));
  region.placement.to_world.m[0][3] = 1e11;
  assert_fails_with(neap_region_cover(&region, &volume, NULL, 0, 0), "voxels from the origin");
  assert_fails_with(neap_reserve_leaves(&region, (int64_t)1 << 40), "out of memory");
  RELEASE(&volume, &huge, &infinite, &warped, &region);
  assert_int_equal(neap_memory_use().live, live);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(warping_matches_plain_interpolation),
      cmocka_unit_test(traces_converge_at_their_orders),
      cmocka_unit_test(filters_match_sorting_and_summing),
      cmocka_unit_test(morphology_matches_counting),
      cmocka_unit_test(least_squares_reproduce_a_quadratic),
      cmocka_unit_test(a_constant_stays_constant_when_splatted_and_extended),
      cmocka_unit_test(flow_finds_a_shift_with_the_same_bits_on_any_threads),
      cmocka_unit_test(absurd_motion_and_places_are_survived),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
