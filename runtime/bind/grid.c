// Grids, pressure solvers, and the stages of a step. A field is three arguments: its grid, kind and samples.
#include "bind/geometry.h"
#include "bind/modules.h"
#include "bind/tensor.h"
#include "core/simd.h"
#include "grid/advect.h"
#include "grid/frame.h"
#include "grid/project.h"
#include "grid/sources.h"

static const char *const SIDES[NEAP_SIDE_COUNT + 1] = {[NEAP_SLIP] = "slip", [NEAP_OPEN] = "open"};
static const char *const KINDS[NEAP_FIELD_KIND_COUNT + 1] = {
    [NEAP_CELL_SCALAR] = "scalar", [NEAP_CELL_VECTOR] = "cell vector", [NEAP_FACE_VECTOR] = "face vector"};
static const char *const SCHEMES[NEAP_ADVECTION_COUNT + 1] = {
    [NEAP_SEMI_LAGRANGIAN] = "semi_lagrangian", [NEAP_MACCORMACK] = "maccormack"};
static const char *const SOLVERS[NEAP_SOLVER_COUNT + 1] = {[NEAP_FASTEST_SOLVER] = "fastest",
                                                           [NEAP_DIRECT_SOLVER] = "direct",
                                                           [NEAP_MULTIGRID_SOLVER] = "multigrid"};

static void destroy_solver(void *contents) {
  neap_poisson_free(*(NeapPoisson **)contents);
}

static const BindClass GRID = {.name = "grid", .size = sizeof(NeapGrid)};
static const BindClass SOLVER = {
    .name = "pressure solver", .size = sizeof(NeapPoisson *), .destroy = destroy_solver};

static NeapFieldKind kind_at(lua_State *L, int index) {
  return (NeapFieldKind)luaL_checkoption(L, index, NULL, KINDS);
}

static NeapField field_at(lua_State *L, int index) {
  return (NeapField){bind_handle(L, index, &GRID), kind_at(L, index + 1),
                     bind_tensor(L, index + 2, "a field")};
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

static int new_solver(lua_State *L) {
  const char *who = bind_string(L, 1, "the caller");
  const NeapGrid *grid = bind_handle(L, 2, &GRID);
  NeapSolver solver = (NeapSolver)luaL_checkoption(L, 3, NULL, SOLVERS);
  NeapPoisson **poisson = (NeapPoisson **)bind_push_handle(L, &SOLVER);
  *poisson = neap_pressure_solver(grid, solver);
  if (!*poisson) bind_raise(L, "%s: %s", who, neap_error());
  return 1;
}

static int to_frame(lua_State *L) {
  NeapField field = field_at(L, 1);
  return bind_return(L, neap_field_to_frame(bind_push_tensor(L), field), 1);
}

static int from_frame(lua_State *L) {
  const char *what = bind_string(L, 4, "the name");
  const NeapGrid *grid = bind_handle(L, 1, &GRID);
  NeapFieldKind kind = kind_at(L, 2);
  const NeapTensor *frame = bind_tensor(L, 3, what);
  return bind_return(L, neap_field_from_frame(bind_push_tensor(L), grid, kind, frame, what), 1);
}

static int largest(lua_State *L) {
  lua_pushnumber(L, neap_field_largest(field_at(L, 1)));
  return 1;
}

static int advect(lua_State *L) {
  NeapField field = field_at(L, 1), velocity = field_at(L, 4);
  double dt = bind_number(L, 7, "advect: the time step");
  NeapAdvection scheme = (NeapAdvection)luaL_checkoption(L, 8, NULL, SCHEMES);
  return bind_return(L, neap_advect(bind_push_tensor(L), field, velocity, dt, scheme), 1);
}

static int emit(lua_State *L) {
  NeapField scalar = field_at(L, 1);
  const NeapTensor *value = bind_tensor(L, 4, "emit: the value");
  const NeapGeometry *shape = bind_geometry(L, 5);
  return bind_return(L, neap_emit(bind_push_tensor(L), scalar, shape, value), 1);
}

static int add_buoyancy(lua_State *L) {
  NeapField velocity = field_at(L, 1), scalar = field_at(L, 4);
  const NeapTensor *acceleration = bind_tensor(L, 7, "buoyancy: the acceleration");
  double dt = bind_number(L, 8, "buoyancy: the time step");
  return bind_return(L, neap_add_buoyancy(bind_push_tensor(L), velocity, scalar, acceleration, dt), 1);
}

static int project(lua_State *L) {
  NeapField velocity = field_at(L, 1);
  const NeapPoisson *poisson = *(NeapPoisson **)bind_handle(L, 4, &SOLVER);
  double tolerance = bind_number(L, 5, "project: the tolerance");
  NeapSolveReport report;
  bind_return(L, neap_project(bind_push_tensor(L), &report, velocity, poisson, tolerance), 0);
  lua_pushinteger(L, report.iterations);
  lua_pushnumber(L, report.residual);
  return 3;
}

static int discard(lua_State *L) {
  luaL_argcheck(L, !bind_is_entry(L, 1), 1, "an entry owns no storage");
  neap_release(bind_variable(L, 1, "the samples"));
  return 0;
}

int bind_open_grid(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"new_grid", new_grid},
                                       {"new_solver", new_solver},
                                       {"to_frame", to_frame},
                                       {"from_frame", from_frame},
                                       {"largest", largest},
                                       {"advect", advect},
                                       {"emit", emit},
                                       {"add_buoyancy", add_buoyancy},
                                       {"project", project},
                                       {"discard", discard},
                                       {0}};
  return bind_module(L, FUNCTIONS);
}
