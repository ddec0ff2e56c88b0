// The tensor: a dense row-major array over shared storage.
//
// A NeapTensor is a small value that owns one reference to its storage. Zeroed, it is absent, and releasing
// it does nothing. Views (reshapes, and ranges of the first axis) share storage and stay dense, so no kernel
// meets a stride. Storage with several owners never changes: neap_make_writable copies it first.
//
// Operations have the form `bool op(NeapTensor *out, inputs..., options...)`. `out` comes in absent and is no
// input; the caller releases it, after a failure too. Axes and indices count from 0 in C.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/error.h"

enum { NEAP_MAX_RANK = 8 };

// Only float32 computes and differentiates. The others carry times, ids and indices.
typedef enum { NEAP_FLOAT32, NEAP_FLOAT64, NEAP_INT64, NEAP_TYPE_COUNT } NeapType;

typedef struct {
  int rank;
  int64_t size[NEAP_MAX_RANK];
} NeapShape;

// NEAP_SHAPE(2, 3). A scalar's shape is (NeapShape){0}.
#define NEAP_SHAPE(...)                                                                                      \
  ((NeapShape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})

typedef struct {
  void *storage; // a block of core/memory.h; NULL when absent
  union {
    void *data;
    float *floats;
    double *doubles;
    int64_t *integers;
  };
  NeapType type;
  NeapShape shape;
  uint64_t value_id; // the tape's name for this value; 0 for a constant
} NeapTensor;

// Text that lives to the end of the expression, for messages: neap_shape_text(shape).text is "8x64x48x2".
typedef struct {
  char text[NEAP_MAX_RANK * 21];
} NeapShapeText;

NeapShapeText neap_shape_text(NeapShape shape);
int64_t neap_shape_count(NeapShape shape);
bool neap_same_shape(NeapShape a, NeapShape b);

// The product of the sizes of the axes from `begin` up to, but without, `end`.
int64_t neap_shape_product(NeapShape shape, int begin, int end);

// Fails if a size is negative, or the sizes multiply to more than 2^48.
bool neap_require_shape(NeapShape shape);

const char *neap_type_name(NeapType type);
size_t neap_type_size(NeapType type);

static inline int64_t neap_count(const NeapTensor *tensor) {
  return neap_shape_count(tensor->shape);
}

static inline size_t neap_bytes(const NeapTensor *tensor) {
  return (size_t)neap_count(tensor) * neap_type_size(tensor->type);
}

// Uninitialised, or zeroed. A tensor larger than memory is refused.
bool neap_empty_as(NeapTensor *out, NeapType type, NeapShape shape);
bool neap_zeros_as(NeapTensor *out, NeapType type, NeapShape shape);

// These make float32 tensors.
bool neap_empty(NeapTensor *out, NeapShape shape);
bool neap_zeros(NeapTensor *out, NeapShape shape);
bool neap_full(NeapTensor *out, NeapShape shape, float value);
bool neap_from_floats(NeapTensor *out, NeapShape shape, const float *values);

// Another owner of the same value, tape and all. An absent tensor gives an absent one.
NeapTensor neap_share(const NeapTensor *tensor);

// The same numbers as a constant.
NeapTensor neap_detach(const NeapTensor *tensor);

// Gives up the storage and leaves the tensor absent.
void neap_release(NeapTensor *tensor);

// Makes the tensor the only owner of its numbers, by copying them if need be.
bool neap_make_writable(NeapTensor *tensor);

// Fails, in the name of the operation, unless the tensor is float32.
bool neap_require_float(const char *operation, const NeapTensor *tensor);

// One element of any type, by its place in row-major order.
double neap_get(const NeapTensor *tensor, int64_t index);

// Stores an element in a writable tensor. Fails if the tensor holds integers and the value is not one.
bool neap_set(NeapTensor *tensor, int64_t index, double value);

bool neap_convert(NeapTensor *out, const NeapTensor *tensor, NeapType type);
