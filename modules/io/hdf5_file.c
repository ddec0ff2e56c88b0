// Files, groups and whole arrays, over the HDF5 library.
#include "io/hdf5_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/files.h"
#include "io/hdf5_array.h"
#include "io/hdf5_private.h"

enum {
  CHUNK_CACHE_BYTES = 64 << 20, // holds the chunks that one frame cuts through, however they are shaped
  CHUNK_CACHE_SLOTS = 10007,
  LARGEST_CHUNK_BYTES = 16 << 20,
  LARGEST_COMPACT_BYTES = 1024,
  REASON_BYTES = 200,
  DEEPEST_GROUP = 128, // a corrupt link can put a group inside itself, unknown to the library
};

static herr_t keep_innermost_reason(unsigned depth, const H5E_error2_t *error, void *reason) {
  if (depth > 0 || !error->desc) return 0;
  // The library buries a system error in a page of details.
  const char *number = strstr(error->desc, "errno = ");
  const char *text = number ? strerror((int)strtol(number + strlen("errno = "), NULL, 10)) : error->desc;
  snprintf(reason, REASON_BYTES, "%s", text);
  return 0;
}

static void read_reason(char reason[REASON_BYTES]) {
  snprintf(reason, REASON_BYTES, "no reason given");
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost_reason, reason);
}

bool hdf5_fail(const char *path, const char *action, const char *name) {
  char reason[REASON_BYTES];
  read_reason(reason);
  if (strstr(reason, "checksum") || strstr(reason, "inflate") || strstr(reason, "filter returned"))
    return NEAP_FAIL("%s: the file is corrupt at '%s' (%s)", path, name, reason);
  if (strstr(reason, "bad version number"))
    return NEAP_FAIL("%s: '%s' is corrupt, or in a format later than HDF5 %d.%d's, as from h5py's "
                     "libver=\"latest\" (%s)",
                     path, name, H5_VERS_MAJOR, H5_VERS_MINOR, reason);
  return NEAP_FAIL("%s: cannot %s '%s' (%s)", path, action, name, reason);
}

static bool fail_to_open(const char *path, bool creating) {
  char reason[REASON_BYTES];
  read_reason(reason);
  if (creating) return NEAP_FAIL("%s: cannot create the file (%s)", path, reason);
  if (strstr(reason, "truncated")) return NEAP_FAIL("%s: the file is truncated", path);
  if (strstr(reason, "signature not found")) return NEAP_FAIL("%s: not an HDF5 file", path);
  if (strstr(reason, "already open for write"))
    return NEAP_FAIL("%s: another program is writing it, or was killed while it did; in that case "
                     "`h5clear -s` lets it be read",
                     path);
  return NEAP_FAIL("%s: cannot open the file, which may be corrupt or truncated (%s)", path, reason);
}

void hdf5_release(hid_t id) {
  if (id > 0) H5Idec_ref(id);
}

hid_t hdf5_native_type(NeapType type) {
  return type == NEAP_FLOAT32   ? H5T_NATIVE_FLOAT
         : type == NEAP_FLOAT64 ? H5T_NATIVE_DOUBLE
                                : H5T_NATIVE_INT64;
}

hid_t hdf5_half_type(void) {
  static hid_t half;
  if (half) return half;
  half = H5Tcopy(H5T_NATIVE_FLOAT);
  H5Tset_fields(half, 15, 10, 5, 0, 10);
  H5Tset_size(half, 2);
  H5Tset_ebias(half, 15);
  return half;
}

static void start_library(void) {
  static bool started;
  if (started) return;
  started = true;
  // The library's exit handler crashes on a file that failed to close, as on a full disk.
  H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
  H5PLset_loading_state(0);
  hdf5_register_lzf();
}

// Without times in it, a file's bytes depend on its contents alone.
static hid_t timeless(hid_t properties) {
  H5Pset_obj_track_times(properties, false);
  return properties;
}

