// Matrix products, through OpenBLAS.
#pragma once

#include "core/tensor.h"

// [..., k] by [k, n] gives [..., n], and by [k] gives [...]. [batch..., m, k] by [batch..., k, n] multiplies
// pair by pair.
bool neap_matmul(NeapTensor *out, const NeapTensor *a, const NeapTensor *b);
