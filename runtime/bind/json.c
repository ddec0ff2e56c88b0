// JSON text to Lua values, through cJSON.
#include <cjson/cJSON.h>
#include <string.h>

#include "bind/bind.h"
#include "bind/modules.h"

static void destroy_document(void *contents) {
  cJSON_Delete(*(cJSON **)contents);
}

static const BindClass DOCUMENT = {"JSON document", sizeof(cJSON *), NULL, destroy_document};

// cJSON refuses deep nesting, which bounds the recursion.
static void push_value(lua_State *L, const cJSON *value) {
  luaL_checkstack(L, 2, "JSON is nested too deeply");
  if (cJSON_IsArray(value) || cJSON_IsObject(value)) {
    lua_newtable(L);
    int index = 0;
    for (const cJSON *child = value->child; child; child = child->next) {
      push_value(L, child);
      if (cJSON_IsArray(value))
        lua_rawseti(L, -2, ++index);
      else
        lua_setfield(L, -2, child->string);
    }
  } else if (cJSON_IsString(value)) {
    lua_pushstring(L, value->valuestring);
  } else if (cJSON_IsNumber(value)) {
    lua_pushnumber(L, value->valuedouble);
  } else if (cJSON_IsBool(value)) {
    lua_pushboolean(L, cJSON_IsTrue(value));
  } else {
    lua_pushnil(L);
  }
}

static int json_parse(lua_State *L) {
  size_t length = 0;
  const char *text = luaL_checklstring(L, 1, &length), *end = text + strlen(text);
  lua_settop(L, 1);
  cJSON **document = bind_push_handle(L, &DOCUMENT);
  if (end == text + length) *document = cJSON_ParseWithOpts(text, &end, true);
  if (!*document) {
    lua_pushnil(L);
    lua_pushinteger(L, end - text + 1);
    return 2;
  }
  push_value(L, *document);
  bind_close_handle(L, 2, &DOCUMENT);
  return 1;
}

int bind_open_json(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"parse", json_parse}, {NULL, NULL}};
  return bind_module(L, FUNCTIONS);
}
