// For extensions: shared libraries that give Lua new operations and stages, and are loaded by `require`.
//
// These functions raise Lua errors, at the line of the user's script, and that unwinds the C stack. So read
// the arguments first, then push the result, and then compute into it. `what` names an argument in an error,
// as in "react: the rate". Pointers stay valid while their value is on Lua's stack.
#pragma once

#include <lauxlib.h>
#include <lua.h>

#include "grid/grid.h"

double neap_lua_number(lua_State *L, int index, const char *what);
const NeapTensor *neap_lua_tensor(lua_State *L, int index, const char *what);

// A field that has no sides of its own, such as a model's, is replaced by one whose sides are open.
NeapField neap_lua_field(lua_State *L, int index, const char *what);

// Pushes an absent tensor, for an operation to fill.
NeapTensor *neap_lua_push_tensor(lua_State *L);

// Pushes a field of the same grid and kind as one that neap_lua_field has read. Returns its absent samples.
NeapTensor *neap_lua_push_field(lua_State *L, int like);

// Raises neap_error() unless `ok`, and returns `results`.
int neap_lua_return(lua_State *L, bool ok, int results);
