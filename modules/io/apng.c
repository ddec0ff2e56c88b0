// The file is a signature and then chunks, each of them  length | type | data | CRC of type and data:
//
//   IHDR  PLTE  acTL  fcTL IDAT  fcTL fdAT  fcTL fdAT ...  IEND
//
// fcTL and fdAT chunks start with a number from one shared count. libpng writes no animations, so only the
// compression is a library's. A frame's bands of rows are deflated in parallel, and joined into one stream.
#include "io/apng.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "core/error.h"
#include "core/memory.h"
#include "core/simd.h"
#include "core/threads.h"
#include "io/pixels.h"

enum { FILTER_NONE = 0, FILTER_SUB = 1, FILTER_UP = 2, FILTER_PAETH = 4, RGB_COLOUR = 2, PALETTE_COLOUR = 3 };
enum { COUNT_BYTES = 4, STREAM_HEAD = 2, BANDS = 8 };

typedef struct {
  z_stream deflater;
  uint32_t checksum;
  bool ok;
} Band;

struct NeapPng {
  FILE *file;
  char *path;
  NeapAnimation animation;
  int frames, band_count;
  uint32_t count;
  size_t row_bytes, band_room;
  const uint8_t *pixels; // of the frame in hand
  uint8_t *filtered, *compressed, *rounded;
  Band bands[BANDS];
};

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

static bool is_animated(const NeapAnimation *animation) {
  return animation->frames > 1 || animation->palette;
}

static void write_head(FILE *file, const NeapAnimation *animation) {
  uint8_t header[13] = {[8] = 8, [9] = animation->palette ? PALETTE_COLOUR : RGB_COLOUR}, control[8] = {0};
  put(put(header, (uint32_t)animation->width, 4), (uint32_t)animation->height, 4);
  put(control, (uint32_t)animation->frames, 4);
  fputs("\x89PNG\r\n\x1a\n", file);
  write_chunk(file, "IHDR", header, sizeof header);
  if (animation->palette)
    write_chunk(file, "PLTE", animation->palette, NEAP_PALETTE_SIZE * sizeof(NeapColour));
  if (is_animated(animation)) write_chunk(file, "acTL", control, sizeof control);
}

// An enlarged picture repeats its rows. Those become zeros, so that runs are all there is to compress.
static void filter_indices(uint8_t *out, const uint8_t *row, size_t width, bool is_first) {
  bool repeated = !is_first && memcmp(row, row - width, width) == 0;
  out[0] = repeated ? FILTER_UP : FILTER_NONE;
  if (repeated)
    memset(out + 1, 0, width);
  else
    memcpy(out + 1, row, width);
}

NEAP_INLINE int16_t magnitude(int16_t value) {
  return (int16_t)(value > -value ? value : -value);
}

// Each byte less that of its neighbours which is nearest to left + above - corner.
static void filter_colours(uint8_t *restrict out, const uint8_t *row, size_t bytes, bool is_first) {
  *out++ = is_first ? FILTER_SUB : FILTER_PAETH;
  if (is_first) {
    for (size_t i = 0; i < bytes; i++) out[i] = (uint8_t)(row[i] - (i < 3 ? 0 : row[i - 3]));
    return;
  }
  const uint8_t *over = row - bytes;
  for (size_t i = 0; i < 3; i++) out[i] = (uint8_t)(row[i] - over[i]);
  for (size_t i = 3; i < bytes; i++) {
    int16_t left = row[i - 3], above = over[i], corner = over[i - 3];
    int16_t a = magnitude((int16_t)(above - corner)), b = magnitude((int16_t)(left - corner));
    int16_t c = magnitude((int16_t)(left + above - 2 * corner)), other = b <= c ? above : corner;
    out[i] = (uint8_t)(row[i] - (((a <= b) & (a <= c)) ? left : other));
  }
}

static uint8_t *band_output(const NeapPng *png, int64_t band) {
  return png->compressed + COUNT_BYTES + STREAM_HEAD + (size_t)band * png->band_room;
}

static void compress_bands(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  NeapPng *png = context;
  for (int64_t i = begin; i < end; i++) {
    size_t first = (size_t)(png->animation.height * i / png->band_count), stride = png->row_bytes + 1;
    size_t last = (size_t)(png->animation.height * (i + 1) / png->band_count);
    for (size_t y = first; y < last; y++)
      (png->animation.palette ? filter_indices : filter_colours)(
          png->filtered + y * stride, png->pixels + y * png->row_bytes, png->row_bytes, y == 0);
    z_stream *deflater = &png->bands[i].deflater;
    deflateReset(deflater);
    deflater->next_in = png->filtered + first * stride, deflater->avail_in = (uInt)((last - first) * stride);
    deflater->next_out = band_output(png, i), deflater->avail_out = (uInt)png->band_room;
    png->bands[i].checksum = (uint32_t)adler32(1, deflater->next_in, deflater->avail_in);
    png->bands[i].ok = i + 1 < png->band_count
                           ? deflate(deflater, Z_SYNC_FLUSH) == Z_OK && deflater->avail_out > 0
                           : deflate(deflater, Z_FINISH) == Z_STREAM_END;
  }
}

