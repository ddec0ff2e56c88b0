#include "retime/volume.h"

#include "core/memory.h"
#include "core/simd.h"
#include "core/threads.h"

bool neap_reserve_leaves(NeapVolume *volume, int64_t count) {
  if (2 * count <= volume->slot_count) return true;
  double bytes = (double)count * NEAP_LEAF_VOXELS * sizeof(float);
  NEAP_REQUIRE(bytes < (double)neap_memory_limit(), "out of memory: a volume of %.3g voxels is needed",
               (double)count * NEAP_LEAF_VOXELS);
  NeapVolume grown = *volume;
  for (grown.slot_count = 64; grown.slot_count < 2 * count;) grown.slot_count *= 2;
  size_t room = (size_t)grown.slot_count / 2;
  grown.origins = neap_allocate(room * sizeof *grown.origins);
  grown.masks = neap_allocate(room * sizeof *grown.masks);
  grown.slots = neap_allocate(2 * room * sizeof *grown.slots);
  if (!grown.origins || !grown.masks || !grown.slots) {
    neap_volume_release(&grown);
    return false;
  }
  memset(grown.slots, -1, 2 * room * sizeof *grown.slots);
  for (int32_t leaf = 0; leaf < volume->count; leaf++) {
    const int32_t *origin = memcpy(grown.origins[leaf], volume->origins[leaf], sizeof *grown.origins);
    memcpy(grown.masks[leaf], volume->masks[leaf], sizeof *grown.masks);
    grown.slots[neap_leaf_slot(&grown, origin[0], origin[1], origin[2])] = leaf;
  }
  neap_volume_release(volume);
  *volume = grown;
  return true;
}

int64_t neap_touch_leaf(NeapVolume *volume, int32_t x, int32_t y, int32_t z) {
  int64_t leaf = neap_find_leaf(volume, x, y, z);
  if (leaf >= 0) return leaf;
  if (neap_min(x, neap_min(y, z)) < -NEAP_MAX_INDEX || neap_max(x, neap_max(y, z)) >= NEAP_MAX_INDEX) {
    neap_set_error("a voxel lies more than %d voxels from the origin", NEAP_MAX_INDEX);
    return -1;
  }
  if (!neap_reserve_leaves(volume, volume->count + 1)) return -1;
  leaf = volume->count++;
  int32_t origin[3] = {x & ~7, y & ~7, volume->placement.flat ? 0 : z & ~7};
  memcpy(volume->origins[leaf], origin, sizeof origin);
  memset(volume->masks[leaf], 0, sizeof *volume->masks);
  volume->slots[neap_leaf_slot(volume, origin[0], origin[1], origin[2])] = (int32_t)leaf;
  return leaf;
}

bool neap_allocate_values(NeapVolume *volume, int channels, const float *background) {
  NEAP_REQUIRE(channels <= NEAP_MAX_CHANNELS, "a volume has too many channels (%d)", channels);
  volume->channels = channels;
  for (int c = 0; c < NEAP_MAX_CHANNELS; c++)
    volume->background[c] = background && c < channels ? background[c] : 0;
  volume->values = neap_allocate((size_t)(volume->count * channels) * NEAP_LEAF_VOXELS * sizeof(float));
  return volume->values;
}

bool neap_volume_like(NeapVolume *out, const NeapVolume *where, int channels, const float *background) {
  *out = neap_volume_share(where);
  neap_free(out->values);
  out->values = NULL;
  return neap_allocate_values(out, channels, background);
}

bool neap_own_masks(NeapVolume *volume) {
  if (!volume->count || !neap_is_shared(volume->masks)) return true;
  size_t bytes = (size_t)volume->count * sizeof *volume->masks;
  void *copy = neap_allocate(bytes);
  if (!copy) return false;
  memcpy(copy, volume->masks, bytes);
  neap_free(volume->masks);
  volume->masks = copy;
  return true;
}

