// Recording a Lua function, and differentiating it.
#include "core/tape.h"
#include "bind/modules.h"
#include "bind/tensor.h"
#include "core/memory.h"

enum { WHO = 1, FUNCTION, VARIABLES };

// In the registry: a table for the Lua side of recomputation, which lasts as long as the outermost tape.
static const char NOTES[] = "neap.tape.notes";

// A failure leaves Lua's error on the stack.
static bool replay(void *context, int64_t ticket) {
  lua_State *L = context;
  lua_getfield(L, LUA_REGISTRYINDEX, NOTES);
  lua_getfield(L, -1, "replay");
  lua_insert(L, -2);
  lua_pushinteger(L, ticket);
  return lua_pcall(L, 2, 0, 0) == 0;
}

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
  int top = lua_gettop(L);
  if (neap_tape_can_forget()) neap_tape_set_replayer(replay, L);
  if (!neap_tape_backward(value, gradients)) {
    if (lua_gettop(L) > top) return lua_error(L);
    bind_raise(L, "%s: %s", who, neap_error());
  }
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
  bool is_outermost = neap_tape_can_forget();
  int status = lua_pcall(L, VARIABLES, 2, 0);
  neap_tape_end();
  if (is_outermost) {
    lua_pushnil(L);
    lua_setfield(L, LUA_REGISTRYINDEX, NOTES);
  }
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

static int notes(lua_State *L) {
  if (!neap_tape_can_forget()) return 0;
  lua_getfield(L, LUA_REGISTRYINDEX, NOTES);
  if (lua_isnil(L, -1)) {
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_setfield(L, LUA_REGISTRYINDEX, NOTES);
  }
  lua_pushnumber(L, (double)neap_memory_use().handed);
  return 2;
}

static int mark(lua_State *L) {
  (void)L;
  neap_tape_mark();
  return 0;
}

// The tensors in the list at index 1.
static const NeapTensor **read_results(lua_State *L, int *count) {
  *count = (int)bind_list(L, 1, "a step's tensors");
  const NeapTensor **results = (const NeapTensor **)lua_newuserdata(L, (size_t)*count * sizeof(void *));
  for (int i = 0; i < *count; i++) {
    lua_rawgeti(L, 1, i + 1);
    results[i] = bind_tensor(L, -1, "a step's result");
    lua_pop(L, 1);
  }
  return results;
}

static int forget(lua_State *L) {
  int count;
  const NeapTensor **results = read_results(L, &count);
  int64_t ticket = neap_tape_forget(results, count);
  lua_pushinteger(L, ticket);
  return bind_return(L, ticket > 0, 1);
}

static int restore(lua_State *L) {
  int count;
  int64_t ticket = bind_integer(L, 2, "the ticket");
  const NeapTensor **results = read_results(L, &count);
  return bind_return(L, neap_tape_restore(ticket, results, count), 0);
}

int bind_open_tape(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"differentiate", differentiate},
                                     {"is_tracked", is_tracked},
                                     {"is_recording", is_recording},
                                     {"notes", notes},
                                     {"mark", mark},
                                     {"forget", forget},
                                     {"restore", restore},
                                     {0}});
}
