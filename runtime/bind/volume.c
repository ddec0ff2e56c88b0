// Sparse volumes and the point index. A placement is a list of 12 numbers, row after row, and `flat`.
#include "bind/volume.h"

#include <math.h>

#include "bind/modules.h"
#include "core/tape.h"
#include "retime/advect.h"
#include "retime/arithmetic.h"
#include "retime/dense.h"
#include "retime/filter.h"
#include "retime/flow.h"
#include "retime/points.h"
#include "retime/region.h"

static void destroy_volume(void *volume) {
  neap_volume_release(volume);
}

static void destroy_index(void *index) {
  neap_point_index_release(index);
}

static const BindClass VOLUME = {.name = "volume", .size = sizeof(NeapVolume), .destroy = destroy_volume};
static const BindClass INDEX = {
    .name = "point index", .size = sizeof(NeapPointIndex), .destroy = destroy_index};

const NeapVolume *bind_volume(lua_State *L, int index) {
  return bind_handle(L, index, &VOLUME);
}

static const NeapVolume *optional_volume(lua_State *L, int index) {
  return lua_isnoneornil(L, index) ? NULL : bind_volume(L, index);
}

NeapVolume *bind_push_volume(lua_State *L) {
  bind_collect_storage(L);
  return bind_push_handle(L, &VOLUME);
}

static void read_numbers(lua_State *L, int index, double *numbers, int count, const char *what) {
  if ((int)lua_objlen(L, index) != count || !lua_istable(L, index))
    bind_mismatch(L, index, what, lua_pushfstring(L, "a list of %d numbers", count));
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, index, i + 1);
    numbers[i] = bind_number(L, -1, what);
    lua_pop(L, 1);
  }
}

static NeapPlacement read_placement(lua_State *L, int index) {
  NeapPlacement placement;
  double numbers[12];
  read_numbers(L, index, numbers, 12, "a placement");
  for (int i = 0; i < 12; i++) placement.to_world.m[i / 4][i % 4] = numbers[i];
  lua_getfield(L, index, "flat");
  placement.flat = lua_toboolean(L, -1);
  lua_pop(L, 1);
  bind_return(L, neap_require_placement(&placement), 0);
  return placement;
}

static void read_voxel(lua_State *L, int index, int32_t voxel[3]) {
  double numbers[3];
  read_numbers(L, index, numbers, 3, "a voxel's index");
  for (int axis = 0; axis < 3; axis++) {
    if (!(fabs(numbers[axis]) <= NEAP_MAX_INDEX) || numbers[axis] != floor(numbers[axis]))
      bind_raise(L, "a voxel's index must be whole numbers of at most %d", NEAP_MAX_INDEX);
    voxel[axis] = (int32_t)numbers[axis];
  }
}

static NeapVoxelBox read_box(lua_State *L, int first) {
  NeapVoxelBox box;
  read_voxel(L, first, box.low);
  read_voxel(L, first + 1, box.high);
  return box;
}

// Clamped, so that the module's own check of its range sees any value that is too large.
static int read_int(lua_State *L, int index, const char *what) {
  return (int)fmax(-INT32_MAX, fmin((double)bind_integer(L, index, what), INT32_MAX));
}

void bind_push_placement(lua_State *L, const NeapPlacement *placement) {
  lua_createtable(L, 12, 1);
  for (int i = 0; i < 12; i++) {
    lua_pushnumber(L, placement->to_world.m[i / 4][i % 4]);
    lua_rawseti(L, -2, i + 1);
  }
  if (!placement->flat) return;
  lua_pushboolean(L, true);
  lua_setfield(L, -2, "flat");
}

void bind_set_box(lua_State *L, const int32_t low[3], const int32_t high[3]) {
  bind_push_shape(L, NEAP_SHAPE(low[0], low[1], low[2]));
  lua_setfield(L, -2, "min");
  bind_push_shape(L, NEAP_SHAPE(high[0], high[1], high[2]));
  lua_setfield(L, -2, "max");
}

void bind_set_number(lua_State *L, const char *name, double value) {
  lua_pushnumber(L, value);
  lua_setfield(L, -2, name);
}

static int placement(lua_State *L) {
  bind_push_placement(L, &bind_volume(L, 1)->placement);
  return 1;
}

static int placed(lua_State *L) {
  const NeapVolume *volume = bind_volume(L, 1);
  NeapPlacement given = read_placement(L, 2);
  NeapVolume *out = bind_push_volume(L);
  *out = neap_volume_share(volume);
  out->placement.to_world = given.to_world;
  return 1;
}

