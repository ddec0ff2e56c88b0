// Attributes, in h5py's conventions: variable-length UTF-8 strings, and booleans as an enumeration.
#include <stdlib.h>
#include <string.h>

#include "io/hdf5_private.h"

enum { LONGEST_LIST = 1 << 16 };

typedef struct {
  const char *path;
  void (*visit)(void *context, const NeapAttribute *attribute);
  void *context;
  bool failed;
} Reading;

static bool visit_texts(const Reading *reading, hid_t id, hid_t stored, NeapAttribute attribute) {
  bool variable = H5Tis_variable_str(stored) > 0;
  size_t count = (size_t)attribute.count, width = variable ? 0 : H5Tget_size(stored) + 1;
  char **texts = (char **)calloc(count + 1, sizeof *texts + width);
  NEAP_REQUIRE(texts, "%s: the attribute '%s' is too long", reading->path, attribute.name);
  char *letters = (char *)(texts + count);
  hid_t type = H5Tcopy(stored);
  if (!variable) H5Tset_size(type, width), H5Tset_strpad(type, H5T_STR_NULLTERM);
  bool ok = H5Aread(id, type, variable ? (void *)texts : letters) >= 0 ||
            hdf5_fail(reading->path, "read the attribute", attribute.name);
  hdf5_release(type);
  for (size_t i = 0; !variable && i < count; i++) texts[i] = letters + i * width;
  for (size_t i = 0; ok && variable && i < count; i++) texts[i] = texts[i] ? texts[i] : letters;
  attribute.texts = (const char *const *)texts;
  if (ok) reading->visit(reading->context, &attribute);
  for (size_t i = 0; ok && variable && i < count; i++)
    if (texts[i] != letters) free(texts[i]);
  free((void *)texts);
  return ok;
}

static bool visit_numbers(const Reading *reading, hid_t id, NeapAttribute attribute) {
  double *numbers = calloc((size_t)attribute.count + 1, sizeof *numbers);
  NEAP_REQUIRE(numbers, "%s: the attribute '%s' is too long", reading->path, attribute.name);
  bool ok = H5Aread(id, H5T_NATIVE_DOUBLE, numbers) >= 0 ||
            hdf5_fail(reading->path, "read the attribute", attribute.name);
  attribute.numbers = numbers;
  if (ok) reading->visit(reading->context, &attribute);
  free(numbers);
  return ok;
}

static bool visit_attribute(const Reading *reading, hid_t owner, const char *name) {
  hid_t id = H5Aopen(owner, name, H5P_DEFAULT);
  if (id < 0) return hdf5_fail(reading->path, "open the attribute", name);
  hid_t space = H5Aget_space(id), type = H5Aget_type(id);
  hssize_t count = H5Sget_simple_extent_npoints(space);
  H5T_class_t kind = count >= 1 && count <= LONGEST_LIST ? H5Tget_class(type) : H5T_NO_CLASS;
  NeapAttribute attribute = {.name = name,
                             .kind = kind == H5T_STRING    ? NEAP_ATTRIBUTE_TEXT
                                     : kind == H5T_INTEGER ? NEAP_ATTRIBUTE_INTEGER
                                     : kind == H5T_ENUM && H5Tget_member_index(type, "TRUE") >= 0
                                         ? NEAP_ATTRIBUTE_BOOLEAN
                                         : NEAP_ATTRIBUTE_REAL,
                             .is_list = H5Sget_simple_extent_ndims(space) > 0,
                             .count = count};
  bool ok = true;
  if (kind == H5T_STRING)
    ok = visit_texts(reading, id, type, attribute);
  else if (kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM)
    ok = visit_numbers(reading, id, attribute);
  hdf5_release(type);
  hdf5_release(space);
  hdf5_release(id);
  return ok;
}

static herr_t next_attribute(hid_t owner, const char *name, const H5A_info_t *info, void *context) {
  (void)info;
  Reading *reading = context;
  reading->failed = !visit_attribute(reading, owner, name);
  return reading->failed ? -1 : 0;
}

