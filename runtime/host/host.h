// The Lua module "neap.native.host": the program's own settings and services.
#pragma once

#include <lua.h>

int host_open(lua_State *L);
