// Colour scales, and drawing that stays inside its picture.
#include "support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/files.h"
#include "render/canvas.h"
#include "render/colours.h"
#include "render/movie.h"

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
  char path[] = "/tmp/neap-movie-XXXXXX";
  close(mkstemp(path));
  const int64_t sizes[][2] = {{1, 1}, {1, 5000}, {3001, 2}, {97, 61}};
  for (int i = 0; i < 4; i++) {
    NeapTensor first = test_normal(NEAP_SHAPE(2, sizes[i][0], sizes[i][1]), 1);
    NeapTensor second = test_normal(NEAP_SHAPE(2, sizes[3 - i][0], sizes[3 - i][1]), 2);
    NeapPanel panels[] = {{"a title that is far too long for its narrow panel \xff\x80", &first, 1},
                          {"", &second, 1}};
    assert_ok(neap_write_movie(path, panels, 2, 1000000));
    assert_true(neap_path_info(path).bytes > 1000);
    assert_fails_with(neap_write_movie("/dev/full", panels, 2, 1), "No space left");
    neap_release(&first);
    neap_release(&second);
  }
  remove(path);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(data_of_any_size_uses_the_whole_map),
      cmocka_unit_test(signed_data_is_centred_and_constant_data_has_a_scale),
      cmocka_unit_test(the_sequential_map_grows_lighter),
      cmocka_unit_test(every_character_looks_different),
      cmocka_unit_test(movies_of_odd_sizes_are_written),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
