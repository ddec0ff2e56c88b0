// Binary files: their bytes, and the arrays that lie in them.
#include "bind/bind.h"
#include "bind/modules.h"
#include "bind/region.h"
#include "io/raw_array.h"
#include "io/records.h"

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

static int binary_records(lua_State *L) {
  enum { MOST = 64 };
  const NeapTensor *columns[MOST];
  int count = (int)bind_list(L, 1, "the columns");
  uint8_t mark = (uint8_t)luaL_optinteger(L, 2, 0);
  if (count < 1 || count > MOST) bind_raise(L, "records: there are from 1 to %d columns", MOST);
  size_t size = 0;
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, 1, i + 1);
    columns[i] = bind_tensor(L, -1, "a column");
    size += 4 * (size_t)neap_count(columns[i]) + (i == 0 && mark ? (size_t)columns[0]->shape.size[0] : 0);
    lua_pop(L, 1);
  }
  char *bytes = lua_newuserdata(L, size);
  bind_return(L, neap_pack_records(bytes, columns, count, mark), 0);
  lua_pushlstring(L, bytes, size);
  return 1;
}

static int binary_lines(lua_State *L) {
  const char *letter = bind_string(L, 1, "the letter");
  const NeapTensor *rows = bind_tensor(L, 2, "the rows");
  int origin = (int)luaL_optinteger(L, 3, 0);
  luaL_argcheck(L, rows->shape.rank == 2, 2, "the rows need two axes");
  char *text =
      lua_newuserdata(L, (size_t)(rows->shape.size[0] * (2 + NEAP_NUMBER_LENGTH * rows->shape.size[1])));
  lua_pushlstring(L, text, neap_print_records(text, *letter, rows, origin));
  return 1;
}

static int binary_field(lua_State *L) {
  size_t size = 0;
  const char *bytes = luaL_checklstring(L, 1, &size);
  NeapRecordField field = {bind_integer(L, 2, "the offset"), bind_integer(L, 3, "the stride"),
                           bind_integer(L, 4, "the count"),  (int)bind_integer(L, 5, "the width"),
                           *bind_string(L, 6, "the kind"),   lua_toboolean(L, 7)};
  return bind_return(L, neap_unpack_field(bind_push_tensor(L), bytes, size, field), 1);
}

int bind_open_binary(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"bytes_of", binary_bytes_of}, {"field", binary_field},
                                       {"lines", binary_lines},       {"open", binary_open},
                                       {"records", binary_records},   {NULL, NULL}};
  return bind_module(L, FUNCTIONS);
}
