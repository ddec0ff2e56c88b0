// An HDF5 array of any shape, read a region at a time. It keeps the chunks that it decoded last.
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

// Gives the types that neap_hdf5_read does.
bool neap_hdf5_array_read(NeapTensor *out, const NeapHdf5Array *array, const NeapRegion *region);

void neap_hdf5_array_close(NeapHdf5Array *array);
