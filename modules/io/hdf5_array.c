// Hyperslabs. The library's conversion of float16 is slow, so that is done here.
#include "io/hdf5_array.h"

#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "io/half.h"
#include "io/hdf5_private.h"

bool neap_hdf5_array_open(NeapHdf5Array *array, const NeapHdf5 *file, const char *name) {
  array->id = hdf5_open_array(file, name, &array->shape, &array->type);
  if (array->id < 0) return false;
  array->path = strdup(file->path);
  array->name = strdup(name);
  return (array->path && array->name) || NEAP_FAIL("%s: out of memory", file->path);
}

bool neap_hdf5_array_create(NeapHdf5Array *array, const NeapHdf5 *file, const char *name, NeapType type,
                            NeapShape shape) {
  hid_t properties = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER);
  hid_t id = hdf5_create_array(file, name, hdf5_native_type(type), shape, properties);
  hdf5_release(id);
  return id >= 0 && neap_hdf5_array_open(array, file, name);
}

bool neap_hdf5_array_write(const NeapHdf5Array *array, int64_t first, const NeapTensor *rows) {
  NeapRegion region = {.first = {first}, .shape = rows->shape};
  NEAP_REQUIRE(rows->shape.rank > 0 && neap_region_is_within(&region, array->shape),
               "%s: rows of shape %s do not fit '%s'", array->path, neap_shape_text(rows->shape).text,
               array->name);
  if (neap_count(rows) == 0) return true;
  hsize_t start[NEAP_MAX_RANK] = {(hsize_t)first}, sizes[NEAP_MAX_RANK] = {0};
  for (int axis = 0; axis < rows->shape.rank; axis++) sizes[axis] = (hsize_t)rows->shape.size[axis];
  hid_t target = H5Dget_space(array->id), source = H5Screate_simple(rows->shape.rank, sizes, NULL);
  bool ok =
      (H5Sselect_hyperslab(target, H5S_SELECT_SET, start, NULL, sizes, NULL) >= 0 &&
       H5Dwrite(array->id, hdf5_native_type(rows->type), source, target, H5P_DEFAULT, rows->data) >= 0) ||
      hdf5_fail(array->path, "write", array->name);
  hdf5_release(target);
  hdf5_release(source);
  return ok;
}

void neap_hdf5_array_close(NeapHdf5Array *array) {
  hdf5_release(array->id);
  free(array->path);
  free(array->name);
  *array = (NeapHdf5Array){0};
}

bool hdf5_read_region(void *out, hid_t array, hid_t type, const NeapRegion *region, const char *path,
                      const char *name) {
  int rank = region->shape.rank;
  hsize_t start[NEAP_MAX_RANK] = {0}, sizes[NEAP_MAX_RANK] = {0};
  for (int axis = 0; axis < rank; axis++)
    start[axis] = (hsize_t)region->first[axis], sizes[axis] = (hsize_t)region->shape.size[axis];
  // The library leaves alone whatever was never written, if the array has no fill value.
  memset(out, 0, (size_t)neap_shape_count(region->shape) * H5Tget_size(type));
  hid_t source = H5Dget_space(array), target = H5Screate_simple(rank, sizes, NULL);
  bool ok = ((rank == 0 || H5Sselect_hyperslab(source, H5S_SELECT_SET, start, NULL, sizes, NULL) >= 0) &&
             H5Dread(array, type, target, source, H5P_DEFAULT, out) >= 0) ||
            hdf5_fail(path, "read", name);
  hdf5_release(target);
  hdf5_release(source);
  return ok;
}

// The library would clamp those that int64 cannot hold.
static bool read_uint64(NeapTensor *out, const NeapHdf5Array *array, const NeapRegion *region) {
  if (!hdf5_read_region(out->data, array->id, H5T_NATIVE_UINT64, region, array->path, array->name))
    return false;
  for (int64_t i = 0, count = neap_count(out); i < count; i++)
    NEAP_REQUIRE(out->integers[i] >= 0, "%s: '%s' holds a whole number that is too large for int64",
                 array->path, array->name);
  return true;
}

bool neap_hdf5_array_read(NeapTensor *out, const NeapHdf5Array *array, const NeapRegion *region) {
  const char *path = array->path, *name = array->name;
  NEAP_REQUIRE(neap_region_is_within(region, array->shape), "%s: a slice lies outside '%s'", path, name);
  NEAP_REQUIRE(neap_empty_as(out, array->type, region->shape), "%s: '%s': %s", path, name, neap_error());
  if (!neap_proceed()) return false;
  if (neap_count(out) == 0) return true;
  hid_t stored = H5Dget_type(array->id);
  bool is_half = H5Tequal(stored, hdf5_half_type()) > 0;
  bool is_uint64 =
      array->type == NEAP_INT64 && H5Tget_size(stored) == 8 && H5Tget_sign(stored) == H5T_SGN_NONE;
  hdf5_release(stored);
  if (is_uint64) return read_uint64(out, array, region);
  if (!is_half)
    return hdf5_read_region(out->data, array->id, hdf5_native_type(array->type), region, path, name);
  uint16_t *halves = neap_allocate((size_t)neap_count(out) * sizeof *halves);
  bool ok = halves && hdf5_read_region(halves, array->id, hdf5_half_type(), region, path, name);
  if (ok) NEAP_DISPATCH(neap_half_kernels)->widen(out->floats, halves, neap_count(out));
  neap_free(halves);
  return ok;
}
