// The file system and the terminal.
#include <sys/ioctl.h>
#include <unistd.h>

#include "bind/bind.h"
#include "bind/modules.h"
#include "io/files.h"

static int system_kind(lua_State *L) {
  static const char *const KINDS[] = {
      [NEAP_PATH_FILE] = "file", [NEAP_PATH_FOLDER] = "folder", [NEAP_PATH_OTHER] = "other"};
  NeapPathInfo info = neap_path_info(bind_string(L, 1, "the path"));
  lua_pushstring(L, KINDS[info.kind]);
  lua_pushnumber(L, (double)info.bytes);
  lua_pushnumber(L, info.modified);
  return 3;
}

static int system_same_file(lua_State *L) {
  lua_pushboolean(L, neap_same_file(bind_string(L, 1, "the path"), bind_string(L, 2, "the path")));
  return 1;
}

static int system_real_path(lua_State *L) {
  char real[PATH_MAX];
  bind_return(L, neap_real_path(real, bind_string(L, 1, "the path")), 0);
  lua_pushstring(L, real);
  return 1;
}

static int system_make_folder(lua_State *L) {
  bool created = false, ok = neap_make_folder(bind_string(L, 1, "the path"), &created);
  lua_pushboolean(L, created);
  return bind_return(L, ok, 1);
}

static void append_name(void *context, const char *name) {
  lua_State *L = context;
  lua_pushstring(L, name);
  lua_rawseti(L, -2, (int)lua_objlen(L, -2) + 1);
}

static int system_list(lua_State *L) {
  const char *path = bind_string(L, 1, "the path");
  lua_newtable(L);
  return bind_return(L, neap_list_folder(path, append_name, L), 1);
}

static int system_free_space(lua_State *L) {
  int64_t bytes = 0;
  bool ok = neap_free_space(bind_string(L, 1, "the path"), &bytes);
  lua_pushnumber(L, (double)bytes);
  return bind_return(L, ok, 1);
}

static int system_sync(lua_State *L) {
  return bind_return(L, neap_sync_path(bind_string(L, 1, "the path")), 0);
}

static int system_commit(lua_State *L) {
  return bind_return(L, neap_commit_file(bind_string(L, 1, "the path"), bind_string(L, 2, "the path")), 0);
}

static const BindClass LOCK;

static int lock_release(lua_State *L) {
  bind_close_handle(L, 1, &LOCK);
  return 0;
}

static void destroy_lock(void *lock) {
  neap_unlock(lock);
}

static const luaL_Reg LOCK_METHODS[] = {{"release", lock_release}, {NULL, NULL}};
static const BindClass LOCK = {"lock", sizeof(NeapLock), LOCK_METHODS, destroy_lock};

static int system_lock(lua_State *L) {
  const char *path = bind_string(L, 1, "the path");
  NeapLock *lock = bind_push_handle(L, &LOCK);
  bool ok = neap_lock(lock, path);
  if (!lock->held) lua_pushnil(L);
  return bind_return(L, ok, 1);
}

static int system_process_id(lua_State *L) {
  lua_pushinteger(L, getpid());
  return 1;
}

static int system_terminal_width(lua_State *L) {
  int descriptor = (int)bind_integer(L, 1, "the descriptor");
  struct winsize size = {0};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) {
    lua_pushnil(L);
    return 1;
  }
  lua_pushinteger(L, size.ws_col ? size.ws_col : 80);
  lua_pushinteger(L, size.ws_row ? size.ws_row : 24);
  return 2;
}

int bind_open_system(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {
      {"commit", system_commit},
      {"free_space", system_free_space},
      {"kind", system_kind},
      {"list", system_list},
      {"lock", system_lock},
      {"make_folder", system_make_folder},
      {"process_id", system_process_id},
      {"real_path", system_real_path},
      {"same_file", system_same_file},
      {"sync", system_sync},
      {"terminal_width", system_terminal_width},
      {NULL, NULL},
  };
  return bind_module(L, FUNCTIONS);
}
