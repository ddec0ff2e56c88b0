#include "host/host.h"

#include <time.h>

#include "bind/bind.h"
#include "core/isa.h"
#include "core/threads.h"
#include "host/interrupt.h"
#include "host/library.h"

static int threads(lua_State *L) {
  if (!lua_isnoneornil(L, 1)) {
    int64_t count = bind_integer(L, 1, "neap.threads: the count");
    if (count < 1 || count > NEAP_MAX_THREADS)
      bind_raise(L, "neap.threads: the count must be from 1 to %d", NEAP_MAX_THREADS);
    neap_set_threads((int)count);
  }
  lua_pushinteger(L, neap_threads());
  return 1;
}

static int monotonic_clock(lua_State *L) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  lua_pushnumber(L, (double)now.tv_sec + 1e-9 * (double)now.tv_nsec);
  return 1;
}

static int defer_interrupts(lua_State *L) {
  lua_pushboolean(L, host_defer_interrupts(lua_toboolean(L, 1)));
  return 1;
}

static int interrupted(lua_State *L) {
  lua_pushboolean(L, host_interrupted());
  return 1;
}

static int clear_interrupt(lua_State *L) {
  (void)L;
  host_clear_interrupt();
  return 0;
}

int host_open(lua_State *L) {
  bind_module(L, (luaL_Reg[]){{"threads", threads},
                              {"clock", monotonic_clock},
                              {"defer_interrupts", defer_interrupts},
                              {"interrupted", interrupted},
                              {"clear_interrupt", clear_interrupt},
                              {0}});
  lua_pushstring(L, NEAP_VERSION);
  lua_setfield(L, -2, "version");
  lua_pushstring(L, neap_isa_name(neap_isa()));
  lua_setfield(L, -2, "isa");
  host_push_bundled(L);
  lua_setfield(L, -2, "bundled");
  return 1;
}
