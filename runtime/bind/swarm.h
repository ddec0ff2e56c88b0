// A swarm's particles as Lua has them: a table of tensors, named as the fields are.
#pragma once

#include "bind/bind.h"
#include "particles/swarm.h"

// Loads the table at this index. Fields that it lacks are zero, and its other entries are ignored.
void bind_load_swarm(lua_State *L, int index, NeapSwarm *swarm);

// Pushes such a table, and then the row that each particle had at the load. The present order then counts as
// the load's. Returns 2.
int bind_push_swarm(lua_State *L, NeapSwarm *swarm);
