#include "particles/seed.h"

#include <math.h>

#include "core/memory.h"
#include "core/random.h"
#include "particles/cells.h"

enum { VACANT, TAKEN, CALM, JITTERED };

// The points within the shape's bounds.
typedef struct {
  const NeapSeeding *seeding;
  int dim;
  int64_t count[3];
  double first[3];
  uint8_t *points;
} Patch;

static double margin_of(const NeapSeeding *seeding) {
  return fmax(1e-3 * seeding->spacing, seeding->clearance);
}

static bool lay_out(Patch *patch, const NeapGeometry *shape) {
  const NeapSeeding *seeding = patch->seeding;
  double low[3], high[3], total = 1;
  neap_geometry_bounds(shape, low, high);
  for (int axis = 0; axis < patch->dim; axis++) {
    double shift = seeding->offset[axis] / seeding->spacing + 0.5, margin = margin_of(seeding);
    double from = ceil(fmax(low[axis], margin) / seeding->spacing - shift);
    double to = floor(fmin(high[axis], seeding->size[axis] - margin) / seeding->spacing - shift);
    patch->count[axis] = (int64_t)fmin(fmax(to - from + 1, 0), 1 << 30);
    patch->first[axis] = (from + shift) * seeding->spacing;
    total *= (double)patch->count[axis];
  }
  NEAP_REQUIRE(total < 0x1p40, "a shape that spans %.3g particles is too large to fill", total);
  patch->points = neap_allocate((size_t)total);
  if (patch->points) memset(patch->points, VACANT, (size_t)total);
  return patch->points != NULL;
}

static void mark_taken(const Patch *patch) {
  const NeapTensor *present = patch->seeding->present;
  double per_spacing = 1 / patch->seeding->spacing;
  for (int64_t i = 0; i < present->shape.size[0]; i++) {
    int64_t at = 0, axis = patch->dim - 1;
    for (; axis >= 0; axis--) {
      double place = (present->floats[i * patch->dim + axis] - patch->first[axis]) * per_spacing + 0.5;
      if (!(place >= 0 && place < (double)patch->count[axis])) break;
      at = at * patch->count[axis] + (int64_t)place;
    }
    if (axis < 0) patch->points[at] = TAKEN;
  }
}

static void find_point(double point[3], const Patch *patch, int64_t x, int64_t row) {
  int64_t index[3] = {x, row % patch->count[1], row / patch->count[1]};
  for (int axis = 0; axis < 3; axis++)
    point[axis] = patch->first[axis] + (double)index[axis] * patch->seeding->spacing;
}

// How far a row of points is from the nearest surface, or 0 where one may not be seeded. `room` is followed
// by as much scratch.
static void measure_room(float *room, const Patch *patch, const NeapGeometry *shape, const double first[3]) {
  const NeapSeeding *seeding = patch->seeding;
  int length = (int)patch->count[0];
  double band = seeding->calm + seeding->spacing;
  neap_geometry_distances(room, shape, first, seeding->spacing, length, band);
  if (seeding->solids)
    neap_geometry_distances(room + length, seeding->solids, first, seeding->spacing, length, band);
  for (int x = 0; x < length; x++) {
    float clearance = seeding->solids ? room[length + x] : INFINITY;
    room[x] = room[x] < 0 && clearance > seeding->clearance ? neap_minf(-room[x], clearance) : 0;
  }
}

static void mark_earlier(const Patch *patch, float *room, int64_t row) {
  const NeapSeeding *seeding = patch->seeding;
  for (int64_t x = 0; x < patch->count[0]; x++) {
    double point[3];
    find_point(point, patch, x, row);
    bool was_in_box = true;
    for (int axis = 0; axis < patch->dim; axis++) {
      point[axis] -= seeding->travel[axis];
      was_in_box &= fmin(point[axis], seeding->size[axis] - point[axis]) >= margin_of(seeding);
    }
    if (x == 0) measure_room(room, patch, seeding->earlier, point);
    if (was_in_box && room[x] > 0) patch->points[row * patch->count[0] + x] = TAKEN;
  }
}

// Returns how many points it chose, or -1.
static int64_t choose(const Patch *patch, const NeapGeometry *shape) {
  const NeapSeeding *seeding = patch->seeding;
  int length = (int)patch->count[0];
  float *room = neap_allocate(2 * (size_t)length * sizeof *room);
  int64_t chosen = room ? 0 : -1;
  for (int64_t row = 0; chosen >= 0 && row < patch->count[1] * patch->count[2]; row++) {
    double first[3];
    find_point(first, patch, 0, row);
    if (seeding->earlier) mark_earlier(patch, room, row);
    measure_room(room, patch, shape, first);
    for (int x = 0; x < length; x++) {
      uint8_t *point = patch->points + row * length + x;
      if (*point == TAKEN || room[x] == 0) continue;
      *point = room[x] > seeding->calm ? JITTERED : CALM;
      chosen++;
    }
    if (!neap_proceed()) chosen = -1;
  }
  neap_free(room);
  return chosen;
}

static void place(float *positions, const Patch *patch) {
  const NeapSeeding *seeding = patch->seeding;
  for (int64_t row = 0, at = 0; row < patch->count[1] * patch->count[2]; row++)
    for (int64_t x = 0; x < patch->count[0]; x++, at++) {
      if (patch->points[at] < CALM) continue;
      double point[3], reach = patch->points[at] == JITTERED ? seeding->jitter * seeding->spacing : 0;
      find_point(point, patch, x, row);
      uint64_t bits = neap_hash(seeding->key, (uint64_t)at);
      for (int axis = 0; axis < patch->dim; axis++, bits >>= 20)
        *positions++ = (float)(point[axis] + reach * ((double)(bits & 0xFFFFF) * 0x1p-20 - 0.5));
    }
}

bool neap_seed_shape(NeapTensor *out, const NeapGeometry *shape, const NeapSeeding *seeding) {
  Patch patch = {.seeding = seeding, .dim = neap_geometry_dim(shape) == 2 ? 2 : 3, .count = {1, 1, 1}};
  NEAP_REQUIRE(seeding->spacing > 0 && (!seeding->solids || neap_geometry_dim(seeding->solids) == patch.dim),
               "seed: needs a spacing above 0, and solids with the shape's axes");
  if (!neap_require_column("seed", "position", seeding->present, -1, patch.dim) || !lay_out(&patch, shape))
    return false;
  mark_taken(&patch);
  int64_t count = choose(&patch, shape);
  bool ok = count >= 0 &&
            (count + seeding->present->shape.size[0] <= NEAP_MAX_PARTICLES ||
             NEAP_FAIL("there would be over %d particles", NEAP_MAX_PARTICLES)) &&
            neap_empty(out, NEAP_SHAPE(count, patch.dim));
  if (ok) place(out->floats, &patch);
  neap_free(patch.points);
  return ok;
}
