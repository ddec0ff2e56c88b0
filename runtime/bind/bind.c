// Errors, arguments and handles.
#include "bind/bind.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bind/modules.h"

static void push_errors_function(lua_State *L, const char *name) {
  lua_checkstack(L, LUA_MINSTACK);
  lua_getglobal(L, "require");
  lua_pushliteral(L, "neap.errors");
  lua_call(L, 1, 1);
  lua_getfield(L, -1, name);
}

void bind_raise(lua_State *L, const char *format, ...) {
  char message[2048];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  push_errors_function(L, "where");
  lua_call(L, 0, 1);
  lua_pushstring(L, message);
  lua_concat(L, 2);
  lua_error(L);
  abort();
}

int bind_return(lua_State *L, bool ok, int results) {
  if (!ok) bind_raise(L, "%s", neap_error());
  return results;
}

const NeapTensor *bind_tensor_entry(lua_State *L, int table, const char *name) {
  lua_getfield(L, table, name);
  const NeapTensor *tensor = lua_toboolean(L, -1) ? bind_tensor(L, -1, name) : NULL;
  lua_pop(L, 1);
  return tensor;
}

double bind_number_entry(lua_State *L, int table, const char *name) {
  lua_getfield(L, table, name);
  double number = lua_isnil(L, -1) ? 0 : bind_number(L, -1, name);
  lua_pop(L, 1);
  return number;
}

bool bind_flag_entry(lua_State *L, int table, const char *name) {
  lua_getfield(L, table, name);
  bool flag = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return flag;
}

int bind_small_integer(lua_State *L, int index, const char *what) {
  int64_t value = bind_integer(L, index, what);
  return value < 0 ? 0 : value > INT32_MAX ? INT32_MAX : (int)value;
}

int bind_absolute(lua_State *L, int index) {
  return index < 0 && index > LUA_REGISTRYINDEX ? lua_gettop(L) + 1 + index : index;
}

void bind_mismatch(lua_State *L, int index, const char *what, const char *expected) {
  if (lua_isnone(L, index)) bind_raise(L, "%s must be %s, but is missing", what, expected);
  index = bind_absolute(L, index);
  push_errors_function(L, "describe");
  lua_pushvalue(L, index);
  lua_call(L, 1, 1);
  bind_raise(L, "%s must be %s, but is %s", what, expected, lua_tostring(L, -1));
}

double bind_number(lua_State *L, int index, const char *what) {
  if (lua_type(L, index) != LUA_TNUMBER) bind_mismatch(L, index, what, "a number");
  return lua_tonumber(L, index);
}

static bool is_integer(lua_State *L, int index) {
  double value = lua_tonumber(L, index);
  return lua_type(L, index) == LUA_TNUMBER && value == floor(value) && fabs(value) <= 0x1p53;
}

int64_t bind_integer(lua_State *L, int index, const char *what) {
  if (!is_integer(L, index)) bind_mismatch(L, index, what, "a whole number");
  return (int64_t)lua_tonumber(L, index);
}

int bind_axis(lua_State *L, int index, int rank, const char *operation) {
  if (!is_integer(L, index)) {
    char what[64];
    snprintf(what, sizeof what, "%s: the axis", operation);
    bind_mismatch(L, index, what, "a whole number");
  }
  double axis = lua_tonumber(L, index);
  if (axis == 0 || fabs(axis) > rank)
    bind_raise(L, "%s: there is no axis %.0f among %d (axes count from 1, or from -1 at the last)", operation,
               axis, rank);
  return (int)(axis > 0 ? axis - 1 : rank + axis);
}

const char *bind_string(lua_State *L, int index, const char *what) {
  if (lua_type(L, index) != LUA_TSTRING) bind_mismatch(L, index, what, "a string");
  size_t length;
  const char *text = lua_tolstring(L, index, &length);
  if (strlen(text) != length) bind_raise(L, "%s holds a zero byte", what);
  return text;
}

void bind_table(lua_State *L, int index, const char *what) {
  if (!lua_istable(L, index)) bind_mismatch(L, index, what, "a table");
}

