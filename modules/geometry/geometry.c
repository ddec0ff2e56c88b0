// Making shapes: primitives, booleans and transforms.

#include <string.h>

#include "core/memory.h"
#include "geometry/parameters.h"

enum { MAX_NODES = 1 << 20, MAX_DEPTH = 200 };

static NeapGeometry *allocate(int dim, int span) {
  NeapGeometry *geometry = neap_allocate(sizeof(NeapGeometry) + (size_t)span * sizeof(Node));
  if (!geometry) return NULL;
  *geometry = (NeapGeometry){.dim = dim, .placement = identity(), .turn = {.w = 1}};
  geometry->nodes[0] = (Node){.span = span, .to_world = identity(), .to_local = identity(), .scale = 1};
  if (neap_zeros(&geometry->parameters, NEAP_SHAPE(1 + span, ROW_LENGTH))) return geometry;
  neap_free(geometry);
  return NULL;
}

void neap_geometry_free(NeapGeometry *geometry) {
  if (geometry && !neap_is_shared(geometry)) {
    neap_release(&geometry->parameters);
    neap_geometry_free(geometry->base);
    for (int i = 0; i < geometry->nodes->span; i++) neap_mesh_free(geometry->nodes[i].mesh);
  }
  neap_free(geometry);
}

static void copy_nodes(Node *to, const Node *from, int count) {
  memcpy(to, from, (size_t)count * sizeof(Node));
  for (int i = 0; i < count; i++)
    if (to[i].mesh) neap_retain(to[i].mesh);
}

static double reach_of(const Node *leaf, Vector direction) {
  return leaf->mesh ? neap_bvh_reach(&leaf->mesh->surface, direction)
                    : neap_primitive_reach(&leaf->primitive, direction);
}

static void bound_leaf(Node *leaf) {
  Vector center = map_point(&leaf->to_world, leaf->primitive.center);
  for (int axis = 0; axis < 3; axis++) {
    Vector row = leaf->to_world.rows[axis];
    leaf->low.at[axis] = center.at[axis] - reach_of(leaf, times(row, -1));
    leaf->high.at[axis] = center.at[axis] + reach_of(leaf, row);
  }
}

// Its parts have their bounds.
static void bound_boolean(Node *node) {
  node->low = node[1].low;
  node->high = node[1].high;
  if (node->operation == NEAP_DIFFERENCE) return;
  bool widest = node->operation == NEAP_UNION;
  for (const Node *part = node + 1; part < next_part(node); part = next_part(part))
    for (int axis = 0; axis < 3; axis++) {
      if ((part->low.at[axis] < node->low.at[axis]) == widest) node->low.at[axis] = part->low.at[axis];
      if ((part->high.at[axis] > node->high.at[axis]) == widest) node->high.at[axis] = part->high.at[axis];
    }
}

static NeapGeometry *unless_failed(NeapGeometry *geometry, bool ok) {
  if (!ok) neap_geometry_free(geometry);
  return ok ? geometry : NULL;
}

NeapGeometry *neap_geometry_primitive(const char *who, NeapPrimitiveKind kind,
                                      const NeapTensor *const *parameters, int count) {
  Recipe recipe;
  if (!neap_primitive_read(&recipe, who, kind, parameters, count)) return NULL;
  NeapGeometry *geometry = allocate(recipe.dim, 1);
  if (!geometry) return NULL;
  geometry->nodes[0].primitive = neap_primitive_of(&recipe);
  bound_leaf(geometry->nodes);
  return unless_failed(geometry, neap_record_primitive(geometry, &recipe, parameters, count));
}

NeapGeometry *neap_geometry_mesh(const NeapMesh *mesh) {
  NeapGeometry *geometry = allocate(mesh->dim, 1);
  if (!geometry) return NULL;
  Node *leaf = geometry->nodes;
  leaf->mesh = (NeapMesh *)mesh;
  neap_retain(leaf->mesh);
  leaf->primitive = (Primitive){.kind = NEAP_BOX, .axis = vector(1, 0, 0)};
  leaf->to_world = translation(mesh->origin);
  for (int axis = 0; axis < mesh->dim; axis++) leaf->to_world.rows[axis].at[axis] = mesh->unit;
  leaf->to_local = inverse(&leaf->to_world);
  leaf->scale = mesh->unit;
  bound_leaf(leaf);
  return geometry;
}

