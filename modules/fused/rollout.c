// Under a tape the forward pass keeps every step's record, which is all that the adjoint reads of it.
#include "fused/rollout.h"

#include "core/memory.h"
#include "core/simd.h"
#include "core/tape.h"
#include "fused/plan.h"

// Fewer trajectories than this are quicker one by one than in a block that is mostly empty.
enum { LEAST_BLOCK = 8 };

// Fewer steps than this do not repay the packing of the weights.
enum { LEAST_LONE_STEPS = 16 };

static int tensor_count(NeapFusedForm form) {
  return NEAP_FUSED_WEIGHTS + form.parts * (2 * form.depth + 1);
}

static int64_t group_count(const NeapFusedTask *task) {
  return neap_divide_up(task->batch, task->width);
}

static int worker_count(const NeapFusedTask *task) {
  return (int)neap_min(neap_threads(), group_count(task));
}

static bool prepare(NeapFusedTask *task, NeapFusedForm form, const NeapTensor *const *tensors) {
  if (!neap_plan_rollout(&task->plan, form, tensors)) return false;
  const NeapTensor *inputs = tensors[NEAP_FUSED_INPUTS], *masks = tensors[NEAP_FUSED_MASKS];
  task->steps = inputs->shape.size[0], task->batch = inputs->shape.size[1];
  task->width = task->batch < LEAST_BLOCK ? 1 : NEAP_FUSED_BLOCK;
  task->start = tensors[NEAP_FUSED_START]->floats, task->inputs = inputs->floats;
  task->masks = masks ? masks->floats : NULL;
  return true;
}

static bool run(NeapFusedTask *task, NeapLoopBody *body) {
  const NeapFusedPlan *plan = &task->plan;
  size_t workers = (size_t)worker_count(task);
  task->scratch_floats =
      plan->gradient_floats + (size_t)(neap_fused_padded(plan->states) + 2 * plan->slots) * NEAP_FUSED_BLOCK;
  task->scratch = neap_allocate(workers * task->scratch_floats * sizeof(float));
  if (!task->scratch) return false;
  for (size_t i = 0; i < workers; i++)
    memset(task->scratch + i * task->scratch_floats, 0, plan->gradient_floats * sizeof(float));
  double weights = 0;
  for (int i = 0; i < plan->layer_count; i++) weights += plan->layers[i].inputs * plan->layers[i].outputs;
  neap_parallel_for(group_count(task), 0.04 * weights * task->width * (double)task->steps, body, task);
  return neap_proceed();
}

static bool run_forward(NeapFusedTask *task) {
  const NeapLoneKernels *lone = NEAP_DISPATCH(neap_lone_kernels);
  bool is_lone = task->width == 1 && task->steps >= LEAST_LONE_STEPS && !task->records && !task->masks;
  task->scratch_floats = is_lone ? lone->scratch_floats(&task->plan) : 0;
  if (!task->scratch_floats) return run(task, NEAP_DISPATCH(neap_fused_kernels)->forward);
  task->scratch = neap_allocate(task->scratch_floats * sizeof(float));
  if (!task->scratch) return false;
  neap_parallel_for(1, 0, lone->forward, task);
  return neap_proceed();
}

static float *transpose_weights(NeapFusedPlan *plan) {
  size_t total = 0;
  for (int i = 0; i < plan->layer_count; i++)
    total += (size_t)neap_fused_padded(plan->layers[i].inputs * plan->layers[i].outputs);
  float *block = neap_allocate(total * sizeof(float)), *to = block;
  for (NeapFusedLayer *layer = plan->layers; block && layer < plan->layers + plan->layer_count; layer++) {
    for (int j = 0; j < layer->outputs; j++)
      for (int i = 0; i < layer->inputs; i++)
        to[j * layer->inputs + i] = layer->weight[i * layer->outputs + j];
    layer->transposed = to;
    to += neap_fused_padded(layer->inputs * layer->outputs);
  }
  return block;
}

// Sums `rows` rows of a layer's gradient over the workers.
static bool collect(const NeapBackward *pass, int index, const NeapFusedTask *task,
                    const NeapFusedLayer *layer, int first, int rows) {
  if (!pass->wanted[index]) return true;
  if (!neap_zeros(&pass->gradients[index], pass->shapes[index])) return false;
  for (int worker = 0; worker < worker_count(task); worker++)
    for (int i = 0; i < rows; i++) {
      float *to = pass->gradients[index].floats + i * layer->outputs;
      const float *from = task->scratch + (size_t)worker * task->scratch_floats + layer->gradient +
                          (size_t)(first + i) * (size_t)neap_fused_padded(layer->outputs);
      for (int j = 0; j < layer->outputs; j++) to[j] += from[j];
    }
  return true;
}

