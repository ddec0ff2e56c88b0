// HDF5 files, and their arrays of frames.
#include "bind/bind.h"
#include "bind/modules.h"
#include "io/frames.h"

static const BindClass FILE_CLASS, FRAMES_CLASS;

static int frames_read(lua_State *L) {
  const NeapFrames *frames = bind_handle(L, 1, &FRAMES_CLASS);
  int64_t sequence = bind_integer(L, 2, "read: the sequence");
  int64_t first = bind_integer(L, 3, "read: the first frame"),
          last = bind_integer(L, 4, "read: the last frame");
  return bind_return(
      L, neap_frames_read(bind_push_tensor(L), frames, sequence - 1, first - 1, last - first + 1), 1);
}

// Pushes a list of indices as an int64 vector that counts from 0.
static const NeapTensor *push_indices(lua_State *L, int index, const char *what) {
  bind_table(L, index, what);
  int count = (int)lua_objlen(L, index);
  NeapTensor *indices = bind_push_tensor(L);
  bind_return(L, neap_empty_as(indices, NEAP_INT64, NEAP_SHAPE(count)), 0);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, index, i + 1);
    indices->integers[i] = bind_integer(L, lua_gettop(L), what) - 1;
    lua_pop(L, 1);
  }
  return indices;
}

static int frames_gather(lua_State *L) {
  const NeapFrames *frames = bind_handle(L, 1, &FRAMES_CLASS);
  const NeapTensor *sequences = push_indices(L, 2, "gather: a sequence");
  const NeapTensor *indices = push_indices(L, 3, "gather: a frame");
  return bind_return(L, neap_frames_gather(bind_push_tensor(L), frames, sequences, indices), 1);
}

static int frames_cache(lua_State *L) {
  return bind_return(L, neap_frames_cache(bind_handle(L, 1, &FRAMES_CLASS)), 0);
}

static int frames_write(lua_State *L) {
  const NeapFrames *frames = bind_handle(L, 1, &FRAMES_CLASS);
  int64_t sequence = bind_integer(L, 2, "write: the sequence"),
          first = bind_integer(L, 3, "write: the frame");
  return bind_return(
      L, neap_frames_write(frames, sequence - 1, first - 1, bind_tensor(L, 4, "write: the frame")), 0);
}

static int frames_copy(lua_State *L) {
  const NeapFrames *to = bind_handle(L, 1, &FRAMES_CLASS), *from = bind_handle(L, 2, &FRAMES_CLASS);
  int64_t sequence = bind_integer(L, 3, "copy: the sequence"), frame = bind_integer(L, 4, "copy: the frame");
  return bind_return(L, neap_frames_copy(to, from, sequence - 1, frame - 1), 0);
}

static int frames_close(lua_State *L) {
  bind_close_handle(L, 1, &FRAMES_CLASS);
  return 0;
}

static void destroy_frames(void *frames) {
  neap_frames_close(frames);
}

static const luaL_Reg FRAMES_METHODS[] = {
    {"cache", frames_cache}, {"close", frames_close}, {"copy", frames_copy}, {"gather", frames_gather},
    {"read", frames_read},   {"write", frames_write}, {NULL, NULL},
};
static const BindClass FRAMES_CLASS = {"array of frames", sizeof(NeapFrames), FRAMES_METHODS, destroy_frames};

static void append_entry(void *context, const NeapHdf5Entry *entry) {
  lua_State *L = context;
  lua_newtable(L);
  lua_pushstring(L, entry->name);
  lua_setfield(L, -2, "name");
  lua_pushboolean(L, entry->is_group);
  lua_setfield(L, -2, "is_group");
  if (entry->type[0]) {
    lua_pushstring(L, entry->type);
    lua_setfield(L, -2, "type");
    bind_push_shape(L, entry->shape);
    lua_setfield(L, -2, "shape");
  }
  lua_rawseti(L, -2, (int)lua_objlen(L, -2) + 1);
}

static int file_list(lua_State *L) {
  const NeapHdf5 *file = bind_handle(L, 1, &FILE_CLASS);
  lua_newtable(L);
  return bind_return(L, neap_hdf5_list(file, append_entry, L), 1);
}

static void put_attribute(void *context, const NeapAttribute *attribute) {
  lua_State *L = context;
  if (attribute->kind == NEAP_ATTRIBUTE_TEXT)
    lua_pushstring(L, attribute->text);
  else if (attribute->kind == NEAP_ATTRIBUTE_BOOLEAN)
    lua_pushboolean(L, attribute->number != 0);
  else
    lua_pushnumber(L, attribute->number);
  lua_setfield(L, -2, attribute->name);
}

