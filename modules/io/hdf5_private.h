// What this module's users of the HDF5 library share.
#pragma once

#include <hdf5.h>

#include "io/frames.h"
#include "io/region.h"

// Sets the message "PATH: cannot ACTION 'NAME' (the library's reason)", and is false. Call it straight after
// the call that failed, since the next one erases the reason.
bool hdf5_fail(const char *path, const char *action, const char *name);

// Sets the driver in a file's access properties. It takes no locks, and shares nothing between two openings.
void hdf5_use_driver(hid_t properties);

// Opens a file without any check.
bool hdf5_open_file(NeapHdf5 *file, const char *path, NeapHdf5Mode mode);

// Fails if the file's structure would crash or hang the library.
bool hdf5_probe(const char *path);

// Closes an identifier of any kind. Invalid ones are ignored.
void hdf5_release(hid_t id);

hid_t hdf5_native_type(NeapType type);

// Opens a group or array. Negative on failure.
hid_t hdf5_open_object(const NeapHdf5 *file, const char *name);

// Opens an array of numbers, and gives its shape and the type that holds them. Negative on failure.
hid_t hdf5_open_array(const NeapHdf5 *file, const char *name, NeapShape *shape, NeapType *type);

// Creates an array with these creation properties, which it closes. Negative on failure.
hid_t hdf5_create_array(const NeapHdf5 *file, const char *name, hid_t type, NeapShape shape,
                        hid_t properties);

// Reads a region of an open array as this type. The path and the name are for messages.
bool hdf5_read_region(void *out, hid_t array, hid_t type, const NeapRegion *region, const char *path,
                      const char *name);

// Lets the library read arrays that h5py compressed with LZF.
void hdf5_register_lzf(void);

// h5py's bool, which the caller closes.
hid_t hdf5_boolean_type(void);

// IEEE half precision, in the machine's byte order. The identifier is not to be closed.
hid_t hdf5_half_type(void);

// Sets the creation properties of a compressed array of frames, whose numbers have `width` bytes.
void hdf5_compress_frames(hid_t properties, NeapShape shape, size_t width);

// Stores one frame of such an array, given as it would lie in a plain one.
bool hdf5_write_compressed(const NeapFrames *frames, int64_t sequence, int64_t index, const void *frame);
