// The point index: points sorted by the voxel that holds them, so that those near a place are found at once.
//
//   starts   | leaf 0: 512 | leaf 1: 512 | ... | end |    where each voxel's points begin
//   entries  | voxel 0's points | voxel 1's points | ...
#pragma once

#include "retime/volume.h"

typedef struct {
  float offset[3]; // from its voxel's centre, in voxels
  int32_t point;   // its row in the positions
} NeapIndexedPoint;

typedef struct {
  NeapVolume voxels; // the region of the voxels that hold a point
  int64_t count;
  int32_t *starts;
  NeapIndexedPoint *entries;
} NeapPointIndex;

// The positions are [n, 3], in the world.
bool neap_point_index(NeapPointIndex *out, const NeapTensor *positions, const NeapPlacement *placement);
void neap_point_index_release(NeapPointIndex *index);

// No search reaches farther, in voxels.
enum { NEAP_MAX_POINT_RADIUS = 8 };

// The rows of the points within `radius` voxels of a position in the world, as int64, in no order.
bool neap_points_near(NeapTensor *out, const NeapPointIndex *index, const double position[3], double radius);

// Moving least squares: each active voxel of `where`, which is placed like the index, takes the value of the
// polynomial of degree 0, 1 or 2 that best fits the points within `radius` voxels. A voxel with no point in
// reach is left inactive. The values are [n, channel].
bool neap_points_resample(NeapVolume *out, const NeapPointIndex *index, const NeapTensor *values,
                          const NeapVolume *where, int degree, double radius);
