// Filling a shape with particles.
#pragma once

#include "geometry/geometry.h"

// The points (i + 1/2) × spacing + offset of a box.
typedef struct {
  double size[3], spacing, offset[3]; // in metres
  const NeapGeometry *solids;         // or NULL
  const NeapTensor *present; // positions; a point with one of them in its own square or cube is taken
  // Points further than `calm` from every surface move at random, by up to this share of the spacing in all.
  double jitter, calm;
  double clearance; // that points keep from solids and the box's sides; at most the spacing
  uint64_t key;
  // An inflow's shape when it last seeded, or NULL; and how far its points have come since. Those that it
  // could have seeded then are left out.
  const NeapGeometry *earlier;
  double travel[3];
} NeapSeeding;

// The positions of the points that are in the shape, in no solid, and not taken.
bool neap_seed_shape(NeapTensor *out, const NeapGeometry *shape, const NeapSeeding *seeding);
