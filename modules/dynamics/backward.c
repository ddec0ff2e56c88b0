// The models' adjoint: each step runs again from its stored start, and leaves a trace.
#define TRACED
#include "core/memory.h"
#include "dynamics/models.h"

static void watch(Real *values, int count) {
  for (int i = 0; i < count; i++) values[i].node = neap_trace_node();
}

// Takes `carried` from the gradient of the result of the step in this row to that of its start.
static bool step_backward(NeapTensor *gradients, const NeapSimulationTask *task, int64_t row,
                          double *carried) {
  const int size = task->sizes.states, count = task->input_count;
  const int wanted_parameters = gradients[0].storage ? task->sizes.parameters : 0;
  Real state[NEAP_MODEL_MAX_STATES] = {{0}}, inputs[NEAP_MODEL_MAX_INPUTS] = {{0}};
  Real parameters[NEAP_MODEL_MAX_PARAMETERS] = {{0}};
  read_reals(state, row < task->batch ? task->start + row * size : task->states + (row - task->batch) * size,
             size);
  read_reals(inputs + task->first_input, task->inputs + row * count, count);
  read_reals(parameters, task->parameters, task->sizes.parameters);
  watch(state, size);
  watch(inputs + task->first_input, count);
  watch(parameters, wanted_parameters);
  take_step(&task->simulation, state, inputs, parameters);

  size_t bytes = ((size_t)neap_trace.nodes + 1) * sizeof(double);
  double *nodes = neap_allocate(bytes);
  if (!nodes) return false;
  memset(nodes, 0, bytes);
  for (int i = 0; i < size; i++)
    if (state[i].node <= neap_trace.nodes) nodes[state[i].node] += carried[i];
  bool ok = neap_trace_sweep(nodes);
  const double *next = nodes + 1;
  for (int i = 0; ok && i < size; i++) carried[i] = *next++;
  for (int i = 0; ok && gradients[2].storage && i < count; i++)
    gradients[2].floats[row * count + i] = (float)next[i];
  for (int i = 0; ok && i < wanted_parameters; i++) gradients[0].floats[i] += (float)next[count + i];
  neap_free(nodes);
  return ok;
}

bool neap_simulation_backward(NeapTensor *gradients, const NeapSimulationTask *task, const float *seeds) {
  const int size = task->sizes.states;
  bool ok = neap_trace_begin();
  for (int64_t trajectory = 0; ok && trajectory < task->batch; trajectory++) {
    double carried[NEAP_MODEL_MAX_STATES] = {0};
    for (int64_t step = task->steps - 1; ok && step >= 0; step--) {
      int64_t row = step * task->batch + trajectory;
      for (int i = 0; i < size; i++) carried[i] += seeds[row * size + i];
      neap_trace.count = neap_trace.nodes = 0;
      ok = neap_proceed() && step_backward(gradients, task, row, carried);
    }
    for (int i = 0; gradients[1].storage && i < size; i++)
      gradients[1].floats[trajectory * size + i] = (float)carried[i];
  }
  neap_trace_end();
  return ok;
}
