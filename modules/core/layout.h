// Differentiable operations that rearrange elements. They take tensors of any type.
#pragma once

#include "core/tensor.h"

// Fails, in the name of the operation, unless the shape has this axis. Messages count from 1.
bool neap_require_axis(const char *operation, NeapShape shape, int axis);

// A view. One size may be -1, for whatever is left.
bool neap_reshape(NeapTensor *out, const NeapTensor *x, NeapShape shape);

// A view with a new axis of size 1.
bool neap_unsqueeze(NeapTensor *out, const NeapTensor *x, int axis);

// The entries from `begin` up to `end` along an axis: a view where they are contiguous, a copy elsewhere.
bool neap_slice(NeapTensor *out, const NeapTensor *x, int axis, int64_t begin, int64_t end);

// A slice of one entry, without the axis.
bool neap_select(NeapTensor *out, const NeapTensor *x, int axis, int64_t index);

// The listed entries along an axis, repeats allowed. `indices` is an int64 vector.
bool neap_take(NeapTensor *out, const NeapTensor *x, int axis, const NeapTensor *indices);

// Joins along an existing axis, or along a new one.
bool neap_concatenate(NeapTensor *out, const NeapTensor *const *parts, int count, int axis);
bool neap_stack(NeapTensor *out, const NeapTensor *const *parts, int count, int axis);

// Exchanges two axes.
bool neap_transpose(NeapTensor *out, const NeapTensor *x, int first, int second);
