// Snow, on the processor or on a device.
#include "snow/snow.h"

#include "bind/modules.h"
#include "bind/particles.h"
#include "bind/swarm.h"

static const BindClass SNOW;

// Returns how many there are.
static int numbers_in(double *numbers, int most, lua_State *L, int table, const char *name) {
  double triple[3];
  lua_getfield(L, table, name);
  bind_triple(triple, L, lua_gettop(L), name);
  memcpy(numbers, triple, (size_t)most * sizeof *numbers);
  int count = (int)lua_objlen(L, -1);
  lua_pop(L, 1);
  return count;
}

static int new_snow(lua_State *L) {
  bind_table(L, 1, "the options");
  NeapSnowOptions o = {.spacing = bind_number_entry(L, 1, "spacing"),
                       .density = bind_number_entry(L, 1, "density"),
                       .hardness = bind_number_entry(L, 1, "hardness"),
                       .friction = bind_number_entry(L, 1, "friction"),
                       .box_friction = bind_number_entry(L, 1, "box_friction"),
                       .solid_friction = bind_number_entry(L, 1, "solid_friction"),
                       .adhesion = bind_number_entry(L, 1, "adhesion"),
                       .bond_threshold = bind_number_entry(L, 1, "bond_threshold"),
                       .sintering = bind_number_entry(L, 1, "sintering"),
                       .cfl = bind_number_entry(L, 1, "cfl")};
  o.dim = numbers_in(o.size, 3, L, 1, "size");
  numbers_in(o.gravity, 3, L, 1, "gravity");
  numbers_in(o.stiffness, 2, L, 1, "stiffness");
  numbers_in(o.strength, 2, L, 1, "strength");
  NeapGpu *gpu = lua_toboolean(L, 2) ? neap_gpu() : NULL;
  bind_return(L, gpu || !lua_toboolean(L, 2), 0);
  bind_collect_storage(L);
  return bind_return(L, neap_snow_init(bind_push_handle(L, &SNOW), &o, gpu), 1);
}

static int diameter(lua_State *L) {
  lua_pushnumber(L,
                 neap_snow_diameter((int)bind_integer(L, 1, "the axes"), bind_number(L, 2, "the spacing")));
  return 1;
}

static int snow_load(lua_State *L) {
  bind_load_swarm(L, 2, ((NeapSnow *)bind_handle(L, 1, &SNOW))->swarm);
  return 0;
}

static int snow_read(lua_State *L) {
  return bind_push_swarm(L, ((NeapSnow *)bind_handle(L, 1, &SNOW))->swarm);
}

static int snow_advance(lua_State *L) {
  enum { OBSTACLES = 2, SPAN };
  NeapSnow *snow = bind_handle(L, 1, &SNOW);
  bind_table(L, SPAN, "the span");
  NeapSnowSpan span = {.seconds = bind_number_entry(L, SPAN, "seconds"),
                       .obstacles = bind_obstacles(L, OBSTACLES),
                       .fastest = bind_number_entry(L, SPAN, "fastest"),
                       .air = bind_number_entry(L, SPAN, "air"),
                       .heat_transfer = bind_number_entry(L, SPAN, "heat_transfer"),
                       .heat_seconds = bind_number_entry(L, SPAN, "heat_seconds")};
  NeapSnowWork work = {0};
  bool ok = neap_snow_advance(snow, &span, &work);
  lua_pushinteger(L, work.substeps);
  lua_pushinteger(L, work.searches);
  return bind_return(L, ok, 2);
}

static void destroy(void *snow) {
  neap_snow_release(snow);
}

static const luaL_Reg METHODS[] = {{"load", snow_load}, {"read", snow_read}, {"advance", snow_advance}, {0}};
static const BindClass SNOW = {"snow", sizeof(NeapSnow), METHODS, destroy};

int bind_open_snow(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"new", new_snow}, {"diameter", diameter}, {0}});
}
