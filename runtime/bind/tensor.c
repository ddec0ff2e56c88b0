// Making, inspecting and indexing tensors.
#include "bind/tensor.h"

#include <string.h>

#include "bind/modules.h"
#include "core/layout.h"
#include "core/memory.h"
#include "core/search.h"

static NeapType check_type(lua_State *L, int index, const char *what) {
  if (lua_isnoneornil(L, index)) return NEAP_FLOAT32;
  for (NeapType type = 0; type < NEAP_TYPE_COUNT; type++)
    if (lua_type(L, index) == LUA_TSTRING && strcmp(lua_tostring(L, index), neap_type_name(type)) == 0)
      return type;
  bind_mismatch(L, index, what, "'float32', 'float64' or 'int64'");
}

static int shape(lua_State *L) {
  bind_push_shape(L, bind_self(L)->shape);
  return 1;
}

static int rank(lua_State *L) {
  lua_pushinteger(L, bind_self(L)->shape.rank);
  return 1;
}

static int size(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  lua_pushinteger(L, lua_isnoneornil(L, 2) ? neap_count(x)
                                           : x->shape.size[bind_axis(L, 2, x->shape.rank, "size")]);
  return 1;
}

static int length(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  if (x->shape.rank == 0) bind_raise(L, "a scalar tensor has no length");
  lua_pushinteger(L, x->shape.size[0]);
  return 1;
}

static int type_name(lua_State *L) {
  lua_pushstring(L, neap_type_name(bind_self(L)->type));
  return 1;
}

static int to(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  NeapType type = check_type(L, 2, "to: the type");
  return bind_return(L, neap_convert(bind_push_tensor(L), x, type), 1);
}

static int item(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  if (neap_count(x) != 1)
    bind_raise(L, "item: the shape %s is not one number", neap_shape_text(x->shape).text);
  bind_require_constant(L, x, "item");
  lua_pushnumber(L, neap_get(x, 0));
  return 1;
}

static int totable(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  bind_require_constant(L, x, "totable");
  bind_push_lists(L, x);
  return 1;
}

static int tostring(lua_State *L) {
  bind_push_text(L, bind_self(L));
  return 1;
}

static int clone_tensor(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  NeapTensor *out = bind_push_tensor(L);
  *out = neap_share(x);
  return 1;
}

static int detach(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  NeapTensor *out = bind_push_tensor(L);
  *out = neap_detach(x);
  return 1;
}

// Overwrites the tensor at one index with the value at another.
static void overwrite(lua_State *L, int target_index, int source_index, const char *operation) {
  NeapType type = bind_tensor(L, target_index, "the value before the colon")->type;
  const NeapTensor *given = bind_to_tensor(L, source_index, type, "the value assigned");
  bind_require_constant(L, given, operation);
  NeapTensor *target = bind_writable_tensor(L, target_index, "the tensor");
  if (given->shape.rank > 0 && !neap_same_shape(given->shape, target->shape))
    bind_raise(L, "%s: the shape %s does not fit %s", operation, neap_shape_text(given->shape).text,
               neap_shape_text(target->shape).text);
  NeapTensor source = {0};
  bool ok = neap_convert(&source, bind_tensor(L, source_index, "the value assigned"), type);
  size_t bytes = neap_bytes(&source);
  for (size_t at = 0; ok && at < neap_bytes(target); at += bytes)
    memmove((char *)target->data + at, source.data, bytes);
  neap_release(&source);
  bind_return(L, ok, 0);
}

static int copy(lua_State *L) {
  overwrite(L, 1, 2, "copy");
  lua_settop(L, 1);
  return 1;
}

static int is_finite(lua_State *L) {
  lua_pushboolean(L, neap_find_nonfinite(bind_self(L)) < 0);
  return 1;
}

static int same_shape(lua_State *L) {
  lua_pushboolean(
      L, neap_same_shape(bind_self(L)->shape, bind_tensor(L, 2, "same_shape: the other value")->shape));
  return 1;
}

static int equals(lua_State *L) {
  const NeapTensor *a = bind_self(L), *b = bind_tensor(L, 2, "equals: the other value");
  lua_pushboolean(L, a->type == b->type && neap_same_shape(a->shape, b->shape) &&
                         !memcmp(a->data, b->data, neap_bytes(a)));
  return 1;
}

static int64_t check_index(lua_State *L, const NeapTensor *x) {
  int64_t index = bind_integer(L, 2, "a tensor's index");
  if (x->shape.rank == 0) bind_raise(L, "a scalar tensor has no index; :item() gives its number");
  if (index < 1 || index > x->shape.size[0])
    bind_raise(L, "there is no index %.0f in the shape %s (indices start at 1)", (double)index,
               neap_shape_text(x->shape).text);
  return index - 1;
}

static int get(lua_State *L) {
  if (lua_type(L, 2) == LUA_TSTRING) {
    lua_rawget(L, lua_upvalueindex(1));
    return 1;
  }
  const NeapTensor *x = bind_self(L);
  int64_t index = check_index(L, x);
  if (x->shape.rank > 1) {
    bind_push_entry(L, 1, index);
  } else {
    bind_require_constant(L, x, "t[i]");
    lua_pushnumber(L, neap_get(x, index));
  }
  return 1;
}

