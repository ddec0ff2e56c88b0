// Colour maps; and the palette of movies in panels, with the scales that turn numbers into its colours.
#pragma once

#include "io/apng.h"

// All but the diverging one rise in lightness.
typedef enum {
  NEAP_SEQUENTIAL,
  NEAP_DIVERGING,
  NEAP_SMOKE,
  NEAP_FIRE,
  NEAP_OCEAN,
  NEAP_MAP_COUNT
} NeapColourMap;

// The sRGB colour, from 0 to 1, at a share of the way along a map.
void neap_map_colour(float colour[3], NeapColourMap map, double share);

// The palette starts with these, and goes on with a sequential map and a diverging one.
enum { NEAP_PAPER, NEAP_INK, NEAP_FAINT_INK, NEAP_NOT_A_NUMBER, NEAP_FIRST_MAP };

// Odd, so that the diverging map has a colour for zero.
enum { NEAP_MAP_LEVELS = 125 };

void neap_fill_palette(NeapColour palette[NEAP_PALETTE_SIZE]);

// `low` is below `high`.
typedef struct {
  double low, high;
  bool diverging;
} NeapColourScale;

// The smallest and largest of some finite numbers.
typedef struct {
  float low, high;
} NeapRange;

// The range of no numbers.
NeapRange neap_empty_range(void);

// Widens a range to hold the finite ones among these values.
NeapRange neap_widen_range(NeapRange range, const float *values, int64_t count);

// A scale that shows the range. Values of both signs get a diverging one, centred on zero.
NeapColourScale neap_fit_scale(NeapRange range);

// A palette index. Values past the ends of the scale get its end colours.
uint8_t neap_colour_of(const NeapColourScale *scale, double value);
