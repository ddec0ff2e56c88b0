// Fused rollouts of small networks.
#include "bind/bind.h"
#include "bind/modules.h"
#include "fused/rollout.h"

enum { PLAN = 1, START, INPUTS, LAST };

// The plan keeps the tensor alive.
static const NeapTensor *pop_tensor(lua_State *L, const char *what) {
  const NeapTensor *tensor = lua_toboolean(L, -1) ? bind_tensor(L, -1, what) : NULL;
  lua_pop(L, 1);
  return tensor;
}

static void read_plan(lua_State *L, const NeapTensor **tensors) {
  static const char *const NAMES[NEAP_FUSED_WEIGHTS] = {
      [NEAP_FUSED_READING] = "reading", [NEAP_FUSED_WRITING] = "writing", [NEAP_FUSED_SOURCES] = "sources",
      [NEAP_FUSED_TARGETS] = "targets", [NEAP_FUSED_ANGLES] = "angles",   [NEAP_FUSED_CENTRED] = "centred",
      [NEAP_FUSED_PAIRS] = "pairs",     [NEAP_FUSED_HEADING] = "heading"};
  bind_table(L, PLAN, "rollout: the plan");
  lua_settop(L, LAST);
  tensors[NEAP_FUSED_START] = bind_tensor(L, START, "rollout: the states");
  tensors[NEAP_FUSED_INPUTS] = bind_tensor(L, INPUTS, "rollout: the inputs");
  for (int i = NEAP_FUSED_READING; i < NEAP_FUSED_WEIGHTS; i++) {
    lua_getfield(L, PLAN, NAMES[i]);
    tensors[i] = pop_tensor(L, NAMES[i]);
  }
}

static int rollout(lua_State *L) {
  static const char *const ACTIVATIONS[] = {
      [NEAP_FUSED_TANH] = "tanh", [NEAP_FUSED_SILU] = "silu", [NEAP_FUSED_SMOOTHSTEP] = "smoothstep", NULL};
  const NeapTensor *tensors[NEAP_FUSED_MAX_TENSORS] = {0};
  read_plan(L, tensors);
  tensors[NEAP_FUSED_MASKS] = bind_test_tensor(L, LAST);
  lua_getfield(L, PLAN, "activation");
  lua_getfield(L, PLAN, "depth");
  lua_getfield(L, PLAN, "weights");
  lua_getfield(L, PLAN, "is_reduced");
  bind_table(L, LAST + 3, "rollout: the weights");
  int64_t depth = bind_integer(L, LAST + 2, "rollout: the depth"), count = (int64_t)lua_objlen(L, LAST + 3);
  if (depth < 1 || depth > NEAP_FUSED_MAX_DEPTH || count > NEAP_FUSED_MAX_PARTS * (2 * depth + 1))
    bind_raise(L, "rollout: takes 1 to %d networks of 1 to %d layers", NEAP_FUSED_MAX_PARTS,
               NEAP_FUSED_MAX_DEPTH);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, LAST + 3, i + 1);
    tensors[NEAP_FUSED_WEIGHTS + i] = pop_tensor(L, "rollout: a weight");
  }
  NeapFusedForm form = {(int)(count / (2 * depth + 1)), (int)depth,
                        (NeapFusedActivation)luaL_checkoption(L, LAST + 1, NULL, ACTIVATIONS),
                        lua_toboolean(L, LAST + 4)};
  int stray = -1;
  bool ok = neap_fused_rollout(bind_push_tensor(L), &stray, form, tensors);
  stray < 0 ? lua_pushnil(L) : lua_pushinteger(L, stray + 1);
  return bind_return(L, ok, 2);
}

static int localise(lua_State *L) {
  const NeapTensor *tensors[NEAP_FUSED_WEIGHTS] = {0};
  read_plan(L, tensors);
  const NeapTensor *next = bind_tensor(L, LAST, "localise: the next states");
  NeapTensor *local = bind_push_tensor(L), *change = bind_push_tensor(L);
  return bind_return(L, neap_fused_localise(local, change, next, tensors), 2);
}

int bind_open_fused(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"localise", localise}, {"rollout", rollout}, {0}});
}
