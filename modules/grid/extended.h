// Inside the module: a copy of a field with a wider margin, for stencils that reach past the ghosts.
#pragma once

#include "grid/grid.h"

// Indices run from -NEAP_MARGIN to the number of cells plus NEAP_MARGIN. The padding of rows is undefined.
enum { NEAP_MARGIN = 2 };

typedef struct {
  NeapTensor storage;
  float *first[3]; // each component's first cell
  int64_t stride[3];
} NeapExtended;

// Past its ghosts a field repeats along a periodic axis, stays level beyond an open side, and otherwise goes
// on in a straight line. The caller releases the storage, after a failure too.
bool neap_extend(NeapExtended *out, NeapField field);

// For an adjoint: the same with padding of zero, and a gradient of zeros in the same layout.
bool neap_extend_with_gradient(NeapExtended *out, NeapExtended *gradient, NeapField field);

// Adds that gradient, which it overwrites, to the gradient of the field's samples.
void neap_extend_adjoint(NeapField samples, const NeapExtended *gradient);
