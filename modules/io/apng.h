// PNG files, still or animated, of 8-bit palette or RGB pictures. A viewer that knows only PNG shows the
// first.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint8_t red, green, blue;
} NeapColour;

enum { NEAP_PALETTE_SIZE = 256 };

// An animation repeats for ever.
typedef struct {
  int width, height, frames, frames_per_second;
  const NeapColour *palette; // NULL for RGB
} NeapAnimation;

typedef struct NeapPng NeapPng;

// NULL on failure.
NeapPng *neap_png_open(const char *path, const NeapAnimation *animation);

// Adds the next frame, top row first: a palette index or three bytes a pixel.
bool neap_png_add(NeapPng *png, const uint8_t *pixels);

// The same for RGB given as numbers from 0 to 1.
bool neap_png_add_floats(NeapPng *png, const float *pixels);

// Ends the file, which must have all its frames by now.
bool neap_png_finish(NeapPng *png);

// NULL is ignored.
void neap_png_free(NeapPng *png);
