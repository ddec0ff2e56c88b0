// IEEE 754 half precision: 11 significant bits, magnitudes up to 65504, and steps of 2^-24 near zero.
#pragma once

#include <stdint.h>

#include "core/isa.h"

// The least magnitude that rounds to infinity.
#define NEAP_HALF_OVERFLOW 65520.0F

typedef struct {
  // Rounds to nearest, ties to even. False if a value is NaN or does not fit.
  bool (*narrow)(uint16_t *out, const float *values, int64_t count);
  void (*widen)(float *out, const uint16_t *halves, int64_t count);
} NeapHalfKernels;

NEAP_DECLARE_KERNELS(NeapHalfKernels, neap_half_kernels);
