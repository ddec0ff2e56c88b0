// Any convolution, through oneDNN.
//
// Activations stay channels-last; only the weight is reordered, into the layout that a primitive prefers.
// Upsampling and rectifying are passes of their own around it. Making a primitive compiles code, so the
// latest ones are kept.
#include <dnnl.h>
#include <dnnl_debug.h>
#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/threads.h"
#include "nn/convolution_method.h"

enum { CACHE_SIZE = 128 };

typedef enum { FORWARD, INPUT_GRADIENT, WEIGHT_GRADIENT } Pass;

// All that a primitive depends on. It has no padding, so that memcmp compares it.
typedef struct {
  int64_t pass, threads, dimensions, batch, in_channels, out_channels, input[3], kernel[3], stride,
      in_bfloat16;
} Key;

// The arguments of a primitive, named as in the forward pass. BLOCKED is the weight in the primitive's
// layout.
enum { INPUT, OUTPUT, WEIGHT, BLOCKED, SCRATCH, ARGUMENT_COUNT };

typedef struct {
  Key key;
  uint64_t last_use; // 0 for a free entry
  dnnl_primitive_t convolution, reorder;
  dnnl_memory_t arguments[ARGUMENT_COUNT];
  size_t blocked_bytes, scratch_bytes;
} Plan;

static dnnl_engine_t engine;
static dnnl_stream_t stream;
static Plan cache[CACHE_SIZE];
static uint64_t uses;

static bool succeeded(dnnl_status_t status) {
  return status == dnnl_success || NEAP_FAIL("convolution: oneDNN failed: %s", dnnl_status2str(status));
}

static bool start(void) {
  return (engine || succeeded(dnnl_engine_create(&engine, dnnl_cpu, 0))) &&
         (stream || succeeded(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags)));
}

// ONEDNN_MAX_CPU_ISA can hold the library below the processor. It would then refuse the type, or emulate it.
static bool has_bfloat16(void) {
  return (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core_bf16) == dnnl_cpu_isa_avx512_core_bf16;
}

// Whether the arrays that a pass reads are first rounded to bfloat16. For a small weight that costs more than
// it saves.
static bool rounds(const NeapConvolutionSizes *sizes) {
  enum { FEW_CHANNELS = 16, FEW_TAPS = 9, SMALL_WEIGHT = 16 * 32 * 32 };
  return sizes->in_bfloat16 && neap_min(sizes->in_channels, sizes->out_channels) >= FEW_CHANNELS &&
         neap_volume(sizes->kernel) >= FEW_TAPS && neap_weight_count(sizes) >= SMALL_WEIGHT && has_bfloat16();
}

static bool describe(dnnl_memory_desc_t *description, int dimensions, int64_t first, int64_t second,
                     const int64_t size[3], bool is_rounded, dnnl_format_tag_t format) {
  dnnl_dims_t dims = {first, second};
  memcpy(dims + 2, size + 3 - dimensions, (size_t)dimensions * sizeof *size);
  return succeeded(dnnl_memory_desc_init_by_tag(description, dimensions + 2, dims,
                                                is_rounded ? dnnl_bf16 : dnnl_f32, format));
}

static bool describe_arguments(dnnl_memory_desc_t *arguments, Pass pass, const NeapConvolutionSizes *sizes) {
  const int dimensions = sizes->dimensions;
  const int64_t in = sizes->in_channels, out = sizes->out_channels;
  const dnnl_format_tag_t cells = dimensions == 2 ? dnnl_nhwc : dnnl_ndhwc;
  const dnnl_format_tag_t taps = dimensions == 2 ? dnnl_hwio : dnnl_dhwio;
  const bool rounded = rounds(sizes);
  return describe(&arguments[INPUT], dimensions, sizes->batch, in, sizes->input,
                  rounded && pass != INPUT_GRADIENT, cells) &&
         describe(&arguments[OUTPUT], dimensions, sizes->batch, out, sizes->output, rounded, cells) &&
         describe(&arguments[WEIGHT], dimensions, out, in, sizes->kernel, false, taps) &&
         describe(&arguments[BLOCKED], dimensions, out, in, sizes->kernel, rounded && pass != WEIGHT_GRADIENT,
                  dnnl_format_tag_any);
}

