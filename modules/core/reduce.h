// Reductions. Sums are taken in double, in blocks that do not depend on the number of threads.
#pragma once

#include "core/tensor.h"

typedef enum { NEAP_SUM, NEAP_MEAN, NEAP_MAX, NEAP_MIN, NEAP_REDUCTION_COUNT } NeapReduction;

enum { NEAP_ALL_AXES = -1 };

const char *neap_reduction_name(NeapReduction reduction);

// Removes one axis, or all. Equal extremes share their gradient.
bool neap_reduce(NeapTensor *out, NeapReduction reduction, const NeapTensor *x, int axis);

// Sums over the axes along which `shape` broadcasts to that of x: the adjoint of neap_expand.
bool neap_sum_to(NeapTensor *out, const NeapTensor *x, NeapShape shape);

// These read float32 tensors, and are not recorded.
double neap_dot(const NeapTensor *a, const NeapTensor *b);
double neap_largest_magnitude(const NeapTensor *x); // NaN if any element is

// The index of the first NaN or infinity in a tensor of any type, or -1.
int64_t neap_find_nonfinite(const NeapTensor *x);
