// OpenVDB files. Grids count from 1, and nil stands for the file itself.
#include "retime/vdb.h"

#include <string.h>

#include "bind/modules.h"
#include "bind/volume.h"

static const BindClass FILE_CLASS;

static NeapVdb *file_at(lua_State *L, int index) {
  return *(NeapVdb **)bind_handle(L, index, &FILE_CLASS);
}

static NeapVdb *optional_file(lua_State *L, int index) {
  return lua_isnoneornil(L, index) ? NULL : file_at(L, index);
}

static int grid_at(lua_State *L, int index) {
  return lua_isnoneornil(L, index) ? NEAP_VDB_NO_GRID : (int)bind_integer(L, index, "the grid") - 1;
}

static int check(lua_State *L, bool ok, int results) {
  return bind_return(L, neap_vdb_check(ok), results);
}

static int vdb_read(lua_State *L) {
  const char *path = bind_string(L, 1, "the path");
  NeapVdb **file = (NeapVdb **)bind_push_handle(L, &FILE_CLASS);
  *file = neap_vdb_read(path);
  return bind_return(L, *file, 1);
}

static int vdb_create(lua_State *L) {
  const NeapVdb *model = optional_file(L, 1);
  bind_return(L, neap_vdb(), 0);
  NeapVdb **file = (NeapVdb **)bind_push_handle(L, &FILE_CLASS);
  *file = neap_vdb()->create(model);
  return check(L, *file, 1);
}

static int file_start_saving(lua_State *L) {
  NeapVdb **file = (NeapVdb **)bind_handle(L, 1, &FILE_CLASS);
  bind_return(L, neap_vdb_start_saving(*file, bind_string(L, 2, "the path"), bind_string(L, 3, "the path")),
              0);
  *file = NULL;
  bind_close_handle(L, 1, &FILE_CLASS);
  return 0;
}

static int vdb_finish_saving(lua_State *L) {
  return bind_return(L, neap_vdb_finish_saving(), 0);
}

static int file_count(lua_State *L) {
  lua_pushinteger(L, neap_vdb()->count(file_at(L, 1)));
  return 1;
}

static int file_describe(lua_State *L) {
  NeapVdbGrid grid;
  NeapPlacement placement = {0};
  check(L, neap_vdb()->describe(file_at(L, 1), grid_at(L, 2), &grid), 0);
  lua_newtable(L);
  lua_pushstring(L, grid.value_type);
  lua_setfield(L, -2, "type");
  memcpy(placement.to_world.m, grid.placement, sizeof grid.placement);
  bind_push_placement(L, &placement);
  lua_setfield(L, -2, "placement");
  bind_set_number(L, "channels", grid.channels);
  bind_set_number(L, "voxels", (double)grid.voxels);
  if (grid.voxels) bind_set_box(L, grid.low, grid.high);
  return 1;
}

static void set_entry(void *L, const char *name, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, name);
}

static int file_metadata(lua_State *L) {
  const NeapVdb *file = file_at(L, 1);
  int grid = grid_at(L, 2);
  lua_newtable(L);
  return check(L, neap_vdb()->get_metadata(file, grid, set_entry, L), 1);
}

static int file_set_metadata(lua_State *L) {
  const char *name = bind_string(L, 3, "a name in the metadata"), *value = bind_string(L, 4, name);
  return check(L, neap_vdb()->set_metadata(file_at(L, 1), grid_at(L, 2), name, value), 0);
}

static int file_volume(lua_State *L) {
  const NeapVdb *file = file_at(L, 1);
  int grid = grid_at(L, 2);
  const char *what = bind_string(L, 3, "the grid's title");
  if (!neap_vdb_volume(bind_push_volume(L), file, grid)) bind_raise(L, "%s: %s", what, neap_error());
  return 1;
}

static int file_add(lua_State *L) {
  return bind_return(
      L,
      neap_vdb_add(file_at(L, 1), bind_volume(L, 2), optional_file(L, 3), grid_at(L, 4), lua_toboolean(L, 5)),
      0);
}

static int file_add_copy(lua_State *L) {
  return check(L, neap_vdb()->add_copy(file_at(L, 1), file_at(L, 2), grid_at(L, 3)), 0);
}

static int file_close(lua_State *L) {
  bind_close_handle(L, 1, &FILE_CLASS);
  return 0;
}

static void destroy_file(void *file) {
  if (*(NeapVdb **)file) neap_vdb()->destroy(*(NeapVdb **)file);
}

static const luaL_Reg METHODS[] = {{"add", file_add},
                                   {"add_copy", file_add_copy},
                                   {"close", file_close},
                                   {"count", file_count},
                                   {"describe", file_describe},
                                   {"metadata", file_metadata},
                                   {"set_metadata", file_set_metadata},
                                   {"volume", file_volume},
                                   {"start_saving", file_start_saving},
                                   {0}};
static const BindClass FILE_CLASS = {"VDB file", sizeof(NeapVdb *), METHODS, destroy_file};

int bind_open_vdb(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {
      {"read", vdb_read}, {"create", vdb_create}, {"finish_saving", vdb_finish_saving}, {0}};
  return bind_module(L, FUNCTIONS);
}
