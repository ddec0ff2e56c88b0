#include "host/interrupt.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "core/error.h"

// `timeout` and job runners signal the process and then its group: two signals this close are one request.
enum { ECHO_MS = 100, EXIT_INTERRUPTED = 130 };

static lua_State *state;
static pthread_t lua_thread;
static atomic_bool pending, deferring, insisting, surviving;
static atomic_long first_ms;

// A user's `pcall` may have caught the error. The library is left to clean up.
static void raise_again(lua_State *L, lua_Debug *event) {
  if (!lua_getinfo(L, "S", event) || strncmp(event->source, "=[neap]", strlen("=[neap]")) == 0) return;
  lua_pushliteral(L, "interrupted");
  lua_error(L);
}

static void raise_interruption(lua_State *L, lua_Debug *event) {
  (void)event;
  lua_sethook(L, insisting ? raise_again : NULL, LUA_MASKCOUNT, 1);
  neap_cancel(false);
  lua_pushliteral(L, "interrupted");
  lua_error(L);
}

static void on_signal(int number) {
  if (!pthread_equal(pthread_self(), lua_thread)) {
    pthread_kill(lua_thread, number);
    return;
  }
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  long now_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
  if (atomic_exchange(&pending, true)) {
    if (now_ms - first_ms <= ECHO_MS) return;
    if (!surviving) _exit(EXIT_INTERRUPTED);
  } else {
    first_ms = now_ms;
    if (deferring) return;
  }
  neap_cancel(true);
  lua_sethook(state, raise_interruption, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, 1);
}

// Without SA_RESTART, so that a prompt's read returns.
void host_catch_interrupts(lua_State *L) {
  state = L;
  lua_thread = pthread_self();
  sigaction(SIGINT, &(struct sigaction){.sa_handler = on_signal}, NULL);
}

bool host_defer_interrupts(bool deferred) {
  return atomic_exchange(&deferring, deferred);
}

void host_insist_on_interrupts(bool survives) {
  insisting = true;
  surviving |= survives;
}

bool host_interrupted(void) {
  return pending;
}

void host_clear_interrupt(void) {
  lua_Hook hook = lua_gethook(state);
  if (hook == raise_interruption || hook == raise_again) lua_sethook(state, NULL, 0, 0);
  neap_cancel(false);
  pending = false;
}
