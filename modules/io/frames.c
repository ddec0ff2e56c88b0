// A contiguous array of native numbers is reached with pread and pwrite, at a few microseconds a frame.
// Any other goes through the library's hyperslabs, which decode and convert. Its conversion of float16 is
// slow, so that is done here.
#include "io/frames.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/memory.h"
#include "core/reduce.h"
#include "io/half.h"
#include "io/hdf5_private.h"

enum { WRITEBACK_BYTES = 8 << 20 };

static int64_t frame_count(const NeapFrames *frames) {
  return neap_shape_product(frames->shape, 2, frames->shape.rank);
}

// The place of a frame's first element in the whole array.
static int64_t frame_start(const NeapFrames *frames, int64_t sequence, int64_t index) {
  return (sequence * frames->shape.size[1] + index) * frame_count(frames);
}

static NeapShape without_first_axis(NeapShape shape) {
  NeapShape rest = {.rank = shape.rank - 1};
  memcpy(rest.size, shape.size + 1, (size_t)rest.rank * sizeof(int64_t));
  return rest;
}

static NeapShape block_shape(const NeapFrames *frames, int64_t count) {
  NeapShape shape = without_first_axis(frames->shape);
  shape.size[0] = count;
  return shape;
}

// Completes a NeapFrames whose array is open.
static bool locate(NeapFrames *frames, const NeapHdf5 *file, const char *name) {
  frames->path = strdup(file->path);
  frames->name = strdup(name);
  NEAP_REQUIRE(frames->path && frames->name, "%s: out of memory", file->path);
  NEAP_REQUIRE(frames->shape.rank >= 2, "%s: '%s' lacks the axes of sequence and frame", file->path, name);
  void *descriptor = NULL;
  if (H5Fget_vfd_handle(file->id, H5P_DEFAULT, &descriptor) < 0) return hdf5_fail(file->path, "open", name);
  frames->descriptor = *(int *)descriptor;
  hid_t stored = H5Dget_type(frames->id);
  haddr_t offset = H5Dget_offset(frames->id);
  frames->storage.half = H5Tequal(stored, hdf5_half_type()) > 0;
  bool plain = offset != HADDR_UNDEF && H5Dget_storage_size(frames->id) > 0 &&
               (frames->storage.half || H5Tequal(stored, hdf5_native_type(frames->type)) > 0);
  frames->offset = plain ? (int64_t)offset : -1;
  hid_t creation = H5Dget_create_plist(frames->id);
  frames->storage.compressed = H5Pget_nfilters(creation) > 0;
  hdf5_release(creation);
  hdf5_release(stored);
  return true;
}

bool neap_frames_open(NeapFrames *frames, const NeapHdf5 *file, const char *name) {
  frames->id = hdf5_open_array(file, name, &frames->shape, &frames->type);
  return frames->id >= 0 && locate(frames, file, name);
}

bool neap_frames_create(NeapFrames *frames, const NeapHdf5 *file, const char *name, NeapType type,
                        NeapShape shape, NeapStorage storage) {
  NEAP_REQUIRE(!storage.half || type == NEAP_FLOAT32, "%s: '%s' is not float32", file->path, name);
  *frames = (NeapFrames){.shape = shape, .type = type, .storage = storage};
  int64_t bytes = neap_shape_count(shape) * (int64_t)neap_frames_width(frames);
  hid_t properties = H5Pcreate(H5P_DATASET_CREATE);
  if (storage.compressed && bytes > 0) {
    hdf5_compress_frames(properties, shape, neap_frames_width(frames));
    bytes = 0;
  } else {
    H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER);
  }
  frames->id = hdf5_create_array(file, name, storage.half ? hdf5_half_type() : hdf5_native_type(type), shape,
                                 properties);
  if (frames->id < 0 || !locate(frames, file, name)) return false;
  NEAP_REQUIRE(bytes == 0 || fallocate(frames->descriptor, 0, frames->offset, bytes) == 0 ||
                   errno == EOPNOTSUPP,
               "%s: cannot reserve space for '%s' (%s)", file->path, name, strerror(errno));
  return true;
}

void neap_frames_close(NeapFrames *frames) {
  hdf5_release(frames->id);
  neap_release(&frames->cached);
  free(frames->path);
  free(frames->name);
  *frames = (NeapFrames){0};
}

static bool check_range(const NeapFrames *frames, int64_t sequence, int64_t first, int64_t count) {
  const int64_t *size = frames->shape.size;
  NEAP_REQUIRE(sequence >= 0 && sequence < size[0], "%s: '%s' has sequences 1 to %" PRId64 ", not %" PRId64,
               frames->path, frames->name, size[0], sequence + 1);
  NEAP_REQUIRE(first >= 0 && count >= 0 && count <= size[1] - first,
               "%s: '%s' has frames 1 to %" PRId64 ", not %" PRId64, frames->path, frames->name, size[1],
               first < 0 ? first + 1 : first + count);
  return true;
}

