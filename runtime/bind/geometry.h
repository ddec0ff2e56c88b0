// Shapes, for the bindings that take them.
#pragma once

#include "bind/bind.h"
#include "geometry/geometry.h"

// A placed shape. The pointer stays valid while the value is on the stack.
const NeapGeometry *bind_geometry(lua_State *L, int index);
