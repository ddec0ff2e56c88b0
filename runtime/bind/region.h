// A region of a stored array, as Lua gives it.
#pragma once

#include "bind/bind.h"
#include "io/region.h"

// From two arguments: the list of first indices, and the list of sizes.
static inline NeapRegion bind_region(lua_State *L, int index) {
  NeapShape first = bind_shape(L, index, "the first indices");
  NeapRegion region = {.shape = bind_shape(L, index + 1, "the sizes")};
  for (int axis = 0; axis < region.shape.rank; axis++) region.first[axis] = first.size[axis] - 1;
  return region;
}
