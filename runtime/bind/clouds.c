// Parcels of air, and their clouds.
#include "bind/bind.h"
#include "bind/modules.h"
#include "clouds/air.h"
#include "clouds/parcels.h"
#include "clouds/sky.h"

static int saturation_pressure(lua_State *L) {
  lua_pushnumber(L, neap_saturation_pressure(bind_number(L, 1, "the temperature")));
  return 1;
}

static int vapour(lua_State *L) {
  double partial = neap_saturation_pressure(bind_number(L, 1, "the temperature"));
  partial *= bind_number(L, 2, "the humidity");
  lua_pushnumber(L, neap_vapour_share(partial, bind_number(L, 3, "the pressure")));
  return 1;
}

static int weight(lua_State *L) {
  lua_pushnumber(L, NEAP_GRAVITY * neap_air_density(bind_number(L, 1, "the temperature"),
                                                    bind_number(L, 2, "the pressure"),
                                                    bind_number(L, 3, "the vapour"), 0));
  return 1;
}

static uint64_t key_entry(lua_State *L) {
  lua_getfield(L, 1, "key");
  int64_t key = bind_integer(L, -1, "the key");
  lua_pop(L, 1);
  return (uint64_t)key;
}

static NeapConvection read_convection(lua_State *L) {
  bind_table(L, 1, "the convection");
  return (NeapConvection){.atmosphere = bind_tensor_entry(L, 1, "atmosphere"),
                          .spacing = bind_number_entry(L, 1, "spacing"),
                          .sources = bind_tensor_entry(L, 1, "sources"),
                          .drift = {bind_number_entry(L, 1, "drift_x"), bind_number_entry(L, 1, "drift_z")},
                          .radius = bind_number_entry(L, 1, "radius"),
                          .heat = bind_number_entry(L, 1, "heat"),
                          .pause = bind_number_entry(L, 1, "pause"),
                          .key = key_entry(L),
                          .entrainment = bind_number_entry(L, 1, "entrainment"),
                          .detrainment = bind_number_entry(L, 1, "detrainment"),
                          .drag = bind_number_entry(L, 1, "drag"),
                          .sound_speed = bind_number_entry(L, 1, "sound_speed")};
}

static int launch(lua_State *L) {
  NeapConvection convection = read_convection(L);
  int count = bind_small_integer(L, 2, "the count");
  double time = bind_number(L, 3, "the time"), period = bind_number(L, 4, "the period");
  const NeapTensor *places = lua_isnoneornil(L, 5) ? NULL : bind_tensor(L, 5, "the places");
  return bind_return(L, neap_launch_parcels(bind_push_tensor(L), &convection, count, time, period, places),
                     1);
}

static int move(lua_State *L) {
  NeapConvection convection = read_convection(L);
  const NeapTensor *parcels = bind_tensor(L, 2, "the parcels");
  double time = bind_number(L, 3, "the time"), dt = bind_number(L, 4, "the step");
  NeapBases bases = {0, 0};
  bool ok = neap_move_parcels(bind_push_tensor(L), &bases, parcels, &convection, time, dt);
  lua_pushnumber(L, bases.sum);
  lua_pushnumber(L, bases.count);
  return bind_return(L, ok, 3);
}

static NeapLayer read_layer(lua_State *L) {
  return (NeapLayer){bind_number_entry(L, 1, "activity"), bind_number_entry(L, 1, "base"),
                     bind_number_entry(L, 1, "depth")};
}

static int follow(lua_State *L) {
  bind_table(L, 1, "the layer");
  NeapLayer layer = read_layer(L);
  bool ok = neap_follow_layer(&layer, bind_tensor(L, 2, "the parcels"), bind_number(L, 3, "the step"));
  lua_pushnumber(L, layer.activity);
  lua_pushnumber(L, layer.base);
  lua_pushnumber(L, layer.depth);
  return bind_return(L, ok, 3);
}

static NeapSky read_sky(lua_State *L) {
  bind_table(L, 1, "the sky");
  return (NeapSky){.parcels = bind_tensor_entry(L, 1, "parcels"),
                   .time = bind_number_entry(L, 1, "time"),
                   .layer = read_layer(L),
                   .wind = {bind_number_entry(L, 1, "wind_x"), bind_number_entry(L, 1, "wind_z")},
                   .tile = bind_number_entry(L, 1, "tile"),
                   .cover = bind_number_entry(L, 1, "cover"),
                   .key = key_entry(L)};
}

static int draw(lua_State *L) {
  NeapSky sky = read_sky(L);
  bind_table(L, 2, "the camera");
  NeapSkyCamera camera = {
      .eye = {bind_number_entry(L, 2, "x"), bind_number_entry(L, 2, "y"), bind_number_entry(L, 2, "z")},
      .azimuth = bind_number_entry(L, 2, "azimuth"),
      .pitch = bind_number_entry(L, 2, "pitch"),
      .width = bind_number_entry(L, 2, "width"),
      .sun_azimuth = bind_number_entry(L, 2, "sun_azimuth"),
      .sun_elevation = bind_number_entry(L, 2, "sun_elevation"),
      .opacity = bind_number_entry(L, 2, "opacity"),
      .exposure = bind_number_entry(L, 2, "exposure"),
      .normals = bind_flag_entry(L, 2, "normals"),
      .on_gpu = bind_flag_entry(L, 2, "on_gpu")};
  int width = bind_small_integer(L, 3, "the width"), height = bind_small_integer(L, 4, "the height");
  return bind_return(L, neap_draw_sky(bind_push_tensor(L), &sky, &camera, width, height), 1);
}

static int bounds(lua_State *L) {
  NeapSky sky = read_sky(L);
  double corners[2][3];
  bind_return(L, neap_sky_bounds(corners[0], corners[1], &sky), 0);
  for (int corner = 0; corner < 2; corner++) {
    lua_newtable(L);
    for (int axis = 0; axis < 3; axis++) {
      lua_pushnumber(L, corners[corner][axis]);
      lua_rawseti(L, -2, axis + 1);
    }
  }
  return 2;
}

static int sample(lua_State *L) {
  NeapSky sky = read_sky(L);
  double voxel = bind_number(L, 2, "the voxel");
  NeapShape voxels = bind_shape(L, 3, "the voxels");
  double corner[3] = {bind_number(L, 4, "x"), bind_number(L, 5, "y"), bind_number(L, 6, "z")};
  NeapTensor *density = bind_push_tensor(L);
  return bind_return(L, neap_sample_sky(density, bind_push_tensor(L), &sky, corner, voxel, voxels), 2);
}

int bind_open_clouds(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"bounds", bounds},
                                       {"draw", draw},
                                       {"follow", follow},
                                       {"launch", launch},
                                       {"move", move},
                                       {"sample", sample},
                                       {"saturation_pressure", saturation_pressure},
                                       {"vapour", vapour},
                                       {"weight", weight},
                                       {NULL, NULL}};
  bind_module(L, FUNCTIONS);
  lua_pushnumber(L, NEAP_GRAVITY / NEAP_AIR_HEAT);
  lua_setfield(L, -2, "dry_lapse");
  lua_pushinteger(L, NEAP_MAX_PARCELS);
  lua_setfield(L, -2, "most_parcels");
  return 1;
}
