// Sums of volumes, and sums over them.
#pragma once

#include "retime/volume.h"

// p a + q b, over the voxels of both, which must have one placement. `b` may be NULL.
bool neap_volume_combine(NeapVolume *out, const NeapVolume *a, double p, const NeapVolume *b, double q);

// The channels of `a` and then those of `b`, which is resampled on the voxels of `a`.
bool neap_volume_stack(NeapVolume *out, const NeapVolume *a, const NeapVolume *b);

bool neap_volume_channels(NeapVolume *out, const NeapVolume *volume, int first, int count);

bool neap_volume_clamp(NeapVolume *out, const NeapVolume *volume, double low, double high);

// v / (|v| + knee), which gives faint smoke a contrast like that of dense smoke.
bool neap_volume_compress(NeapVolume *out, const NeapVolume *volume, double knee);

// Values count as their differences from the background, except in `low` and `high`, which include it.
typedef struct {
  int64_t voxels; // active ones
  NeapVoxelBox box;
  double sum, squares; // over all channels; not finite if a value is not
  float low, high;
} NeapVolumeSummary;

bool neap_volume_summarise(NeapVolumeSummary *summary, const NeapVolume *volume);

// The sum over the leaves of `a` of (a - b)^2, with `b` resampled.
double neap_volume_mismatch(const NeapVolume *a, const NeapVolume *b);

// The sum of the magnitude of a scalar volume's gradient, by central differences in index space.
bool neap_volume_variation(double *total, const NeapVolume *volume);
