// Flow maps: where the fluid at each sample was at an earlier time, or will be at a later one. A map holds
// the displacement in cells, on nodes in 2D and at cell centres in 3D.
#pragma once

#include "grid/grid.h"

// Moves the end of each displacement on through a steady velocity on faces, for `dt` seconds, which are
// negative for a backward map. Samples of NULL stand for the identity.
bool neap_march(NeapTensor *out, NeapField map, NeapField velocity, double dt);

// The map that follows `first`, and then `second` from where that ends.
bool neap_compose(NeapTensor *out, NeapField first, NeapField second);

// What the fluid has brought from where the map points. In 2D that is a vorticity. In 3D it is a vector on
// faces that has the origin's circulation around every loop of fluid.
bool neap_pull(NeapTensor *out, NeapField origin, NeapField map);

// Brings each sample of a field into the range that `bounds` has there and at the nearest samples along each
// axis.
bool neap_limit(NeapTensor *out, NeapField field, NeapField bounds);

// Fills the undershoots beside a steep edge, as far as they are deeper than `allowed`, from the stronger
// samples of the other sign next to them. Each component keeps its sum, and a field that crosses zero evenly
// is left alone.
bool neap_fill_undershoots(NeapTensor *out, NeapField vorticity, double allowed);
