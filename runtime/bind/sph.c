// The solver of neap.sph.
#include "bind/modules.h"
#include "bind/particles.h"
#include "bind/swarm.h"
#include "sph/sleep.h"

typedef struct {
  NeapSphSetting setting;
  NeapSph *sph;
} Solver;

static const BindClass SOLVER;

static NeapSph *sph_at(lua_State *L) {
  return ((Solver *)bind_handle(L, 1, &SOLVER))->sph;
}

static int new_solver(lua_State *L) {
  bind_table(L, 1, "the setting");
  NeapSphSetting setting = {.spacing = bind_number_entry(L, 1, "spacing"),
                            .density = bind_number_entry(L, 1, "density"),
                            .viscosity = bind_number_entry(L, 1, "viscosity"),
                            .tension = bind_number_entry(L, 1, "tension"),
                            .damping = bind_number_entry(L, 1, "damping"),
                            .cfl = bind_number_entry(L, 1, "cfl"),
                            .tolerance = bind_number_entry(L, 1, "tolerance"),
                            .lightness = bind_number_entry(L, 1, "lightness"),
                            .is_weak = bind_flag_entry(L, 1, "is_weak"),
                            .is_regional = bind_flag_entry(L, 1, "is_regional"),
                            .sleeps = bind_flag_entry(L, 1, "sleeps")};
  bool on_device = bind_flag_entry(L, 1, "on_device");
  lua_settop(L, 1);
  lua_getfield(L, 1, "size");
  lua_getfield(L, 1, "gravity");
  setting.dim = (int)bind_list(L, 2, "the size");
  bind_triple(setting.size, L, 2, "the size");
  bind_triple(setting.gravity, L, 3, "the gravity");
  bind_collect_storage(L);
  Solver *solver = bind_push_handle(L, &SOLVER);
  NeapGpu *gpu = on_device ? neap_gpu() : NULL;
  *solver = (Solver){setting, on_device && !gpu ? NULL : neap_sph_new(&setting, gpu)};
  return bind_return(L, solver->sph != NULL, 1);
}

static int solver_load(lua_State *L) {
  bind_load_swarm(L, 2, neap_sph_swarm(sph_at(L)));
  NeapSphPace pace = {.sound_speed = bind_number(L, 3, "the speed of sound")};
  const NeapTensor *kept = bind_test_tensor(L, 4);
  if (kept && neap_count(kept) == 3)
    pace.effort = neap_get(kept, 0), pace.load = neap_get(kept, 1), pace.strain = neap_get(kept, 2);
  neap_sph_begin(sph_at(L), pace);
  return 0;
}

static int solver_settle(lua_State *L) {
  return bind_return(L, neap_sph_settle(sph_at(L), bind_obstacles(L, 2), lua_toboolean(L, 3)), 0);
}

static int solver_limit(lua_State *L) {
  double dt = 0;
  bind_return(L, neap_sph_limit(&dt, sph_at(L), bind_number(L, 2, "the speed")), 0);
  lua_pushnumber(L, dt);
  lua_pushnumber(L, neap_sph_report(sph_at(L))->signal);
  return 2;
}

static int solver_advance(lua_State *L) {
  enum { OBSTACLES = 2, DT, GAIN, MOBILITY };
  NeapSph *sph = sph_at(L);
  const NeapObstacles *obstacles = bind_obstacles(L, OBSTACLES);
  double dt = bind_number(L, DT, "dt");
  NeapSphBodies bodies = {0};
  if (!lua_isnoneornil(L, GAIN)) {
    const NeapTensor *gain = bind_tensor(L, GAIN, "the gain"),
                     *mobility = bind_tensor(L, MOBILITY, "the mobility");
    int64_t count = neap_count(gain);
    if (gain->type != NEAP_FLOAT32 || mobility->type != NEAP_FLOAT32 || count % 6 ||
        neap_count(mobility) != count * count)
      bind_mismatch(L, MOBILITY, "the mobility", "a square of six numbers for each body");
    bodies = (NeapSphBodies){(int)(count / 6), gain->floats, mobility->floats, NULL};
  }
  NeapTensor *impulse = bind_push_tensor(L);
  bind_return(L, neap_zeros(impulse, NEAP_SHAPE(obstacles->count, 6)), 0);
  bodies.impulse = impulse->floats;
  bind_return(L, neap_sph_advance(sph, obstacles, dt, &bodies), 0);
  lua_pushboolean(L, neap_sph_report(sph)->is_whole);
  return 2;
}

static int solver_finish(lua_State *L) {
  NeapSph *sph = sph_at(L);
  bind_return(L, neap_sph_finish(sph, bind_obstacles(L, 2)), 0);
  bind_push_swarm(L, neap_sph_swarm(sph));
  const NeapSphReport *report = neap_sph_report(sph);
  float pace[3] = {(float)report->pace.effort, (float)report->pace.load, (float)report->pace.strain};
  lua_pushinteger(L, report->iterations);
  lua_pushnumber(L, report->compression);
  return bind_return(L, neap_from_floats(bind_push_tensor(L), NEAP_SHAPE(3), pace), 5);
}

static int solver_wake(lua_State *L) {
  const Solver *solver = bind_handle(L, 1, &SOLVER);
  const NeapTensor *position = bind_tensor(L, 2, "the position"), *calm = bind_tensor(L, 3, "the calm");
  const NeapTensor *stirring = bind_tensor(L, 4, "the boxes");
  NeapTensor *rows = bind_push_tensor(L), *sleep = bind_push_tensor(L);
  return bind_return(L, neap_sph_wake(rows, sleep, &solver->setting, position, calm, stirring), 2);
}

static void destroy(void *solver) {
  neap_sph_free(((Solver *)solver)->sph);
}

static const luaL_Reg METHODS[] = {{"load", solver_load},
                                   {"settle", solver_settle},
                                   {"limit", solver_limit},
                                   {"advance", solver_advance},
                                   {"finish", solver_finish},
                                   {"wake", solver_wake},
                                   {0}};
static const BindClass SOLVER = {"SPH solver", sizeof(Solver), METHODS, destroy};

int bind_open_sph(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"new", new_solver}, {0}});
}
