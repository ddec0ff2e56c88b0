// A field is interpolated by Catmull and Rom's cubic, down the columns and then along each row of pixels. A
// solid is the region where the covered fraction, smoothed by a B-spline, is over 1/2; its edge is as sharp
// as a pixel.
#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "core/threads.h"
#include "render/streamlines.h"

enum { LEVELS = 1024 };

// Four neighbouring cells, with their weights in each cubic, and in the spline's slope.
typedef struct {
  int32_t cells[4];
  float sharp[4], smooth[4], slope[4];
} Taps;

typedef struct {
  const NeapPlane *plane;
  float *pixels, *lines, *scratch;
  Taps *columns;
  int width, height;
  float colours[LEVELS][3];
} Drawing;

static Taps taps_at(double place, int64_t count) {
  double whole = floor(place - 0.5);
  float t = (float)(place - 0.5 - whole), s = 1 - t;
  Taps taps = {
      .sharp = {-t * s * s / 2, 1 + t * t * (1.5F * t - 2.5F), 1 + s * s * (1.5F * s - 2.5F), -s * t * t / 2},
      .smooth = {s * s * s / 6, 2.0F / 3 + t * t * (t / 2 - 1), 2.0F / 3 + s * s * (s / 2 - 1),
                 t * t * t / 6},
      .slope = {-s * s / 2, t * (1.5F * t - 2), -s * (1.5F * s - 2), t * t / 2}};
  for (int i = 0; i < 4; i++)
    taps.cells[i] = (int32_t)neap_min(neap_max((int64_t)whole - 1 + i, 0), count - 1);
  return taps;
}

static void blend_rows(float *restrict out, const NeapTensor *field, const Taps *taps,
                       const float weights[4]) {
  int64_t count = field->shape.size[1];
  const float *a = field->floats + taps->cells[0] * count, *b = field->floats + taps->cells[1] * count;
  const float *c = field->floats + taps->cells[2] * count, *d = field->floats + taps->cells[3] * count;
  for (int64_t i = 0; i < count; i++)
    out[i] = weights[0] * a[i] + weights[1] * b[i] + weights[2] * c[i] + weights[3] * d[i];
}

NEAP_INLINE float blend(const float *row, const Taps *taps, const float weights[4]) {
  return weights[0] * row[taps->cells[0]] + weights[1] * row[taps->cells[1]] +
         weights[2] * row[taps->cells[2]] + weights[3] * row[taps->cells[3]];
}

NEAP_INLINE float clamp(float share) {
  return neap_minf(neap_maxf(share, 0), 1);
}

NEAP_INLINE void paint(float *pixel, const float colour[3], float cover) {
  for (int c = 0; c < 3; c++) pixel[c] += cover * (colour[c] - pixel[c]);
}

static void draw_lines(float *pixels, const float *cover, int width) {
  static const float DARK[3] = {0.1F, 0.12F, 0.18F}, LIGHT[3] = {1, 1, 1};
  for (int x = 0; x < width; x++, pixels += 3) {
    if (cover[x] <= 0) continue;
    float ink[3] = {LIGHT[0], LIGHT[1], LIGHT[2]};
    paint(ink, DARK, clamp((0.3F * pixels[0] + 0.6F * pixels[1] + 0.1F * pixels[2] - 0.55F) * 12));
    paint(pixels, ink, 0.62F * cover[x]);
  }
}

// Smoothing would erase a solid that is one cell thin, so the sharper cubic has a say too.
static void draw_solid(const Drawing *drawing, float *pixels, const Taps *row, float *scratch) {
  static const float FILL[3] = {0.55F, 0.58F, 0.63F}, EDGE[3] = {0.16F, 0.18F, 0.23F};
  const NeapPlane *plane = drawing->plane;
  int64_t count = plane->solid->shape.size[1];
  float *smooth = scratch, *rise = scratch + count, *sharp = scratch + 2 * count;
  float zoom = (float)(drawing->width / (plane->high[0] - plane->low[0]));
  blend_rows(smooth, plane->solid, row, row->smooth);
  blend_rows(rise, plane->solid, row, row->slope);
  blend_rows(sharp, plane->solid, row, row->sharp);
  for (int x = 0; x < drawing->width; x++) {
    const Taps *taps = &drawing->columns[x];
    float covered = blend(smooth, taps, taps->smooth);
    if (covered < 0.01F) continue;
    covered = neap_maxf(covered, blend(sharp, taps, taps->sharp) - 0.15F);
    float across = blend(smooth, taps, taps->slope), up = blend(rise, taps, taps->smooth);
    float depth = (covered - 0.5F) * zoom / (sqrtf(across * across + up * up) + 1e-3F);
    paint(pixels + 3 * x, EDGE, clamp(depth + 0.75F));
    paint(pixels + 3 * x, FILL, clamp(depth - 0.5F));
  }
}

