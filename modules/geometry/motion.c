// Velocities from two placements, p ↦ A p + a and p ↦ B p + b, an interval h apart. The material that is
// halfway between its two places at x is p = (A + B)⁻¹ (2x - a - b), and moves at
//
//   v(x) = ((B - A) p + b - a) / h
//
// This is Cayley's transform: if B A⁻¹ is a rotation, by θ, v is a rigid field. It turns at 2 tan(θ/2) / h,
// so its part across the axis is scaled to turn at θ / h, which makes it exact for a steady screw motion.

#include "geometry/tree.h"

typedef struct {
  Vector linear, angular;
} Twist;

static Twist twist_at(const Affine *from, const Affine *to, double interval, Vector point) {
  Affine sum = {.shift = plus(to->shift, from->shift)}, change = {.shift = minus(to->shift, from->shift)};
  bool turns = false;
  for (int i = 0; i < 3; i++) {
    sum.rows[i] = plus(to->rows[i], from->rows[i]);
    change.rows[i] = minus(to->rows[i], from->rows[i]);
    turns |= !same_vector(to->rows[i], from->rows[i]);
  }
  if (!turns) return (Twist){.linear = times(change.shift, 1 / interval)};
  // Half a turn could have gone either way.
  if (fabs(determinant(&sum)) < 1e-9 * fabs(determinant(from))) return (Twist){0};
  Affine material = inverse(&sum), field = compose(&change, &material);
  Vector moved = map_point(&field, times(point, 2)), *rows = field.rows;
  Vector spin = vector(rows[2].y - rows[1].z, rows[0].z - rows[2].x, rows[1].x - rows[0].y),
         axis = unit(spin);
  double tangent = length(spin) / 2, ratio = tangent > 0 ? atan(tangent) / tangent : 1;
  moved = plus(times(moved, ratio), times(axis, (1 - ratio) * dot(axis, moved)));
  return (Twist){times(moved, 1 / interval), times(spin, ratio / interval)};
}

// Where a leaf puts its material, with the axis measured from that of `now` so that it has no spin of its
// own.
static Affine pose(const Node *leaf, const Node *now) {
  Vector from = now->primitive.axis, to = leaf->primitive.axis;
  Affine own = same_vector(from, to) ? identity() : rotation(turn_between(from, to));
  own.shift = leaf->primitive.center;
  return compose(&leaf->to_world, &own);
}

static const Node *counterpart(const NeapGeometry *other, const NeapGeometry *now, const Node *leaf) {
  if (other->dim != now->dim || other->nodes->span != now->nodes->span) return leaf;
  const Node *same = other->nodes + (leaf - now->nodes);
  return same->span == 1 && same->mesh == leaf->mesh && same->primitive.kind == leaf->primitive.kind ? same
                                                                                                     : leaf;
}

// How far a leaf's surface moves by changing size. Sizes come from float32 corners, whose rounding is no
// growth.
static Vector growth(const Node *before, const Node *leaf, const Node *after, int dim, Vector point) {
  double change = length(minus(after->primitive.size, before->primitive.size));
  if (change <= 2e-7 * (length(leaf->primitive.center) + length(leaf->primitive.size))) return (Vector){0};
  Vector local = map_point(&leaf->to_local, point);
  Node resized = *leaf;
  resized.primitive.size = before->primitive.size;
  double outward = neap_leaf_distance(&resized, dim, local);
  resized.primitive.size = after->primitive.size;
  outward -= neap_leaf_distance(&resized, dim, local);
  return map_direction(&leaf->to_world, times(neap_leaf_normal(leaf, dim, local), outward));
}

static bool moves_as_one(const NeapGeometry *before, const NeapGeometry *now, const NeapGeometry *after) {
  return now->base && before->base == now->base && after->base == now->base;
}

void neap_geometry_velocity(double velocity[3], const NeapGeometry *before, const NeapGeometry *now,
                            const NeapGeometry *after, double interval, const double point[3]) {
  Vector at = vector(point[0], point[1], now->dim == 3 ? point[2] : 0), found = {0};
  if (moves_as_one(before, now, after) && interval != 0) {
    found = twist_at(&before->placement, &after->placement, interval, at).linear;
  } else if (before != after && interval != 0) {
    const Node *leaf = neap_deciding_leaf(now, at);
    const Node *first = counterpart(before, now, leaf), *last = counterpart(after, now, leaf);
    Affine from = pose(first, leaf), to = pose(last, leaf);
    found = plus(twist_at(&from, &to, interval, at).linear,
                 times(growth(first, leaf, last, now->dim, at), 1 / interval));
  }
  for (int axis = 0; axis < 3; axis++) velocity[axis] = found.at[axis];
}