// Fills in the arguments too. The backward passes take the forward pass's descriptor as a hint.
static bool describe_pass(dnnl_primitive_desc_t *out, Pass pass, const NeapConvolutionSizes *sizes,
                          dnnl_memory_desc_t *arguments, const_dnnl_primitive_desc_t hint) {
  if (!describe_arguments(arguments, pass, sizes)) return false;
  dnnl_dims_t strides, low, high;
  for (int d = 0; d < sizes->dimensions; d++) {
    const int axis = 3 - sizes->dimensions + d;
    strides[d] = neap_min(sizes->options.stride, sizes->input[axis]); // a longer one could overflow
    low[d] = (sizes->kernel[axis] - 1) / 2;
    high[d] = sizes->kernel[axis] / 2;
  }
  const dnnl_memory_desc_t *input = &arguments[INPUT], *weight = &arguments[BLOCKED];
  const dnnl_memory_desc_t *output = &arguments[OUTPUT];
  const dnnl_alg_kind_t direct = dnnl_convolution_direct;
  dnnl_convolution_desc_t operation;
  dnnl_status_t status;
  if (pass == FORWARD) {
    status = dnnl_convolution_forward_desc_init(&operation, dnnl_forward_training, direct, input, weight,
                                                NULL, output, strides, low, high);
  } else if (pass == INPUT_GRADIENT) {
    status = dnnl_convolution_backward_data_desc_init(&operation, direct, input, weight, output, strides, low,
                                                      high);
  } else {
    status = dnnl_convolution_backward_weights_desc_init(&operation, direct, input, weight, NULL, output,
                                                         strides, low, high);
  }
  dnnl_primitive_attr_t attributes = NULL;
  const bool ok = succeeded(status) && succeeded(dnnl_primitive_attr_create(&attributes)) &&
                  succeeded(dnnl_primitive_attr_set_scratchpad_mode(attributes, dnnl_scratchpad_mode_user)) &&
                  succeeded(dnnl_primitive_desc_create(out, &operation, attributes, engine, hint));
  dnnl_primitive_attr_destroy(attributes);
  return ok;
}

static bool make_reorder(dnnl_primitive_t *out, const dnnl_memory_desc_t *from,
                         const dnnl_memory_desc_t *to) {
  dnnl_primitive_desc_t description = NULL;
  const bool ok =
      succeeded(dnnl_reorder_primitive_desc_create(&description, from, engine, to, engine, NULL)) &&
      succeeded(dnnl_primitive_create(out, description));
  dnnl_primitive_desc_destroy(description);
  return ok;
}

static bool make_plan(Plan *plan, Pass pass, const NeapConvolutionSizes *sizes) {
  dnnl_memory_desc_t arguments[ARGUMENT_COUNT];
  dnnl_primitive_desc_t hint = NULL, description = NULL;
  bool ok = (pass == FORWARD || describe_pass(&hint, FORWARD, sizes, arguments, NULL)) &&
            describe_pass(&description, pass, sizes, arguments, hint) &&
            succeeded(dnnl_primitive_create(&plan->convolution, description));
  if (ok) {
    const bool writes_weight = pass == WEIGHT_GRADIENT;
    arguments[BLOCKED] = *dnnl_primitive_desc_query_md(
        description, writes_weight ? dnnl_query_diff_weights_md : dnnl_query_weights_md, 0);
    arguments[SCRATCH] = *dnnl_primitive_desc_query_md(description, dnnl_query_scratchpad_md, 0);
    plan->blocked_bytes = dnnl_memory_desc_get_size(&arguments[BLOCKED]);
    plan->scratch_bytes = dnnl_memory_desc_get_size(&arguments[SCRATCH]);
    ok = make_reorder(&plan->reorder, &arguments[writes_weight ? BLOCKED : WEIGHT],
                      &arguments[writes_weight ? WEIGHT : BLOCKED]);
  }
  for (int i = 0; ok && i < ARGUMENT_COUNT; i++)
    ok = succeeded(dnnl_memory_create(&plan->arguments[i], &arguments[i], engine, DNNL_MEMORY_NONE));
  dnnl_primitive_desc_destroy(description);
  dnnl_primitive_desc_destroy(hint);
  return ok;
}

