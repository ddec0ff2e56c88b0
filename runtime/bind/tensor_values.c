// Tensors from and to Lua's numbers, lists and text.
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "bind/tensor.h"
#include "core/layout.h"
#include "core/tape.h"

void bind_require_constant(lua_State *L, const NeapTensor *tensor, const char *operation) {
  if (neap_is_tracked(tensor))
    bind_raise(L,
               "%s: the tensor depends on the variables, and taking its numbers would cut the gradient; "
               "use :select(axis, i) to stay on the tape, or :detach() to leave it",
               operation);
}

// The shape that the first entries suggest, down to the first thing that is no list.
static NeapShape leading_shape(lua_State *L, int index, const char *what) {
  NeapShape shape = {0};
  lua_pushvalue(L, index);
  while (lua_istable(L, -1)) {
    if (shape.rank == NEAP_MAX_RANK) bind_raise(L, "%s has more than %d axes", what, NEAP_MAX_RANK);
    shape.size[shape.rank++] = (int64_t)lua_objlen(L, -1);
    lua_rawgeti(L, -1, 1);
    lua_remove(L, -2);
  }
  lua_pop(L, 1);
  return shape;
}

// Copies the value on top of the stack. False, having stopped, if there is a tensor in it.
static bool fill(lua_State *L, NeapTensor *out, int axis, int64_t *next, const char *what) {
  if (bind_test_tensor(L, -1)) return false;
  if (axis == out->shape.rank) {
    if (lua_type(L, -1) != LUA_TNUMBER)
      bind_mismatch(L, -2, lua_pushfstring(L, "%s: an entry", what), "a number");
    return bind_return(L, neap_set(out, (*next)++, lua_tonumber(L, -1)), true);
  }
  if (!lua_istable(L, -1) || (int64_t)bind_list(L, -1, what) != out->shape.size[axis])
    bind_raise(L, "%s is ragged: its first entries have shape %s", what, neap_shape_text(out->shape).text);
  for (int i = 1; i <= out->shape.size[axis]; i++) {
    lua_rawgeti(L, -1, i);
    bool plain = fill(L, out, axis + 1, next, what);
    lua_pop(L, 1);
    if (!plain) return false;
  }
  return true;
}

static const NeapTensor *convert(lua_State *L, int index, NeapType type, int depth, const char *what);

// Pushes the stack of a list's entries, so that gradients reach the tensors among them.
static void push_stacked(lua_State *L, int list, NeapType type, int depth, const char *what) {
  int count = (int)bind_list(L, list, what);
  const NeapTensor **parts = lua_newuserdata(L, (size_t)count * sizeof(void *));
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, list, i + 1);
    parts[i] = convert(L, lua_gettop(L), type, depth + 1, what);
    lua_rawseti(L, -2, i + 1);
  }
  bind_return(L, neap_stack(bind_push_tensor(L), parts, count, 0), 0);
}

static const NeapTensor *convert(lua_State *L, int index, NeapType type, int depth, const char *what) {
  const NeapTensor *given = bind_test_tensor(L, index);
  if (given) return given;
  if (lua_type(L, index) != LUA_TNUMBER && !lua_istable(L, index))
    bind_mismatch(L, index, what, "a tensor, a number or a list");
  if (depth > NEAP_MAX_RANK) bind_raise(L, "%s has more than %d axes", what, NEAP_MAX_RANK);
  luaL_checkstack(L, 2 * LUA_MINSTACK, what);
  int top = lua_gettop(L);
  NeapShape shape = leading_shape(L, index, what);
  NeapTensor *out = bind_push_tensor(L);
  bind_return(L, neap_empty_as(out, type, shape), 0);
  lua_pushvalue(L, index);
  bool plain = fill(L, out, 0, &(int64_t){0}, what);
  lua_pop(L, 1);
  if (!plain) push_stacked(L, index, type, depth, what);
  lua_replace(L, index);
  lua_settop(L, top);
  return bind_test_tensor(L, index);
}

const NeapTensor *bind_to_tensor(lua_State *L, int index, NeapType type, const char *what) {
  return convert(L, bind_absolute(L, index), type, 0, what);
}