bool hdf5_open_file(NeapHdf5 *file, const char *path, NeapHdf5Mode mode) {
  bool creating = mode == NEAP_HDF5_CREATE || mode == NEAP_HDF5_CREATE_LIVE;
  hid_t use = H5Pcreate(H5P_FILE_ACCESS), creation = timeless(H5Pcreate(H5P_FILE_CREATE));
  hdf5_use_driver(use);
  H5Pset_cache(use, 0, CHUNK_CACHE_SLOTS, CHUNK_CACHE_BYTES, 0.75);
  // A write that waited in the sieve would fail only as its array closes, which nobody is told of.
  if (mode != NEAP_HDF5_READ) H5Pset_sieve_buf_size(use, 0);
  if (mode == NEAP_HDF5_CREATE) H5Pset_libver_bounds(use, H5F_LIBVER_V110, H5F_LIBVER_V110);
  hid_t id = creating ? H5Fcreate(path, H5F_ACC_TRUNC, creation, use)
                      : H5Fopen(path, mode == NEAP_HDF5_READ ? H5F_ACC_RDONLY : H5F_ACC_RDWR, use);
  bool ok = id >= 0 || fail_to_open(path, creating);
  hdf5_release(use);
  hdf5_release(creation);
  if (!ok) return false;
  *file = (NeapHdf5){.id = id, .path = strdup(path)};
  return file->path || NEAP_FAIL("%s: out of memory", path);
}

bool neap_hdf5_open(NeapHdf5 *file, const char *path, NeapHdf5Mode mode) {
  start_library();
  if (mode == NEAP_HDF5_READ || mode == NEAP_HDF5_UPDATE) {
    NEAP_REQUIRE(access(path, R_OK) == 0, "%s: %s", path, errno == ENOENT ? "no such file" : strerror(errno));
    NeapPathInfo info = neap_path_info(path);
    NEAP_REQUIRE(info.kind == NEAP_PATH_FILE, "%s: not a file", path);
    NEAP_REQUIRE(info.bytes > 0, "%s: the file is empty", path);
    if (!hdf5_probe(path)) return false;
  }
  return hdf5_open_file(file, path, mode);
}

bool neap_hdf5_flush(const NeapHdf5 *file) {
  return H5Fflush(file->id, H5F_SCOPE_LOCAL) >= 0 || hdf5_fail(file->path, "write", "/");
}

bool neap_hdf5_close(NeapHdf5 *file) {
  bool ok = file->id == 0 || H5Fclose(file->id) >= 0 || hdf5_fail(file->path, "write", "/");
  free(file->path);
  *file = (NeapHdf5){0};
  return ok;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the library sets the signature.
static herr_t refuse_link(const char *parent_file, const char *parent_group, const char *child_file,
                          const char *child, unsigned *flags, hid_t use, void *refused) {
  (void)parent_file, (void)parent_group, (void)child_file, (void)child, (void)flags, (void)use;
  *(bool *)refused = true;
  return -1;
}

hid_t hdf5_open_object(const NeapHdf5 *file, const char *name) {
  bool refused = false;
  hid_t links = H5Pcreate(H5P_LINK_ACCESS);
  H5Pset_elink_cb(links, refuse_link, &refused);
  hid_t object = H5Oopen(file->id, name, links);
  if (object < 0) hdf5_fail(file->path, "open", name);
  if (refused) neap_set_error("%s: '%s' is a link to another file, which is not followed", file->path, name);
  hdf5_release(links);
  return object;
}

static bool is_stored_inside(hid_t array) {
  hid_t creation = H5Dget_create_plist(array);
  bool inside = H5Pget_layout(creation) != H5D_VIRTUAL && H5Pget_external_count(creation) == 0;
  hdf5_release(creation);
  return inside;
}

static bool check_filters(const char *path, const char *name, hid_t array) {
  hid_t creation = H5Dget_create_plist(array);
  bool ok = true;
  for (int i = 0; ok && i < H5Pget_nfilters(creation); i++) {
    char title[32] = "";
    H5Z_filter_t filter = H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, sizeof title, title, NULL);
    ok = H5Zfilter_avail(filter) > 0 ||
         NEAP_FAIL("%s: '%s' is compressed by the plug-in '%s'; store it with gzip or LZF instead", path,
                   name, title);
  }
  hdf5_release(creation);
  return ok;
}

