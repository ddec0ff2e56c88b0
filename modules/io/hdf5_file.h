// HDF5 files of groups, tensors and attributes, which h5py reads with no plug-in.
//
// Reading never leaves the file: external links, external storage, virtual arrays and plug-ins are refused.
// Files are not locked. Messages have the form "PATH: cause".
#pragma once

#include "core/tensor.h"

// Zeroed, it is closed.
typedef struct {
  int64_t id;
  char *path;
} NeapHdf5;

typedef enum {
  NEAP_HDF5_READ,
  NEAP_HDF5_UPDATE,
  NEAP_HDF5_CREATE,      // with checksums on its structure; readable once it is closed
  NEAP_HDF5_CREATE_LIVE, // readable after any flush, even if its writer is killed
} NeapHdf5Mode;

bool neap_hdf5_open(NeapHdf5 *file, const char *path, NeapHdf5Mode mode);

// Hands what was written to the operating system.
bool neap_hdf5_flush(const NeapHdf5 *file);

bool neap_hdf5_close(NeapHdf5 *file);

typedef struct {
  const char *name; // from the root, as in "params/seed"
  bool is_group;
  char type[16]; // as in "float16"; empty unless this is an array of numbers that a tensor can hold
  NeapShape shape;
} NeapHdf5Entry;

// Visits every group and array, parents first.
bool neap_hdf5_list(const NeapHdf5 *file, void (*visit)(void *context, const NeapHdf5Entry *entry),
                    void *context);

// Groups and arrays are made with their parents.
bool neap_hdf5_add_group(const NeapHdf5 *file, const char *name);

// Stores a tensor with a checksum.
bool neap_hdf5_write(const NeapHdf5 *file, const char *name, const NeapTensor *tensor);

// Integers become int64, floats of up to 32 bits float32, and wider ones float64.
bool neap_hdf5_read(NeapTensor *out, const NeapHdf5 *file, const char *name);

typedef struct {
  const char *name;
  enum { NEAP_ATTRIBUTE_NUMBER, NEAP_ATTRIBUTE_BOOLEAN, NEAP_ATTRIBUTE_TEXT } kind;
  double number; // 0 or 1 for a boolean
  const char *text;
} NeapAttribute;

// Visits the attributes of a group or array that hold a single value. The root is "/".
bool neap_hdf5_attributes(const NeapHdf5 *file, const char *owner,
                          void (*visit)(void *context, const NeapAttribute *attribute), void *context);

// Whole numbers are stored as integers. An attribute that exists is overwritten in place, keeping its type.
bool neap_hdf5_set_attribute(const NeapHdf5 *file, const char *owner, const NeapAttribute *attribute);