static bool fail_nonfinite(const NeapFrames *frames, const char *verb, int64_t sequence, int64_t index) {
  return NEAP_FAIL("%s: '%s' %s NaN or infinity in sequence %" PRId64 ", frame %" PRId64 " (counting from 1)",
                   frames->path, frames->name, verb, sequence + 1, index + 1);
}

static bool transfer(const NeapFrames *frames, bool writing, char *buffer, int64_t offset, int64_t bytes) {
  while (bytes > 0) {
    ssize_t done = writing ? pwrite(frames->descriptor, buffer, (size_t)bytes, offset)
                           : pread(frames->descriptor, buffer, (size_t)bytes, offset);
    if (done < 0 && errno == EINTR) continue;
    NEAP_REQUIRE(done > 0, "%s: cannot %s '%s' (%s)", frames->path, writing ? "write" : "read", frames->name,
                 done < 0 ? strerror(errno) : "the file is truncated");
    buffer += done, offset += done, bytes -= done;
  }
  return true;
}

// Reads `sequences` times `count` frames, as float16 if they are stored so, and otherwise as float32.
static bool read_stored(void *out, size_t width, const NeapFrames *frames, int64_t sequence,
                        int64_t sequences, int64_t first, int64_t count) {
  int64_t bytes = sequences * count * frame_count(frames) * (int64_t)width;
  if (frames->offset >= 0 && frames->type == NEAP_FLOAT32)
    return transfer(frames, false, out,
                    frames->offset + frame_start(frames, sequence, first) * (int64_t)width, bytes);
  NeapRegion region = {{sequence, first}, frames->shape};
  region.shape.size[0] = sequences, region.shape.size[1] = count;
  return hdf5_read_region(out, frames->id, frames->storage.half ? hdf5_half_type() : H5T_NATIVE_FLOAT,
                          &region, frames->path, frames->name);
}

// Reads whole sequences, or some frames of one, as float32.
static bool decode(float *out, const NeapFrames *frames, int64_t sequence, int64_t sequences, int64_t first,
                   int64_t count) {
  if (!frames->storage.half) return read_stored(out, sizeof *out, frames, sequence, sequences, first, count);
  int64_t numbers = sequences * count * frame_count(frames);
  uint16_t *halves = neap_allocate((size_t)numbers * sizeof *halves);
  bool ok = halves && read_stored(halves, sizeof *halves, frames, sequence, sequences, first, count);
  if (ok) NEAP_DISPATCH(neap_half_kernels)->widen(out, halves, numbers);
  neap_free(halves);
  return ok;
}

// Widening float16 is as quick as copying, so it does not count.
static bool needs_decoding(const NeapFrames *frames) {
  return frames->offset < 0 || frames->type != NEAP_FLOAT32;
}

static bool fetch(float *out, const NeapFrames *frames, int64_t sequence, int64_t first, int64_t count) {
  if (!frames->cached.storage) return decode(out, frames, sequence, 1, first, count);
  memcpy(out, frames->cached.floats + frame_start(frames, sequence, first),
         (size_t)(count * frame_count(frames)) * sizeof(float));
  return true;
}

static bool allocate(NeapTensor *out, const NeapFrames *frames, NeapShape shape) {
  return neap_empty(out, shape) || NEAP_FAIL("%s: '%s': %s", frames->path, frames->name, neap_error());
}

bool neap_frames_read(NeapTensor *out, const NeapFrames *frames, int64_t sequence, int64_t first,
                      int64_t count) {
  if (!check_range(frames, sequence, first, count) || !allocate(out, frames, block_shape(frames, count)) ||
      !fetch(out->floats, frames, sequence, first, count))
    return false;
  int64_t bad = neap_find_nonfinite(out);
  return bad < 0 || fail_nonfinite(frames, "holds", sequence, first + bad / frame_count(frames));
}

bool neap_frames_gather(NeapTensor *out, const NeapFrames *frames, const NeapTensor *sequences,
                        const NeapTensor *indices) {
  int64_t count = neap_count(sequences), size = frame_count(frames);
  NEAP_REQUIRE(sequences->type == NEAP_INT64 && indices->type == NEAP_INT64 && neap_count(indices) == count,
               "gather: the sequences and frames must be integers, and as many of each");
  if (!allocate(out, frames, block_shape(frames, count))) return false;
  for (int64_t i = 0; i < count; i++) {
    int64_t sequence = sequences->integers[i], index = indices->integers[i];
    if (!neap_proceed() || !check_range(frames, sequence, index, 1) ||
        !fetch(out->floats + i * size, frames, sequence, index, 1))
      return false;
  }
  int64_t bad = neap_find_nonfinite(out);
  return bad < 0 ||
         fail_nonfinite(frames, "holds", sequences->integers[bad / size], indices->integers[bad / size]);
}

