// Pictures.
#include "bind/bind.h"
#include "bind/modules.h"
#include "io/base64.h"
#include "io/image.h"
#include "render/daylight.h"
#include "render/measures.h"
#include "render/movie.h"
#include "render/objects.h"
#include "render/strokes.h"

static int render_movie(lua_State *L) {
  const char *path = bind_string(L, 1, "movie: the path");
  size_t count = bind_list(L, 2, "movie: the panels");
  int64_t stride = bind_integer(L, 3, "movie: the stride");
  if (count > NEAP_MAX_PANELS) bind_raise(L, "movie: takes 1 to %d panels", NEAP_MAX_PANELS);
  luaL_checkstack(L, 4 * NEAP_MAX_PANELS, "movie");
  NeapPanel panels[NEAP_MAX_PANELS];
  for (int i = 0; i < (int)count; i++) {
    lua_rawgeti(L, 2, i + 1);
    int panel = lua_gettop(L);
    bind_table(L, panel, "movie: a panel");
    lua_getfield(L, panel, "title");
    lua_getfield(L, panel, "frames");
    lua_getfield(L, panel, "scale");
    panels[i] = (NeapPanel){.title = bind_string(L, panel + 1, "movie: a panel's title"),
                            .frames = bind_tensor(L, panel + 2, "movie: a panel's frames"),
                            .scale = (int)bind_integer(L, panel + 3, "movie: a panel's scale")};
  }
  return bind_return(L, neap_write_movie(path, panels, (int)count, stride), 0);
}

static int render_base64(lua_State *L) {
  size_t count = 0;
  const char *bytes = luaL_checklstring(L, 1, &count);
  char *digits = lua_newuserdata(L, neap_base64_length(count));
  neap_base64(digits, (const uint8_t *)bytes, count);
  lua_pushlstring(L, digits, neap_base64_length(count));
  return 1;
}

// Entries of the table that is the first argument.

static NeapColouring colouring_entries(lua_State *L) {
  static const char *const MAPS[NEAP_MAP_COUNT + 1] = {[NEAP_SEQUENTIAL] = "sequential",
                                                       [NEAP_DIVERGING] = "diverging",
                                                       [NEAP_SMOKE] = "smoke",
                                                       [NEAP_FIRE] = "fire",
                                                       [NEAP_OCEAN] = "ocean"};
  lua_getfield(L, 1, "colours");
  NeapColourMap map = (NeapColourMap)luaL_checkoption(L, lua_gettop(L), "sequential", MAPS);
  lua_pop(L, 1);
  return (NeapColouring){map, bind_number_entry(L, 1, "low"), bind_number_entry(L, 1, "high")};
}

static NeapBearing camera_entries(lua_State *L) {
  return (NeapBearing){bind_number_entry(L, 1, "azimuth"), bind_number_entry(L, 1, "elevation")};
}

static int render_plane(lua_State *L) {
  bind_table(L, 1, "the plane");
  int width = bind_small_integer(L, 2, "the width"), height = bind_small_integer(L, 3, "the height");
  NeapPlane plane = {bind_tensor_entry(L, 1, "values"),
                     colouring_entries(L),
                     bind_tensor_entry(L, 1, "solid"),
                     bind_tensor_entry(L, 1, "velocity"),
                     {bind_number_entry(L, 1, "left"), bind_number_entry(L, 1, "bottom")},
                     {bind_number_entry(L, 1, "right"), bind_number_entry(L, 1, "top")}};
  luaL_argcheck(L, plane.values, 1, "the values are missing");
  return bind_return(L, neap_draw_plane(bind_push_tensor(L), &plane, width, height), 1);
}

