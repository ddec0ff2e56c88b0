// Volumes to and from tensors, which are [z, y, x] or [z, y, x, channel]; for a flat volume, without the z.
#pragma once

#include "retime/volume.h"

// The tensor's first element becomes the voxel `low`. Voxels that differ from zero are active, or all of
// them.
bool neap_volume_from_tensor(NeapVolume *out, const NeapTensor *tensor, const NeapPlacement *placement,
                             const int32_t low[3], bool all_active);

// Turns a new volume of distances less `band` into a level set, which is active where they are within the
// band.
void neap_make_level_set(NeapVolume *volume, float band);

// A region gives 1 at its voxels.
bool neap_volume_to_tensor(NeapTensor *out, const NeapVolume *volume, NeapVoxelBox box);

// The world positions of the active voxels, as float64 [n, 3], moved by a displacement that may be NULL; and
// their values, [n, channel].
bool neap_volume_to_points(NeapTensor *positions, NeapTensor *values, const NeapVolume *volume,
                           const NeapVolume *displacement);
