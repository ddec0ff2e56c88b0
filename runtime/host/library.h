// The Lua library, scenes and experiments that are built into the program.
#pragma once

#include <stdbool.h>

struct lua_State;

typedef struct {
  const char *path, *text;
} HostFile;

// Ends with a zeroed entry.
extern const HostFile host_files[];

// Makes `require` find the library, ahead of any file on disk.
void host_preload_library(struct lua_State *L);

// Pushes the text of the library's files, or else of the scenes and experiments, by path.
void host_push_files(struct lua_State *L, bool library);
