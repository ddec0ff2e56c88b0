// A rigid solid's lattice is fixed in its reference shape, so that more of it can be sampled as it comes into
// the box without changing what was there. Any other solid's lattice is fixed in the world.

#include "particles/obstacles.h"

#include <string.h>

#include "core/memory.h"
#include "geometry/affine.h"
#include "particles/obstacle_field.h"

// In cells: how far from its own origin a solid may be sampled, and how far from rigid it may be.
static const double FURTHEST = 1 << 22, SLACK = 1e-3;

struct NeapObstacleSource {
  NeapGeometry *reference;
  Vector pivot;              // the origin of its own frame, in the reference
  NeapGeometry *now, *after; // what the samples are of, unless that is the reference
  double span, fastest;
  size_t count; // of its samples
};

typedef struct {
  Vector low, high;
} Box;

static const Box NOWHERE = {{{INFINITY, INFINITY, INFINITY}}, {{-INFINITY, -INFINITY, -INFINITY}}};

static Box grown(Box box, double by, int dim) {
  for (int axis = 0; axis < dim; axis++) box.low.at[axis] -= by, box.high.at[axis] += by;
  return box;
}

static Box overlap(Box a, Box b) {
  for (int axis = 0; axis < 3; axis++) {
    a.low.at[axis] = fmax(a.low.at[axis], b.low.at[axis]);
    a.high.at[axis] = fmin(a.high.at[axis], b.high.at[axis]);
  }
  return a;
}

static bool is_empty(Box box) {
  return !(box.low.x <= box.high.x && box.low.y <= box.high.y && box.low.z <= box.high.z);
}

static Vector corner_of(Box box, int corner) {
  return vector(corner & 1 ? box.high.x : box.low.x, corner & 2 ? box.high.y : box.low.y,
                corner & 4 ? box.high.z : box.low.z);
}

// What holds both `held` and the image of `box`.
static Box with_image(Box held, Box box, const Affine *map) {
  for (int corner = 0; corner < 8; corner++) {
    Vector point = map_point(map, corner_of(box, corner));
    for (int axis = 0; axis < 3; axis++) {
      held.low.at[axis] = fmin(held.low.at[axis], point.at[axis]);
      held.high.at[axis] = fmax(held.high.at[axis], point.at[axis]);
    }
  }
  return held;
}

static Box bounds_of(const NeapGeometry *shape, Vector origin) {
  Box box;
  neap_geometry_bounds(shape, box.low.at, box.high.at);
  return (Box){minus(box.low, origin), minus(box.high, origin)};
}

// Where obstacles are felt.
static Box room_of(const NeapObstacles *obstacles) {
  const double *size = obstacles->size;
  return grown((Box){.high = vector(size[0], size[1], obstacles->dim == 3 ? size[2] : 0)}, obstacles->band,
               obstacles->dim);
}

static void store(float low[3], float high[3], Box box) {
  for (int axis = 0; axis < 3; axis++)
    low[axis] = (float)box.low.at[axis], high[axis] = (float)box.high.at[axis];
}

static Box loaded(const float low[3], const float high[3]) {
  return (Box){vector(low[0], low[1], low[2]), vector(high[0], high[1], high[2])};
}

static void keep(NeapGeometry **place, const NeapGeometry *shape) {
  if (shape) neap_retain((NeapGeometry *)shape);
  neap_geometry_free(*place);
  *place = (NeapGeometry *)shape;
}

// Lists the bricks that cover a box of the obstacle's own frame.
static bool choose_bricks(NeapObstacle *obstacle, Box box) {
  for (int axis = 0; axis < 3; axis++) obstacle->first[axis] = 0, obstacle->bricks[axis] = !is_empty(box);
  for (int axis = 0; axis < obstacle->dim && !is_empty(box); axis++) {
    double low = box.low.at[axis] / obstacle->cell - 1, high = box.high.at[axis] / obstacle->cell + 1;
    NEAP_REQUIRE(low > -FURTHEST && high < FURTHEST, "it reaches too far for particles of this spacing");
    obstacle->first[axis] = (int)floor(low / NEAP_BRICK);
    obstacle->bricks[axis] = (int)floor(high / NEAP_BRICK) + 1 - obstacle->first[axis];
  }
  return true;
}

