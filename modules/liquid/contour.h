// The surface of a level set, as a closed mesh.
#pragma once

#include "core/tensor.h"

// The level set is [z, y, x] at the centres of cells, and negative inside. The box's sides close the mesh.
// Gives the vertices, float32 [n, 3] in metres, and the triangles, int64 [m, 3], which count from 0 and run
// anticlockwise seen from outside. Every edge belongs to two.
bool neap_contour(NeapTensor *vertices, NeapTensor *triangles, const NeapTensor *level_set, double dx);

// The rows, counted from 1, of the particles that this surface leaves out: their cell is most of a cell from
// it.
bool neap_find_droplets(NeapTensor *rows, const NeapTensor *level_set, double dx, const NeapTensor *position);