static bool run_adjoint(const NeapBackward *pass, NeapFusedTask *task) {
  NeapFusedPlan *plan = &task->plan;
  bool wants_weights = false;
  for (int i = NEAP_FUSED_WEIGHTS; i < pass->input_count; i++) wants_weights |= pass->wanted[i];
  for (int i = 0; wants_weights && i < plan->layer_count; i++) {
    plan->layers[i].gradient = plan->gradient_floats;
    plan->gradient_floats +=
        (size_t)(plan->layers[i].inputs + 1) * (size_t)neap_fused_padded(plan->layers[i].outputs);
  }
  for (int i = 0; i < NEAP_FUSED_WEIGHTS; i++) {
    if (!pass->wanted[i]) continue;
    NEAP_REQUIRE(i <= NEAP_FUSED_INPUTS, "rollout: its scales and masks have no gradient");
    if (!neap_empty(&pass->gradients[i], pass->shapes[i])) return false;
  }
  task->start_gradient = pass->gradients[NEAP_FUSED_START].floats;
  task->inputs_gradient = pass->gradients[NEAP_FUSED_INPUTS].floats;
  task->seeds = pass->seeds[0].floats, task->records = pass->saved[pass->input_count].floats;
  float *transposed = task->width == 1 ? transpose_weights(plan) : NULL;
  bool ok = (transposed || task->width > 1) && run(task, NEAP_DISPATCH(neap_fused_kernels)->backward);
  neap_free(transposed);
  for (const NeapFusedLayer *layer = plan->layers; ok && layer < plan->layers + plan->layer_count; layer++)
    ok = collect(pass, layer->weight_index, task, layer, 0, layer->inputs) &&
         (!layer->bias || collect(pass, layer->bias_index, task, layer, layer->inputs, 1));
  return ok;
}

static bool adjoint(const NeapBackward *pass) {
  const NeapTensor *tensors[NEAP_FUSED_MAX_TENSORS] = {0};
  for (int i = 0; i < pass->input_count; i++) tensors[i] = pass->saved[i].storage ? &pass->saved[i] : NULL;
  NeapFusedTask task = {0};
  bool ok = prepare(&task, *(const NeapFusedForm *)pass->options, tensors) && run_adjoint(pass, &task);
  neap_free(task.scratch);
  neap_free(task.plan.layers);
  return ok;
}

bool neap_fused_rollout(NeapTensor *states, int *stray, NeapFusedForm form,
                        const NeapTensor *const *tensors) {
  NEAP_REQUIRE(form.parts >= 1 && form.parts <= NEAP_FUSED_MAX_PARTS && form.depth >= 1 &&
                   form.depth <= NEAP_FUSED_MAX_DEPTH,
               "rollout: takes 1 to %d networks of 1 to %d layers", NEAP_FUSED_MAX_PARTS,
               NEAP_FUSED_MAX_DEPTH);
  const int count = tensor_count(form);
  const NeapTensor *saved[NEAP_FUSED_MAX_TENSORS + 1];
  bool is_tracked = false;
  for (int i = 0; i < count; i++) saved[i] = tensors[i], is_tracked |= neap_is_tracked(tensors[i]);
  int strays[NEAP_MAX_THREADS];
  NeapTensor records = {0};
  NeapFusedTask task = {.strays = strays};
  bool ok = prepare(&task, form, tensors) &&
            neap_empty(states, NEAP_SHAPE(task.steps, task.batch, task.plan.states)) &&
            (!is_tracked ||
             neap_empty(&records, NEAP_SHAPE(group_count(&task), task.steps, task.plan.slots, task.width)));
  const int workers = ok ? worker_count(&task) : 0;
  for (int i = 0; i < workers; i++) strays[i] = -1;
  task.states = states->floats, task.records = task.steps > 0 ? records.floats : NULL;
  saved[count] = &records;
  ok = ok && run_forward(&task) &&
       NEAP_RECORD("rollout", adjoint, .inputs = tensors, .input_count = count, NEAP_OUTPUTS(states),
                   .saved = saved, .saved_count = count + 1, NEAP_OPTIONS(form));
  *stray = -1;
  for (int i = 0; i < workers && *stray < 0; i++) *stray = strays[i];
  neap_release(&records);
  neap_free(task.scratch);
  neap_free(task.plan.layers);
  return ok;
}

bool neap_fused_localise(NeapTensor *local, NeapTensor *change, const NeapTensor *next,
                         const NeapTensor *const *tensors) {
  const NeapTensor *start = tensors[NEAP_FUSED_START], *inputs = tensors[NEAP_FUSED_INPUTS];
  NeapFusedPlan plan;
  if (!neap_plan_frame(&plan, tensors) || !neap_require_float("localise", next)) return false;
  NEAP_REQUIRE(neap_same_shape(next->shape, start->shape) && inputs->shape.size[0] > 0,
               "localise: needs the inputs of a step, and the states after it");
  int64_t batch = start->shape.size[0];
  if (!neap_empty(local, NEAP_SHAPE(batch, plan.frame)) || !neap_empty(change, start->shape)) return false;
  float *record = neap_allocate((size_t)plan.slots * sizeof(float));
  if (!record) return false;
  for (int64_t i = 0; i < batch; i++) {
    NEAP_DISPATCH(neap_fused_kernels)
        ->localise(&plan, record, start->floats + i * plan.states, inputs->floats + i * plan.inputs,
                   next->floats + i * plan.states);
    memcpy(local->floats + i * plan.frame, record, (size_t)plan.frame * sizeof(float));
    memcpy(change->floats + i * plan.states, record + plan.change, (size_t)plan.states * sizeof(float));
  }
  neap_free(record);
  return NEAP_RECORD("localise", NULL, NEAP_INPUTS(start, inputs, next), NEAP_OUTPUTS(local, change));
}
