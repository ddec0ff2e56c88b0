#include "host/host.h"

#include <dlfcn.h>
#include <errno.h>
#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "bind/bind.h"
#include "bind/modules.h"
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

static int insist_on_interrupts(lua_State *L) {
  host_insist_on_interrupts(lua_toboolean(L, 1));
  return 0;
}

static int sources(lua_State *L) {
  host_push_files(L, true);
  return 1;
}

// The program's RPATH leads to its parts, in the build's folder or where it is installed.
static int extension(lua_State *L) {
  const char *name = bind_string(L, 1, "the extension's name");
  void *library = dlopen(lua_pushfstring(L, "libneap_%s.so", name), RTLD_NOW);
  lua_CFunction open =
      library ? (lua_CFunction)dlsym(library, lua_pushfstring(L, "host_open_%s", name)) : NULL;
  if (!open) bind_raise(L, "%s", dlerror());
  return open(L);
}

static int sleep_for(lua_State *L) {
  double seconds = bind_number(L, 1, "the seconds");
  nanosleep(&(struct timespec){(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)}, NULL);
  return 0;
}

static int fork_child(lua_State *L) {
  fflush(NULL);
  pid_t child = fork();
  if (child < 0) bind_raise(L, "cannot start a process: %s", strerror(errno));
  if (child == 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
  lua_pushinteger(L, child);
  return child != 0;
}

static int reap(lua_State *L) {
  pid_t child = (pid_t)bind_integer(L, 1, "the child");
  bool has_ended = waitpid(child, NULL, WNOHANG) != 0;
  if (!has_ended && lua_toboolean(L, 2)) {
    kill(child, SIGKILL);
    has_ended = TEMP_FAILURE_RETRY(waitpid(child, NULL, 0)) != 0;
  }
  lua_pushboolean(L, has_ended);
  return 1;
}

static int host_open(lua_State *L) {
  bind_module(L, (luaL_Reg[]){{"threads", threads},
                              {"clock", monotonic_clock},
                              {"defer_interrupts", defer_interrupts},
                              {"interrupted", interrupted},
                              {"clear_interrupt", clear_interrupt},
                              {"insist_on_interrupts", insist_on_interrupts},
                              {"sources", sources},
                              {"extension", extension},
                              {"sleep", sleep_for},
                              {"fork", fork_child},
                              {"reap", reap},
                              {0}});
  lua_pushstring(L, NEAP_VERSION);
  lua_setfield(L, -2, "version");
  lua_pushstring(L, neap_isa_name(neap_isa()));
  lua_setfield(L, -2, "isa");
  host_push_files(L, false);
  lua_setfield(L, -2, "bundled");
  return 1;
}

void host_require(lua_State *L, const char *module) {
  lua_getglobal(L, "require");
  lua_pushstring(L, module);
  lua_call(L, 1, 1);
}

void host_open_libraries(lua_State *L) {
  luaL_openlibs(L);
  bind_preload(L);
  host_preload_library(L);
  luaL_findtable(L, LUA_GLOBALSINDEX, "package.preload", 0);
  lua_pushcfunction(L, host_open);
  lua_setfield(L, -2, "neap.native.host");
  host_require(L, "neap.prelude");
  lua_pop(L, 2);
}
