// The inner loops of fused/rollout.h, and the plan that they follow.
//
// Trajectories go in groups. A group of NEAP_FUSED_BLOCK has one in each vector lane; in a group of one the
// lanes are a layer's units. A step works in a record of slots, each with a float for each trajectory:
//
//   | l | frame | d | part 1: features, (units, slopes) of each hidden layer, outputs | part 2 ... |
//
// Each stretch starts at a multiple of the block, so that whole vectors can be written to it.
#pragma once

#include "core/isa.h"
#include "core/threads.h"
#include "fused/rollout.h"

enum { NEAP_FUSED_BLOCK = 16 };

// The slots of the frame.
enum { NEAP_COSINE, NEAP_SINE, NEAP_HALF_COSINE, NEAP_HALF_SINE, NEAP_INVERSE_LENGTH, NEAP_FRAME_SLOTS };

typedef struct {
  int slot, source;
  float scale, shift, low, high;
} NeapFeature;

typedef struct {
  int slot, target;
  float scale, shift, drop;
} NeapOutput;

// A shortcut is a layer that comes before those it passes, and takes their last bias, so that they add to it.
typedef struct {
  const float *weight, *bias; // with no bias, it adds to what is there
  const float *transposed;    // of the weight, for the adjoint of groups of one
  int inputs, outputs;
  int from, to, slopes; // slots; the last is 0 if there is no activation
  int first_mask, first_feature, first_output;
  bool reads_features, writes_outputs, is_shortcut;
  int weight_index, bias_index; // among the tensors
  size_t gradient;              // where its [inputs + 1, padded outputs] start, the last row being the bias's
} NeapFusedLayer;

typedef struct {
  int states, inputs, hidden, frame, change, slots;
  NeapFusedActivation activation;
  int feature_count, output_count, layer_count;
  int angle_count, pair_count, heading_count, axes, points;
  const int64_t *angles, *pairs, *heading, *centred;
  NeapFeature *features;
  NeapOutput *outputs;
  NeapFusedLayer *layers;
  size_t gradient_floats;
} NeapFusedPlan;

typedef struct {
  NeapFusedPlan plan;
  int width; // of a group
  int64_t steps, batch;
  const float *start, *inputs, *masks;
  float *states;
  float *records; // [groups, steps, slots, width], or NULL if no adjoint will follow
  float *scratch; // for each worker: the gradients of the layers, a state, and two records of a block
  size_t scratch_floats;
  int *strays; // for each worker

  const float *seeds;
  float *start_gradient, *inputs_gradient; // either may be NULL
} NeapFusedTask;

static inline int neap_fused_padded(int64_t count) {
  return (int)((count + NEAP_FUSED_BLOCK - 1) / NEAP_FUSED_BLOCK * NEAP_FUSED_BLOCK);
}

typedef struct {
  NeapLoopBody *forward, *backward; // an item is a group
  // Fills l and d in a record of one trajectory.
  void (*localise)(const NeapFusedPlan *plan, float *record, const float *state, const float *inputs,
                   const float *next);
} NeapFusedKernels;

NEAP_DECLARE_KERNELS(NeapFusedKernels, neap_fused_kernels);

// The forward pass of long rollouts that go one by one, with no masks and no records.
typedef struct {
  size_t (*scratch_floats)(const NeapFusedPlan *plan); // 0 if it cannot follow the plan
  NeapLoopBody *forward;                               // the one item is the task
} NeapLoneKernels;

NEAP_DECLARE_KERNELS(NeapLoneKernels, neap_lone_kernels);
