// What drives a flow: sources of a scalar, and the scalar's buoyancy. Neither has an adjoint.
#pragma once

#include "geometry/geometry.h"
#include "grid/grid.h"

// Tops a scalar field up to `value` (one element) inside a shape, or down to it if it is negative. A cell on
// the shape's surface gets its share, so the result is continuous in the shape. Emitting twice changes
// nothing.
bool neap_emit(NeapTensor *out, NeapField scalar, const NeapGeometry *shape, const NeapTensor *value);

// velocity + scalar × acceleration × dt, for a velocity on faces and an acceleration of `dim` numbers.
bool neap_add_buoyancy(NeapTensor *out, NeapField velocity, NeapField scalar, const NeapTensor *acceleration,
                       double dt);
