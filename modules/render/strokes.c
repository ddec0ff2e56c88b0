// A pixel is covered by as much as its centre lies within a stroke, over a ramp one pixel wide.
#include "render/strokes.h"

#include <math.h>

#include "core/simd.h"
#include "render/picture.h"

typedef struct {
  float from[2], to[2], radius, colour[3];
} Stroke;

static int pixel_within(float place, int count) {
  return (int)neap_minf(neap_maxf(place, 0), (float)count);
}

static void draw(float *pixels, const Stroke *s, int width, int height) {
  float dx = s->to[0] - s->from[0], dy = s->to[1] - s->from[1], reach = s->radius + 1.5F;
  float per_square = 1 / (dx * dx + dy * dy + 1e-12F);
  int left = pixel_within(neap_minf(s->from[0], s->to[0]) - reach, width);
  int right = pixel_within(neap_maxf(s->from[0], s->to[0]) + reach, width);
  int bottom = pixel_within(neap_maxf(s->from[1], s->to[1]) + reach, height);
  for (int y = pixel_within(neap_minf(s->from[1], s->to[1]) - reach, height); y < bottom; y++)
    for (int x = left; x < right; x++) {
      float a = (float)x + 0.5F - s->from[0], b = (float)y + 0.5F - s->from[1];
      float along = neap_minf(neap_maxf((a * dx + b * dy) * per_square, 0), 1);
      a -= along * dx, b -= along * dy;
      float cover = neap_minf(neap_maxf(s->radius + 0.5F - sqrtf(a * a + b * b), 0), 1);
      float *pixel = pixels + 3 * ((int64_t)y * width + x);
      for (int k = 0; k < 3; k++) pixel[k] += cover * (s->colour[k] - pixel[k]);
    }
}

bool neap_draw_strokes(NeapTensor *out, const NeapTensor *strokes, int width, int height) {
  NEAP_REQUIRE(strokes->type == NEAP_FLOAT32 && strokes->shape.rank == 2 && strokes->shape.size[1] == 8,
               "render: strokes must be float32 rows of 8, not of shape %s",
               neap_shape_text(strokes->shape).text);
  if (!neap_new_picture(out, width, height)) return false;
  for (int64_t i = 0, count = neap_count(out); i < count; i++) out->floats[i] = 1;
  for (int64_t i = 0; i < strokes->shape.size[0]; i++) {
    Stroke stroke;
    memcpy(&stroke, strokes->floats + 8 * i, sizeof stroke);
    draw(out->floats, &stroke, width, height);
  }
  return true;
}