size_t bind_list(lua_State *L, int index, const char *what) {
  if (!lua_istable(L, index)) bind_mismatch(L, index, what, "a list");
  index = bind_absolute(L, index);
  size_t length = lua_objlen(L, index), entries = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) entries++;
  if (entries != length) bind_raise(L, "%s must be a list, but has named entries or gaps", what);
  return length;
}

NeapShape bind_shape(lua_State *L, int index, const char *what) {
  if (!lua_istable(L, index)) bind_mismatch(L, index, what, "a list of sizes, such as { 2, 3 }");
  size_t rank = bind_list(L, index, what);
  if (rank > NEAP_MAX_RANK) bind_raise(L, "%s has %zu axes, but the most is %d", what, rank, NEAP_MAX_RANK);
  NeapShape shape = {.rank = (int)rank};
  for (int axis = 0; axis < shape.rank; axis++) {
    lua_rawgeti(L, index, axis + 1);
    if (!is_integer(L, -1))
      bind_raise(L, "%s must hold whole numbers, but entry %d is not one", what, axis + 1);
    shape.size[axis] = (int64_t)lua_tonumber(L, -1);
    lua_pop(L, 1);
  }
  return shape;
}

void bind_push_shape(lua_State *L, NeapShape shape) {
  lua_createtable(L, shape.rank, 0);
  for (int axis = 0; axis < shape.rank; axis++) {
    lua_pushnumber(L, (double)shape.size[axis]);
    lua_rawseti(L, -2, axis + 1);
  }
}

typedef struct {
  const BindClass *kind; // NULL once closed
  double contents[];
} Handle;

static void close_handle(Handle *handle) {
  const BindClass *kind = handle->kind;
  handle->kind = NULL;
  if (kind && kind->destroy) kind->destroy(handle->contents);
}

static int collect_handle(lua_State *L) {
  close_handle(lua_touserdata(L, 1));
  return 0;
}

static void push_metatable(lua_State *L, const BindClass *kind) {
  if (!luaL_newmetatable(L, kind->name)) return;
  lua_pushstring(L, kind->name);
  lua_setfield(L, -2, "__name");
  lua_pushstring(L, kind->name);
  lua_setfield(L, -2, "__metatable");
  lua_pushcfunction(L, collect_handle);
  lua_setfield(L, -2, "__gc");
  bind_module(L, kind->methods ? kind->methods : (luaL_Reg[]){{0}});
  lua_setfield(L, -2, "__index");
}

void *bind_push_handle(lua_State *L, const BindClass *kind) {
  Handle *handle = lua_newuserdata(L, sizeof(Handle) + kind->size);
  handle->kind = kind;
  memset(handle->contents, 0, kind->size);
  push_metatable(L, kind);
  lua_setmetatable(L, -2);
  return handle->contents;
}

static Handle *check_handle(lua_State *L, int index, const BindClass *kind) {
  Handle *handle = luaL_testudata(L, index, kind->name);
  if (!handle) bind_raise(L, "a %s is needed, but a %s was given", kind->name, luaL_typename(L, index));
  return handle;
}

void *bind_handle(lua_State *L, int index, const BindClass *kind) {
  Handle *handle = check_handle(L, index, kind);
  if (!handle->kind) bind_raise(L, "the %s is closed", kind->name);
  return handle->contents;
}

void bind_close_handle(lua_State *L, int index, const BindClass *kind) {
  close_handle(check_handle(L, index, kind));
}

int bind_module(lua_State *L, const luaL_Reg *functions) {
  lua_newtable(L);
  luaL_setfuncs(L, functions, 0);
  return 1;
}

void bind_preload(lua_State *L) {
#define BIND_ENTRY(name) {"neap.native." #name, bind_open_##name},
  static const luaL_Reg openers[] = {BIND_MODULES(BIND_ENTRY){0}};
  luaL_findtable(L, LUA_GLOBALSINDEX, "package.preload", 0);
  luaL_setfuncs(L, openers, 0);
  lua_pop(L, 1);
}
