// Fields in a frame's layout, which datasets and networks use: [(z,) y, x] for a scalar and [(z,) y, x, dim]
// for a vector, with each staggered sample at the cell above it. Both conversions are differentiable.
#pragma once

#include "grid/grid.h"

NeapShape neap_frame_shape(const NeapGrid *grid, NeapFieldKind kind);

bool neap_field_to_frame(NeapTensor *out, NeapField field);

// Closed sides take their values from the samples `like`, or are at rest if that is NULL. The faces on an
// open high side, which a frame lacks, take the values that leave the cells beside them without divergence.
// Refuses NaN and infinity. `what` names the frame in errors.
bool neap_field_from_frame(NeapTensor *out, const NeapGrid *grid, NeapFieldKind kind, const NeapTensor *frame,
                           const NeapTensor *like, const char *what);
