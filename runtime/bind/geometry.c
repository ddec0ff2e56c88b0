// The placed shapes behind neap.shape.
#include "bind/geometry.h"

#include "bind/modules.h"
#include "core/tape.h"
#include "geometry/mesh.h"

enum { MAX_PARAMETERS = 4 };

static void destroy_geometry(void *contents) {
  neap_geometry_free(*(NeapGeometry **)contents);
}

static const BindClass GEOMETRY = {
    .name = "placed shape", .size = sizeof(NeapGeometry *), .destroy = destroy_geometry};

static void destroy_mesh(void *contents) {
  neap_mesh_free(*(NeapMesh **)contents);
}

static const BindClass MESH = {.name = "mesh", .size = sizeof(NeapMesh *), .destroy = destroy_mesh};

const NeapGeometry *bind_geometry(lua_State *L, int index) {
  return *(NeapGeometry **)bind_handle(L, index, &GEOMETRY);
}

static NeapGeometry **push_geometry(lua_State *L) {
  return (NeapGeometry **)bind_push_handle(L, &GEOMETRY);
}

// The arguments from `first` on. Returns how many they are.
static int read_parameters(lua_State *L, int first, const NeapTensor *parameters[MAX_PARAMETERS]) {
  int count = lua_gettop(L) - first + 1;
  luaL_argcheck(L, count <= MAX_PARAMETERS, first + MAX_PARAMETERS, "too many parameters");
  for (int i = 0; i < count; i++) parameters[i] = bind_tensor(L, first + i, "a shape's parameter");
  return count;
}

static int primitive(lua_State *L) {
  static const char *const KINDS[NEAP_PRIMITIVE_COUNT + 1] = {
      [NEAP_SPHERE] = "sphere",     [NEAP_BOX] = "box",     [NEAP_CAPSULE] = "capsule",
      [NEAP_CYLINDER] = "cylinder", [NEAP_TORUS] = "torus", [NEAP_HALF_SPACE] = "half_space"};
  const char *who = bind_string(L, 1, "the caller");
  NeapPrimitiveKind kind = (NeapPrimitiveKind)luaL_checkoption(L, 2, NULL, KINDS);
  const NeapTensor *parameters[MAX_PARAMETERS];
  int count = read_parameters(L, 3, parameters);
  NeapGeometry **out = push_geometry(L);
  *out = neap_geometry_primitive(who, kind, parameters, count);
  return bind_return(L, *out, 1);
}

static int combine(lua_State *L) {
  static const char *const OPERATIONS[NEAP_BOOLEAN_COUNT + 1] = {
      [NEAP_UNION] = "union", [NEAP_INTERSECTION] = "intersection", [NEAP_DIFFERENCE] = "difference"};
  const char *who = bind_string(L, 1, "the caller");
  NeapBoolean operation = (NeapBoolean)luaL_checkoption(L, 2, NULL, OPERATIONS);
  int count = (int)bind_list(L, 3, "the shapes");
  const NeapGeometry **parts = (const NeapGeometry **)lua_newuserdata(L, (size_t)count * sizeof(void *));
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, 3, i + 1);
    parts[i] = bind_geometry(L, -1);
    lua_pop(L, 1);
  }
  NeapGeometry **out = push_geometry(L);
  *out = neap_geometry_combine(who, operation, parts, count);
  return bind_return(L, *out, 1);
}

static int transform(lua_State *L) {
  static const char *const KINDS[NEAP_TRANSFORM_COUNT + 1] = {[NEAP_TRANSLATE] = "translate",
                                                              [NEAP_ROTATE] = "angle",
                                                              [NEAP_ROTATE_AXIS] = "axis",
                                                              [NEAP_ROTATE_QUATERNION] = "quaternion",
                                                              [NEAP_SCALE] = "scale"};
  const char *who = bind_string(L, 1, "the caller");
  NeapTransform kind = (NeapTransform)luaL_checkoption(L, 2, NULL, KINDS);
  const NeapGeometry *geometry = bind_geometry(L, 3);
  const NeapTensor *parameters[MAX_PARAMETERS];
  int count = read_parameters(L, 4, parameters);
  NeapGeometry **out = push_geometry(L);
  *out = neap_geometry_transform(who, geometry, kind, parameters, count);
  return bind_return(L, *out, 1);
}

