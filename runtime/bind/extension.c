// The part of the bindings that is promised to extensions.
#include "bind/extension.h"

#include "bind/field.h"

double neap_lua_number(lua_State *L, int index, const char *what) {
  return bind_number(L, index, what);
}

const NeapTensor *neap_lua_tensor(lua_State *L, int index, const char *what) {
  return bind_tensor(L, index, what);
}

// Calls a function of neap/field.lua with the values on top of the stack.
static void call_field(lua_State *L, const char *name, int arguments) {
  lua_getglobal(L, "require");
  lua_pushliteral(L, "neap.field");
  lua_call(L, 1, 1);
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
  lua_insert(L, -1 - arguments);
  lua_call(L, arguments, 1);
}

NeapField neap_lua_field(lua_State *L, int index, const char *what) {
  index = bind_absolute(L, index);
  if (!lua_istable(L, index)) bind_mismatch(L, index, what, "a field");
  lua_pushstring(L, what);
  lua_pushliteral(L, "it");
  lua_pushvalue(L, index);
  call_field(L, "placed", 3);
  lua_replace(L, index);
  NeapField field = bind_field(L, index);
  bind_return(L, neap_field_check(what, field, field.grid), 0);
  return field;
}

NeapTensor *neap_lua_push_tensor(lua_State *L) {
  return bind_push_tensor(L);
}

NeapTensor *neap_lua_push_field(lua_State *L, int like) {
  lua_pushvalue(L, like);
  NeapTensor *samples = bind_push_tensor(L);
  call_field(L, "successor", 2);
  return samples;
}

int neap_lua_return(lua_State *L, bool ok, int results) {
  return bind_return(L, ok, results);
}
