// The library trusts the sizes in a file's structure, so one wrong byte there can crash it, or send it round
// a loop for ever. A child process therefore walks the structure first, and takes that risk. Ordinary errors
// are not its business: the parent meets them again, and reports them.
#include <errno.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "io/hdf5_private.h"

// Processor time, so a slow disk does not count.
enum { SECONDS_PER_OBJECT = 2 };

static void restart_timer(void) {
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = SECONDS_PER_OBJECT}, NULL);
}

static void ignore_attribute(void *context, const NeapAttribute *attribute) {
  (void)context, (void)attribute;
}

static void probe_entry(void *file, const NeapHdf5Entry *entry) {
  restart_timer();
  neap_hdf5_attributes(file, entry->name, ignore_attribute, NULL);
}

static _Noreturn void walk(const char *path) {
  prctl(PR_SET_DUMPABLE, 0);
  close(STDERR_FILENO);
  restart_timer();
  NeapHdf5 file = {0};
  if (hdf5_open_file(&file, path, NEAP_HDF5_READ)) {
    probe_entry(&file, &(NeapHdf5Entry){.name = "/"});
    neap_hdf5_list(&file, probe_entry, &file);
    // An attribute that failed to decode crashes the library only when it is freed.
    neap_hdf5_close(&file);
  }
  _exit(0);
}

bool hdf5_probe(const char *path) {
  pid_t child = fork();
  if (child == 0) walk(path);
  int status = 0;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  NEAP_REQUIRE(status == 0, "%s: the file is corrupt", path);
  return true;
}
