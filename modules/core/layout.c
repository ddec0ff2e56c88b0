// Each operation sees its tensors as [outer, the axis, inner], and moves runs of inner elements.
#include "core/layout.h"

#include <inttypes.h>
#include <string.h>

#include "core/memory.h"
#include "core/simd.h"
#include "core/tape.h"
#include "core/threads.h"

typedef struct {
  char *to;
  const char *from;
  size_t to_stride, from_stride, bytes;
} Runs;

NEAP_INLINE void copy_each(const Runs *runs, int64_t begin, int64_t end, size_t bytes) {
  for (size_t i = (size_t)begin; i < (size_t)end; i++)
    memcpy(runs->to + i * runs->to_stride, runs->from + i * runs->from_stride, bytes);
}

// Common short lengths are spelled out, so that they copy without a call.
static void copy_share(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  Runs runs = *(const Runs *)context;
  switch (runs.bytes) {
  case 4: copy_each(&runs, begin, end, 4); break;
  case 8: copy_each(&runs, begin, end, 8); break;
  case 64: copy_each(&runs, begin, end, 64); break;
  default: copy_each(&runs, begin, end, runs.bytes);
  }
}

static void copy_runs(int64_t count, Runs runs) {
  if (runs.bytes) neap_parallel_for(count, 1 + 0.1 * (double)runs.bytes, copy_share, &runs);
}

static size_t inner_bytes(const NeapTensor *x, int axis) {
  return (size_t)neap_shape_product(x->shape, axis + 1, x->shape.rank) * neap_type_size(x->type);
}

// Copies `length` entries along an axis, between tensors that agree in their other sizes.
static void copy_entries(NeapTensor *to, int64_t to_begin, const NeapTensor *from, int64_t from_begin,
                         int axis, int64_t length) {
  size_t inner = inner_bytes(to, axis);
  copy_runs(neap_shape_product(to->shape, 0, axis),
            (Runs){(char *)to->data + (size_t)to_begin * inner,
                   (const char *)from->data + (size_t)from_begin * inner,
                   (size_t)to->shape.size[axis] * inner, (size_t)from->shape.size[axis] * inner,
                   (size_t)length * inner});
}

static NeapShape resized(NeapShape shape, int axis, int64_t size) {
  shape.size[axis] = size;
  return shape;
}

bool neap_require_axis(const char *operation, NeapShape shape, int axis) {
  NEAP_REQUIRE(axis >= 0 && axis < shape.rank, "%s: there is no axis %d in the shape %s", operation, axis + 1,
               neap_shape_text(shape).text);
  return true;
}

static bool require_index(const char *operation, NeapShape shape, int axis, int64_t index) {
  NEAP_REQUIRE(index >= 0 && index < shape.size[axis],
               "%s: there is no index %" PRId64 " on axis %d of the shape %s", operation, index + 1, axis + 1,
               neap_shape_text(shape).text);
  return true;
}

bool neap_reshape(NeapTensor *out, const NeapTensor *x, NeapShape shape) {
  NeapShape filled = shape;
  int open = 0;
  while (open < shape.rank && shape.size[open] != -1) open++;
  if (open < shape.rank) filled.size[open] = 1;
  NEAP_REQUIRE(neap_require_shape(filled), "reshape: %s", neap_error());
  if (open < shape.rank) filled.size[open] = neap_count(x) / neap_max(1, neap_shape_count(filled));
  NEAP_REQUIRE(neap_shape_count(filled) == neap_count(x), "reshape: the shape %s cannot become %s",
               neap_shape_text(x->shape).text, neap_shape_text(shape).text);
  *out = neap_share(x);
  out->shape = filled;
  return true;
}

static bool insert_axis(const char *operation, NeapShape *shape, int axis) {
  NEAP_REQUIRE(shape->rank < NEAP_MAX_RANK, "%s: a tensor has at most %d axes", operation, NEAP_MAX_RANK);
  NEAP_REQUIRE(axis >= 0 && axis <= shape->rank, "%s: the shape %s has no place for an axis %d", operation,
               neap_shape_text(*shape).text, axis + 1);
  for (int i = shape->rank++; i > axis; i--) shape->size[i] = shape->size[i - 1];
  shape->size[axis] = 1;
  return true;
}

