#include "host/library.h"

#include <lauxlib.h>
#include <string.h>

static const char LIBRARY[] = "runtime/lua/";

static bool in_library(const HostFile *file) {
  return strncmp(file->path, LIBRARY, strlen(LIBRARY)) == 0;
}

// neap/errors.lua tells the library's frames from the user's by this chunk name.
static int load_module(lua_State *L) {
  const HostFile *file = host_files + lua_tointeger(L, lua_upvalueindex(1));
  const char *chunk = lua_pushfstring(L, "=[neap]%s", strchr(file->path + strlen(LIBRARY), '/'));
  if (luaL_loadbuffer(L, file->text, strlen(file->text), chunk) != 0) return lua_error(L);
  if (lua_pcall(L, 0, 1, 0) == 0) return 1;
  // Ctrl-C may have stopped it, and `require` would refuse the module ever after.
  lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
  lua_pushvalue(L, 1);
  lua_pushnil(L);
  lua_settable(L, -3);
  lua_pop(L, 1);
  return lua_error(L);
}

// "neap/nn/init.lua" is the module "neap.nn".
static void push_module_name(lua_State *L, const char *path) {
  const char *end = strstr(path, "/init.lua");
  lua_pushlstring(L, path, (size_t)((end ? end : strrchr(path, '.')) - path));
  luaL_gsub(L, lua_tostring(L, -1), "/", ".");
  lua_remove(L, -2);
}

void host_preload_library(lua_State *L) {
  luaL_findtable(L, LUA_GLOBALSINDEX, "package.preload", 0);
  for (const HostFile *file = host_files; file->path; file++) {
    // The files in native/ only describe the bindings of their names.
    if (!in_library(file) || strstr(file->path, "/neap/native/")) continue;
    push_module_name(L, file->path + strlen(LIBRARY));
    lua_pushinteger(L, file - host_files);
    lua_pushcclosure(L, load_module, 1);
    lua_settable(L, -3);
  }
  lua_pop(L, 1);
}

void host_push_files(lua_State *L, bool library) {
  lua_newtable(L);
  for (const HostFile *file = host_files; file->path; file++) {
    if (in_library(file) != library) continue;
    lua_pushstring(L, file->text);
    lua_setfield(L, -2, file->path + (library ? strlen(LIBRARY) : 0));
  }
}
