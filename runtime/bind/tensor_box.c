// How Lua owns tensors.
//
// The collector sees only a small userdata, not the storage behind it. So the storage that has piled up since
// the last collection is counted here, and a full collection runs once there is enough to repay it: its cost
// follows the size of the Lua heap. Whatever a script still refers to stays valid, wherever it was made.
#include "bind/tensor.h"

#include "core/layout.h"
#include "core/memory.h"
#include "core/simd.h"
#include "core/tape.h"

typedef struct Box {
  NeapTensor tensor;
  bool read_only;
  // An entry, t[i], borrows from the root, which its environment keeps alive. It holds no reference to the
  // storage, or each t[i][j] = x would find that shared and copy it.
  struct Box *root;
  int64_t first;    // its first element's place in the root
  uint64_t root_id; // the root's id when its own was derived
} Box;

static const char METATABLE[] = "tensor";
static const int64_t MEGABYTE = 1 << 20;

static const void *metatable;
static int metatable_reference;

// Live bytes after the last collection, and after the last one outside a gradient.
static int64_t collected_level, settled_level;

// What had been handed out at the last collection that made room for a result.
static size_t handed_before_result;

// `coming` bytes are about to be taken.
static void collect_past(lua_State *L, int64_t level, int64_t least_growth, int64_t coming) {
  int64_t live = (int64_t)neap_memory_use().live;
  collected_level = neap_min(collected_level, live);
  settled_level = neap_min(settled_level, live);
  int64_t growth = live + coming - level;
  if (growth < least_growth) return;
  int64_t heap = (int64_t)lua_gc(L, LUA_GCCOUNT, 0) * 1024;
  if (growth < neap_min(8 * heap, heap + 128 * MEGABYTE)) return;
  lua_gc(L, LUA_GCCOLLECT, 0);
  collected_level = (int64_t)neap_memory_use().live + coming;
  if (coming) handed_before_result = neap_memory_use().handed;
  if (!neap_is_recording()) settled_level = collected_level - coming;
}

void bind_release_temporaries(lua_State *L) {
  if (!neap_is_recording()) collect_past(L, settled_level, 2 * MEGABYTE, 0);
}

void bind_collect_storage(lua_State *L) {
  collect_past(L, collected_level, 16 * MEGABYTE, 0);
}

static int collect_box(lua_State *L) {
  Box *box = lua_touserdata(L, 1);
  if (!box->root) neap_release(&box->tensor);
  return 0;
}

static void push_metatable(lua_State *L) {
  if (metatable) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, metatable_reference);
    return;
  }
  lua_newtable(L);
  lua_pushstring(L, METATABLE);
  lua_setfield(L, -2, "__name");
  lua_pushstring(L, METATABLE);
  lua_setfield(L, -2, "__metatable");
  lua_pushcfunction(L, collect_box);
  lua_setfield(L, -2, "__gc");
  bind_fill_tensor_metatable(L);
  lua_pushvalue(L, -1);
  metatable_reference = luaL_ref(L, LUA_REGISTRYINDEX);
  metatable = lua_topointer(L, -1);
}

static Box *push_box(lua_State *L) {
  Box *box = lua_newuserdata(L, sizeof *box);
  *box = (Box){0};
  push_metatable(L);
  lua_setmetatable(L, -2);
  return box;
}

// While recording, the tape holds most of what is made, so collecting often would find little.
static NeapTensor *push_tensor(lua_State *L, int64_t coming) {
  bool is_room_made = neap_memory_use().handed == handed_before_result;
  if (!is_room_made) collect_past(L, collected_level, (neap_is_recording() ? 64 : 4) * MEGABYTE, coming);
  return &push_box(L)->tensor;
}

NeapTensor *bind_push_tensor(lua_State *L) {
  return push_tensor(L, 0);
}

NeapTensor *bind_push_tensor_like(lua_State *L, const NeapTensor *like) {
  return push_tensor(L, (int64_t)neap_bytes(like));
}

void bind_push_read_only(lua_State *L, const NeapTensor *tensor) {
  Box *box = push_box(L);
  box->tensor = neap_share(tensor);
  box->read_only = true;
}

// Points an entry at the root's present storage, and follows the root onto a tape.
static void follow_root(lua_State *L, Box *box) {
  const NeapTensor *root = &box->root->tensor;
  box->tensor.storage = root->storage;
  if (!root->storage) return;
  box->tensor.data = (char *)root->data + (size_t)box->first * neap_type_size(root->type);
  if (box->root_id == root->value_id) return;
  NeapTensor flat = *root, part = {0};
  flat.shape = NEAP_SHAPE(neap_count(root));
  bool ok = neap_slice(&part, &flat, 0, box->first, box->first + neap_count(&box->tensor));
  box->tensor.value_id = part.value_id;
  box->root_id = root->value_id;
  neap_release(&part);
  bind_return(L, ok, 0);
}

static Box *test_box(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return NULL;
  bool is_tensor = lua_topointer(L, -1) == metatable;
  lua_pop(L, 1);
  if (!is_tensor) return NULL;
  Box *box = lua_touserdata(L, index);
  if (box->root) follow_root(L, box);
  if (!box->tensor.storage) bind_raise(L, "a tensor was used after it was collected");
  return box;
}

static Box *check_box(lua_State *L, int index, const char *what) {
  Box *box = test_box(L, index);
  if (!box) bind_mismatch(L, index, what, "a tensor");
  return box;
}

const NeapTensor *bind_test_tensor(lua_State *L, int index) {
  Box *box = test_box(L, index);
  return box ? &box->tensor : NULL;
}

const NeapTensor *bind_tensor(lua_State *L, int index, const char *what) {
  return &check_box(L, index, what)->tensor;
}

NeapTensor *bind_variable(lua_State *L, int index, const char *what) {
  return &check_box(L, index, what)->tensor;
}

NeapTensor *bind_writable_tensor(lua_State *L, int index, const char *what) {
  Box *box = check_box(L, index, what), *root = box->root ? box->root : box;
  if (root->read_only)
    bind_raise(L, "%s belongs to a state, which is read-only; change a :clone() of it", what);
  if (neap_is_tracked(&box->tensor))
    bind_raise(L, "%s depends on the variables of a gradient, so it cannot be changed in place", what);
  bind_return(L, neap_make_writable(&root->tensor), 0);
  if (box->root) follow_root(L, box);
  return &box->tensor;
}

void bind_push_entry(lua_State *L, int tensor, int64_t index) {
  Box *parent = check_box(L, tensor, "an indexed value");
  NeapShape shape = {.rank = parent->tensor.shape.rank - 1};
  for (int axis = 0; axis < shape.rank; axis++) shape.size[axis] = parent->tensor.shape.size[axis + 1];
  Box *box = push_box(L);
  box->tensor = (NeapTensor){.type = parent->tensor.type, .shape = shape};
  // A recorded tensor cannot be written to, so its entry need be no alias.
  if (neap_is_tracked(&parent->tensor)) {
    box->tensor = (NeapTensor){0};
    box->read_only = parent->read_only;
    bind_return(L, neap_select(&box->tensor, &parent->tensor, 0, index), 0);
    return;
  }
  box->root = parent->root ? parent->root : parent;
  box->first = parent->first + index * neap_shape_count(shape);
  lua_createtable(L, 1, 0);
  lua_pushvalue(L, tensor);
  lua_rawseti(L, -2, 1);
  lua_setfenv(L, -2);
}

bool bind_is_entry(lua_State *L, int index) {
  Box *box = test_box(L, index);
  return box && box->root;
}
