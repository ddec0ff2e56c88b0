// From a primitive's parameters to its centre, axis and size.

#include "geometry/primitive.h"

#include <string.h>

#include "core/reduce.h"

bool neap_read_recipe(Recipe *recipe, const char *who, const NeapTensor *const *parameters, int count,
                      const char *lengths) {
  NEAP_REQUIRE(count == (int)strlen(lengths), "%s: it takes %zu parameters, not %d", who, strlen(lengths),
               count);
  for (int i = 0; i < count; i++) {
    int needed = lengths[i] == 'd' ? recipe->dim : lengths[i] - '0';
    if (!neap_require_float(who, parameters[i])) return false;
    NEAP_REQUIRE(neap_count(parameters[i]) == needed, "%s: a vector has %lld numbers, where %d are needed",
                 who, (long long)neap_count(parameters[i]), needed);
    NEAP_REQUIRE(neap_find_nonfinite(parameters[i]) < 0, "%s: the shape holds NaN or infinity", who);
    for (int j = 0; j < needed; j++) recipe->numbers[i][j] = parameters[i]->floats[j];
    recipe->lengths[i] = needed;
  }
  return true;
}

Primitive neap_primitive_of(const Recipe *recipe) {
  Vector a = vector_of(recipe, 0), b = vector_of(recipe, 1), half = times(minus(b, a), 0.5);
  Primitive primitive = {.kind = (NeapPrimitiveKind)recipe->kind, .center = a, .axis = vector(1, 0, 0)};
  switch (primitive.kind) {
  case NEAP_SPHERE: primitive.size = b; break;
  case NEAP_BOX:
    primitive.center = plus(a, half);
    primitive.size = half;
    break;
  case NEAP_CAPSULE:
  case NEAP_CYLINDER:
    primitive.center = plus(a, half);
    if (length(half) > 0) primitive.axis = unit(half);
    primitive.size = vector(recipe->numbers[2][0], length(half), 0);
    break;
  case NEAP_TORUS:
    primitive.axis = recipe->dim == 2 ? vector(0, 0, 1) : unit(b);
    primitive.size = vector(recipe->numbers[2][0], recipe->numbers[3][0], 0);
    break;
  default: primitive.axis = unit(b);
  }
  return primitive;
}

bool neap_primitive_read(Recipe *recipe, const char *who, NeapPrimitiveKind kind,
                         const NeapTensor *const *parameters, int count) {
  static const char *const LENGTHS[NEAP_PRIMITIVE_COUNT] = {
      [NEAP_SPHERE] = "d1",    [NEAP_BOX] = "dd",     [NEAP_CAPSULE] = "dd1",
      [NEAP_CYLINDER] = "dd1", [NEAP_TORUS] = "d311", [NEAP_HALF_SPACE] = "dd"};
  int64_t dim = count > 0 ? neap_count(parameters[0]) : 0;
  NEAP_REQUIRE(dim == 2 || dim == 3, "%s: a shape has 2 or 3 axes, not %lld", who, (long long)dim);
  *recipe = (Recipe){.kind = (int)kind, .dim = (int)dim};
  if (!neap_read_recipe(recipe, who, parameters, count, LENGTHS[kind])) return false;
  Vector size = neap_primitive_of(recipe).size;
  bool has_direction = length(vector_of(recipe, 1)) > 0;
  NEAP_REQUIRE(kind != NEAP_BOX || (size.x >= 0 && size.y >= 0 && size.z >= 0),
               "%s: a box's 'max' cannot be below its 'min'", who);
  NEAP_REQUIRE(kind != NEAP_CYLINDER || size.y > 0, "%s: 'from' and 'to' cannot be the same point", who);
  NEAP_REQUIRE(kind != NEAP_TORUS || has_direction, "%s: 'axis' cannot be zero", who);
  NEAP_REQUIRE(kind != NEAP_HALF_SPACE || has_direction, "%s: 'normal' cannot be zero", who);
  NEAP_REQUIRE(size.y >= 0, "%s: 'tube_radius' cannot be negative", who);
  NEAP_REQUIRE(size.x >= 0, "%s: 'radius' cannot be negative", who);
  return true;
}

static double box(double x, double y, double z) {
  Vector outside = vector(x > 0 ? x : 0, y > 0 ? y : 0, z > 0 ? z : 0);
  return x > 0 || y > 0 || z > 0 ? length(outside) : fmax(x, fmax(y, z));
}

double neap_primitive_distance(const Primitive *primitive, int dim, Vector point) {
  Vector p = minus(point, primitive->center), size = primitive->size;
  if (primitive->kind == NEAP_SPHERE) return length(p) - size.x;
  double along = dot(p, primitive->axis), off = length(cross(p, primitive->axis)),
         past = fabs(along) - size.y;
  switch (primitive->kind) {
  case NEAP_BOX:
    return box(fabs(p.x) - size.x, fabs(p.y) - size.y, dim == 3 ? fabs(p.z) - size.z : -INFINITY);
  case NEAP_CAPSULE: return (past > 0 ? length(vector(off, past, 0)) : off) - size.x;
  case NEAP_CYLINDER: return box(off - size.x, past, -INFINITY);
  case NEAP_TORUS: return length(vector(off - size.x, along, 0)) - size.y;
  default: return along;
  }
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
