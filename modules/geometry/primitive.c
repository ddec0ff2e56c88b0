// From a primitive's parameters to its centre, axis and size.

#include "geometry/primitive.h"

#include <string.h>

#include "core/reduce.h"

bool neap_check_parameters(const char *who, const NeapTensor *const *parameters, int count,
                           const char *lengths, int dim) {
  NEAP_REQUIRE(count == (int)strlen(lengths), "%s: it takes %zu parameters, not %d", who, strlen(lengths),
               count);
  for (int i = 0; i < count; i++) {
    int needed = lengths[i] == 'd' ? dim : lengths[i] - '0';
    if (!neap_require_float(who, parameters[i])) return false;
    NEAP_REQUIRE(neap_count(parameters[i]) == needed, "%s: a vector has %lld numbers, where %d are needed",
                 who, (long long)neap_count(parameters[i]), needed);
    NEAP_REQUIRE(neap_find_nonfinite(parameters[i]) < 0, "%s: the shape holds NaN or infinity", who);
  }
  return true;
}

bool neap_primitive_read(Primitive *primitive, const char *who, NeapPrimitiveKind kind,
                         const NeapTensor *const *parameters, int count) {
  static const char *const LENGTHS[NEAP_PRIMITIVE_COUNT] = {
      [NEAP_SPHERE] = "d1",    [NEAP_BOX] = "dd",     [NEAP_CAPSULE] = "dd1",
      [NEAP_CYLINDER] = "dd1", [NEAP_TORUS] = "d311", [NEAP_HALF_SPACE] = "dd"};
  int64_t dim = count > 0 ? neap_count(parameters[0]) : 0;
  NEAP_REQUIRE(dim == 2 || dim == 3, "%s: a shape has 2 or 3 axes, not %lld", who, (long long)dim);
  if (!neap_check_parameters(who, parameters, count, LENGTHS[kind], (int)dim)) return false;
  Vector a = vector_of(parameters[0]), b = vector_of(parameters[1]), half = times(minus(b, a), 0.5);
  *primitive = (Primitive){.kind = kind, .center = a, .axis = vector(1, 0, 0)};
  switch (kind) {
  case NEAP_SPHERE: primitive->size = b; break;
  case NEAP_BOX:
    NEAP_REQUIRE(half.x >= 0 && half.y >= 0 && half.z >= 0, "%s: a box's 'max' cannot be below its 'min'",
                 who);
    primitive->center = plus(a, half);
    primitive->size = half;
    break;
  case NEAP_CAPSULE:
  case NEAP_CYLINDER:
    NEAP_REQUIRE(kind == NEAP_CAPSULE || length(half) > 0, "%s: 'from' and 'to' cannot be the same point",
                 who);
    primitive->center = plus(a, half);
    if (length(half) > 0) primitive->axis = unit(half);
    primitive->size = vector(parameters[2]->floats[0], length(half), 0);
    break;
  case NEAP_TORUS:
    NEAP_REQUIRE(length(b) > 0, "%s: 'axis' cannot be zero", who);
    primitive->axis = dim == 2 ? vector(0, 0, 1) : unit(b);
    primitive->size = vector(parameters[2]->floats[0], parameters[3]->floats[0], 0);
    NEAP_REQUIRE(primitive->size.y >= 0, "%s: 'tube_radius' cannot be negative", who);
    break;
  default: NEAP_REQUIRE(length(b) > 0, "%s: 'normal' cannot be zero", who); primitive->axis = unit(b);
  }
  NEAP_REQUIRE(primitive->size.x >= 0, "%s: 'radius' cannot be negative", who);
  return true;
}

double neap_primitive_reach(const Primitive *primitive, Vector direction) {
  Vector size = primitive->size;
  double along = dot(direction, primitive->axis), across = length(cross(direction, primitive->axis));
  switch (primitive->kind) {
  case NEAP_SPHERE: return size.x * length(direction);
  case NEAP_BOX: return size.x * fabs(direction.x) + size.y * fabs(direction.y) + size.z * fabs(direction.z);
  case NEAP_CAPSULE: return size.x * length(direction) + size.y * fabs(along);
  case NEAP_CYLINDER: return size.x * across + size.y * fabs(along);
  case NEAP_TORUS: return size.x * across + size.y * length(direction);
  default: return along > 0 && across == 0 ? 0 : INFINITY;
  }
}
