// OpenVDB compresses on one thread, which for a small cache takes a third as long as making a frame. So a
// file is written while the next is made.
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "core/machine.h"
#include "core/threads.h"
#include "io/files.h"
#include "retime/vdb.h"

static struct {
  pthread_t thread;
  bool is_running;
  NeapVdb *file;
  char temporary[PATH_MAX], path[PATH_MAX], problem[PATH_MAX + 256];
} saving;

static void *save(void *unused) {
  const NeapVdbShim *shim = neap_vdb();
  if (!shim->write(saving.file, saving.temporary))
    snprintf(saving.problem, sizeof saving.problem, "%s: %s", saving.path, shim->error());
  else if (!neap_commit_file(saving.temporary, saving.path))
    snprintf(saving.problem, sizeof saving.problem, "%s", neap_error());
  if (saving.problem[0]) remove(saving.temporary);
  shim->destroy(saving.file);
  return unused;
}

static void *save_aside(void *unused) {
  neap_machine_unbind();
  return save(unused);
}

void neap_vdb_wait(void) {
  if (saving.is_running) pthread_join(saving.thread, NULL);
  saving.is_running = false;
}

bool neap_vdb_finish_saving(void) {
  neap_vdb_wait();
  if (!saving.problem[0]) return true;
  neap_set_error("%s", saving.problem);
  saving.problem[0] = 0;
  return false;
}

bool neap_vdb_start_saving(NeapVdb *file, const char *temporary, const char *path) {
  if (!neap_vdb_finish_saving()) return false;
  NEAP_REQUIRE(strlen(temporary) < PATH_MAX && strlen(path) < PATH_MAX, "%.200s...: the path is too long",
               path);
  saving.file = file;
  memcpy(saving.temporary, temporary, strlen(temporary) + 1);
  memcpy(saving.path, path, strlen(path) + 1);
  saving.is_running = neap_threads() > 1 && pthread_create(&saving.thread, NULL, save_aside, NULL) == 0;
  if (!saving.is_running) save(NULL);
  return true;
}
