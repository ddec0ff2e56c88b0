// Tanks, and the flows in them.
#include "bind/field.h"
#include "bind/geometry.h"
#include "bind/modules.h"
#include "bind/particles.h"
#include "liquid/contour.h"
#include "liquid/features.h"
#include "liquid/secondary.h"

static const BindClass TANK, FLOW;

static int new_tank(lua_State *L) {
  enum { DOMAIN = 1, PER_AXIS, UP, NOW, AFTER, INTERVAL };
  int64_t up = bind_integer(L, UP, "the axis that points up");
  NeapTank settings = {.grid = *bind_grid(L, DOMAIN),
                       .per_axis = (int)bind_integer(L, PER_AXIS, "the particles along an axis"),
                       .up = up ? (int)(up < 0 ? -up : up) - 1 : 0,
                       .up_sign = (up > 0) - (up < 0),
                       .interval = luaL_optnumber(L, INTERVAL, 1)};
  const NeapGeometry *now = lua_isnoneornil(L, NOW) ? NULL : bind_geometry(L, NOW);
  const NeapGeometry *after = lua_isnoneornil(L, AFTER) ? NULL : bind_geometry(L, AFTER);
  bind_collect_storage(L);
  NeapTank *tank = bind_push_handle(L, &TANK);
  *tank = settings;
  bind_return(L, neap_tank_init(tank, now, after), 0);
  lua_pushnumber(L, tank->fastest);
  return 2;
}

static int tank_collide(lua_State *L) {
  const NeapTank *tank = bind_handle(L, 1, &TANK);
  NeapTensor *position = bind_writable_column(L, 2, "position"),
             *velocity = bind_writable_column(L, 2, "velocity");
  return bind_return(
      L, neap_tank_collide(tank, position, velocity, bind_tensor(L, 3, "the earlier position")), 0);
}

static int tank_cover(lua_State *L) {
  const NeapTank *tank = bind_handle(L, 1, &TANK);
  return bind_return(L, neap_tank_cover(bind_push_tensor(L), tank), 1);
}

static NeapParticles particles_at(lua_State *L, int set) {
  return (NeapParticles){bind_column(L, set, "position", false), bind_column(L, set, "velocity", false),
                         bind_column(L, set, "_affine", true)};
}

static int tank_flow(lua_State *L) {
  const NeapTank *tank = bind_handle(L, 1, &TANK);
  const NeapCellList *list = bind_cell_list(L, 2);
  NeapParticles particles = particles_at(L, 3);
  double share = bind_number(L, 4, "a particle's share of a cell");
  bind_collect_storage(L);
  NeapFlow *flow = bind_push_handle(L, &FLOW);
  // The flow's environment keeps its tank alive.
  lua_createtable(L, 1, 0);
  lua_pushvalue(L, 1);
  lua_rawseti(L, -2, 1);
  lua_setfenv(L, -2);
  return bind_return(L, neap_flow_init(flow, tank, list, particles, share), 1);
}

static int flow_speeds(lua_State *L) {
  const NeapFlow *flow = bind_handle(L, 1, &FLOW);
  lua_pushnumber(L, flow->speed);
  lua_pushnumber(L, flow->particle_speed);
  return 2;
}

static int flow_accelerate(lua_State *L) {
  double gravity[3];
  bind_triple(gravity, L, 2, "the gravity");
  neap_flow_accelerate(bind_handle(L, 1, &FLOW), gravity, bind_number(L, 3, "the tension"),
                       bind_number(L, 4, "dt"));
  return 0;
}

static int flow_admit(lua_State *L) {
  double velocity[3];
  bind_triple(velocity, L, 3, "the velocity");
  return bind_return(L, neap_flow_admit(bind_handle(L, 1, &FLOW), bind_geometry(L, 2), velocity), 0);
}

static int flow_project(lua_State *L) {
  int iterations;
  double residual;
  bool ok =
      neap_flow_project(bind_handle(L, 1, &FLOW), bind_number(L, 2, "the tolerance"), &iterations, &residual);
  lua_pushinteger(L, iterations);
  lua_pushnumber(L, residual);
  return bind_return(L, ok, 2);
}

static int flow_correct(lua_State *L) {
  return bind_return(L, neap_flow_correct(bind_handle(L, 1, &FLOW), bind_number(L, 2, "the gain")), 0);
}

static int flow_carry(lua_State *L) {
  NeapFlow *flow = bind_handle(L, 1, &FLOW);
  NeapParticles particles = particles_at(L, 2);
  NeapCarrying carrying = {.flip = bind_number(L, 4, "the blend"), .dt = bind_number(L, 5, "dt")};
  bind_triple(carrying.gravity, L, 3, "the gravity");
  NeapTensor *out[3] = {0};
  int count = particles.affine ? 3 : 2;
  for (int i = 0; i < count; i++) out[i] = bind_push_tensor(L);
  return bind_return(L, neap_flow_carry(out, flow, particles, carrying), count);
}

