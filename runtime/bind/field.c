// Grids, and the fields on them.
#include "bind/field.h"

#include "bind/modules.h"
#include "bind/tensor.h"
#include "core/simd.h"
#include "grid/calculus.h"
#include "grid/frame.h"

static const char *const SIDES[NEAP_SIDE_COUNT + 1] = {[NEAP_SLIP] = "slip",
                                                       [NEAP_OPEN] = "open",
                                                       [NEAP_WALL] = "wall",
                                                       [NEAP_INFLOW] = "inflow",
                                                       [NEAP_PERIODIC] = "periodic"};
static const char *const KINDS[NEAP_FIELD_KIND_COUNT + 1] = {[NEAP_CELL_SCALAR] = "scalar",
                                                             [NEAP_CELL_VECTOR] = "cell vector",
                                                             [NEAP_FACE_VECTOR] = "face vector",
                                                             [NEAP_EDGE_VECTOR] = "vorticity",
                                                             [NEAP_FLOW_MAP] = "flow map"};
static const char *const SOLVERS[NEAP_SOLVER_COUNT + 1] = {[NEAP_FASTEST_SOLVER] = "fastest",
                                                           [NEAP_DIRECT_SOLVER] = "direct",
                                                           [NEAP_MULTIGRID_SOLVER] = "multigrid"};

static const BindClass GRID = {.name = "grid", .size = sizeof(NeapGrid)};

static int push_entry(lua_State *L, int table, const char *name) {
  lua_getfield(L, table, name);
  return lua_gettop(L);
}

const NeapGrid *bind_grid(lua_State *L, int index) {
  bind_table(L, index, "a domain");
  const NeapGrid *grid = bind_handle(L, push_entry(L, index, "grid"), &GRID);
  lua_pop(L, 1);
  return grid;
}

NeapField bind_field(lua_State *L, int index) {
  bind_table(L, index, "a field");
  NeapField field = {.grid = bind_grid(L, push_entry(L, index, "domain"))};
  field.kind = (NeapFieldKind)luaL_checkoption(L, push_entry(L, index, "kind"), NULL, KINDS);
  field.samples = bind_tensor(L, push_entry(L, index, "samples"), "a field's samples");
  lua_pop(L, 3);
  return field;
}

NeapNumber bind_parameter(lua_State *L, int index, const char *what) {
  const NeapTensor *tensor = bind_test_tensor(L, index);
  if (!tensor) return NEAP_NUMBER(bind_number(L, index, what));
  if (neap_count(tensor) != 1 || tensor->type != NEAP_FLOAT32) bind_mismatch(L, index, what, "a number");
  return (NeapNumber){tensor->floats[0], tensor};
}

NeapSolver bind_solver(lua_State *L, int index) {
  return (NeapSolver)luaL_checkoption(L, index, NULL, SOLVERS);
}

void bind_absent_as_nil(lua_State *L, int index, const NeapTensor *tensor) {
  if (tensor->storage) return;
  index = bind_absolute(L, index);
  lua_pushnil(L);
  lua_replace(L, index);
}

static int new_grid(lua_State *L) {
  const char *who = bind_string(L, 1, "the caller");
  NeapShape cells = bind_shape(L, 2, "the cells");
  NeapGrid grid = {.dim = cells.rank, .dx = bind_number(L, 3, "the size of a cell")};
  bind_table(L, 4, "the sides");
  for (int axis = 0; axis < cells.rank && axis < 3; axis++) {
    grid.cells[axis] = (int)neap_max(0, neap_min(cells.size[axis], INT32_MAX));
    for (int end = 0; end < 2; end++) {
      lua_rawgeti(L, 4, 2 * axis + end + 1);
      grid.sides[axis][end] = (NeapSide)luaL_checkoption(L, lua_gettop(L), NULL, SIDES);
    }
  }
  if (!neap_grid_init(&grid)) bind_raise(L, "%s: %s", who, neap_error());
  *(NeapGrid *)bind_push_handle(L, &GRID) = grid;
  return 1;
}

static int to_frame(lua_State *L) {
  NeapField field = bind_field(L, 1);
  return bind_return(L, neap_field_to_frame(bind_push_tensor(L), field), 1);
}

static int from_frame(lua_State *L) {
  const char *what = bind_string(L, 4, "the name");
  const NeapGrid *grid = bind_grid(L, 1);
  NeapFieldKind kind = (NeapFieldKind)luaL_checkoption(L, 2, NULL, KINDS);
  const NeapTensor *frame = bind_tensor(L, 3, what), *like = bind_test_tensor(L, 5);
  return bind_return(L, neap_field_from_frame(bind_push_tensor(L), grid, kind, frame, like, what), 1);
}

static int zeros(lua_State *L) {
  const NeapGrid *grid = bind_grid(L, 1);
  int components = neap_components(grid, (NeapFieldKind)luaL_checkoption(L, 2, NULL, KINDS));
  return bind_return(L, neap_zeros(bind_push_tensor(L), NEAP_SHAPE(components, grid->size)), 1);
}

static int largest(lua_State *L) {
  NeapField field = bind_field(L, 1);
  bind_return(L, neap_field_check("largest", field, field.grid), 0);
  int components = neap_components(field.grid, field.kind);
  for (int c = 0; c < components; c++) lua_pushnumber(L, neap_field_largest(field, c));
  return components;
}

static int combine(lua_State *L) {
  const NeapTensor *terms[NEAP_MAX_TERMS];
  NeapNumber weights[NEAP_MAX_TERMS];
  int count = (int)neap_min(lua_gettop(L) / 2, NEAP_MAX_TERMS + 1);
  for (int term = 0; term < count && term < NEAP_MAX_TERMS; term++) {
    weights[term] = bind_parameter(L, 2 * term + 1, "a weight");
    terms[term] = bind_field(L, 2 * term + 2).samples;
  }
  return bind_return(L, neap_combine(bind_push_tensor(L), terms, weights, count), 1);
}

static int discard(lua_State *L) {
  luaL_argcheck(L, !bind_is_entry(L, 1), 1, "an entry owns no storage");
  neap_release(bind_variable(L, 1, "the samples"));
  return 0;
}

int bind_open_field(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {
      {"new_grid", new_grid}, {"to_frame", to_frame}, {"from_frame", from_frame}, {"zeros", zeros},
      {"largest", largest},   {"combine", combine},   {"discard", discard},       {0}};
  return bind_module(L, FUNCTIONS);
}
