// HDF5 files, and their arrays of frames.
#include <math.h>

#include "bind/bind.h"
#include "bind/modules.h"
#include "bind/region.h"
#include "io/frames.h"
#include "io/hdf5_array.h"

static const BindClass FILE_CLASS, FRAMES_CLASS, ARRAY_CLASS;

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

static void push_attribute_value(lua_State *L, const NeapAttribute *attribute, int64_t i) {
  if (attribute->kind == NEAP_ATTRIBUTE_TEXT)
    lua_pushstring(L, attribute->texts[i]);
  else if (attribute->kind == NEAP_ATTRIBUTE_BOOLEAN)
    lua_pushboolean(L, attribute->numbers[i] != 0);
  else
    lua_pushnumber(L, attribute->numbers[i]);
}

// Into the two tables on top of the stack: those that hold one value, and all of them as lists.
static void put_attribute(void *context, const NeapAttribute *attribute) {
  lua_State *L = context;
  if (attribute->count == 1) {
    push_attribute_value(L, attribute, 0);
    lua_setfield(L, -3, attribute->name);
  }
  lua_newtable(L);
  for (int i = 0; i < attribute->count; i++) {
    push_attribute_value(L, attribute, i);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, attribute->name);
}

static int file_attributes(lua_State *L) {
  const NeapHdf5 *file = bind_handle(L, 1, &FILE_CLASS);
  const char *owner = bind_string(L, 2, "the owner");
  lua_newtable(L);
  lua_newtable(L);
  return bind_return(L, neap_hdf5_attributes(file, owner, put_attribute, L), 2);
}

// Takes the value on top of the stack as entry i. The first one decides the kind, and any fraction makes it
// real.
static void take_attribute_value(lua_State *L, NeapAttribute *attribute, int i, double *numbers,
                                 const char **texts) {
  if (i == 0)
    attribute->kind = lua_type(L, -1) == LUA_TSTRING ? NEAP_ATTRIBUTE_TEXT
                      : lua_isboolean(L, -1)         ? NEAP_ATTRIBUTE_BOOLEAN
                                                     : NEAP_ATTRIBUTE_INTEGER;
  if (attribute->kind == NEAP_ATTRIBUTE_TEXT) {
    texts[i] = bind_string(L, -1, "an attribute");
  } else if (attribute->kind == NEAP_ATTRIBUTE_BOOLEAN) {
    numbers[i] = lua_toboolean(L, -1);
  } else {
    numbers[i] = bind_number(L, -1, "an attribute");
    if (fabs(numbers[i]) > 0x1p53 || numbers[i] != floor(numbers[i])) attribute->kind = NEAP_ATTRIBUTE_REAL;
  }
  lua_pop(L, 1);
}

static int file_set_attribute(lua_State *L) {
  enum { OWN, REAL, FIXED };
  static const char *const FORMS[] = {"own", "real", "fixed", NULL};
  const NeapHdf5 *file = bind_handle(L, 1, &FILE_CLASS);
  int form = luaL_checkoption(L, 5, "own", FORMS);
  NeapAttribute attribute = {.name = bind_string(L, 3, "an attribute's name"),
                             .kind = NEAP_ATTRIBUTE_REAL,
                             .is_list = lua_istable(L, 4),
                             .count = lua_istable(L, 4) ? (int64_t)bind_list(L, 4, "an attribute") : 1};
  double *numbers = lua_newuserdata(L, (size_t)attribute.count * sizeof *numbers);
  const char **texts = (const char **)lua_newuserdata(L, (size_t)attribute.count * sizeof *texts);
  for (int i = 0; i < attribute.count; i++) {
    attribute.is_list ? lua_rawgeti(L, 4, i + 1) : lua_pushvalue(L, 4);
    take_attribute_value(L, &attribute, i, numbers, texts);
  }
  if (form == REAL && attribute.kind == NEAP_ATTRIBUTE_INTEGER) attribute.kind = NEAP_ATTRIBUTE_REAL;
  if (form == FIXED && lua_type(L, 4) == LUA_TSTRING) attribute.kind = NEAP_ATTRIBUTE_FIXED_TEXT;
  attribute.numbers = numbers, attribute.texts = texts;
  return bind_return(L, neap_hdf5_set_attribute(file, bind_string(L, 2, "the owner"), &attribute), 0);
}

static int file_write_flags(lua_State *L) {
  const NeapHdf5 *file = bind_handle(L, 1, &FILE_CLASS);
  size_t count = 0;
  const int8_t *flags = (const int8_t *)luaL_checklstring(L, 3, &count);
  return bind_return(L, neap_hdf5_write_flags(file, bind_string(L, 2, "the name"), flags, (int64_t)count), 0);
}

static int array_read(lua_State *L) {
  const NeapHdf5Array *array = bind_handle(L, 1, &ARRAY_CLASS);
  NeapRegion region = bind_region(L, 2);
  return bind_return(L, neap_hdf5_array_read(bind_push_tensor(L), array, &region), 1);
}

static int array_write(lua_State *L) {
  const NeapHdf5Array *array = bind_handle(L, 1, &ARRAY_CLASS);
  int64_t first = bind_integer(L, 2, "the first row") - 1;
  return bind_return(L, neap_hdf5_array_write(array, first, bind_tensor(L, 3, "the rows")), 0);
}

static int array_close(lua_State *L) {
  bind_close_handle(L, 1, &ARRAY_CLASS);
  return 0;
}

static void destroy_array(void *array) {
  neap_hdf5_array_close(array);
}

static const luaL_Reg ARRAY_METHODS[] = {
    {"close", array_close}, {"read", array_read}, {"write", array_write}, {NULL, NULL}};
static const BindClass ARRAY_CLASS = {"HDF5 array", sizeof(NeapHdf5Array), ARRAY_METHODS, destroy_array};

static int file_open_array(lua_State *L) {
  const NeapHdf5 *file = bind_handle(L, 1, &FILE_CLASS);
  const char *name = bind_string(L, 2, "the name");
  return bind_return(L, neap_hdf5_array_open(bind_push_handle(L, &ARRAY_CLASS), file, name), 1);
}

static int file_create_array(lua_State *L) {
  const NeapHdf5 *file = bind_handle(L, 1, &FILE_CLASS);
  const char *name = bind_string(L, 2, "the name");
  NeapType type = bind_tensor(L, 3, "the example")->type;
  NeapShape shape = bind_shape(L, 4, "the shape");
  return bind_return(L, neap_hdf5_array_create(bind_push_handle(L, &ARRAY_CLASS), file, name, type, shape),
                     1);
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
    {"create_array", file_create_array},
    {"create_frames", file_create_frames},
    {"flush", file_flush},
    {"list", file_list},
    {"open_array", file_open_array},
    {"open_frames", file_open_frames},
    {"read", file_read},
    {"set_attribute", file_set_attribute},
    {"write", file_write},
    {"write_flags", file_write_flags},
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
