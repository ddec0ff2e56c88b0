// The sparse volume: leaves of 8x8x8 voxels, found through a hash table. Time and memory follow the number of
// leaves, wherever they lie.
//
//   origins  | x y z | x y z | ...                    a leaf's lowest voxel, in multiples of 8
//   masks    | 8 words | 8 words | ...                which voxels are active: bit 8y + z of word x
//   values   | channel 0: 512 | channel 1: 512 | ...  leaf after leaf; voxel 64x + 8y + z, as in OpenVDB
//
// Outside its leaves a volume has its background. One with no channels is a region: a set of voxels.
//
// As with tensors, a NeapVolume is a small value that owns references to blocks, which never change once they
// are shared. Operations fill an `out` that comes in zeroed; the caller releases it, after a failure too.
// Vectors are in world units, and stand at the centres of voxels. Nothing here is differentiable.
#pragma once

#include <stdint.h>

#include "core/tensor.h"
#include "retime/placement.h"

enum { NEAP_LEAF = 8, NEAP_LEAF_VOXELS = 512, NEAP_MAX_CHANNELS = 9, NEAP_MAX_INDEX = 1 << 29 };

typedef struct {
  NeapPlacement placement;
  int channels;
  float background[NEAP_MAX_CHANNELS];
  int64_t count; // of leaves
  int32_t (*origins)[3];
  uint64_t (*masks)[NEAP_LEAF];
  float *values;
  int32_t *slots; // leaves by their origin's hash, or -1; twice as many as there is room for leaves
  int64_t slot_count;
} NeapVolume;

// The voxels from `low` to `high`, both included. It is empty if low[0] > high[0].
typedef struct {
  int32_t low[3], high[3];
} NeapVoxelBox;

static inline int64_t neap_leaf_slot(const NeapVolume *volume, int32_t x, int32_t y, int32_t z) {
  uint64_t hash = (uint32_t)x * 0x9E3779B97F4A7C15U + (uint32_t)y * 0xC2B2AE3D27D4EB4FU +
                  (uint32_t)z * 0x165667B19E3779F9U;
  for (int64_t slot = (int64_t)(hash >> 32);; slot++) {
    slot &= volume->slot_count - 1;
    if (volume->slots[slot] < 0) return slot;
    const int32_t *origin = volume->origins[volume->slots[slot]];
    if (origin[0] == x && origin[1] == y && origin[2] == z) return slot;
  }
}

// The leaf that holds a voxel, or -1.
static inline int64_t neap_find_leaf(const NeapVolume *volume, int32_t x, int32_t y, int32_t z) {
  if (!volume->count) return -1;
  return volume->slots[neap_leaf_slot(volume, x & ~7, y & ~7, volume->placement.flat ? 0 : z & ~7)];
}

// The leaf of `volume` that lies on a leaf of `other`, or -1.
static inline int64_t neap_matching_leaf(const NeapVolume *volume, const NeapVolume *other, int64_t leaf) {
  const int32_t *origin = other->origins[leaf];
  return volume->origins == other->origins ? leaf : neap_find_leaf(volume, origin[0], origin[1], origin[2]);
}

static inline int neap_voxel_in_leaf(int32_t x, int32_t y, int32_t z) {
  return (x & 7) << 6 | (y & 7) << 3 | (z & 7);
}

static inline void neap_voxel_index(int32_t index[3], const NeapVolume *volume, int64_t leaf, int voxel) {
  for (int axis = 0; axis < 3; axis++)
    index[axis] = volume->origins[leaf][axis] + (voxel >> (6 - 3 * axis) & 7);
}

static inline float *neap_leaf_values(const NeapVolume *volume, int64_t leaf, int channel) {
  return volume->values + (leaf * volume->channels + channel) * NEAP_LEAF_VOXELS;
}

static inline bool neap_is_active(const NeapVolume *volume, int64_t leaf, int voxel) {
  return volume->masks[leaf][voxel >> 6] >> (voxel & 63) & 1;
}

static inline void neap_activate(NeapVolume *volume, int64_t leaf, int voxel) {
  volume->masks[leaf][voxel >> 6] |= (uint64_t)1 << (voxel & 63);
}

// Building: set the placement, touch leaves, and then give them values.

// Finds or adds the leaf that holds a voxel. A new one has no active voxel. -1 on failure.
int64_t neap_touch_leaf(NeapVolume *volume, int32_t x, int32_t y, int32_t z);

// Makes room for this many leaves in all.
bool neap_reserve_leaves(NeapVolume *volume, int64_t count);

// The values are uninitialised. A NULL background is zero.
bool neap_allocate_values(NeapVolume *volume, int channels, const float *background);

// The placement, leaves and active voxels of `where`, with new values.
bool neap_volume_like(NeapVolume *out, const NeapVolume *where, int channels, const float *background);

// Lets the masks be changed.
bool neap_own_masks(NeapVolume *volume);

NeapVolume neap_volume_share(const NeapVolume *volume);
void neap_volume_release(NeapVolume *volume);

// Runs over leaves in parallel, and then fails if a stop was asked for.
typedef void NeapLeafBody(void *context, int64_t leaf);
bool neap_each_leaf(const NeapVolume *volume, double leaf_ns, NeapLeafBody *body, void *context);

void neap_fill_background(float *values, const NeapVolume *volume);

// Gives a leaf's inactive voxels the values of another leaf, or the background if that is NULL.
void neap_restore_inactive(const NeapVolume *volume, int64_t leaf, const float *values);

int neap_count_active(const NeapVolume *volume, int64_t leaf);

// Of a leaf's active voxels.
NeapVoxelBox neap_leaf_box(const NeapVolume *volume, int64_t leaf);

// Fails, in the name of the operation, unless the volume has so many channels.
bool neap_require_channels(const char *operation, const NeapVolume *volume, int channels);

// Fails unless the two have the same leaves in the same order, as when both were made on one region.
bool neap_require_alike(const char *operation, const NeapVolume *a, const NeapVolume *b);
