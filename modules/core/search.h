// Finding elements, and choosing among them. An element counts as true unless it is zero.
#pragma once

#include "core/reduce.h"

// 1 where an element of any type is NaN, or else where it is infinite, and 0 elsewhere.
bool neap_is_nan(NeapTensor *out, const NeapTensor *x);
bool neap_is_infinite(NeapTensor *out, const NeapTensor *x);

int64_t neap_count_nonzero(const NeapTensor *x);

// The indices of the true elements, as int64 [count, rank], in row-major order. They count from `origin`.
bool neap_nonzero(NeapTensor *out, const NeapTensor *x, int origin);

// The index, from `origin`, of the first NEAP_MAX or NEAP_MIN along an axis, or over NEAP_ALL_AXES in
// row-major order. NaN is the extreme, as it is to neap_reduce.
bool neap_find_extreme(NeapTensor *out, NeapReduction extreme, const NeapTensor *x, int axis, int origin);

// `a` where the mask is true and `b` elsewhere, all three broadcast. What is not chosen, NaN included,
// reaches neither the result nor gets any gradient.
bool neap_where(NeapTensor *out, const NeapTensor *mask, const NeapTensor *a, const NeapTensor *b);
