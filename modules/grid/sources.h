// What drives a flow: sources, and a scalar's buoyancy.
#pragma once

#include "geometry/geometry.h"
#include "grid/grid.h"

// Inside a shape, tops a scalar up to `value`, or down to it if it is negative, and gives a vector that
// value. A sample on the shape's surface gets its share, so the result is continuous in the shape. Emitting a
// scalar twice changes nothing.
bool neap_emit(NeapTensor *out, NeapField field, const NeapGeometry *shape, const NeapTensor *value);

// velocity + scalar × acceleration × dt, for a velocity on faces and an acceleration of `dim` numbers.
bool neap_add_buoyancy(NeapTensor *out, NeapField velocity, NeapField scalar, const NeapTensor *acceleration,
                       double dt);
