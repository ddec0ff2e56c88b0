// An HDF5 array of any shape, read a region at a time or written some rows at a time. It keeps the chunks
// that it decoded last.
#pragma once

#include "io/hdf5_file.h"
#include "io/region.h"

// Zeroed, it is closed. While open it keeps its file open.
typedef struct {
  int64_t id;
  char *path, *name;
  NeapShape shape;
  NeapType type;
} NeapHdf5Array;

bool neap_hdf5_array_open(NeapHdf5Array *array, const NeapHdf5 *file, const char *name);

// Makes an array whose numbers are to be written by rows, and opens it.
bool neap_hdf5_array_create(NeapHdf5Array *array, const NeapHdf5 *file, const char *name, NeapType type,
                            NeapShape shape);

// Stores entries along the first axis, from `first` on.
bool neap_hdf5_array_write(const NeapHdf5Array *array, int64_t first, const NeapTensor *rows);

// Gives the types that neap_hdf5_read does.
bool neap_hdf5_array_read(NeapTensor *out, const NeapHdf5Array *array, const NeapRegion *region);

void neap_hdf5_array_close(NeapHdf5Array *array);
