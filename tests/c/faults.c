// A library to preload, which makes things go wrong from one moment on. tests/lua/faults_spec.lua uses it.
//
//   FAULT=kill     kill -9 at a call that writes, syncs or renames
//   FAULT=disk     from such a call on, no file takes another byte
//   FAULT=memory   from an allocation on, the system gives no more storage
//
// All processes count those calls together, in the 8 bytes of the file $FAULT_COUNT. The moment is $FAULT_AT.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static atomic_long *calls;
static long moment;
static const char *fault = "";

__attribute__((constructor)) static void start(void) {
  const char *path = getenv("FAULT_COUNT"), *at = getenv("FAULT_AT"), *kind = getenv("FAULT");
  if (!path || !at || !kind) abort();
  int file = open(path, O_RDWR | O_CLOEXEC);
  calls = mmap(NULL, sizeof *calls, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (calls == MAP_FAILED) abort();
  close(file);
  moment = strtol(at, NULL, 10);
  fault = kind;
}

static bool is_due(const char *kind) {
  return strcmp(fault, kind) == 0 && ++*calls >= moment;
}

// A limit on size reaches the writes inside the C library too, which cannot be wrapped.
static void touch_disk(void) {
  if (is_due("kill")) raise(SIGKILL);
  if (is_due("disk")) {
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0});
  }
}

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

// The C library's headers have their own names for the parameters.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

ssize_t write(int file, const void *bytes, size_t size) {
  touch_disk();
  return REAL(write)(file, bytes, size);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset) {
  touch_disk();
  return REAL(pwrite64)(file, bytes, size, offset);
}

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset) {
  return pwrite64(file, bytes, size, offset);
}

int fclose(FILE *file) {
  touch_disk();
  return REAL(fclose)(file);
}

int fsync(int file) {
  touch_disk();
  return REAL(fsync)(file);
}

int rename(const char *from, const char *to) {
  touch_disk();
  return REAL(rename)(from, to);
}

int remove(const char *path) {
  touch_disk();
  return REAL(remove)(path);
}

void *aligned_alloc(size_t alignment, size_t size) {
  if (!is_due("memory")) return REAL(aligned_alloc)(alignment, size);
  errno = ENOMEM;
  return NULL;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
