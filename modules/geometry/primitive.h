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

enum { MAX_PARAMETERS = 4 };

// The numbers that a primitive or a transform is made from. Those past a parameter's length are zero.
typedef struct {
  int kind, dim;
  int lengths[MAX_PARAMETERS];
  double numbers[MAX_PARAMETERS][4];
} Recipe;

static inline Vector vector_of(const Recipe *recipe, int parameter) {
  const double *numbers = recipe->numbers[parameter];
  return vector(numbers[0], numbers[1], numbers[2]);
}

// Fills in a recipe that has its `dim`. Fails unless the parameters are finite, and as long as `lengths`
// says: a digit each, or 'd' for `dim`.
bool neap_read_recipe(Recipe *recipe, const char *who, const NeapTensor *const *parameters, int count,
                      const char *lengths);

// Checks the parameters, and reads them.
bool neap_primitive_read(Recipe *recipe, const char *who, NeapPrimitiveKind kind,
                         const NeapTensor *const *parameters, int count);

Primitive neap_primitive_of(const Recipe *recipe);

// What the kernel computes, at one point and in double precision.
double neap_primitive_distance(const Primitive *primitive, int dim, Vector point);

// How far the primitive reaches from its centre along a direction, times that direction's length.
double neap_primitive_reach(const Primitive *primitive, Vector direction);

typedef struct {
  // At `first`, `first + step`, ..., all counted from the centre; multiplied by `scale`.
  void (*distances)(float *distances, const Primitive *primitive, int dim, Vector first, Vector step,
                    int count, float scale);
} NeapPrimitiveKernels;

NEAP_DECLARE_KERNELS(NeapPrimitiveKernels, neap_primitive_kernels);
