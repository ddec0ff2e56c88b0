// Regions: which voxels a result is to have.
#pragma once

#include "retime/volume.h"

// No voxel is followed farther than this many voxels.
enum { NEAP_MAX_TRAVEL = 512 };

// Adds to a region that is being built the whole leaves within `margin` of its voxels from a volume's active
// ones, and from all that those pass as they move by `scale` times a displacement, which may be NULL.
bool neap_region_cover(NeapVolume *region, const NeapVolume *volume, const NeapVolume *displacement,
                       double scale, double margin);

// Adds the leaves and active voxels of a volume with the same placement.
bool neap_region_include(NeapVolume *region, const NeapVolume *volume);

// Morphology with a cube of side 2 radius + 1. Closing is dilating and then eroding: it fills gaps narrower
// than the cube. These give regions.
bool neap_region_dilate(NeapVolume *out, const NeapVolume *volume, int radius);
bool neap_region_erode(NeapVolume *out, const NeapVolume *volume, int radius);

typedef struct {
  float threshold;         // a voxel whose channels are all this close to the background becomes background
  bool level_set;          // voxels at minus the background are inactive too, but keep their value
  const NeapVoxelBox *box; // voxels outside it become background; may be NULL
} NeapPruning;

// Makes active what differs from the background, and drops the leaves in which nothing does.
bool neap_volume_prune(NeapVolume *out, const NeapVolume *volume, NeapPruning pruning);

// The threshold, up to `most`, at which pruning leaves about so many voxels.
float neap_pruning_threshold(const NeapVolume *volume, double voxels, float most);
