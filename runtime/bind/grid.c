// The stages of a step on a grid. Each takes fields, and returns samples.
#include "bind/field.h"
#include "bind/geometry.h"
#include "bind/modules.h"
#include "grid/advect.h"
#include "grid/calculus.h"
#include "grid/convect.h"
#include "grid/diffuse.h"
#include "grid/flow_map.h"
#include "grid/project.h"
#include "grid/resample.h"
#include "grid/sides.h"
#include "grid/sources.h"
#include "grid/vorticity.h"

static void destroy_stream(void *contents) {
  neap_stream_free(*(NeapStream **)contents);
}

static const BindClass STREAM = {
    .name = "stream function", .size = sizeof(NeapStream *), .destroy = destroy_stream};

static int advect(lua_State *L) {
  static const char *const SCHEMES[NEAP_ADVECTION_COUNT + 1] = {
      [NEAP_SEMI_LAGRANGIAN] = "semi_lagrangian", [NEAP_MACCORMACK] = "maccormack"};
  NeapField field = bind_field(L, 1), velocity = bind_field(L, 2);
  double dt = bind_number(L, 3, "advect: the time step");
  NeapAdvection scheme = (NeapAdvection)luaL_checkoption(L, 4, NULL, SCHEMES);
  return bind_return(L, neap_advect(bind_push_tensor_like(L, field.samples), field, velocity, dt, scheme), 1);
}

static int convect(lua_State *L) {
  NeapField base = bind_field(L, 1), carried = bind_field(L, 2), velocity = bind_field(L, 3);
  double dt = bind_number(L, 4, "convect: the time step");
  NeapNumber viscosity = bind_parameter(L, 5, "convect: the viscosity");
  bool diffuses = lua_toboolean(L, 6);
  return bind_return(
      L,
      neap_convect(bind_push_tensor_like(L, base.samples), base, carried, velocity, dt, viscosity, diffuses),
      1);
}

static int emit(lua_State *L) {
  NeapField field = bind_field(L, 1);
  const NeapTensor *value = bind_tensor(L, 2, "emit: the value");
  const NeapGeometry *shape = bind_geometry(L, 3);
  return bind_return(L, neap_emit(bind_push_tensor_like(L, field.samples), field, shape, value), 1);
}

static int add_buoyancy(lua_State *L) {
  NeapField velocity = bind_field(L, 1), scalar = bind_field(L, 2);
  const NeapTensor *acceleration = bind_tensor(L, 3, "buoyancy: the acceleration");
  double dt = bind_number(L, 4, "buoyancy: the time step");
  return bind_return(
      L, neap_add_buoyancy(bind_push_tensor_like(L, velocity.samples), velocity, scalar, acceleration, dt),
      1);
}

static int add_gradient(lua_State *L) {
  NeapField velocity = bind_field(L, 1), scalar = bind_field(L, 2);
  double factor = bind_number(L, 3, "gradient: the factor");
  return bind_return(
      L, neap_add_gradient(bind_push_tensor_like(L, velocity.samples), velocity, scalar, factor), 1);
}

static int divergence(lua_State *L) {
  NeapField velocity = bind_field(L, 1);
  return bind_return(L, neap_divergence(bind_push_tensor(L), velocity), 1);
}

static int curl(lua_State *L) {
  NeapField velocity = bind_field(L, 1);
  return bind_return(L, neap_field_curl(bind_push_tensor(L), velocity), 1);
}

static int impose(lua_State *L) {
  NeapField velocity = bind_field(L, 1);
  const NeapTensor *values[6];
  for (int side = 0; side < 6; side++) values[side] = bind_test_tensor(L, 3 + side);
  double dt = bind_number(L, 2, "impose: the time step");
  return bind_return(L, neap_impose(bind_push_tensor_like(L, velocity.samples), velocity, values, dt), 1);
}

static int diffuse(lua_State *L) {
  NeapField field = bind_field(L, 1);
  const NeapSolids *solids = bind_solids(L, 2);
  NeapNumber amount = bind_parameter(L, 3, "diffuse: diffusivity × dt");
  const NeapTensor *speeds = bind_test_tensor(L, 4);
  NeapTensor *out = bind_push_tensor_like(L, field.samples), *change = bind_push_tensor(L);
  return bind_return(L, neap_diffuse(out, change, field, solids, speeds, amount), 2);
}