static int render_volume(lua_State *L) {
  bind_table(L, 1, "the volume");
  int width = bind_small_integer(L, 2, "the width"), height = bind_small_integer(L, 3, "the height");
  float albedo = (float)bind_number_entry(L, 1, "albedo");
  NeapSmokeBox volume = {
      .density = bind_tensor_entry(L, 1, "density"),
      .extinction = bind_number_entry(L, 1, "extinction"),
      .albedo = {albedo, albedo, albedo},
      .tint = bind_tensor_entry(L, 1, "tint"),
      .colouring = colouring_entries(L),
      .temperature = bind_tensor_entry(L, 1, "temperature"),
      .flame = bind_tensor_entry(L, 1, "flame"),
      .ambient = bind_number_entry(L, 1, "ambient"),
      .hottest = bind_number_entry(L, 1, "hottest"),
      .emission = bind_number_entry(L, 1, "emission"),
      .solid = bind_tensor_entry(L, 1, "solid"),
      .camera = camera_entries(L),
      .sun = {bind_number_entry(L, 1, "sun_azimuth"), bind_number_entry(L, 1, "sun_elevation")},
      .zoom = bind_number_entry(L, 1, "zoom"),
      .turntable = bind_flag_entry(L, 1, "turntable"),
      .sunlight = bind_number_entry(L, 1, "sunlight")};
  return bind_return(L, neap_draw_volume(bind_push_tensor(L), &volume, width, height), 1);
}

static NeapTriangles triangles_entry(lua_State *L, const char *vertices, const char *triangles) {
  return (NeapTriangles){bind_tensor_entry(L, 1, vertices), bind_tensor_entry(L, 1, triangles)};
}

static NeapBeads beads_entries(lua_State *L) {
  return (NeapBeads){bind_tensor_entry(L, 1, "centres"), bind_tensor_entry(L, 1, "radii"),
                     bind_tensor_entry(L, 1, "tints"), colouring_entries(L)};
}

static int render_objects(lua_State *L) {
  bind_table(L, 1, "the objects");
  NeapObjects objects = {
      .cells = bind_shape(L, 2, "the cells"),
      .liquid = triangles_entry(L, "vertices", "triangles"),
      .solid = triangles_entry(L, "solid_vertices", "solid_triangles"),
      .beads = beads_entries(L),
      .heap = bind_tensor_entry(L, 1, "heap"),
      .cover = bind_tensor_entry(L, 1, "cover"),
      .fine = (int)bind_number_entry(L, 1, "fine"),
      .absorption = bind_number_entry(L, 1, "absorption"),
      .camera = camera_entries(L),
      .sun = {bind_number_entry(L, 1, "sun_azimuth"), bind_number_entry(L, 1, "sun_elevation")},
      .zoom = bind_number_entry(L, 1, "zoom"),
      .turntable = bind_flag_entry(L, 1, "turntable"),
      .sunlight = bind_number_entry(L, 1, "sunlight")};
  int width = bind_small_integer(L, 3, "the width"), height = bind_small_integer(L, 4, "the height");
  return bind_return(L, neap_draw_objects(bind_push_tensor(L), &objects, width, height), 1);
}

static int render_heap(lua_State *L) {
  bind_table(L, 1, "the balls");
  NeapBeads balls = beads_entries(L);
  NeapShape cells = bind_shape(L, 2, "the cells");
  NeapTensor *heap = bind_push_tensor(L), *at_centres = bind_push_tensor(L);
  return bind_return(
      L, neap_heap_balls(heap, at_centres, &balls, cells, (int)bind_number_entry(L, 1, "fine")), 2);
}

static int render_discs(lua_State *L) {
  bind_table(L, 1, "the discs");
  NeapBeads beads = beads_entries(L);
  return bind_return(L, neap_draw_discs(bind_writable_tensor(L, 2, "the picture"), &beads), 0);
}

static int render_strokes(lua_State *L) {
  const NeapTensor *strokes = bind_tensor(L, 1, "the strokes");
  int width = bind_small_integer(L, 2, "the width"), height = bind_small_integer(L, 3, "the height");
  return bind_return(L, neap_draw_strokes(bind_push_tensor(L), strokes, width, height), 1);
}

static int render_aspect(lua_State *L) {
  bind_table(L, 1, "the volume");
  lua_pushnumber(L, neap_volume_aspect(bind_shape(L, 2, "the cells"), camera_entries(L),
                                       bind_flag_entry(L, 1, "turntable")));
  return 1;
}

