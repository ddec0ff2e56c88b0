// Convolutions with at most four channels on one side, such as a network's first and last layer.
//
// With 3 taps along each axis and stride 1, in 2D or 3D. There are too few products to repay Winograd's
// transforms, and memory sets the pace, so each row is computed directly while the next is prefetched:
//
//   spread      wide[p]    = Σ thin[p + k, t] · w[k, t]     a thin input's output, a thin output's adjoint
//   gather      thin[p, t] = Σ wide[p + k] · w[k, t]        the other way round
//   correlate   dw[k, t]   = Σ thin[p + k, t] · wide[p]     the weight's gradient
//
// where wide[p] and w[k, t] are vectors of the wide side's channels. Adjoints take the taps k in reverse.
#include "nn/kernels/thin.h"
#include "core/memory.h"
#include "core/simd.h"
#include "core/threads.h"
#include "nn/convolution_method.h"

typedef struct {
  const NeapThinKernels *kernels;
  const NeapConvolutionSizes *sizes;
  const NeapConvolutionForward *forward;
  const NeapConvolutionBackward *backward;
  bool thin_input;
  int64_t thin, wide, taps, width;
  float slope;
  float *weight; // [tap, thin, wide], in the order that the pass needs
  float *scratch;
  int64_t scratch_per_worker;
  bool worked[NEAP_MAX_THREADS];
} Job;

// What one worker has to itself. It starts as zeros.
typedef struct {
  float *zeros, *thin_lines, *wide_lines;
  float *seed;        // one row of it
  float *seed_sums;   // over rows, for the bias
  float *weight_sums; // [tap, thin, wide]
  int64_t size;
} Scratch;

// A window that slides down a tensor, so that a line is copied once for each plane that it serves.
typedef struct {
  NeapWindow window;
  const float *cells;
  const float *output; // unless NULL, the cells are a seed that goes back through this rectified output
  int64_t channels;
} Slider;

static int64_t line_size(const Job *job, int64_t channels) {
  return neap_whole_lines((job->width + 2 + NEAP_THIN_SLACK) * channels);
}

// Given an empty arena, this only finds the size.
static Scratch cut_scratch(const Job *job, NeapArena arena) {
  const int64_t row = job->width * job->sizes->out_channels;
  Scratch scratch;
  scratch.zeros = neap_take(&arena, job->wide);
  scratch.thin_lines = neap_take(&arena, job->taps / 3 * line_size(job, job->thin));
  scratch.wide_lines = neap_take(&arena, job->taps / 3 * line_size(job, job->wide));
  scratch.seed = neap_take(&arena, row);
  scratch.seed_sums = neap_take(&arena, row);
  scratch.weight_sums = neap_take(&arena, job->taps * job->thin * job->wide);
  scratch.size = arena.used;
  return scratch;
}

static Scratch scratch_of(const Job *job, int worker) {
  return cut_scratch(job, neap_arena(job->scratch + worker * job->scratch_per_worker));
}

static Scratch start_worker(Job *job, int worker) {
  const Scratch scratch = scratch_of(job, worker);
  neap_clear(scratch.zeros, scratch.size);
  job->worked[worker] = true;
  return scratch;
}

static Slider slider_over(const Job *job, const Scratch *scratch, bool thin, const float *cells,
                          const float *output) {
  Slider slider = {.window = {.line_count = (int)job->taps / 3,
                              .width = job->width,
                              .thin = (int)job->thin,
                              .wide = job->wide},
                   .cells = cells,
                   .output = output,
                   .channels = thin ? job->thin : job->wide};
  for (int line = 0; line < slider.window.line_count; line++)
    slider.window.lines[line] =
        (thin ? scratch->thin_lines : scratch->wide_lines) + line * line_size(job, slider.channels);
  return slider;
}

