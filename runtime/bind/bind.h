// What every binding shares. Bindings check arguments, call a module, and raise its errors; they hold no
// logic of their own. Each file is a Lua module `neap.native.NAME`, listed in modules.h and described for
// editors in runtime/lua/neap/native/NAME.lua. Indices count from 1 on the Lua side.
//
// Raising unwinds the C stack, so whatever needs freeing must belong to a userdata before anything can raise.
#pragma once

#include <lauxlib.h>
#include <lua.h>

#include "core/random.h"
#include "core/tensor.h"

// Errors, raised at the line of the user's script.

_Noreturn void bind_raise(lua_State *L, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Raises the module's error unless `ok`, and returns `results`: `return bind_return(L, neap_op(...), 1);`
int bind_return(lua_State *L, bool ok, int results);

// Arguments. `what` names the value in an error, as in "slice: the axis".

double bind_number(lua_State *L, int index, const char *what);
int64_t bind_integer(lua_State *L, int index, const char *what);
int bind_axis(lua_State *L, int index, int rank, const char *operation); // returned counting from 0
const char *bind_string(lua_State *L, int index, const char *what);      // refuses embedded zeros
void bind_table(lua_State *L, int index, const char *what);
size_t bind_list(lua_State *L, int index, const char *what);     // its length; refuses names and gaps
NeapShape bind_shape(lua_State *L, int index, const char *what); // a list of sizes
void bind_push_shape(lua_State *L, NeapShape shape);

// The same as bind_integer, held between 0 and the largest int.
int bind_small_integer(lua_State *L, int index, const char *what);

// Entries of a table, which are 0, false and NULL where absent. A tensor lives as long as the table does.
double bind_number_entry(lua_State *L, int table, const char *name);
bool bind_flag_entry(lua_State *L, int table, const char *name);
const NeapTensor *bind_tensor_entry(lua_State *L, int table, const char *name);

// A stack index that stays right as values are pushed.
int bind_absolute(lua_State *L, int index);

// Raises "WHAT must be EXPECTED, but is ...".
_Noreturn void bind_mismatch(lua_State *L, int index, const char *what, const char *expected);

// Tensors. The pointers stay valid while the value is on the stack.

// Pushes an absent tensor for an operation to fill. Collects garbage first if enough storage has piled up.
NeapTensor *bind_push_tensor(lua_State *L);

// The same, for a result about as large as `like`. Before a large one it collects, so that the result can
// take the memory of a stage's temporaries.
NeapTensor *bind_push_tensor_like(lua_State *L, const NeapTensor *like);

// Such a collection alone, for before making a handle that owns storage.
void bind_collect_storage(lua_State *L);

const NeapTensor *bind_tensor(lua_State *L, int index, const char *what);
const NeapTensor *bind_test_tensor(lua_State *L, int index); // NULL for anything else, nil included

// For changing a tensor in place: its storage is its own. Refuses one that is read-only or being recorded.
NeapTensor *bind_writable_tensor(lua_State *L, int index, const char *what);

// The stream behind neap.randn, which neap.seed restarts.
NeapRandom *bind_random_stream(lua_State *L);

// Handles: userdata that own something of a module's.

typedef struct {
  const char *name; // as in "dataset writer"
  size_t size;
  const luaL_Reg *methods;         // may be NULL
  void (*destroy)(void *contents); // called once, by bind_close_handle or the collector; may be NULL
} BindClass;

// Pushes a handle, and returns its zeroed contents.
void *bind_push_handle(lua_State *L, const BindClass *kind);

// Raises unless the value is an open handle of this class.
void *bind_handle(lua_State *L, int index, const BindClass *kind);

void bind_close_handle(lua_State *L, int index, const BindClass *kind);

// Pushes a table of functions, and returns 1: the body of a `bind_open_NAME`.
int bind_module(lua_State *L, const luaL_Reg *functions);
