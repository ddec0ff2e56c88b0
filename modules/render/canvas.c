// Text is the font at twice its size, with the steps of its diagonals filled in.
#include "render/canvas.h"

#include <string.h>

#include "render/font.h"

static int clamp(int value, int high) {
  return value < 0 ? 0 : value > high ? high : value;
}

void neap_fill_box(const NeapCanvas *canvas, NeapBox box, uint8_t colour) {
  int left = clamp(box.x, canvas->width), right = clamp(box.x + box.width, canvas->width);
  for (int y = clamp(box.y, canvas->height); y < clamp(box.y + box.height, canvas->height) && left < right;
       y++)
    memset(canvas->pixels + (size_t)y * (size_t)canvas->width + left, colour, (size_t)(right - left));
}

// A pixel is a quarter of a dot. An empty one is inked if it lies between two dots that touch at a corner.
static bool is_inked(unsigned char character, int x, int y) {
  int column = x / 2, row = y / 2, beside = column + (x % 2 ? 1 : -1), over = row + (y % 2 ? 1 : -1);
  return neap_glyph_dot(character, column, row) ||
         (neap_glyph_dot(character, beside, row) && neap_glyph_dot(character, column, over) &&
          !neap_glyph_dot(character, beside, over));
}

static bool starts_character(char byte) {
  return ((unsigned char)byte & 0xC0) != 0x80;
}

void neap_draw_text(const NeapCanvas *canvas, NeapBox box, NeapAlignment alignment, const char *text,
                    uint8_t colour) {
  int count = 0;
  for (const char *at = text; *at && count < box.width / NEAP_CHARACTER_WIDTH; at++)
    count += starts_character(*at);
  int left = box.x + (box.width - count * NEAP_CHARACTER_WIDTH) * (int)alignment / 2;
  for (; count > 0; text++) {
    if (!starts_character(*text)) continue;
    for (int y = 0; y < 2 * NEAP_GLYPH_ROWS; y++)
      for (int x = 0; x < 2 * NEAP_GLYPH_COLUMNS; x++)
        if (is_inked((unsigned char)*text, x, y))
          neap_fill_box(canvas, (NeapBox){left + 1 + x, box.y + y, 1, 1}, colour);
    left += NEAP_CHARACTER_WIDTH, count--;
  }
}
