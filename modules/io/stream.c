// Bytes come through a window of one block. Deflate can only be decoded forwards, so the decoder's state is
// copied at marks on the way, and a read elsewhere starts from the last mark before it.
#include "io/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "core/error.h"
#include "core/simd.h"
#include "io/files.h"
#include "io/gzip.h"

enum {
  BLOCK_BYTES = 32 << 10,
  LEAST_BLOCKS_PER_MARK = 8, // a mark takes 40 kB
  MOST_MARKS = 2048,
  BEST_RATIO = 1032, // of deflate
};

struct NeapStream {
  char *path;
  int descriptor;
  NeapExtent extent;
  int64_t block;   // the one in the window, or -1
  int64_t checked; // how many blocks the checksum covers
  uint32_t checksum;
  z_stream decoder, *marks;
  int64_t next_block; // the decoder's, or -1 if it has no state
  int64_t mark_count, blocks_per_mark;
  uint8_t window[BLOCK_BYTES], input[BLOCK_BYTES];
};

static bool start(NeapStream *stream) {
  const char *path = stream->path;
  NeapExtent extent = stream->extent;
  NeapPathInfo info = neap_path_info(path);
  NEAP_REQUIRE(info.kind == NEAP_PATH_FILE, "%s: %s", path,
               info.kind == NEAP_PATH_ABSENT ? "no such file" : "not a file");
  NEAP_REQUIRE(extent.offset >= 0 && extent.packed_bytes >= 0 &&
                   extent.packed_bytes <= info.bytes - extent.offset,
               "%s: the file is truncated", path);
  NEAP_REQUIRE(extent.bytes >= 0 &&
                   extent.bytes / (extent.packing == NEAP_STORED ? 1 : BEST_RATIO) <= extent.packed_bytes,
               "%s: the file is truncated or corrupt: %" PRId64 " bytes of it claim to hold %" PRId64, path,
               extent.packed_bytes, extent.bytes);
  stream->descriptor = open(path, O_RDONLY | O_CLOEXEC);
  NEAP_REQUIRE(stream->descriptor >= 0, "%s: %s", path, strerror(errno));
  if (extent.packing == NEAP_STORED) return true;
  int64_t blocks = extent.bytes / BLOCK_BYTES + 1;
  stream->blocks_per_mark = neap_max(LEAST_BLOCKS_PER_MARK, neap_divide_up(blocks, MOST_MARKS));
  stream->marks = calloc((size_t)neap_divide_up(blocks, stream->blocks_per_mark), sizeof(z_stream));
  int format = extent.packing == NEAP_GZIPPED ? MAX_WBITS + 16 : -MAX_WBITS;
  NEAP_REQUIRE(stream->marks && inflateInit2(stream->marks, format) == Z_OK, "%s: out of memory", path);
  stream->mark_count = 1;
  return true;
}

NeapStream *neap_stream_open(const char *path, NeapExtent extent) {
  NeapStream *stream = calloc(1, sizeof *stream);
  NEAP_REQUIRE(stream, "%s: out of memory", path);
  stream->path = strdup(path);
  stream->extent = extent;
  stream->descriptor = -1;
  stream->block = stream->next_block = -1;
  if (stream->path ? start(stream) : NEAP_FAIL("%s: out of memory", path)) return stream;
  neap_stream_close(stream);
  return NULL;
}

void neap_stream_close(NeapStream *stream) {
  if (!stream) return;
  if (stream->descriptor >= 0) close(stream->descriptor);
  for (int64_t i = 0; i < stream->mark_count; i++) inflateEnd(&stream->marks[i]);
  inflateEnd(&stream->decoder);
  free(stream->marks);
  free(stream->path);
  free(stream);
}

const char *neap_stream_path(const NeapStream *stream) {
  return stream->path;
}

bool neap_stream_require(const NeapStream *stream, int64_t offset, int64_t bytes) {
  NEAP_REQUIRE(offset >= 0 && bytes >= 0 && bytes <= stream->extent.bytes - offset,
               "%s: the file is truncated", stream->path);
  return true;
}

