// OpenVDB files, through the shim.
#pragma once

#include "retime/shim/shim.h"
#include "retime/volume.h"

// Loads the shim from beside the program, once. NULL if it, or OpenVDB, is missing.
const NeapVdbShim *neap_vdb(void);

// Passes on the shim's message unless `ok`.
bool neap_vdb_check(bool ok);

// The whole file. Messages have the form "PATH: cause".
NeapVdb *neap_vdb_read(const char *path);

// Has another process read the file, and fails if that failed or crashed.
bool neap_vdb_probe(const char *path, int64_t bytes);

// Fails for a grid that has no channels, or holds a NaN or an infinity.
bool neap_vdb_volume(NeapVolume *out, const NeapVdb *file, int grid);

// Appends a volume, in the likeness of a grid of `model`, which may be NULL. It keeps that grid's transform
// unless `own_placement`.
bool neap_vdb_add(NeapVdb *file, const NeapVolume *volume, const NeapVdb *model, int grid,
                  bool own_placement);

// Writes a file under a temporary name and renames it, on another thread, once the one before it is saved. If
// that one failed, so does this call; otherwise it takes the file over.
bool neap_vdb_start_saving(NeapVdb *file, const char *temporary, const char *path);

// Both wait for the last file. The second also says whether it was saved.
void neap_vdb_wait(void);
bool neap_vdb_finish_saving(void);
