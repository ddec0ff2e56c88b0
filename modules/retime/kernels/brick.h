// A brick: a dense copy of a small box of a volume, in which neighbours are a fixed stride apart. It spans
// whole leaves along z, so that it is copied in rows of eight.
#pragma once

#include "core/simd.h"
#include "retime/volume.h"

typedef struct {
  int32_t low[3], size[3];
} Brick;

NEAP_INLINE Brick brick_around(const int32_t low[3], const int32_t high[3]) {
  return (Brick){{low[0], low[1], low[2] & ~7},
                 {high[0] - low[0] + 1, high[1] - low[1] + 1, (high[2] | 7) + 1 - (low[2] & ~7)}};
}

NEAP_INLINE bool brick_is_empty(const Brick *brick, const NeapVolume *volume) {
  for (int32_t x = brick->low[0] & ~7; x < brick->low[0] + brick->size[0]; x += NEAP_LEAF)
    for (int32_t y = brick->low[1] & ~7; y < brick->low[1] + brick->size[1]; y += NEAP_LEAF)
      for (int32_t z = brick->low[2]; z < brick->low[2] + brick->size[2]; z += NEAP_LEAF)
        if (neap_find_leaf(volume, x, y, z) >= 0) return false;
  return true;
}

// As a vector, since a plain memcpy of this size is split in two.
NEAP_INLINE void copy_row(float *to, const float *from) {
  typedef float Row __attribute__((vector_size(NEAP_LEAF * sizeof(float)), aligned(sizeof(float))));
  *(Row *)to = *(const Row *)from;
}

static inline void fill_brick(float *restrict out, const Brick *brick, const NeapVolume *volume,
                              int channel) {
  float background[NEAP_LEAF];
  for (int z = 0; z < NEAP_LEAF; z++) background[z] = volume->background[channel];
  int32_t end_x = brick->low[0] + brick->size[0], end_y = brick->low[1] + brick->size[1];
  int64_t stride_y = brick->size[2], stride_x = stride_y * brick->size[1];
  for (int32_t x = brick->low[0]; x < end_x; x = (x | 7) + 1)
    for (int32_t y = brick->low[1]; y < end_y; y = (y | 7) + 1) {
      int64_t slabs = neap_min(end_x, (x | 7) + 1) - x, rows = neap_min(end_y, (y | 7) + 1) - y;
      for (int32_t z = 0; z < brick->size[2]; z += NEAP_LEAF) {
        int64_t leaf = neap_find_leaf(volume, x, y, brick->low[2] + z), step = leaf < 0 ? 0 : NEAP_LEAF;
        const float *from =
            leaf < 0 ? background : neap_leaf_values(volume, leaf, channel) + neap_voxel_in_leaf(x, y, 0);
        float *to = out + (x - brick->low[0]) * stride_x + (y - brick->low[1]) * stride_y + z;
        // The next channel's rows load while this one is used.
        int64_t ahead = leaf >= 0 && channel + 1 < volume->channels ? NEAP_LEAF_VOXELS : 0;
        for (int64_t i = 0; i < slabs; i++)
          for (int64_t j = 0; j < rows; j++) {
            const float *row = from + (NEAP_LEAF * i + j) * step;
            __builtin_prefetch(row + ahead, 0, 2);
            copy_row(to + i * stride_x + j * stride_y, row);
          }
      }
    }
}
