// A picture of palette indices, with the origin at its top left. What falls outside it is not drawn.
#pragma once

#include <stdint.h>

typedef struct {
  uint8_t *pixels;
  int width, height;
} NeapCanvas;

typedef struct {
  int x, y, width, height;
} NeapBox;

// The cell of one character, in pixels.
enum { NEAP_CHARACTER_WIDTH = 12, NEAP_CHARACTER_HEIGHT = 18 };

void neap_fill_box(const NeapCanvas *canvas, NeapBox box, uint8_t colour);

typedef enum { NEAP_ALIGN_LEFT, NEAP_ALIGN_CENTRE, NEAP_ALIGN_RIGHT } NeapAlignment;

// Draws as much of a UTF-8 text as fits along the top of a box. A character outside ASCII shows as "?".
void neap_draw_text(const NeapCanvas *canvas, NeapBox box, NeapAlignment alignment, const char *text,
                    uint8_t colour);
