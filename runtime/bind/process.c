// Other programs, run beside this one. Each leads a process group of its own, so that a terminal's Ctrl-C
// reaches only its parent, and dies with that parent.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bind/bind.h"
#include "bind/modules.h"
#include "core/machine.h"

enum { NOT_STARTED = 127 };

typedef struct {
  pid_t id; // 0 once it has been waited for
  int status;
} Process;

static const BindClass PROCESS;

static void destroy_process(void *contents) {
  Process *process = contents;
  if (process->id <= 0) return;
  kill(-process->id, SIGKILL);
  while (waitpid(process->id, &process->status, 0) < 0 && errno == EINTR) continue;
  process->id = 0;
}

static int process_ending(lua_State *L) {
  Process *process = bind_handle(L, 1, &PROCESS);
  if (process->id > 0 && waitpid(process->id, &process->status, WNOHANG) == 0) return 0;
  process->id = 0;
  bool exited = WIFEXITED(process->status);
  lua_pushinteger(L, exited ? WEXITSTATUS(process->status) : 128 + WTERMSIG(process->status));
  lua_pushstring(L, exited ? NULL : strsignal(WTERMSIG(process->status)));
  return 2;
}

static int process_interrupt(lua_State *L) {
  const Process *process = bind_handle(L, 1, &PROCESS);
  if (process->id > 0) kill(-process->id, SIGINT);
  return 0;
}

static int process_kill(lua_State *L) {
  destroy_process(bind_handle(L, 1, &PROCESS));
  return 0;
}

static const luaL_Reg METHODS[] = {
    {"ending", process_ending}, {"interrupt", process_interrupt}, {"kill", process_kill}, {NULL, NULL}};
static const BindClass PROCESS = {"process", sizeof(Process), METHODS, destroy_process};

static _Noreturn void become(char *const *words, int log, pid_t parent) {
  setpgid(0, 0);
  neap_machine_unbind();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  if (getppid() == parent && dup2(nothing, STDIN_FILENO) >= 0 && dup2(log, STDOUT_FILENO) >= 0 &&
      dup2(log, STDERR_FILENO) >= 0) {
    execvp(words[0], words);
    dprintf(log, "%s: %s\n", words[0], strerror(errno));
  }
  _exit(NOT_STARTED);
}

static int start(lua_State *L) {
  size_t count = bind_list(L, 1, "the command");
  const char *path = bind_string(L, 2, "the log");
  if (count == 0) bind_raise(L, "the command is empty");
  const char **words = (const char **)lua_newuserdata(L, (count + 1) * sizeof *words);
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, 1, (int)i + 1);
    words[i] = bind_string(L, lua_gettop(L), "a word of the command");
    lua_pop(L, 1);
  }
  words[count] = NULL;
  Process *process = bind_push_handle(L, &PROCESS);
  int log = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (log < 0) bind_raise(L, "%s: %s", path, strerror(errno));
  pid_t parent = getpid();
  process->id = fork();
  if (process->id == 0) become((char *const *)words, log, parent);
  int problem = errno;
  close(log);
  if (process->id < 0) bind_raise(L, "%s cannot be started: %s", words[0], strerror(problem));
  // The child does the same, and either may come first.
  setpgid(process->id, process->id);
  return 1;
}

int bind_open_process(lua_State *L) {
  return bind_module(L, (luaL_Reg[]){{"start", start}, {NULL, NULL}});
}
