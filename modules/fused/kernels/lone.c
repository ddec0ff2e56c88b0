// One trajectory, as quickly as it can go. A step is a single chain of dependent instructions, so the state
// stays in whole vectors, and the weights are packed once: aligned, with the outputs' scales and places
// folded in.
//
//   features    | state | inputs | sines of the state | cosines |      each a whole number of vectors
#include <stdlib.h>

#include "fused/kernels/activation.h"
#include "fused/kernels/frame.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

enum { L = NEAP_LANES, MOST_VECTORS = 8, STEPS_BETWEEN_POLLS = 4096 };

typedef struct Stage Stage;
typedef void StageBody(const Stage *stage);

// out = first + x · weight, for a few vectors of a layer.
struct Stage {
  StageBody *body;
  NeapVector *out;
  const NeapVector *first, *weight;
  const float *x;
  const int *sources; // of x, if it is the features
  int inputs;
  bool activates;
  NeapFusedActivation activation;
};

// What a step does to one vector of the features.
typedef struct {
  NeapVector scale, shift, low, high, base, drop;
  NeapVector axes[3];                              // 1 in the lanes that are centred along each
  NeapVector still, full, half, sines, half_sines; // which lanes turn how far, and the signs of their sines
  NeapIntVector partners, strays;                  // from the vector's first lane
} Lanes;

typedef struct {
  const NeapFusedPlan *plan;
  int own, joined, all; // vectors: of the state, with the inputs, and with the sines and cosines
  bool centres, turns;  // whether a feature or a drop needs it
  Lanes *lanes;
  NeapVector *state, *local, *change, *features, *record; // `local` and `change` have a spare at each end
  Stage *stages, *end;
  float *free;
} Lone;

NEAP_INLINE NeapVector smoothstep_of_vector(NeapVector values) {
  float units[L];
  neap_store(units, values);
  activate_as(NEAP_FUSED_SMOOTHSTEP, units, NULL, L, false);
  return neap_load(units);
}

// A narrow stage has too few sums to hide their latency, so each is split over several rows. Its rows are
// padded to a multiple of this.
NEAP_INLINE int splits_of(int vectors, bool gathers) {
  return vectors == 1 ? 8 >> gathers : vectors == 2 ? 4 >> gathers : vectors <= 4 ? 2 : 1;
}

#define EACH_SUM                                                                                             \
  _Pragma("GCC unroll 8") for (int s = 0; s < splits; s++)                                                   \
      _Pragma("GCC unroll 8") for (int v = 0; v < vectors; v++)

NEAP_INLINE void apply_stage(const Stage *stage, const int vectors, const bool gathers) {
  const int splits = splits_of(vectors, gathers), *sources = stage->sources;
  const NeapVector *weight = stage->weight, *end = weight + (ptrdiff_t)stage->inputs * vectors;
  const float *x = stage->x;
  NeapVector sums[8][MOST_VECTORS];
  EACH_SUM sums[s][v] = s ? neap_splat(0) : stage->first[v];
  do {
    EACH_SUM sums[s][v] += x[gathers ? sources[s] : s] * weight[s * vectors + v];
    weight += (ptrdiff_t)splits * vectors;
    gathers ? (void)(sources += splits) : (void)(x += splits);
  } while (weight < end);
#pragma GCC unroll 3
  for (int half = 4; half > 0; half /= 2)
    EACH_SUM if (s < half && s + half < splits) sums[s][v] += sums[s + half][v];
  float *out = (float *)stage->out;
  if (stage->activates && stage->activation == NEAP_FUSED_SMOOTHSTEP) {
    EACH_SUM if (!s) neap_store(out + (ptrdiff_t)v * L, smoothstep_of_vector(sums[0][v]));
    return;
  }
  EACH_SUM if (!s) neap_store(out + (ptrdiff_t)v * L, sums[0][v]);
  if (stage->activates) activate(stage->activation, out, NULL, vectors * L);
}

#define STAGES(vectors)                                                                                      \
  static void plain_##vectors(const Stage *stage) {                                                          \
    apply_stage(stage, vectors, false);                                                                      \
  }                                                                                                          \
  static void gathering_##vectors(const Stage *stage) {                                                      \
    apply_stage(stage, vectors, true);                                                                       \
  }

STAGES(1)
STAGES(2)
STAGES(3)
STAGES(4)
STAGES(8)

static StageBody *const BODIES[MOST_VECTORS + 1][2] = {[1] = {plain_1, gathering_1},
                                                       [2] = {plain_2, gathering_2},
                                                       [3] = {plain_3, gathering_3},
                                                       [4] = {plain_4, gathering_4},
                                                       [8] = {plain_8, gathering_8}};

