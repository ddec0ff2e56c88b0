// After Jobard and Lefer: a line starts where no other is within the spacing, and ends where it comes within
// half of that of another, or of itself. Its seeds come from a fixed lattice, so lines move smoothly from
// frame to frame. Slow flow is fainter, and ends taper. All lengths here are in pixels, with y down.
#include "render/streamlines.h"

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"

enum { MOST_STEPS = 4000, MARKS_PER_SPACING = 6, TAPER_STEPS = 10 };

typedef struct {
  float x, y, speed;
} Place;

typedef struct {
  const NeapPlane *plane;
  float *cover;
  int width, height, columns, rows;
  float spacing, step, thickness, fastest;
  int32_t *marks; // on a fine lattice: the clock of the first step to pass, or 0
  int32_t clock;
  Place *line; // its seed is in the middle
} Tracer;

// A component of a field [y, x, ...] at a place in cells, bilinearly; beyond the outer centres it is
// constant.
static float sample_plane(const NeapTensor *field, int component, double x, double y) {
  int64_t rows = field->shape.size[0], columns = field->shape.size[1];
  int64_t width = field->shape.rank == 3 ? field->shape.size[2] : 1;
  float u = neap_minf(neap_maxf((float)x - 0.5F, 0), (float)(columns - 1));
  float v = neap_minf(neap_maxf((float)y - 0.5F, 0), (float)(rows - 1));
  int64_t i = (int64_t)u, j = (int64_t)v, right = i + 1 < columns ? width : 0,
          up = j + 1 < rows ? columns * width : 0;
  const float *at = field->floats + (j * columns + i) * width + component;
  u -= (float)i, v -= (float)j;
  return (1 - v) * ((1 - u) * at[0] + u * at[right]) + v * ((1 - u) * at[up] + u * at[up + right]);
}

// The direction of the flow, and its speed: 0 outside the picture, in a solid, and where nothing flows.
static Place heading(const Tracer *tracer, float x, float y) {
  const NeapPlane *plane = tracer->plane;
  if (!(x >= 0 && y >= 0 && x < (float)tracer->width && y < (float)tracer->height)) return (Place){0};
  double i = plane->low[0] + (plane->high[0] - plane->low[0]) * x / tracer->width;
  double j = plane->high[1] - (plane->high[1] - plane->low[1]) * y / tracer->height;
  float u = sample_plane(plane->velocity, 0, i, j), v = sample_plane(plane->velocity, 1, i, j);
  float speed = (float)sqrt((double)u * u + (double)v * v);
  if (!(speed > 1e-6F * tracer->fastest) || (plane->solid && sample_plane(plane->solid, 0, i, j) > 0.5F))
    return (Place){0};
  return (Place){u / speed, -v / speed, speed};
}

static int mark_at(const Tracer *tracer, float place) {
  return (int)(place * MARKS_PER_SPACING / tracer->spacing);
}

// Whether a mark lies within a radius, other than those of the latest steps and, for now, of the line's first
// ones.
static bool is_crowded(const Tracer *tracer, float x, float y, int radius, int32_t excused) {
  int column = mark_at(tracer, x), row = mark_at(tracer, y),
      recent = (int)(tracer->spacing / tracer->step) + 2;
  for (int j = (int)neap_max(row - radius, 0); j <= row + radius && j < tracer->rows; j++)
    for (int i = (int)neap_max(column - radius, 0); i <= column + radius && i < tracer->columns; i++) {
      int32_t mark = tracer->marks[j * tracer->columns + i];
      if (!mark || (i - column) * (i - column) + (j - row) * (j - row) > radius * radius) continue;
      if (radius == MARKS_PER_SPACING ||
          (mark < tracer->clock - recent && !(mark >= excused && mark < excused + recent)))
        return true;
    }
  return false;
}

// Follows the flow from the seed by the midpoint rule, forwards (1) or backwards (-1). Returns the steps
// taken.
static int follow(Tracer *tracer, int sense, int32_t first_clock, bool *closed) {
  Place *at = tracer->line + MOST_STEPS, seed = *at;
  float step = (float)sense * tracer->step, reach = 2 * tracer->spacing / tracer->step;
  for (int count = 0; count < MOST_STEPS; count++, at += sense) {
    Place first = heading(tracer, at->x, at->y);
    Place middle = heading(tracer, at->x + first.x * step / 2, at->y + first.y * step / 2);
    Place next = {at->x + middle.x * step, at->y + middle.y * step, middle.speed};
    if (first.x * middle.x + first.y * middle.y < 0.7F || heading(tracer, next.x, next.y).speed == 0)
      return count;
    *closed = sense > 0 && count > 8 && hypotf(next.x - seed.x, next.y - seed.y) < tracer->step;
    if (*closed) next = seed;
    // A line may come back to its start, to close; going backwards, it leaves from there.
    bool may_touch_start = sense > 0 || (float)count < reach;
    if (!*closed &&
        is_crowded(tracer, next.x, next.y, MARKS_PER_SPACING / 2, may_touch_start ? first_clock : INT32_MIN))
      return count;
    at[sense] = next;
    if (*closed) return count + 1;
    int32_t *mark = &tracer->marks[mark_at(tracer, next.y) * tracer->columns + mark_at(tracer, next.x)];
    if (!*mark) *mark = tracer->clock;
    tracer->clock++;
  }
  return MOST_STEPS;
}

