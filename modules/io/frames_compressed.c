// Compressed frames. A frame is cut along its first axis into chunks, which are shuffled (all first bytes,
// then all second bytes, ...) and deflated here, in parallel, and handed to the library finished. Every HDF5
// reader has both filters. Shuffled numbers hold runs and skewed bytes but few repeated strings, so deflate
// looks only for runs.

#include <string.h>
#include <zlib.h>

#include "core/memory.h"
#include "core/simd.h"
#include "core/threads.h"
#include "io/frames.h"
#include "io/hdf5_private.h"

enum { CHUNK_BYTES = 128 << 10, BATCH = 64 };

typedef struct {
  int64_t rows, count; // along the frame's first axis in a chunk; chunks in a frame
  size_t width;        // of a number
  size_t bytes, frame_bytes;
} Chunks;

static Chunks chunks_of(NeapShape shape, size_t width) {
  int64_t rows = shape.rank > 2 ? shape.size[2] : 1,
          row = neap_shape_product(shape, 3, shape.rank) * (int64_t)width;
  int64_t share = neap_divide_up(rows, neap_divide_up(rows * row, CHUNK_BYTES));
  return (Chunks){share, neap_divide_up(rows, share), width, (size_t)(share * row), (size_t)(rows * row)};
}

void hdf5_compress_frames(hid_t properties, NeapShape shape, size_t width) {
  hsize_t chunk[NEAP_MAX_RANK] = {1, 1, (hsize_t)chunks_of(shape, width).rows};
  for (int axis = 3; axis < shape.rank; axis++) chunk[axis] = (hsize_t)shape.size[axis];
  H5Pset_chunk(properties, shape.rank, chunk);
  H5Pset_shuffle(properties);
  H5Pset_deflate(properties, 1);
}

typedef struct {
  Chunks chunks;
  const uint8_t *frame;
  int64_t first;    // the chunk that the batch starts with
  uint8_t *scratch; // for each chunk, its shuffled bytes and then `room` for its deflated ones
  size_t room, sizes[BATCH];
} Batch;

static uint8_t *deflated(const Batch *batch, int64_t i) {
  return batch->scratch + (size_t)i * (batch->chunks.bytes + batch->room) + batch->chunks.bytes;
}

static void deflate_chunks(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  Batch *batch = context;
  const Chunks *chunks = &batch->chunks;
  for (int64_t i = begin; i < end; i++) {
    size_t start = (size_t)(batch->first + i) * chunks->bytes, width = chunks->width,
           count = chunks->bytes / width;
    size_t held = (size_t)neap_min((int64_t)count, (int64_t)((chunks->frame_bytes - start) / width));
    uint8_t *shuffled = deflated(batch, i) - chunks->bytes;
    if (held < count) memset(shuffled, 0, chunks->bytes);
    for (size_t byte = 0; byte < width; byte++)
      for (size_t j = 0; j < held; j++) shuffled[byte * count + j] = batch->frame[start + j * width + byte];
    z_stream stream = {.next_out = deflated(batch, i), .avail_out = (uInt)batch->room};
    bool ok = deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS, 8, Z_RLE) == Z_OK;
    // Each kind of byte gets codes of its own.
    for (size_t byte = 0; ok && byte < width; byte++) {
      stream.next_in = shuffled + byte * count, stream.avail_in = (uInt)count;
      ok = byte + 1 < width ? deflate(&stream, count > 256 ? Z_BLOCK : Z_NO_FLUSH) == Z_OK
                            : deflate(&stream, Z_FINISH) == Z_STREAM_END;
    }
    batch->sizes[i] = ok ? stream.total_out : 0;
    deflateEnd(&stream);
  }
}

static bool store_chunk(const NeapFrames *frames, const hsize_t *place, const void *bytes, size_t size) {
  NEAP_REQUIRE(size > 0, "%s: cannot compress '%s'", frames->path, frames->name);
  return H5Dwrite_chunk(frames->id, H5P_DEFAULT, 0, place, size, bytes) >= 0 ||
         hdf5_fail(frames->path, "write", frames->name);
}

static Chunks chunks_in(const NeapFrames *frames) {
  return chunks_of(frames->shape, neap_frames_width(frames));
}

bool hdf5_write_compressed(const NeapFrames *frames, int64_t sequence, int64_t index, const void *frame) {
  Batch batch = {.chunks = chunks_in(frames), .frame = frame};
  int64_t total = batch.chunks.count;
  batch.room = batch.chunks.bytes + batch.chunks.bytes / 4 + 256;
  batch.scratch = neap_allocate((size_t)neap_min(total, BATCH) * (batch.chunks.bytes + batch.room));
  bool ok = batch.scratch != NULL;
  for (; ok && batch.first < total; batch.first += BATCH) {
    int64_t count = neap_min(BATCH, total - batch.first);
    neap_parallel_for(count, 10.0 * (double)batch.chunks.bytes, deflate_chunks, &batch);
    for (int64_t i = 0; ok && i < count; i++) {
      hsize_t place[NEAP_MAX_RANK] = {(hsize_t)sequence, (hsize_t)index,
                                      (hsize_t)((batch.first + i) * batch.chunks.rows)};
      ok = store_chunk(frames, place, deflated(&batch, i), batch.sizes[i]);
    }
  }
  neap_free(batch.scratch);
  return ok;
}

static bool copy_chunk(const NeapFrames *to, const NeapFrames *from, const hsize_t *place) {
  hsize_t size = 0;
  NEAP_REQUIRE(H5Dget_chunk_storage_size(from->id, place, &size) >= 0 && size > 0, "%s: '%s' lacks a frame",
               from->path, from->name);
  void *bytes = neap_allocate(size);
  bool ok = bytes &&
            (H5Dread_chunk(from->id, H5P_DEFAULT, place, &(uint32_t){0}, bytes) >= 0 ||
             hdf5_fail(from->path, "read", from->name)) &&
            store_chunk(to, place, bytes, size);
  neap_free(bytes);
  return ok;
}

bool neap_frames_copy(const NeapFrames *to, const NeapFrames *from, int64_t sequence, int64_t index) {
  if (neap_shape_count(to->shape) == 0) return true;
  NEAP_REQUIRE(to->storage.compressed && from->storage.compressed && to->type == from->type &&
                   to->storage.half == from->storage.half && neap_same_shape(to->shape, from->shape),
               "%s: '%s' is not stored as in %s", from->path, from->name, to->path);
  Chunks chunks = chunks_in(to);
  bool ok = neap_proceed();
  for (int64_t i = 0; ok && i < chunks.count; i++)
    ok = copy_chunk(to, from,
                    (hsize_t[NEAP_MAX_RANK]){(hsize_t)sequence, (hsize_t)index, (hsize_t)(i * chunks.rows)});
  return ok;
}
