// The obstacles of a box of particles, sampled from shapes. obstacle.h reads them.
//
// The set is a cache. What neap_touch finds depends on how each obstacle was last placed, to the bit, and not
// on any placement before that.
#pragma once

#include "geometry/geometry.h"
#include "particles/obstacle.h"

typedef struct NeapObstacleSource NeapObstacleSource;

typedef struct {
  // Set these, and zero the rest.
  int dim;
  double size[3]; // of the box, which starts at the origin. Obstacles are felt up to a band beyond it
  double cell;    // between samples
  double band;    // how far outside an obstacle is felt. Inside, it is as accurate to the same depth

  NeapObstacle *items;
  int count;
  float *samples;
  size_t sample_count;
  uint64_t samples_version; // changes when they do. No other set has the same, unless it has no samples
  NeapObstacleSource *sources;
} NeapObstacles;

// Adds a solid that neap_obstacles_place will move, and that is nowhere until then. Whenever it is a rigid
// motion of `reference`, it needs no new samples.
bool neap_obstacles_add(NeapObstacles *obstacles, const NeapGeometry *reference);

// Puts a solid where it is `now`, moving so as to be at `after` (NULL, if still) in `span` seconds. That is
// the most that neap_touch may look ahead. A solid that deforms should move less than the band in that time.
// `fastest` gets a bound on the speed of its surface in the box.
bool neap_obstacles_place(NeapObstacles *obstacles, int index, const NeapGeometry *now,
                          const NeapGeometry *after, double span, double *fastest);

// Adds a bounded solid for neap_obstacle_move, at rest. Its own frame is the world's, moved to `center`.
bool neap_obstacles_add_free(NeapObstacles *obstacles, const NeapGeometry *shape, const double center[3]);

typedef struct {
  double rotation[9], position[3], velocity[3], spin[3]; // as in NeapObstacle
} NeapObstacleMotion;

// For looking up to `span` seconds ahead. Returns a bound on the speed of its surface.
double neap_obstacle_move(NeapObstacle *obstacle, const NeapObstacleMotion *motion, double span);

void neap_obstacles_release(NeapObstacles *obstacles);
