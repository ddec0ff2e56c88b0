// POSIX calls, with their failures turned into messages.
#include "io/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/error.h"

NeapPathInfo neap_path_info(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0) return (NeapPathInfo){.kind = NEAP_PATH_ABSENT};
  return (NeapPathInfo){
      .kind = S_ISREG(status.st_mode)   ? NEAP_PATH_FILE
              : S_ISDIR(status.st_mode) ? NEAP_PATH_FOLDER
                                        : NEAP_PATH_OTHER,
      .bytes = status.st_size,
      .modified = (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec,
  };
}

bool neap_same_file(const char *first, const char *second) {
  struct stat a, b;
  return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool neap_real_path(char real[PATH_MAX], const char *path) {
  NEAP_REQUIRE(realpath(path, real), "%s: %s", path, strerror(errno));
  return true;
}

static bool copy_path(char copy[PATH_MAX], const char *path) {
  NEAP_REQUIRE(snprintf(copy, PATH_MAX, "%s", path) < PATH_MAX, "%.60s...: the path is too long", path);
  return true;
}

bool neap_make_folder(const char *path, bool *created) {
  *created = mkdir(path, 0777) == 0;
  if (!*created && errno == ENOENT) {
    char copy[PATH_MAX];
    if (!copy_path(copy, path)) return false;
    const char *parent = dirname(copy);
    if (neap_path_info(parent).kind == NEAP_PATH_ABSENT && !neap_make_folder(parent, created)) return false;
    *created = mkdir(path, 0777) == 0;
  }
  int cause = errno;
  NEAP_REQUIRE(*created || neap_path_info(path).kind == NEAP_PATH_FOLDER, "%s: cannot make the folder (%s)",
               path, strerror(cause));
  return true;
}

bool neap_list_folder(const char *path, void (*visit)(void *context, const char *name), void *context) {
  DIR *folder = opendir(path);
  NEAP_REQUIRE(folder, "%s: %s", path, strerror(errno));
  for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
    if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) visit(context, entry->d_name);
  closedir(folder);
  return true;
}

bool neap_free_space(const char *path, int64_t *bytes) {
  struct statvfs status;
  NEAP_REQUIRE(statvfs(path, &status) == 0, "%s: %s", path, strerror(errno));
  *bytes = (int64_t)(status.f_bavail * status.f_frsize);
  return true;
}

bool neap_sync_path(const char *path) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  NEAP_REQUIRE(descriptor >= 0, "%s: %s", path, strerror(errno));
  // EINVAL comes from file systems that have no such thing as syncing.
  bool ok = fsync(descriptor) == 0 || errno == EINVAL || NEAP_FAIL("%s: %s", path, strerror(errno));
  close(descriptor);
  return ok;
}

bool neap_commit_file(const char *temporary, const char *path) {
  char copy[PATH_MAX];
  if (!copy_path(copy, path) || !neap_sync_path(temporary)) return false;
  NEAP_REQUIRE(rename(temporary, path) == 0, "%s: %s", path, strerror(errno));
  // The file is in place by now, even if its folder is one that may be written but not read.
  neap_sync_path(dirname(copy));
  return true;
}

// HDF5's readers take a shared flock() on a file and give up if they cannot, so files get the other kind of
// lock, which folders cannot have. NFS and SMB know only one kind. So once it is won the lock is made a
// shared one, which still keeps out the next claim; and it is on a byte that no file reaches, since SMB
// enforces it.
static int lock_file(int descriptor) {
  struct flock mark = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 1L << 62, .l_len = 1};
  int status = fcntl(descriptor, F_OFD_SETLK, &mark);
  mark.l_type = F_RDLCK;
  if (status == 0) fcntl(descriptor, F_OFD_SETLK, &mark);
  return status;
}

// A file system with no locks at all is trusted.
bool neap_lock(NeapLock *lock, const char *path) {
  bool is_folder = neap_path_info(path).kind == NEAP_PATH_FOLDER;
  int descriptor = open(path, (is_folder ? O_RDONLY : O_RDWR) | O_CLOEXEC);
  NEAP_REQUIRE(descriptor >= 0, "%s: %s", path, strerror(errno));
  enum { ATTEMPTS = 100, PAUSE_MICROSECONDS = 10000 };
  *lock = (NeapLock){.descriptor = descriptor};
  for (int attempt = 0; attempt < ATTEMPTS && !lock->held; attempt++) {
    if (attempt > 0) usleep(PAUSE_MICROSECONDS);
    int status = is_folder ? flock(descriptor, LOCK_EX | LOCK_NB) : lock_file(descriptor);
    lock->held = status == 0 || (errno != EAGAIN && errno != EACCES);
  }
  if (!lock->held) close(descriptor);
  return true;
}

void neap_unlock(NeapLock *lock) {
  if (lock->held) close(lock->descriptor);
  lock->held = false;
}
