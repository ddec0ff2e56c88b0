// What the pictures share, and their legend:
//
//   vorticity (1/s)               t = 3.20 s
//   -12 ================================= 12
//
// Its letters are the font's dots joined by strokes, so that they are smooth at any size.
#include "render/picture.h"

#include <math.h>
#include <stdio.h>

#include "core/reduce.h"
#include "core/simd.h"
#include "render/font.h"

bool neap_require_field(const char *what, const NeapTensor *field, NeapShape shape) {
  if (!field) return true;
  if (!neap_require_float("render", field)) return false;
  NEAP_REQUIRE(neap_same_shape(field->shape, shape), "render: %s has shape %s, where %s is needed", what,
               neap_shape_text(field->shape).text, neap_shape_text(shape).text);
  NEAP_REQUIRE(neap_count(field) > 0, "render: %s is empty", what);
  NEAP_REQUIRE(neap_find_nonfinite(field) < 0, "render: %s holds NaN or infinity", what);
  return true;
}

bool neap_require_colouring(const NeapColouring *colouring) {
  NEAP_REQUIRE(colouring->low < colouring->high && isfinite(colouring->high - colouring->low),
               "render: the range must rise, but is from %g to %g", colouring->low, colouring->high);
  return true;
}

bool neap_new_picture(NeapTensor *out, int width, int height) {
  NEAP_REQUIRE(width >= 1 && height >= 1 && width <= NEAP_LARGEST_PICTURE && height <= NEAP_LARGEST_PICTURE,
               "render: a picture has from 1 to %d pixels a side, not %dx%d", NEAP_LARGEST_PICTURE, width,
               height);
  return neap_empty(out, NEAP_SHAPE(height, width, 3));
}

// In dots of the font.
enum { ADVANCE = 6, MARGIN = 7, LINE = 13, BAR_HEIGHT = 6, LEAST_WIDTH = 200 };

typedef struct {
  float *pixels;
  int width, height;
  float dot; // pixels
  const float *ink;
} Strip;

static float to_stroke(float x, float y, int dx, int dy) {
  float share = dx || dy ? neap_minf(neap_maxf((x * dx + y * dy) / (float)(dx * dx + dy * dy), 0), 1) : 0;
  return (x - share * dx) * (x - share * dx) + (y - share * dy) * (y - share * dy);
}

// A dot is joined to those beside it, and to one across a corner unless a third joins them already.
static float to_letter(unsigned char letter, float x, float y) {
  float least = 9;
  int left = (int)floorf(x), top = (int)floorf(y);
  for (int i = 0; i < 4; i++) {
    int column = left + i % 2, row = top + i / 2, dx = i % 2 ? -1 : 1, dy = i / 2 ? -1 : 1;
    if (!neap_glyph_dot(letter, column, row)) continue;
    bool beside = neap_glyph_dot(letter, column + dx, row), over = neap_glyph_dot(letter, column, row + dy);
    bool across = !beside && !over && neap_glyph_dot(letter, column + dx, row + dy);
    least = neap_minf(least, to_stroke(x - column, y - row, beside || across ? dx : 0, across ? dy : 0));
    least = neap_minf(least, to_stroke(x - column, y - row, 0, over ? dy : 0));
  }
  return sqrtf(least);
}

static int letters_in(const char *text) {
  int count = 0;
  for (; *text; text++) count += ((unsigned char)*text & 0xC0) != 0x80;
  return count;
}

// From a place in dots, and no further than `end`.
static void write_text(const Strip *strip, float left, float top, float end, const char *text) {
  for (; *text && left + ADVANCE <= end + 1; text++) {
    if (((unsigned char)*text & 0xC0) == 0x80) continue;
    int x0 = (int)roundf(left * strip->dot), y0 = (int)roundf(top * strip->dot);
    for (int y = y0 - 1; y < y0 + (NEAP_GLYPH_ROWS + 1) * strip->dot && y < strip->height; y++)
      for (int x = x0 - 1; x < x0 + ADVANCE * strip->dot && x < strip->width; x++) {
        float distance =
            to_letter((unsigned char)*text, (float)(x - x0) / strip->dot, (float)(y - y0) / strip->dot);
        float cover = neap_minf(neap_maxf((0.42F - distance) * strip->dot + 0.5F, 0), 1);
        float *pixel = strip->pixels + 3 * ((int64_t)y * strip->width + x);
        for (int c = 0; c < 3 && x >= 0; c++) pixel[c] += cover * (strip->ink[c] - pixel[c]);
      }
    left += ADVANCE;
  }
}

