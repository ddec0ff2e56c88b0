// Differentiable functions of each element. NaN propagates.
#pragma once

#include "core/tensor.h"

typedef enum {
  NEAP_NEGATE,
  NEAP_ABS,
  NEAP_SQRT,
  NEAP_EXP,
  NEAP_LOG,
  NEAP_SIN,
  NEAP_COS,
  NEAP_TANH,
  NEAP_SIGMOID,
  NEAP_LEAKY_RELU, // with the slope below zero as its parameter
  NEAP_ELU,
  NEAP_GELU, // the exact one, x Φ(x)
  NEAP_SILU,
  NEAP_SOFTPLUS,
  NEAP_POWER, // with the exponent as its parameter
  NEAP_UNARY_COUNT
} NeapUnary;

typedef enum {
  NEAP_ADD,
  NEAP_SUBTRACT,
  NEAP_MULTIPLY,
  NEAP_DIVIDE,
  NEAP_MINIMUM,
  NEAP_MAXIMUM,
  // The comparisons come last. They take any types, give 1 or 0, and are constants to the tape. NaN is
  // neither greater than, less than nor equal to anything.
  NEAP_GREATER,
  NEAP_GREATER_EQUAL,
  NEAP_LESS,
  NEAP_LESS_EQUAL,
  NEAP_EQUAL,
  NEAP_NOT_EQUAL,
  NEAP_BINARY_COUNT
} NeapBinary;

const char *neap_unary_name(NeapUnary function);
const char *neap_binary_name(NeapBinary function);

bool neap_unary(NeapTensor *out, NeapUnary function, const NeapTensor *x, float parameter);

// Shapes broadcast as in NumPy: aligned at the last axis, with sizes of 1 stretched.
bool neap_binary(NeapTensor *out, NeapBinary function, const NeapTensor *a, const NeapTensor *b);

// The shape that two broadcast to. Fails in the name of the operation.
bool neap_broadcast_shape(NeapShape *out, const char *operation, NeapShape a, NeapShape b);

bool neap_scale(NeapTensor *out, const NeapTensor *x, float factor);

// Stretches a tensor to a shape that it broadcasts to.
bool neap_expand(NeapTensor *out, const NeapTensor *x, NeapShape shape);

// total += addend, unrecorded, over equal counts. An absent total becomes the addend.
bool neap_accumulate(NeapTensor *total, const NeapTensor *addend);
