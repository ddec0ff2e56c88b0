// The models' steps, over the numbers of bodies/real.h.
#pragma once

#include "dynamics/dolphin.h"
#include "dynamics/kernels/forward.h"
#include "dynamics/lander.h"
#include "dynamics/pendulum.h"
#include "dynamics/truck.h"

typedef void ModelStep(Real *state, const Real *inputs, const Real *parameters, double h, int substeps);

static ModelStep *const MODEL_STEPS[NEAP_MODEL_COUNT] = {[NEAP_PENDULUM] = pendulum_step,
                                                         [NEAP_TRUCK] = truck_step,
                                                         [NEAP_LANDER] = lander_step,
                                                         [NEAP_DOLPHIN] = dolphin_step};

static void read_reals(Real *to, const float *from, int count) {
  for (int i = 0; i < count; i++) to[i] = real(from[i]);
}

static void take_step(const NeapSimulation *simulation, Real *state, const Real *inputs,
                      const Real *parameters) {
  MODEL_STEPS[simulation->model](state, inputs, parameters, simulation->dt / simulation->substeps,
                                 simulation->substeps);
}
