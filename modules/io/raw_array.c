// A region is a set of equal runs of bytes. They are packed together, and then converted in one go.
#include "io/raw_array.h"

#include <string.h>

#include "core/memory.h"
#include "io/half.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are read and written as little-endian");

typedef void Widen(NeapTensor *out, const void *stored);

#define WIDEN_INTEGERS(name, Stored)                                                                         \
  static void name(NeapTensor *out, const void *stored) {                                                    \
    for (int64_t i = 0, count = neap_count(out); i < count; i++)                                             \
      out->integers[i] = (int64_t)((const Stored *)stored)[i];                                               \
  }

WIDEN_INTEGERS(from_int8, int8_t)
WIDEN_INTEGERS(from_int16, int16_t)
WIDEN_INTEGERS(from_int32, int32_t)
WIDEN_INTEGERS(from_uint8, uint8_t)
WIDEN_INTEGERS(from_uint16, uint16_t)
WIDEN_INTEGERS(from_uint32, uint32_t)

static void from_half(NeapTensor *out, const void *stored) {
  NEAP_DISPATCH(neap_half_kernels)->widen(out->floats, stored, neap_count(out));
}

// A bfloat16 is the high half of a float32.
static void from_bfloat(NeapTensor *out, const void *stored) {
  for (int64_t i = 0, count = neap_count(out); i < count; i++)
    memcpy(&out->floats[i], &(uint32_t){(uint32_t)((const uint16_t *)stored)[i] << 16}, sizeof(float));
}

typedef struct {
  const char *name;
  int64_t width;
  NeapType type;
  Widen *widen; // NULL if the bytes are the tensor's
} Element;

static const Element ELEMENTS[] = {
    {"float16", 2, NEAP_FLOAT32, from_half}, {"bfloat16", 2, NEAP_FLOAT32, from_bfloat},
    {"float32", 4, NEAP_FLOAT32, NULL},      {"float64", 8, NEAP_FLOAT64, NULL},
    {"int8", 1, NEAP_INT64, from_int8},      {"uint8", 1, NEAP_INT64, from_uint8},
    {"int16", 2, NEAP_INT64, from_int16},    {"uint16", 2, NEAP_INT64, from_uint16},
    {"int32", 4, NEAP_INT64, from_int32},    {"uint32", 4, NEAP_INT64, from_uint32},
    {"int64", 8, NEAP_INT64, NULL},          {"uint64", 8, NEAP_INT64, NULL},
    {"bool", 1, NEAP_INT64, from_uint8},
};

static const Element *element_named(const char *name) {
  for (size_t i = 0; i < sizeof ELEMENTS / sizeof *ELEMENTS; i++)
    if (strcmp(ELEMENTS[i].name, name) == 0) return &ELEMENTS[i];
  return NULL;
}

static bool read_runs(char *out, NeapStream *stream, const NeapRawArray *array, const NeapRegion *region,
                      int64_t width) {
  // The axes from `outer` on make up a run: all but the first of them are whole.
  int rank = array->shape.rank, outer = rank > 0 ? rank - 1 : 0;
  while (outer > 0 && region->shape.size[outer] == array->shape.size[outer]) outer--;
  int64_t run = neap_shape_product(region->shape, outer, rank) * width, offset = array->offset;
  int64_t stride[NEAP_MAX_RANK] = {0}, index[NEAP_MAX_RANK] = {0};
  for (int axis = 0; axis < rank; axis++) {
    stride[axis] = neap_shape_product(array->shape, axis + 1, rank) * width;
    offset += region->first[axis] * stride[axis];
  }
  for (int64_t left = neap_shape_product(region->shape, 0, outer); left > 0; left--, out += run) {
    if (!neap_stream_read(stream, out, offset, run)) return false;
    for (int axis = outer - 1; axis >= 0; axis--) {
      offset += stride[axis];
      if (++index[axis] < region->shape.size[axis]) break;
      offset -= index[axis] * stride[axis];
      index[axis] = 0;
    }
  }
  return true;
}

static void swap_bytes(char *numbers, int64_t count, int64_t width) {
  for (char *number = numbers; number < numbers + count * width; number += width)
    for (int64_t low = 0, high = width - 1; low < high; low++, high--) {
      char byte = number[low];
      number[low] = number[high], number[high] = byte;
    }
}

static bool check_unsigned(const NeapTensor *values, const char *path) {
  for (int64_t i = 0, count = neap_count(values); i < count; i++)
    NEAP_REQUIRE(values->integers[i] >= 0, "%s: holds a whole number that is too large for int64", path);
  return true;
}

bool neap_raw_read(NeapTensor *out, NeapStream *stream, const NeapRawArray *array, const NeapRegion *region) {
  const char *path = neap_stream_path(stream);
  const Element *element = element_named(array->type);
  NEAP_REQUIRE(element, "%s: cannot read numbers of the type '%s'", path, array->type);
  NEAP_REQUIRE(neap_require_shape(array->shape), "%s: %s", path, neap_error());
  NEAP_REQUIRE(neap_region_is_within(region, array->shape), "%s: a slice lies outside its array", path);
  if (!neap_stream_require(stream, array->offset, neap_shape_count(array->shape) * element->width))
    return false;
  NEAP_REQUIRE(neap_empty_as(out, element->type, region->shape), "%s: %s", path, neap_error());
  int64_t count = neap_count(out);
  if (count == 0) return true;
  char *stored = element->widen ? neap_allocate((size_t)(count * element->width)) : out->data;
  NEAP_REQUIRE(stored, "%s: %s", path, neap_error());
  bool ok = read_runs(stored, stream, array, region, element->width);
  if (ok && array->is_big_endian) swap_bytes(stored, count, element->width);
  if (ok && element->widen) element->widen(out, stored);
  if (element->widen) neap_free(stored);
  return ok && (strcmp(array->type, "uint64") != 0 || check_unsigned(out, path));
}