bool neap_hdf5_attributes(const NeapHdf5 *file, const char *owner,
                          void (*visit)(void *context, const NeapAttribute *attribute), void *context) {
  hid_t object = hdf5_open_object(file, owner);
  if (object < 0) return false;
  Reading reading = {.path = file->path, .visit = visit, .context = context};
  // Any other order makes the library sort a table, and it crashes on that if the file is corrupt.
  bool ok = H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, next_attribute, &reading) >= 0 ||
            (!reading.failed && hdf5_fail(file->path, "list the attributes of", owner));
  hdf5_release(object);
  return ok;
}

hid_t hdf5_boolean_type(void) {
  hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
  H5Tenum_insert(type, "FALSE", &(int8_t){0});
  H5Tenum_insert(type, "TRUE", &(int8_t){1});
  return type;
}

// Points to the values as the library takes them, and returns their type, which the caller closes. `room` has
// eight bytes for each.
static hid_t encode(const NeapAttribute *attribute, void *room, const void **values) {
  if (attribute->kind == NEAP_ATTRIBUTE_TEXT || attribute->kind == NEAP_ATTRIBUTE_FIXED_TEXT) {
    bool is_fixed = attribute->kind == NEAP_ATTRIBUTE_FIXED_TEXT;
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, is_fixed ? strlen(attribute->texts[0]) : H5T_VARIABLE);
    if (is_fixed) H5Tset_strpad(type, H5T_STR_NULLPAD);
    H5Tset_cset(type, is_fixed ? H5T_CSET_ASCII : H5T_CSET_UTF8);
    *values = is_fixed ? attribute->texts[0] : (const void *)attribute->texts;
    return type;
  }
  *values = attribute->kind == NEAP_ATTRIBUTE_REAL ? attribute->numbers : room;
  if (attribute->kind == NEAP_ATTRIBUTE_REAL) return H5Tcopy(H5T_NATIVE_DOUBLE);
  if (attribute->kind == NEAP_ATTRIBUTE_BOOLEAN) {
    for (int64_t i = 0; i < attribute->count; i++) ((int8_t *)room)[i] = (int8_t)(attribute->numbers[i] != 0);
    return hdf5_boolean_type();
  }
  for (int64_t i = 0; i < attribute->count; i++) ((int64_t *)room)[i] = (int64_t)attribute->numbers[i];
  return H5Tcopy(H5T_NATIVE_INT64);
}

static bool write_attribute(hid_t object, const NeapAttribute *attribute, void *room, const char *path) {
  const void *values = NULL;
  hid_t type = encode(attribute, room, &values);
  hid_t space = H5Screate_simple(attribute->is_list, &(hsize_t){(hsize_t)attribute->count}, NULL);
  hid_t id = H5Aexists(object, attribute->name) > 0
                 ? H5Aopen(object, attribute->name, H5P_DEFAULT)
                 : H5Acreate2(object, attribute->name, type, space, H5P_DEFAULT, H5P_DEFAULT);
  hid_t found = id < 0 ? -1 : H5Aget_space(id);
  bool ok = (id >= 0 && H5Sget_simple_extent_npoints(found) == attribute->count &&
             (attribute->count == 0 || H5Awrite(id, type, values) >= 0)) ||
            hdf5_fail(path, "write the attribute", attribute->name);
  hdf5_release(found);
  hdf5_release(id);
  hdf5_release(space);
  hdf5_release(type);
  return ok;
}

bool neap_hdf5_set_attribute(const NeapHdf5 *file, const char *owner, const NeapAttribute *attribute) {
  hid_t object = hdf5_open_object(file, owner);
  if (object < 0) return false;
  void *room = calloc((size_t)attribute->count + 1, sizeof(int64_t));
  bool ok = room ? write_attribute(object, attribute, room, file->path)
                 : NEAP_FAIL("%s: out of memory", file->path);
  free(room);
  hdf5_release(object);
  return ok;
}