static void draw_rows(void *context, int64_t begin, int64_t end, int worker) {
  const Drawing *drawing = context;
  const NeapPlane *plane = drawing->plane;
  float *scratch = drawing->scratch + 3 * worker * plane->values->shape.size[1];
  double low = plane->colouring.low, per_level = LEVELS / (plane->colouring.high - low);
  for (int64_t y = begin; y < end; y++) {
    double place = plane->high[1] - (plane->high[1] - plane->low[1]) * ((double)y + 0.5) / drawing->height;
    Taps row = taps_at(place, plane->values->shape.size[0]);
    float *pixels = drawing->pixels + 3 * y * drawing->width;
    blend_rows(scratch, plane->values, &row, row.sharp);
    for (int x = 0; x < drawing->width; x++) {
      float level =
          (float)((blend(scratch, &drawing->columns[x], drawing->columns[x].sharp) - low) * per_level);
      memcpy(pixels + 3 * x, drawing->colours[(int)neap_minf(neap_maxf(level, 0), LEVELS - 1)],
             3 * sizeof(float));
    }
    if (drawing->lines) draw_lines(pixels, drawing->lines + y * drawing->width, drawing->width);
    if (plane->solid) draw_solid(drawing, pixels, &row, scratch);
  }
}

static bool check_plane(const NeapPlane *plane) {
  NeapShape shape = plane->values->shape;
  NEAP_REQUIRE(shape.rank == 2, "render: a plane's field is [y, x], not %s", neap_shape_text(shape).text);
  for (int axis = 0; axis < 2; axis++)
    NEAP_REQUIRE(0 <= plane->low[axis] && plane->low[axis] < plane->high[axis] &&
                     plane->high[axis] <= (double)shape.size[1 - axis],
                 "render: the window holds no part of the field");
  return neap_require_field("the field", plane->values, shape) &&
         neap_require_field("the solid", plane->solid, shape) &&
         neap_require_field("the velocity", plane->velocity, NEAP_SHAPE(shape.size[0], shape.size[1], 2)) &&
         neap_require_colouring(&plane->colouring);
}

bool neap_draw_plane(NeapTensor *out, const NeapPlane *plane, int width, int height) {
  if (!check_plane(plane) || !neap_new_picture(out, width, height)) return false;
  int64_t count = plane->values->shape.size[1];
  NeapTensor lines = {0}, scratch = {0};
  Drawing drawing = {plane, out->floats, .columns = neap_allocate((size_t)width * sizeof(Taps)), width,
                     height};
  bool ok = drawing.columns && neap_empty(&scratch, NEAP_SHAPE(neap_threads(), 3, count)) &&
            (!plane->velocity || (neap_zeros(&lines, NEAP_SHAPE(height, width)) &&
                                  neap_trace_streamlines(lines.floats, plane, width, height)));
  if (ok) {
    drawing.lines = lines.floats, drawing.scratch = scratch.floats;
    for (int x = 0; x < width; x++)
      drawing.columns[x] =
          taps_at(plane->low[0] + (plane->high[0] - plane->low[0]) * (x + 0.5) / width, count);
    for (int level = 0; level < LEVELS; level++)
      neap_map_colour(drawing.colours[level], plane->colouring.map, level / (LEVELS - 1.0));
    neap_parallel_for(height, 5.0 * width, draw_rows, &drawing);
  }
  neap_free(drawing.columns);
  neap_release(&lines);
  neap_release(&scratch);
  return ok;
}
