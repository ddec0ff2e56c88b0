// A box of entries in an array that lies in a file.
#pragma once

#include "core/tensor.h"

typedef struct {
  int64_t first[NEAP_MAX_RANK];
  NeapShape shape;
} NeapRegion;

static inline bool neap_region_is_within(const NeapRegion *region, NeapShape shape) {
  bool within = region->shape.rank == shape.rank;
  for (int axis = 0; within && axis < shape.rank; axis++)
    within = region->first[axis] >= 0 && region->shape.size[axis] >= 0 &&
             region->shape.size[axis] <= shape.size[axis] - region->first[axis];
  return within;
}
