// The work on one leaf. Arrays hold 512 values for each channel.
#pragma once

#include "core/isa.h"
#include "retime/volume.h"

// Where a leaf's voxels fall in another volume's index space. They are kept relative to a voxel near them, so
// their precision does not depend on the distance from the origin.
typedef struct {
  int32_t base[3];
  float at[3][NEAP_LEAF_VOXELS];
} NeapSites;

typedef struct {
  void (*locate)(NeapSites *sites, const NeapVoxelMap *map, const int32_t origin[3]);

  // Moves the sites by `scale` times the vectors, which the map's linear part turns into index space.
  void (*displace)(NeapSites *out, const NeapSites *sites, const NeapVoxelMap *map, const float *vectors,
                   float scale);

  // Trilinear, or Catmull-Rom held to the range of the eight nearest voxels.
  void (*sample)(float *out, const NeapVolume *volume, const NeapSites *sites, bool cubic);

  // The same as trilinear sampling, for a leaf at twice the volume's resolution.
  void (*upsample)(float *out, const NeapVolume *volume, const int32_t origin[3]);
} NeapSiteKernels;

NEAP_DECLARE_KERNELS(NeapSiteKernels, neap_site_kernels);

// The six distinct entries of a symmetric 3x3 matrix (xx, xy, xz, yy, yz, zz), and then a vector.
enum { NEAP_FLOW_TERMS = 9 };

typedef struct {
  // Over each voxel's 3x3x3 neighbourhood.
  void (*mean)(float *out, const NeapVolume *volume, int64_t leaf, int channel);
  void (*median)(float *out, const NeapVolume *volume, int64_t leaf, int channel);

  // The sum of the gradient's magnitude, by central differences in index space.
  float (*variation)(const NeapVolume *volume, const int32_t origin[3]);

  // Averages blocks of 2x2x2 into one eighth of a coarser leaf, whose first voxel is `out`.
  void (*halve)(float *out, const float *values);

  // See flow.c. False, with nothing written, where both volumes are uniform.
  bool (*linearise)(float *terms, const NeapVolume *a, const NeapVolume *b, int64_t leaf,
                    const NeapVoxelMap *to_index);
  void (*invert)(float *system, const float *terms, const float *shift, const float *diagonal);
  void (*relax)(float *out, const float *system, const NeapVolume *shift, int64_t leaf, float coupling);
} NeapLeafKernels;

NEAP_DECLARE_KERNELS(NeapLeafKernels, neap_leaf_kernels);