static int coarser(lua_State *L) {
  NeapPlacement fine = read_placement(L, 1), coarse = neap_coarser(&fine);
  bind_push_placement(L, &coarse);
  return 1;
}

static int voxel_size(lua_State *L) {
  NeapPlacement given = read_placement(L, 1);
  lua_pushnumber(L, neap_voxel_size(&given));
  return 1;
}

static int background(lua_State *L) {
  const NeapVolume *volume = bind_volume(L, 1);
  lua_createtable(L, volume->channels, 0);
  for (int c = 0; c < volume->channels; c++) {
    lua_pushnumber(L, volume->background[c]);
    lua_rawseti(L, -2, c + 1);
  }
  return 1;
}

static int summary(lua_State *L) {
  const NeapVolume *volume = bind_volume(L, 1);
  NeapVolumeSummary found;
  bind_return(L, neap_volume_summarise(&found, volume), 0);
  lua_newtable(L);
  bind_set_number(L, "voxels", (double)found.voxels);
  bind_set_number(L, "leaves", (double)volume->count);
  bind_set_number(L, "sum", found.sum);
  bind_set_number(L, "squares", found.squares);
  bind_set_number(L, "least", found.low);
  bind_set_number(L, "greatest", found.high);
  if (found.voxels) bind_set_box(L, found.box.low, found.box.high);
  return 1;
}

static int variation(lua_State *L) {
  double total = 0;
  bool ok = neap_volume_variation(&total, bind_volume(L, 1));
  lua_pushnumber(L, total);
  return bind_return(L, ok, 1);
}

static int mismatch(lua_State *L) {
  const NeapVolume *a = bind_volume(L, 1), *b = bind_volume(L, 2);
  bind_return(L, neap_require_channels("mismatch", b, a->channels), 0);
  lua_pushnumber(L, neap_volume_mismatch(a, b));
  return 1;
}

static int from_tensor(lua_State *L) {
  const NeapTensor *tensor = bind_tensor(L, 1, "neap.volume: the values");
  NeapPlacement given = read_placement(L, 2);
  int32_t low[3];
  read_voxel(L, 3, low);
  bool all_active = lua_toboolean(L, 4);
  if (neap_is_tracked(tensor))
    bind_raise(L, "neap.volume: volumes have no gradient; detach the tensor first");
  float band = (float)luaL_optnumber(L, 5, 0);
  NeapVolume *volume = bind_push_volume(L);
  bool ok = neap_volume_from_tensor(volume, tensor, &given, low, all_active);
  if (ok && band > 0) neap_make_level_set(volume, band);
  return bind_return(L, ok, 1);
}

static int to_tensor(lua_State *L) {
  const NeapVolume *volume = bind_volume(L, 1);
  NeapVoxelBox box = read_box(L, 2);
  return bind_return(L, neap_volume_to_tensor(bind_push_tensor(L), volume, box), 1);
}

static int to_points(lua_State *L) {
  const NeapVolume *volume = bind_volume(L, 1), *displacement = optional_volume(L, 2);
  NeapTensor *positions = bind_push_tensor(L), *values = bind_push_tensor(L);
  return bind_return(L, neap_volume_to_points(positions, values, volume, displacement), 2);
}

static int cover(lua_State *L) {
  NeapPlacement given = read_placement(L, 1);
  double margin = bind_number(L, 3, "the margin");
  int count = (int)bind_list(L, 2, "the parts");
  NeapVolume *region = bind_push_volume(L);
  region->placement = given;
  for (int i = 1; i <= count; i++) {
    lua_rawgeti(L, 2, i);
    bind_table(L, -1, "a part");
    for (int k = 1; k <= 3; k++) lua_rawgeti(L, -k, k);
    bind_return(L,
                neap_region_cover(region, bind_volume(L, -3), optional_volume(L, -2),
                                  luaL_optnumber(L, -1, 1), margin),
                0);
    lua_pop(L, 4);
  }
  return bind_return(L, neap_allocate_values(region, 0, NULL), 1);
}

static int dilate(lua_State *L) {
  const NeapVolume *volume = bind_volume(L, 1);
  int radius = read_int(L, 2, "the radius");
  return bind_return(L, neap_region_dilate(bind_push_volume(L), volume, radius), 1);
}

static int erode(lua_State *L) {
  const NeapVolume *volume = bind_volume(L, 1);
  int radius = read_int(L, 2, "the radius");
  return bind_return(L, neap_region_erode(bind_push_volume(L), volume, radius), 1);
}

