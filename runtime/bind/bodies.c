// Mechanisms, and the dense solve that steps them.
#include "bind/bind.h"
#include "bind/modules.h"
#include "bodies/mechanism.h"
#include "bodies/solve.h"

// The table keeps the tensor alive.
static const NeapTensor *member(lua_State *L, int table, const char *name) {
  lua_getfield(L, table, name);
  const NeapTensor *tensor = bind_tensor(L, -1, name);
  lua_pop(L, 1);
  return tensor;
}

static const NeapTensor *optional(lua_State *L, int index, const char *what) {
  return lua_isnoneornil(L, index) ? NULL : bind_tensor(L, index, what);
}

static int apply(lua_State *L) {
  enum { OPERATION = 1, MODEL, Q, U, DT, DRIVE, NEAR, DISTANCES, SUBSTEPS };
  static const char *const OPERATIONS[NEAP_MECHANISM_OPERATIONS + 1] = {
      [NEAP_MECHANISM_POSES] = "poses",     [NEAP_MECHANISM_JACOBIAN] = "jacobian",
      [NEAP_MECHANISM_PROBES] = "probes",   [NEAP_MECHANISM_SYSTEM] = "system",
      [NEAP_MECHANISM_ADVANCE] = "advance", [NEAP_MECHANISM_STEP] = "step",
      [NEAP_MECHANISM_MOTION] = "motion"};
  NeapMechanismOperation operation = (NeapMechanismOperation)luaL_checkoption(L, OPERATION, NULL, OPERATIONS);
  bind_table(L, MODEL, "the mechanism");
  lua_settop(L, SUBSTEPS);
  lua_getfield(L, MODEL, "dim");
  NeapMechanism mechanism = {.dim = (int)bind_integer(L, -1, "dim"),
                             .topology = member(L, MODEL, "topology"),
                             .pairs = member(L, MODEL, "pairs"),
                             .near = optional(L, NEAR, "the near spheres"),
                             .inputs = {member(L, MODEL, "links"), member(L, MODEL, "spheres"),
                                        member(L, MODEL, "setting"), bind_tensor(L, Q, "the coordinates"),
                                        optional(L, U, "the velocities"), optional(L, DRIVE, "the drive"),
                                        optional(L, DISTANCES, "the distances")},
                             .dt = luaL_optnumber(L, DT, 0),
                             .substeps = (int)luaL_optinteger(L, SUBSTEPS, 1)};
  NeapTensor *results[NEAP_MECHANISM_MAX_RESULTS];
  int count = neap_mechanism_results(operation);
  for (int i = 0; i < count; i++) results[i] = bind_push_tensor(L);
  return bind_return(L, neap_mechanism_apply(results, operation, &mechanism), count);
}

static int solve(lua_State *L) {
  const NeapTensor *matrix = bind_tensor(L, 1, "solve: the matrix");
  const NeapTensor *right = bind_tensor(L, 2, "solve: the right side");
  return bind_return(L, neap_solve(bind_push_tensor(L), matrix, right), 1);
}

int bind_open_bodies(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"apply", apply}, {"solve", solve}, {0}});
}
