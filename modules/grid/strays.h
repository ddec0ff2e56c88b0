// Inside the module: cells that a thin wall parts from the rest of their coarse cell.
//
// Left there, a stray would join the two sides of the wall, and coarser levels would not see the wall at
// all. So a coarse cell on its own side adopts it, which moves the wall onto a coarse face:
//
//   | a   a | b ‖ s | c   c |    →    | a   a | b ‖ c   c   c |
#pragma once

#include "grid/level.h"

typedef struct NeapStray {
  int cell[3], home[3]; // itself, and the coarse cell that adopts it
  int64_t key;          // strays are sorted by it
  unsigned part;        // the children of its parent that it is joined to
  unsigned far_faces;   // bit 2 × axis + end: the cell beyond belongs to no neighbour of its home
} NeapStray;

// Sets the strays of `level`, which needs only its layout and the numbers of its cut chunks.
bool neap_find_strays(NeapLevel *level, const NeapLevel *fine);

// The stray at a cell of the finer level, or NULL.
const NeapStray *neap_stray_at(const NeapLevel *level, const int cell[3]);

// The kernels give every cell to the coarse one around it. These two mend that: the first after residuals
// were summed, and the second before corrections are added. Arrays are given by their first cell.
void neap_restrict_strays(const NeapLevel *level, const NeapLevel *fine, float *right,
                          const float *fine_right, const float *fine_values);
void neap_prolong_strays(const NeapLevel *level, const NeapLevel *fine, const float *values,
                         float *fine_values);