static int prune(lua_State *L) {
  const NeapVolume *volume = bind_volume(L, 1);
  NeapPruning pruning = {(float)bind_number(L, 2, "the threshold"), lua_toboolean(L, 3), NULL};
  NeapVoxelBox box;
  if (!lua_isnoneornil(L, 4)) box = read_box(L, 4), pruning.box = &box;
  return bind_return(L, neap_volume_prune(bind_push_volume(L), volume, pruning), 1);
}

static int threshold(lua_State *L) {
  lua_pushnumber(L, neap_pruning_threshold(bind_volume(L, 1), bind_number(L, 2, "the count"),
                                           (float)bind_number(L, 3, "the limit")));
  return 1;
}

static int trace(lua_State *L) {
  const NeapVolume *velocity = bind_volume(L, 1), *where = bind_volume(L, 2);
  double time = bind_number(L, 3, "the time");
  int order = read_int(L, 4, "the order"), steps = read_int(L, 5, "the steps");
  return bind_return(L, neap_volume_trace(bind_push_volume(L), velocity, where, time, order, steps), 1);
}

static int warp(lua_State *L) {
  const NeapVolume *source = bind_volume(L, 1), *where = bind_volume(L, 2), *by = optional_volume(L, 3);
  bool cubic = lua_toboolean(L, 4);
  return bind_return(L, neap_volume_warp(bind_push_volume(L), source, where, by, cubic), 1);
}

static int splat(lua_State *L) {
  const NeapVolume *volume = bind_volume(L, 1), *by = bind_volume(L, 2), *importance = bind_volume(L, 3);
  return bind_return(L, neap_volume_splat(bind_push_volume(L), volume, by, importance), 1);
}

static int filter(lua_State *L) {
  static const char *const KINDS[] = {[NEAP_MEAN_FILTER] = "mean", [NEAP_MEDIAN_FILTER] = "median", NULL};
  const NeapVolume *volume = bind_volume(L, 1), *limit = optional_volume(L, 4);
  NeapVolumeFilter kind = (NeapVolumeFilter)luaL_checkoption(L, 2, NULL, KINDS);
  double amount = bind_number(L, 3, "the amount");
  return bind_return(L, neap_volume_filter(bind_push_volume(L), volume, kind, amount, limit), 1);
}

static int unary(lua_State *L, bool (*operation)(NeapVolume *, const NeapVolume *)) {
  const NeapVolume *volume = bind_volume(L, 1);
  return bind_return(L, operation(bind_push_volume(L), volume), 1);
}

static int binary(lua_State *L, bool (*operation)(NeapVolume *, const NeapVolume *, const NeapVolume *)) {
  const NeapVolume *a = bind_volume(L, 1), *b = bind_volume(L, 2);
  return bind_return(L, operation(bind_push_volume(L), a, b), 1);
}

static int coarsen(lua_State *L) {
  return unary(L, neap_volume_coarsen);
}

static int weigh(lua_State *L) {
  return unary(L, neap_volume_weigh);
}

static int extend(lua_State *L) {
  return binary(L, neap_volume_extend);
}

static int stack(lua_State *L) {
  return binary(L, neap_volume_stack);
}

static int linearise(lua_State *L) {
  return binary(L, neap_flow_linearise);
}

static int combine(lua_State *L) {
  const NeapVolume *a = bind_volume(L, 1), *b = optional_volume(L, 3);
  double p = bind_number(L, 2, "a factor"), q = b ? bind_number(L, 4, "a factor") : 0;
  return bind_return(L, neap_volume_combine(bind_push_volume(L), a, p, b, q), 1);
}

static int pick(lua_State *L) {
  const NeapVolume *volume = bind_volume(L, 1);
  int first = read_int(L, 2, "the channel"), count = read_int(L, 3, "the count");
  return bind_return(L, neap_volume_channels(bind_push_volume(L), volume, first - 1, count), 1);
}

static int clamp(lua_State *L) {
  const NeapVolume *volume = bind_volume(L, 1);
  double low = bind_number(L, 2, "a bound"), high = bind_number(L, 3, "a bound");
  return bind_return(L, neap_volume_clamp(bind_push_volume(L), volume, low, high), 1);
}

static int compress(lua_State *L) {
  const NeapVolume *volume = bind_volume(L, 1);
  double knee = bind_number(L, 2, "the knee");
  return bind_return(L, neap_volume_compress(bind_push_volume(L), volume, knee), 1);
}

static int relax(lua_State *L) {
  const NeapVolume *terms = bind_volume(L, 1), *shift = bind_volume(L, 2);
  NeapFlowSolve solve = {bind_number(L, 3, "the smoothness"), bind_number(L, 4, "the damping"),
                         read_int(L, 5, "the sweeps")};
  return bind_return(L, neap_flow_relax(bind_push_volume(L), terms, shift, solve), 1);
}

