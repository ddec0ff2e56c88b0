// Each map is linear between evenly spaced stops. The sequential one rises steadily in lightness, so that it
// reads in grey too; the diverging one is lightest at zero.
#include "render/colours.h"

#include <math.h>

enum { STOPS = 9 };

// Values of one sign that are under this share of the other's are taken for rounding or overshoot.
static const double NEGLIGIBLE = 0.02;

static const NeapColour SEQUENTIAL[STOPS] = {
    {10, 12, 32},   {42, 36, 104},  {96, 48, 142},   {152, 58, 140},  {204, 76, 114},
    {238, 112, 80}, {250, 160, 68}, {252, 210, 110}, {255, 251, 214},
};
static const NeapColour DIVERGING[STOPS] = {
    {16, 48, 110},   {40, 102, 176}, {100, 160, 212}, {180, 210, 234}, {243, 242, 240},
    {246, 198, 170}, {230, 134, 98}, {190, 64, 54},   {116, 14, 36},
};

static uint8_t mix(uint8_t from, uint8_t to, double share) {
  return (uint8_t)lround(from + (to - from) * share);
}

static void fill_map(NeapColour *map, const NeapColour *stops) {
  for (int level = 0; level < NEAP_MAP_LEVELS; level++) {
    double place = (double)level * (STOPS - 1) / (NEAP_MAP_LEVELS - 1);
    int below = place < STOPS - 1 ? (int)place : STOPS - 2;
    NeapColour a = stops[below], b = stops[below + 1];
    place -= below;
    map[level] =
        (NeapColour){mix(a.red, b.red, place), mix(a.green, b.green, place), mix(a.blue, b.blue, place)};
  }
}

void neap_fill_palette(NeapColour palette[NEAP_PALETTE_SIZE]) {
  for (int i = 0; i < NEAP_PALETTE_SIZE; i++) palette[i] = (NeapColour){255, 255, 255};
  palette[NEAP_INK] = (NeapColour){30, 36, 48};
  palette[NEAP_FAINT_INK] = (NeapColour){96, 104, 120};
  palette[NEAP_NOT_A_NUMBER] = (NeapColour){0, 220, 90};
  fill_map(palette + NEAP_FIRST_MAP, SEQUENTIAL);
  fill_map(palette + NEAP_FIRST_MAP + NEAP_MAP_LEVELS, DIVERGING);
}

NeapRange neap_empty_range(void) {
  return (NeapRange){INFINITY, -INFINITY};
}

NeapRange neap_widen_range(NeapRange range, const float *values, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    if (!isfinite(values[i])) continue;
    range.low = values[i] < range.low ? values[i] : range.low;
    range.high = values[i] > range.high ? values[i] : range.high;
  }
  return range;
}

NeapColourScale neap_fit_scale(NeapRange range) {
  double low = range.low, high = range.high, largest = fmax(-low, high);
  if (low > high || largest == 0) return (NeapColourScale){0, 1, false};
  if (low == high) return (NeapColourScale){fmin(low, 0), fmax(high, 0), false};
  if (fabs(low) < NEGLIGIBLE * high) return (NeapColourScale){0, high, false};
  if (low < 0 && high >= 0) return (NeapColourScale){-largest, largest, true};
  return (NeapColourScale){low, high, false};
}

uint8_t neap_colour_of(const NeapColourScale *scale, double value) {
  if (!isfinite(value)) return NEAP_NOT_A_NUMBER;
  double level = (value - scale->low) / (scale->high - scale->low) * NEAP_MAP_LEVELS;
  level = level < 0 ? 0 : level > NEAP_MAP_LEVELS - 1 ? NEAP_MAP_LEVELS - 1 : level;
  return (uint8_t)(NEAP_FIRST_MAP + (scale->diverging ? NEAP_MAP_LEVELS : 0) + (int)level);
}
