// Where a volume's voxels lie in the world.
#pragma once

#include <stdbool.h>

// y = m[:, 0:3] x + m[:, 3]
typedef struct {
  double m[3][4];
} NeapVoxelMap;

typedef struct {
  NeapVoxelMap to_world; // whole indices are the centres of voxels
  bool flat;             // a 2D field: the same at every z, and stored as the leaves at z = 0
} NeapPlacement;

// Fails unless the map is finite and can be inverted.
bool neap_require_placement(const NeapPlacement *placement);

// The side of a cube with a voxel's volume.
double neap_voxel_size(const NeapPlacement *placement);

NeapVoxelMap neap_world_to_index(const NeapPlacement *placement);

// From one placement's indices to another's. Rounding is removed, so voxels that coincide do so exactly.
NeapVoxelMap neap_index_to_index(const NeapPlacement *from, const NeapPlacement *to);

bool neap_same_placement(const NeapPlacement *a, const NeapPlacement *b);

// Voxel i of the result covers the voxels 2i and 2i + 1 along each axis.
NeapPlacement neap_coarser(const NeapPlacement *placement);

void neap_map_point(double out[3], const NeapVoxelMap *map, const double point[3]);