static int depth_of(const Node *node) {
  int deepest = 0;
  for (const Node *part = node + 1; part < next_part(node); part = next_part(part)) {
    int depth = depth_of(part);
    if (depth > deepest) deepest = depth;
  }
  return deepest + 1;
}

NeapGeometry *neap_geometry_combine(const char *who, NeapBoolean operation, const NeapGeometry *const *parts,
                                    int count) {
  NEAP_REQUIRE(count > 0, "%s: there are no shapes", who);
  int span = 1;
  for (int i = 0; i < count; i++) {
    NEAP_REQUIRE(parts[i]->dim == parts[0]->dim, "%s: shape %d has %d axes, but the first has %d", who, i + 1,
                 parts[i]->dim, parts[0]->dim);
    span += parts[i]->nodes->span - merges(operation, parts[i]->nodes, i);
    NEAP_REQUIRE(span <= MAX_NODES, "%s: a shape has at most %d parts", who, MAX_NODES);
    NEAP_REQUIRE(depth_of(parts[i]->nodes) < MAX_DEPTH, "%s: shapes nest at most %d deep", who, MAX_DEPTH);
  }
  NeapGeometry *geometry = allocate(parts[0]->dim, span);
  if (!geometry) return NULL;
  geometry->nodes->operation = operation;
  for (int i = 0, next = 1; i < count; i++) {
    int skipped = merges(operation, parts[i]->nodes, i), copied = parts[i]->nodes->span - skipped;
    copy_nodes(geometry->nodes + next, parts[i]->nodes + skipped, copied);
    next += copied;
  }
  bound_boolean(geometry->nodes);
  return unless_failed(geometry, neap_record_boolean(geometry, parts, count));
}

Move neap_move_of(const Recipe *recipe) {
  Vector pivot = vector_of(recipe, 0);
  const double *numbers = recipe->numbers[1];
  Move move = {.map = translation(pivot), .turn = {.w = 1}, .scale = 1};
  if (recipe->kind == NEAP_TRANSLATE) return move;
  if (recipe->kind == NEAP_SCALE) {
    move.scale = INFINITY;
    for (int axis = 0; axis < recipe->dim; axis++) {
      double factor = numbers[recipe->lengths[1] == 1 ? 0 : axis];
      move.map.rows[axis].at[axis] = factor;
      move.stretches |= axis > 0 && fabs(factor) != move.scale;
      move.scale = fmin(move.scale, fabs(factor));
    }
  } else {
    if (recipe->kind == NEAP_ROTATE) {
      move.angle = numbers[0];
      move.turn = turn_about(vector(0, 0, 1), move.angle);
    } else if (recipe->kind == NEAP_ROTATE_AXIS) {
      move.turn = turn_about(unit(vector_of(recipe, 1)), recipe->numbers[2][0]);
    } else {
      Vector imaginary = vector(numbers[1], numbers[2], numbers[3]);
      double size = hypot(numbers[0], length(imaginary));
      move.turn = (Quaternion){numbers[0] / size, times(imaginary, 1 / size)};
    }
    move.map = rotation(move.turn);
  }
  move.map.shift = minus(pivot, map_direction(&move.map, pivot));
  return move;
}

