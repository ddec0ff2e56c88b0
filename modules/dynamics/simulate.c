#include "dynamics/simulate.h"

#include "dynamics/kernels/forward.h"

enum { MAX_SUBSTEPS = 1000000 };

static const NeapModelSizes SIZES[NEAP_MODEL_COUNT] = {[NEAP_PENDULUM] = {6, 3, 2, 11, 70},
                                                       [NEAP_TRUCK] = {6, 2, 2, 7, 20},
                                                       [NEAP_LANDER] = {13, 4, 3, 8, 30},
                                                       [NEAP_DOLPHIN] = {120, 6, 3, 22, 150}};

static NeapSimulationTask task_of(NeapSimulation simulation, const NeapTensor *parameters,
                                  const NeapTensor *start, const NeapTensor *inputs) {
  NeapModelSizes sizes = SIZES[simulation.model];
  return (NeapSimulationTask){.simulation = simulation,
                              .sizes = sizes,
                              .first_input = simulation.is_active ? 0 : sizes.controls,
                              .input_count = (simulation.is_active ? sizes.controls : 0) +
                                             (simulation.has_forces ? sizes.forces : 0),
                              .steps = inputs->shape.size[0],
                              .batch = inputs->shape.size[1],
                              .parameters = parameters->floats,
                              .start = start->floats,
                              .inputs = inputs->floats};
}

static bool adjoint(const NeapBackward *pass) {
  const NeapTensor *saved = pass->saved;
  NeapSimulationTask task = task_of(*(const NeapSimulation *)pass->options, &saved[0], &saved[1], &saved[2]);
  task.states = saved[3].floats;
  for (int i = 0; i < pass->input_count; i++)
    if (pass->wanted[i] && !neap_zeros(&pass->gradients[i], pass->shapes[i])) return false;
  return neap_simulation_backward(pass->gradients, &task, pass->seeds[0].floats);
}

bool neap_simulate(NeapTensor *states, NeapSimulation simulation, const NeapTensor *parameters,
                   const NeapTensor *start, const NeapTensor *inputs) {
  if (!neap_require_float("simulate", parameters) || !neap_require_float("simulate", start) ||
      !neap_require_float("simulate", inputs))
    return false;
  NEAP_REQUIRE(simulation.substeps >= 1 && simulation.substeps <= MAX_SUBSTEPS,
               "simulate: a step has from 1 to %d substeps", MAX_SUBSTEPS);
  NeapSimulationTask task = task_of(simulation, parameters, start, inputs);
  NEAP_REQUIRE(neap_count(parameters) == task.sizes.parameters &&
                   neap_same_shape(inputs->shape, NEAP_SHAPE(task.steps, task.batch, task.input_count)) &&
                   neap_same_shape(start->shape, NEAP_SHAPE(task.batch, task.sizes.states)),
               "simulate: needs %d parameters, states [batch, %d] and inputs [steps, batch, %d]",
               task.sizes.parameters, task.sizes.states, task.input_count);
  if (!neap_empty(states, NEAP_SHAPE(task.steps, task.batch, task.sizes.states))) return false;
  task.states = states->floats;
  neap_parallel_for(task.batch, task.sizes.substep_ns * simulation.substeps * (double)task.steps,
                    NEAP_DISPATCH(neap_simulation_kernels)->forward, &task);
  return neap_proceed() &&
         NEAP_RECORD("simulate", adjoint, NEAP_INPUTS(parameters, start, inputs), NEAP_OUTPUTS(states),
                     NEAP_SAVED(parameters, start, inputs, states), NEAP_OPTIONS(simulation));
}