static int read_mesh(lua_State *L) {
  const char *path = bind_string(L, 1, "the path");
  bool z_up = lua_toboolean(L, 2);
  NeapMesh **out = (NeapMesh **)bind_push_handle(L, &MESH);
  NeapTensor triangles = {0};
  if (neap_read_triangles(&triangles, path)) *out = neap_mesh_new(path, &triangles, z_up);
  neap_release(&triangles);
  return bind_return(L, *out, 1);
}

static int section(lua_State *L) {
  const char *name = bind_string(L, 1, "the name");
  const NeapMesh *whole = *(NeapMesh **)bind_handle(L, 2, &MESH);
  double z = bind_number(L, 3, "the section");
  NeapMesh **out = (NeapMesh **)bind_push_handle(L, &MESH);
  *out = neap_mesh_section(name, whole, z);
  return bind_return(L, *out, 1);
}

static int mesh(lua_State *L) {
  const NeapMesh *solid = *(NeapMesh **)bind_handle(L, 1, &MESH);
  NeapGeometry **out = push_geometry(L);
  *out = neap_geometry_mesh(solid);
  return bind_return(L, *out, 1);
}

static int dim(lua_State *L) {
  lua_pushinteger(L, neap_geometry_dim(bind_geometry(L, 1)));
  return 1;
}

static int is_tracked(lua_State *L) {
  lua_pushboolean(L, neap_is_tracked(neap_geometry_parameters(bind_geometry(L, 1))));
  return 1;
}

static int equal(lua_State *L) {
  lua_pushboolean(L, neap_geometry_equal(bind_geometry(L, 1), bind_geometry(L, 2)));
  return 1;
}

static int bounds(lua_State *L) {
  const NeapGeometry *geometry = bind_geometry(L, 1);
  double corners[2][3];
  neap_geometry_bounds(geometry, corners[0], corners[1]);
  for (int end = 0; end < 2; end++) {
    NeapTensor *out = bind_push_tensor(L);
    bind_return(L, neap_empty(out, NEAP_SHAPE(neap_geometry_dim(geometry))), 0);
    for (int axis = 0; axis < neap_count(out); axis++) out->floats[axis] = (float)corners[end][axis];
    bind_return(
        L,
        NEAP_RECORD("shape:bounds", NULL, NEAP_INPUTS(neap_geometry_parameters(geometry)), NEAP_OUTPUTS(out)),
        0);
  }
  return 2;
}

static int motion(lua_State *L) {
  const NeapGeometry *before = bind_geometry(L, 1), *now = bind_geometry(L, 2), *after = bind_geometry(L, 3);
  double interval = bind_number(L, 4, "the interval");
  NeapTensor *out[4];
  for (int i = 0; i < 4; i++) out[i] = bind_push_tensor(L);
  return bind_return(L, neap_geometry_motion(out, before, now, after, interval), 4);
}

static int distances(lua_State *L) {
  const NeapGeometry *geometry = bind_geometry(L, 1);
  const NeapTensor *points = bind_tensor(L, 2, "the points");
  return bind_return(L, neap_geometry_sample(bind_push_tensor(L), geometry, points), 1);
}

int bind_open_geometry(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"primitive", primitive},
                                       {"combine", combine},
                                       {"transform", transform},
                                       {"read_mesh", read_mesh},
                                       {"section", section},
                                       {"mesh", mesh},
                                       {"dim", dim},
                                       {"is_tracked", is_tracked},
                                       {"equal", equal},
                                       {"bounds", bounds},
                                       {"motion", motion},
                                       {"distances", distances},
                                       {0}};
  return bind_module(L, FUNCTIONS);
}