static void release_plan(Plan *plan) {
  dnnl_primitive_destroy(plan->convolution);
  dnnl_primitive_destroy(plan->reorder);
  for (int i = 0; i < ARGUMENT_COUNT; i++) dnnl_memory_destroy(plan->arguments[i]);
  *plan = (Plan){0};
}

static const Plan *find_plan(Pass pass, const NeapConvolutionSizes *sizes) {
  Key key = {.pass = pass,
             .threads = neap_threads(),
             .dimensions = sizes->dimensions,
             .batch = sizes->batch,
             .in_channels = sizes->in_channels,
             .out_channels = sizes->out_channels,
             .stride = sizes->options.stride,
             .in_bfloat16 = rounds(sizes)};
  memcpy(key.input, sizes->input, sizeof key.input);
  memcpy(key.kernel, sizes->kernel, sizeof key.kernel);
  Plan *oldest = cache;
  for (Plan *plan = cache; plan < cache + CACHE_SIZE; plan++) {
    if (memcmp(&plan->key, &key, sizeof key) == 0) {
      plan->last_use = ++uses;
      return plan;
    }
    if (plan->last_use < oldest->last_use) oldest = plan;
  }
  release_plan(oldest);
  if (!start() || !make_plan(oldest, pass, sizes)) {
    release_plan(oldest);
    return NULL;
  }
  oldest->key = key;
  oldest->last_use = ++uses;
  return oldest;
}

static bool reorder(const Plan *plan, int from, int to) {
  const dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, plan->arguments[from]},
                                       {DNNL_ARG_TO, plan->arguments[to]}};
  return succeeded(dnnl_primitive_execute(plan->reorder, stream, 2, arguments));
}

// Each pass writes one of the three arrays, or its gradient, and reads the other two.
static bool run(Pass pass, const NeapConvolutionSizes *sizes, const void *input, const float *weight,
                const void *output) {
  const Plan *plan = find_plan(pass, sizes);
  if (!plan) return false;
  void *blocked = neap_allocate(plan->blocked_bytes), *scratch = neap_allocate(plan->scratch_bytes);
  const void *data[ARGUMENT_COUNT] = {input, output, weight, blocked, scratch};
  bool ok = blocked && scratch;
  for (int i = 0; ok && i < ARGUMENT_COUNT; i++)
    ok = succeeded(dnnl_memory_set_data_handle(plan->arguments[i], (void *)data[i]));
  const dnnl_exec_arg_t arguments[] = {
      {pass == INPUT_GRADIENT ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, plan->arguments[INPUT]},
      {pass == FORWARD ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, plan->arguments[OUTPUT]},
      {pass == WEIGHT_GRADIENT ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, plan->arguments[BLOCKED]},
      {DNNL_ARG_SCRATCHPAD, plan->arguments[SCRATCH]}};
  ok = ok && (pass == WEIGHT_GRADIENT || reorder(plan, WEIGHT, BLOCKED)) &&
       succeeded(dnnl_primitive_execute(plan->convolution, stream, 4, arguments)) &&
       (pass != WEIGHT_GRADIENT || reorder(plan, BLOCKED, WEIGHT)) && succeeded(dnnl_stream_wait(stream));
  neap_free(blocked);
  neap_free(scratch);
  return ok;
}

typedef struct {
  const NeapConvolutionSizes *sizes;
  const float *from, *other;
  float *to;
  uint16_t *rounded;
} Loop;