static int render_legend(lua_State *L) {
  bind_table(L, 1, "the colouring");
  const NeapTensor *picture = bind_tensor(L, 2, "the picture");
  NeapColouring colouring = colouring_entries(L);
  NeapLegend legend = {bind_string(L, 3, "the title"), bind_string(L, 4, "the note"),
                       bind_flag_entry(L, 1, "colours") ? &colouring : NULL, lua_toboolean(L, 5)};
  return bind_return(L, neap_add_legend(bind_push_tensor(L), picture, &legend), 1);
}

static int render_centre(lua_State *L) {
  const NeapTensor *velocity = bind_tensor(L, 1, "the velocity");
  return bind_return(L, neap_centre_velocity(bind_push_tensor(L), velocity), 1);
}

static int render_vorticity(lua_State *L) {
  const NeapTensor *velocity = bind_tensor(L, 1, "the velocity");
  double dx = bind_number(L, 2, "the size of a cell");
  return bind_return(L, neap_vorticity_of(bind_push_tensor(L), velocity, dx), 1);
}

static int render_typical(lua_State *L) {
  double magnitude = 0;
  bool ok =
      neap_typical_magnitude(&magnitude, bind_tensor(L, 1, "the field"), bind_number(L, 2, "the share"));
  lua_pushnumber(L, magnitude);
  return bind_return(L, ok, 1);
}

typedef struct {
  NeapPng *png;
  NeapShape shape;
} PngFile;

static const BindClass PNG;

static int png_add(lua_State *L) {
  const PngFile *file = bind_handle(L, 1, &PNG);
  const NeapTensor *picture = bind_tensor(L, 2, "the picture");
  if (picture->type != NEAP_FLOAT32 || !neap_same_shape(picture->shape, file->shape))
    bind_raise(L, "render: a frame's picture has shape %s, but the first has %s",
               neap_shape_text(picture->shape).text, neap_shape_text(file->shape).text);
  return bind_return(L, neap_png_add_floats(file->png, picture->floats), 0);
}

static int png_finish(lua_State *L) {
  bool ok = neap_png_finish(((PngFile *)bind_handle(L, 1, &PNG))->png);
  bind_close_handle(L, 1, &PNG);
  return bind_return(L, ok, 0);
}

static void destroy_png(void *file) {
  neap_png_free(((PngFile *)file)->png);
}

static const luaL_Reg PNG_METHODS[] = {{"add", png_add}, {"finish", png_finish}, {NULL, NULL}};
static const BindClass PNG = {"PNG file", sizeof(PngFile), PNG_METHODS, destroy_png};

static int render_png(lua_State *L) {
  const char *path = bind_string(L, 1, "the path");
  NeapAnimation animation = {bind_small_integer(L, 2, "the width"), bind_small_integer(L, 3, "the height"),
                             bind_small_integer(L, 4, "the frames"),
                             bind_small_integer(L, 5, "the frames a second"), NULL};
  PngFile *file = bind_push_handle(L, &PNG);
  *file = (PngFile){neap_png_open(path, &animation), NEAP_SHAPE(animation.height, animation.width, 3)};
  return bind_return(L, file->png, 1);
}

static int render_read_image(lua_State *L) {
  const char *path = bind_string(L, 1, "neap.read_image: the path");
  return bind_return(L, neap_read_png(bind_push_tensor(L), path), 1);
}

int bind_open_render(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"aspect", render_aspect},
                                       {"base64", render_base64},
                                       {"centre", render_centre},
                                       {"discs", render_discs},
                                       {"heap", render_heap},
                                       {"legend", render_legend},
                                       {"objects", render_objects},
                                       {"movie", render_movie},
                                       {"plane", render_plane},
                                       {"png", render_png},
                                       {"read_image", render_read_image},
                                       {"strokes", render_strokes},
                                       {"typical", render_typical},
                                       {"volume", render_volume},
                                       {"vorticity", render_vorticity},
                                       {NULL, NULL}};
  return bind_module(L, FUNCTIONS);
}