static bool has_bricks_of(const NeapObstacle *obstacle, const NeapObstacle *wanted) {
  for (int axis = 0; axis < 3; axis++)
    if (wanted->first[axis] < obstacle->first[axis] ||
        wanted->first[axis] + wanted->bricks[axis] > obstacle->first[axis] + obstacle->bricks[axis])
      return false;
  return true;
}

// Puts an obstacle and its samples in the place of another. The samples lie in the order of the obstacles.
static bool replace(NeapObstacles *obstacles, int index, NeapObstacle obstacle,
                    const NeapObstacleField *field) {
  static uint64_t versions;
  size_t start = (size_t)obstacles->items[index].table, old = obstacles->sources[index].count;
  size_t rest = obstacles->sample_count - start - old, total = start + field->count + rest;
  NEAP_REQUIRE(total < INT32_MAX, "the solids are too large for particles of this spacing");
  float *samples = neap_allocate(total * sizeof(float));
  if (!samples) return false;
  if (start) memcpy(samples, obstacles->samples, start * sizeof(float));
  memcpy(samples + start, field->samples, field->count * sizeof(float));
  if (rest) memcpy(samples + start + field->count, obstacles->samples + start + old, rest * sizeof(float));
  neap_free(obstacles->samples);
  obstacles->samples = samples, obstacles->sample_count = total, obstacles->samples_version = ++versions;
  obstacles->items[index] = obstacle;
  for (int i = index; i < obstacles->count; i++) {
    int shift = i == index ? (int)start : (int)field->count - (int)old;
    obstacles->items[i].table += shift, obstacles->items[i].nodes += shift;
  }
  return true;
}

static bool resample(NeapObstacles *obstacles, int index, Box box, NeapObstacleField field) {
  NeapObstacle obstacle = obstacles->items[index];
  NeapObstacleSource *source = obstacles->sources + index;
  bool ok = choose_bricks(&obstacle, box) && neap_sample_obstacle(&field, &obstacle) &&
            replace(obstacles, index, obstacle, &field);
  neap_free(field.samples);
  if (!ok) return false;
  source->count = field.count, source->span = field.span, source->fastest = field.fastest;
  keep(&source->now, field.span > 0 ? field.now : NULL);
  keep(&source->after, field.after);
  return true;
}

static bool sample_reference(NeapObstacles *obstacles, int index, Box box) {
  const NeapObstacleSource *source = obstacles->sources + index;
  Vector pivot = source->pivot;
  return resample(obstacles, index, box,
                  (NeapObstacleField){source->reference, .origin = {pivot.x, pivot.y, pivot.z}});
}

double neap_obstacle_move(NeapObstacle *obstacle, const NeapObstacleMotion *motion, double span) {
  Affine pose;
  Vector velocity, spin;
  for (int i = 0; i < 9; i++)
    obstacle->rotation[i] = (float)(pose.rows[i / 3].at[i % 3] = motion->rotation[i]);
  for (int i = 0; i < 3; i++) {
    obstacle->position[i] = (float)(pose.shift.at[i] = motion->position[i]);
    obstacle->velocity[i] = (float)(velocity.at[i] = motion->velocity[i]);
    obstacle->spin[i] = (float)(spin.at[i] = motion->spin[i]);
  }
  Box own = loaded(obstacle->own_low, obstacle->own_high), felt = NOWHERE;
  double fastest = 0;
  for (int corner = 0; corner < 8 && !is_empty(own); corner++)
    fastest =
        fmax(fastest, length(plus(velocity, cross(spin, map_direction(&pose, corner_of(own, corner))))));
  if (!is_empty(own))
    felt = grown(with_image(felt, own, &pose), obstacle->band + fastest * span, obstacle->dim);
  if (obstacle->dim == 2) felt.low.z = felt.high.z = 0;
  store(obstacle->low, obstacle->high, felt);
  return fastest;
}

// The angle vector of the rotation in a map.
static Vector angle_of(const Affine *map) {
  const Vector *rows = map->rows;
  Vector sines = vector(rows[2].y - rows[1].z, rows[0].z - rows[2].x, rows[1].x - rows[0].y);
  return times(unit(sines), atan2(length(sines), rows[0].x + rows[1].y + rows[2].z - 1));
}

