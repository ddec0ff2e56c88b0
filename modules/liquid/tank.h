// A tank: a closed box of cells with the solids in it, at one moment. Its arrays lie as grid.h draws them.
#pragma once

#include "geometry/geometry.h"
#include "grid/grid.h"

enum { NEAP_MAX_PER_AXIS = 4 };

// A face that a solid closes, near enough to its surface for particles to read it.
typedef struct {
  int index[3], axis;
  float normal[3]; // out of the solid
  float speed;     // of the solid, along the normal
} NeapWallFace;

typedef struct {
  NeapGrid grid;
  int per_axis;    // particles are seeded on a lattice with so many points to a cell along each axis
  int up, up_sign; // the axis and direction against which gravity mostly pulls; a sign of 0 if there is none
  NeapTensor open; // faces: the share that no solid covers. The box's own are closed
  NeapTensor room; // cells: the amount (see flow.h) that a liquid at rest has when it covers them

  // The rest is absent without solids.
  NeapGeometry *now, *after; // the solids, and the same `interval` seconds later unless nothing moves
  double interval;
  NeapTensor distance; // nodes: to the solids, in cells, up to NEAP_SOLID_BAND
  NeapTensor sweep;    // faces: the covered share times the solid's speed; absent if nothing moves
  uint8_t *vacant;     // for each point of the lattice, whether it is outside the solids
  NeapWallFace *walls;
  int64_t wall_count;
  float fastest; // of any solid's surface, along an axis
} NeapTank;

enum { NEAP_SOLID_BAND = 4 };

// Completes a tank whose grid, per_axis, up, up_sign and interval are set. Either shape may be NULL. It
// needs neither to live on, and is to be released after a failure too.
bool neap_tank_init(NeapTank *tank, const NeapGeometry *now, const NeapGeometry *after);

void neap_tank_release(NeapTank *tank);

// Splits a cell's room among the layers of the lattice that count to it, along the axis `up`:
// 2 × per_axis.
void neap_room_by_layer(float rooms[2 * NEAP_MAX_PER_AXIS], const NeapTank *tank, const int cell[3]);

// What such a layer counts for where there is no solid. An odd lattice has a point at the cell's centre, and
// its last layer counts for nothing.
static inline float neap_layer_weight(int per_axis, int layer) {
  float away = (float)(layer - per_axis) + (per_axis % 2 ? 1 : 0.5F);
  return ((float)per_axis - (away < 0 ? -away : away)) / (float)(per_axis * per_axis);
}

// Stops particles at the solids on their way from `before`, and takes from their velocity what would carry
// them in. None is left inside a solid. The two columns have no other owner.
bool neap_tank_collide(const NeapTank *tank, NeapTensor *position, NeapTensor *velocity,
                       const NeapTensor *before);

// The share of each cell that solids cover, in a frame's layout.
bool neap_tank_cover(NeapTensor *out, const NeapTank *tank);

// How far particles stay from the box's sides, in cells: more than float32 rounds away.
static inline float neap_wall_margin(int cells) {
  return 1e-3F + 5e-7F * (float)cells;
}

// As grid->dim, but the compiler knows that it is 2 or 3.
static inline int neap_axes(const NeapGrid *grid) {
  return grid->dim == 2 ? 2 : 3;
}

static inline int64_t neap_index_of(const NeapGrid *grid, const int index[3]) {
  return index[0] + index[1] * grid->stride[1] + index[2] * grid->stride[2];
}

// Interpolates an array at a place that is given in cells from its first sample, and is within its ghosts.
static inline float neap_interpolate(const NeapGrid *grid, const float *values, const float place[3]) {
  float share[3] = {0}, sum = 0;
  for (int axis = 0; axis < (grid->dim == 2 ? 2 : 3); axis++) {
    int below = (int)(place[axis] + 1) - 1;
    below -= below == grid->cells[axis];
    share[axis] = place[axis] - (float)below;
    values += below * grid->stride[axis];
  }
  for (int z = 0; z < neap_axes(grid) - 1; z++)
    for (int y = 0; y < 2; y++) {
      const float *pair = values + y * grid->stride[1] + z * grid->stride[2];
      sum += (z ? share[2] : 1 - share[2]) * (y ? share[1] : 1 - share[1]) *
             (pair[0] + share[0] * (pair[1] - pair[0]));
    }
  return sum;
}

// In cells, at a place in the box that is given in cells. It is interpolated, and so rounds corners off.
static inline float neap_solid_distance(const NeapTank *tank, const float place[3]) {
  return tank->now ? neap_interpolate(&tank->grid, neap_component(&tank->grid, &tank->distance, 0), place)
                   : NEAP_SOLID_BAND;
}
