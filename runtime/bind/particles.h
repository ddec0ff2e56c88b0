// Cell lists and obstacles, for the bindings of the worlds that have particles.
#pragma once

#include "bind/bind.h"
#include "particles/cells.h"
#include "particles/obstacles.h"

// The pointers stay valid while the value is on the stack.
const NeapCellList *bind_cell_list(lua_State *L, int index);
const NeapObstacles *bind_obstacles(lua_State *L, int index);

// A column of the set at this index, which keeps it alive. NULL if it is optional and absent.
const NeapTensor *bind_column(lua_State *L, int set, const char *name, bool is_optional);

// The same, for changing in place.
NeapTensor *bind_writable_column(lua_State *L, int set, const char *name);

// A list of up to three numbers; the rest are zero.
void bind_triple(double triple[3], lua_State *L, int index, const char *what);
