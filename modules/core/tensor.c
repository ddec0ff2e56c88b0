#include "core/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/memory.h"
#include "core/tape.h"
#include "core/threads.h"

static const struct {
  const char *name;
  size_t size;
} TYPES[NEAP_TYPE_COUNT] = {{"float32", 4}, {"float64", 8}, {"int64", 8}};

NeapShapeText neap_shape_text(NeapShape shape) {
  NeapShapeText result = {"scalar"};
  size_t length = 0;
  for (int axis = 0; axis < shape.rank && length < sizeof result.text; axis++)
    length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64,
                               axis ? "x" : "", shape.size[axis]);
  return result;
}

int64_t neap_shape_product(NeapShape shape, int begin, int end) {
  int64_t product = 1;
  for (int axis = begin; axis < end; axis++) product *= shape.size[axis];
  return product;
}

int64_t neap_shape_count(NeapShape shape) {
  return neap_shape_product(shape, 0, shape.rank);
}

bool neap_same_shape(NeapShape a, NeapShape b) {
  return a.rank == b.rank && memcmp(a.size, b.size, (size_t)a.rank * sizeof *a.size) == 0;
}

bool neap_require_shape(NeapShape shape) {
  double extent = 1; // ignores zeros, so that no partial product can overflow either
  for (int axis = 0; axis < shape.rank; axis++) {
    NEAP_REQUIRE(shape.size[axis] >= 0, "the shape %s has a negative size", neap_shape_text(shape).text);
    extent *= fmax(1, (double)shape.size[axis]);
  }
  NEAP_REQUIRE(extent <= 0x1p48, "the shape %s is too large: the most is 2^48 numbers",
               neap_shape_text(shape).text);
  return true;
}

const char *neap_type_name(NeapType type) {
  return TYPES[type].name;
}

size_t neap_type_size(NeapType type) {
  return TYPES[type].size;
}

bool neap_empty_as(NeapTensor *out, NeapType type, NeapShape shape) {
  if (!neap_require_shape(shape)) return false;
  void *storage = neap_allocate((size_t)neap_shape_count(shape) * neap_type_size(type));
  NEAP_REQUIRE(storage, "a tensor of shape %s: %s", neap_shape_text(shape).text, neap_error());
  *out = (NeapTensor){.storage = storage, .data = storage, .type = type, .shape = shape};
  return true;
}

bool neap_empty(NeapTensor *out, NeapShape shape) {
  return neap_empty_as(out, NEAP_FLOAT32, shape);
}

typedef struct {
  char *to;
  const char *from; // NULL for zeros
} Filling;

static void fill_bytes(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Filling *filling = context;
  if (filling->from)
    memcpy(filling->to + begin, filling->from + begin, (size_t)(end - begin));
  else
    memset(filling->to + begin, 0, (size_t)(end - begin));
}

// One core does not draw all of the memory's bandwidth. What is small enough to be in its cache stays with
// it.
static void fill(NeapTensor *out, const void *from) {
  enum { LARGE = 2 << 20 };
  Filling filling = {out->data, from};
  int64_t bytes = (int64_t)neap_bytes(out);
  if (bytes < LARGE)
    fill_bytes(&filling, 0, bytes, 0);
  else
    neap_parallel_for(bytes, 0.05, fill_bytes, &filling);
}

bool neap_zeros_as(NeapTensor *out, NeapType type, NeapShape shape) {
  if (!neap_empty_as(out, type, shape)) return false;
  fill(out, NULL);
  return true;
}

bool neap_zeros(NeapTensor *out, NeapShape shape) {
  return neap_zeros_as(out, NEAP_FLOAT32, shape);
}

bool neap_full(NeapTensor *out, NeapShape shape, float value) {
  if (!neap_empty(out, shape)) return false;
  for (int64_t i = 0, count = neap_count(out); i < count; i++) out->floats[i] = value;
  return true;
}

bool neap_from_floats(NeapTensor *out, NeapShape shape, const float *values) {
  if (!neap_empty(out, shape)) return false;
  fill(out, values);
  return true;
}

NeapTensor neap_share(const NeapTensor *tensor) {
  if (tensor->storage) neap_retain(tensor->storage);
  return *tensor;
}

NeapTensor neap_detach(const NeapTensor *tensor) {
  NeapTensor constant = neap_share(tensor);
  constant.value_id = 0;
  return constant;
}

void neap_release(NeapTensor *tensor) {
  neap_free(tensor->storage);
  *tensor = (NeapTensor){0};
}

bool neap_make_writable(NeapTensor *tensor) {
  if (!neap_is_shared(tensor->storage)) return true;
  NeapTensor copy;
  if (!neap_empty_as(&copy, tensor->type, tensor->shape)) return false;
  fill(&copy, tensor->data);
  neap_free(tensor->storage);
  tensor->storage = tensor->data = copy.storage;
  return true;
}

bool neap_require_float(const char *operation, const NeapTensor *tensor) {
  NEAP_REQUIRE(tensor->type == NEAP_FLOAT32, "%s: only float32 computes, but the tensor is %s (see :to)",
               operation, neap_type_name(tensor->type));
  return true;
}

double neap_get(const NeapTensor *tensor, int64_t index) {
  switch (tensor->type) {
  case NEAP_FLOAT32: return tensor->floats[index];
  case NEAP_FLOAT64: return tensor->doubles[index];
  default: return (double)tensor->integers[index];
  }
}

bool neap_set(NeapTensor *tensor, int64_t index, double value) {
  switch (tensor->type) {
  case NEAP_FLOAT32: tensor->floats[index] = (float)value; break;
  case NEAP_FLOAT64: tensor->doubles[index] = value; break;
  default:
    NEAP_REQUIRE(value == floor(value) && fabs(value) < 0x1p63, "an int64 tensor cannot hold %g", value);
    tensor->integers[index] = (int64_t)value;
  }
  return true;
}

bool neap_convert(NeapTensor *out, const NeapTensor *tensor, NeapType type) {
  if (type == tensor->type) {
    *out = neap_share(tensor);
    return true;
  }
  NEAP_REQUIRE(!neap_is_tracked(tensor), "to: a gradient cannot flow through %s; use :detach() first",
               neap_type_name(type));
  if (!neap_empty_as(out, type, tensor->shape)) return false;
  for (int64_t i = 0, count = neap_count(out); i < count; i++)
    if (!neap_set(out, i, neap_get(tensor, i))) return false;
  return true;
}
