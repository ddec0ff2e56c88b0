// Attributes, in h5py's conventions: variable-length UTF-8 strings, and booleans as an enumeration.
#include <math.h>
#include <stdlib.h>

#include "io/hdf5_private.h"

typedef struct {
  const char *path;
  void (*visit)(void *context, const NeapAttribute *attribute);
  void *context;
  bool failed;
} Reading;

static bool visit_text(const Reading *reading, hid_t id, hid_t type, const char *name) {
  bool variable = H5Tis_variable_str(type) > 0;
  char *text = variable ? NULL : calloc(H5Tget_size(type) + 1, 1);
  NEAP_REQUIRE(variable || text, "%s: the attribute '%s' is too long", reading->path, name);
  bool ok = H5Aread(id, type, variable ? (void *)&text : text) >= 0 ||
            hdf5_fail(reading->path, "read the attribute", name);
  NeapAttribute attribute = {.name = name, .kind = NEAP_ATTRIBUTE_TEXT, .text = text ? text : ""};
  if (ok) reading->visit(reading->context, &attribute);
  free(text);
  return ok;
}

static bool visit_number(const Reading *reading, hid_t id, bool is_boolean, const char *name) {
  NeapAttribute attribute = {.name = name,
                             .kind = is_boolean ? NEAP_ATTRIBUTE_BOOLEAN : NEAP_ATTRIBUTE_NUMBER};
  if (H5Aread(id, H5T_NATIVE_DOUBLE, &attribute.number) < 0)
    return hdf5_fail(reading->path, "read the attribute", name);
  reading->visit(reading->context, &attribute);
  return true;
}

static bool visit_attribute(const Reading *reading, hid_t owner, const char *name) {
  hid_t id = H5Aopen(owner, name, H5P_DEFAULT);
  if (id < 0) return hdf5_fail(reading->path, "open the attribute", name);
  hid_t space = H5Aget_space(id), type = H5Aget_type(id);
  H5T_class_t kind = H5Sget_simple_extent_npoints(space) == 1 ? H5Tget_class(type) : H5T_NO_CLASS;
  bool ok = true;
  if (kind == H5T_STRING)
    ok = visit_text(reading, id, type, name);
  else if (kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM)
    ok = visit_number(reading, id, kind == H5T_ENUM && H5Tget_member_index(type, "TRUE") >= 0, name);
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

typedef union {
  int8_t flag;
  int64_t integer;
  double number;
  const char *text;
} Value;

// Returns the value's type, which the caller closes.
static hid_t encode(const NeapAttribute *attribute, Value *value) {
  if (attribute->kind == NEAP_ATTRIBUTE_TEXT) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    value->text = attribute->text;
    return type;
  }
  if (attribute->kind == NEAP_ATTRIBUTE_BOOLEAN) {
    hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    value->flag = (int8_t)(attribute->number != 0);
    return type;
  }
  if (fabs(attribute->number) <= 0x1p53 && attribute->number == floor(attribute->number)) {
    value->integer = (int64_t)attribute->number;
    return H5Tcopy(H5T_NATIVE_INT64);
  }
  value->number = attribute->number;
  return H5Tcopy(H5T_NATIVE_DOUBLE);
}

bool neap_hdf5_set_attribute(const NeapHdf5 *file, const char *owner, const NeapAttribute *attribute) {
  hid_t object = hdf5_open_object(file, owner);
  if (object < 0) return false;
  Value value;
  hid_t type = encode(attribute, &value), space = H5Screate(H5S_SCALAR);
  hid_t id = H5Aexists(object, attribute->name) > 0
                 ? H5Aopen(object, attribute->name, H5P_DEFAULT)
                 : H5Acreate2(object, attribute->name, type, space, H5P_DEFAULT, H5P_DEFAULT);
  bool ok = (id >= 0 && H5Awrite(id, type, &value) >= 0) ||
            hdf5_fail(file->path, "write the attribute", attribute->name);
  hdf5_release(id);
  hdf5_release(space);
  hdf5_release(type);
  hdf5_release(object);
  return ok;
}
