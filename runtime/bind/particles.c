// Sorting, choosing and seeding particles.
#include "bind/particles.h"

#include "bind/geometry.h"
#include "bind/modules.h"
#include "particles/rows.h"
#include "particles/seed.h"

static void destroy_list(void *list) {
  neap_cell_list_release(list);
}

static const BindClass LIST;

const NeapCellList *bind_cell_list(lua_State *L, int index) {
  return bind_handle(L, index, &LIST);
}

const NeapTensor *bind_column(lua_State *L, int set, const char *name, bool is_optional) {
  bind_table(L, set, "the particles");
  lua_getfield(L, set, name);
  const NeapTensor *column = is_optional && lua_isnil(L, -1) ? NULL : bind_tensor(L, -1, name);
  lua_pop(L, 1);
  return column;
}

NeapTensor *bind_writable_column(lua_State *L, int set, const char *name) {
  bind_table(L, set, "the particles");
  lua_getfield(L, set, name);
  NeapTensor *column = bind_writable_tensor(L, lua_gettop(L), name);
  lua_pop(L, 1);
  return column;
}

void bind_triple(double triple[3], lua_State *L, int index, const char *what) {
  size_t count = bind_list(L, index, what);
  for (int axis = 0; axis < 3; axis++) {
    lua_rawgeti(L, index, axis + 1);
    triple[axis] = (size_t)axis < count ? bind_number(L, -1, what) : 0;
    lua_pop(L, 1);
  }
}

static int cell_list(lua_State *L) {
  const NeapTensor *position = bind_tensor(L, 1, "the position");
  NeapShape cells = bind_shape(L, 2, "the cells");
  NeapBins bins = {.dim = cells.rank, .side = bind_number(L, 3, "the size of a cell")};
  for (int axis = 0; axis < cells.rank && axis < 3; axis++)
    bins.cells[axis] = (int)neap_min(cells.size[axis], INT32_MAX);
  bind_collect_storage(L);
  return bind_return(L, neap_cell_list_init(bind_push_handle(L, &LIST), bins, position), 1);
}

static int list_sort(lua_State *L) {
  const NeapCellList *list = bind_cell_list(L, 1);
  const NeapTensor *column = bind_tensor(L, 2, "the column");
  return bind_return(L, neap_sort_column(bind_push_tensor(L), column, list), 1);
}

static int list_regions(lua_State *L) {
  const NeapCellList *list = bind_cell_list(L, 1);
  NeapTensor *regions = bind_push_tensor(L), *sizes = bind_push_tensor(L);
  return bind_return(L, neap_find_regions(regions, sizes, list), 2);
}

static int list_best(lua_State *L) {
  const NeapCellList *list = bind_cell_list(L, 1);
  const NeapTensor *rows = bind_tensor(L, 2, "the rows"), *scores = bind_tensor(L, 3, "the scores");
  return bind_return(L, neap_best_in_cells(bind_push_tensor(L), list, rows, scores), 1);
}

static int list_close(lua_State *L) {
  bind_close_handle(L, 1, &LIST);
  return 0;
}

static const luaL_Reg LIST_METHODS[] = {
    {"sort", list_sort}, {"regions", list_regions}, {"best", list_best}, {"close", list_close}, {0}};
static const BindClass LIST = {"cell list", sizeof(NeapCellList), LIST_METHODS, destroy_list};

static int count_from(lua_State *L) {
  int64_t first = bind_integer(L, 1, "the first"), count = bind_integer(L, 2, "the count");
  return bind_return(L, neap_count_from(bind_push_tensor(L), first, count), 1);
}

static int others(lua_State *L) {
  const NeapTensor *rows = bind_tensor(L, 1, "the rows");
  int64_t count = bind_integer(L, 2, "the count");
  return bind_return(L, neap_other_rows(bind_push_tensor(L), rows, count), 1);
}

static int inside(lua_State *L) {
  const NeapTensor *position = bind_tensor(L, 1, "the position");
  const NeapGeometry *shape = bind_geometry(L, 2);
  return bind_return(L, neap_rows_inside(bind_push_tensor(L), position, shape), 1);
}

static int match(lua_State *L) {
  const NeapTensor *ids = bind_tensor(L, 1, "the ids"), *among = bind_tensor(L, 2, "the other ids");
  return bind_return(L, neap_match_ids(bind_push_tensor(L), ids, among), 1);
}

static int put(lua_State *L) {
  const NeapTensor *rows = bind_tensor(L, 2, "the rows"), *values = bind_tensor(L, 3, "the values");
  return bind_return(L, neap_put_rows(bind_writable_tensor(L, 1, "the column"), rows, values), 0);
}

static int sum_groups(lua_State *L) {
  const NeapTensor *column = bind_tensor(L, 1, "the column"), *groups = bind_tensor(L, 2, "the groups");
  int64_t count = bind_integer(L, 3, "the count");
  return bind_return(L, neap_sum_groups(bind_push_tensor(L), column, groups, count), 1);
}

static int seed(lua_State *L) {
  enum { SHAPE = 1, SOLIDS, PRESENT, SIZE, OFFSET, SPACING, JITTER, CALM, CLEARANCE, KEY, EARLIER, TRAVEL };
  const NeapGeometry *shape = bind_geometry(L, SHAPE);
  NeapSeeding seeding = {.solids = lua_isnil(L, SOLIDS) ? NULL : bind_geometry(L, SOLIDS),
                         .present = bind_tensor(L, PRESENT, "the positions"),
                         .spacing = bind_number(L, SPACING, "the spacing"),
                         .jitter = bind_number(L, JITTER, "the jitter"),
                         .calm = bind_number(L, CALM, "the calm band"),
                         .clearance = bind_number(L, CLEARANCE, "the clearance"),
                         .key = (uint64_t)bind_integer(L, KEY, "the key")};
  bind_triple(seeding.size, L, SIZE, "the size");
  bind_triple(seeding.offset, L, OFFSET, "the offset");
  if (!lua_isnoneornil(L, EARLIER)) {
    seeding.earlier = bind_geometry(L, EARLIER);
    bind_triple(seeding.travel, L, TRAVEL, "the travel");
  }
  return bind_return(L, neap_seed_shape(bind_push_tensor(L), shape, &seeding), 1);
}

int bind_open_particles(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"cell_list", cell_list},
                                       {"count_from", count_from},
                                       {"others", others},
                                       {"inside", inside},
                                       {"match", match},
                                       {"put", put},
                                       {"sum_groups", sum_groups},
                                       {"seed", seed},
                                       {0}};
  return bind_module(L, FUNCTIONS);
}
