// Sets up Lua, and hands the command line to neap/cli.lua.
#include <lauxlib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/error.h"
#include "core/isa.h"
#include "core/threads.h"
#include "host/host.h"
#include "host/interrupt.h"

enum { EXIT_WRONG_CALL = 2 };

typedef struct {
  int count;
  char **words;
  int status;
} Call;

static int run(lua_State *L) {
  Call *call = lua_touserdata(L, 1);
  host_open_libraries(L);
  host_catch_interrupts(L);
  host_require(L, "neap.cli");
  lua_getfield(L, -1, "main");
  lua_createtable(L, call->count, 1);
  for (int i = 0; i < call->count; i++) {
    lua_pushstring(L, call->words[i]);
    lua_rawseti(L, -2, i);
  }
  lua_call(L, 1, 1);
  call->status = (int)lua_tointeger(L, -1);
  return 0;
}

static void prepare_for_children(void) {
  // A launcher may have left this ignored, and then no child's status could be read.
  signal(SIGCHLD, SIG_DFL);
  // OpenMP has read these. The trials of a sweep would each bind themselves to the same first core.
  unsetenv("OMP_PROC_BIND");
  unsetenv("OMP_PLACES");
  unsetenv("GOMP_CPU_AFFINITY");
}

int main(int count, char **words) {
  const char *isa = getenv("NEAP_ISA");
  if (isa && *isa && !neap_choose_isa(isa)) {
    fprintf(stderr, "neap: NEAP_ISA: %s\n", neap_error());
    return EXIT_WRONG_CALL;
  }
  neap_set_threads(neap_threads());
  prepare_for_children();
  lua_State *L = luaL_newstate();
  if (!L) {
    fputs("neap: there is not enough memory to start\n", stderr);
    return EXIT_FAILURE;
  }
  Call call = {count, words, EXIT_FAILURE};
  if (lua_cpcall(L, run, &call) != 0)
    fprintf(stderr, "neap: %s\n", lua_isstring(L, -1) ? lua_tostring(L, -1) : "an error without a message");
  host_defer_interrupts(true); // no hook may be set on a state that is closing
  host_clear_interrupt();
  lua_close(L);
  return call.status;
}
