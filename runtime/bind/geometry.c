// The primitives behind neap.shape.
#include "bind/geometry.h"

#include "bind/modules.h"

NeapPrimitive bind_primitive(lua_State *L, int index) {
  static const char *const KINDS[NEAP_PRIMITIVE_COUNT + 1] = {[NEAP_SPHERE] = "sphere", [NEAP_BOX] = "box"};
  return (NeapPrimitive){(NeapPrimitiveKind)luaL_checkoption(L, index, NULL, KINDS),
                         bind_tensor(L, index + 1, "a shape's centre"),
                         bind_tensor(L, index + 2, "a shape's extent")};
}

static int check(lua_State *L) {
  NeapPrimitive primitive = bind_primitive(L, 3);
  return bind_return(
      L,
      neap_primitive_check(bind_string(L, 1, "the caller"), &primitive, (int)bind_integer(L, 2, "the axes")),
      0);
}

int bind_open_geometry(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"check", check}, {0}});
}