// False for an array with no shape, too many axes, or more bytes than can be counted.
static bool read_shape(hid_t array, NeapShape *shape) {
  hid_t space = H5Dget_space(array);
  hsize_t sizes[H5S_MAX_RANK];
  int rank =
      H5Sget_simple_extent_type(space) == H5S_NULL ? -1 : H5Sget_simple_extent_dims(space, sizes, NULL);
  hdf5_release(space);
  if (rank < 0 || rank > NEAP_MAX_RANK) return false;
  double count = 1;
  *shape = (NeapShape){.rank = rank};
  for (int axis = 0; axis < rank; axis++) {
    shape->size[axis] = (int64_t)sizes[axis];
    count *= sizes[axis] ? (double)sizes[axis] : 1;
  }
  return count < 0x1p53;
}

// Fills in the entry's type and shape, and gives the tensor type, if the array holds numbers.
static bool describe_array(hid_t array, NeapHdf5Entry *entry, NeapType *type) {
  hid_t stored = H5Dget_type(array);
  H5T_class_t kind = H5Tget_class(stored);
  size_t bits = 8 * H5Tget_size(stored);
  const char *family = kind == H5T_FLOAT ? "float" : H5Tget_sign(stored) == H5T_SGN_NONE ? "uint" : "int";
  hdf5_release(stored);
  if (kind != H5T_FLOAT && kind != H5T_INTEGER && kind != H5T_ENUM) return false;
  if (bits > 128 || !read_shape(array, &entry->shape)) return false;
  snprintf(entry->type, sizeof entry->type, "%s%d", family, (int)bits);
  *type = kind != H5T_FLOAT ? NEAP_INT64 : bits > 32 ? NEAP_FLOAT64 : NEAP_FLOAT32;
  return true;
}

static bool check_array(const char *path, hid_t array, NeapHdf5Entry *entry, NeapType *type) {
  NEAP_REQUIRE(H5Iget_type(array) == H5I_DATASET, "%s: '%s' is not an array", path, entry->name);
  NEAP_REQUIRE(is_stored_inside(array), "%s: '%s' is stored in other files, which are not read", path,
               entry->name);
  NEAP_REQUIRE(describe_array(array, entry, type),
               "%s: '%s' is not an array of numbers that a tensor can hold", path, entry->name);
  return check_filters(path, entry->name, array);
}

hid_t hdf5_open_array(const NeapHdf5 *file, const char *name, NeapShape *shape, NeapType *type) {
  NeapHdf5Entry entry = {.name = name};
  hid_t array = hdf5_open_object(file, name);
  if (array < 0 || !check_array(file->path, array, &entry, type)) {
    hdf5_release(array);
    return -1;
  }
  *shape = entry.shape;
  return array;
}

typedef struct {
  const NeapHdf5 *file;
  void (*visit)(void *context, const NeapHdf5Entry *entry);
  void *context;
  bool failed;
} Listing;

static bool check_depth(const char *path, const char *name) {
  int depth = 0;
  for (; *name; name++) depth += *name == '/';
  NEAP_REQUIRE(depth <= DEEPEST_GROUP, "%s: the file is corrupt, or nests more than %d groups", path,
               DEEPEST_GROUP);
  return true;
}

static herr_t list_link(hid_t root, const char *name, const H5L_info_t *link, void *context) {
  (void)root;
  Listing *listing = context;
  NeapHdf5Entry entry = {.name = name};
  NeapType type;
  listing->failed = !check_depth(listing->file->path, name);
  if (listing->failed) return -1;
  hid_t object = hdf5_open_object(listing->file, name);
  // A soft or external link may lead nowhere in a sound file. A hard one may not.
  listing->failed = object < 0 && link->type == H5L_TYPE_HARD;
  if (listing->failed) return -1;
  entry.is_group = object >= 0 && H5Iget_type(object) == H5I_GROUP;
  if (object >= 0 && H5Iget_type(object) == H5I_DATASET && is_stored_inside(object))
    describe_array(object, &entry, &type);
  hdf5_release(object);
  listing->visit(listing->context, &entry);
  return 0;
}

bool neap_hdf5_list(const NeapHdf5 *file, void (*visit)(void *context, const NeapHdf5Entry *entry),
                    void *context) {
  Listing listing = {.file = file, .visit = visit, .context = context};
  if (H5Lvisit(file->id, H5_INDEX_NAME, H5_ITER_INC, list_link, &listing) >= 0) return true;
  return !listing.failed && hdf5_fail(file->path, "list", "/");
}

