// The file is a signature and then chunks, each of them  length | type | data | CRC of type and data:
//
//   IHDR  PLTE  acTL  fcTL IDAT  fcTL fdAT  fcTL fdAT ...  IEND
//
// fcTL and fdAT chunks start with a number from one shared count. libpng writes no animations, so only the
// compression is a library's.
#include "io/apng.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "core/error.h"
#include "core/memory.h"

enum { FILTER_NONE = 0, FILTER_UP = 2, PALETTE_COLOUR = 3, COUNT_BYTES = 4 };

typedef struct {
  FILE *file;
  uint32_t count;
  z_stream deflater;
  uint8_t *filtered, *compressed;
  size_t filtered_bytes, compressed_room;
} Encoder;

static uint8_t *put(uint8_t *at, uint32_t value, int bytes) {
  for (int i = bytes - 1; i >= 0; i--) *at++ = (uint8_t)(value >> 8 * i);
  return at;
}

// Failures stay in the stream's error flag.
static void write_chunk(FILE *file, const char *type, const void *data, size_t bytes) {
  uint8_t length[4], check[4];
  put(length, (uint32_t)bytes, 4);
  put(check, (uint32_t)crc32_z(crc32_z(0, (const uint8_t *)type, 4), data, bytes), 4);
  fwrite(length, 1, 4, file);
  fwrite(type, 1, 4, file);
  fwrite(data, 1, bytes, file);
  fwrite(check, 1, 4, file);
}

static void write_head(FILE *file, const NeapAnimation *animation) {
  uint8_t header[13] = {[8] = 8, [9] = PALETTE_COLOUR}, control[8] = {0};
  put(put(header, (uint32_t)animation->width, 4), (uint32_t)animation->height, 4);
  put(control, (uint32_t)animation->frames, 4);
  fputs("\x89PNG\r\n\x1a\n", file);
  write_chunk(file, "IHDR", header, sizeof header);
  write_chunk(file, "PLTE", animation->palette, NEAP_PALETTE_SIZE * sizeof(NeapColour));
  write_chunk(file, "acTL", control, sizeof control);
}

// An enlarged picture repeats its rows. Those become zeros, so that runs are all there is to compress.
static void filter(uint8_t *out, const uint8_t *pixels, size_t width, int height) {
  for (int y = 0; y < height; y++, out += width + 1, pixels += width) {
    bool repeated = y > 0 && memcmp(pixels, pixels - width, width) == 0;
    out[0] = repeated ? FILTER_UP : FILTER_NONE;
    if (repeated)
      memset(out + 1, 0, width);
    else
      memcpy(out + 1, pixels, width);
  }
}

static bool write_frame(Encoder *encoder, const NeapAnimation *animation, int frame) {
  uint8_t control[26] = {0};
  put(put(put(control, encoder->count++, 4), (uint32_t)animation->width, 4), (uint32_t)animation->height, 4);
  put(put(control + 20, 1, 2), (uint32_t)animation->frames_per_second, 2);
  write_chunk(encoder->file, "fcTL", control, sizeof control);

  filter(encoder->filtered, animation->draw(animation->context, frame), (size_t)animation->width,
         animation->height);
  z_stream *deflater = &encoder->deflater;
  deflateReset(deflater);
  deflater->next_in = encoder->filtered;
  deflater->avail_in = (uInt)encoder->filtered_bytes;
  deflater->next_out = encoder->compressed + COUNT_BYTES;
  deflater->avail_out = (uInt)encoder->compressed_room;
  NEAP_REQUIRE(deflate(deflater, Z_FINISH) == Z_STREAM_END, "png: compression failed");
  if (frame == 0) {
    write_chunk(encoder->file, "IDAT", encoder->compressed + COUNT_BYTES, deflater->total_out);
  } else {
    put(encoder->compressed, encoder->count++, COUNT_BYTES);
    write_chunk(encoder->file, "fdAT", encoder->compressed, COUNT_BYTES + deflater->total_out);
  }
  return true;
}

static bool write_file(Encoder *encoder, const char *path, const NeapAnimation *animation) {
  encoder->file = fopen(path, "wbe");
  NEAP_REQUIRE(encoder->file, "%s: %s", path, strerror(errno));
  write_head(encoder->file, animation);
  bool ok = true;
  for (int frame = 0; ok && frame < animation->frames; frame++)
    ok = neap_proceed() && write_frame(encoder, animation, frame);
  write_chunk(encoder->file, "IEND", "", 0);
  bool written = !ferror(encoder->file);
  written = fclose(encoder->file) == 0 && written;
  return ok && (written || NEAP_FAIL("%s: %s", path, strerror(errno)));
}

bool neap_write_apng(const char *path, const NeapAnimation *animation) {
  Encoder encoder = {.filtered_bytes = ((size_t)animation->width + 1) * (size_t)animation->height};
  NEAP_REQUIRE(deflateInit2(&encoder.deflater, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS, MAX_MEM_LEVEL,
                            Z_RLE) == Z_OK,
               "png: out of memory");
  encoder.compressed_room = deflateBound(&encoder.deflater, encoder.filtered_bytes);
  encoder.filtered = neap_allocate(encoder.filtered_bytes);
  encoder.compressed = neap_allocate(COUNT_BYTES + encoder.compressed_room);
  bool ok = encoder.filtered && encoder.compressed && write_file(&encoder, path, animation);
  neap_free(encoder.filtered);
  neap_free(encoder.compressed);
  deflateEnd(&encoder.deflater);
  return ok;
}
