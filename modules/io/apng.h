// Animated PNG files of 8-bit palette pictures. A viewer that knows only PNG shows the first.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint8_t red, green, blue;
} NeapColour;

enum { NEAP_PALETTE_SIZE = 256 };

typedef struct {
  int width, height, frames, frames_per_second;
  const NeapColour *palette;
  // Gives a frame's palette indices, top row first. Frames are asked for in order.
  const uint8_t *(*draw)(void *context, int frame);
  void *context;
} NeapAnimation;

// The animation repeats for ever.
bool neap_write_apng(const char *path, const NeapAnimation *animation);
