// The primitives about their own centres, for this module alone.
#pragma once

#include "core/isa.h"
#include "geometry/affine.h"
#include "geometry/geometry.h"

typedef struct {
  NeapPrimitiveKind kind;
  Vector center;
  Vector axis; // of unit length: a capsule's, a cylinder's or a torus's, or a half-space's normal
  Vector size; // a box's half sides; else the radius, then half the length or the tube's radius
} Primitive;

// Checks the parameters, and reads them.
bool neap_primitive_read(Primitive *primitive, const char *who, NeapPrimitiveKind kind,
                         const NeapTensor *const *parameters, int count);

// How far the primitive reaches from its centre along a direction, times that direction's length.
double neap_primitive_reach(const Primitive *primitive, Vector direction);

typedef struct {
  // At `first`, `first + step`, ..., all counted from the centre; multiplied by `scale`.
  void (*distances)(float *distances, const Primitive *primitive, int dim, Vector first, Vector step,
                    int count, float scale);
} NeapPrimitiveKernels;

NEAP_DECLARE_KERNELS(NeapPrimitiveKernels, neap_primitive_kernels);

// A parameter as a vector, with zeros after its last number.
static inline Vector vector_of(const NeapTensor *parameter) {
  Vector read = {0};
  for (int i = 0; i < 3 && i < neap_count(parameter); i++) read.at[i] = parameter->floats[i];
  return read;
}

// Fails unless the parameters are finite, and as long as `lengths` says: a digit each, or 'd' for `dim`.
bool neap_check_parameters(const char *who, const NeapTensor *const *parameters, int count,
                           const char *lengths, int dim);