static void draw_bar(const Strip *strip, float top, const NeapColouring *colouring) {
  char low[32], high[32];
  double span = colouring->high - colouring->low, largest = fmax(-colouring->low, colouring->high);
  int digits = 4 + (int)fmin(4, fmax(0, log10(largest / span)));
  snprintf(low, sizeof low, "%.*g", digits, colouring->low);
  snprintf(high, sizeof high, "%.*g", digits, colouring->high);
  float end = (float)strip->width / strip->dot - MARGIN, right = end - (float)(ADVANCE * letters_in(high));
  write_text(strip, MARGIN, top, end, low);
  write_text(strip, right + 2, top, end + 2, high);
  int first = (int)((float)(MARGIN + ADVANCE * letters_in(low) + 3) * strip->dot),
      last = (int)((right - 3) * strip->dot);
  int y0 = (int)roundf(top * strip->dot);
  for (int x = first; x < last; x++) {
    float colour[3];
    neap_map_colour(colour, colouring->map, (x - first + 0.5) / (last - first));
    for (int y = y0; y <= y0 + BAR_HEIGHT * strip->dot; y++)
      memcpy(strip->pixels + 3 * ((int64_t)y * strip->width + x), colour, sizeof colour);
  }
}

bool neap_add_legend(NeapTensor *out, const NeapTensor *picture, const NeapLegend *legend) {
  static const float PAPER[2][3] = {{1, 1, 1}, {0.094F, 0.102F, 0.125F}};
  static const float INK[2][3] = {{0.22F, 0.25F, 0.31F}, {0.72F, 0.75F, 0.8F}};
  int64_t rows = picture->shape.size[0], columns = picture->shape.size[1];
  if (!neap_require_float("render", picture)) return false;
  NEAP_REQUIRE(neap_same_shape(picture->shape, NEAP_SHAPE(rows, columns, 3)), "render: not a picture");
  if (legend->colouring && !neap_require_colouring(legend->colouring)) return false;
  float dot = neap_maxf(4.0F / 3, floorf((float)neap_max(rows, columns) / 200) / 3);
  Strip strip = {
      .width = (int)neap_max(columns, (int64_t)(LEAST_WIDTH * dot)), .dot = dot, .ink = INK[legend->is_dark]};
  strip.height = (int)((float)(MARGIN + LINE * (legend->colouring ? 2 : 1)) * dot);
  if (!neap_empty(out, NEAP_SHAPE(rows + strip.height, strip.width, 3))) return false;
  for (int64_t y = 0; y < rows + strip.height; y++) {
    float *row = out->floats + 3 * y * strip.width;
    for (int x = 0; x < strip.width && (y >= rows || columns < strip.width); x++)
      memcpy(row + 3 * x, PAPER[legend->is_dark], sizeof *PAPER);
    if (y < rows)
      memcpy(row + 3 * ((strip.width - columns) / 2), picture->floats + 3 * y * columns,
             (size_t)columns * sizeof *PAPER);
  }
  strip.pixels = out->floats + 3 * rows * strip.width;
  float end = (float)strip.width / dot - MARGIN + 2, note = end - (float)(ADVANCE * letters_in(legend->note));
  write_text(&strip, MARGIN, MARGIN - 1, note - ADVANCE, legend->title);
  write_text(&strip, neap_maxf(note, MARGIN), MARGIN - 1, end, legend->note);
  if (legend->colouring) draw_bar(&strip, MARGIN - 1 + LINE, legend->colouring);
  return true;
}