static int set(lua_State *L) {
  int64_t index = check_index(L, bind_self(L));
  NeapTensor *x = bind_writable_tensor(L, 1, "the tensor");
  if (x->shape.rank == 1 && lua_type(L, 3) == LUA_TNUMBER)
    return bind_return(L, neap_set(x, index, lua_tonumber(L, 3)), 0);
  bind_push_entry(L, 1, index);
  overwrite(L, lua_gettop(L), 3, "t[i] =");
  return 0;
}

void bind_fill_tensor_metatable(lua_State *L) {
  luaL_setfuncs(L, (luaL_Reg[]){{"__newindex", set}, {"__len", length}, {"__tostring", tostring}, {0}}, 0);
  bind_module(L, (luaL_Reg[]){{"shape", shape},
                              {"rank", rank},
                              {"size", size},
                              {"type", type_name},
                              {"to", to},
                              {"item", item},
                              {"totable", totable},
                              {"clone", clone_tensor},
                              {"detach", detach},
                              {"copy", copy},
                              {"is_finite", is_finite},
                              {"same_shape", same_shape},
                              {"equals", equals},
                              {0}});
  bind_add_tensor_math(L);
  lua_pushcclosure(L, get, 1);
  lua_setfield(L, -2, "__index");
}

static int new_tensor(lua_State *L) {
  NeapType type = check_type(L, 2, "neap.tensor: the type");
  const NeapTensor *x = bind_to_tensor(L, 1, type, "neap.tensor: the data");
  return bind_return(L, neap_convert(bind_push_tensor(L), x, type), 1);
}

static int zeros(lua_State *L) {
  NeapShape sizes = bind_shape(L, 1, "neap.zeros: the shape");
  NeapType type = check_type(L, 2, "neap.zeros: the type");
  return bind_return(L, neap_zeros_as(bind_push_tensor(L), type, sizes), 1);
}

static int ones(lua_State *L) {
  NeapShape sizes = bind_shape(L, 1, "neap.ones: the shape");
  return bind_return(L, neap_full(bind_push_tensor(L), sizes, 1), 1);
}

static int join(lua_State *L, bool new_axis) {
  const char *name = new_axis ? "stack" : "concatenate";
  lua_settop(L, 2);
  int count = (int)bind_list(L, 1, lua_pushfstring(L, "%s: the first argument", name));
  if (count == 0) bind_raise(L, "%s: there are no tensors to join", name);
  const char *what = lua_pushfstring(L, "%s: each entry of the list", name);
  const NeapTensor **parts = lua_newuserdata(L, (size_t)count * sizeof(void *));
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, 1, i + 1);
    parts[i] = bind_tensor(L, -1, what);
    lua_pop(L, 1);
  }
  int axis = lua_isnil(L, 2) ? 0 : bind_axis(L, 2, parts[0]->shape.rank + new_axis, name);
  return bind_return(L, (new_axis ? neap_stack : neap_concatenate)(bind_push_tensor(L), parts, count, axis),
                     1);
}

static int concatenate(lua_State *L) {
  return join(L, false);
}

static int stack(lua_State *L) {
  return join(L, true);
}

static int where(lua_State *L) {
  const NeapTensor *mask = bind_to_tensor(L, 1, NEAP_FLOAT32, "neap.where: the mask");
  const NeapTensor *a = bind_to_tensor(L, 2, NEAP_FLOAT32, "neap.where: the second argument");
  const NeapTensor *b = bind_to_tensor(L, 3, NEAP_FLOAT32, "neap.where: the third argument");
  return bind_return(L, neap_where(bind_push_tensor(L), mask, a, b), 1);
}

static int is_tensor(lua_State *L) {
  lua_pushboolean(L, bind_test_tensor(L, 1) != NULL);
  return 1;
}

static int read_only(lua_State *L) {
  bind_push_read_only(L, bind_tensor(L, 1, "read_only: the value"));
  return 1;
}

static int sum_of_squares(lua_State *L) {
  const NeapTensor *x = bind_tensor(L, 1, "sum_of_squares: the value");
  bind_return(L, neap_require_float("sum_of_squares", x), 0);
  lua_pushnumber(L, neap_dot(x, x));
  return 1;
}

static int summary(lua_State *L) {
  bind_push_summary(L, bind_tensor(L, 1, "summary: the value"));
  return 1;
}

static int memory(lua_State *L) {
  NeapMemoryUse use = neap_memory_use();
  const char *names[] = {"live", "pooled", "mallocs", "limit"};
  size_t figures[] = {use.live, use.pooled, use.mallocs, neap_memory_limit()};
  lua_newtable(L);
  for (size_t i = 0; i < sizeof figures / sizeof *figures; i++) {
    lua_pushnumber(L, (double)figures[i]);
    lua_setfield(L, -2, names[i]);
  }
  return 1;
}

static int release_temporaries(lua_State *L) {
  bind_release_temporaries(L);
  return 0;
}

int bind_open_tensor(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"tensor", new_tensor},
                                     {"zeros", zeros},
                                     {"ones", ones},
                                     {"concatenate", concatenate},
                                     {"stack", stack},
                                     {"where", where},
                                     {"is_tensor", is_tensor},
                                     {"read_only", read_only},
                                     {"sum_of_squares", sum_of_squares},
                                     {"summary", summary},
                                     {"memory", memory},
                                     {"release_temporaries", release_temporaries},
                                     {0}});
}
