// An HDF5 array shaped [sequence, frame, ...], read and written a few frames at a time.
//
// NaN and infinity pass in neither direction. Indices count from 0 here, and from 1 in messages.
#pragma once

#include "io/hdf5_file.h"

typedef struct {
  bool half;       // float32 numbers are kept as float16; writing one that is too large for that fails
  bool compressed; // without loss. The file then grows, and is sound only once it is closed
} NeapStorage;

// Zeroed, it is closed. While open it keeps its file open.
typedef struct {
  int64_t id;
  char *path, *name;
  NeapShape shape;
  NeapType type;
  NeapStorage storage;
  int descriptor;
  int64_t offset;    // where the numbers start in the file, if they lie there as in memory; otherwise -1
  NeapTensor cached; // all of them as float32, or absent
} NeapFrames;

bool neap_frames_open(NeapFrames *frames, const NeapHdf5 *file, const char *name);

// Unless it is compressed, reserves the array's space on the disk. Writing to it then changes nothing else in
// the file, so a writer that is killed harms no frame.
bool neap_frames_create(NeapFrames *frames, const NeapHdf5 *file, const char *name, NeapType type,
                        NeapShape shape, NeapStorage storage);

// The bytes of one number in the file.
static inline size_t neap_frames_width(const NeapFrames *frames) {
  return frames->storage.half ? 2 : neap_type_size(frames->type);
}

void neap_frames_close(NeapFrames *frames);

// `count` consecutive frames of one sequence, as float32 [count, ...].
bool neap_frames_read(NeapTensor *out, const NeapFrames *frames, int64_t sequence, int64_t first,
                      int64_t count);

// The frames named by two int64 vectors of one length, as float32 [length, ...].
bool neap_frames_gather(NeapTensor *out, const NeapFrames *frames, const NeapTensor *sequences,
                        const NeapTensor *indices);

// Brings the array into memory. One that needs no decoding is left to the system's page cache, which
// processes share.
bool neap_frames_cache(NeapFrames *frames);

// Stores one frame, or a block of them along a first axis, from `first` on.
bool neap_frames_write(const NeapFrames *frames, int64_t sequence, int64_t first, const NeapTensor *values);

// Copies one frame, still compressed, between two arrays that were created alike.
bool neap_frames_copy(const NeapFrames *to, const NeapFrames *from, int64_t sequence, int64_t index);