// The row of stored cells that a row of upsampled cells repeats. Rows are counted through the whole batch.
static int64_t stored_row(const NeapConvolutionSizes *sizes, int64_t row) {
  const int64_t plane = row / sizes->input[1], y = row % sizes->input[1];
  return (sizes->dimensions == 3 ? plane / 2 : plane) * sizes->stored[1] + y / 2;
}

static void upsample_samples(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Loop *loop = context;
  const NeapConvolutionSizes *sizes = loop->sizes;
  const int64_t rows = sizes->input[0] * sizes->input[1], channels = sizes->in_channels;
  for (int64_t row = begin * rows; row < end * rows; row++) {
    const float *from = loop->from + stored_row(sizes, row) * sizes->stored[2] * channels;
    float *to = loop->to + row * sizes->input[2] * channels;
    for (int64_t x = 0; x < sizes->input[2]; x++)
      memcpy(to + x * channels, from + x / 2 * channels, (size_t)channels * sizeof(float));
  }
}

static void upsample_samples_adjoint(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Loop *loop = context;
  const NeapConvolutionSizes *sizes = loop->sizes;
  const int64_t rows = sizes->input[0] * sizes->input[1], channels = sizes->in_channels;
  const int64_t sample = neap_volume(sizes->stored) * channels;
  memset(loop->to + begin * sample, 0, (size_t)((end - begin) * sample) * sizeof(float));
  for (int64_t row = begin * rows; row < end * rows; row++) {
    const float *restrict from = loop->from + row * sizes->input[2] * channels;
    float *restrict to = loop->to + stored_row(sizes, row) * sizes->stored[2] * channels;
    for (int64_t x = 0; x < sizes->input[2]; x++)
      for (int64_t c = 0; c < channels; c++) to[x / 2 * channels + c] += from[x * channels + c];
  }
}

// Adds the bias, `other`, and rectifies.
static void finish_cells(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Loop *loop = context;
  const int64_t channels = loop->sizes->out_channels;
  const float slope = neap_slope_of(loop->sizes);
  for (int64_t cell = begin; cell < end; cell++) {
    float *restrict to = loop->to + cell * channels;
    for (int64_t c = 0; c < channels; c++) {
      const float value = to[c] + (loop->other ? loop->other[c] : 0);
      to[c] = value * (value > 0 ? 1 : slope);
    }
  }
}

// Carries the seed back through the leaky ReLU, whose output is `other`.
static void rectify_adjoint(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Loop *loop = context;
  const float slope = loop->sizes->options.slope;
  for (int64_t i = begin; i < end; i++) loop->to[i] = loop->from[i] * (loop->other[i] > 0 ? 1 : slope);
}

static void sum_channels(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  enum { BLOCK = 16 };
  const Loop *loop = context;
  const int64_t channels = loop->sizes->out_channels,
                cells = loop->sizes->batch * neap_volume(loop->sizes->output);
  for (int64_t first = begin; first < end; first += BLOCK) {
    const int64_t count = end - first < BLOCK ? end - first : BLOCK;
    double sums[BLOCK] = {0};
    for (int64_t cell = 0; cell < cells; cell++)
      for (int64_t c = 0; c < count; c++) sums[c] += loop->from[cell * channels + first + c];
    for (int64_t c = 0; c < count; c++) loop->to[first + c] = (float)sums[c];
  }
}

static int64_t upsampled_sample(const NeapConvolutionSizes *sizes) {
  return neap_volume(sizes->input) * sizes->in_channels;
}

static float *allocate_upsampled(const NeapConvolutionSizes *sizes) {
  return neap_allocate((size_t)(sizes->batch * upsampled_sample(sizes)) * sizeof(float));
}

