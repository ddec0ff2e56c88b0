// The obstacles of a box of particles.
#include "bind/geometry.h"
#include "bind/modules.h"
#include "bind/particles.h"
#include "geometry/affine.h"

static const BindClass OBSTACLES;

const NeapObstacles *bind_obstacles(lua_State *L, int index) {
  return bind_handle(L, index, &OBSTACLES);
}

static int new_obstacles(lua_State *L) {
  NeapObstacles settings = {.dim = (int)bind_list(L, 1, "the size"),
                            .cell = bind_number(L, 2, "the size of a cell"),
                            .band = bind_number(L, 3, "the band")};
  bind_triple(settings.size, L, 1, "the size");
  bind_collect_storage(L);
  *(NeapObstacles *)bind_push_handle(L, &OBSTACLES) = settings;
  return 1;
}

static void check(lua_State *L, bool ok, const char *who) {
  bind_return(L, ok || NEAP_FAIL("%s: %s", who, neap_error()), 0);
}

static int obstacles_add(lua_State *L) {
  NeapObstacles *obstacles = bind_handle(L, 1, &OBSTACLES);
  const char *who = bind_string(L, 2, "the name");
  const NeapGeometry *shape = bind_geometry(L, 3);
  double center[3];
  bool is_free = !lua_isnoneornil(L, 4);
  if (is_free) bind_triple(center, L, 4, "the centre");
  check(L, is_free ? neap_obstacles_add_free(obstacles, shape, center) : neap_obstacles_add(obstacles, shape),
        who);
  return 0;
}

static int index_at(lua_State *L, int index, const NeapObstacles *obstacles) {
  int64_t given = bind_integer(L, index, "the obstacle");
  if (given < 1 || given > obstacles->count) bind_mismatch(L, index, "the obstacle", "one of the set");
  return (int)given - 1;
}

static int obstacles_place(lua_State *L) {
  enum { WHO = 2, INDEX, NOW, AFTER, SPAN };
  NeapObstacles *obstacles = bind_handle(L, 1, &OBSTACLES);
  const char *who = bind_string(L, WHO, "the name");
  const NeapGeometry *now = bind_geometry(L, NOW),
                     *after = lua_isnil(L, AFTER) ? NULL : bind_geometry(L, AFTER);
  double span = bind_number(L, SPAN, "the span"), fastest = 0;
  check(L, neap_obstacles_place(obstacles, index_at(L, INDEX, obstacles), now, after, span, &fastest), who);
  lua_pushnumber(L, fastest);
  return 1;
}

static int obstacles_move(lua_State *L) {
  enum { INDEX = 2, POSITION, REAL, IMAGINARY, VELOCITY, SPIN, SPAN };
  NeapObstacles *obstacles = bind_handle(L, 1, &OBSTACLES);
  NeapObstacleMotion motion;
  Quaternion turn = {.w = bind_number(L, REAL, "the orientation")};
  bind_triple(turn.v.at, L, IMAGINARY, "the orientation");
  Affine turned = rotation(turn);
  for (int i = 0; i < 9; i++) motion.rotation[i] = turned.rows[i / 3].at[i % 3];
  bind_triple(motion.position, L, POSITION, "the position");
  bind_triple(motion.velocity, L, VELOCITY, "the velocity");
  bind_triple(motion.spin, L, SPIN, "the angular velocity");
  NeapObstacle *obstacle = obstacles->items + index_at(L, INDEX, obstacles);
  lua_pushnumber(L, neap_obstacle_move(obstacle, &motion, bind_number(L, SPAN, "the span")));
  return 1;
}

static void push_vector(lua_State *L, const float vector[3], int dim) {
  lua_createtable(L, dim, 0);
  for (int axis = 0; axis < dim; axis++) {
    lua_pushnumber(L, vector[axis]);
    lua_rawseti(L, -2, axis + 1);
  }
}

static int obstacles_touch(lua_State *L) {
  const NeapObstacles *obstacles = bind_obstacles(L, 1);
  double at[3];
  bind_triple(at, L, 3, "the point");
  float point[3] = {(float)at[0], (float)at[1], (float)at[2]}, ahead = (float)luaL_optnumber(L, 4, 0);
  NeapTouch touch;
  if (!neap_touch(obstacles->items + index_at(L, 2, obstacles), obstacles->samples, point, ahead, &touch))
    return 0;
  lua_pushnumber(L, touch.distance);
  push_vector(L, touch.normal, obstacles->dim);
  push_vector(L, touch.velocity, obstacles->dim);
  return 3;
}

static int obstacles_samples(lua_State *L) {
  const NeapObstacles *obstacles = bind_obstacles(L, 1);
  lua_pushnumber(L, (double)obstacles->sample_count);
  lua_pushnumber(L, (double)obstacles->samples_version);
  return 2;
}

static void destroy(void *obstacles) {
  neap_obstacles_release(obstacles);
}

static const luaL_Reg METHODS[] = {{"add", obstacles_add},         {"place", obstacles_place},
                                   {"move", obstacles_move},       {"touch", obstacles_touch},
                                   {"samples", obstacles_samples}, {0}};
static const BindClass OBSTACLES = {"obstacle set", sizeof(NeapObstacles), METHODS, destroy};

int bind_open_obstacles(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"new", new_obstacles}, {0}});
}