static int project(lua_State *L) {
  NeapField velocity = bind_field(L, 1);
  const NeapSolids *solids = bind_solids(L, 2);
  double tolerance = bind_number(L, 3, "project: the tolerance");
  NeapPressing pressing = {.dt = bind_number(L, 4, "project: the time step"),
                           .speeds = bind_test_tensor(L, 7),
                           .mobility = bind_test_tensor(L, 9)};
  if (!lua_isnoneornil(L, 5)) {
    pressing.earlier = bind_field(L, 5).samples;
    pressing.viscosity = bind_parameter(L, 6, "project: the viscosity");
  }
  if (pressing.mobility) pressing.centres = bind_tensor(L, 8, "project: the centres");
  NeapProjection result = {.velocity = bind_push_tensor_like(L, velocity.samples)};
  result.pressure = bind_push_tensor(L);
  result.push = bind_push_tensor(L);
  if (!neap_project(&result, velocity, solids, tolerance, pressing)) return bind_return(L, result.blew_up, 0);
  lua_pushinteger(L, result.iterations);
  lua_pushnumber(L, result.residual);
  return 5;
}

static int new_stream(lua_State *L) {
  const NeapGrid *grid = bind_grid(L, 1);
  NeapSolver solver = bind_solver(L, 2);
  NeapStream **stream = (NeapStream **)bind_push_handle(L, &STREAM);
  *stream = neap_stream_new(grid, solver);
  return bind_return(L, *stream != NULL, 1);
}

static int match_vorticity(lua_State *L) {
  NeapField base = bind_field(L, 1), vorticity = bind_field(L, 2);
  const NeapStream *stream = *(NeapStream **)bind_handle(L, 3, &STREAM);
  double tolerance = bind_number(L, 4, "match_vorticity: the tolerance");
  int iterations = 0;
  bind_return(L, neap_match_vorticity(bind_push_tensor(L), &iterations, base, vorticity, stream, tolerance),
              0);
  lua_pushinteger(L, iterations);
  return 2;
}

static int stretch(lua_State *L) {
  NeapField base = bind_field(L, 1), carried = bind_field(L, 2), velocity = bind_field(L, 3);
  double dt = bind_number(L, 4, "stretch: the time step");
  return bind_return(L, neap_stretch(bind_push_tensor(L), base, carried, velocity, dt), 1);
}

static int confinement(lua_State *L) {
  NeapField vorticity = bind_field(L, 1);
  double strength = bind_number(L, 2, "confinement: the strength");
  return bind_return(L, neap_confinement(bind_push_tensor(L), vorticity, strength), 1);
}

static int march(lua_State *L) {
  NeapField map = lua_isnil(L, 1) ? (NeapField){0} : bind_field(L, 1), velocity = bind_field(L, 2);
  double dt = bind_number(L, 3, "march: the time step");
  return bind_return(L, neap_march(bind_push_tensor(L), map, velocity, dt), 1);
}

static int compose(lua_State *L) {
  NeapField first = bind_field(L, 1), second = bind_field(L, 2);
  return bind_return(L, neap_compose(bind_push_tensor(L), first, second), 1);
}

static int pull(lua_State *L) {
  NeapField origin = bind_field(L, 1), map = bind_field(L, 2);
  return bind_return(L, neap_pull(bind_push_tensor(L), origin, map), 1);
}

static int limit(lua_State *L) {
  NeapField field = bind_field(L, 1), bounds = bind_field(L, 2);
  return bind_return(L, neap_limit(bind_push_tensor(L), field, bounds), 1);
}

static int fill_undershoots(lua_State *L) {
  NeapField vorticity = bind_field(L, 1);
  double allowed = bind_number(L, 2, "fill_undershoots: the depth allowed");
  return bind_return(L, neap_fill_undershoots(bind_push_tensor(L), vorticity, allowed), 1);
}

static int resample(lua_State *L) {
  NeapField field = bind_field(L, 1);
  const NeapGrid *grid = bind_grid(L, 2);
  return bind_return(L, neap_resample(bind_push_tensor(L), field, grid), 1);
}

static int sample(lua_State *L) {
  NeapField field = bind_field(L, 1);
  const NeapTensor *points = bind_tensor(L, 2, "sample: the points");
  return bind_return(L, neap_sample(bind_push_tensor(L), field, points), 1);
}

int bind_open_grid(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"add_buoyancy", add_buoyancy},
                                       {"add_gradient", add_gradient},
                                       {"advect", advect},
                                       {"compose", compose},
                                       {"confinement", confinement},
                                       {"convect", convect},
                                       {"curl", curl},
                                       {"diffuse", diffuse},
                                       {"divergence", divergence},
                                       {"emit", emit},
                                       {"fill_undershoots", fill_undershoots},
                                       {"impose", impose},
                                       {"limit", limit},
                                       {"march", march},
                                       {"match_vorticity", match_vorticity},
                                       {"new_stream", new_stream},
                                       {"project", project},
                                       {"pull", pull},
                                       {"resample", resample},
                                       {"sample", sample},
                                       {"stretch", stretch},
                                       {0}};
  return bind_module(L, FUNCTIONS);
}
