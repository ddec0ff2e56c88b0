// libFuzzer's way into the parsers, in place of main. $NEAP_FUZZ names one of tests/fuzz/targets.lua, or lzf.
//
// The compiler instruments only C. So each pair of lines of Lua that run in a row counts as an edge too.
#include <lauxlib.h>
#include <stdio.h>

#include "core/threads.h"
#include "host/host.h"

// Its decoder is private, and through HDF5 the fuzzer would meet that library's parser first.
#define hdf5_register_lzf unused_register_lzf
#include "io/hdf5_lzf.c" // NOLINT(bugprone-suspicious-include)

int LLVMFuzzerInitialize(int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t edges[1 << 14];

static lua_State *state;

__attribute__((no_sanitize("address", "undefined"))) static void count_line(lua_State *L, lua_Debug *event) {
  static uint32_t previous;
  lua_getinfo(L, "S", event);
  uint32_t place =
      ((uint32_t)event->lastlinedefined * 4099 + (uint32_t)event->currentline) * 2654435761U >> 16;
  edges[(place ^ previous) % sizeof edges]++;
  previous = place >> 1;
}

static void require_success(int status) {
  if (status == 0) return;
  fprintf(stderr, "%s\n", lua_tostring(state, -1));
  abort();
}

int LLVMFuzzerInitialize(int *count, char ***words) {
  (void)count, (void)words;
  const char *name = getenv("NEAP_FUZZ"), *targets = getenv("NEAP_FUZZ_TARGETS");
  if (!name || !targets) abort();
  if (strcmp(name, "lzf") == 0) return 0;
  neap_set_threads(1);
  state = luaL_newstate();
  host_open_libraries(state);
  require_success(luaL_dostring(state, "jit.off()"));
  require_success(luaL_dofile(state, targets));
  lua_getfield(state, -1, "start");
  lua_pushstring(state, name);
  require_success(lua_pcall(state, 1, 1, 0));
  lua_sethook(state, count_line, LUA_MASKLINE, 0);
  return 0;
}

static void try_lzf(const uint8_t *bytes, size_t size) {
  void *buffer = malloc(size);
  if (!buffer) return;
  memcpy(buffer, bytes, size);
  size_t room = size;
  if (filter(H5Z_FLAG_REVERSE, 0, NULL, size, &room, &buffer) > room) abort();
  free(buffer);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  if (size == 0) return 0;
  if (!state) {
    try_lzf(bytes, size);
    return 0;
  }
  lua_pushvalue(state, -1);
  lua_pushlstring(state, (const char *)bytes, size);
  require_success(lua_pcall(state, 1, 0, 0));
  return 0;
}
