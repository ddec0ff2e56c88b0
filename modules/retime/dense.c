#include "retime/dense.h"

#include "core/simd.h"
#include "retime/advect.h"

enum { N = NEAP_LEAF_VOXELS };

typedef struct {
  const NeapVolume *volume;
  NeapVoxelBox box;
  float *floats;
  int channels;
  bool all_active;
} Dense;

// A voxel's channels in the tensor, or NULL outside it.
static float *element(const Dense *dense, int64_t leaf, int voxel) {
  int32_t index[3];
  neap_voxel_index(index, dense->volume, leaf, voxel);
  int64_t place = 0;
  for (int axis = dense->volume->placement.flat ? 1 : 2; axis >= 0; axis--) {
    if (index[axis] < dense->box.low[axis] || index[axis] > dense->box.high[axis]) return NULL;
    place = place * (dense->box.high[axis] - dense->box.low[axis] + 1) + index[axis] - dense->box.low[axis];
  }
  return dense->floats + place * dense->channels;
}

static bool is_kept(const Dense *dense, const float *channels) {
  bool kept = channels && dense->all_active;
  for (int c = 0; channels && c < dense->channels; c++) kept |= channels[c] != 0;
  return kept;
}

static void read_leaf(void *context, int64_t leaf) {
  const Dense *dense = context;
  for (int voxel = 0; voxel < N; voxel++) {
    const float *channels = element(dense, leaf, voxel);
    dense->volume->masks[leaf][voxel >> 6] |= (uint64_t)is_kept(dense, channels) << (voxel & 63);
    for (int c = 0; c < dense->channels; c++)
      neap_leaf_values(dense->volume, leaf, c)[voxel] = channels ? channels[c] : 0;
  }
}

bool neap_volume_from_tensor(NeapVolume *out, const NeapTensor *tensor, const NeapPlacement *placement,
                             const int32_t low[3], bool all_active) {
  int dim = placement->flat ? 2 : 3, rank = tensor->shape.rank;
  if (!neap_require_float("volume", tensor)) return false;
  NEAP_REQUIRE(rank == dim ||
                   (rank == dim + 1 && tensor->shape.size[dim] >= 1 && tensor->shape.size[dim] <= 3),
               "volume: the tensor has shape %s, but must be [z, y, x], with or without up to 3 channels",
               neap_shape_text(tensor->shape).text);
  Dense dense = {out, {{0}, {0}}, tensor->floats, rank == dim ? 1 : (int)tensor->shape.size[dim], all_active};
  for (int axis = 0; axis < dim; axis++) {
    int64_t high = low[axis] + tensor->shape.size[dim - 1 - axis] - 1;
    dense.box.low[axis] = low[axis], dense.box.high[axis] = (int32_t)neap_min(high, NEAP_MAX_INDEX);
  }
  out->placement = *placement;
  const float *channels = tensor->floats;
  for (int32_t z = dense.box.low[2]; z <= dense.box.high[2]; z++)
    for (int32_t y = low[1]; y <= dense.box.high[1]; y++)
      for (int32_t x = low[0], touched = INT32_MAX; x <= dense.box.high[0]; x++, channels += dense.channels) {
        if (touched == (x & ~7) || !is_kept(&dense, channels)) continue;
        if (neap_touch_leaf(out, x, y, z) < 0) return false;
        touched = x & ~7;
      }
  return neap_allocate_values(out, dense.channels, NULL) && neap_each_leaf(out, 2e3, read_leaf, &dense);
}

void neap_make_level_set(NeapVolume *volume, float band) {
  volume->background[0] = band;
  for (int64_t leaf = 0; leaf < volume->count; leaf++) {
    float *values = neap_leaf_values(volume, leaf, 0);
    for (int voxel = 0; voxel < N; voxel++) {
      values[voxel] = neap_maxf(values[voxel] + band, -band);
      if (values[voxel] == -band) volume->masks[leaf][voxel >> 6] &= ~(1ULL << (voxel & 63));
    }
  }
}

static void write_leaf(void *context, int64_t leaf) {
  const Dense *dense = context;
  const NeapVolume *volume = dense->volume;
  for (int voxel = 0; voxel < N; voxel += volume->placement.flat ? NEAP_LEAF : 1) {
    float *channels = element(dense, leaf, voxel);
    for (int c = 0; channels && c < dense->channels; c++)
      channels[c] = volume->channels ? neap_leaf_values(volume, leaf, c)[voxel]
                                     : (float)neap_is_active(volume, leaf, voxel);
  }
}

bool neap_volume_to_tensor(NeapTensor *out, const NeapVolume *volume, NeapVoxelBox box) {
  NeapShape shape = {0};
  for (int axis = volume->placement.flat ? 1 : 2; axis >= 0; axis--)
    shape.size[shape.rank++] = neap_max(0, (int64_t)box.high[axis] - box.low[axis] + 1);
  if (volume->channels > 1) shape.size[shape.rank++] = volume->channels;
  if (!neap_empty(out, shape)) return false;
  Dense dense = {
      .volume = volume, .box = box, .floats = out->floats, .channels = (int)neap_max(volume->channels, 1)};
  for (int64_t i = 0, count = neap_count(out); i < count; i += dense.channels)
    for (int c = 0; c < dense.channels; c++) out->floats[i + c] = volume->background[c];
  return neap_each_leaf(volume, 2e3, write_leaf, &dense);
}

bool neap_volume_to_points(NeapTensor *positions, NeapTensor *values, const NeapVolume *volume,
                           const NeapVolume *displacement) {
  int64_t count = 0;
  for (int64_t leaf = 0; leaf < volume->count; leaf++) count += neap_count_active(volume, leaf);
  if ((displacement && !neap_require_channels("points", displacement, 3)) ||
      !neap_empty_as(positions, NEAP_FLOAT64, NEAP_SHAPE(count, 3)) ||
      !neap_empty(values, NEAP_SHAPE(count, volume->channels)))
    return false;
  NeapSampler by = neap_sampler(displacement ? displacement : volume, volume);
  double *position = positions->doubles;
  float *value = values->floats, scratch[3 * N];
  for (int64_t leaf = 0; leaf < volume->count; leaf++) {
    const float *moves = displacement ? neap_sample_leaf(&by, leaf, scratch) : NULL;
    for (int voxel = 0; voxel < N; voxel++) {
      if (!neap_is_active(volume, leaf, voxel)) continue;
      int32_t index[3];
      neap_voxel_index(index, volume, leaf, voxel);
      neap_map_point(position, &volume->placement.to_world, (double[]){index[0], index[1], index[2]});
      for (int axis = 0; moves && axis < 3; axis++) position[axis] += moves[axis * N + voxel];
      for (int c = 0; c < volume->channels; c++) *value++ = neap_leaf_values(volume, leaf, c)[voxel];
      position += 3;
    }
  }
  return neap_proceed();
}