static bool check_stream(const NeapPng *png) {
  return !ferror(png->file) || NEAP_FAIL("%s: %s", png->path, strerror(errno));
}

bool neap_png_add(NeapPng *png, const uint8_t *pixels) {
  const NeapAnimation *animation = &png->animation;
  NEAP_REQUIRE(png->file && png->frames < animation->frames, "%s: has all its frames", png->path);
  png->pixels = pixels;
  neap_parallel_for(png->band_count, 4.0 * (double)png->band_room, compress_bands, png);
  uint8_t *stream = png->compressed + COUNT_BYTES, *end = put(stream, 0x7801, STREAM_HEAD);
  uLong checksum = 1;
  for (int i = 0; i < png->band_count; i++) {
    const Band *band = &png->bands[i];
    NEAP_REQUIRE(band->ok, "%s: compression failed", png->path);
    memmove(end, band_output(png, i), band->deflater.total_out);
    end += band->deflater.total_out;
    checksum = adler32_combine(checksum, band->checksum, (z_off_t)band->deflater.total_in);
  }
  end = put(end, (uint32_t)checksum, 4);
  if (is_animated(animation)) {
    uint8_t control[26] = {0};
    put(put(put(control, png->count++, 4), (uint32_t)animation->width, 4), (uint32_t)animation->height, 4);
    put(put(control + 20, 1, 2), (uint32_t)animation->frames_per_second, 2);
    write_chunk(png->file, "fcTL", control, sizeof control);
  }
  if (png->frames++ == 0) {
    write_chunk(png->file, "IDAT", stream, (size_t)(end - stream));
  } else {
    put(png->compressed, png->count++, COUNT_BYTES);
    write_chunk(png->file, "fdAT", png->compressed, (size_t)(end - png->compressed));
  }
  return check_stream(png) && neap_proceed();
}

bool neap_png_add_floats(NeapPng *png, const float *pixels) {
  size_t count = png->row_bytes * (size_t)png->animation.height;
  if (!png->rounded) png->rounded = neap_allocate(count);
  uint8_t *restrict bytes = png->rounded;
  if (!bytes) return false;
  for (size_t i = 0; i < count; i++) bytes[i] = neap_byte_of(pixels[i]);
  return neap_png_add(png, png->rounded);
}

static bool start(NeapPng *png, const char *path) {
  const NeapAnimation *animation = &png->animation;
  png->row_bytes = (size_t)animation->width * (animation->palette ? 1 : 3);
  png->band_count = (int)neap_min(BANDS, neap_divide_up(animation->height, animation->palette ? 256 : 64));
  size_t band_bytes = (png->row_bytes + 1) * (size_t)neap_divide_up(animation->height, png->band_count);
  png->band_room = band_bytes + band_bytes / 4 + 64;
  png->path = strdup(path);
  NEAP_REQUIRE(png->path, "%s: out of memory", path);
  for (int i = 0; i < png->band_count; i++)
    NEAP_REQUIRE(deflateInit2(&png->bands[i].deflater, 1, Z_DEFLATED, -MAX_WBITS, 8, Z_RLE) == Z_OK,
                 "%s: out of memory", path);
  png->filtered = neap_allocate((png->row_bytes + 1) * (size_t)animation->height);
  png->compressed = neap_allocate(COUNT_BYTES + STREAM_HEAD + (size_t)png->band_count * png->band_room + 4);
  if (!png->filtered || !png->compressed) return false;
  png->file = fopen(path, "wbe");
  NEAP_REQUIRE(png->file, "%s: %s", path, strerror(errno));
  write_head(png->file, animation);
  return true;
}

NeapPng *neap_png_open(const char *path, const NeapAnimation *animation) {
  NEAP_REQUIRE(animation->width > 0 && animation->height > 0 && animation->frames > 0 &&
                   (int64_t)animation->width * animation->height < 1 << 28 &&
                   animation->frames_per_second > 0 && animation->frames_per_second <= UINT16_MAX,
               "%s: a PNG cannot have %d frames of %dx%d, at %d a second", path, animation->frames,
               animation->width, animation->height, animation->frames_per_second);
  NeapPng *png = neap_allocate(sizeof *png);
  if (!png) return NULL;
  *png = (NeapPng){.animation = *animation};
  if (start(png, path)) return png;
  neap_png_free(png);
  return NULL;
}

bool neap_png_finish(NeapPng *png) {
  NEAP_REQUIRE(png->file && png->frames == png->animation.frames, "%s: has %d of its %d frames", png->path,
               png->frames, png->animation.frames);
  write_chunk(png->file, "IEND", "", 0);
  bool written = check_stream(png), closed = fclose(png->file) == 0;
  png->file = NULL;
  return written && (closed || NEAP_FAIL("%s: %s", png->path, strerror(errno)));
}

void neap_png_free(NeapPng *png) {
  if (!png) return;
  if (png->file) fclose(png->file);
  for (int i = 0; i < png->band_count; i++) deflateEnd(&png->bands[i].deflater);
  free(png->path);
  neap_free(png->filtered);
  neap_free(png->compressed);
  neap_free(png->rounded);
  neap_free(png);
}
