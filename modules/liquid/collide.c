// The nodes' distances tell which particles come near a solid, and those ask the shapes themselves, so that
// not even a corner is left with a particle in it.

#include <math.h>

#include "core/threads.h"
#include "liquid/tank.h"
#include "particles/cells.h"

// In cells: how far an interpolated distance can be from the true one; what a particle is moved clear by; the
// stride with which its path is searched; and the depth at which that path counts as blocked.
static const float DOUBT = 0.87F, CLEARANCE = 0.02F, STRIDE = 0.5F, BLOCKED = 0.1F;

typedef struct {
  const NeapTank *tank;
  float *position, *velocity;
  const float *before;
} Collision;

static float exact_distance(const NeapTank *tank, const float place[3]) {
  double dx = tank->grid.dx;
  float distance;
  neap_geometry_distances(&distance, tank->now, (double[]){place[0] * dx, place[1] * dx, place[2] * dx}, 0, 1,
                          NEAP_SOLID_BAND * dx);
  return distance / (float)dx;
}

static void keep_in_box(float place[3], const NeapGrid *grid) {
  for (int axis = 0; axis < grid->dim; axis++) {
    float margin = neap_wall_margin(grid->cells[axis]);
    place[axis] = neap_minf(neap_maxf(place[axis], margin), (float)grid->cells[axis] - margin);
  }
}

static bool is_clear(const NeapTank *tank, float distance) {
  return distance > neap_wall_margin(tank->grid.cells[0] + tank->grid.cells[1] + tank->grid.cells[2]);
}

static void normalise(float vector[3]) {
  float length = sqrtf(vector[0] * vector[0] + vector[1] * vector[1] + vector[2] * vector[2]) + 1e-20F;
  for (int axis = 0; axis < 3; axis++) vector[axis] /= length;
}

// Down the distance's gradient, which fails where the nearest way out leads through the box's side.
static bool push_out(float place[3], const NeapTank *tank, float distance) {
  for (int attempt = 0; attempt < 3 && !is_clear(tank, distance); attempt++) {
    float normal[3] = {0};
    for (int axis = 0; axis < tank->grid.dim; axis++) {
      float beside[3] = {place[0], place[1], place[2]};
      beside[axis] += CLEARANCE;
      normal[axis] = exact_distance(tank, beside) - distance;
    }
    normalise(normal);
    for (int axis = 0; axis < 3; axis++) place[axis] += (CLEARANCE - distance) * normal[axis];
    keep_in_box(place, &tank->grid);
    distance = exact_distance(tank, place);
  }
  return is_clear(tank, distance);
}

// On ever larger stars of 8 or 26 points.
static bool search_out(float place[3], const NeapTank *tank) {
  const int *cells = tank->grid.cells;
  for (int round = 0;; round++) {
    float radius = 0.05F * powf(1.5F, (float)round);
    if (radius > 2 * (float)(cells[0] + cells[1] + cells[2])) return false;
    for (int axes = 1; axes <= tank->grid.dim; axes++)
      for (int way = 0; way < 27; way++) {
        int x = way % 3 - 1, y = way / 3 % 3 - 1, z = way / 9 - 1;
        if (x * x + y * y + z * z != axes || (z && tank->grid.dim == 2)) continue;
        float trial[3] = {place[0] + radius * (float)x, place[1] + radius * (float)y,
                          place[2] + radius * (float)z};
        keep_in_box(trial, &tank->grid);
        if (!is_clear(tank, exact_distance(tank, trial))) continue;
        memcpy(place, trial, sizeof trial);
        return true;
      }
  }
}

// Moves `to` back to where the path first goes into a solid, if it does.
static bool stop_at_solid(float to[3], const float from[3], float length, const NeapTank *tank) {
  int strides = (int)(length / STRIDE) + 1;
  for (int stride = 1; stride < strides; stride++) {
    float place[3];
    for (int axis = 0; axis < 3; axis++)
      place[axis] = from[axis] + (to[axis] - from[axis]) * (float)stride / (float)strides;
    if (neap_solid_distance(tank, place) > -BLOCKED) continue;
    memcpy(to, place, sizeof place);
    return true;
  }
  return false;
}

