// MP4 files.
#include "io/video.h"

#include "bind/bind.h"
#include "bind/modules.h"

static const BindClass VIDEO;

static int video_add(lua_State *L) {
  return bind_return(L, neap_video_add(bind_handle(L, 1, &VIDEO), bind_tensor(L, 2, "the picture")), 0);
}

static int video_finish(lua_State *L) {
  return bind_return(L, neap_video_finish(bind_handle(L, 1, &VIDEO)), 0);
}

static int video_close(lua_State *L) {
  bind_close_handle(L, 1, &VIDEO);
  return 0;
}

static void destroy_video(void *video) {
  neap_video_close(video);
}

static const luaL_Reg METHODS[] = {
    {"add", video_add}, {"close", video_close}, {"finish", video_finish}, {NULL, NULL}};
static const BindClass VIDEO = {"video", sizeof(NeapVideo), METHODS, destroy_video};

static int video_open(lua_State *L) {
  const char *path = bind_string(L, 1, "the path");
  int width = (int)bind_integer(L, 2, "the width"), height = (int)bind_integer(L, 3, "the height");
  int rate = (int)bind_integer(L, 4, "the frames a second");
  return bind_return(L, neap_video_open(bind_push_handle(L, &VIDEO), path, width, height, rate), 1);
}

int bind_open_video(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"open", video_open}, {NULL, NULL}};
  return bind_module(L, FUNCTIONS);
}
