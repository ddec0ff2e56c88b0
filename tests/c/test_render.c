// Colour scales, and drawing that stays inside its picture.
#include "support.h"

#include <math.h>
#include <string.h>

#include "io/files.h"
#include "render/canvas.h"
#include "render/colours.h"
#include "render/movie.h"
#include "render/picture.h"

static NeapColourScale scale_of(float low, float high) {
  return neap_fit_scale(neap_widen_range(neap_empty_range(), (float[]){low, NAN, INFINITY, high}, 4));
}

static void data_of_any_size_uses_the_whole_map(void **state) {
  (void)state;
  const float ranges[][2] = {{0, 1e-30f}, {290, 300}, {-5, -4}, {-3e38f, 3e38f}, {-1e-3f, 1}};
  for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++) {
    NeapColourScale scale = scale_of(ranges[i][0], ranges[i][1]);
    assert_int_equal(neap_colour_of(&scale, ranges[i][1]) - neap_colour_of(&scale, ranges[i][0]),
                     NEAP_MAP_LEVELS - 1);
    assert_int_equal(neap_colour_of(&scale, NAN), NEAP_NOT_A_NUMBER);
  }
}

static void signed_data_is_centred_and_constant_data_has_a_scale(void **state) {
  (void)state;
  NeapColourScale scale = scale_of(-1, 4);
  assert_true(scale.diverging && scale.low == -4 && scale.high == 4);
  assert_int_equal(neap_colour_of(&scale, 0), NEAP_FIRST_MAP + NEAP_MAP_LEVELS + NEAP_MAP_LEVELS / 2);
  const float constants[] = {0, 7, -7, NAN};
  for (int i = 0; i < 4; i++) {
    scale = scale_of(constants[i], constants[i]);
    assert_true(scale.low < scale.high && !scale.diverging);
  }
}

static void the_sequential_map_grows_lighter(void **state) {
  (void)state;
  NeapColour palette[NEAP_PALETTE_SIZE];
  neap_fill_palette(palette);
  double previous = -1;
  for (const NeapColour *colour = palette + NEAP_FIRST_MAP;
       colour < palette + NEAP_FIRST_MAP + NEAP_MAP_LEVELS; colour++) {
    double luma = 0.299 * colour->red + 0.587 * colour->green + 0.114 * colour->blue;
    assert_true(luma > previous);
    previous = luma;
  }
}

static void every_character_looks_different(void **state) {
  (void)state;
  enum { PIXELS = NEAP_CHARACTER_WIDTH * NEAP_CHARACTER_HEIGHT };
  static uint8_t pictures[127][PIXELS];
  for (int character = ' '; character < 127; character++) {
    NeapCanvas canvas = {pictures[character], NEAP_CHARACTER_WIDTH, NEAP_CHARACTER_HEIGHT};
    neap_draw_text(&canvas, (NeapBox){0, 0, 100, 100}, NEAP_ALIGN_LEFT, (char[]){(char)character, 'x', 0}, 1);
    for (int other = ' '; other < character; other++)
      assert_true(memcmp(pictures[character], pictures[other], PIXELS) != 0);
  }
}

// The sanitizers are the judges of these sizes.
static void movies_of_odd_sizes_are_written(void **state) {
  (void)state;
  const int64_t sizes[][2] = {{1, 1}, {1, 5000}, {3001, 2}, {97, 61}};
  for (int i = 0; i < 4; i++) {
    NeapTensor first = test_normal(NEAP_SHAPE(2, sizes[i][0], sizes[i][1]), 1);
    NeapTensor second = test_normal(NEAP_SHAPE(2, sizes[3 - i][0], sizes[3 - i][1]), 2);
    NeapPanel panels[] = {{"a title that is far too long for its narrow panel \xff\x80", &first, 1},
                          {"", &second, 1}};
    assert_ok(neap_write_movie(test_path, panels, 2, 1000000));
    assert_true(neap_path_info(test_path).bytes > 1000);
    assert_fails_with(neap_write_movie("/dev/full", panels, 2, 1), "No space left");
    neap_release(&first);
    neap_release(&second);
  }
}

// Under the sanitizers this shows that no ray, shadow or streamline leaves its arrays.
static void pictures_agree_across_instruction_sets(void **state) {
  (void)state;
  const NeapShape shapes[] = {NEAP_SHAPE(1, 1, 1), NEAP_SHAPE(4, 8, 12), NEAP_SHAPE(9, 2, 5)};
  for (int i = 0; i < 9; i++) {
    NeapTensor noise = test_normal(shapes[i % 3], 3), first = {0};
    NeapSmokeBox volume = {.density = &noise,
                           .extinction = 0.3,
                           .tint = &noise,
                           .colouring = {NEAP_OCEAN, -1, 1},
                           .temperature = &noise,
                           .ambient = 1500,
                           .hottest = 1,
                           .emission = 1,
                           .solid = i < 3 ? &noise : NULL,
                           .camera = {45.0 * i, 22.5 * i - 90},
                           .sun = {70, 10.0 + 10 * i},
                           .zoom = 1 + i % 2,
                           .sunlight = 1};
    for (int isa = 0; test_use_isa(isa); isa++) {
      NeapTensor picture = {0};
      assert_ok(neap_draw_volume(isa ? &picture : &first, &volume, 31, 23));
      assert_true(!isa || test_relative_error(&picture, &first) < 0.02);
      neap_release(&picture);
    }
    neap_release(&first);
    neap_release(&noise);
  }
}

static void planes_of_odd_sizes_are_drawn(void **state) {
  (void)state;
  for (int i = 0; i < 4; i++) {
    int rows = i % 2 ? 1 : 7, columns = i / 2 ? 1 : 5, width = 1 + 40 * i;
    NeapTensor values = test_normal(NEAP_SHAPE(rows, columns), 1),
               flow = test_normal(NEAP_SHAPE(rows, columns, 2), 2);
    NeapTensor picture = {0}, whole = {0};
    NeapPlane plane = {&values, {NEAP_DIVERGING, -1, 1}, &values, &flow, .high = {columns, rows}};
    assert_ok(
        neap_draw_plane(&picture, &plane, width, 90) &&
        neap_add_legend(&whole, &picture,
                        &(NeapLegend){"é and a title that is far too long", "t", &plane.colouring, true}));
    for (int64_t j = 0; j < neap_count(&whole); j++)
      assert_true(whole.floats[j] >= 0 && whole.floats[j] <= 1);
    neap_release(&whole);
    neap_release(&picture);
    neap_release(&flow);
    neap_release(&values);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(data_of_any_size_uses_the_whole_map),
      cmocka_unit_test(signed_data_is_centred_and_constant_data_has_a_scale),
      cmocka_unit_test(the_sequential_map_grows_lighter),
      cmocka_unit_test(every_character_looks_different),
      cmocka_unit_test(movies_of_odd_sizes_are_written),
      cmocka_unit_test(pictures_agree_across_instruction_sets),
      cmocka_unit_test(planes_of_odd_sizes_are_drawn),
  };
  return cmocka_run_group_tests(tests, test_make_file, test_remove_file);
}