static hid_t link_with_parents(void) {
  hid_t link = H5Pcreate(H5P_LINK_CREATE);
  H5Pset_create_intermediate_group(link, true);
  H5Pset_char_encoding(link, H5T_CSET_UTF8);
  return link;
}

bool neap_hdf5_add_group(const NeapHdf5 *file, const char *name) {
  hid_t link = link_with_parents(), creation = timeless(H5Pcreate(H5P_GROUP_CREATE));
  hid_t group = H5Gcreate2(file->id, name, link, creation, H5P_DEFAULT);
  bool ok = group >= 0 || hdf5_fail(file->path, "create", name);
  hdf5_release(group);
  hdf5_release(creation);
  hdf5_release(link);
  return ok;
}

hid_t hdf5_create_array(const NeapHdf5 *file, const char *name, hid_t type, NeapShape shape,
                        hid_t properties) {
  hsize_t sizes[NEAP_MAX_RANK] = {0};
  for (int axis = 0; axis < shape.rank; axis++) sizes[axis] = (hsize_t)shape.size[axis];
  hid_t space = H5Screate_simple(shape.rank, sizes, NULL), link = link_with_parents();
  hid_t array = H5Dcreate2(file->id, name, type, space, link, timeless(properties), H5P_DEFAULT);
  if (array < 0) hdf5_fail(file->path, "create", name);
  hdf5_release(link);
  hdf5_release(space);
  hdf5_release(properties);
  return array;
}

// A small array lives in its header, which has a checksum. A larger one needs chunks to get one.
static hid_t checksummed_layout(const NeapTensor *tensor) {
  hid_t properties = H5Pcreate(H5P_DATASET_CREATE);
  if (neap_bytes(tensor) <= LARGEST_COMPACT_BYTES) {
    if (neap_count(tensor) > 0) H5Pset_layout(properties, H5D_COMPACT);
    return properties;
  }
  hsize_t chunk[NEAP_MAX_RANK], room = LARGEST_CHUNK_BYTES / neap_type_size(tensor->type);
  for (int axis = tensor->shape.rank - 1; axis >= 0; axis--) {
    hsize_t size = (hsize_t)tensor->shape.size[axis], pieces = (size + room - 1) / room;
    chunk[axis] = (size + pieces - 1) / pieces;
    room /= chunk[axis];
  }
  H5Pset_chunk(properties, tensor->shape.rank, chunk);
  H5Pset_fletcher32(properties);
  return properties;
}

bool neap_hdf5_write(const NeapHdf5 *file, const char *name, const NeapTensor *tensor) {
  hid_t array = hdf5_create_array(file, name, hdf5_native_type(tensor->type), tensor->shape,
                                  checksummed_layout(tensor));
  if (array < 0) return false;
  bool ok =
      H5Dwrite(array, hdf5_native_type(tensor->type), H5S_ALL, H5S_ALL, H5P_DEFAULT, tensor->data) >= 0 ||
      hdf5_fail(file->path, "write", name);
  // Closing writes out the chunks, so it can fail too.
  return (H5Dclose(array) >= 0 || hdf5_fail(file->path, "write", name)) && ok;
}

bool neap_hdf5_write_flags(const NeapHdf5 *file, const char *name, const int8_t *flags, int64_t count) {
  hid_t type = hdf5_boolean_type();
  hid_t array = hdf5_create_array(file, name, type, NEAP_SHAPE(count), H5Pcreate(H5P_DATASET_CREATE));
  bool ok = array >= 0 && (H5Dwrite(array, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, flags) >= 0 ||
                           hdf5_fail(file->path, "write", name));
  hdf5_release(array);
  hdf5_release(type);
  return ok;
}

bool neap_hdf5_read(NeapTensor *out, const NeapHdf5 *file, const char *name) {
  NeapHdf5Array array = {0};
  bool ok = neap_hdf5_array_open(&array, file, name) &&
            neap_hdf5_array_read(out, &array, &(NeapRegion){.shape = array.shape});
  neap_hdf5_array_close(&array);
  return ok;
}
