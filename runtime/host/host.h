// Lua with all of Neap in it. What the program itself offers is the module neap.native.host.
#pragma once

#include <lua.h>

// Opens Lua's own libraries, and makes `require` find the bindings and Neap's library.
void host_open_libraries(lua_State *L);

// Pushes a module.
void host_require(lua_State *L, const char *module);
