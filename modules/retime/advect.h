// Moving volumes. The volumes of one call may have different placements; a result has that of `where`.
#pragma once

#include "retime/kernels.h"

// Reads a volume at the voxels of another one's leaves.
typedef struct {
  const NeapVolume *source, *where;
  NeapVoxelMap from_where, from_world;
  bool coincide, is_coarser;
} NeapSampler;

NeapSampler neap_sampler(const NeapVolume *source, const NeapVolume *where);

// The source's own leaf if the voxels coincide, and otherwise `scratch`, filled by linear interpolation.
const float *neap_sample_leaf(const NeapSampler *sampler, int64_t leaf, float *scratch);

// How far each voxel of `where` travels through a steady velocity, by Runge-Kutta of order 1, 2 or 4. The
// velocity may be weighted, as by neap_volume_weigh: paths that leave it then go straight on.
bool neap_volume_trace(NeapVolume *out, const NeapVolume *velocity, const NeapVolume *where, double time,
                       int order, int steps);

// out(x) = source(x + displacement(x)) at the active voxels of `where`. The displacement may be NULL.
bool neap_volume_warp(NeapVolume *out, const NeapVolume *source, const NeapVolume *where,
                      const NeapVolume *displacement, bool cubic);

// Moves every voxel by the displacement, and spreads it over the eight voxels around its landing place. The
// result has the same leaves, and is weighted as neap_volume_extend expects. A voxel weighs 1 + importance.
bool neap_volume_splat(NeapVolume *out, const NeapVolume *volume, const NeapVolume *displacement,
                       const NeapVolume *importance);
