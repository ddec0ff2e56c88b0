// Shapes, for the bindings that take them.
#pragma once

#include "bind/bind.h"
#include "geometry/primitive.h"

// Reads three arguments: the kind's name, the centre and the extent.
NeapPrimitive bind_primitive(lua_State *L, int index);
