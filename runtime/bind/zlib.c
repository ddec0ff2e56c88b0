// Small gzip files, and checksums.
#include "bind/bind.h"
#include "bind/modules.h"
#include "io/gzip.h"

static int zlib_read(lua_State *L) {
  char contents[4096];
  size_t size = 0;
  bind_return(L, neap_read_gzip(bind_string(L, 1, "the path"), contents, sizeof contents, &size), 0);
  lua_pushlstring(L, contents, size);
  return 1;
}

static int zlib_write(lua_State *L) {
  size_t size;
  const char *contents = luaL_checklstring(L, 2, &size);
  return bind_return(L, neap_write_gzip(bind_string(L, 1, "the path"), contents, size), 0);
}

static int zlib_checksum(lua_State *L) {
  uint32_t checksum = 0;
  bool ok = neap_file_checksum(bind_string(L, 1, "the path"), &checksum);
  lua_pushnumber(L, checksum);
  return bind_return(L, ok, 1);
}

static int zlib_checksum_of(lua_State *L) {
  size_t size;
  const char *contents = luaL_checklstring(L, 1, &size);
  lua_pushnumber(L, neap_checksum((uint32_t)luaL_optnumber(L, 2, 0), contents, size));
  return 1;
}

int bind_open_zlib(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"read", zlib_read},
                                       {"write", zlib_write},
                                       {"checksum", zlib_checksum},
                                       {"checksum_of", zlib_checksum_of},
                                       {0}};
  return bind_module(L, FUNCTIONS);
}