static void push_list(lua_State *L, const NeapTensor *tensor, int axis, int64_t *next) {
  if (axis == tensor->shape.rank) {
    lua_pushnumber(L, neap_get(tensor, (*next)++));
    return;
  }
  lua_createtable(L, (int)tensor->shape.size[axis], 0);
  for (int i = 1; i <= tensor->shape.size[axis]; i++) {
    push_list(L, tensor, axis + 1, next);
    lua_rawseti(L, -2, i);
  }
}

void bind_push_lists(lua_State *L, const NeapTensor *tensor) {
  static const int64_t MOST = 1 << 27; // the longest list that LuaJIT holds
  for (int axis = 1; axis <= tensor->shape.rank; axis++)
    if (neap_shape_product(tensor->shape, 0, axis) > MOST)
      bind_raise(L, "totable: the shape %s has more than 2^27 entries", neap_shape_text(tensor->shape).text);
  push_list(L, tensor, 0, &(int64_t){0});
}

enum { MOST_PRINTED = 200 };

void bind_push_summary(lua_State *L, const NeapTensor *tensor) {
  int64_t count = neap_count(tensor), nans = 0, infinities = 0;
  double low = INFINITY, high = -INFINITY, sum = 0;
  for (int64_t i = 0; i < count; i++) {
    double value = neap_get(tensor, i);
    nans += isnan(value) != 0;
    infinities += isinf(value) != 0;
    if (!isfinite(value)) continue;
    low = value < low ? value : low;
    high = value > high ? value : high;
    sum += value;
  }
  char text[200] = "no finite number";
  int length = (int)strlen(text);
  if (low <= high)
    length =
        sprintf(text, "from %.4g to %.4g, mean %.4g", low, high, sum / (double)(count - nans - infinities));
  if (nans) length += sprintf(text + length, ", %" PRId64 " NaN", nans);
  if (infinities) sprintf(text + length, ", %" PRId64 " infinite", infinities);
  lua_pushstring(L, text);
}

// A long axis shows only its ends.
static void add_text(luaL_Buffer *text, const NeapTensor *tensor, int axis, int64_t first) {
  NeapShape shape = tensor->shape;
  if (axis == shape.rank) {
    char number[32];
    double value = neap_get(tensor, first);
    snprintf(number, sizeof number, "%.*g", tensor->type == NEAP_FLOAT32 ? 6 : 16,
             isnan(value) ? NAN : value);
    luaL_addstring(text, number);
    return;
  }
  int64_t size = shape.size[axis], shown = axis < shape.rank - 2 ? 1 : 3;
  bool elide = size > 2 * shown &&
               (neap_count(tensor) > MOST_PRINTED || size > MOST_PRINTED || neap_count(tensor) == 0);
  luaL_addchar(text, '{');
  for (int64_t i = 0; i < size; i++) {
    if (i) luaL_addstring(text, axis == shape.rank - 1 ? ", " : ",\n");
    for (int indent = 0; i && axis < shape.rank - 1 && indent <= axis; indent++) luaL_addchar(text, ' ');
    if (elide && i == shown) {
      luaL_addstring(text, "...");
      i = size - shown - 1;
    } else {
      add_text(text, tensor, axis + 1, first + i * neap_shape_product(shape, axis + 1, shape.rank));
    }
  }
  luaL_addchar(text, '}');
}

void bind_push_text(lua_State *L, const NeapTensor *tensor) {
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  if (tensor->shape.rank > 0) {
    luaL_addstring(&text, tensor->type == NEAP_FLOAT32 ? "tensor" : neap_type_name(tensor->type));
    luaL_addstring(&text, tensor->type == NEAP_FLOAT32 ? " " : " tensor ");
    luaL_addstring(&text, neap_shape_text(tensor->shape).text);
    bool is_abridged = neap_count(tensor) > MOST_PRINTED;
    if (is_abridged) {
      luaL_addstring(&text, ", ");
      bind_push_summary(L, tensor);
      luaL_addvalue(&text);
    }
    luaL_addchar(&text, tensor->shape.rank > 1 || is_abridged ? '\n' : ' ');
  }
  add_text(&text, tensor, 0, 0);
  luaL_pushresult(&text);
}
