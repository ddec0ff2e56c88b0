// Four mechanical models, each a state vector that a step changes under constant controls and forces.
// The file of each gives its equations, and the order of its state, inputs and parameters. y is up.
#pragma once

#include "core/tensor.h"

typedef enum { NEAP_PENDULUM, NEAP_TRUCK, NEAP_LANDER, NEAP_DOLPHIN, NEAP_MODEL_COUNT } NeapModel;

typedef struct {
  NeapModel model;
  bool is_active, has_forces; // whether the inputs have its controls, and then its forces; those absent are 0
  double dt;                  // of a step
  int substeps;
} NeapSimulation;

// The state after each step, [steps, batch, n], from `start`, [batch, n], under `inputs`, [steps, batch, k].
// A trajectory that blows up is no error: it holds NaN. The adjoint reaches all three tensors.
bool neap_simulate(NeapTensor *states, NeapSimulation simulation, const NeapTensor *parameters,
                   const NeapTensor *start, const NeapTensor *inputs);
