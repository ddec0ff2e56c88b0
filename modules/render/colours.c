// Each map is a cubic through evenly spaced stops. The sequential one rises steadily in lightness, so that it
// reads in grey too; the diverging one is lightest at zero.
#include "render/colours.h"

#include <math.h>

enum { STOPS = 9 };

// Values of one sign that are under this share of the other's are taken for rounding or overshoot.
static const double NEGLIGIBLE = 0.02;

static const uint8_t MAPS[NEAP_MAP_COUNT][STOPS][3] = {
    [NEAP_SEQUENTIAL] = {{10, 12, 32},
                         {42, 36, 104},
                         {96, 48, 142},
                         {152, 58, 140},
                         {204, 76, 114},
                         {238, 112, 80},
                         {250, 160, 68},
                         {252, 210, 110},
                         {255, 251, 214}},
    [NEAP_DIVERGING] = {{16, 48, 110},
                        {40, 102, 176},
                        {100, 160, 212},
                        {180, 210, 234},
                        {243, 242, 240},
                        {246, 198, 170},
                        {230, 134, 98},
                        {190, 64, 54},
                        {116, 14, 36}},
    [NEAP_SMOKE] = {{10, 12, 22},
                    {36, 54, 88},
                    {62, 94, 134},
                    {92, 130, 168},
                    {128, 162, 192},
                    {164, 190, 210},
                    {200, 214, 222},
                    {230, 234, 232},
                    {255, 252, 240}},
    [NEAP_FIRE] = {{8, 8, 14},
                   {48, 14, 20},
                   {104, 18, 16},
                   {166, 34, 10},
                   {218, 72, 8},
                   {246, 124, 16},
                   {254, 176, 48},
                   {255, 220, 120},
                   {255, 250, 220}},
    [NEAP_OCEAN] = {{12, 18, 44},
                    {22, 48, 102},
                    {22, 84, 140},
                    {18, 120, 156},
                    {28, 154, 160},
                    {76, 186, 154},
                    {144, 212, 142},
                    {210, 232, 144},
                    {255, 248, 190}},
};

void neap_map_colour(float colour[3], NeapColourMap map, double share) {
  double place = (share > 0 ? share < 1 ? share : 1 : 0) * (STOPS - 1);
  int below = place < STOPS - 1 ? (int)place : STOPS - 2;
  double t = place - below;
  for (int c = 0; c < 3; c++) {
    double from = MAPS[map][below][c], to = MAPS[map][below + 1][c], rise = to - from;
    double leaving = below > 0 ? (to - MAPS[map][below - 1][c]) / 2 : rise;
    double arriving = below < STOPS - 2 ? (MAPS[map][below + 2][c] - from) / 2 : rise;
    double value = from + t * rise + t * (1 - t) * ((1 - t) * (leaving - rise) - t * (arriving - rise));
    colour[c] = (float)(value < 255 ? value / 255 : 1);
  }
}

static void fill_map(NeapColour *levels, NeapColourMap map) {
  for (int level = 0; level < NEAP_MAP_LEVELS; level++) {
    float c[3];
    neap_map_colour(c, map, level / (NEAP_MAP_LEVELS - 1.0));
    levels[level] = (NeapColour){(uint8_t)lroundf(255 * c[0]), (uint8_t)lroundf(255 * c[1]),
                                 (uint8_t)lroundf(255 * c[2])};
  }
}

void neap_fill_palette(NeapColour palette[NEAP_PALETTE_SIZE]) {
  for (int i = 0; i < NEAP_PALETTE_SIZE; i++) palette[i] = (NeapColour){255, 255, 255};
  palette[NEAP_INK] = (NeapColour){30, 36, 48};
  palette[NEAP_FAINT_INK] = (NeapColour){96, 104, 120};
  palette[NEAP_NOT_A_NUMBER] = (NeapColour){0, 220, 90};
  fill_map(palette + NEAP_FIRST_MAP, NEAP_SEQUENTIAL);
  fill_map(palette + NEAP_FIRST_MAP + NEAP_MAP_LEVELS, NEAP_DIVERGING);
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
