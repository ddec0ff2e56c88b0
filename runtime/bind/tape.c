// Recording a Lua function, and differentiating it.
#include "core/tape.h"
#include "bind/modules.h"
#include "bind/tensor.h"

enum { WHO = 1, FUNCTION, VARIABLES };

// Runs protected, between the tape's beginning and its end.
static int record_and_differentiate(lua_State *L) {
  const char *who = lua_tostring(L, WHO);
  int count = (int)lua_objlen(L, VARIABLES), watched = 0;
  NeapTensor **gradients = lua_newuserdata(L, (size_t)count * sizeof(void *));
  lua_createtable(L, count, 0);
  int results = lua_gettop(L);
  // Entries go last: one follows its root onto the tape, which would otherwise undo its own watching.
  for (int entries = 0; entries < 2; entries++)
    for (int i = 1; i <= count; i++) {
      lua_rawgeti(L, VARIABLES, i);
      if (bind_is_entry(L, -1) == entries) {
        bind_return(L, neap_tape_watch(bind_variable(L, -1, "a variable")), 0);
        gradients[watched++] = bind_push_tensor(L);
        lua_rawseti(L, results, i);
      }
      lua_pop(L, 1);
    }
  lua_pushvalue(L, FUNCTION);
  lua_call(L, 0, 1);
  const NeapTensor *value = bind_test_tensor(L, -1);
  if (!value || neap_count(value) != 1)
    bind_mismatch(L, -2, lua_pushfstring(L, "%s: the function's result", who), "a tensor of one number");
  if (!neap_tape_backward(value, gradients)) bind_raise(L, "%s: %s", who, neap_error());
  NeapTensor *result = bind_push_tensor(L);
  *result = neap_share(value);
  lua_pushvalue(L, results);
  return 2;
}

static int differentiate(lua_State *L) {
  bind_string(L, WHO, "differentiate: the name");
  bind_list(L, VARIABLES, "differentiate: the variables");
  lua_settop(L, VARIABLES);
  lua_pushcfunction(L, record_and_differentiate);
  for (int i = WHO; i <= VARIABLES; i++) lua_pushvalue(L, i);
  bind_return(L, neap_tape_begin(), 0);
  int status = lua_pcall(L, VARIABLES, 2, 0);
  neap_tape_end();
  if (status != 0) return lua_error(L);
  bind_release_temporaries(L);
  return 2;
}

static int is_tracked(lua_State *L) {
  lua_pushboolean(L, neap_is_tracked(bind_test_tensor(L, 1)));
  return 1;
}

static int is_recording(lua_State *L) {
  lua_pushboolean(L, neap_is_recording());
  return 1;
}

int bind_open_tape(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"differentiate", differentiate},
                                     {"is_tracked", is_tracked},
                                     {"is_recording", is_recording},
                                     {0}});
}
