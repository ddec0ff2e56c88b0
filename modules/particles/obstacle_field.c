#include "particles/obstacle_field.h"

#include <string.h>

#include "core/memory.h"
#include "core/threads.h"

// The table holds numbers of nodes as floats.
enum { MAX_NODES = 1 << 24, MAX_BRICKS = 1 << 26, SIDE = NEAP_BRICK + 1 };

typedef struct {
  const NeapObstacleField *field;
  const NeapObstacle *obstacle;
  float *table, *nodes;
  int per_brick;
} Sampling;

// Of a brick's node, by its steps from the brick's first.
static void locate(double point[3], const Sampling *sampling, int64_t brick, const int steps[3]) {
  const NeapObstacle *obstacle = sampling->obstacle;
  point[2] = 0;
  for (int axis = 0; axis < (obstacle->dim == 2 ? 2 : 3); brick /= obstacle->bricks[axis++]) {
    double place =
        (double)((obstacle->first[axis] + brick % obstacle->bricks[axis]) * NEAP_BRICK + steps[axis]);
    point[axis] =
        sampling->field->origin[axis] + (place + neap_node_shift(obstacle->dim, axis)) * obstacle->cell;
  }
}

static const int MIDDLE[3] = {NEAP_BRICK / 2, NEAP_BRICK / 2, NEAP_BRICK / 2};

// Marks each brick as outside (0), near the surface (1) or deep inside (-1).
static void classify(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Sampling *sampling = context;
  const NeapObstacle *obstacle = sampling->obstacle;
  double reach = obstacle->band + obstacle->cell * MIDDLE[0] * sqrt(obstacle->dim), point[3];
  for (int64_t brick = begin; brick < end && (brick % 1024 != 0 || neap_proceed()); brick++) {
    float distance;
    locate(point, sampling, brick, MIDDLE);
    neap_geometry_distances(&distance, sampling->field->now, point, 0, 1, 2 * reach);
    sampling->table[brick] = distance > reach ? 0.0F : distance < -reach ? -1.0F : 1.0F;
  }
}

// Returns the speed of the surface, if it is near.
static double sample_node(const Sampling *sampling, int64_t index, int64_t brick, const int steps[3]) {
  const NeapObstacleField *field = sampling->field;
  float *node = sampling->nodes + index * sampling->obstacle->node_size;
  double point[3], normal[3], velocity[3], cell = sampling->obstacle->cell;
  locate(point, sampling, brick, steps);
  node[0] = (float)neap_geometry_tangent(normal, field->now, point, 1e-4 * cell);
  for (int axis = 0; axis < 3; axis++) node[1 + axis] = (float)normal[axis];
  if (!field->after) return 0;
  neap_geometry_velocity(velocity, field->now, field->now, field->after, field->span, point);
  for (int axis = 0; axis < 3; axis++) node[4 + axis] = (float)velocity[axis];
  return fabsf(node[0]) < cell ? sqrtf(neap_dot3(node + 4, node + 4)) : 0;
}

static double sample_bricks(void *context, int64_t begin, int64_t end) {
  const Sampling *sampling = context;
  double fastest = 0;
  for (int64_t brick = begin; brick < end; brick++) {
    int entry = (int)sampling->table[brick];
    if (entry < 0) sample_node(sampling, -entry - 1, brick, MIDDLE);
    if (entry <= 0 || !neap_proceed()) continue;
    for (int i = 0; i < sampling->per_brick; i++) {
      int steps[3] = {i % SIDE, i / SIDE % SIDE, i / (SIDE * SIDE)};
      fastest = fmax(fastest, sample_node(sampling, entry - 1 + i, brick, steps));
    }
  }
  return fastest;
}

// Turns the marks into entries, and returns how many nodes there are, or more than MAX_NODES.
static int64_t number_nodes(const Sampling *sampling, int64_t bricks) {
  int64_t count = 0;
  for (float *entry = sampling->table; entry < sampling->table + bricks && count <= MAX_NODES; entry++) {
    int more = *entry > 0 ? sampling->per_brick : *entry < 0;
    *entry *= (float)(count + 1);
    count += more;
  }
  return count;
}

bool neap_sample_obstacle(NeapObstacleField *field, NeapObstacle *obstacle) {
  static const char TOO_LARGE[] = "it is too large for particles of this spacing";
  NEAP_REQUIRE((double)obstacle->bricks[0] * obstacle->bricks[1] * obstacle->bricks[2] <= MAX_BRICKS,
               TOO_LARGE);
  int bricks = obstacle->bricks[0] * obstacle->bricks[1] * obstacle->bricks[2];
  obstacle->table = 0, obstacle->nodes = bricks;
  obstacle->node_size = field->after ? NEAP_DEFORMING_NODE : NEAP_RIGID_NODE;
  Sampling sampling = {field, obstacle, .per_brick = SIDE * SIDE * (obstacle->dim == 3 ? SIDE : 1)};
  sampling.table = field->samples = neap_allocate((size_t)bricks * sizeof(float));
  if (!sampling.table) return false;
  neap_parallel_for(bricks, 100, classify, &sampling);
  if (!neap_proceed()) return false;
  int64_t nodes = number_nodes(&sampling, bricks);
  NEAP_REQUIRE(nodes <= MAX_NODES, TOO_LARGE);
  field->count = (size_t)(bricks + nodes * obstacle->node_size);
  field->samples = neap_allocate(field->count * sizeof(float));
  if (field->samples) memcpy(field->samples, sampling.table, (size_t)bricks * sizeof(float));
  neap_free(sampling.table);
  if (!field->samples) return false;
  sampling.table = field->samples, sampling.nodes = field->samples + bricks;
  field->fastest =
      nodes ? neap_parallel_max(bricks, 16, 200.0 * (double)nodes / bricks, sample_bricks, &sampling) : 0;
  return neap_proceed();
}
