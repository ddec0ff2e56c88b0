// Velocities from two placements, p ↦ A p + a and p ↦ B p + b, an interval h apart. The material that is
// halfway between its two places at x is p = (A + B)⁻¹ (2x - a - b), and moves at
//
//   v(x) = ((B - A) p + b - a) / h
//
// This is Cayley's transform: if B A⁻¹ is a rotation, by θ, v is a rigid field. It turns at 2 tan(θ/2) / h,
// so its part across the axis is scaled to turn at θ / h, which makes it exact for a steady screw motion.

#include <string.h>

#include "core/memory.h"
#include "geometry/parameters.h"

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

// A shape before, now and after.
typedef struct {
  const NeapGeometry *at[3];
  double interval;
  bool moves;
} Passage;

static Passage passage_of(const NeapGeometry *before, const NeapGeometry *now, const NeapGeometry *after,
                          double interval) {
  return (Passage){{before, now, after}, interval, before != after && interval != 0};
}

static bool moves_as_one(const Passage *passage) {
  const NeapGeometry *base = passage->at[1]->base;
  return base && passage->at[0]->base == base && passage->at[2]->base == base;
}

// The twist of a leaf's material, or with NULL that of the whole.
static Twist twist_of(const Passage *passage, const Node *leaf, Vector point) {
  const NeapGeometry *const *at = passage->at;
  Affine from = leaf ? pose(counterpart(at[0], at[1], leaf), leaf) : at[0]->placement,
         to = leaf ? pose(counterpart(at[2], at[1], leaf), leaf) : at[2]->placement;
  return twist_at(&from, &to, passage->interval, point);
}

// Sizes come from float32 corners, whose rounding is no growth.
static bool grows(const Passage *passage, const Node *leaf) {
  const NeapGeometry *const *at = passage->at;
  double change = length(minus(counterpart(at[2], at[1], leaf)->primitive.size,
                               counterpart(at[0], at[1], leaf)->primitive.size));
  return change > 2e-7 * (length(leaf->primitive.center) + length(leaf->primitive.size));
}

// The velocity that a leaf's surface has by changing size.
static Vector growth(const Passage *passage, const Node *leaf, Vector point) {
  const NeapGeometry *const *at = passage->at;
  int dim = at[1]->dim;
  Affine to_local = inverse(&leaf->to_world);
  Vector local = map_point(&to_local, point);
  Node resized = *leaf;
  resized.primitive.size = counterpart(at[0], at[1], leaf)->primitive.size;
  double outward = neap_leaf_distance(&resized, dim, local);
  resized.primitive.size = counterpart(at[2], at[1], leaf)->primitive.size;
  outward -= neap_leaf_distance(&resized, dim, local);
  return map_direction(&leaf->to_world,
                       times(neap_leaf_normal(leaf, dim, local), outward / passage->interval));
}

void neap_geometry_velocity(double velocity[3], const NeapGeometry *before, const NeapGeometry *now,
                            const NeapGeometry *after, double interval, const double point[3]) {
  Passage passage = passage_of(before, now, after, interval);
  Vector at = vector(point[0], point[1], now->dim == 3 ? point[2] : 0), found = {0};
  if (passage.moves) {
    const Node *leaf = moves_as_one(&passage) ? NULL : neap_deciding_leaf(now, at, NULL);
    found = twist_of(&passage, leaf, at).linear;
    if (leaf && grows(&passage, leaf)) found = plus(found, growth(&passage, leaf, at));
  }
  for (int axis = 0; axis < 3; axis++) velocity[axis] = found.at[axis];
}

// Whether two linear maps agree, as far as float32 parameters can.
static bool is_near(const Affine *a, const Affine *b) {
  bool near = true;
  for (int i = 0; i < 3; i++) near &= length(minus(a->rows[i], b->rows[i])) <= 1e-5 * length(a->rows[i]);
  return near;
}

bool neap_geometry_rigid_map(double map[3][4], const NeapGeometry *from, const NeapGeometry *to,
                             double slack) {
  if (from->dim != to->dim || from->nodes->span != to->nodes->span) return false;
  Affine whole = identity(), square, same = identity();
  bool is_known = neap_geometry_equal(from, to);
  for (int i = 0; i < from->nodes->span; i++) {
    const Node *a = from->nodes + i, *b = to->nodes + i;
    if (a->span != b->span || a->operation != b->operation || a->mesh != b->mesh ||
        a->primitive.kind != b->primitive.kind)
      return false;
    if (a->span > 1) continue;
    Affine start = pose(a, a), end = pose(b, a), back = inverse(&start);
    if (!is_known) whole = compose(&end, &back);
    is_known = true;
    Affine moved = compose(&whole, &start);
    double growth = a->scale * length(minus(a->primitive.size, b->primitive.size));
    if (growth > slack || length(minus(moved.shift, end.shift)) > slack || !is_near(&moved, &end))
      return false;
  }
  for (int i = 0; i < 3; i++) {
    square.rows[i] = map_direction(&whole, whole.rows[i]);
    for (int j = 0; j < 4; j++) map[i][j] = j < 3 ? whole.rows[i].at[j] : whole.shift.at[i];
  }
  return is_near(&same, &square) && determinant(&whole) > 0;
}

