// The tensor's arithmetic, reductions and rearrangements.
#include "bind/tensor.h"
#include "core/elementwise.h"
#include "core/layout.h"
#include "core/matmul.h"
#include "core/search.h"
#include "core/svd.h"

static int upvalue(lua_State *L) {
  return (int)lua_tointeger(L, lua_upvalueindex(1));
}

static int apply(lua_State *L, NeapUnary function, double parameter) {
  const NeapTensor *x = bind_self(L);
  return bind_return(L, neap_unary(bind_push_tensor(L), function, x, (float)parameter), 1);
}

static int unary(lua_State *L) {
  return apply(L, (NeapUnary)upvalue(L), 0);
}

static int relu(lua_State *L) {
  return apply(L, NEAP_LEAKY_RELU, 0);
}

static int leaky_relu(lua_State *L) {
  return apply(L, NEAP_LEAKY_RELU, lua_isnoneornil(L, 2) ? 0.01 : bind_number(L, 2, "leaky_relu: the slope"));
}

static int power(lua_State *L) {
  return apply(L, NEAP_POWER, bind_number(L, 2, "^: the exponent"));
}

static int binary(lua_State *L) {
  const NeapTensor *a = bind_to_tensor(L, 1, NEAP_FLOAT32, "the left operand");
  const NeapTensor *b = bind_to_tensor(L, 2, NEAP_FLOAT32, "the right operand");
  return bind_return(L, neap_binary(bind_push_tensor(L), (NeapBinary)upvalue(L), a, b), 1);
}

// A number meets ids and times with all its digits.
static int compare(lua_State *L) {
  const NeapTensor *a = bind_self(L);
  const NeapTensor *b =
      bind_to_tensor(L, 2, a->type == NEAP_FLOAT32 ? a->type : NEAP_FLOAT64, "the right operand");
  return bind_return(L, neap_binary(bind_push_tensor(L), (NeapBinary)upvalue(L), a, b), 1);
}

static int is_nan(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  return bind_return(L, neap_is_nan(bind_push_tensor(L), x), 1);
}

static int is_infinite(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  return bind_return(L, neap_is_infinite(bind_push_tensor(L), x), 1);
}

static int any(lua_State *L) {
  lua_pushboolean(L, neap_count_nonzero(bind_self(L)) > 0);
  return 1;
}

static int all(lua_State *L) {
  lua_pushboolean(L, neap_count_nonzero(bind_self(L)) == neap_count(bind_self(L)));
  return 1;
}

static int nonzero(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  return bind_return(L, neap_nonzero(bind_push_tensor(L), x, 1), 1);
}

static int find_extreme(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  const char *name = lua_tostring(L, lua_upvalueindex(2));
  int axis = lua_isnoneornil(L, 2) ? NEAP_ALL_AXES : bind_axis(L, 2, x->shape.rank, name);
  return bind_return(L, neap_find_extreme(bind_push_tensor(L), (NeapReduction)upvalue(L), x, axis, 1), 1);
}

// An object with its own operator, such as a field, decides what a tensor does to it.
static int binary_operator(lua_State *L) {
  if (!lua_istable(L, 2) || !luaL_getmetafield(L, 2, lua_tostring(L, lua_upvalueindex(2)))) return binary(L);
  lua_insert(L, 1);
  lua_call(L, 2, 1);
  return 1;
}

static int reduce(lua_State *L) {
  NeapReduction reduction = (NeapReduction)upvalue(L);
  const NeapTensor *x = bind_self(L);
  int axis =
      lua_isnoneornil(L, 2) ? NEAP_ALL_AXES : bind_axis(L, 2, x->shape.rank, neap_reduction_name(reduction));
  return bind_return(L, neap_reduce(bind_push_tensor(L), reduction, x, axis), 1);
}

static int matmul(lua_State *L) {
  const NeapTensor *a = bind_self(L), *b = bind_to_tensor(L, 2, NEAP_FLOAT32, "matmul: the right operand");
  return bind_return(L, neap_matmul(bind_push_tensor(L), a, b), 1);
}

static int svd(lua_State *L) {
  const NeapTensor *matrix = bind_self(L);
  NeapTensor *left = bind_push_tensor(L), *values = bind_push_tensor(L), *right = bind_push_tensor(L);
  return bind_return(L, neap_svd(left, values, right, matrix), 3);
}

static int reshape(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  NeapShape shape = bind_shape(L, 2, "reshape: the shape");
  return bind_return(L, neap_reshape(bind_push_tensor(L), x, shape), 1);
}

