// OpenVDB trusts the sizes in a file, so one wrong byte can crash it or have it fill the memory. A child
// process therefore reads each file first, and takes that risk. It stays for the next file, because after
// every fork this process would fault on each page of its volumes again.
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "retime/vdb.h"

typedef struct {
  int64_t bytes;
  char path[PATH_MAX];
} Request;

// Empty for a sound file.
typedef struct {
  char cause[200];
} Reply;

static pid_t child;
static int channel;

// No sound file grows more than this in memory: a leaf of one value has masks that are not compressed.
enum { MOST_GROWTH = 200, SPARE_BYTES = 1 << 27 };

// The time is the processor's, so a slow disk does not count.
static void set_limits(int64_t bytes) {
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = 5 + bytes / 1000000}, NULL);
  char pages[32] = "";
  FILE *status = fopen("/proc/self/statm", "r");
  struct rlimit limit;
  if (status && fgets(pages, sizeof pages, status) && getrlimit(RLIMIT_AS, &limit) == 0) {
    rlim_t wanted =
        strtoull(pages, NULL, 10) * (rlim_t)getpagesize() + SPARE_BYTES + MOST_GROWTH * (rlim_t)bytes;
    limit.rlim_cur = wanted < limit.rlim_max ? wanted : limit.rlim_max;
    setrlimit(RLIMIT_AS, &limit);
  }
  if (status) fclose(status);
}

static Reply read_once(const Request *request) {
  Reply reply = {0};
  set_limits(request->bytes);
  const NeapVdbShim *shim = neap_vdb();
  NeapVdb *file = shim->read(request->path);
  bool ok = file;
  for (int grid = 0; ok && grid < shim->count(file); grid++)
    ok = shim->describe(file, grid, &(NeapVdbGrid){0});
  if (!ok) snprintf(reply.cause, sizeof reply.cause, "%s", shim->error());
  shim->destroy(file);
  return reply;
}

// Keeps none of the parent's descriptors, which may hold locks, and ends when the parent does.
static _Noreturn void serve(int end) {
  prctl(PR_SET_DUMPABLE, 0);
  signal(SIGINT, SIG_DFL);
  dup2(end, STDIN_FILENO);
  closefrom(STDOUT_FILENO);
  for (Request request; recv(STDIN_FILENO, &request, sizeof request, 0) == sizeof request;) {
    Reply reply = read_once(&request);
    send(STDIN_FILENO, &reply, sizeof reply, MSG_NOSIGNAL);
  }
  _exit(0);
}

static bool start(void) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return false;
  neap_vdb_wait();
  child = fork();
  if (child == 0) serve(ends[1]);
  close(ends[1]);
  channel = ends[0];
  if (child > 0) return true;
  close(channel);
  child = 0;
  return false;
}

static void stop(void) {
  close(channel);
  kill(child, SIGKILL);
  while (waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
  child = 0;
}

static Reply ask(const Request *request) {
  Reply reply;
  ssize_t size = send(channel, request, sizeof *request, MSG_NOSIGNAL);
  while (size >= 0 && (size = recv(channel, &reply, sizeof reply, 0)) < 0 && errno == EINTR && neap_proceed())
    size = 0;
  return size == sizeof reply ? reply : (Reply){"the file is corrupt"};
}

bool neap_vdb_probe(const char *path, int64_t bytes) {
  Request request = {.bytes = bytes};
  snprintf(request.path, sizeof request.path, "%s", path);
  // An earlier file may have harmed the child unnoticed, so only a fresh one's verdict counts against this
  // file.
  for (;;) {
    bool is_fresh = !child;
    NEAP_REQUIRE(child || start(), "%s: no process could be started to check it: %s", path, strerror(errno));
    Reply reply = ask(&request);
    if (!reply.cause[0]) return true;
    stop();
    for (char *c = reply.cause; *c; c++) *c = *c >= ' ' && *c <= '~' ? *c : '?';
    if (!neap_proceed()) return false;
    NEAP_REQUIRE(!is_fresh, "%s: %s", path, reply.cause);
  }
}