static bool read_move(Recipe *recipe, const char *who, const NeapTensor *const *parameters, int count) {
  static const char *const LENGTHS[NEAP_TRANSFORM_COUNT] = {[NEAP_TRANSLATE] = "d",
                                                            [NEAP_ROTATE] = "d1",
                                                            [NEAP_ROTATE_AXIS] = "d31",
                                                            [NEAP_ROTATE_QUATERNION] = "d4",
                                                            [NEAP_SCALE] = "dd"};
  int kind = recipe->kind;
  bool one_factor = kind == NEAP_SCALE && count == 2 && neap_count(parameters[1]) == 1;
  if (!neap_read_recipe(recipe, who, parameters, count, one_factor ? "d1" : LENGTHS[kind])) return false;
  NEAP_REQUIRE(recipe->dim == 3 || (kind != NEAP_ROTATE_AXIS && kind != NEAP_ROTATE_QUATERNION),
               "%s: a shape of 2 axes turns by an angle alone", who);
  bool is_zero = length(vector_of(recipe, 1)) == 0 && recipe->numbers[1][3] == 0;
  NEAP_REQUIRE(kind != NEAP_ROTATE_AXIS || !is_zero, "%s: 'axis' cannot be zero", who);
  NEAP_REQUIRE(kind != NEAP_ROTATE_QUATERNION || !is_zero, "%s: 'quaternion' cannot be zero", who);
  NEAP_REQUIRE(kind != NEAP_SCALE || neap_move_of(recipe).scale > 0, "%s: a factor cannot be 0", who);
  return true;
}

NeapGeometry *neap_geometry_transform(const char *who, const NeapGeometry *geometry, NeapTransform kind,
                                      const NeapTensor *const *parameters, int count) {
  Recipe recipe = {.kind = (int)kind, .dim = geometry->dim};
  if (!read_move(&recipe, who, parameters, count)) return NULL;
  Move move = neap_move_of(&recipe);
  int span = geometry->nodes->span;
  for (int i = 0; i < span; i++) {
    double scale = geometry->nodes[i].scale * move.scale;
    NEAP_REQUIRE(scale > 1e-18 && scale < 1e18, "%s: in all, the shape is scaled by %g", who, scale);
  }
  NeapGeometry *moved = allocate(geometry->dim, span);
  if (!moved) return NULL;
  moved->base = geometry->base ? geometry->base : (NeapGeometry *)geometry;
  neap_retain(moved->base);
  moved->placement = compose(&move.map, &geometry->placement);
  moved->turn = turn_after(move.turn, geometry->turn);
  moved->angle = geometry->angle + move.angle;
  copy_nodes(moved->nodes, geometry->nodes, span);
  for (Node *node = moved->nodes + span; node-- > moved->nodes;) {
    if (node->span > 1) {
      bound_boolean(node);
      continue;
    }
    node->to_world = compose(&move.map, &node->to_world);
    node->to_local = inverse(&node->to_world);
    node->scale *= move.scale;
    node->stretched |= move.stretches;
    bound_leaf(node);
  }
  return unless_failed(moved, neap_record_transform(moved, geometry, &recipe, parameters, count));
}

int neap_geometry_dim(const NeapGeometry *geometry) {
  return geometry->dim;
}

void neap_geometry_bounds(const NeapGeometry *geometry, double low[3], double high[3]) {
  for (int axis = 0; axis < 3; axis++) {
    low[axis] = axis < geometry->dim ? geometry->nodes->low.at[axis] : 0;
    high[axis] = axis < geometry->dim ? geometry->nodes->high.at[axis] : 0;
  }
}

static bool same_node(const Node *a, const Node *b) {
  const Primitive *p = &a->primitive, *q = &b->primitive;
  return a->span == b->span && a->operation == b->operation && a->mesh == b->mesh && p->kind == q->kind &&
         same_vector(p->center, q->center) && same_vector(p->axis, q->axis) &&
         same_vector(p->size, q->size) && same_map(&a->to_world, &b->to_world);
}

bool neap_geometry_equal(const NeapGeometry *a, const NeapGeometry *b) {
  bool same = a->dim == b->dim;
  for (int i = 0; same && a != b && i < a->nodes->span; i++) same = same_node(a->nodes + i, b->nodes + i);
  return same;
}

const NeapTensor *neap_geometry_parameters(const NeapGeometry *geometry) {
  return &geometry->parameters;
}
