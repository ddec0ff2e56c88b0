// The prompt's line editor, through libedit. neap/native/editor.lua describes it.
#include <errno.h>
#include <histedit.h>
#include <langinfo.h>
#include <lauxlib.h>
#include <locale.h>
#include <stdbool.h>
#include <string.h>

enum { PROMPT = 1, COMPLETE, HISTORY_ENTRIES = 1000 };

static EditLine *editor;
static History *entries;
static lua_State *reading; // the arguments of `read` are on its stack
static bool cancelled;

static char *prompt(EditLine *unused) {
  (void)unused;
  return (char *)lua_tostring(reading, PROMPT);
}

static unsigned char complete(EditLine *self, int key) {
  (void)key;
  const LineInfo *line = el_line(self);
  lua_settop(reading, COMPLETE);
  lua_pushvalue(reading, COMPLETE);
  lua_pushlstring(reading, line->buffer, (size_t)(line->cursor - line->buffer));
  if (lua_pcall(reading, 1, 2, 0) != 0) return CC_ERROR;
  const char *addition = lua_tostring(reading, -2), *listing = lua_tostring(reading, -1);
  if (addition && *addition) el_insertstr(self, addition);
  if (listing) printf("\n%s\n", listing);
  return listing ? CC_REDISPLAY : CC_REFRESH;
}

static unsigned char cancel(EditLine *self, int key) {
  (void)self, (void)key;
  cancelled = true;
  return CC_EOF;
}

static int editor_read(lua_State *L) {
  luaL_checkstring(L, PROMPT);
  reading = L;
  cancelled = false;
  int count = 0;
  errno = 0;
  const char *line = el_gets(editor, &count);
  cancelled |= !line && errno == EINTR;
  if (line && !cancelled)
    lua_pushlstring(L, line, strlen(line) - (*line && line[strlen(line) - 1] == '\n'));
  else
    lua_pushnil(L);
  lua_pushboolean(L, cancelled);
  return 2;
}

static int editor_remember(lua_State *L) {
  history(entries, &(HistEvent){0}, H_ENTER, luaL_checkstring(L, 1));
  return 0;
}

static void bind_keys(void) {
  el_set(editor, EL_ADDFN, "complete", "Complete a name", complete);
  el_set(editor, EL_ADDFN, "cancel", "Give up the statement", cancel);
  static const char *const KEYS[][2] = {{"^I", "complete"},
                                        {"^C", "cancel"},
                                        {"^R", "em-inc-search-prev"},
                                        {"^W", "ed-delete-prev-word"},
                                        {"\\e[3~", "ed-delete-next-char"},
                                        {"\\e[1~", "ed-move-to-beg"},
                                        {"\\e[4~", "ed-move-to-end"},
                                        {"\\e[1;5C", "em-next-word"},
                                        {"\\e[1;5D", "ed-prev-word"}};
  for (size_t i = 0; i < sizeof KEYS / sizeof *KEYS; i++)
    el_set(editor, EL_BIND, KEYS[i][0], KEYS[i][1], NULL);
  // While a line is edited Ctrl-C is a key and no signal, so it cannot be lost between two reads.
  el_set(editor, EL_SETTY, "-d", "-intr", NULL);
}

int host_open_editor(lua_State *L);

int host_open_editor(lua_State *L) {
  // In the plain C locale libedit drops what is not ASCII.
  setlocale(LC_CTYPE, "");
  if (strcmp(nl_langinfo(CODESET), "UTF-8") != 0) setlocale(LC_CTYPE, "C.UTF-8");
  editor = el_init("neap", stdin, stdout, stderr);
  entries = history_init();
  if (!editor || !entries) return luaL_error(L, "the line editor cannot start");
  history(entries, &(HistEvent){0}, H_SETSIZE, HISTORY_ENTRIES);
  history(entries, &(HistEvent){0}, H_SETUNIQUE, 1);
  el_set(editor, EL_HIST, history, entries);
  el_set(editor, EL_PROMPT, prompt);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_SIGNAL, 1);
  bind_keys();
  el_source(editor, NULL);
  lua_newtable(L);
  luaL_setfuncs(L, (luaL_Reg[]){{"read", editor_read}, {"remember", editor_remember}, {0}}, 0);
  return 1;
}
