// Solids in a grid, and the stages that go only through their faces and cells.
#include "bind/field.h"
#include "bind/geometry.h"
#include "bind/modules.h"
#include "grid/rigid.h"

static void destroy_solids(void *contents) {
  neap_solids_free(*(NeapSolids **)contents);
}

static const BindClass SOLIDS = {
    .name = "set of solids", .size = sizeof(NeapSolids *), .destroy = destroy_solids};

const NeapSolids *bind_solids(lua_State *L, int index) {
  return *(NeapSolids **)bind_handle(L, index, &SOLIDS);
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
  bind_collect_storage(L);
  NeapSolids **handle = (NeapSolids **)bind_push_handle(L, &SOLIDS);
  *handle = neap_solids_new(grid, bodies, count, interval, solver);
  if (!*handle) bind_raise(L, "%s: %s", who, neap_error());
  return 1;
}

static int are_resolved(lua_State *L) {
  lua_pushboolean(L, neap_solids_are_resolved(bind_solids(L, 1)));
  return 1;
}

static int by_face(lua_State *L) {
  const NeapSolids *solids = bind_solids(L, 1);
  NeapField velocity = bind_field(L, 2);
  return bind_return(L, neap_velocity_by_face(bind_push_tensor(L), velocity, solids), 1);
}

static int blend(lua_State *L) {
  static const char *const BLENDS[NEAP_BLEND_COUNT + 1] = {
      [NEAP_TO_MEAN] = "mean", [NEAP_TO_OWN] = "own", [NEAP_TO_HELD] = "held"};
  const NeapSolids *solids = bind_solids(L, 1);
  NeapField velocity = bind_field(L, 2);
  const NeapTensor *speeds = bind_test_tensor(L, 3);
  NeapBlend kind = (NeapBlend)luaL_checkoption(L, 4, NULL, BLENDS);
  NeapTensor *out = bind_push_tensor_like(L, velocity.samples), *change = bind_push_tensor(L);
  return bind_return(L, neap_blend_solids(out, change, velocity, solids, speeds, kind), 2);
}

static int clear(lua_State *L) {
  const NeapSolids *solids = bind_solids(L, 1);
  NeapField scalar = bind_field(L, 2);
  return bind_return(L, neap_clear_solids(bind_push_tensor(L), scalar, solids), 1);
}

static int cover(lua_State *L) {
  const NeapSolids *solids = bind_solids(L, 1);
  return bind_return(L, neap_solids_cover(bind_push_tensor(L), solids), 1);
}

static int nearness(lua_State *L) {
  const NeapSolids *solids = bind_solids(L, 1);
  return bind_return(L, neap_solids_nearness(bind_push_tensor(L), solids), 1);
}

static int shape_speeds(lua_State *L) {
  const NeapSolids *solids = bind_solids(L, 1);
  NeapTensor *out = bind_push_tensor(L);
  bind_return(L, neap_shape_speeds(out, solids), 0);
  bind_absent_as_nil(L, -1, out);
  return 1;
}

static int twist_speeds(lua_State *L) {
  const NeapSolids *solids = bind_solids(L, 1);
  const NeapTensor *centres = bind_tensor(L, 2, "the centres"), *twists = bind_tensor(L, 3, "the twists");
  return bind_return(L, neap_twist_speeds(bind_push_tensor(L), solids, centres, twists), 1);
}

static int sum(lua_State *L) {
  static const char *const MEASURES[NEAP_MEASURE_COUNT + 1] = {[NEAP_WHOLE_CELL] = "cell",
                                                               [NEAP_IN_FLOW] = "flow",
                                                               [NEAP_COVERED] = "covered",
                                                               [NEAP_IN_SOLID] = "solid"};
  const NeapSolids *solids = bind_solids(L, 1);
  const NeapTensor *centres = bind_tensor(L, 2, "the centres"), *values = bind_test_tensor(L, 3);
  NeapMeasure measure = (NeapMeasure)luaL_checkoption(L, 4, NULL, MEASURES);
  return bind_return(L, neap_sum_by_body(bind_push_tensor(L), solids, centres, values, measure), 1);
}

int bind_open_solids(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"new", new_solids},
                                       {"are_resolved", are_resolved},
                                       {"by_face", by_face},
                                       {"blend", blend},
                                       {"clear", clear},
                                       {"cover", cover},
                                       {"nearness", nearness},
                                       {"shape_speeds", shape_speeds},
                                       {"twist_speeds", twist_speeds},
                                       {"sum", sum},
                                       {0}};
  return bind_module(L, FUNCTIONS);
}