static int vectors_of(int count) {
  return (count + L - 1) / L;
}

// Inputs have a vector even if there are none, so that every small model has the same shape.
static int input_vectors(const NeapFusedPlan *plan) {
  return plan->inputs ? vectors_of(plan->inputs) : 1;
}

// Where a number of l lies among the features.
static int place_of(const NeapFusedPlan *plan, int64_t slot) {
  const int own = vectors_of(plan->states) * L, trigonometric = (int)slot - plan->states - plan->inputs;
  if (trigonometric < 0) return (int)(slot < plan->states ? slot : own + slot - plan->states);
  return own * (1 + trigonometric % 2) + input_vectors(plan) * L + (int)plan->angles[trigonometric / 2];
}

// The vectors that a layer writes: of the change if it gives outputs, or else its own.
static int span_of(const NeapFusedPlan *plan, const NeapFusedLayer *layer, int *first) {
  int last = layer->writes_outputs ? 0 : vectors_of(layer->outputs) - 1;
  *first = layer->writes_outputs ? INT32_MAX : 0;
  for (int j = 0; layer->writes_outputs && j < layer->outputs; j++) {
    int vector = plan->outputs[layer->first_output + j].target / L;
    *first = (int)neap_min(*first, vector), last = (int)neap_max(last, vector);
  }
  return last - *first + 1;
}

static size_t scratch_floats(const NeapFusedPlan *plan) {
  for (const int64_t *pair = plan->pairs; pair < plan->pairs + 3 * plan->pair_count; pair += 3)
    if (llabs(pair[0] - pair[1]) > L) return 0;
  size_t vectors = (size_t)(3 * vectors_of(plan->states) + input_vectors(plan)) *
                       (sizeof(Lanes) / sizeof(NeapVector) + 4) +
                   (size_t)vectors_of(plan->slots) + 8;
  for (int i = 0, first = 0; i < plan->layer_count; i++) {
    size_t span = (size_t)span_of(plan, &plan->layers[i], &first), rows = (size_t)plan->layers[i].inputs + 8;
    vectors += span * (rows + 1 + (size_t)vectors_of(sizeof(Stage))) + rows;
  }
  return plan->axes <= 3 ? vectors * L : 0;
}

static void *take(Lone *lone, size_t bytes) {
  size_t floats = (size_t)vectors_of((int)((bytes + 3) / 4)) * L;
  lone->free += floats;
  return memset(lone->free - floats, 0, floats * sizeof(float));
}

static NeapVector *take_vectors(Lone *lone, int count) {
  return take(lone, (size_t)count * sizeof(NeapVector));
}

#define LANE(field, place) lone->lanes[(place) / L].field[(place) % L]

static void pack_frame(Lone *lone) {
  const NeapFusedPlan *plan = lone->plan;
  for (int i = 0; i < lone->all * L; i++)
    LANE(still, i) = 1, LANE(partners, i) = i % L, LANE(low, i) = -INFINITY, LANE(high, i) = INFINITY;
  for (int axis = 0; axis < plan->axes; axis++)
    for (int i = 0; i < plan->points; i++) LANE(axes[axis], plan->centred[axis * plan->points + i]) = 1;
  for (const int64_t *pair = plan->pairs; pair < plan->pairs + 3 * plan->pair_count; pair += 3)
    for (int side = 0; side < 2; side++) {
      int place = place_of(plan, pair[side]);
      float sign = side ? 1.0F : -1.0F, is_half = (float)pair[2];
      LANE(partners, place) = place_of(plan, pair[1 - side]) - place / L * L, LANE(still, place) = 0;
      LANE(full, place) = 1 - is_half, LANE(sines, place) = sign * (1 - is_half);
      LANE(half, place) = is_half, LANE(half_sines, place) = sign * is_half;
    }
  for (int i = 0; i < plan->feature_count + plan->output_count; i++) {
    int place = 0;
    if (i < plan->feature_count) {
      const NeapFeature feature = plan->features[i];
      place = place_of(plan, feature.source);
      LANE(scale, place) = feature.scale, LANE(shift, place) = feature.shift;
      LANE(low, place) = feature.low, LANE(high, place) = feature.high;
    } else {
      const NeapOutput output = plan->outputs[i - plan->feature_count];
      place = output.target;
      LANE(base, place) += output.shift, LANE(drop, place) += output.drop;
      if (output.drop == 0) continue;
    }
    lone->turns |= LANE(still, place) == 0;
    for (int axis = 0; axis < plan->axes; axis++) lone->centres |= LANE(axes[axis], place) != 0;
  }
}