// How many sequences a chunk spans: reading that many at once decodes each chunk once.
static int64_t sequences_per_chunk(const NeapFrames *frames) {
  hsize_t chunk[NEAP_MAX_RANK] = {1};
  hid_t creation = H5Dget_create_plist(frames->id);
  if (H5Pget_layout(creation) == H5D_CHUNKED) H5Pget_chunk(creation, NEAP_MAX_RANK, chunk);
  hdf5_release(creation);
  return chunk[0] ? (int64_t)chunk[0] : 1;
}

bool neap_frames_cache(NeapFrames *frames) {
  if (!needs_decoding(frames)) {
    int64_t bytes = neap_shape_count(frames->shape) * (int64_t)neap_frames_width(frames);
    posix_fadvise(frames->descriptor, frames->offset, bytes, POSIX_FADV_WILLNEED);
    return true;
  }
  if (frames->cached.storage) return true;
  int64_t total = frames->shape.size[0], stride = sequences_per_chunk(frames);
  bool ok = allocate(&frames->cached, frames, frames->shape);
  for (int64_t sequence = 0; ok && sequence < total; sequence += stride)
    ok = neap_proceed() &&
         decode(frames->cached.floats + frame_start(frames, sequence, 0), frames, sequence,
                stride < total - sequence ? stride : total - sequence, 0, frames->shape.size[1]);
  if (!ok) neap_release(&frames->cached);
  return ok;
}

// Starts the disk on each stretch as it fills, so that the final sync has little to wait for.
static void start_writeback(int descriptor, int64_t begin, int64_t end) {
  begin -= begin % WRITEBACK_BYTES;
  end -= end % WRITEBACK_BYTES;
  if (end > begin) sync_file_range(descriptor, begin, end - begin, SYNC_FILE_RANGE_WRITE);
}

static bool store(const NeapFrames *frames, int64_t sequence, int64_t first, int64_t count, char *data) {
  int64_t width = (int64_t)neap_frames_width(frames), bytes = frame_count(frames) * width;
  if (frames->storage.compressed) {
    for (int64_t i = 0; i < count; i++)
      if (!hdf5_write_compressed(frames, sequence, first + i, data + i * bytes)) return false;
    return true;
  }
  NEAP_REQUIRE(frames->offset >= 0, "%s: '%s' is not laid out for writing", frames->path, frames->name);
  int64_t offset = frames->offset + frame_start(frames, sequence, first) * width;
  if (!transfer(frames, true, data, offset, count * bytes)) return false;
  start_writeback(frames->descriptor, offset, offset + count * bytes);
  return true;
}

static bool fail_overflow(const NeapFrames *frames, int64_t sequence, int64_t first, const float *values) {
  int64_t i = 0;
  while (fabsf(values[i]) < NEAP_HALF_OVERFLOW) i++;
  return NEAP_FAIL("%s: '%s' reaches %g in sequence %" PRId64 ", frame %" PRId64
                   " (counting from 1), but float16 holds at most 65504; store it as float32",
                   frames->path, frames->name, values[i], sequence + 1, first + i / frame_count(frames) + 1);
}

bool neap_frames_write(const NeapFrames *frames, int64_t sequence, int64_t first, const NeapTensor *values) {
  NeapShape frame = without_first_axis(block_shape(frames, 1));
  bool is_block = values->shape.rank == frame.rank + 1;
  int64_t count = is_block ? values->shape.size[0] : 1;
  NEAP_REQUIRE(values->type == frames->type &&
                   neap_same_shape(values->shape, is_block ? block_shape(frames, count) : frame),
               "%s: a frame of '%s' is %s of shape %s, not %s of shape %s", frames->path, frames->name,
               neap_type_name(frames->type), neap_shape_text(frame).text, neap_type_name(values->type),
               neap_shape_text(values->shape).text);
  if (!check_range(frames, sequence, first, count)) return false;
  if (neap_count(values) == 0) return true;
  int64_t bad = neap_find_nonfinite(values);
  if (bad >= 0) return fail_nonfinite(frames, "would hold", sequence, first + bad / frame_count(frames));
  if (!frames->storage.half) return store(frames, sequence, first, count, values->data);
  uint16_t *halves = neap_allocate((size_t)neap_count(values) * sizeof *halves);
  bool ok = halves &&
            (NEAP_DISPATCH(neap_half_kernels)->narrow(halves, values->floats, neap_count(values)) ||
             fail_overflow(frames, sequence, first, values->floats)) &&
            store(frames, sequence, first, count, (char *)halves);
  neap_free(halves);
  return ok;
}
