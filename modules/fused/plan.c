#include "fused/plan.h"

#include <string.h>

#include "core/memory.h"

static bool has_shape(const NeapTensor *tensor, NeapShape shape) {
  return tensor && tensor->type == NEAP_FLOAT32 && neap_same_shape(tensor->shape, shape);
}

static int64_t width_of(const NeapTensor *tensor, int rank, NeapType type) {
  bool fits = tensor && tensor->type == type && tensor->shape.rank == rank;
  return fits && tensor->shape.size[rank - 1] <= NEAP_FUSED_MAX_WIDTH ? tensor->shape.size[rank - 1] : -1;
}

// An absent list is empty.
static bool read_indices(const int64_t **indices, int *count, const NeapTensor *tensor, int rank, int end) {
  if (!tensor) return true;
  NEAP_REQUIRE(width_of(tensor, rank, NEAP_INT64) >= 0 && neap_count(tensor) <= 3 * NEAP_FUSED_MAX_WIDTH,
               "rollout: a list of indices has the wrong type or shape");
  for (int64_t i = 0, size = neap_count(tensor); i < size; i++)
    NEAP_REQUIRE(tensor->integers[i] >= 0 && tensor->integers[i] < end, "rollout: an index is out of range");
  *indices = tensor->integers, *count = (int)tensor->shape.size[0];
  return true;
}

bool neap_plan_frame(NeapFusedPlan *plan, const NeapTensor *const *tensors) {
  const NeapTensor *start = tensors[NEAP_FUSED_START], *inputs = tensors[NEAP_FUSED_INPUTS];
  const NeapTensor *centred = tensors[NEAP_FUSED_CENTRED], *pairs = tensors[NEAP_FUSED_PAIRS];
  int states = (int)width_of(start, 2, NEAP_FLOAT32), extra = (int)width_of(inputs, 3, NEAP_FLOAT32);
  NEAP_REQUIRE(
      states > 0 && extra >= 0 && inputs->shape.size[1] == start->shape.size[0],
      "rollout: needs float32 states [batch, n] and inputs [steps, batch, k], with n and k up to %d, "
      "not shapes %s and %s",
      NEAP_FUSED_MAX_WIDTH, neap_shape_text(start->shape).text, neap_shape_text(inputs->shape).text);
  *plan = (NeapFusedPlan){.states = states, .inputs = extra};
  if (!read_indices(&plan->angles, &plan->angle_count, tensors[NEAP_FUSED_ANGLES], 1, states) ||
      !read_indices(&plan->heading, &plan->heading_count, tensors[NEAP_FUSED_HEADING], 1, states) ||
      !read_indices(&plan->centred, &plan->axes, centred, 2, states) ||
      !read_indices(&plan->pairs, &plan->pair_count, pairs, 2, states + extra))
    return false;
  plan->points = centred ? (int)centred->shape.size[1] : 0;
  int headings = plan->heading_count;
  NEAP_REQUIRE(headings != 3 && headings <= 4 && (!pairs || (headings && pairs->shape.size[1] == 3)),
               "rollout: pairs have three numbers, and need a heading of 1, 2 or 4");
  for (int i = 0; i < plan->pair_count; i++) {
    const int64_t *pair = plan->pairs + 3 * i;
    NEAP_REQUIRE((pair[0] < states) == (pair[1] < states) && pair[2] <= (headings == 2),
                 "rollout: pair %d cannot turn", i + 1);
  }
  plan->frame = states + extra + 2 * plan->angle_count;
  plan->change = neap_fused_padded(plan->frame + NEAP_FRAME_SLOTS);
  plan->slots = plan->change + neap_fused_padded(states);
  return true;
}

static int take_slots(NeapFusedPlan *plan, int count) {
  plan->slots += neap_fused_padded(count);
  return plan->slots - neap_fused_padded(count);
}

// Puts a shortcut before the layers from `first` to `last`, and gives it their last bias.
static bool add_shortcut(NeapFusedPlan *plan, NeapFusedLayer *first, NeapFusedLayer *last,
                         const NeapTensor *weight, int index) {
  NEAP_REQUIRE(first < last && has_shape(weight, NEAP_SHAPE(first->inputs, last->outputs)),
               "rollout: a shortcut must pass a hidden layer, and fit its ends");
  NeapFusedLayer shortcut = *last;
  shortcut.weight = weight->floats, shortcut.weight_index = index;
  shortcut.inputs = first->inputs, shortcut.from = first->from;
  shortcut.reads_features = first->reads_features, shortcut.is_shortcut = true;
  last->bias = NULL;
  memmove(first + 1, first, (size_t)(plan->layers + plan->layer_count++ - first) * sizeof *first);
  *first = shortcut;
  return true;
}

