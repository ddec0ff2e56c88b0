// Grids, the fields on them, and the solids in them.
#include "bind/field.h"

#include "bind/geometry.h"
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

typedef struct {
  NeapSolids *solids;
  int body_count;
} Solids;

static void destroy_solids(void *contents) {
  neap_solids_free(((Solids *)contents)->solids);
}

static const BindClass GRID = {.name = "grid", .size = sizeof(NeapGrid)};
static const BindClass SOLIDS = {.name = "set of solids", .size = sizeof(Solids), .destroy = destroy_solids};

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

const NeapSolids *bind_solids(lua_State *L, int index) {
  return ((Solids *)bind_handle(L, index, &SOLIDS))->solids;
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

static const NeapGeometry *geometry_in(lua_State *L, int list, int place) {
  lua_rawgeti(L, list, place);
  const NeapGeometry *geometry = bind_geometry(L, lua_gettop(L));
  lua_pop(L, 1);
  return geometry;
}

static int new_solids(lua_State *L) {
  const char *who = bind_string(L, 1, "the caller");
  const NeapGrid *grid = bind_grid(L, 2);
  NeapSolver solver = bind_solver(L, 3);
  int count = (int)(bind_list(L, 4, "the shapes") / 3);
  double interval = bind_number(L, 5, "the interval");
  NeapSolid *bodies = lua_newuserdata(L, (size_t)count * sizeof *bodies);
  for (int i = 0; i < count; i++)
    bodies[i] =
        (NeapSolid){geometry_in(L, 4, 3 * i + 1), geometry_in(L, 4, 3 * i + 2), geometry_in(L, 4, 3 * i + 3)};
  Solids *handle = bind_push_handle(L, &SOLIDS);
  *handle = (Solids){neap_solids_new(grid, bodies, count, interval, solver), count};
  if (!handle->solids) bind_raise(L, "%s: %s", who, neap_error());
  return 1;
}

static int bulk(lua_State *L) {
  const Solids *handle = bind_handle(L, 1, &SOLIDS);
  int64_t body = bind_integer(L, 2, "the body");
  luaL_argcheck(L, body >= 1 && body <= handle->body_count, 2, "no such body");
  NeapBulk found = neap_solids_bulk(handle->solids, (int)body - 1);
  lua_pushnumber(L, found.volume);
  for (int axis = 0; axis < 3; axis++) lua_pushnumber(L, found.spin[axis]);
  return 4;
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
  double weights[NEAP_MAX_TERMS];
  int count = (int)neap_min(lua_gettop(L) / 2, NEAP_MAX_TERMS + 1);
  for (int term = 0; term < count && term < NEAP_MAX_TERMS; term++) {
    weights[term] = bind_number(L, 2 * term + 1, "a weight");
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
  static const luaL_Reg FUNCTIONS[] = {{"new_grid", new_grid},
                                       {"new_solids", new_solids},
                                       {"bulk", bulk},
                                       {"to_frame", to_frame},
                                       {"from_frame", from_frame},
                                       {"zeros", zeros},
                                       {"largest", largest},
                                       {"combine", combine},
                                       {"discard", discard},
                                       {0}};
  return bind_module(L, FUNCTIONS);
}
