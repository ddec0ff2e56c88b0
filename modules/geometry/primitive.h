// Spheres and boxes in 2D and 3D, as signed distances: negative inside, in the units of their parameters.
#pragma once

#include "core/tensor.h"

typedef enum { NEAP_SPHERE, NEAP_BOX, NEAP_PRIMITIVE_COUNT } NeapPrimitiveKind;

// The parameters are tensors, so that whoever uses a primitive can record them on the tape.
typedef struct {
  NeapPrimitiveKind kind;
  const NeapTensor *center; // [dim]
  const NeapTensor *extent; // a sphere's radius, or half of each side of a box: [] or [dim]
} NeapPrimitive;

// Fails, in the name of the operation, unless the primitive is finite, has `dim` axes and no negative extent.
// The functions below take only primitives that have passed.
bool neap_primitive_check(const char *operation, const NeapPrimitive *primitive, int dim);

// The smallest box that holds the primitive. Fills `dim` entries of each corner.
void neap_primitive_bounds(const NeapPrimitive *primitive, double low[3], double high[3]);

// The distances of `count` points, which follow `first` along x at intervals of `spacing`.
void neap_primitive_distances(float *distances, const NeapPrimitive *primitive, const double first[3],
                              double spacing, int count);
