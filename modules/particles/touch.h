// How the particles of a pass stand to an obstacle. A swarm's obstacles take two slots, the list and then the
// samples: see neap_swarm_meet.
#pragma once

#include "particles/obstacle.h"
#include "particles/pass.h"

typedef struct {
  Real distance; // -NEAP_FAR beyond the obstacle's band, where the other two are zero
  Triple normal, velocity;
} Touches;

NEAP_INLINE NEAP_GLOBAL const NeapObstacle *obstacle_at(const NeapSwarmView *s, int slot, int index) {
  return (NEAP_GLOBAL const NeapObstacle *)s->slots[slot] + index;
}

// False if it is felt in no lane.
static inline bool touch_lanes(Touches *out, NEAP_GLOBAL const NeapObstacle *obstacle,
                               NEAP_GLOBAL const float *samples, Triple at, float ahead) {
  Mask is_near = (at.x >= obstacle->low[0]) & (at.x <= obstacle->high[0]) & (at.y >= obstacle->low[1]) &
                 (at.y <= obstacle->high[1]) & (at.z >= obstacle->low[2]) & (at.z <= obstacle->high[2]);
  if (!lanes_any(is_near)) return false;
  bool is_felt = false;
  out->distance = neap_splat(-NEAP_FAR), out->normal = out->velocity = triple_splat(0, 0, 0);
  for (int lane = 0; lane < NEAP_LANES; lane++) {
    float point[3] = {NEAP_LANE(at.x, lane), NEAP_LANE(at.y, lane), NEAP_LANE(at.z, lane)};
    NeapTouch touch;
    if (!NEAP_LANE(is_near, lane) || !neap_touch(obstacle, samples, point, ahead, &touch)) continue;
    is_felt = true;
    NEAP_LANE(out->distance, lane) = touch.distance;
    NEAP_LANE(out->normal.x, lane) = touch.normal[0], NEAP_LANE(out->velocity.x, lane) = touch.velocity[0];
    NEAP_LANE(out->normal.y, lane) = touch.normal[1], NEAP_LANE(out->velocity.y, lane) = touch.velocity[1];
    NEAP_LANE(out->normal.z, lane) = touch.normal[2], NEAP_LANE(out->velocity.z, lane) = touch.velocity[2];
  }
  return is_felt;
}
