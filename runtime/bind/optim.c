// The updates behind the optimizers.
#include "bind/bind.h"
#include "bind/modules.h"
#include "optim/update.h"

static double setting(lua_State *L, const char *name) {
  lua_getfield(L, 1, name);
  double value = lua_isnil(L, -1) ? 0 : bind_number(L, -1, name);
  lua_pop(L, 1);
  return value;
}

static NeapUpdate read_update(lua_State *L) {
  bind_table(L, 1, "an optimizer's settings");
  return (NeapUpdate){.rate = setting(L, "rate"),
                      .gradient_scale = setting(L, "gradient_scale"),
                      .weight_decay = setting(L, "weight_decay"),
                      .momentum = setting(L, "momentum"),
                      .second_momentum = setting(L, "second_momentum"),
                      .epsilon = setting(L, "epsilon"),
                      .shrink = setting(L, "shrink"),
                      .step = (int64_t)setting(L, "step")};
}

static int sgd(lua_State *L) {
  NeapUpdate update = read_update(L);
  NeapTensor *parameter = bind_writable_tensor(L, 2, "sgd: a parameter");
  NeapTensor *velocity = bind_writable_tensor(L, 4, "sgd: a velocity");
  return bind_return(L, neap_sgd_update(parameter, velocity, bind_tensor(L, 3, "sgd: a gradient"), update),
                     0);
}

static int adam(lua_State *L) {
  NeapUpdate update = read_update(L);
  NeapTensor *parameter = bind_writable_tensor(L, 2, "adam: a parameter");
  NeapTensor *mean = bind_writable_tensor(L, 4, "adam: a mean"),
             *square = bind_writable_tensor(L, 5, "adam: a square");
  return bind_return(
      L, neap_adam_update(parameter, mean, square, bind_tensor(L, 3, "adam: a gradient"), update), 0);
}

int bind_open_optim(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"sgd", sgd}, {"adam", adam}, {0}});
}
