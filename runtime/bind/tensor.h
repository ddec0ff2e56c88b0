// The tensor userdata, as its own binding files share it. Other bindings need only bind.h.
#pragma once

#include "bind/bind.h"

static inline const NeapTensor *bind_self(lua_State *L) {
  return bind_tensor(L, 1, "the value before the colon");
}

// tensor_box.c: ownership

// Pushes t[index], counted from 0: an alias that follows later writes to t, and through which t can be
// written.
void bind_push_entry(lua_State *L, int tensor, int64_t index);

void bind_push_read_only(lua_State *L, const NeapTensor *tensor);

// Whether the tensor at this index is an alias made by bind_push_entry.
bool bind_is_entry(lua_State *L, int index);

// For the tape, which changes a variable's id and never its numbers.
NeapTensor *bind_variable(lua_State *L, int index, const char *what);

void bind_release_temporaries(lua_State *L);

// tensor_values.c: numbers in and out

// The tensor at this index. A number or nested lists are first replaced by a tensor of the type.
const NeapTensor *bind_to_tensor(lua_State *L, int index, NeapType type, const char *what);

// Raises if the tensor is being recorded, since a Lua number would cut its gradient.
void bind_require_constant(lua_State *L, const NeapTensor *tensor, const char *operation);

void bind_push_lists(lua_State *L, const NeapTensor *tensor);
void bind_push_text(lua_State *L, const NeapTensor *tensor);

// Pushes text such as "from 0 to 1, mean 0.5, 2 NaN".
void bind_push_summary(lua_State *L, const NeapTensor *tensor);

// tensor.c: the Lua interface. Fills the metatable on top of the stack.
void bind_fill_tensor_metatable(lua_State *L);

// tensor_math.c. Adds to the metatable and, on top of it, the table of methods.
void bind_add_tensor_math(lua_State *L);