// Fills a stage's weights and bias with the layer's columns that fall in it, from vector `first` on.
static void pack_columns(Lone *lone, const NeapFusedLayer *layer, float *weight, float *bias, int first,
                         int vectors) {
  for (int j = 0; j < layer->outputs; j++) {
    const NeapOutput output = layer->writes_outputs ? lone->plan->outputs[layer->first_output + j]
                                                    : (NeapOutput){.target = j, .scale = 1};
    const int column = output.target - first * L;
    if (column < 0 || column >= vectors * L) continue;
    for (int i = 0; i < layer->inputs; i++)
      weight[i * vectors * L + column] += layer->weight[i * layer->outputs + j] * output.scale;
    if (layer->bias && layer->writes_outputs)
      LANE(base, output.target) += layer->bias[j] * output.scale;
    else if (layer->bias)
      bias[column] = layer->bias[j];
  }
}

static void pack_layer(Lone *lone, const NeapFusedLayer *layer) {
  const NeapFusedPlan *plan = lone->plan;
  int first = 0, left = span_of(plan, layer, &first);
  int *sources = layer->reads_features ? take(lone, ((size_t)layer->inputs + 8) * sizeof(int)) : NULL;
  for (int i = 0; sources && i < layer->inputs; i++)
    sources[i] = place_of(plan, plan->features[layer->first_feature + i].source);
  for (int vectors = 0; left > 0; first += vectors, left -= vectors) {
    vectors = left >= MOST_VECTORS ? MOST_VECTORS : (int)neap_min(left, 4);
    const int splits = splits_of(vectors, sources),
              rows = (int)neap_divide_up(layer->inputs, splits) * splits;
    NeapVector *weight = take_vectors(lone, rows * vectors), *bias = take_vectors(lone, vectors);
    NeapVector *out = (layer->writes_outputs ? lone->change : lone->record + layer->to / L) + first;
    pack_columns(lone, layer, (float *)weight, (float *)bias, first, vectors);
    *lone->end++ = (Stage){.body = BODIES[vectors][sources != NULL],
                           .out = out,
                           .first = layer->bias && !layer->writes_outputs ? bias : out,
                           .weight = weight,
                           .x = (float *)(sources ? lone->features : lone->record + layer->from / L),
                           .sources = sources,
                           .inputs = rows,
                           .activates = layer->slopes != 0,
                           .activation = plan->activation};
  }
}

static Lone pack(const NeapFusedTask *task) {
  const NeapFusedPlan *plan = &task->plan;
  Lone lone = {.plan = plan, .own = vectors_of(plan->states), .free = task->scratch};
  lone.joined = lone.own + input_vectors(plan),
  lone.all = lone.joined + (plan->angle_count ? 2 * lone.own : 0);
  lone.lanes = take(&lone, (size_t)lone.all * sizeof(Lanes));
  lone.state = take_vectors(&lone, lone.own), lone.features = take_vectors(&lone, lone.all);
  lone.local = take_vectors(&lone, lone.joined + 2) + 1, lone.change = take_vectors(&lone, lone.own + 2) + 1;
  lone.record = take_vectors(&lone, vectors_of(plan->slots));
  size_t stages = 0;
  for (int i = 0, first = 0; i < plan->layer_count; i++)
    stages += (size_t)span_of(plan, &plan->layers[i], &first);
  lone.stages = lone.end = take(&lone, stages * sizeof(Stage));
  pack_frame(&lone);
  for (int i = 0; i < plan->layer_count; i++) pack_layer(&lone, &plan->layers[i]);
  return lone;
}

// The lanes at these places, counted modulo their number.
NEAP_INLINE NeapVector permuted(NeapVector values, NeapIntVector places) {
#if NEAP_LANES == 16
  return _mm512_permutexvar_ps((__m512i)places, values);
#elif NEAP_LANES == 8
  return _mm256_permutevar8x32_ps(values, (__m256i)places);
#else
  NeapVector result;
  for (int i = 0; i < L; i++) result[i] = values[places[i] & (L - 1)];
  return result;
#endif
}

// Turns the vector at `values` by the heading, or with `sense` -1 against it. Its pairs may reach into the
// vectors beside it, unless the state and the inputs have one each.
NEAP_INLINE NeapVector turned(const NeapVector *values, const Lanes *lanes, const float *frame,
                              const float sense, const bool is_small) {
  NeapVector partners = permuted(*values, lanes->partners);
  if (!is_small) {
    partners = neap_blend(lanes->partners < 0, permuted(values[-1], lanes->partners), partners);
    partners = neap_blend(lanes->partners >= L, permuted(values[1], lanes->partners), partners);
  }
  NeapVector cosines =
      lanes->still + lanes->half * frame[NEAP_HALF_COSINE] + lanes->full * frame[NEAP_COSINE];
  NeapVector sines = lanes->half_sines * frame[NEAP_HALF_SINE] + lanes->sines * frame[NEAP_SINE];
  return sense > 0 ? *values * cosines + partners * sines : *values * cosines - partners * sines;
}

