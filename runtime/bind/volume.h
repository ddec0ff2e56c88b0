// Sparse volumes, for the bindings that take or give them.
#pragma once

#include "bind/bind.h"
#include "retime/volume.h"

const NeapVolume *bind_volume(lua_State *L, int index);

// Pushes a zeroed volume for an operation to fill.
NeapVolume *bind_push_volume(lua_State *L);

void bind_push_placement(lua_State *L, const NeapPlacement *placement);

// Sets the fields `min` and `max` of the table on top of the stack.
void bind_set_box(lua_State *L, const int32_t low[3], const int32_t high[3]);

void bind_set_number(lua_State *L, const char *name, double value);
