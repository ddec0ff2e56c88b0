// The singular value decomposition, through LAPACK, in double precision.
#pragma once

#include "core/tensor.h"

// A finite [m, n] matrix as left · diag(values) · right. With k = min(m, n), `left` is [m, k] with
// orthonormal columns, `values` is [k] and descends, and `right` is [k, n] with orthonormal rows. It has no
// adjoint.
bool neap_svd(NeapTensor *left, NeapTensor *values, NeapTensor *right, const NeapTensor *matrix);