static int settle(lua_State *L) {
  const NeapVolume *path = bind_volume(L, 1), *chord = bind_volume(L, 2);
  double least = bind_number(L, 3, "a length"), most = bind_number(L, 4, "a length");
  return bind_return(L, neap_flow_settle(bind_push_volume(L), path, chord, least, most), 1);
}

static int blend(lua_State *L) {
  NeapKeyPair keys = {{bind_volume(L, 1), bind_volume(L, 2)}, {bind_volume(L, 3), bind_volume(L, 4)}};
  double time = bind_number(L, 5, "the time");
  return bind_return(L, neap_flow_blend(bind_push_volume(L), keys, time), 1);
}

static int freedom(lua_State *L) {
  const NeapVolume *blended = bind_volume(L, 1), *first = bind_volume(L, 2), *second = bind_volume(L, 3);
  double peak = bind_number(L, 4, "the peak");
  return bind_return(L, neap_flow_freedom(bind_push_volume(L), blended, first, second, peak), 1);
}

static int trim(lua_State *L) {
  const NeapVolume *blended = bind_volume(L, 1), *first = bind_volume(L, 2), *second = bind_volume(L, 3);
  double most = bind_number(L, 4, "the threshold");
  return bind_return(L, neap_flow_trim(bind_push_volume(L), blended, first, second, most), 1);
}

static int index_points(lua_State *L) {
  const NeapTensor *positions = bind_tensor(L, 1, "neap.point_index: the positions");
  NeapPlacement given = read_placement(L, 2);
  bind_collect_storage(L);
  return bind_return(L, neap_point_index(bind_push_handle(L, &INDEX), positions, &given), 1);
}

static int occupied(lua_State *L) {
  const NeapPointIndex *index = bind_handle(L, 1, &INDEX);
  *bind_push_volume(L) = neap_volume_share(&index->voxels);
  return 1;
}

static int near(lua_State *L) {
  const NeapPointIndex *index = bind_handle(L, 1, &INDEX);
  double position[3], radius = bind_number(L, 3, "near: the radius");
  read_numbers(L, 2, position, 3, "near: the position");
  return bind_return(L, neap_points_near(bind_push_tensor(L), index, position, radius), 1);
}

static int fit(lua_State *L) {
  const NeapPointIndex *index = bind_handle(L, 1, &INDEX);
  const NeapTensor *values = bind_tensor(L, 2, "resample: the values");
  const NeapVolume *where = bind_volume(L, 3);
  int degree = read_int(L, 4, "the degree");
  double radius = bind_number(L, 5, "the radius");
  if (neap_is_tracked(values)) bind_raise(L, "resample: volumes have no gradient; detach the values first");
  return bind_return(L, neap_points_resample(bind_push_volume(L), index, values, where, degree, radius), 1);
}

// The table in which a class's handles find their methods.
static void set_methods(lua_State *L, const char *name, const BindClass *kind) {
  bind_push_handle(L, kind);
  luaL_getmetafield(L, -1, "__index");
  lua_setfield(L, -3, name);
  lua_pop(L, 1);
}

int bind_open_volume(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"background", background},
                                       {"blend", blend},
                                       {"clamp", clamp},
                                       {"coarsen", coarsen},
                                       {"coarser", coarser},
                                       {"combine", combine},
                                       {"compress", compress},
                                       {"cover", cover},
                                       {"dilate", dilate},
                                       {"erode", erode},
                                       {"extend", extend},
                                       {"filter", filter},
                                       {"fit", fit},
                                       {"freedom", freedom},
                                       {"from_tensor", from_tensor},
                                       {"index", index_points},
                                       {"linearise", linearise},
                                       {"mismatch", mismatch},
                                       {"near", near},
                                       {"occupied", occupied},
                                       {"pick", pick},
                                       {"placed", placed},
                                       {"placement", placement},
                                       {"prune", prune},
                                       {"relax", relax},
                                       {"settle", settle},
                                       {"splat", splat},
                                       {"stack", stack},
                                       {"summary", summary},
                                       {"threshold", threshold},
                                       {"to_points", to_points},
                                       {"to_tensor", to_tensor},
                                       {"trace", trace},
                                       {"trim", trim},
                                       {"variation", variation},
                                       {"voxel_size", voxel_size},
                                       {"warp", warp},
                                       {"weigh", weigh},
                                       {0}};
  bind_module(L, FUNCTIONS);
  set_methods(L, "Volume", &VOLUME);
  set_methods(L, "PointIndex", &INDEX);
  return 1;
}