bool neap_unsqueeze(NeapTensor *out, const NeapTensor *x, int axis) {
  *out = neap_share(x);
  return insert_axis("unsqueeze", &out->shape, axis);
}

typedef struct {
  int axis;
  int64_t begin;
} Place;

static bool slice_adjoint(const NeapBackward *pass) {
  const Place *place = pass->options;
  const NeapTensor *seed = &pass->seeds[0];
  if (!neap_zeros(&pass->gradients[0], pass->shapes[0])) return false;
  copy_entries(&pass->gradients[0], place->begin, seed, 0, place->axis, seed->shape.size[place->axis]);
  return true;
}

bool neap_slice(NeapTensor *out, const NeapTensor *x, int axis, int64_t begin, int64_t end) {
  if (!neap_require_axis("slice", x->shape, axis)) return false;
  NEAP_REQUIRE(begin >= 0 && begin <= end && end <= x->shape.size[axis],
               "slice: there is no range %" PRId64 " to %" PRId64 " on axis %d of the shape %s", begin + 1,
               end, axis + 1, neap_shape_text(x->shape).text);
  NeapShape shape = resized(x->shape, axis, end - begin);
  if (neap_same_shape(shape, x->shape)) return neap_reshape(out, x, shape);
  if (neap_shape_product(shape, 0, axis) == 1) {
    *out = neap_detach(x);
    out->shape = shape;
    out->data = (char *)x->data + (size_t)begin * inner_bytes(x, axis);
  } else {
    if (!neap_empty_as(out, x->type, shape)) return false;
    copy_entries(out, 0, x, begin, axis, end - begin);
  }
  Place place = {axis, begin};
  return NEAP_RECORD("slice", slice_adjoint, NEAP_INPUTS(x), NEAP_OUTPUTS(out), NEAP_OPTIONS(place));
}

bool neap_select(NeapTensor *out, const NeapTensor *x, int axis, int64_t index) {
  if (!neap_require_axis("select", x->shape, axis) || !require_index("select", x->shape, axis, index) ||
      !neap_slice(out, x, axis, index, index + 1))
    return false;
  out->shape.rank--;
  for (int i = axis; i < out->shape.rank; i++) out->shape.size[i] = out->shape.size[i + 1];
  return true;
}

static bool take_adjoint(const NeapBackward *pass) {
  int axis = *(const int *)pass->options;
  NeapShape shape = pass->shapes[0];
  if (!neap_zeros(&pass->gradients[0], shape)) return false;
  int64_t outer = neap_shape_product(shape, 0, axis), inner = neap_shape_product(shape, axis + 1, shape.rank);
  int64_t count = neap_count(&pass->saved[0]);
  const float *seed = pass->seeds[0].floats;
  for (int64_t row = 0; row < outer; row++)
    for (int64_t i = 0; i < count; i++, seed += inner) {
      float *total =
          pass->gradients[0].floats + (row * shape.size[axis] + pass->saved[0].integers[i]) * inner;
      for (int64_t j = 0; j < inner; j++) total[j] += seed[j];
    }
  return true;
}

bool neap_take(NeapTensor *out, const NeapTensor *x, int axis, const NeapTensor *indices) {
  NEAP_REQUIRE(indices->type == NEAP_INT64 && indices->shape.rank == 1,
               "take: the indices must be an int64 vector");
  int64_t count = neap_count(indices);
  if (!neap_require_axis("take", x->shape, axis) ||
      !neap_empty_as(out, x->type, resized(x->shape, axis, count)))
    return false;
  for (int64_t i = 0; i < count; i++) {
    if (!require_index("take", x->shape, axis, indices->integers[i])) return false;
    copy_entries(out, i, x, indices->integers[i], axis, 1);
  }
  return NEAP_RECORD("take", take_adjoint, NEAP_INPUTS(x), NEAP_OUTPUTS(out), NEAP_SAVED(indices),
                     NEAP_OPTIONS(axis));
}

static bool concatenate_adjoint(const NeapBackward *pass) {
  int axis = *(const int *)pass->options;
  int64_t begin = 0;
  for (int i = 0; i < pass->input_count; i++) {
    int64_t end = begin + pass->shapes[i].size[axis];
    if (pass->wanted[i] && !neap_slice(&pass->gradients[i], &pass->seeds[0], axis, begin, end)) return false;
    begin = end;
  }
  return true;
}