// A passage whose shapes are copies, which differentiating may change, and what is asked of it.
typedef struct {
  Passage passage;
  NeapGeometry *copies[3];
  const Node *leaf; // of the copy of `now`
  Affine moments;   // Σ seed ⊗ point, and Σ seed
  const NeapVelocitySeed *seed;
  Vector centers[3]; // of the shapes before their transforms
  const NeapTensor *motion_seeds;
} Trial;

static bool begin_trial(Trial *trial, Passage passage) {
  *trial = (Trial){.passage = passage};
  for (int i = 0; i < 3; i++) {
    size_t bytes = sizeof(NeapGeometry) + (size_t)passage.at[i]->nodes->span * sizeof(Node);
    trial->passage.at[i] = trial->copies[i] = neap_allocate(bytes);
    if (!trial->copies[i]) return false;
    memcpy(trial->copies[i], passage.at[i], bytes);
  }
  return true;
}

static void end_trial(Trial *trial) {
  for (int i = 0; i < 3; i++) neap_free(trial->copies[i]);
}

// By the columns from `first` on of the trial's leaf, or with none of the whole, in all three shapes.
static void differentiate(float *const gradients[3], Trial *trial, Objective *objective, int first) {
  for (int i = 0; i < 3; i++) {
    NeapGeometry *copy = trial->copies[i];
    for (int column = first; !trial->leaf && column < WHOLE_LENGTH; column++)
      gradients[i][column] += slope_by(whole_number(copy, column), objective, trial);
    if (!trial->leaf || (i != 1 && counterpart(copy, trial->copies[1], trial->leaf) == trial->leaf)) continue;
    Node *leaf = copy->nodes + (trial->leaf - trial->copies[1]->nodes);
    for (int column = first; column < ROW_LENGTH; column++)
      leaf_row(gradients[i], copy, leaf)[column] += slope_by(leaf_number(leaf, column), objective, trial);
  }
}

// A twist's velocity is affine in the point, so the moments of the seeds stand for all of them.
static double seeded_twist(void *context) {
  const Trial *trial = context;
  Vector origin = twist_of(&trial->passage, trial->leaf, vector(0, 0, 0)).linear;
  double sum = dot(origin, trial->moments.shift);
  for (int j = 0; j < trial->copies[1]->dim; j++) {
    Vector slope = minus(twist_of(&trial->passage, trial->leaf, identity().rows[j]).linear, origin);
    for (int i = 0; i < 3; i++) sum += slope.at[i] * trial->moments.rows[i].at[j];
  }
  return sum;
}

static Vector point_of(const NeapVelocitySeed *seed, int dim) {
  return vector(seed->point[0], seed->point[1], dim == 3 ? seed->point[2] : 0);
}

static double seeded_growth(void *context) {
  const Trial *trial = context;
  Vector point = point_of(trial->seed, trial->copies[1]->dim);
  return trial->seed->seed * growth(&trial->passage, trial->leaf, point).at[trial->seed->axis];
}

bool neap_geometry_velocity_adjoint(float *const gradients[3], const NeapGeometry *const placements[3],
                                    double interval, const NeapVelocitySeed *seeds, int64_t count) {
  Passage passage = passage_of(placements[0], placements[1], placements[2], interval);
  if (!passage.moves) return true;
  const NeapGeometry *now = placements[1];
  Trial trial;
  NeapTensor moments = {0}; // for the whole, and then each node
  bool ok = begin_trial(&trial, passage) &&
            neap_zeros_as(&moments, NEAP_FLOAT64, NEAP_SHAPE(1 + now->nodes->span, MAP_LENGTH));
  for (trial.seed = seeds; ok && trial.seed < seeds + count; trial.seed++) {
    Vector point = point_of(trial.seed, now->dim);
    ptrdiff_t node = moves_as_one(&passage) ? -1 : neap_deciding_leaf(now, point, NULL) - now->nodes;
    double *row = moments.doubles + (1 + node) * MAP_LENGTH;
    for (int j = 0; j < 3; j++) row[3 * trial.seed->axis + j] += trial.seed->seed * point.at[j];
    row[9 + trial.seed->axis] += trial.seed->seed;
    if (node < 0 || now->nodes[node].mesh) continue;
    trial.leaf = trial.copies[1]->nodes + node;
    differentiate(gradients, &trial, seeded_growth, grows(&trial.passage, trial.leaf) ? 0 : SIZE_AT);
  }
  for (ptrdiff_t node = -1; ok && node < now->nodes->span; node++) {
    bool is_seeded = false;
    for (int column = 0; column < MAP_LENGTH; column++)
      is_seeded |=
          (*map_number(&trial.moments, column) = moments.doubles[(1 + node) * MAP_LENGTH + column]) != 0;
    trial.leaf = node < 0 ? NULL : trial.copies[1]->nodes + node;
    if (is_seeded) differentiate(gradients, &trial, seeded_twist, 0);
  }
  neap_release(&moments);
  end_trial(&trial);
  return ok;
}