static int expand(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  NeapShape shape = bind_shape(L, 2, "expand: the shape");
  return bind_return(L, neap_expand(bind_push_tensor(L), x, shape), 1);
}

static int select_entry(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  int axis = bind_axis(L, 2, x->shape.rank, "select");
  int64_t index = bind_integer(L, 3, "select: the index");
  return bind_return(L, neap_select(bind_push_tensor(L), x, axis, index - 1), 1);
}

static int slice(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  int axis = bind_axis(L, 2, x->shape.rank, "slice");
  int64_t first = bind_integer(L, 3, "slice: the first index"),
          last = bind_integer(L, 4, "slice: the last index");
  return bind_return(L, neap_slice(bind_push_tensor(L), x, axis, first - 1, last), 1);
}

static int take(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  int axis = bind_axis(L, 2, x->shape.rank, "take");
  const NeapTensor *given = bind_to_tensor(L, 3, NEAP_INT64, "take: the indices");
  NeapTensor *indices = bind_push_tensor(L);
  bind_return(L, neap_convert(indices, given, NEAP_INT64) && neap_make_writable(indices), 0);
  for (int64_t i = 0; i < neap_count(indices); i++)
    indices->integers[i] = (int64_t)((uint64_t)indices->integers[i] - 1);
  return bind_return(L, neap_take(bind_push_tensor(L), x, axis, indices), 1);
}

static int unsqueeze(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  int axis = bind_axis(L, 2, x->shape.rank + 1, "unsqueeze");
  return bind_return(L, neap_unsqueeze(bind_push_tensor(L), x, axis), 1);
}

static int transpose(lua_State *L) {
  const NeapTensor *x = bind_self(L);
  int rank = x->shape.rank, first = rank - 2, second = rank - 1;
  if (!lua_isnoneornil(L, 2)) {
    first = bind_axis(L, 2, rank, "transpose");
    second = bind_axis(L, 3, rank, "transpose");
  } else if (rank < 2) {
    bind_mismatch(L, 1, "transpose: the tensor", "of two axes or more");
  }
  return bind_return(L, neap_transpose(bind_push_tensor(L), x, first, second), 1);
}

static void add_closure(lua_State *L, int table, const char *name, lua_CFunction function, int choice) {
  lua_pushinteger(L, choice);
  lua_pushstring(L, name);
  lua_pushcclosure(L, function, 2);
  lua_setfield(L, table, name);
}

void bind_add_tensor_math(lua_State *L) {
  int methods = lua_gettop(L), meta = methods - 1;
  static const char *const OPERATORS[NEAP_BINARY_COUNT] = {
      [NEAP_ADD] = "__add", [NEAP_SUBTRACT] = "__sub", [NEAP_MULTIPLY] = "__mul", [NEAP_DIVIDE] = "__div"};
  for (NeapBinary f = 0; f < NEAP_BINARY_COUNT; f++) {
    if (OPERATORS[f])
      add_closure(L, meta, OPERATORS[f], binary_operator, (int)f);
    else
      add_closure(L, methods, neap_binary_name(f), f >= NEAP_GREATER ? compare : binary, (int)f);
  }
  for (NeapUnary f = 0; f < NEAP_UNARY_COUNT; f++)
    if (f != NEAP_NEGATE && f != NEAP_POWER && f != NEAP_LEAKY_RELU)
      add_closure(L, methods, neap_unary_name(f), unary, (int)f);
  for (NeapReduction r = 0; r < NEAP_REDUCTION_COUNT; r++)
    add_closure(L, methods, neap_reduction_name(r), reduce, (int)r);
  add_closure(L, methods, "argmax", find_extreme, NEAP_MAX);
  add_closure(L, methods, "argmin", find_extreme, NEAP_MIN);
  add_closure(L, meta, "__unm", unary, NEAP_NEGATE);
  add_closure(L, meta, "__pow", power, 0);
  luaL_setfuncs(L,
                (luaL_Reg[]){{"relu", relu},
                             {"leaky_relu", leaky_relu},
                             {"is_nan", is_nan},
                             {"is_infinite", is_infinite},
                             {"any", any},
                             {"all", all},
                             {"nonzero", nonzero},
                             {"matmul", matmul},
                             {"svd", svd},
                             {"reshape", reshape},
                             {"expand", expand},
                             {"select", select_entry},
                             {"slice", slice},
                             {"take", take},
                             {"unsqueeze", unsqueeze},
                             {"transpose", transpose},
                             {0}},
                0);
}
