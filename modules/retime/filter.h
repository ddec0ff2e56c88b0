// Filters, and changes of resolution.
#pragma once

#include "retime/volume.h"

typedef enum { NEAP_MEAN_FILTER, NEAP_MEDIAN_FILTER } NeapVolumeFilter;

// Moves each active voxel by `amount` of the way to the mean or median of its 3x3x3 neighbourhood. A negative
// amount makes that an unsharp mask. `limit`, on the same region, bounds each voxel's change; it may be NULL.
bool neap_volume_filter(NeapVolume *out, const NeapVolume *volume, NeapVolumeFilter filter, double amount,
                        const NeapVolume *limit);

// Gives the values of a leaf, in `scratch` or elsewhere; or NULL for the background.
typedef const float *NeapLeafSource(void *context, int64_t leaf, float *scratch);

// Averages blocks of 2x2x2 voxels, of values that are made a leaf of `where` at a time and never stored.
bool neap_volume_reduce(NeapVolume *out, const NeapVolume *where, int channels, const float *background,
                        NeapLeafSource *source, void *context);

bool neap_volume_coarsen(NeapVolume *out, const NeapVolume *volume);

// Adds a last channel that is 1 at active voxels, and makes the others zero at inactive ones.
bool neap_volume_weigh(NeapVolume *out, const NeapVolume *volume);

// Resamples a volume whose channels are multiplied by its last one, a weight. Where the weight is lacking,
// values come from ever coarser averages, so what is known spreads smoothly over all of `where`.
bool neap_volume_extend(NeapVolume *out, const NeapVolume *weighted, const NeapVolume *where);
