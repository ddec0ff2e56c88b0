// Spray falls freely, foam rides on the surface, and a bubble is dragged towards the liquid's velocity plus
// its own terminal one (after Ihmsen et al. 2012). That is √(8 g r / 3 C), with a drag coefficient C of 1.

#include "liquid/secondary.h"

#include <math.h>

#include "liquid/spans.h"

// The depth from which a particle is a bubble, and the seconds in which drag and the surface take hold.
static const float SUBMERGED = 1.6F, SETTLING = 0.02F;

typedef struct {
  NeapSecondary particles;
  const NeapFlow *flow;
  float gravity[3], dt;
} Drifting;

static bool check_columns(NeapSecondary particles, int64_t count, int dim) {
  NeapShape shape = NEAP_SHAPE(count);
  NEAP_REQUIRE(particles.radius->type == NEAP_FLOAT32 && neap_same_shape(particles.radius->shape, shape) &&
                   particles.life->type == NEAP_FLOAT32 && neap_same_shape(particles.life->shape, shape) &&
                   particles.kind->type == NEAP_INT64 && neap_same_shape(particles.kind->shape, shape),
               "secondary particles: each needs a radius, a life and a kind");
  return neap_require_column("secondary particles", "position", particles.position, count, dim) &&
         neap_require_column("secondary particles", "velocity", particles.velocity, count, dim);
}

// The way to the surface, in cells.
static void find_surface(float way[3], const NeapFlow *flow, const float place[3], const int cell[3],
                         float depth) {
  float squared = 0.1F;
  for (int axis = 0; axis < neap_axes(&flow->grid); axis++) {
    float low[3] = {place[0], place[1], place[2]}, high[3] = {place[0], place[1], place[2]};
    low[axis] = (float)cell[axis], high[axis] = low[axis] + 0.999F;
    way[axis] =
        neap_sample(&flow->grid, flow->depth, -1, high) - neap_sample(&flow->grid, flow->depth, -1, low);
    squared += way[axis] * way[axis];
  }
  for (int axis = 0; axis < flow->grid.dim; axis++) way[axis] *= (1 - depth) / squared;
}

static void drift_one(const Drifting *drifting, int64_t i) {
  const NeapFlow *flow = drifting->flow;
  const NeapGrid *grid = &flow->grid;
  const NeapSecondary *particles = &drifting->particles;
  const float *gravity = drifting->gravity, dt = drifting->dt, dx = (float)grid->dx;
  float *position = particles->position->floats + i * grid->dim,
        *velocity = particles->velocity->floats + i * grid->dim;
  float place[3], way[3] = {0}, *life = particles->life->floats + i, settled = 1 - expf(-dt / SETTLING);
  int cell[3];
  neap_locate(place, cell, grid, position);
  float depth = neap_is_reached(flow, cell) ? neap_sample(grid, flow->hold, -1, place) : 0;
  int64_t kind = particles->kind->integers[i] = depth < NEAP_HELD_FROM ? NEAP_SPRAY
                                                : depth < SUBMERGED    ? NEAP_FOAM
                                                                       : NEAP_BUBBLE;
  if (kind == NEAP_FOAM) find_surface(way, flow, place, cell, depth);
  float g = sqrtf(gravity[0] * gravity[0] + gravity[1] * gravity[1] + gravity[2] * gravity[2]);
  float rising = g > 0 ? sqrtf(8 * particles->radius->floats[i] / (3 * g)) : 0;
  bool is_stopped = neap_solid_distance(flow->tank, place) < 0.1F;
  for (int axis = 0; axis < grid->dim; axis++) {
    float liquid = kind == NEAP_SPRAY ? 0 : neap_sample(grid, flow->velocity[axis], axis, place);
    velocity[axis] += kind == NEAP_SPRAY  ? gravity[axis] * dt
                      : kind == NEAP_FOAM ? liquid - velocity[axis]
                                          : settled * (liquid - rising * gravity[axis] - velocity[axis]);
    float moved = position[axis] + dt * velocity[axis] + settled * way[axis] * dx;
    float margin = neap_wall_margin(grid->cells[axis]) * dx;
    position[axis] = neap_minf(neap_maxf(moved, margin), (float)grid->cells[axis] * dx - margin);
    is_stopped |= position[axis] != moved;
  }
  *life = kind != NEAP_SPRAY ? neap_maxf(*life - dt, 0) : is_stopped ? 0 : *life;
}

static void drift(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  for (int64_t i = begin; i < end; i++) drift_one(context, i);
}

bool neap_flow_drift(NeapSecondary particles, const NeapFlow *flow, const double gravity[3], double dt) {
  int64_t count = neap_count(particles.kind);
  if (!check_columns(particles, count, flow->grid.dim)) return false;
  Drifting drifting = {particles, flow, {(float)gravity[0], (float)gravity[1], (float)gravity[2]}, (float)dt};
  neap_parallel_for(count, 100, drift, &drifting);
  return true;
}

static bool is_spray(NeapSecondary particles, int64_t i) {
  return particles.kind->integers[i] == NEAP_SPRAY && particles.life->floats[i] > 0;
}

static void merge_if_touching(NeapSecondary particles, int64_t a, int64_t b, int dim) {
  float *radius = particles.radius->floats,
        *columns[] = {particles.position->floats, particles.velocity->floats};
  float squared = 0, reach = radius[a] + radius[b];
  for (int axis = 0; axis < dim; axis++) {
    float apart = columns[0][a * dim + axis] - columns[0][b * dim + axis];
    squared += apart * apart;
  }
  if (squared >= reach * reach) return;
  int64_t kept = radius[a] >= radius[b] ? a : b, ended = a + b - kept;
  double own = pow(radius[kept], dim), gained = pow(radius[ended], dim);
  for (int column = 0; column < 2; column++)
    for (int axis = 0; axis < dim; axis++) {
      float *value = columns[column] + kept * dim + axis;
      *value += (float)(gained / (own + gained)) * (columns[column][ended * dim + axis] - *value);
    }
  radius[kept] = (float)pow(own + gained, 1.0 / dim);
  particles.life->floats[ended] = 0;
}

bool neap_merge_spray(NeapSecondary particles, const NeapCellList *list) {
  int dim = list->bins.dim;
  if (!check_columns(particles, list->count, dim)) return false;
  for (int64_t a = 0; a < list->count; a++) {
    NeapInterval ranges[9];
    int count =
        is_spray(particles, a) ? neap_near_ranges(ranges, list, particles.position->floats + a * dim) : 0;
    for (const NeapInterval *range = ranges; range < ranges + count; range++)
      for (int64_t b = neap_max(range->begin, a + 1); b < range->end; b++)
        if (is_spray(particles, b) && is_spray(particles, a)) merge_if_touching(particles, a, b, dim);
  }
  return true;
}
