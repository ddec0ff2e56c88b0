// A field's values at other places.
#pragma once

#include "grid/grid.h"

// The samples of the same kind on another grid over the same box. Along an axis that gets coarser, samples at
// cell centres are averaged; all else is interpolated linearly. So coarsening by a whole factor keeps the
// total of a scalar, and a velocity free of divergence.
bool neap_resample(NeapTensor *out, NeapField field, const NeapGrid *grid);

// Interpolates linearly at points [..., dim], in metres. The last axis of the result holds the components,
// unless there is one. A point outside the box is brought to its side, or round a periodic axis.
bool neap_sample(NeapTensor *out, NeapField field, const NeapTensor *points);