// The midpoint rule, with each cell's covered share from its distance. False if nothing is covered.
static bool integrate_center(const NeapGeometry *geometry, Vector *center) {
  enum { MOST = 256 };
  int dim = geometry->dim, counts[3] = {1, 1, 1};
  Vector low = geometry->nodes->low, extent = minus(geometry->nodes->high, low), moment = {0};
  double volume = 1, longest = 0, mass = 0;
  for (int axis = 0; axis < dim; axis++) {
    if (!(extent.at[axis] > 0 && extent.at[axis] < INFINITY)) return false;
    volume *= extent.at[axis];
    longest = fmax(longest, extent.at[axis]);
  }
  double spacing = fmax(pow(volume, 1.0 / dim) / (dim == 2 ? 96 : 40), longest / (MOST - 3));
  for (int axis = 0; axis < dim; axis++) {
    counts[axis] = (int)(extent.at[axis] / spacing) + 3;
    low.at[axis] += (extent.at[axis] - (counts[axis] - 1) * spacing) / 2;
  }
  for (int row = 0; row < counts[1] * counts[2]; row++) {
    int y = row % counts[1], z = row / counts[1];
    Vector first = plus(low, times(vector(0, y, z), spacing));
    float distances[MOST];
    neap_geometry_distances(distances, geometry, first.at, spacing, counts[0], spacing);
    double covered = 0, arm = 0, per_spacing = 1 / spacing;
    for (int i = 0; i < counts[0]; i++) {
      double share = 0.5 - distances[i] * per_spacing;
      share = share < 0 ? 0 : share > 1 ? 1 : share;
      covered += share;
      arm += share * i;
    }
    mass += covered;
    moment = plus(moment, plus(times(first, covered), vector(arm * spacing, 0, 0)));
  }
  if (mass > 0) *center = vector(moment.x / mass, moment.y / mass, dim == 3 ? moment.z / mass : 0);
  return mass > 0;
}

static Vector center_of_mass(const NeapGeometry *geometry) {
  NeapGeometry *base = geometry->base ? geometry->base : (NeapGeometry *)geometry;
  if (!base->has_center) {
    const Node *leaf = base->nodes;
    while (leaf->span > 1) leaf++;
    base->center = map_point(&leaf->to_world, leaf->mesh ? leaf->mesh->center : leaf->primitive.center);
    if (leaf != base->nodes || (leaf->mesh && !leaf->mesh->has_center)) integrate_center(base, &base->center);
    base->has_center = true;
  }
  return map_point(&geometry->placement, base->center);
}

// The turn that a lone primitive has from its own parameters: from along x, or from facing up.
static Quaternion own_turn(const NeapGeometry *geometry) {
  const Primitive *primitive = &geometry->nodes->primitive;
  bool faces_up = primitive->kind == NEAP_HALF_SPACE || primitive->kind == NEAP_TORUS;
  if (geometry->nodes->span > 1 || (primitive->kind == NEAP_TORUS && geometry->dim == 2))
    return (Quaternion){.w = 1};
  return turn_between(faces_up ? vector(0, 1, 0) : vector(1, 0, 0), primitive->axis);
}

NeapMotion neap_geometry_motion(const NeapGeometry *before, const NeapGeometry *now,
                                const NeapGeometry *after, double interval) {
  Vector position = center_of_mass(now);
  Twist twist = {0};
  if (before != after && interval != 0) {
    const Node *leaf = now->nodes;
    Affine from = leaf->span > 1 ? before->placement : pose(counterpart(before, now, leaf), leaf);
    Affine to = leaf->span > 1 ? after->placement : pose(counterpart(after, now, leaf), leaf);
    twist = twist_at(&from, &to, interval, position);
    if (leaf->span > 1 && !moves_as_one(before, now, after))
      twist.linear = times(minus(center_of_mass(after), center_of_mass(before)), 1 / interval);
  }
  Quaternion own = own_turn(now), turn = turn_after(now->turn, own);
  NeapMotion motion = {.orientation = {turn.w, turn.v.x, turn.v.y, turn.v.z}};
  if (now->dim == 2) motion = (NeapMotion){.orientation = {now->angle + 2 * atan2(own.v.z, own.w)}};
  for (int axis = 0; axis < 3; axis++) {
    motion.position[axis] = position.at[axis];
    motion.velocity[axis] = twist.linear.at[axis];
    motion.angular_velocity[axis] = twist.angular.at[axis];
  }
  return motion;
}