// Adds the layers whose tensors start at `first`.
static bool add_part(NeapFusedPlan *plan, NeapFusedForm form, const NeapTensor *const *tensors, int first) {
  const int depth = form.depth, linear = form.is_reduced;
  NeapFusedLayer *head = plan->layers + plan->layer_count;
  int64_t inputs = width_of(tensors[first], 2, NEAP_FLOAT32) > 0 ? tensors[first]->shape.size[0] : 0;
  NEAP_REQUIRE(inputs > 0 && inputs <= NEAP_FUSED_MAX_WIDTH, "rollout: a weight must be a float32 matrix");
  NEAP_REQUIRE(depth > 2 * linear, "rollout: a reduced network has at least three layers");
  for (int i = 0, from = take_slots(plan, (int)inputs); i < depth; i++) {
    const NeapTensor *weight = tensors[first + 2 * i], *bias = tensors[first + 2 * i + 1];
    int outputs = (int)width_of(weight, 2, NEAP_FLOAT32);
    NEAP_REQUIRE(outputs > 0 && weight->shape.size[0] == inputs && has_shape(bias, NEAP_SHAPE(outputs)),
                 "rollout: layer %d does not fit the %d numbers before it", i + 1, (int)inputs);
    head[i] = (NeapFusedLayer){.weight = weight->floats,
                               .bias = bias->floats,
                               .inputs = (int)inputs,
                               .outputs = outputs,
                               .from = from,
                               .to = take_slots(plan, outputs),
                               .first_mask = plan->hidden,
                               .reads_features = i == 0,
                               .writes_outputs = i == depth - 1,
                               .weight_index = first + 2 * i,
                               .bias_index = first + 2 * i + 1};
    if (i >= linear && i + 1 + linear < depth)
      head[i].slopes = take_slots(plan, outputs), plan->hidden += outputs;
    from = head[i].to, inputs = outputs;
  }
  plan->layer_count += depth;
  const int shortcut = first + 2 * depth;
  return !tensors[shortcut] ||
         add_shortcut(plan, head + linear, head + depth - 1 - linear, tensors[shortcut], shortcut);
}

static float count_of(const int64_t *list, int count, int64_t value) {
  int found = 0;
  for (int i = 0; i < count; i++) found += list[i] == value;
  return (float)found;
}

static bool connect_parts(NeapFusedPlan *plan, NeapFusedForm form, const NeapTensor *const *tensors,
                          const int64_t *sources, const int64_t *targets) {
  const int features = plan->feature_count, outputs = plan->output_count;
  const ptrdiff_t frame = plan->frame, states = plan->states;
  int f = 0, o = 0;
  for (NeapFusedLayer *layer = plan->layers; layer < plan->layers + plan->layer_count; layer++) {
    layer->first_feature = f, layer->first_output = o;
    if (layer->is_shortcut) continue;
    for (int i = 0; layer->reads_features && i < layer->inputs && f++ < features; i++) {
      const float *at = tensors[NEAP_FUSED_READING]->floats + sources[f - 1];
      plan->features[f - 1] =
          (NeapFeature){layer->from + i, (int)sources[f - 1], at[0], at[frame], at[2 * frame], at[3 * frame]};
    }
    for (int i = 0; layer->writes_outputs && i < layer->outputs && o++ < outputs; i++) {
      const float *at = tensors[NEAP_FUSED_WRITING]->floats + targets[o - 1];
      float share = form.parts > 1 ? 1 / count_of(targets, outputs, targets[o - 1]) : 1;
      plan->outputs[o - 1] = (NeapOutput){layer->to + i, (int)targets[o - 1], at[0] * share,
                                          at[states] * share, at[2 * states] * share};
    }
  }
  NEAP_REQUIRE(f == features && o == outputs, "rollout: the networks do not fit %d features and %d outputs",
               features, outputs);
  return true;
}

bool neap_plan_rollout(NeapFusedPlan *plan, NeapFusedForm form, const NeapTensor *const *tensors) {
  const int64_t *sources = NULL, *targets = NULL;
  if (!neap_plan_frame(plan, tensors) ||
      !read_indices(&sources, &plan->feature_count, tensors[NEAP_FUSED_SOURCES], 1, plan->frame) ||
      !read_indices(&targets, &plan->output_count, tensors[NEAP_FUSED_TARGETS], 1, plan->states))
    return false;
  NEAP_REQUIRE(sources && targets && has_shape(tensors[NEAP_FUSED_READING], NEAP_SHAPE(4, plan->frame)) &&
                   has_shape(tensors[NEAP_FUSED_WRITING], NEAP_SHAPE(3, plan->states)),
               "rollout: the scales do not match the state and the inputs");
  int layers = form.parts * (form.depth + 1);
  plan->activation = form.activation;
  plan->layers = neap_allocate((size_t)layers * sizeof(NeapFusedLayer) +
                               (size_t)plan->feature_count * sizeof(NeapFeature) +
                               (size_t)plan->output_count * sizeof(NeapOutput));
  if (!plan->layers) return false;
  plan->features = (NeapFeature *)(plan->layers + layers);
  plan->outputs = (NeapOutput *)(plan->features + plan->feature_count);
  for (int part = 0; part < form.parts; part++)
    if (!add_part(plan, form, tensors, NEAP_FUSED_WEIGHTS + part * (2 * form.depth + 1))) return false;
  const NeapTensor *masks = tensors[NEAP_FUSED_MASKS];
  const int64_t *sizes = tensors[NEAP_FUSED_INPUTS]->shape.size;
  NEAP_REQUIRE(!masks || has_shape(masks, NEAP_SHAPE(sizes[0], sizes[1], plan->hidden)),
               "rollout: the masks must be [steps, batch, %d]", plan->hidden);
  return connect_parts(plan, form, tensors, sources, targets);
}