NeapVolume neap_volume_share(const NeapVolume *volume) {
  void *blocks[] = {volume->origins, volume->masks, volume->values, volume->slots};
  for (int i = 0; i < 4; i++)
    if (blocks[i]) neap_retain(blocks[i]);
  return *volume;
}

void neap_volume_release(NeapVolume *volume) {
  void *blocks[] = {volume->origins, volume->masks, volume->values, volume->slots};
  for (int i = 0; i < 4; i++) neap_free(blocks[i]);
  *volume = (NeapVolume){0};
}

typedef struct {
  NeapLeafBody *body;
  void *context;
  int64_t count, taken;
} Leaves;

// Empty leaves cost next to nothing, so workers take a few at a time instead of keeping to their shares.
static void run_leaves(void *context, int64_t begin, int64_t end, int worker) {
  (void)begin, (void)end, (void)worker;
  Leaves *leaves = context;
  int64_t batch = 1 + leaves->count / (16 * neap_threads()), first;
  while ((first = __atomic_fetch_add(&leaves->taken, batch, __ATOMIC_RELAXED)) < leaves->count)
    for (int64_t leaf = first; leaf < neap_min(first + batch, leaves->count); leaf++)
      leaves->body(leaves->context, leaf);
}

bool neap_each_leaf(const NeapVolume *volume, double leaf_ns, NeapLeafBody *body, void *context) {
  neap_parallel_for(volume->count, leaf_ns, run_leaves, &(Leaves){body, context, volume->count, 0});
  return neap_proceed();
}

void neap_fill_background(float *values, const NeapVolume *volume) {
  for (int c = 0; c < volume->channels; c++, values += NEAP_LEAF_VOXELS) {
    float background = volume->background[c];
    for (int i = 0; i < NEAP_LEAF_VOXELS; i++) values[i] = background;
  }
}

void neap_restore_inactive(const NeapVolume *volume, int64_t leaf, const float *values) {
  for (int x = 0; x < NEAP_LEAF; x++)
    for (uint64_t rest = ~volume->masks[leaf][x]; rest; rest &= rest - 1) {
      int voxel = 64 * x + __builtin_ctzll(rest);
      for (int c = 0; c < volume->channels; c++)
        neap_leaf_values(volume, leaf, c)[voxel] =
            values ? values[c * NEAP_LEAF_VOXELS + voxel] : volume->background[c];
    }
}

int neap_count_active(const NeapVolume *volume, int64_t leaf) {
  int count = 0;
  for (int x = 0; x < NEAP_LEAF; x++) count += __builtin_popcountll(volume->masks[leaf][x]);
  return count;
}

NeapVoxelBox neap_leaf_box(const NeapVolume *volume, int64_t leaf) {
  uint64_t shadow = 0;
  unsigned present[3] = {0};
  for (int x = 0; x < NEAP_LEAF; x++) {
    shadow |= volume->masks[leaf][x];
    present[0] |= (unsigned)(volume->masks[leaf][x] != 0) << x;
  }
  if (!shadow) return (NeapVoxelBox){{1, 1, 1}, {0, 0, 0}};
  for (int y = 0; y < NEAP_LEAF; y++) {
    unsigned row = shadow >> 8 * y & 0xFF;
    present[1] |= (unsigned)(row != 0) << y;
    present[2] |= row;
  }
  NeapVoxelBox box;
  for (int axis = 0; axis < 3; axis++) {
    box.low[axis] = volume->origins[leaf][axis] + __builtin_ctz(present[axis]);
    box.high[axis] = volume->origins[leaf][axis] + 31 - __builtin_clz(present[axis]);
  }
  return box;
}

bool neap_require_channels(const char *operation, const NeapVolume *volume, int channels) {
  NEAP_REQUIRE(volume->channels == channels, "%s: a volume has %d channel%s, but must have %d", operation,
               volume->channels, volume->channels == 1 ? "" : "s", channels);
  return true;
}

bool neap_require_alike(const char *operation, const NeapVolume *a, const NeapVolume *b) {
  NEAP_REQUIRE(a->origins == b->origins, "%s: the volumes must be made on the same region", operation);
  return true;
}