// Moves to a row, counted through the batch. Unless `fresh`, the window is at the row before.
static void slide(const Job *job, Slider *slider, int64_t row, bool fresh) {
  const int64_t depth = job->sizes->input[0], height = job->sizes->input[1],
                count = job->width * slider->channels;
  const int64_t y = row % height, planes = job->taps / 9, z = planes == 1 ? 0 : row / height % depth;
  for (int64_t plane = 0; plane < planes; plane++) {
    float **lines = slider->window.lines + 3 * plane;
    const int64_t dz = plane - planes / 2;
    for (int64_t dy = fresh || y == 0 ? -1 : 1; dy <= 1; dy++) {
      assert(lines[0]);
      float *line = lines[0], *to = line + slider->channels;
      lines[0] = lines[1], lines[1] = lines[2], lines[2] = line;
      const int64_t at = (row + dz * height + dy) * count;
      if (y + dy < 0 || y + dy >= height || z + dz < 0 || z + dz >= depth)
        neap_clear(to, count);
      else if (slider->output)
        job->kernels->unrectify(to, slider->cells + at, slider->output + at, count, job->slope);
      else
        memcpy(to, slider->cells + at, (size_t)count * sizeof *to);
    }
  }
}

// A later row of a wide tensor, to prefetch.
static const float *ahead(const Job *job, const float *cells, int64_t row, int64_t end) {
  return cells + neap_min(row, end - 1) * job->width * job->wide;
}

// One row of the convolution of whatever is in the slider's window.
static void convolve_row(const Job *job, const Slider *slider, float *cells, int64_t row, int64_t end,
                         const float *bias, float slope) {
  if (slider->channels == job->thin) {
    job->kernels->spread(cells + row * job->width * job->wide, &slider->window, job->weight, bias, slope,
                         ahead(job, cells, row + 1, end));
  } else {
    job->kernels->gather(cells + row * job->width * job->thin, &slider->window, job->weight, bias, slope,
                         ahead(job, slider->cells, row + 2, end));
  }
}

static void forward_rows(void *context, int64_t begin, int64_t end, int worker) {
  Job *job = context;
  const NeapConvolutionForward *pass = job->forward;
  const Scratch scratch = start_worker(job, worker);
  Slider input = slider_over(job, &scratch, job->thin_input, pass->input, NULL);
  for (int64_t row = begin; row < end; row++) {
    slide(job, &input, row, row == begin);
    convolve_row(job, &input, pass->output, row, end, pass->bias ? pass->bias : scratch.zeros, job->slope);
  }
}

static void backward_rows(void *context, int64_t begin, int64_t end, int worker) {
  Job *job = context;
  const NeapConvolutionBackward *pass = job->backward;
  const Scratch scratch = start_worker(job, worker);
  const int64_t count = job->width * job->sizes->out_channels;
  Slider input = slider_over(job, &scratch, job->thin_input, pass->input, NULL);
  Slider seeds = slider_over(job, &scratch, !job->thin_input, pass->seed, pass->output);
  for (int64_t row = begin; row < end; row++) {
    const float *seed = pass->seed + row * count;
    if (pass->output) {
      job->kernels->unrectify(scratch.seed, seed, pass->output + row * count, count, job->slope);
      seed = scratch.seed;
    }
    if (pass->bias_gradient) job->kernels->add(scratch.seed_sums, seed, count);
    if (pass->input_gradient || !job->thin_input) slide(job, &seeds, row, row == begin);
    if (pass->input_gradient) convolve_row(job, &seeds, pass->input_gradient, row, end, scratch.zeros, 1);
    if (!pass->weight_gradient) continue;
    if (job->thin_input) {
      slide(job, &input, row, row == begin);
      job->kernels->correlate(scratch.weight_sums, &input.window, seed, ahead(job, pass->seed, row + 1, end),
                              ahead(job, pass->output ? pass->output : pass->seed, row + 1, end));
    } else {
      const float *next = ahead(job, pass->input, row + 1, end);
      job->kernels->correlate(scratch.weight_sums, &seeds.window, ahead(job, pass->input, row, end), next,
                              next);
    }
  }
}