static int file_attributes(lua_State *L) {
  const NeapHdf5 *file = bind_handle(L, 1, &FILE_CLASS);
  const char *owner = bind_string(L, 2, "the owner");
  lua_newtable(L);
  return bind_return(L, neap_hdf5_attributes(file, owner, put_attribute, L), 1);
}

static int file_set_attribute(lua_State *L) {
  const NeapHdf5 *file = bind_handle(L, 1, &FILE_CLASS);
  NeapAttribute attribute = {.name = bind_string(L, 3, "an attribute's name")};
  if (lua_type(L, 4) == LUA_TSTRING) {
    attribute.kind = NEAP_ATTRIBUTE_TEXT;
    attribute.text = bind_string(L, 4, "an attribute");
  } else if (lua_isboolean(L, 4)) {
    attribute.kind = NEAP_ATTRIBUTE_BOOLEAN;
    attribute.number = lua_toboolean(L, 4);
  } else {
    attribute.number = bind_number(L, 4, "an attribute");
  }
  return bind_return(L, neap_hdf5_set_attribute(file, bind_string(L, 2, "the owner"), &attribute), 0);
}

static int file_add_group(lua_State *L) {
  return bind_return(L, neap_hdf5_add_group(bind_handle(L, 1, &FILE_CLASS), bind_string(L, 2, "the name")),
                     0);
}

static int file_write(lua_State *L) {
  const NeapHdf5 *file = bind_handle(L, 1, &FILE_CLASS);
  return bind_return(L, neap_hdf5_write(file, bind_string(L, 2, "the name"), bind_tensor(L, 3, "the array")),
                     0);
}

static int file_read(lua_State *L) {
  const NeapHdf5 *file = bind_handle(L, 1, &FILE_CLASS);
  const char *name = bind_string(L, 2, "the name");
  return bind_return(L, neap_hdf5_read(bind_push_tensor(L), file, name), 1);
}

static int file_open_frames(lua_State *L) {
  const NeapHdf5 *file = bind_handle(L, 1, &FILE_CLASS);
  const char *name = bind_string(L, 2, "the name");
  return bind_return(L, neap_frames_open(bind_push_handle(L, &FRAMES_CLASS), file, name), 1);
}

static int file_create_frames(lua_State *L) {
  const NeapHdf5 *file = bind_handle(L, 1, &FILE_CLASS);
  const char *name = bind_string(L, 2, "the name");
  const char *types[NEAP_TYPE_COUNT + 1] = {0};
  for (int type = 0; type < NEAP_TYPE_COUNT; type++) types[type] = neap_type_name(type);
  NeapType type = luaL_checkoption(L, 3, NULL, types);
  NeapShape shape = bind_shape(L, 4, "the shape");
  NeapStorage storage = {.half = lua_toboolean(L, 5), .compressed = lua_toboolean(L, 6)};
  NeapFrames *frames = bind_push_handle(L, &FRAMES_CLASS);
  return bind_return(L, neap_frames_create(frames, file, name, type, shape, storage), 1);
}

static int file_flush(lua_State *L) {
  return bind_return(L, neap_hdf5_flush(bind_handle(L, 1, &FILE_CLASS)), 0);
}

static int file_close(lua_State *L) {
  bool ok = neap_hdf5_close(bind_handle(L, 1, &FILE_CLASS));
  bind_close_handle(L, 1, &FILE_CLASS);
  return bind_return(L, ok, 0);
}

static void destroy_file(void *file) {
  neap_hdf5_close(file);
}

static const luaL_Reg FILE_METHODS[] = {
    {"add_group", file_add_group},
    {"attributes", file_attributes},
    {"close", file_close},
    {"create_frames", file_create_frames},
    {"flush", file_flush},
    {"list", file_list},
    {"open_frames", file_open_frames},
    {"read", file_read},
    {"set_attribute", file_set_attribute},
    {"write", file_write},
    {NULL, NULL},
};
static const BindClass FILE_CLASS = {"HDF5 file", sizeof(NeapHdf5), FILE_METHODS, destroy_file};

static int hdf5_open(lua_State *L) {
  static const char *const MODES[] = {"read", "update", "create", "create live", NULL};
  const char *path = bind_string(L, 1, "the path");
  NeapHdf5Mode mode = luaL_checkoption(L, 2, "read", MODES);
  return bind_return(L, neap_hdf5_open(bind_push_handle(L, &FILE_CLASS), path, mode), 1);
}

int bind_open_hdf5(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"open", hdf5_open}, {NULL, NULL}};
  return bind_module(L, FUNCTIONS);
}
