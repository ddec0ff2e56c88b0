// What the sides of a box do to a velocity.
#pragma once

#include "grid/grid.h"

// The shape of a side's values where they vary: [(n₂ + 1,) n₁ + 1, dim], over the other axes in their order.
// Each component is taken where its samples meet the side, so the last entry along an axis counts only for
// the component along it.
NeapShape neap_side_shape(const NeapGrid *grid, int axis);

// A velocity on faces with new values on its closed sides. `values` lists the sides by axis, low then high.
// Each is NULL for a side at rest, one vector, or has neap_side_shape. Open sides resist backflow for `dt`
// seconds.
bool neap_impose(NeapTensor *out, NeapField velocity, const NeapTensor *const values[6], double dt);