static void stroke(const Tracer *tracer, Place from, Place to, float strength) {
  float dx = to.x - from.x, dy = to.y - from.y, radius = tracer->thickness / 2 + 0.5F;
  int left = (int)neap_maxf(neap_minf(from.x, to.x) - radius, 0),
      top = (int)neap_maxf(neap_minf(from.y, to.y) - radius, 0);
  for (int y = top; y < tracer->height && (float)y < neap_maxf(from.y, to.y) + radius; y++)
    for (int x = left; x < tracer->width && (float)x < neap_maxf(from.x, to.x) + radius; x++) {
      float u = (float)x + 0.5F - from.x, v = (float)y + 0.5F - from.y;
      float share = neap_minf(neap_maxf((u * dx + v * dy) / (dx * dx + dy * dy + 1e-9F), 0), 1);
      u -= share * dx, v -= share * dy;
      float *cover = &tracer->cover[(int64_t)y * tracer->width + x];
      *cover = neap_maxf(*cover, strength * neap_minf(radius - sqrtf(u * u + v * v), 1));
    }
}

static void draw_line(const Tracer *tracer, const Place *line, int count, bool closed) {
  int between = (int)(12 * tracer->spacing / tracer->step), first_arrow = count / 2 % between;
  for (int i = 0; i < count; i++) {
    float strength = 0.45F + 0.55F * neap_minf(1.5F * sqrtf(line[i].speed / tracer->fastest), 1);
    if (!closed) strength *= neap_minf((float)(neap_min(i, count - 1 - i) + 1) / TAPER_STEPS, 1);
    stroke(tracer, line[i], line[i + 1], strength);
    if (i % between != first_arrow || count < 4 * TAPER_STEPS) continue;
    float scale = 4 * tracer->thickness / tracer->step;
    float x = (line[i + 1].x - line[i].x) * scale, y = (line[i + 1].y - line[i].y) * scale;
    for (int side = -1; side <= 1; side += 2)
      stroke(tracer, line[i],
             (Place){line[i].x - x + 0.55F * (float)side * y, line[i].y - y - 0.55F * (float)side * x, 0},
             strength);
  }
}

static void trace_from(Tracer *tracer, float x, float y) {
  Place *seed = tracer->line + MOST_STEPS;
  *seed = (Place){x, y, heading(tracer, x, y).speed};
  if (seed->speed == 0 || is_crowded(tracer, x, y, MARKS_PER_SPACING, INT32_MIN)) return;
  bool closed = false;
  int32_t first_clock = tracer->clock += 1000;
  int ahead = follow(tracer, 1, first_clock, &closed);
  tracer->clock += 1000;
  int behind = closed ? 0 : follow(tracer, -1, first_clock, &closed);
  if (closed || ahead + behind > TAPER_STEPS) draw_line(tracer, seed - behind, ahead + behind, closed);
}

bool neap_trace_streamlines(float *cover, const NeapPlane *plane, int width, int height) {
  float scale = neap_maxf(sqrtf((float)width * (float)height) / 600, 1);
  Tracer tracer = {
      plane, cover, width, height, .spacing = 13 * scale, .step = 1.5F * scale, .thickness = 1.1F * scale};
  tracer.columns = mark_at(&tracer, (float)width) + 1, tracer.rows = mark_at(&tracer, (float)height) + 1;
  for (int64_t i = 0, count = neap_count(plane->velocity); i < count; i++)
    tracer.fastest = neap_maxf(fabsf(plane->velocity->floats[i]), tracer.fastest);
  size_t bytes = (size_t)tracer.columns * (size_t)tracer.rows * sizeof(int32_t);
  tracer.marks = neap_allocate(bytes);
  tracer.line = neap_allocate((2 * MOST_STEPS + 1) * sizeof(Place));
  bool ok = tracer.marks && tracer.line;
  if (ok) memset(tracer.marks, 0, bytes);
  // Column by column from the middle outwards, so that the first lines are long ones.
  float gap = tracer.spacing / 4;
  for (int i = 0; ok && (float)i * gap < (float)width; i++)
    for (int j = 0; (float)j * gap < (float)height; j++) {
      int column = i % 2 ? -(i + 1) / 2 : i / 2, row = j % 2 ? -(j + 1) / 2 : j / 2;
      trace_from(&tracer, (float)width / 2 + (float)column * gap, (float)height / 2 + (float)row * gap);
    }
  neap_free(tracer.marks);
  neap_free(tracer.line);
  return ok;
}
