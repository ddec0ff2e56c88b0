// HDF5 files of groups, tensors and attributes, which h5py reads with no plug-in.
//
// Reading never leaves the file: external links, external storage, virtual arrays and plug-ins are refused.
// Files are not locked, and each opening reads a file anew. Messages have the form "PATH: cause".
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

// Stores a vector of h5py's bool.
bool neap_hdf5_write_flags(const NeapHdf5 *file, const char *name, const int8_t *flags, int64_t count);

// Integers become int64, floats of up to 32 bits float32, and wider ones float64.
bool neap_hdf5_read(NeapTensor *out, const NeapHdf5 *file, const char *name);

typedef enum {
  NEAP_ATTRIBUTE_INTEGER,
  NEAP_ATTRIBUTE_REAL,
  NEAP_ATTRIBUTE_BOOLEAN,
  NEAP_ATTRIBUTE_TEXT,
  NEAP_ATTRIBUTE_FIXED_TEXT, // for writing one ASCII word to a reader that knows no other strings
} NeapAttributeKind;

typedef struct {
  const char *name;
  NeapAttributeKind kind;
  bool is_list;
  int64_t count;         // 1, unless it is a list
  const double *numbers; // 0 or 1 for a boolean
  const char *const *texts;
} NeapAttribute;

// Visits the attributes of a group or array that hold numbers or text. The root is "/".
bool neap_hdf5_attributes(const NeapHdf5 *file, const char *owner,
                          void (*visit)(void *context, const NeapAttribute *attribute), void *context);

// An attribute that exists is overwritten in place, keeping its type.
bool neap_hdf5_set_attribute(const NeapHdf5 *file, const char *owner, const NeapAttribute *attribute);