static bool read_packed(const NeapStream *stream, uint8_t *out, int64_t offset, int64_t bytes) {
  while (bytes > 0) {
    ssize_t done = pread(stream->descriptor, out, (size_t)bytes, stream->extent.offset + offset);
    if (done < 0 && errno == EINTR) continue;
    NEAP_REQUIRE(done > 0, "%s: %s", stream->path, done < 0 ? strerror(errno) : "the file is truncated");
    out += done, offset += done, bytes -= done;
  }
  return true;
}

static int64_t block_bytes(const NeapStream *stream, int64_t block) {
  return neap_min(BLOCK_BYTES, stream->extent.bytes - block * BLOCK_BYTES);
}

// Adds the window to the checksum, if it holds the block that is due.
static bool check_block(NeapStream *stream, int64_t block) {
  if (stream->extent.checksum < 0 || block != stream->checked) return true;
  uint32_t sum = neap_checksum(stream->checksum, stream->window, (size_t)block_bytes(stream, block));
  NEAP_REQUIRE((block + 1) * BLOCK_BYTES < stream->extent.bytes || sum == stream->extent.checksum,
               "%s: the file is corrupt (wrong checksum)", stream->path);
  stream->checksum = sum;
  stream->checked++;
  return true;
}

static bool inflate_block(NeapStream *stream, int64_t block) {
  z_stream *decoder = &stream->decoder;
  if (block == stream->mark_count * stream->blocks_per_mark) {
    NEAP_REQUIRE(inflateCopy(&stream->marks[stream->mark_count], decoder) == Z_OK, "%s: out of memory",
                 stream->path);
    stream->mark_count++;
  }
  decoder->next_out = stream->window, decoder->avail_out = (uInt)block_bytes(stream, block);
  while (decoder->avail_out > 0) {
    if (decoder->avail_in == 0) {
      int64_t used = (int64_t)decoder->total_in,
              bytes = neap_min(BLOCK_BYTES, stream->extent.packed_bytes - used);
      if (!read_packed(stream, stream->input, used, bytes)) return false;
      decoder->next_in = stream->input, decoder->avail_in = (uInt)bytes;
    }
    int status = inflate(decoder, Z_NO_FLUSH);
    NEAP_REQUIRE(status == Z_OK || (status == Z_STREAM_END && decoder->avail_out == 0), "%s: the file is %s",
                 stream->path, status == Z_BUF_ERROR || status == Z_STREAM_END ? "truncated" : "corrupt");
  }
  return check_block(stream, block);
}

static bool inflate_up_to(NeapStream *stream, int64_t block) {
  int64_t mark = neap_min(block / stream->blocks_per_mark, stream->mark_count - 1), next = stream->next_block;
  stream->next_block = -1;
  if (next > block || next < mark * stream->blocks_per_mark) {
    inflateEnd(&stream->decoder);
    NEAP_REQUIRE(inflateCopy(&stream->decoder, &stream->marks[mark]) == Z_OK, "%s: out of memory",
                 stream->path);
    stream->decoder.avail_in = 0;
    next = mark * stream->blocks_per_mark;
  }
  for (; next <= block; next++)
    if (!neap_proceed() || !inflate_block(stream, next)) return false;
  stream->next_block = next;
  return true;
}

static bool fill_window(NeapStream *stream, int64_t block) {
  stream->block = -1;
  bool ok = stream->extent.packing != NEAP_STORED
                ? inflate_up_to(stream, block)
                : neap_proceed() &&
                      read_packed(stream, stream->window, block * BLOCK_BYTES, block_bytes(stream, block)) &&
                      check_block(stream, block);
  if (ok) stream->block = block;
  return ok;
}

bool neap_stream_read(NeapStream *stream, void *out, int64_t offset, int64_t bytes) {
  if (!neap_stream_require(stream, offset, bytes)) return false;
  for (char *next = out; bytes > 0;) {
    int64_t block = offset / BLOCK_BYTES, within = offset % BLOCK_BYTES;
    if (block != stream->block && !fill_window(stream, block)) return false;
    int64_t taken = neap_min(bytes, BLOCK_BYTES - within);
    memcpy(next, stream->window + within, (size_t)taken);
    next += taken, offset += taken, bytes -= taken;
  }
  return true;
}
