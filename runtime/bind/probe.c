// The trap for NaN, and the profile's sections.
#include "core/probe.h"

#include <stdio.h>
#include <string.h>

#include "bind/bind.h"
#include "bind/modules.h"

// Called inside an operation, so it only reads the stack: it runs no Lua and cannot raise.
static void locate(void *context, char *place, size_t size) {
  lua_Debug frame;
  for (int level = 0; lua_getstack(context, level, &frame) && lua_getinfo(context, "Sl", &frame); level++)
    if (frame.currentline > 0 && strncmp(frame.source, "=[neap]", strlen("=[neap]")) != 0) {
      snprintf(place, size, "%s:%d", frame.short_src, frame.currentline);
      return;
    }
}

static int probe_trap(lua_State *L) {
  neap_trap_nonfinite(lua_toboolean(L, 1) ? locate : NULL, L);
  // A coroutine must outlive the trap that reads its stack.
  lua_pushthread(L);
  lua_setfield(L, LUA_REGISTRYINDEX, "neap.trapping_thread");
  return 0;
}

static int probe_profile(lua_State *L) {
  neap_profile(lua_toboolean(L, 1));
  return 0;
}

static int probe_enter(lua_State *L) {
  lua_pushinteger(L, neap_enter_section(bind_string(L, 1, "a section's name")));
  return 1;
}

static int probe_leave(lua_State *L) {
  neap_leave_section((int)bind_integer(L, 1, "a section"));
  return 0;
}

static int probe_call(lua_State *L) {
  int outer = neap_enter_section(bind_string(L, 1, "a section's name"));
  int status = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 0);
  neap_leave_section(outer);
  return status == 0 ? lua_gettop(L) - 1 : lua_error(L);
}

static int probe_sections(lua_State *L) {
  lua_newtable(L);
  for (int i = 0; neap_section(i); i++) {
    const NeapSection *section = neap_section(i);
    const char *names[] = {"parent", "calls", "forward", "backward", "handed", "peak"};
    double figures[] = {section->parent + 1,       (double)section->calls,  section->forward_seconds,
                        section->backward_seconds, (double)section->handed, (double)section->peak};
    lua_newtable(L);
    for (size_t k = 0; k < sizeof figures / sizeof *figures; k++) {
      lua_pushnumber(L, figures[k]);
      lua_setfield(L, -2, names[k]);
    }
    lua_pushstring(L, section->name);
    lua_setfield(L, -2, "name");
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

int bind_open_probe(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"trap", probe_trap},
                                     {"profile", probe_profile},
                                     {"enter", probe_enter},
                                     {"leave", probe_leave},
                                     {"call", probe_call},
                                     {"sections", probe_sections},
                                     {0}});
}