// From one pose of its own frame to another.
static NeapObstacleMotion motion_between(const Affine poses[2], double span) {
  Affine back = inverse(&poses[0]), change = compose(&poses[1], &back);
  Vector angle = same_map(&poses[0], &poses[1]) ? vector(0, 0, 0) : angle_of(&change);
  NeapObstacleMotion motion;
  for (int i = 0; i < 3; i++) {
    for (int j = 0; j < 3; j++) motion.rotation[3 * i + j] = poses[0].rows[i].at[j];
    motion.position[i] = poses[0].shift.at[i];
    motion.velocity[i] = (poses[1].shift.at[i] - poses[0].shift.at[i]) / span;
    motion.spin[i] = angle.at[i] / span;
  }
  return motion;
}

static bool place_rigid(NeapObstacles *obstacles, int index, const Affine poses[2], double span,
                        double *fastest) {
  NeapObstacle *obstacle = obstacles->items + index, wanted = *obstacle;
  const NeapObstacleSource *source = obstacles->sources + index;
  int dim = obstacles->dim;
  NeapObstacleMotion motion = motion_between(poses, span);
  Box room = room_of(obstacles), seen = NOWHERE, bounds = bounds_of(source->reference, source->pivot);
  for (int i = 0; i < 2; i++) {
    Affine back = inverse(&poses[i]);
    seen = with_image(seen, room, &back);
  }
  // The room's corners swing out on their way from one pose to the other.
  double angle = span * length(vector(motion.spin[0], motion.spin[1], motion.spin[2]));
  seen = grown(seen, angle * (length(seen.low) + length(seen.high)) / 4, dim);
  if (dim == 2) seen.low.z = seen.high.z = 0;
  Box whole = grown(bounds, obstacles->band, dim), needed = overlap(whole, seen);
  if (!choose_bricks(&wanted, needed)) return false;
  if (!is_empty(needed) && (source->now || !has_bricks_of(obstacle, &wanted))) {
    // One that has been sampled before is on the move, and gets more to be going on with.
    double spare = source->count ? length(room.high) / 4 : 0;
    if (!sample_reference(obstacles, index, overlap(whole, grown(seen, spare, dim)))) return false;
  }
  store(obstacle->own_low, obstacle->own_high,
        is_empty(needed) ? NOWHERE : overlap(bounds, grown(seen, obstacles->band, dim)));
  *fastest = neap_obstacle_move(obstacle, &motion, span);
  return true;
}

static bool is_same(const NeapGeometry *a, const NeapGeometry *b) {
  return a && b ? neap_geometry_equal(a, b) : a == b;
}

static bool place_deforming(NeapObstacles *obstacles, int index, NeapObstacleField field, double *fastest) {
  NeapObstacle *obstacle = obstacles->items + index;
  const NeapObstacleSource *source = obstacles->sources + index;
  Box bounds = bounds_of(field.now, vector(0, 0, 0)), room = room_of(obstacles);
  bool is_current = is_same(source->now, field.now) && is_same(source->after, field.after) &&
                    (!field.after || source->span == field.span);
  if (!is_current &&
      !resample(obstacles, index, overlap(grown(bounds, obstacles->band, obstacles->dim), room), field))
    return false;
  store(obstacle->own_low, obstacle->own_high, overlap(bounds, grown(room, obstacles->band, obstacles->dim)));
  neap_obstacle_move(obstacle, &(NeapObstacleMotion){.rotation = {1, 0, 0, 0, 1, 0, 0, 0, 1}}, 0);
  *fastest = source->fastest;
  return true;
}

// Whether a shape is a rigid motion of its reference, and if so the pose of its own frame.
static bool find_pose(Affine *pose, const NeapObstacleSource *source, const NeapGeometry *shape,
                      double cell) {
  double map[3][4];
  if (!neap_geometry_rigid_map(map, source->reference, shape, SLACK * cell)) return false;
  for (int i = 0; i < 3; i++)
    pose->rows[i] = vector(map[i][0], map[i][1], map[i][2]), pose->shift.at[i] = map[i][3];
  pose->shift = map_point(pose, source->pivot);
  return true;
}

