// Convolution in two and three dimensions, with the layers on either side of it folded in.
#pragma once

#include "core/tensor.h"

typedef struct {
  int stride;    // at least 1
  bool upsample; // the input is first doubled along each axis by nearest neighbour
  bool rectify;  // the output goes through a leaky ReLU...
  float slope;   // ...of this slope, at least 0
  bool bfloat16; // the gradients' products may be in bfloat16. The output is the same.
} NeapConvolution;

// The input is [batch, (z,) y, x, in], the weight [(kz,) ky, kx, in, out], and the bias [out] or NULL. The
// weight's rank chooses 2D or 3D. As in PyTorch, the kernel is not flipped.
//
// An axis of n cells gives ceil(n / stride), with (kernel - 1) / 2 zeros before its first cell. Recorded for
// the input, the weight and the bias. Equal thread counts give equal bits. A NaN reaches every output that
// depends on it, and may reach their neighbours.
bool neap_convolve(NeapTensor *out, const NeapTensor *input, const NeapTensor *weight, const NeapTensor *bias,
                   NeapConvolution options);
