// Userdata whose behaviour is written in Lua, and whose fields no script can reach.
#include "bind/bind.h"
#include "bind/modules.h"

static int new_object(lua_State *L) {
  bind_table(L, 1, "object.new: the metatable");
  bind_table(L, 2, "object.new: the fields");
  lua_newuserdata(L, 0);
  lua_pushvalue(L, 1);
  lua_setmetatable(L, -2);
  lua_pushvalue(L, 2);
  lua_setfenv(L, -2);
  return 1;
}

static int fields(lua_State *L) {
  if (lua_type(L, 2) != LUA_TUSERDATA || !lua_getmetatable(L, 2) || !lua_rawequal(L, 1, -1)) return 0;
  lua_getfenv(L, 2);
  return 1;
}

int bind_open_object(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"new", new_object}, {"fields", fields}, {0}});
}
