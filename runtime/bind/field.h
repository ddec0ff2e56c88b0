// Fields and solids, for the bindings of the grid's stages.
#pragma once

#include "bind/bind.h"
#include "core/tape.h"
#include "grid/solids.h"

// Each pointer stays valid while the value is on the stack.

// The grid of a domain of neap/domain.lua.
const NeapGrid *bind_grid(lua_State *L, int index);

// A field of neap/field.lua that has a domain.
NeapField bind_field(lua_State *L, int index);

const NeapSolids *bind_solids(lua_State *L, int index);

// A number, or a tensor of one element.
NeapNumber bind_parameter(lua_State *L, int index, const char *what);

NeapSolver bind_solver(lua_State *L, int index);

// Replaces an absent tensor by nil.
void bind_absent_as_nil(lua_State *L, int index, const NeapTensor *tensor);
