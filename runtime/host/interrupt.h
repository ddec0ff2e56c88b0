// Ctrl-C. The first raises the Lua error "interrupted" and cancels long C loops, unless it is deferred; a
// second exits, since no hook stops a JIT-compiled loop.
#pragma once

#include <lua.h>
#include <stdbool.h>

void host_catch_interrupts(lua_State *L);

// Returns the previous setting.
bool host_defer_interrupts(bool deferred);

// For a prompt: from now on the error is raised in the user's code again and again, until it is cleared. If
// the program `survives`, a second Ctrl-C does not exit, but raises even where the first was deferred.
void host_insist_on_interrupts(bool survives);

bool host_interrupted(void);
void host_clear_interrupt(void);
