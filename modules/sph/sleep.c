#include "sph/sleep.h"

#include <math.h>

#include "core/memory.h"
#include "particles/kernels/keys.h"
#include "particles/rows.h"
#include "sph/layout.h"

// A cell's nearness: STIRRED where something moves, and one less for each cell away from there.
enum { LOADED = 1, PRESSED, MOVED, STIRRED = MOVED + 2 };

static void stir_box(uint8_t *nearness, const NeapBins *bins, const float *corners) {
  int low[3] = {0}, high[3] = {0};
  for (int axis = 0; axis < bins->dim; axis++) {
    float from = corners[axis] / (float)bins->side, to = corners[bins->dim + axis] / (float)bins->side;
    if (!(from <= to && to > -1 && from < (float)bins->cells[axis] + 1)) return;
    low[axis] = neap_cell_along(from, bins->cells[axis]), high[axis] = neap_cell_along(to, bins->cells[axis]);
  }
  for (int z = low[2]; z <= high[2]; z++)
    for (int y = low[1]; y <= high[1]; y++)
      memset(nearness + neap_cell_number(bins, low[0], y, z), STIRRED, (size_t)(high[0] - low[0]) + 1);
}

// Lets each cell take the greatest of itself and the two beside it, along one axis.
static void spread(uint8_t *restrict to, const uint8_t *restrict from, int64_t cells, int64_t stride,
                   int along) {
  memcpy(to, from, (size_t)cells);
  for (int64_t first = 0; first < cells; first += stride * along) {
    int64_t end = first + stride * (along - 1);
    for (int64_t i = first; i < end; i++) to[i] = to[i] > from[i + stride] ? to[i] : from[i + stride];
    for (int64_t i = first; i < end; i++)
      to[i + stride] = to[i + stride] > from[i] ? to[i + stride] : from[i];
  }
}

// `nearness` is followed by twice as much room.
static void grow(uint8_t *nearness, const NeapBins *bins, int64_t cells) {
  uint8_t *first = nearness + cells, *second = first + cells;
  for (int ring = LOADED; ring < STIRRED; ring++) {
    spread(first, nearness, cells, 1, bins->cells[0]);
    spread(second, first, cells, bins->cells[0], bins->cells[1]);
    spread(first, second, cells, (int64_t)bins->cells[0] * bins->cells[1], bins->cells[2]);
    for (int64_t i = 0; i < cells; i++) nearness[i] = first[i] > nearness[i] ? first[i] - 1 : nearness[i];
  }
}

static void choose(NeapTensor *rows, NeapTensor *sleep, const uint8_t *nearness, const int32_t *keys,
                   int64_t count) {
  int64_t chosen = 0;
  for (int64_t row = 0; row < count; row++) {
    int near = nearness[keys[row]];
    if (near < LOADED) continue;
    rows->integers[chosen] = row + 1;
    sleep->floats[chosen++] = near >= MOVED ? ACTIVE : near == PRESSED ? SEMI_ACTIVE : PASSIVE;
  }
  neap_keep_rows(rows, chosen), neap_keep_rows(sleep, chosen);
}

bool neap_sph_wake(NeapTensor *rows, NeapTensor *sleep, const NeapSphSetting *setting,
                   const NeapTensor *position, const NeapTensor *calm, const NeapTensor *stirring) {
  int dim = setting->dim;
  if (!neap_require_column("neap.sph", "position", position, -1, dim)) return false;
  int64_t count = position->shape.size[0], boxes = neap_count(stirring) / (2 * dim);
  NEAP_REQUIRE(calm->type == NEAP_FLOAT32 && neap_count(calm) == count && stirring->type == NEAP_FLOAT32,
               "neap.sph: needs the calm of each particle, and boxes, as float32");
  NeapBins bins = {dim, {1, 1, 1}, 2 * setting->spacing};
  for (int axis = 0; axis < dim; axis++) bins.cells[axis] = (int)ceil(setting->size[axis] / bins.side);
  int64_t cells = neap_cell_number(&bins, 0, 0, bins.cells[2]);
  uint8_t *nearness = neap_allocate(3 * (size_t)cells);
  int32_t *keys = neap_allocate((size_t)count * sizeof *keys);
  bool ok = nearness && keys && neap_empty_as(rows, NEAP_INT64, NEAP_SHAPE(count)) &&
            neap_empty(sleep, NEAP_SHAPE(count));
  if (ok) {
    neap_parallel_sum(count, 4096, 2, NEAP_DISPATCH(neap_key_kernels)->find,
                      &(NeapKeying){bins, position->floats, dim, keys});
    memset(nearness, 0, (size_t)cells);
    float enough = (float)neap_sph_calm_time(setting);
    for (int64_t row = 0; row < count; row++)
      if (!(calm->floats[row] >= enough)) nearness[keys[row]] = STIRRED;
    for (int64_t box = 0; box < boxes; box++) stir_box(nearness, &bins, stirring->floats + box * 2 * dim);
    grow(nearness, &bins, cells);
    choose(rows, sleep, nearness, keys, count);
  }
  neap_free(nearness), neap_free(keys);
  return ok;
}
