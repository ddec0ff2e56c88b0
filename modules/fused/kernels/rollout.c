// A group's rollout, and its adjoint, which works in a second record, `bar`, of the same layout.
#include "fused/kernels/rollout.h"

#include "fused/kernels/activation.h"
#include "fused/kernels/dense.h"
#include "fused/kernels/frame.h"
#include "fused/kernels/transpose.h"

enum { STEPS_BETWEEN_POLLS = 4096 };

typedef struct {
  const NeapFusedTask *task;
  int64_t first; // trajectory
  int count;     // the lanes past these repeat the last
  float *records, *gradients, *state, *bar, *rows;
} Group;

static Group group_at(const NeapFusedTask *task, int64_t index, int worker) {
  const NeapFusedPlan *plan = &task->plan;
  Group group = {.task = task, .first = index * task->width};
  group.count = (int)neap_min(task->width, task->batch - group.first);
  group.records = task->records ? task->records + index * task->steps * plan->slots * task->width : NULL;
  group.gradients = task->scratch + (size_t)worker * task->scratch_floats;
  group.state = group.gradients + plan->gradient_floats;
  group.bar = group.state + neap_fused_padded(plan->states) * BLOCK;
  group.rows = group.bar + plan->slots * BLOCK;
  return group;
}

// Where a group's numbers start in a tensor [steps, batch, size].
NEAP_INLINE int64_t offset(const Group *group, int64_t step, int size) {
  return (step * group->task->batch + group->first) * size;
}

NEAP_INLINE void gather(const Group *group, float *to, const float *from, int size, const int width) {
  for (int lane = 0; lane < width; lane++) {
    const float *row = from + neap_min(lane, group->count - 1) * size;
    for (int i = 0; i < size; i++) AT(to, i) = row[i];
  }
}

NEAP_INLINE void scatter(const Group *group, float *to, const float *from, int size, const int width) {
  for (int lane = 0; lane < (width == 1 ? 1 : group->count); lane++)
    for (int i = 0; i < size; i++) to[lane * size + i] = AT(from, i);
}

NEAP_INLINE void mask_units(const Group *group, const NeapFusedLayer *layer, float *record, int64_t step,
                            const int width) {
  const NeapFusedTask *task = group->task;
  const int hidden = task->plan.hidden;
  const float *masks = task->masks + offset(group, step, hidden) + layer->first_mask;
  for (int first = 0; first < layer->outputs; first += BLOCK) {
    const int count = (int)neap_min(BLOCK, layer->outputs - first);
    float factors[BLOCK * BLOCK], *units = record + (layer->to + first) * width;
    float *slopes = record + (layer->slopes + first) * width;
    if (width > 1 && group->count == BLOCK)
      transpose_block(factors, BLOCK, masks + first, hidden);
    else
      for (int i = 0; i < count; i++)
        EACH_LANE AT(factors, i) = masks[neap_min(lane, group->count - 1) * hidden + first + i];
    for (int i = 0; i < count; i++) EACH_LANE AT(units, i) *= AT(factors, i);
    for (int i = 0; group->records && i < count; i++) EACH_LANE AT(slopes, i) *= AT(factors, i);
  }
}

NEAP_INLINE void apply_layers(const Group *group, float *record, int64_t step, const int width) {
  const NeapFusedPlan *plan = &group->task->plan;
  for (const NeapFusedLayer *layer = plan->layers; layer < plan->layers + plan->layer_count; layer++) {
    float *to = record + layer->to * width, *from = record + layer->from * width;
    if (width == 1)
      row_product(to, layer->bias ? layer->bias : to, from, layer->weight, layer->inputs, layer->outputs);
    else
      block_product((Product){to, layer->weight, from, layer->bias, BLOCK, 1, layer->outputs, BLOCK,
                              layer->inputs, true},
                    layer->outputs);
    if (!layer->slopes) continue;
    activate(plan->activation, to, group->records ? record + layer->slopes * width : NULL,
             layer->outputs * width);
    if (group->task->masks) mask_units(group, layer, record, step, width);
  }
}

// Returns a source that is out of its range, or else `stray`.
NEAP_INLINE int read_features(const NeapFusedPlan *plan, float *record, int stray, const int width) {
  for (int i = 0; i < plan->feature_count; i++) {
    const NeapFeature feature = plan->features[i];
    int outside = 0;
    EACH_LANE AT(record, feature.slot) = AT(record, feature.source) * feature.scale + feature.shift;
    for (int lane = 0; lane < width; lane++)
      outside |= (AT(record, feature.source) < feature.low) | (AT(record, feature.source) > feature.high);
    if (__builtin_expect(outside, 0) && stray < 0) stray = feature.source;
  }
  return stray;
}

