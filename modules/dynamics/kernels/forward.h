// What the two compilations of the models share with dynamics/simulate.c.
#pragma once

#include "core/isa.h"
#include "core/tape.h"
#include "core/threads.h"
#include "dynamics/simulate.h"

enum { NEAP_MODEL_MAX_STATES = 120, NEAP_MODEL_MAX_INPUTS = 9, NEAP_MODEL_MAX_PARAMETERS = 22 };

typedef struct {
  int states, controls, forces, parameters;
  double substep_ns;
} NeapModelSizes;

typedef struct {
  NeapSimulation simulation;
  NeapModelSizes sizes;
  int first_input, input_count; // the given ones, among the model's
  int64_t steps, batch;
  const float *parameters, *start, *inputs;
  float *states;
} NeapSimulationTask;

typedef struct {
  NeapLoopBody *forward; // an item is a trajectory
} NeapSimulationKernels;

NEAP_DECLARE_KERNELS(NeapSimulationKernels, neap_simulation_kernels);

// Fills gradients that start as zeros: of the parameters, the start and the inputs. Each may be absent.
bool neap_simulation_backward(NeapTensor *gradients, const NeapSimulationTask *task, const float *seeds);
