// Inside the module: the two stencils that join cells and faces.
#pragma once

#include "grid/grid.h"

// One component of out = velocity + weight × (below × the cell below + above × the cell above), where the
// weight is neap_face_weight.
void neap_push_faces(const NeapTensor *out, NeapField velocity, int axis, const float *first_cell,
                     float below, float above);

// The transpose: adds to the cells what one component of a folded seed takes from them.
void neap_pull_faces(float *first_cell, NeapField seed, int axis, float below, float above);

// The largest magnitudes, which are NaN if any value is.
typedef struct {
  float inflow, speed;
} NeapExtremes;

// Gives each cell the sum of the velocities into it, which is -divergence × dx, and all else zero.
NeapExtremes neap_net_inflow(float *first_cell, NeapField velocity);
