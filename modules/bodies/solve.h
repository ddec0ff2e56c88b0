// Small dense linear systems.
#pragma once

#include "core/tensor.h"

// The solution x of A x = b, for A [n, n] and b [n] or [n, k], computed in double. Fails if A is singular.
bool neap_solve(NeapTensor *out, const NeapTensor *matrix, const NeapTensor *right);