NEAP_INLINE void write_change(const NeapFusedPlan *plan, float *record, const int width) {
  float *change = record + plan->change * width;
  for (int i = 0; i < plan->output_count; i++) {
    const NeapOutput output = plan->outputs[i];
    EACH_LANE AT(change, output.target) =
        AT(record, output.slot) * output.scale +
        (AT(change, output.target) + output.shift - output.drop * AT(record, output.target));
  }
  turn_pairs(plan, change, record + plan->frame * width, plan->states, 1, width);
}

NEAP_INLINE int roll_forward(const Group *group, int stray, const int width) {
  const NeapFusedTask *task = group->task;
  const NeapFusedPlan *plan = &task->plan;
  const int states = plan->states;
  float *state = group->state, *record = group->records ? group->records : group->bar;
  gather(group, state, task->start + offset(group, 0, states), states, width);
  for (int i = 0; i < states; i++) EACH_LANE AT(record, i) = AT(state, i);
  for (int64_t step = 0; step < task->steps; step++) {
    if (step % STEPS_BETWEEN_POLLS == 0 && !neap_proceed()) break;
    float *change = record + plan->change * width;
    for (int i = 0; i < states * width; i += NEAP_LANES) neap_store(change + i, neap_splat(0));
    gather(group, record + states * width, task->inputs + offset(group, step, plan->inputs), plan->inputs,
           width);
    enter_frame(plan, record, state, width);
    stray = read_features(plan, record, stray, width);
    apply_layers(group, record, step, width);
    write_change(plan, record, width);
    // After the last step, the record that would come next is the spare one.
    record = group->records && step + 1 < task->steps ? record + plan->slots * width : group->bar;
    for (int i = 0; i < states; i++) EACH_LANE AT(record, i) = AT(state, i) += AT(change, i);
    scatter(group, task->states + offset(group, step, states), state, states, width);
  }
  return stray;
}

static void forward(void *context, int64_t begin, int64_t end, int worker) {
  const NeapFusedTask *task = context;
  int stray = -1;
  for (int64_t i = begin; i < end; i++) {
    Group group = group_at(task, i, worker);
    stray = task->width == 1 ? roll_forward(&group, stray, 1) : roll_forward(&group, stray, BLOCK);
  }
  task->strays[worker] = stray;
}

// Adds xᵀ ȳ to each layer's gradient, over `count` samples. Their ȳ are the group's rows, and slot i of
// sample k is at records[i × slot_stride + k × sample_stride].
static void add_gradients(const Group *group, const float *records, ptrdiff_t slot_stride,
                          ptrdiff_t sample_stride, int count) {
  static const float ONE = 1;
  const NeapFusedPlan *plan = &group->task->plan;
  for (const NeapFusedLayer *layer = plan->layers; layer < plan->layers + plan->layer_count; layer++)
    for (int j = 0, padded = neap_fused_padded(layer->outputs); j < padded; j += BLOCK) {
      Product product = {.c = group->gradients + layer->gradient + j,
                         .a = records + layer->from * slot_stride,
                         .b = group->rows + layer->to + j,
                         .c_row = padded,
                         .a_row = slot_stride,
                         .a_inner = sample_stride,
                         .b_row = plan->slots,
                         .inner = count,
                         .adds = true};
      block_product(product, layer->inputs);
      product.c += layer->inputs * padded, product.a = &ONE, product.a_inner = 0;
      if (layer->bias) block_product(product, 1);
    }
}

NEAP_INLINE void layers_adjoint(const Group *group, float *bar, const float *record, bool reaches_features,
                                const int width) {
  const NeapFusedPlan *plan = &group->task->plan;
  for (int i = plan->layer_count - 1; i >= 0; i--) {
    const NeapFusedLayer *layer = &plan->layers[i];
    float *to = bar + layer->to * width, *from = bar + layer->from * width;
    for (int j = 0; layer->slopes && j < layer->outputs * width; j += NEAP_LANES)
      neap_store(to + j, neap_load(to + j) * neap_load(record + layer->slopes * width + j));
    if (width > 1 && group->task->plan.gradient_floats && !layer->is_shortcut)
      for (int j = 0; j < layer->outputs; j += BLOCK)
        transpose_block(group->rows + layer->to + j, plan->slots, to + j * BLOCK, BLOCK);
    if (layer->reads_features && !reaches_features) continue;
    if (width == 1)
      row_product(from, layer->is_shortcut ? from : NULL, to, layer->transposed, layer->outputs,
                  layer->inputs);
    else
      block_product((Product){from, layer->weight, to, NULL, BLOCK, layer->outputs, 1, BLOCK, layer->outputs,
                              layer->is_shortcut},
                    layer->inputs);
  }
}

