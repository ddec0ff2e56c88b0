// The picture, in which only the fields and the frame's number change:
//
//     solver     network     error       titles
//   +--------+ +--------+ +--------+
//   |        | |        | |        |     fields, a whole number of pixels to a cell
//   +--------+ +--------+ +--------+
//   =================== ==========       a bar under neighbours that share a scale
//   0      0.5        1 0      0.2
//              frame 12
#include "render/movie.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/memory.h"
#include "render/canvas.h"
#include "render/colours.h"

enum {
  GAP = 12,
  PANEL_GAP = 24, // keeps the numbers of neighbouring bars apart
  LINE = NEAP_CHARACTER_HEIGHT + 6,
  BAR_HEIGHT = 10,
  TICK_HEIGHT = 4,
  LEGEND_HEIGHT = GAP / 2 + BAR_HEIGHT + TICK_HEIGHT + 2 + LINE,
  LEAST_WIDTH = 240, // holds the numbers at both ends of a bar
  WANTED_SIDE = 320,
  WANTED_WIDE_SIDE = 768,
  LONGEST_SIDE = 1024,
  MOST_FRAMES = 100000,
  FRAMES_PER_SECOND = 25,
  LABEL_BYTES = 32,
};

typedef struct {
  NeapCanvas canvas;
  const NeapPanel *panels;
  int count;
  int64_t stride;
  NeapBox columns[NEAP_MAX_PANELS]; // the field's box, widened for its text
  NeapBox fields[NEAP_MAX_PANELS];
  NeapColourScale scales[NEAP_MAX_PANELS];
} Movie;

// Pixels to a cell: a whole number, or for a large field the inverse of one.
static double zoom_of(NeapShape shape, bool stacked) {
  double rows = (double)shape.size[1], columns = (double)shape.size[2];
  double zoom = floor(fmin(WANTED_SIDE / rows, (stacked ? WANTED_WIDE_SIDE : WANTED_SIDE) / columns) + 0.5);
  return zoom >= 1 ? zoom : 1 / ceil(fmax(rows, columns) / LONGEST_SIDE);
}

static void lay_out(Movie *movie) {
  bool stacked = movie->panels[0].frames->shape.size[2] >= 2 * movie->panels[0].frames->shape.size[1];
  int x = GAP, y = GAP, right = 0, bottom = 0;
  for (int i = 0; i < movie->count; i++) {
    NeapShape shape = movie->panels[i].frames->shape;
    double zoom = zoom_of(shape, stacked);
    int width = (int)ceil((double)shape.size[2] * zoom), height = (int)ceil((double)shape.size[1] * zoom);
    NeapBox column = {x, y + LINE, width > LEAST_WIDTH ? width : LEAST_WIDTH, height};
    movie->columns[i] = column;
    movie->fields[i] = (NeapBox){x + (column.width - width) / 2, column.y, width, height};
    right = x + column.width > right ? x + column.width : right;
    bottom = column.y + height + LEGEND_HEIGHT > bottom ? column.y + height + LEGEND_HEIGHT : bottom;
    if (stacked)
      y = bottom + GAP / 2;
    else
      x = right + PANEL_GAP;
  }
  movie->canvas = (NeapCanvas){.width = right + GAP, .height = bottom + LINE + GAP / 2};
}

static void fit_scales(Movie *movie) {
  NeapRange ranges[NEAP_MAX_PANELS];
  int leaders[NEAP_MAX_PANELS];
  for (int i = 0; i < movie->count; i++) {
    const NeapPanel *panel = &movie->panels[i];
    int leader = 0;
    while (leader < i && movie->panels[leader].scale != panel->scale) leader++;
    leaders[i] = leader;
    ranges[i] = neap_empty_range();
    ranges[leader] = neap_widen_range(ranges[leader], panel->frames->floats, neap_count(panel->frames));
  }
  for (int i = 0; i < movie->count; i++) movie->scales[i] = neap_fit_scale(ranges[leaders[i]]);
}

// The numbers at a scale's start, middle and end, with enough digits to differ.
static void write_labels(char labels[3][LABEL_BYTES], const NeapColourScale *scale) {
  double span = scale->high - scale->low;
  int digits = 3 + (int)fmin(6, fmax(0, floor(log10(fmax(-scale->low, scale->high) / span))));
  for (int i = 0; i < 3; i++) snprintf(labels[i], LABEL_BYTES, "%.*g", digits, scale->low + span * i / 2);
}

static void draw_bar(const NeapCanvas *canvas, NeapBox bar, const NeapColourScale *scale) {
  for (int x = 0; x < bar.width; x++) {
    double value = scale->low + (scale->high - scale->low) * (x + 0.5) / bar.width;
    neap_fill_box(canvas, (NeapBox){bar.x + x, bar.y, 1, bar.height}, neap_colour_of(scale, value));
  }
  char labels[3][LABEL_BYTES];
  write_labels(labels, scale);
  size_t ends = strlen(labels[0]) > strlen(labels[2]) ? strlen(labels[0]) : strlen(labels[2]);
  bool has_middle = (int)(2 * ends + strlen(labels[1]) + 2) * NEAP_CHARACTER_WIDTH <= bar.width;
  NeapBox line = {bar.x, bar.y + bar.height + TICK_HEIGHT + 2, bar.width, LINE};
  for (int i = 0; i < 3; i += has_middle ? 1 : 2) {
    NeapBox tick = {bar.x + (bar.width - 1) * i / 2, bar.y + bar.height, 1, TICK_HEIGHT};
    neap_fill_box(canvas, tick, NEAP_FAINT_INK);
    neap_draw_text(canvas, line, (NeapAlignment)i, labels[i], NEAP_FAINT_INK);
  }
}

