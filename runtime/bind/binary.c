// Binary files: their bytes, and the arrays that lie in them.
#include "bind/bind.h"
#include "bind/modules.h"
#include "bind/region.h"
#include "io/raw_array.h"

static const BindClass STREAM;

static NeapStream *self(lua_State *L) {
  return *(NeapStream **)bind_handle(L, 1, &STREAM);
}

static int stream_bytes(lua_State *L) {
  NeapStream *stream = self(L);
  int64_t offset = bind_integer(L, 2, "the offset"), count = bind_integer(L, 3, "the count");
  bind_return(L, neap_stream_require(stream, offset, count), 0);
  char *bytes = lua_newuserdata(L, (size_t)count);
  bind_return(L, neap_stream_read(stream, bytes, offset, count), 0);
  lua_pushlstring(L, bytes, (size_t)count);
  return 1;
}

static int stream_read(lua_State *L) {
  NeapStream *stream = self(L);
  NeapRawArray array = {bind_integer(L, 2, "the offset"), bind_shape(L, 3, "the shape"),
                        bind_string(L, 4, "the type"), lua_toboolean(L, 5)};
  NeapRegion region = bind_region(L, 6);
  return bind_return(L, neap_raw_read(bind_push_tensor(L), stream, &array, &region), 1);
}

static int stream_close(lua_State *L) {
  bind_close_handle(L, 1, &STREAM);
  return 0;
}

static void destroy_stream(void *stream) {
  neap_stream_close(*(NeapStream **)stream);
}

static const luaL_Reg STREAM_METHODS[] = {
    {"bytes", stream_bytes}, {"close", stream_close}, {"read", stream_read}, {NULL, NULL}};
static const BindClass STREAM = {"stream", sizeof(NeapStream *), STREAM_METHODS, destroy_stream};

static int binary_open(lua_State *L) {
  static const char *const PACKINGS[] = {"stored", "deflated", "gzipped", NULL};
  const char *path = bind_string(L, 1, "the path");
  NeapExtent extent = {bind_integer(L, 2, "the offset"), bind_integer(L, 3, "the packed size"),
                       bind_integer(L, 4, "the size"), luaL_checkoption(L, 5, "stored", PACKINGS),
                       lua_isnoneornil(L, 6) ? -1 : bind_integer(L, 6, "the checksum")};
  NeapStream **stream = (NeapStream **)bind_push_handle(L, &STREAM);
  *stream = neap_stream_open(path, extent);
  return bind_return(L, *stream != NULL, 1);
}

static int binary_bytes_of(lua_State *L) {
  const NeapTensor *values = bind_tensor(L, 1, "the array");
  bind_return(L, neap_proceed(), 0);
  lua_pushlstring(L, values->data, neap_bytes(values));
  return 1;
}

int bind_open_binary(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"bytes_of", binary_bytes_of}, {"open", binary_open}, {NULL, NULL}};
  return bind_module(L, FUNCTIONS);
}