// To the nearest, and to the even one of two. A NaN keeps a bit of its fraction.
static void round_values(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Loop *loop = context;
  const float *restrict from = loop->from;
  uint16_t *restrict to = loop->rounded;
  for (int64_t i = begin; i < end; i++) {
    uint32_t bits = 0;
    memcpy(&bits, from + i, sizeof bits);
    to[i] = (uint16_t)((isnan(from[i]) ? bits | 1U << 22 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
  }
}

static uint16_t *allocate_rounded(const float *values, int64_t count) {
  uint16_t *rounded = neap_allocate((size_t)count * sizeof *rounded);
  if (rounded) neap_parallel_for(count, 0.3, round_values, &(Loop){.from = values, .rounded = rounded});
  return rounded;
}

// Runs a pass that reads the input.
static bool run_on_input(Pass pass, const NeapConvolutionSizes *sizes, const float *input,
                         const float *weight, const void *output) {
  float *upsampled = NULL;
  if (sizes->options.upsample) {
    if (!(upsampled = allocate_upsampled(sizes))) return false;
    neap_parallel_for(sizes->batch, 0.3 * (double)upsampled_sample(sizes), upsample_samples,
                      &(Loop){.sizes = sizes, .from = input, .to = upsampled});
    input = upsampled;
  }
  uint16_t *rounded = rounds(sizes) ? allocate_rounded(input, sizes->batch * upsampled_sample(sizes)) : NULL;
  const void *read = rounds(sizes) ? rounded : (const void *)input;
  const bool ok = read && run(pass, sizes, read, weight, output);
  neap_free(rounded);
  neap_free(upsampled);
  return ok;
}

static bool find_input_gradient(const NeapConvolutionSizes *sizes, float *gradient, const float *weight,
                                const void *seed) {
  if (!sizes->options.upsample) return run(INPUT_GRADIENT, sizes, gradient, weight, seed);
  float *upsampled = allocate_upsampled(sizes);
  const bool ok = upsampled && run(INPUT_GRADIENT, sizes, upsampled, weight, seed);
  if (ok) {
    neap_parallel_for(sizes->batch, 0.3 * (double)upsampled_sample(sizes), upsample_samples_adjoint,
                      &(Loop){.sizes = sizes, .from = upsampled, .to = gradient});
  }
  neap_free(upsampled);
  return ok;
}

static bool forward(const NeapConvolutionSizes *sizes, const NeapConvolutionForward *pass) {
  if (!run_on_input(FORWARD, sizes, pass->input, pass->weight, pass->output)) return false;
  neap_parallel_for(sizes->batch * neap_volume(sizes->output), 0.4 * (double)sizes->out_channels,
                    finish_cells, &(Loop){.sizes = sizes, .other = pass->bias, .to = pass->output});
  return true;
}

static bool backward(const NeapConvolutionSizes *sizes, const NeapConvolutionBackward *pass) {
  const int64_t cells = sizes->batch * neap_volume(sizes->output), count = cells * sizes->out_channels;
  const float *seed = pass->seed;
  float *masked = NULL;
  if (sizes->options.rectify) {
    seed = masked = neap_allocate((size_t)count * sizeof(float));
    if (!masked) return false;
    neap_parallel_for(count, 0.4, rectify_adjoint,
                      &(Loop){.sizes = sizes, .from = pass->seed, .other = pass->output, .to = masked});
  }
  if (pass->bias_gradient) {
    neap_parallel_for(sizes->out_channels, 0.5 * (double)cells, sum_channels,
                      &(Loop){.sizes = sizes, .from = seed, .to = pass->bias_gradient});
  }
  uint16_t *rounded = rounds(sizes) ? allocate_rounded(seed, count) : NULL;
  const void *read = rounds(sizes) ? rounded : (const void *)seed;
  const bool ok =
      read &&
      (!pass->weight_gradient ||
       run_on_input(WEIGHT_GRADIENT, sizes, pass->input, pass->weight_gradient, read)) &&
      (!pass->input_gradient || find_input_gradient(sizes, pass->input_gradient, pass->weight, read));
  neap_free(rounded);
  neap_free(masked);
  return ok;
}

static bool accepts(const NeapConvolutionSizes *sizes) {
  (void)sizes;
  return true;
}

const NeapConvolutionMethod neap_onednn_convolution = {accepts, forward, backward};
