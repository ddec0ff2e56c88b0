// How a gradient reaches a shape's parameters, for this module alone.
//
// A shape's tensor `parameters` holds zeros. It is there for its gradient, which has a row for the shape as a
// whole and then one for each node:
//
//   whole   | placement, 12 | turn, 4 | angle, 1 |
//   leaf    | to_world, 12  | center, 3 | axis, 3 | size, 3 |
//
// Functions of so few numbers are differentiated by central differences, which in double precision are
// as good as float32 can hold.
#pragma once

#include "core/tape.h"
#include "geometry/tree.h"

enum { MAP_LENGTH = 12, WHOLE_LENGTH = 17, CENTER_AT = 12, AXIS_AT = 15, SIZE_AT = 18, ROW_LENGTH = 21 };

static inline double *map_number(Affine *map, int column) {
  return column < 9 ? &map->rows[column / 3].at[column % 3] : &map->shift.at[column - 9];
}

static inline double *leaf_number(Node *leaf, int column) {
  Primitive *own = &leaf->primitive;
  if (column < MAP_LENGTH) return map_number(&leaf->to_world, column);
  return &(column < AXIS_AT ? &own->center : column < SIZE_AT ? &own->axis : &own->size)->at[column % 3];
}

static inline double *whole_number(NeapGeometry *whole, int column) {
  if (column < MAP_LENGTH) return map_number(&whole->placement, column);
  return column == 12 ? &whole->turn.w : column == 16 ? &whole->angle : &whole->turn.v.at[column - 13];
}

static inline float *leaf_row(float *gradient, const NeapGeometry *geometry, const Node *leaf) {
  return gradient + (1 + (leaf - geometry->nodes)) * ROW_LENGTH;
}

// Adds the gradient of `seed` · (A point + t) to the numbers of that map.
static inline void add_to_map(float *row, Vector seed, Vector point) {
  for (int i = 0; i < 3; i++) {
    for (int j = 0; j < 3; j++) row[3 * i + j] += (float)(seed.at[i] * point.at[j]);
    row[9 + i] += (float)seed.at[i];
  }
}

typedef double Objective(void *context);

// The derivative of a function by one of the numbers that it reads, which is left as it was.
static inline float slope_by(double *number, Objective *objective, void *context) {
  double kept = *number, step = 1e-7 * (fabs(kept) + 1e-2);
  *number = kept + step;
  double rise = objective(context);
  *number = kept - step;
  rise -= objective(context);
  *number = kept;
  return (float)(rise / (2 * step));
}

// Each puts a new shape's `parameters` on the tape.
bool neap_record_primitive(NeapGeometry *made, const Recipe *recipe, const NeapTensor *const *parameters,
                           int count);
bool neap_record_boolean(NeapGeometry *made, const NeapGeometry *const *parts, int count);
bool neap_record_transform(NeapGeometry *made, const NeapGeometry *from, const Recipe *recipe,
                           const NeapTensor *const *parameters, int count);
