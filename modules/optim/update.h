// One optimizer step for one parameter, in place.
//
// The parameter and its moments must be writable, and float32 of the gradient's shape.
#pragma once

#include "core/tensor.h"

typedef struct {
  double rate;
  double gradient_scale; // applied first: this is how clipping arrives
  double weight_decay;   // adds this multiple of the parameter to its gradient
  double momentum;       // Adam's β₁
  // Adam alone:
  double second_momentum, epsilon;
  double shrink; // AdamW's decay: the parameter loses rate · shrink of itself
  int64_t step;  // counts from 1
} NeapUpdate;

bool neap_sgd_update(NeapTensor *parameter, NeapTensor *velocity, const NeapTensor *gradient,
                     NeapUpdate update);

bool neap_adam_update(NeapTensor *parameter, NeapTensor *mean, NeapTensor *square, const NeapTensor *gradient,
                      NeapUpdate update);