// Where the layer keeps the weight between a thin and a wide channel.
static int64_t weight_index(const Job *job, int64_t tap, bool reversed, int64_t thin, int64_t wide) {
  const int64_t first = (reversed ? job->taps - 1 - tap : tap) * job->thin * job->wide;
  return first + (job->thin_input ? thin * job->wide + wide : wide * job->thin + thin);
}

static void arrange_weight(const Job *job) {
  const float *weight = job->forward ? job->forward->weight : job->backward->weight;
  float *to = job->weight;
  for (int64_t tap = 0; tap < job->taps; tap++)
    for (int64_t t = 0; t < job->thin; t++)
      for (int64_t w = 0; w < job->wide; w++) *to++ = weight[weight_index(job, tap, !job->forward, t, w)];
}

static void join_workers(const Job *job) {
  const NeapConvolutionBackward *pass = job->backward;
  const int64_t out = job->sizes->out_channels;
  if (pass->weight_gradient) neap_clear(pass->weight_gradient, neap_weight_count(job->sizes));
  if (pass->bias_gradient) neap_clear(pass->bias_gradient, out);
  for (int worker = 0; worker < neap_threads(); worker++) {
    if (!job->worked[worker]) continue;
    const Scratch scratch = scratch_of(job, worker);
    const float *sum = scratch.weight_sums;
    for (int64_t tap = 0; pass->weight_gradient && tap < job->taps; tap++)
      for (int64_t t = 0; t < job->thin; t++)
        for (int64_t w = 0; w < job->wide; w++)
          pass->weight_gradient[weight_index(job, tap, !job->thin_input, t, w)] += *sum++;
    for (int64_t x = 0; pass->bias_gradient && x < job->width; x++)
      neap_add_floats(pass->bias_gradient, scratch.seed_sums + x * out, out);
  }
}

static bool run_job(Job *job, NeapLoopBody *body) {
  const NeapConvolutionSizes *sizes = job->sizes;
  job->kernels = NEAP_DISPATCH(neap_thin_kernels);
  job->thin_input = sizes->in_channels < sizes->out_channels;
  job->thin = neap_min(sizes->in_channels, sizes->out_channels);
  job->wide = neap_max(sizes->in_channels, sizes->out_channels);
  job->taps = neap_volume(sizes->kernel);
  job->width = sizes->input[2];
  job->slope = neap_slope_of(sizes);
  job->scratch_per_worker = cut_scratch(job, (NeapArena){0}).size;
  const int64_t weights = neap_weight_count(sizes), scratch = neap_threads() * job->scratch_per_worker;
  job->scratch = neap_allocate((size_t)(scratch + weights) * sizeof(float));
  if (!job->scratch) return false;
  job->weight = job->scratch + scratch;
  arrange_weight(job);
  const double row_ns = (double)(job->width * weights) / (2.0 * job->kernels->lanes);
  neap_parallel_for(sizes->batch * sizes->input[0] * sizes->input[1], row_ns, body, job);
  if (job->backward) join_workers(job);
  neap_free(job->scratch);
  return true;
}

static bool forward(const NeapConvolutionSizes *sizes, const NeapConvolutionForward *pass) {
  return run_job(&(Job){.sizes = sizes, .forward = pass}, forward_rows);
}

static bool backward(const NeapConvolutionSizes *sizes, const NeapConvolutionBackward *pass) {
  return run_job(&(Job){.sizes = sizes, .backward = pass}, backward_rows);
}

static bool accepts(const NeapConvolutionSizes *sizes) {
  const int64_t thin = neap_min(sizes->in_channels, sizes->out_channels);
  const int64_t wide = neap_max(sizes->in_channels, sizes->out_channels);
  return neap_has_three_taps(sizes) && sizes->options.stride == 1 && !sizes->options.upsample &&
         thin <= NEAP_THIN_CHANNELS && wide > thin && wide % NEAP_DISPATCH(neap_thin_kernels)->lanes == 0;
}

const NeapConvolutionMethod neap_thin_convolution = {accepts, forward, backward};
