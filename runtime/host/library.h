// The Lua library, scenes and experiments that are built into the program.
#pragma once

struct lua_State;

typedef struct {
  const char *path, *text;
} HostFile;

// Ends with a zeroed entry.
extern const HostFile host_files[];

// Makes `require` find the library, ahead of any file on disk.
void host_preload_library(struct lua_State *L);

// Pushes the text of the scenes and experiments, by path.
void host_push_bundled(struct lua_State *L);
