// What makes particles read as snow: their heap as a field, and the shade that it casts. Lengths are in
// cells.
#pragma once

#include "render/objects.h"

// The share of each cell that a close packing of such balls would fill, on a grid `fine` times finer than
// `cells`; and the same at each ball's centre. The box's sides mirror it.
bool neap_heap_balls(NeapTensor *heap, NeapTensor *at_centres, const NeapBeads *balls, NeapShape cells,
                     int fine);

// The shares of the sun and of the sky that reach each cell of a heap, as [z, y, x, 2]. `solid` is the
// covered fraction of the coarse cells, or NULL.
bool neap_shade_heap(NeapTensor *out, const NeapTensor *heap, const NeapTensor *solid, int fine,
                     const float sun[3]);

// Interpolates those shares at a point, in the heap's cells.
void neap_daylight_at(float shares[2], const NeapTensor *daylight, const float point[3]);