// The turn that a lone primitive has from its own parameters: from along x, or from facing up.
static Quaternion own_turn(const NeapGeometry *geometry) {
  const Primitive *primitive = &geometry->nodes->primitive;
  bool faces_up = primitive->kind == NEAP_HALF_SPACE || primitive->kind == NEAP_TORUS;
  if (geometry->nodes->span > 1 || (primitive->kind == NEAP_TORUS && geometry->dim == 2))
    return (Quaternion){.w = 1};
  return turn_between(faces_up ? vector(0, 1, 0) : vector(1, 0, 0), primitive->axis);
}

// The numbers of the results of neap_geometry_motion.
typedef struct {
  double of[4][4];
} Motion;

static Motion motion_of(const Passage *passage, const Vector base_centers[3]) {
  const NeapGeometry *now = passage->at[1];
  Vector centers[3];
  for (int i = 0; i < 3; i++) centers[i] = map_point(&passage->at[i]->placement, base_centers[i]);
  bool is_lone = now->nodes->span == 1;
  Twist twist = passage->moves ? twist_of(passage, is_lone ? now->nodes : NULL, centers[1]) : (Twist){0};
  if (passage->moves && !is_lone && !moves_as_one(passage))
    twist.linear = times(minus(centers[2], centers[0]), 1 / passage->interval);
  Quaternion own = own_turn(now), turn = turn_after(now->turn, own);
  Motion motion = {{{centers[1].x, centers[1].y, centers[1].z},
                    {twist.linear.x, twist.linear.y, twist.linear.z},
                    {turn.w, turn.v.x, turn.v.y, turn.v.z},
                    {twist.angular.x, twist.angular.y, twist.angular.z}}};
  if (now->dim == 2) {
    motion.of[2][0] = now->angle + 2 * atan2(own.v.z, own.w);
    motion.of[3][0] = twist.angular.z;
  }
  return motion;
}

static double seeded_motion(void *context) {
  const Trial *trial = context;
  Motion motion = motion_of(&trial->passage, trial->centers);
  double sum = 0;
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < neap_count(&trial->motion_seeds[i]); j++)
      sum += trial->motion_seeds[i].floats[j] * motion.of[i][j];
  return sum;
}

// The inputs are the parameters of the three shapes, and then those of their bases.
static bool motion_adjoint(const NeapBackward *pass) {
  const NeapGeometry *const *shapes = (const NeapGeometry *const *)pass->objects;
  Trial trial;
  bool ok =
      begin_trial(&trial, passage_of(shapes[0], shapes[1], shapes[2], *(const double *)pass->options)) &&
      neap_zero_gradients(pass, 0);
  if (ok) {
    float *gradients[] = {pass->gradients[0].floats, pass->gradients[1].floats, pass->gradients[2].floats};
    trial.motion_seeds = pass->seeds;
    for (int i = 0; i < 3; i++) trial.centers[i] = neap_base_center(shapes[i]);
    differentiate(gradients, &trial, seeded_motion, 0);
    trial.leaf = trial.copies[1]->nodes;
    if (trial.leaf->span == 1) differentiate(gradients, &trial, seeded_motion, 0);
  }
  for (int i = 0; ok && i < 3; i++) {
    Vector seed;
    for (int axis = 0; axis < 3; axis++)
      seed.at[axis] = slope_by(&trial.centers[i].at[axis], seeded_motion, &trial);
    if (pass->wanted[3 + i]) neap_base_center_adjoint(pass->gradients[3 + i].floats, shapes[i], seed);
  }
  end_trial(&trial);
  return ok;
}

bool neap_geometry_motion(NeapTensor *const out[4], const NeapGeometry *before, const NeapGeometry *now,
                          const NeapGeometry *after, double interval) {
  Passage passage = passage_of(before, now, after, interval);
  const NeapTensor *inputs[6];
  Vector centers[3];
  for (int i = 0; i < 3; i++) {
    centers[i] = neap_base_center(passage.at[i]);
    inputs[i] = &passage.at[i]->parameters;
    inputs[3 + i] = &base_of(passage.at[i])->parameters;
  }
  Motion motion = motion_of(&passage, centers);
  for (int i = 0; i < 4; i++) {
    if (!neap_empty(out[i], i < 2           ? NEAP_SHAPE(now->dim)
                            : now->dim == 2 ? (NeapShape){0}
                                            : NEAP_SHAPE(6 - i)))
      return false;
    for (int j = 0; j < neap_count(out[i]); j++) out[i]->floats[j] = (float)motion.of[i][j];
  }
  return NEAP_RECORD("a shape's motion", motion_adjoint, .inputs = inputs, .input_count = 6, .outputs = out,
                     .output_count = 4, NEAP_OBJECTS(neap_geometry_release, before, now, after),
                     NEAP_OPTIONS(interval));
}