bool neap_concatenate(NeapTensor *out, const NeapTensor *const *parts, int count, int axis) {
  NEAP_REQUIRE(count > 0, "concatenate: there are no tensors to join");
  const NeapTensor *first = parts[0];
  if (!neap_require_axis("concatenate", first->shape, axis)) return false;
  int64_t length = 0;
  for (int i = 0; i < count; i++) {
    NEAP_REQUIRE(parts[i]->type == first->type, "concatenate: tensor %d is %s, but the first is %s", i + 1,
                 neap_type_name(parts[i]->type), neap_type_name(first->type));
    NEAP_REQUIRE(neap_same_shape(resized(parts[i]->shape, axis, 0), resized(first->shape, axis, 0)),
                 "concatenate: the shapes %s and %s differ off axis %d", neap_shape_text(first->shape).text,
                 neap_shape_text(parts[i]->shape).text, axis + 1);
    length += parts[i]->shape.size[axis];
  }
  if (!neap_empty_as(out, first->type, resized(first->shape, axis, length))) return false;
  for (int64_t i = 0, begin = 0; i < count; begin += parts[i++]->shape.size[axis])
    copy_entries(out, begin, parts[i], 0, axis, parts[i]->shape.size[axis]);
  return NEAP_RECORD("concatenate", concatenate_adjoint, .inputs = parts, .input_count = count,
                     NEAP_OUTPUTS(out), NEAP_OPTIONS(axis));
}

bool neap_stack(NeapTensor *out, const NeapTensor *const *parts, int count, int axis) {
  NEAP_REQUIRE(count > 0, "stack: there are no tensors to join");
  NeapShape shape = parts[0]->shape;
  for (int i = 1; i < count; i++)
    NEAP_REQUIRE(neap_same_shape(parts[i]->shape, shape),
                 "stack: tensor %d has shape %s, but the first has %s", i + 1,
                 neap_shape_text(parts[i]->shape).text, neap_shape_text(shape).text);
  if (!insert_axis("stack", &shape, axis)) return false;
  NeapTensor *borrowed = neap_allocate((size_t)count * (sizeof(NeapTensor) + sizeof(void *)));
  if (!borrowed) return false;
  const NeapTensor **list = (const NeapTensor **)(borrowed + count);
  for (int i = 0; i < count; i++) {
    borrowed[i] = *parts[i];
    borrowed[i].shape = shape;
    list[i] = &borrowed[i];
  }
  bool ok = neap_concatenate(out, list, count, axis);
  neap_free(borrowed);
  return ok;
}

static bool transpose_adjoint(const NeapBackward *pass) {
  const int *axes = pass->options;
  return neap_transpose(&pass->gradients[0], &pass->seeds[0], axes[0], axes[1]);
}

// [outer, rows, middle, columns, inner] becomes [outer, columns, middle, rows, inner].
bool neap_transpose(NeapTensor *out, const NeapTensor *x, int first, int second) {
  if (!neap_require_axis("transpose", x->shape, first) || !neap_require_axis("transpose", x->shape, second))
    return false;
  if (first == second) return neap_reshape(out, x, x->shape);
  int axes[2] = {first < second ? first : second, first < second ? second : first};
  size_t rows = (size_t)x->shape.size[axes[0]], columns = (size_t)x->shape.size[axes[1]];
  NeapShape shape = resized(resized(x->shape, axes[0], (int64_t)columns), axes[1], (int64_t)rows);
  if (!neap_empty_as(out, x->type, shape)) return false;
  size_t outer = (size_t)neap_shape_product(shape, 0, axes[0]), inner = inner_bytes(x, axes[1]);
  size_t middle = (size_t)neap_shape_product(shape, axes[0] + 1, axes[1]);
  for (size_t line = 0; line < outer * columns * middle; line++) {
    size_t m = line % middle, column = line / middle % columns, o = line / middle / columns;
    const char *from = (const char *)x->data + ((o * rows * middle + m) * columns + column) * inner;
    copy_runs((int64_t)rows,
              (Runs){(char *)out->data + line * rows * inner, from, inner, middle * columns * inner, inner});
  }
  return NEAP_RECORD("transpose", transpose_adjoint, NEAP_INPUTS(x), NEAP_OUTPUTS(out), NEAP_OPTIONS(axes));
}
