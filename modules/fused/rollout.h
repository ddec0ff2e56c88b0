// Whole rollouts of small networks, and their gradients, with nothing allocated or dispatched in a step.
//
// A step changes a state s of n numbers, given k inputs:
//
//   l = [s, inputs], in the body's frame, and then the sine and cosine of each listed angle
//   x = (l × scale + shift)[sources]        the features, of which each part takes the next few
//   y = network(x) + x · shortcut           for each part; their outputs follow one another
//   d[targets] = y × scale + shift - drop × l     or the mean, where several parts have one target
//   s' = s + d, turned back to the world
//
// A reduced network has a linear layer before that, and another after it, so that it works on a few modes.
// The frame takes each row of `centred` from its mean, and then turns each pair (a, b) by minus the heading.
// Indices count from 0. The adjoint reaches the start, the inputs and the weights.
#pragma once

#include "core/tensor.h"

enum { NEAP_FUSED_MAX_PARTS = 16, NEAP_FUSED_MAX_DEPTH = 10, NEAP_FUSED_MAX_WIDTH = 1 << 14 };

// The smoothstep is the polynomial of degree 7 that goes from -1 to 1, with slope 1 at 0: a sigmoid that
// takes half the time of tanh.
typedef enum { NEAP_FUSED_TANH, NEAP_FUSED_SILU, NEAP_FUSED_SMOOTHSTEP } NeapFusedActivation;

// Those marked with a question mark may be NULL.
typedef enum {
  NEAP_FUSED_START,   // [batch, n]
  NEAP_FUSED_INPUTS,  // [steps, batch, k]
  NEAP_FUSED_MASKS,   // ? [steps, batch, hidden units]: factors on their outputs, as for dropout
  NEAP_FUSED_READING, // [4, size of l]: scale, shift, and the least and largest usual l
  NEAP_FUSED_WRITING, // [3, n]: scale, shift, drop
  NEAP_FUSED_SOURCES, // int64 [features]
  NEAP_FUSED_TARGETS, // int64 [outputs]
  NEAP_FUSED_ANGLES,  // ? int64 [angles]
  NEAP_FUSED_CENTRED, // ? int64 [axes, points]
  NEAP_FUSED_PAIRS,   // ? int64 [pairs, 3]: a, b, and 1 if they turn half as far, as a quaternion's do
  NEAP_FUSED_HEADING, // ? int64: [1] an angle; [2] a pair at half of it; [4] two pairs, from one to the other
  // For each part: the weight [in, out] and bias of each of its layers, and then its shortcut or NULL.
  NEAP_FUSED_WEIGHTS,
  NEAP_FUSED_MAX_TENSORS = NEAP_FUSED_WEIGHTS + NEAP_FUSED_MAX_PARTS * (2 * NEAP_FUSED_MAX_DEPTH + 1)
} NeapFusedTensor;

typedef struct {
  int parts, depth; // a part has `depth` layers, with the activation between them
  NeapFusedActivation activation;
  bool is_reduced; // then the first and the last of those layers are linear
} NeapFusedForm;

// The state after each step, [steps, batch, n]. `stray` gets a source that left its usual range, or -1.
bool neap_fused_rollout(NeapTensor *states, int *stray, NeapFusedForm form, const NeapTensor *const *tensors);

// What a step would have to read and write to lead from the start to `next`, [batch, n]: l, and d before it
// is turned back. It takes the first inputs, needs no features, outputs or weights, and has no adjoint.
bool neap_fused_localise(NeapTensor *local, NeapTensor *change, const NeapTensor *next,
                         const NeapTensor *const *tensors);