// Takes the group's state from the gradient of the step's result to that of its start.
NEAP_INLINE void step_adjoint(const Group *group, float *bar, const float *record, int64_t step,
                              const int width) {
  const NeapFusedTask *task = group->task;
  const NeapFusedPlan *plan = &task->plan;
  float *state = group->state, *change = bar + plan->change * width, torques[BLOCK];
  EACH_LANE torques[lane] = 0;
  add_torques(plan, torques, record + plan->change * width, state, plan->states, 1, width);
  for (int i = 0; i < plan->states; i++) EACH_LANE AT(change, i) = AT(state, i);
  turn_pairs(plan, change, record + plan->frame * width, plan->states, -1, width);
  memset(bar, 0, (size_t)(plan->frame * width) * sizeof(float));
  for (int i = 0; i < plan->output_count; i++) {
    const NeapOutput output = plan->outputs[i];
    EACH_LANE {
      AT(bar, output.slot) = AT(change, output.target) * output.scale;
      AT(bar, output.target) -= AT(change, output.target) * output.drop;
    }
  }
  bool goes_on = step > 0 || task->start_gradient || task->inputs_gradient;
  layers_adjoint(group, bar, record, goes_on, width);
  if (!goes_on) return;
  for (int i = 0; i < plan->feature_count; i++) {
    const NeapFeature feature = plan->features[i];
    EACH_LANE AT(bar, feature.source) += AT(bar, feature.slot) * feature.scale;
  }
  enter_frame_adjoint(plan, bar, torques, record, width);
  for (int i = 0; i < plan->states; i++) EACH_LANE AT(state, i) += AT(bar, i);
  if (task->inputs_gradient)
    scatter(group, task->inputs_gradient + offset(group, step, plan->inputs), bar + plan->states * width,
            plan->inputs, width);
}

// A single trajectory adds to the weights' gradients once in BLOCK steps, from a row for each.
NEAP_INLINE void roll_backward(const Group *group, const int width) {
  const NeapFusedTask *task = group->task;
  const int states = task->plan.states, slots = task->plan.slots;
  memset(group->state, 0, (size_t)(states * width) * sizeof(float));
  for (int64_t step = task->steps - 1; step >= 0; step--) {
    if (step % STEPS_BETWEEN_POLLS == 0 && !neap_proceed()) return;
    const float *record = group->records + step * slots * width;
    const float *seeds = task->seeds + offset(group, step, states);
    for (int lane = 0; lane < (width == 1 ? 1 : group->count); lane++)
      for (int i = 0; i < states; i++) AT(group->state, i) += seeds[lane * states + i];
    step_adjoint(group, width == 1 ? group->rows + step % BLOCK * slots : group->bar, record, step, width);
    if (!task->plan.gradient_floats) continue;
    if (width > 1)
      add_gradients(group, record, BLOCK, 1, group->count);
    else if (step % BLOCK == 0)
      add_gradients(group, record, 1, slots, (int)neap_min(BLOCK, task->steps - step));
  }
  if (task->start_gradient)
    scatter(group, task->start_gradient + offset(group, 0, states), group->state, states, width);
}

static void backward(void *context, int64_t begin, int64_t end, int worker) {
  const NeapFusedTask *task = context;
  for (int64_t i = begin; i < end; i++) {
    Group group = group_at(task, i, worker);
    task->width == 1 ? roll_backward(&group, 1) : roll_backward(&group, BLOCK);
  }
}

static void localise(const NeapFusedPlan *plan, float *record, const float *state, const float *inputs,
                     const float *next) {
  for (int i = 0; i < plan->states; i++) record[i] = state[i], record[plan->change + i] = next[i] - state[i];
  for (int i = 0; i < plan->inputs; i++) record[plan->states + i] = inputs[i];
  enter_frame(plan, record, state, 1);
  turn_pairs(plan, record + plan->change, record + plan->frame, plan->states, -1, 1);
}

const NeapFusedKernels NEAP_KERNELS(neap_fused_kernels) = {forward, backward, localise};
