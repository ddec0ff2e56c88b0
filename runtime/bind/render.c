// Pictures.
#include "bind/bind.h"
#include "bind/modules.h"
#include "io/base64.h"
#include "render/movie.h"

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

int bind_open_render(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"base64", render_base64}, {"movie", render_movie}, {NULL, NULL}};
  return bind_module(L, FUNCTIONS);
}
