// OpenCL devices. A binding that computes on one gets it from neap_gpu().
#include "gpu/gpu.h"
#include "bind/bind.h"
#include "bind/modules.h"
#include "core/error.h"

static void set_text(lua_State *L, const char *name, const char *text) {
  lua_pushstring(L, text);
  lua_setfield(L, -2, name);
}

static void set_number(lua_State *L, const char *name, size_t number) {
  lua_pushnumber(L, (double)number);
  lua_setfield(L, -2, name);
}

static int push_problem(lua_State *L) {
  lua_pushnil(L);
  lua_pushstring(L, neap_error());
  return 2;
}

static int devices(lua_State *L) {
  NeapGpuDevice found[NEAP_GPU_MAX_DEVICES];
  int count, chosen;
  if (!neap_gpu_devices(found, &count, &chosen)) return push_problem(L);
  lua_newtable(L);
  for (int i = 0; i < count; i++) {
    lua_newtable(L);
    set_text(L, "name", found[i].name);
    set_text(L, "platform", found[i].platform);
    set_text(L, "kind", found[i].kind);
    set_number(L, "memory", found[i].memory);
    set_number(L, "units", found[i].units);
    lua_pushboolean(L, i == chosen);
    lua_setfield(L, -2, "is_chosen");
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static int open_best(lua_State *L) {
  const NeapGpu *gpu = neap_gpu();
  if (!gpu) return push_problem(L);
  lua_pushstring(L, neap_gpu_name(gpu));
  return 1;
}

static int use(lua_State *L) {
  NeapGpuUse counts = neap_gpu_use();
  lua_newtable(L);
  set_number(L, "written", counts.written);
  set_number(L, "read", counts.read);
  set_number(L, "held", counts.held);
  set_number(L, "launches", counts.launches);
  return 1;
}

int bind_open_gpu(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"devices", devices}, {"open", open_best}, {"use", use}, {0}});
}