static void rebound(float *velocity, const NeapTank *tank, const float inside[3], const float outside[3]) {
  double dx = tank->grid.dx, solid[3] = {0};
  float normal[3] = {outside[0] - inside[0], outside[1] - inside[1], outside[2] - inside[2]}, approach = 0;
  normalise(normal);
  if (tank->after)
    neap_geometry_velocity(solid, tank->now, tank->now, tank->after, tank->interval,
                           (double[]){inside[0] * dx, inside[1] * dx, inside[2] * dx});
  for (int axis = 0; axis < tank->grid.dim; axis++)
    approach += ((float)solid[axis] - velocity[axis]) * normal[axis];
  for (int axis = 0; axis < tank->grid.dim; axis++) velocity[axis] += neap_maxf(approach, 0) * normal[axis];
}

// Returns whether the particle found a way out.
static bool collide_one(const Collision *collision, int64_t i, float to[3]) {
  const NeapTank *tank = collision->tank;
  int dim = tank->grid.dim;
  float from[3] = {0}, squared = 0, dx = (float)tank->grid.dx;
  for (int axis = 0; axis < dim; axis++) from[axis] = collision->before[i * dim + axis] / dx;
  keep_in_box(from, &tank->grid);
  for (int axis = 0; axis < dim; axis++) squared += (to[axis] - from[axis]) * (to[axis] - from[axis]);
  bool is_stopped = stop_at_solid(to, from, sqrtf(squared), tank);
  float distance = neap_solid_distance(tank, to) > DOUBT ? 1 : exact_distance(tank, to);
  if (!is_stopped && is_clear(tank, distance)) return true;
  float outside[3] = {to[0], to[1], to[2]};
  if (!push_out(outside, tank, distance)) {
    memcpy(outside, to, sizeof outside);
    if (!search_out(outside, tank)) return false;
  }
  rebound(collision->velocity + i * dim, tank, to, outside);
  for (int axis = 0; axis < dim; axis++) collision->position[i * dim + axis] = outside[axis] * dx;
  return true;
}

// Returns how many found no way out.
NEAP_INLINE double collide_in(const Collision *collision, int64_t begin, int64_t end, int dim) {
  const NeapGrid *grid = &collision->tank->grid;
  const float *nodes = neap_component(grid, &collision->tank->distance, 0), per_dx = (float)(1 / grid->dx);
  double trapped = 0;
  for (int64_t i = begin; i < end; i++) {
    float to[3] = {0}, squared = 0;
    int64_t nearest = 0;
    for (int axis = 0; axis < dim; axis++) {
      to[axis] = collision->position[i * dim + axis] * per_dx;
      float moved = to[axis] - collision->before[i * dim + axis] * per_dx;
      squared += moved * moved;
      nearest += neap_cell_along(to[axis] + 0.5F, grid->cells[axis] + 1) * grid->stride[axis];
    }
    float gap = nodes[nearest] - DOUBT - CLEARANCE;
    if (gap > 0 && gap * gap > squared) continue;
    keep_in_box(to, grid);
    trapped += !collide_one(collision, i, to);
  }
  return trapped;
}

static double collide(void *context, int64_t begin, int64_t end) {
  const Collision *collision = context;
  return collision->tank->grid.dim == 2 ? collide_in(collision, begin, end, 2)
                                        : collide_in(collision, begin, end, 3);
}

bool neap_tank_collide(const NeapTank *tank, NeapTensor *position, NeapTensor *velocity,
                       const NeapTensor *before) {
  int dim = tank->grid.dim;
  if (!neap_require_column("collide", "position", position, -1, dim)) return false;
  int64_t count = position->shape.size[0];
  if (!neap_require_column("collide", "velocity", velocity, count, dim) ||
      !neap_require_column("collide", "earlier position", before, count, dim))
    return false;
  Collision collision = {tank, position->floats, velocity->floats, before->floats};
  double trapped = tank->now ? neap_parallel_sum(count, 1024, 8, collide, &collision) : 0;
  NEAP_REQUIRE(trapped == 0, "world:step: the solids leave no room for %.0f particles", trapped);
  return true;
}
