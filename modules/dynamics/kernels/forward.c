// The models over doubles. A state is rounded to float32 after each step, so that a rollout has the bits of
// its steps taken one at a time.
#include "dynamics/models.h"

static void forward(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapSimulationTask *task = context;
  const int size = task->sizes.states, polling = 1 + 4096 / task->simulation.substeps;
  Real state[NEAP_MODEL_MAX_STATES], inputs[NEAP_MODEL_MAX_INPUTS] = {0},
                                     parameters[NEAP_MODEL_MAX_PARAMETERS];
  read_reals(parameters, task->parameters, task->sizes.parameters);
  for (int64_t trajectory = begin; trajectory < end; trajectory++) {
    read_reals(state, task->start + trajectory * size, size);
    for (int64_t step = 0, poll = 0; step < task->steps; step++) {
      if (step == poll && (poll += polling, !neap_proceed())) return;
      int64_t row = step * task->batch + trajectory;
      read_reals(inputs + task->first_input, task->inputs + row * task->input_count, task->input_count);
      take_step(&task->simulation, state, inputs, parameters);
      for (int i = 0; i < size; i++) state[i] = task->states[row * size + i] = (float)state[i];
    }
  }
}

const NeapSimulationKernels NEAP_KERNELS(neap_simulation_kernels) = {forward};
