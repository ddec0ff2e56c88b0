// Batch normalisation over every axis but the last.
#pragma once

#include "core/tensor.h"

// out = weight · (x − mean) / √(variance + epsilon) + bias, with the batch's own statistics. These are also
// returned, as constants, for a layer's running averages: the variance unbiased. It needs two samples or
// more.
bool neap_batch_norm(NeapTensor *out, NeapTensor *mean, NeapTensor *variance, const NeapTensor *x,
                     const NeapTensor *weight, const NeapTensor *bias, float epsilon);

// The same with given statistics, which are constants.
bool neap_batch_norm_held(NeapTensor *out, const NeapTensor *mean, const NeapTensor *variance,
                          const NeapTensor *x, const NeapTensor *weight, const NeapTensor *bias,
                          float epsilon);
