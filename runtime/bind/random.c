// The program's stream of random numbers.
#include <string.h>

#include "bind/bind.h"
#include "bind/modules.h"

NeapRandom *bind_random_stream(lua_State *L) {
  (void)L;
  static NeapRandom stream;
  if (!stream.key) stream = neap_random_stream(0);
  return &stream;
}

static int seed(lua_State *L) {
  int64_t value = bind_integer(L, 1, "neap.seed: the seed");
  *bind_random_stream(L) = neap_random_stream((uint64_t)value);
  lua_getglobal(L, "math");
  lua_getfield(L, -1, "randomseed");
  lua_pushvalue(L, 1);
  lua_call(L, 1, 0);
  return 0;
}

static int hash(lua_State *L) {
  uint64_t result = 0;
  for (int i = 1; i <= lua_gettop(L); i++) {
    if (lua_type(L, i) != LUA_TSTRING) {
      result = neap_hash(result, (uint64_t)bind_integer(L, i, "hash: a value"));
      continue;
    }
    size_t length;
    const char *text = lua_tolstring(L, i, &length);
    for (size_t at = 0; at <= length; at++) result = neap_hash(result, (unsigned char)text[at]);
  }
  lua_pushnumber(L, (double)(result >> 11));
  return 1;
}

static int aside(lua_State *L) {
  NeapRandom before = *bind_random_stream(L);
  lua_settop(L, 1);
  lua_call(L, 0, 1);
  *bind_random_stream(L) = before;
  return 1;
}

static int position(lua_State *L) {
  NeapRandom *stream = bind_random_stream(L);
  size_t size = 0;
  const char *given = luaL_optlstring(L, 1, NULL, &size);
  lua_pushlstring(L, (const char *)stream, sizeof *stream);
  if (size == sizeof *stream) memcpy(stream, given, size);
  return 1;
}

static int uniform(lua_State *L) {
  NeapShape shape = bind_shape(L, 1, "neap.rand: the shape");
  return bind_return(L, neap_random_uniform(bind_push_tensor(L), bind_random_stream(L), shape), 1);
}

static int normal(lua_State *L) {
  NeapShape shape = bind_shape(L, 1, "neap.randn: the shape");
  return bind_return(L, neap_random_normal(bind_push_tensor(L), bind_random_stream(L), shape), 1);
}

static int integers(lua_State *L) {
  NeapShape shape = bind_shape(L, 1, "neap.randint: the shape");
  int64_t low = bind_integer(L, 2, "neap.randint: the lowest value");
  int64_t high = bind_integer(L, 3, "neap.randint: the highest value");
  return bind_return(L, neap_random_integers(bind_push_tensor(L), bind_random_stream(L), shape, low, high),
                     1);
}

int bind_open_random(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"seed", seed},
                                     {"hash", hash},
                                     {"aside", aside},
                                     {"position", position},
                                     {"rand", uniform},
                                     {"randn", normal},
                                     {"randint", integers},
                                     {0}});
}
