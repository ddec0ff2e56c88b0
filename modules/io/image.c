// PNG files are read by libpng.

#include "io/image.h"

#include <png.h>

#include "core/memory.h"

bool neap_read_png(NeapTensor *out, const char *path) {
  png_image image = {.version = PNG_IMAGE_VERSION};
  NEAP_REQUIRE(png_image_begin_read_from_file(&image, path), "%s: cannot be read as a PNG picture: %s", path,
               image.message);
  // Without this, 16 bits would be taken as linear, and read lighter than the same picture in 8.
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  image.format = PNG_FORMAT_RGBA;
  int64_t pixels = (int64_t)image.width * image.height;
  uint8_t *bytes = pixels <= NEAP_MAX_IMAGE_PIXELS ? neap_allocate((size_t)pixels * 4) : NULL;
  bool has_room = bytes && neap_empty(out, NEAP_SHAPE(image.height, image.width, 4)),
       is_read = has_room && png_image_finish_read(&image, NULL, bytes, 0, NULL);
  for (int64_t i = 0; is_read && i < 4 * pixels; i++) out->floats[i] = (float)bytes[i] / 255;
  png_image_free(&image);
  neap_free(bytes);
  NEAP_REQUIRE(pixels <= NEAP_MAX_IMAGE_PIXELS, "%s: has %u x %u pixels, and the most is 2^26", path,
               image.width, image.height);
  NEAP_REQUIRE(is_read || !has_room, "%s: the picture is damaged: %s", path, image.message);
  return is_read;
}