bool neap_obstacles_place(NeapObstacles *obstacles, int index, const NeapGeometry *now,
                          const NeapGeometry *after, double span, double *fastest) {
  NEAP_REQUIRE(index >= 0 && index < obstacles->count && span > 0, "there is no such obstacle, or no span");
  NEAP_REQUIRE(neap_geometry_dim(now) == obstacles->dim &&
                   (!after || neap_geometry_dim(after) == obstacles->dim),
               "it needs %d axes", obstacles->dim);
  if (is_same(now, after)) after = NULL;
  const NeapObstacleSource *source = obstacles->sources + index;
  Affine poses[2];
  bool is_rigid = find_pose(&poses[0], source, now, obstacles->cell) &&
                  find_pose(&poses[1], source, after ? after : now, obstacles->cell);
  bool ok = is_rigid
                ? place_rigid(obstacles, index, poses, span, fastest)
                : place_deforming(obstacles, index, (NeapObstacleField){now, after, .span = span}, fastest);
  NeapObstacle *obstacle = obstacles->items + index;
  store(obstacle->low, obstacle->high,
        ok ? overlap(loaded(obstacle->low, obstacle->high), room_of(obstacles)) : NOWHERE);
  return ok;
}

static void *lengthened(void *list, int count, size_t size) {
  void *longer = neap_allocate((size_t)(count + 1) * size);
  if (longer && count) memcpy(longer, list, (size_t)count * size);
  if (longer) neap_free(list);
  return longer;
}

bool neap_obstacles_add(NeapObstacles *obstacles, const NeapGeometry *reference) {
  int index = obstacles->count, dim = obstacles->dim;
  NEAP_REQUIRE(neap_geometry_dim(reference) == dim, "it needs %d axes", dim);
  NEAP_REQUIRE(obstacles->cell > 0 && obstacles->band > 0, "obstacles need a cell and a band");
  NeapObstacle *items = lengthened(obstacles->items, index, sizeof *items);
  if (!items) return false;
  obstacles->items = items;
  NeapObstacleSource *sources = lengthened(obstacles->sources, index, sizeof *sources);
  if (!sources) return false;
  obstacles->sources = sources, obstacles->count++;
  int end = (int)obstacles->sample_count;
  items[index] = (NeapObstacle){
      .cell = (float)obstacles->cell, .band = (float)obstacles->band, .dim = dim, .table = end, .nodes = end};
  store(items[index].low, items[index].high, NOWHERE);
  sources[index] = (NeapObstacleSource){0};
  keep(&sources[index].reference, reference);
  Box bounds = bounds_of(reference, vector(0, 0, 0)), room = room_of(obstacles);
  for (int axis = 0; axis < dim; axis++) {
    double low = bounds.low.at[axis], high = bounds.high.at[axis], size = room.high.at[axis];
    sources[index].pivot.at[axis] = low <= high && high - low < 4 * size ? (low + high) / 2 : size / 2;
  }
  return true;
}

bool neap_obstacles_add_free(NeapObstacles *obstacles, const NeapGeometry *shape, const double center[3]) {
  Vector pivot = vector(center[0], center[1], obstacles->dim == 3 ? center[2] : 0);
  Box bounds = bounds_of(shape, pivot);
  NEAP_REQUIRE(!is_empty(bounds) && isfinite(length(minus(bounds.high, bounds.low))),
               "a free body must be bounded, and not empty");
  int index = obstacles->count;
  if (!neap_obstacles_add(obstacles, shape)) return false;
  obstacles->sources[index].pivot = pivot;
  if (!sample_reference(obstacles, index, grown(bounds, obstacles->band, obstacles->dim))) return false;
  NeapObstacle *obstacle = obstacles->items + index;
  store(obstacle->own_low, obstacle->own_high, bounds);
  NeapObstacleMotion rest = {.rotation = {1, 0, 0, 0, 1, 0, 0, 0, 1},
                             .position = {pivot.x, pivot.y, pivot.z}};
  neap_obstacle_move(obstacle, &rest, 0);
  return true;
}

void neap_obstacles_release(NeapObstacles *obstacles) {
  for (int i = 0; i < obstacles->count; i++) {
    neap_geometry_free(obstacles->sources[i].reference);
    neap_geometry_free(obstacles->sources[i].now);
    neap_geometry_free(obstacles->sources[i].after);
  }
  neap_free(obstacles->items);
  neap_free(obstacles->sources);
  neap_free(obstacles->samples);
  *obstacles = (NeapObstacles){0};
}
