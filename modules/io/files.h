// The file system: what the C library lacks for writing files that survive a crash.
//
// Messages have the form "PATH: cause".
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { NEAP_PATH_ABSENT, NEAP_PATH_FILE, NEAP_PATH_FOLDER, NEAP_PATH_OTHER } NeapPathKind;

typedef struct {
  NeapPathKind kind;
  int64_t bytes;
  double modified; // seconds since 1970
} NeapPathInfo;

// Follows symbolic links.
NeapPathInfo neap_path_info(const char *path);

// Whether two paths lead to one existing file, by whatever links.
bool neap_same_file(const char *first, const char *second);

// The absolute path of an existing file, with no link in it.
bool neap_real_path(char real[PATH_MAX], const char *path);

// Makes a folder and its parents. `created` tells whether this call was the one that made it.
bool neap_make_folder(const char *path, bool *created);

// Visits the names in a folder, in no order, without "." and "..".
bool neap_list_folder(const char *path, void (*visit)(void *context, const char *name), void *context);

// The bytes that may still be written to the file system of an existing path.
bool neap_free_space(const char *path, int64_t *bytes);

// Waits until a file or folder is on the disk.
bool neap_sync_path(const char *path);

// Syncs a file and renames it, so that `path` holds the old contents or the new, whatever happens.
bool neap_commit_file(const char *temporary, const char *path);

// A claim on a file or folder, which ends with the process. Readers, h5py included, do not notice it.
typedef struct {
  bool held;
  int descriptor;
} NeapLock;

// Succeeds without holding the lock if somebody else keeps it for a second. That wait is for a process that
// was just killed, whose locks last until the kernel has taken it apart.
bool neap_lock(NeapLock *lock, const char *path);
void neap_unlock(NeapLock *lock);
