// Sampling a shape into the bricks of an obstacle, for obstacles.c.
#pragma once

#include "geometry/geometry.h"
#include "particles/obstacle.h"

typedef struct {
  const NeapGeometry *now, *after; // `after` is NULL, unless the nodes are to hold velocities
  double span;
  double origin[3]; // of the obstacle's own frame, among the shape's coordinates

  // The results. The caller frees the samples, after a failure too.
  float *samples;
  size_t count;
  double fastest;
} NeapObstacleField;

// Samples the bricks that the obstacle lists, and sets its `node_size`, and its `table` and `nodes` as from
// the start of the new samples. A node's bits do not depend on which other bricks there are.
bool neap_sample_obstacle(NeapObstacleField *field, NeapObstacle *obstacle);