NEAP_INLINE void centre(const Lone *lone, int own) {
  for (int axis = 0; axis < lone->plan->axes; axis++) {
    NeapVector sums = neap_splat(0);
    NeapIntVector places;
    for (int i = 0; i < L; i++) places[i] = i;
    for (int v = 0; v < own; v++) sums += lone->state[v] * lone->lanes[v].axes[axis];
    for (int half = L / 2; half > 0; half /= 2) sums += permuted(sums, places + half);
    sums *= 1 / (float)lone->plan->points;
    for (int v = 0; v < own; v++) lone->local[v] -= sums * lone->lanes[v].axes[axis];
  }
}

NEAP_INLINE void set_feature(const Lone *lone, int v, NeapVector value) {
  Lanes *lanes = &lone->lanes[v];
  lone->features[v] = value * lanes->scale + lanes->shift;
  lanes->strays |= (value < lanes->low) | (value > lanes->high);
}

NEAP_INLINE void step(const Lone *lone, const float *inputs, const bool is_small) {
  const NeapFusedPlan *plan = lone->plan;
  const int own = is_small ? 1 : lone->own, joined = is_small ? 2 : lone->joined;
  float frame[NEAP_FRAME_SLOTS] = {0};
  find_heading(plan, (const float *)lone->state, frame, 1);
  for (int v = 0; v < joined; v++)
    lone->local[v] = v < own ? lone->state[v] : neap_load(inputs + (ptrdiff_t)(v - own) * L);
  if (lone->centres) centre(lone, own);
  for (int v = 0; v < joined; v++) {
    const Lanes *lanes = &lone->lanes[v];
    NeapVector value = lone->turns ? turned(lone->local + v, lanes, frame, -1, is_small) : lone->local[v];
    set_feature(lone, v, value);
    if (v < own) lone->change[v] = lanes->base - lanes->drop * value;
  }
  for (int v = 0; plan->angle_count && v < own; v++) {
    float angles[L], sines[L], cosines[L];
    neap_store(angles, lone->state[v]);
#pragma omp simd
    for (int i = 0; i < L; i++) neap_sine_and_cosine(angles[i], &sines[i], &cosines[i]);
    set_feature(lone, joined + v, neap_load(sines)), set_feature(lone, joined + own + v, neap_load(cosines));
  }
  for (const Stage *stage = lone->stages; stage < lone->end; stage++) stage->body(stage);
  for (int v = 0; v < own; v++)
    lone->state[v] +=
        plan->pair_count ? turned(lone->change + v, &lone->lanes[v], frame, 1, is_small) : lone->change[v];
}

// A whole vector may be written where the next steps will write again.
NEAP_INLINE void roll(const NeapFusedTask *task, const Lone *lone, int64_t trajectory, const bool is_small) {
  const int64_t size = task->plan.states, count = task->plan.inputs, batch = task->batch;
  const int64_t roomy = is_small && batch == 1 ? task->steps - neap_divide_up(L, size) : 0;
  memset(lone->state, 0, (size_t)lone->own * sizeof(NeapVector));
  memcpy(lone->state, task->start + trajectory * size, (size_t)size * sizeof(float));
  for (int64_t i = 0, row = trajectory; i < task->steps; i++, row += batch) {
    if (i % STEPS_BETWEEN_POLLS == 0 && !neap_proceed()) return;
    step(lone, task->inputs + row * count, is_small);
    if (i < roomy)
      neap_store(task->states + row * size, *lone->state);
    else
      memcpy(task->states + row * size, lone->state, (size_t)size * sizeof(float));
  }
}

static void forward(void *context, int64_t begin, int64_t end, int worker) {
  (void)begin, (void)end;
  const NeapFusedTask *task = context;
  const Lone packed = pack(task), *lone = &packed;
  for (int64_t i = 0; i < task->batch; i++)
    lone->own == 1 && lone->joined == 2 ? roll(task, lone, i, true) : roll(task, lone, i, false);
  for (int i = task->plan.feature_count - 1; i >= 0; i--) {
    const int source = task->plan.features[i].source, place = place_of(&task->plan, source);
    if (LANE(strays, place)) task->strays[worker] = source;
  }
}

const NeapLoneKernels NEAP_KERNELS(neap_lone_kernels) = {scratch_floats, forward};
