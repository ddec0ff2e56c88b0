// The list of bindings. NAME is opened by bind_open_NAME, and required as "neap.native.NAME".
#pragma once

#include <lua.h>

// clang-format off
#define BIND_MODULES(X) \
  X(binary) \
  X(bodies) \
  X(clouds) \
  X(dynamics) \
  X(field) \
  X(fused) \
  X(geometry) \
  X(gpu) \
  X(grid) \
  X(hdf5) \
  X(json) \
  X(liquid) \
  X(nn) \
  X(object) \
  X(obstacles) \
  X(optim) \
  X(particles) \
  X(probe) \
  X(process) \
  X(random) \
  X(render) \
  X(snow) \
  X(solids) \
  X(sph) \
  X(system) \
  X(tape) \
  X(tensor) \
  X(vdb) \
  X(video) \
  X(volume) \
  X(zlib) \
// clang-format on

#define BIND_DECLARE(name) int bind_open_##name(lua_State *L);
BIND_MODULES(BIND_DECLARE)
#undef BIND_DECLARE

// Puts every binding in package.preload.
void bind_preload(lua_State *L);