static bool share_bar(const Movie *movie, int first, int second) {
  NeapBox a = movie->columns[first], b = movie->columns[second];
  return movie->panels[first].scale == movie->panels[second].scale && a.y + a.height == b.y + b.height;
}

static void draw_surround(const Movie *movie) {
  const NeapCanvas *canvas = &movie->canvas;
  neap_fill_box(canvas, (NeapBox){0, 0, canvas->width, canvas->height}, NEAP_PAPER);
  for (int i = 0, first = 0; i < movie->count; i++) {
    NeapBox column = movie->columns[i], title = {column.x, column.y - LINE, column.width, LINE};
    neap_draw_text(canvas, title, NEAP_ALIGN_CENTRE, movie->panels[i].title, NEAP_INK);
    if (i + 1 < movie->count && share_bar(movie, i, i + 1)) continue;
    int left = movie->columns[first].x;
    NeapBox bar = {left, column.y + column.height + GAP / 2, column.x + column.width - left, BAR_HEIGHT};
    draw_bar(canvas, bar, &movie->scales[i]);
    first = i + 1;
  }
}

static void draw_field(const NeapCanvas *canvas, NeapBox box, const NeapTensor *frames, int frame,
                       const NeapColourScale *scale) {
  int64_t rows = frames->shape.size[1], columns = frames->shape.size[2], drawn = -1;
  for (int y = 0; y < box.height; y++) {
    uint8_t *pixels = canvas->pixels + (int64_t)(box.y + y) * canvas->width + box.x;
    int64_t row = rows - 1 - y * rows / box.height;
    if (row == drawn) {
      memcpy(pixels, pixels - canvas->width, (size_t)box.width);
      continue;
    }
    const float *values = frames->floats + (frame * rows + row) * columns;
    for (int x = 0; x < box.width; x++) pixels[x] = neap_colour_of(scale, values[x * columns / box.width]);
    drawn = row;
  }
}

static const uint8_t *draw_frame(const Movie *movie, int frame) {
  const NeapCanvas *canvas = &movie->canvas;
  for (int i = 0; i < movie->count; i++)
    draw_field(canvas, movie->fields[i], movie->panels[i].frames, frame, &movie->scales[i]);
  if (movie->panels[0].frames->shape.size[0] == 1) return canvas->pixels;
  // Padded to the width of the last number, so that the text stands still.
  char label[LABEL_BYTES];
  int digits =
      snprintf(label, sizeof label, "%" PRId64, (movie->panels[0].frames->shape.size[0] - 1) * movie->stride);
  snprintf(label, sizeof label, "frame %*" PRId64, digits < 20 ? digits : 20, frame * movie->stride);
  NeapBox line = {0, canvas->height - LINE - GAP / 4, canvas->width, LINE};
  neap_fill_box(canvas, line, NEAP_PAPER);
  neap_draw_text(canvas, line, NEAP_ALIGN_CENTRE, label, NEAP_INK);
  return canvas->pixels;
}

static bool check_panels(const NeapPanel *panels, int count, int64_t stride) {
  NEAP_REQUIRE(count >= 1 && count <= NEAP_MAX_PANELS, "movie: takes 1 to %d panels", NEAP_MAX_PANELS);
  NEAP_REQUIRE(stride >= 1 && stride <= INT32_MAX, "movie: the stride must be from 1 to %d", INT32_MAX);
  for (int i = 0; i < count; i++) {
    NeapShape shape = panels[i].frames->shape;
    if (!neap_require_float("movie", panels[i].frames)) return false;
    NEAP_REQUIRE(shape.rank == 3 && neap_shape_count(shape) > 0 && shape.size[0] <= MOST_FRAMES,
                 "movie: panel %d has shape %s, but must be [frame, y, x] with 1 to %d frames", i + 1,
                 neap_shape_text(shape).text, MOST_FRAMES);
    NEAP_REQUIRE(shape.size[0] == panels[0].frames->shape.size[0],
                 "movie: panel %d has another number of frames than the first", i + 1);
  }
  return true;
}

bool neap_write_movie(const char *path, const NeapPanel *panels, int count, int64_t stride) {
  if (!check_panels(panels, count, stride)) return false;
  Movie movie = {.panels = panels, .count = count, .stride = stride};
  lay_out(&movie);
  fit_scales(&movie);
  movie.canvas.pixels = neap_allocate((size_t)movie.canvas.width * (size_t)movie.canvas.height);
  if (!movie.canvas.pixels) return false;
  draw_surround(&movie);
  NeapColour palette[NEAP_PALETTE_SIZE];
  neap_fill_palette(palette);
  NeapAnimation animation = {.width = movie.canvas.width,
                             .height = movie.canvas.height,
                             .frames = (int)panels[0].frames->shape.size[0],
                             .frames_per_second = FRAMES_PER_SECOND,
                             .palette = palette};
  NeapPng *png = neap_png_open(path, &animation);
  bool ok = png != NULL;
  for (int frame = 0; ok && frame < animation.frames; frame++)
    ok = neap_png_add(png, draw_frame(&movie, frame));
  ok = ok && neap_png_finish(png);
  neap_png_free(png);
  neap_free(movie.canvas.pixels);
  return ok;
}
