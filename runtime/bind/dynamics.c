// The mechanical models that are integrated in C.
#include "bind/bind.h"
#include "bind/modules.h"
#include "core/simd.h"
#include "dynamics/simulate.h"

static int simulate(lua_State *L) {
  enum { MODEL = 1, PARAMETERS, START, INPUTS, DT, SUBSTEPS, IS_ACTIVE, HAS_FORCES };
  static const char *const MODELS[NEAP_MODEL_COUNT + 1] = {[NEAP_PENDULUM] = "pendulum",
                                                           [NEAP_TRUCK] = "truck",
                                                           [NEAP_LANDER] = "lander",
                                                           [NEAP_DOLPHIN] = "dolphin"};
  NeapSimulation simulation = {
      .model = (NeapModel)luaL_checkoption(L, MODEL, NULL, MODELS),
      .is_active = lua_toboolean(L, IS_ACTIVE),
      .has_forces = lua_toboolean(L, HAS_FORCES),
      .dt = bind_number(L, DT, "simulate: dt"),
      .substeps = (int)neap_max(0, neap_min(bind_integer(L, SUBSTEPS, "simulate: the substeps"), INT32_MAX))};
  const NeapTensor *parameters = bind_tensor(L, PARAMETERS, "simulate: the parameters");
  const NeapTensor *start = bind_tensor(L, START, "simulate: the states");
  const NeapTensor *inputs = bind_tensor(L, INPUTS, "simulate: the inputs");
  return bind_return(L, neap_simulate(bind_push_tensor(L), simulation, parameters, start, inputs), 1);
}

int bind_open_dynamics(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"simulate", simulate}, {0}});
}