static int flow_volume(lua_State *L) {
  lua_pushnumber(L, neap_flow_volume(bind_handle(L, 1, &FLOW)));
  return 1;
}

static int flow_level_set(lua_State *L) {
  const NeapFlow *flow = bind_handle(L, 1, &FLOW);
  return bind_return(L, neap_flow_level_set(bind_push_tensor(L), flow), 1);
}

static int flow_velocity(lua_State *L) {
  const NeapFlow *flow = bind_handle(L, 1, &FLOW);
  return bind_return(L, neap_flow_velocity(bind_push_tensor(L), flow), 1);
}

static int flow_flying(lua_State *L) {
  const NeapFlow *flow = bind_handle(L, 1, &FLOW);
  const NeapTensor *position = bind_tensor(L, 2, "the position");
  return bind_return(L, neap_flow_flying(bind_push_tensor(L), flow, position), 1);
}

static int flow_survey(lua_State *L) {
  enum { SET = 2, CHANCE, KEY, CURVATURE };
  const NeapFlow *flow = bind_handle(L, 1, &FLOW);
  NeapSurvey survey = {bind_column(L, SET, "position", false), bind_column(L, SET, "id", false),
                       bind_number(L, CHANCE, "the chance"), (uint64_t)bind_integer(L, KEY, "the key")};
  int count = lua_toboolean(L, CURVATURE) ? 4 : 3;
  NeapTensor *out[4] = {0};
  for (int i = 0; i < count; i++) out[i] = bind_push_tensor(L);
  return bind_return(L, neap_flow_survey((NeapFindings){out[0], out[1], out[2], out[3]}, flow, survey),
                     count);
}

static NeapSecondary secondary_at(lua_State *L, int set) {
  return (NeapSecondary){bind_writable_column(L, set, "position"), bind_writable_column(L, set, "velocity"),
                         bind_writable_column(L, set, "radius"), bind_writable_column(L, set, "life"),
                         bind_writable_column(L, set, "kind")};
}

static int flow_drift(lua_State *L) {
  const NeapFlow *flow = bind_handle(L, 1, &FLOW);
  double gravity[3], dt = bind_number(L, 4, "dt");
  bind_triple(gravity, L, 3, "the gravity");
  return bind_return(L, neap_flow_drift(secondary_at(L, 2), flow, gravity, dt), 0);
}

static int flow_close(lua_State *L) {
  bind_close_handle(L, 1, &FLOW);
  return 0;
}

static int merge_spray(lua_State *L) {
  return bind_return(L, neap_merge_spray(secondary_at(L, 1), bind_cell_list(L, 2)), 0);
}

static int contour(lua_State *L) {
  const NeapTensor *level_set = bind_tensor(L, 1, "the level set");
  double dx = bind_number(L, 2, "the size of a cell");
  NeapTensor *vertices = bind_push_tensor(L), *triangles = bind_push_tensor(L);
  return bind_return(L, neap_contour(vertices, triangles, level_set, dx), 2);
}

static int droplets(lua_State *L) {
  const NeapTensor *level_set = bind_tensor(L, 1, "the level set"),
                   *position = bind_tensor(L, 3, "the position");
  double dx = bind_number(L, 2, "the size of a cell");
  return bind_return(L, neap_find_droplets(bind_push_tensor(L), level_set, dx, position), 1);
}

static void destroy_tank(void *tank) {
  neap_tank_release(tank);
}

static void destroy_flow(void *flow) {
  neap_flow_release(flow);
}

static const luaL_Reg TANK_METHODS[] = {
    {"collide", tank_collide}, {"cover", tank_cover}, {"flow", tank_flow}, {0}};
static const luaL_Reg FLOW_METHODS[] = {{"speeds", flow_speeds},     {"accelerate", flow_accelerate},
                                        {"admit", flow_admit},       {"project", flow_project},
                                        {"correct", flow_correct},   {"carry", flow_carry},
                                        {"volume", flow_volume},     {"level_set", flow_level_set},
                                        {"velocity", flow_velocity}, {"flying", flow_flying},
                                        {"survey", flow_survey},     {"drift", flow_drift},
                                        {"close", flow_close},       {0}};
static const BindClass TANK = {"tank", sizeof(NeapTank), TANK_METHODS, destroy_tank};
static const BindClass FLOW = {"flow", sizeof(NeapFlow), FLOW_METHODS, destroy_flow};

int bind_open_liquid(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"tank", new_tank},
                                     {"merge_spray", merge_spray},
                                     {"contour", contour},
                                     {"droplets", droplets},
                                     {0}});
}
