// Exact signed distances. With q = |x - center| taken axis by axis:
//
//   sphere:  |q| - radius
//   box:     |max(q - half, 0)| + min(largest entry of (q - half), 0)

#include "geometry/primitive.h"

#include <math.h>

#include "core/reduce.h"

static int dim_of(const NeapPrimitive *primitive) {
  return (int)primitive->center->shape.size[0];
}

static double extent_along(const NeapPrimitive *primitive, int axis) {
  return primitive->extent->floats[primitive->kind == NEAP_BOX ? axis : 0];
}

static double larger(double a, double b) {
  return a > b ? a : b;
}

bool neap_primitive_check(const char *operation, const NeapPrimitive *primitive, int dim) {
  const NeapTensor *center = primitive->center, *extent = primitive->extent;
  if (!neap_require_float(operation, center) || !neap_require_float(operation, extent)) return false;
  NEAP_REQUIRE(neap_same_shape(center->shape, NEAP_SHAPE(dim)),
               "%s: the shape has %lld axes, where %d are needed", operation, (long long)neap_count(center),
               dim);
  NEAP_REQUIRE(neap_count(extent) == (primitive->kind == NEAP_BOX ? dim : 1),
               "%s: the shape's extent cannot have %lld numbers", operation, (long long)neap_count(extent));
  NEAP_REQUIRE(neap_find_nonfinite(center) < 0 && neap_find_nonfinite(extent) < 0,
               "%s: the shape holds NaN or infinity", operation);
  for (int axis = 0; axis < dim; axis++)
    NEAP_REQUIRE(extent_along(primitive, axis) >= 0, "%s: %s", operation,
                 primitive->kind == NEAP_BOX ? "a box's 'max' cannot be below its 'min'"
                                             : "a sphere's 'radius' cannot be negative");
  return true;
}

void neap_primitive_bounds(const NeapPrimitive *primitive, double low[3], double high[3]) {
  for (int axis = 0; axis < dim_of(primitive); axis++) {
    low[axis] = primitive->center->floats[axis] - extent_along(primitive, axis);
    high[axis] = primitive->center->floats[axis] + extent_along(primitive, axis);
  }
}

void neap_primitive_distances(float *distances, const NeapPrimitive *primitive, const double first[3],
                              double spacing, int count) {
  const float *center = primitive->center->floats;
  bool box = primitive->kind == NEAP_BOX;
  double across = 0, deepest = -INFINITY; // what y and z contribute to every point
  for (int axis = 1; axis < dim_of(primitive); axis++) {
    double q = fabs(first[axis] - center[axis]) - (box ? extent_along(primitive, axis) : 0);
    across += larger(q, 0) * larger(q, 0);
    deepest = larger(deepest, q);
  }
  double start = first[0] - center[0], extent = extent_along(primitive, 0);
  for (int i = 0; i < count; i++) {
    double q = fabs(start + i * spacing) - (box ? extent : 0);
    double outside = sqrt(across + larger(q, 0) * larger(q, 0));
    distances[i] = (float)(outside - (box ? larger(-larger(deepest, q), 0) : extent));
  }
}
