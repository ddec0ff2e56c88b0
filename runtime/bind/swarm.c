#include "bind/swarm.h"

#include "bind/particles.h"

void bind_load_swarm(lua_State *L, int index, NeapSwarm *swarm) {
  const NeapTensor *tensors[4 * NEAP_SWARM_SLOTS];
  const NeapSwarmField *fields = neap_swarm_kind(swarm)->fields;
  for (int i = 0; fields[i].name; i++) tensors[i] = bind_column(L, index, fields[i].name, i > 0);
  bind_return(L, neap_swarm_load(swarm, tensors), 0);
}

int bind_push_swarm(lua_State *L, NeapSwarm *swarm) {
  lua_newtable(L);
  for (const NeapSwarmField *field = neap_swarm_kind(swarm)->fields; field->name; field++) {
    bind_return(L, neap_swarm_read(bind_push_tensor(L), swarm, field), 0);
    lua_setfield(L, -2, field->name);
  }
  return bind_return(L, neap_swarm_origins(bind_push_tensor(L), swarm) && neap_swarm_renumber(swarm), 2);
}
