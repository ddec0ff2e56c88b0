// Winograd's method for layers of many channels, whose transformed weight would fit in no core's cache.
//
// The equations are those of winograd.c, but workers share out the channels and not the tiles. A pass takes
// the tiles a chunk at a time, in two turns:
//
//   forward    all transform the input    each makes its own output channels
//   backward   all transform the seed     each makes both gradients, for its own input channels
//
// A worker transforms only its own slice of the weight, and nobody else adds to what it writes. So no bits
// depend on the threads. In 3D each tap along z has the input's points of its own.
#include "core/memory.h"
#include "core/threads.h"
#include "nn/tiling.h"

enum {
  MOST_TILES = 144, // in a chunk
  PATCH_ROWS = 12,  // which a chunk's panels have a multiple of
  SHARE = 16,       // channels: the widest vector
  SLICE = 32,       // a worker takes its channels so many at a time
  CROSSING = 64,    // and the weight's gradient by so many of the other side's
};

typedef struct {
  Layer layer;
  int64_t panel_rows;
  NeapPanels shared[3]; // the input's points for each tap along z, or the seed's
  float *zeros, *bias_sums, *scratch;
  int64_t scratch_per_worker;

  Run runs[MOST_TILES]; // of the chunk, in the output's images
  int run_count;
  int64_t first_tile, tiles;
} Job;

// What one worker has to itself.
typedef struct {
  NeapPanels own, weight, weight_gradient;
  float *taps; // a part of the weight or its gradient, as [3, 3, rows, columns]
  float *waste;
  int64_t size;
} Scratch;

typedef struct {
  int64_t first, count;
} Channels;

static int64_t longest_row(const Layer *layer) {
  return neap_max(row_size(&layer->input), row_size(&layer->output)) + NEAP_CACHE_LINE;
}

// Given an empty arena, these two only find the size.
static Scratch cut_scratch(const Job *job, NeapArena arena) {
  const Layer *layer = &job->layer;
  const int64_t depth = layer->forward ? layer->input.channels : layer->output.channels;
  Scratch scratch;
  scratch.taps = neap_take(&arena, 9L * SLICE * neap_max(depth, CROSSING));
  scratch.waste = neap_take(&arena, longest_row(layer));
  scratch.own = take_panels(&arena, layer->points, job->panel_rows, SLICE);
  scratch.weight = take_panels(&arena, layer->points, depth, SLICE);
  scratch.weight_gradient = take_panels(&arena, layer->points, SLICE, CROSSING);
  scratch.size = arena.used;
  return scratch;
}

static int64_t cut_shared(Job *job, NeapArena arena) {
  const Layer *layer = &job->layer;
  const int64_t channels = layer->forward ? layer->input.channels : layer->output.channels;
  job->zeros = neap_take(&arena, longest_row(layer));
  job->bias_sums = neap_take(&arena, layer->output.channels);
  for (int tap = 0; tap < (layer->forward ? layer->taps : 1); tap++)
    job->shared[tap] = take_panels(&arena, layer->points, job->panel_rows, channels);
  job->scratch = neap_take(&arena, neap_threads() * job->scratch_per_worker);
  return arena.used;
}

static Scratch scratch_of(const Job *job, int worker) {
  return cut_scratch(job, neap_arena(job->scratch + worker * job->scratch_per_worker));
}

static Channels channels_from(int64_t first, int64_t most, int64_t end) {
  return (Channels){first, neap_min(most, end - first)};
}

static Channels slice_from(const Tiling *tiling, int64_t first, int64_t end_share) {
  return channels_from(first, SLICE, neap_min(SHARE * end_share, tiling->channels));
}

// The slices of a worker's shares of a tensor's channels.
#define FOR_SLICES(slice, tiling, begin, end)                                                                \
  for (Channels slice = slice_from(&(tiling), SHARE * (begin), end); (slice).count > 0;                      \
       (slice) = slice_from(&(tiling), (slice).first + (slice).count, end))

static NeapPanels part_of(const Layer *layer, NeapPanels panels, int64_t row, int64_t column) {
  panels.data += column / layer->kernels->lanes * panels.panel_stride + row * layer->kernels->lanes;
  return panels;
}

static NeapPrefetch next_point(const Layer *layer, NeapPanels panels, int point, int64_t columns) {
  const float *next = panels.data + (point + 1) * panels.point_stride;
  return (NeapPrefetch){next, next + neap_divide_up(columns, layer->kernels->lanes) * panels.panel_stride};
}

static NeapStrip output_strip(const Layer *layer, const Run *run, Channels slice, const float *images,
                              float *stand_in) {
  NeapStrip strip = strip_of(&layer->output, run, 0, images + slice.first, stand_in);
  strip.channels = slice.count;
  return strip;
}

// The input that a run meets through a tap along z. Beyond the first and the last plane, it is the stand-in.
static NeapStrip input_strip(const Layer *layer, const Run *run, int tap, Channels slice, const float *images,
                             float *stand_in) {
  const NeapConvolutionSizes *sizes = layer->sizes;
  const int64_t sample = run->image / layer->output.depth, z = run->image % layer->output.depth;
  const int64_t seen = layer->taps == 1 ? 0 : sizes->options.stride * z + tap - 1;
  const bool is_inside = seen >= 0 && seen < sizes->input[0];
  const int64_t image =
      sample * layer->input.depth + (is_inside ? seen : 0) / (sizes->options.upsample ? 2 : 1);
  NeapStrip strip = strip_of(&layer->input, run, image - run->image, images + slice.first, stand_in);
  for (int j = 0; !is_inside && j < layer->input.cells; j++) strip.rows[j] = stand_in;
  strip.channels = slice.count;
  return strip;
}

static void read_inputs(const Job *job, int tap, Channels slice, NeapPanels panels) {
  const Layer *layer = &job->layer;
  const float *input = layer->forward ? layer->forward->input : layer->backward->input;
  for (const Run *run = job->runs; run < job->runs + job->run_count; run++) {
    const NeapStrip strip = input_strip(layer, run, tap, slice, input, job->zeros);
    const NeapPanels to = part_of(layer, panels, run->place, 0);
    layer->scheme->read_input(&strip, &to);
  }
}

// Where the layer keeps the weights from an input channel, for the kth of the nine taps in a plane.
static int64_t weight_row(const Layer *layer, int tap, int k, int64_t channel) {
  return ((9 * tap + k) * layer->input.channels + channel) * layer->output.channels;
}

// The weight's points from all the input's channels to a slice of the output's; or backward, from all the
// output's to a slice of the input's.
static void read_weight(const Layer *layer, const Scratch *scratch, int tap, Channels slice) {
  const int64_t depth = layer->forward ? layer->input.channels : layer->output.channels;
  for (int k = 0; k < 9; k++) {
    float *to = scratch->taps + k * depth * slice.count;
    if (layer->forward) {
      for (int64_t i = 0; i < depth; i++)
        memcpy(to + i * slice.count, layer->forward->weight + weight_row(layer, tap, k, i) + slice.first,
               (size_t)slice.count * sizeof *to);
    } else {
      layer->kernels->transpose(to, layer->backward->weight + weight_row(layer, tap, k, slice.first),
                                slice.count, depth);
    }
  }
  layer->products->read_weight(&layer->scheme->tile, scratch->taps, depth, slice.count, &scratch->weight);
}

// The worker's own points: the shared ones times the weight's.
static void multiply(const Job *job, const Scratch *scratch, const NeapPanels *shared, int64_t columns,
                     bool add) {
  const Layer *layer = &job->layer;
  const int64_t depth = layer->forward ? layer->input.channels : layer->output.channels;
  const NeapProduct product = {shared, &scratch->weight, &scratch->own, job->tiles, columns, depth};
  for (int point = 0; point < layer->points; point++) {
    NeapPrefetch ahead = next_point(layer, *shared, point, depth);
    layer->products->multiply(&product, point, add, &ahead);
  }
}

static void share_inputs(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Job *job = context;
  const Layer *layer = &job->layer;
  FOR_SLICES(slice, layer->input, begin, end) {
    for (int tap = 0; tap < layer->taps; tap++)
      read_inputs(job, tap, slice, part_of(layer, job->shared[tap], 0, slice.first));
  }
}

static void make_outputs(void *context, int64_t begin, int64_t end, int worker) {
  const Job *job = context;
  const Layer *layer = &job->layer;
  const NeapConvolutionForward *pass = layer->forward;
  const Scratch scratch = scratch_of(job, worker);
  FOR_SLICES(slice, layer->output, begin, end) {
    for (int tap = 0; tap < layer->taps; tap++) {
      read_weight(layer, &scratch, tap, slice);
      multiply(job, &scratch, &job->shared[tap], slice.count, tap > 0);
    }
    for (const Run *run = job->runs; run < job->runs + job->run_count; run++) {
      const NeapStrip strip = output_strip(layer, run, slice, pass->output, scratch.waste);
      const NeapPanels from = part_of(layer, scratch.own, run->place, 0);
      layer->scheme->write_output(&strip, &from, pass->bias ? pass->bias + slice.first : job->zeros,
                                  neap_slope_of(layer->sizes));
    }
  }
}

static void share_seeds(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Job *job = context;
  const Layer *layer = &job->layer;
  const NeapConvolutionBackward *pass = layer->backward;
  FOR_SLICES(slice, layer->output, begin, end) {
    for (const Run *run = job->runs; run < job->runs + job->run_count; run++) {
      const NeapStrip seed = output_strip(layer, run, slice, pass->seed, job->zeros);
      const NeapStrip output =
          pass->output ? output_strip(layer, run, slice, pass->output, job->zeros) : seed;
      const NeapPanels to = part_of(layer, job->shared[0], run->place, slice.first);
      layer->scheme->read_seed(&seed, &output, &to, job->bias_sums + slice.first,
                               neap_slope_of(layer->sizes));
    }
  }
}

static void add_weight_gradient(const Job *job, const Scratch *scratch, int tap, Channels in, Channels out) {
  const Layer *layer = &job->layer;
  const NeapPanels seeds = part_of(layer, job->shared[0], 0, out.first), *sums = &scratch->weight_gradient;
  const NeapProduct product = {&scratch->own, &seeds, sums, in.count, out.count, job->tiles};
  for (int point = 0; point < layer->points; point++) {
    NeapPrefetch ahead = next_point(layer, seeds, point, out.count);
    neap_clear(sums->data + point * sums->point_stride, sums->point_stride);
    layer->products->add_transposed_product(&product, point, &ahead);
  }
  layer->kernels->write_weight_gradient(&layer->scheme->tile, scratch->taps, in.count, out.count, sums);
  const float *from = scratch->taps;
  for (int k = 0; k < 9; k++)
    for (int64_t i = 0; i < in.count; i++, from += out.count) {
      float *to = layer->backward->weight_gradient + weight_row(layer, tap, k, in.first + i) + out.first;
      if (job->first_tile == 0)
        memcpy(to, from, (size_t)out.count * sizeof *to);
      else
        neap_add_floats(to, from, out.count);
    }
}

static void add_input_gradient(const Job *job, const Scratch *scratch, int tap, Channels slice) {
  const Layer *layer = &job->layer;
  read_weight(layer, scratch, tap, slice);
  multiply(job, scratch, job->shared, slice.count, false);
  for (const Run *run = job->runs; run < job->runs + job->run_count; run++) {
    const NeapStrip strip =
        input_strip(layer, run, tap, slice, layer->backward->input_gradient, scratch->waste);
    const NeapPanels from = part_of(layer, scratch->own, run->place, 0);
    layer->scheme->add_input_gradient(&strip, &from);
  }
}

static void make_gradients(void *context, int64_t begin, int64_t end, int worker) {
  const Job *job = context;
  const Layer *layer = &job->layer;
  const NeapConvolutionBackward *pass = layer->backward;
  const Scratch scratch = scratch_of(job, worker);
  FOR_SLICES(slice, layer->input, begin, end) {
    for (int tap = 0; tap < layer->taps; tap++) {
      if (pass->weight_gradient) read_inputs(job, tap, slice, scratch.own);
      for (int64_t out = 0; pass->weight_gradient && out < layer->output.channels; out += CROSSING)
        add_weight_gradient(job, &scratch, tap, slice, channels_from(out, CROSSING, layer->output.channels));
      if (pass->input_gradient) add_input_gradient(job, &scratch, tap, slice);
    }
  }
}

static void find_runs(Job *job) {
  const Layer *layer = &job->layer;
  job->run_count = 0;
  for (int64_t place = 0; place < job->tiles;) {
    const int64_t row = (job->first_tile + place) / layer->tiles_across,
                  column = (job->first_tile + place) % layer->tiles_across;
    const int64_t tiles = neap_min(layer->tiles_across - column, job->tiles - place);
    job->runs[job->run_count++] =
        (Run){row / layer->tiles_down, row % layer->tiles_down, column, tiles, place};
    place += tiles;
  }
}

// `products` are those that a channel takes at a point of a tile.
static void take_turn(Job *job, NeapLoopBody *body, int64_t channels, int64_t products) {
  const double share_ns =
      (double)(SHARE * job->layer.points * job->panel_rows * products) / (3.0 * job->layer.kernels->lanes);
  neap_parallel_for(neap_divide_up(channels, SHARE), share_ns, body, job);
}

static bool run_job(Job *job) {
  const Layer *layer = &job->layer;
  enum { TRANSFORM = 12 }; // costs about as many products
  const NeapConvolutionSizes *sizes = layer->sizes;
  const int64_t in = sizes->in_channels, out = sizes->out_channels;
  const int64_t tiles = sizes->batch * sizes->output[0] * layer->tiles_down * layer->tiles_across;
  job->panel_rows = neap_divide_up(tiles, neap_divide_up(tiles, MOST_TILES) * PATCH_ROWS) * PATCH_ROWS;
  job->scratch_per_worker = cut_scratch(job, (NeapArena){0}).size;
  float *block = neap_allocate((size_t)cut_shared(job, (NeapArena){0}) * sizeof *block);
  if (!block) return false;
  cut_shared(job, neap_arena(block));
  neap_clear(block, job->shared[0].data - block);
  for (; job->first_tile < tiles; job->first_tile += job->tiles) {
    job->tiles = neap_min(job->panel_rows, tiles - job->first_tile);
    find_runs(job);
    take_turn(job, layer->forward ? share_inputs : share_seeds, layer->forward ? in : out, TRANSFORM);
    take_turn(job, layer->forward ? make_outputs : make_gradients, layer->forward ? out : in,
              layer->taps * (layer->forward ? in : 2 * out));
  }
  if (layer->backward && layer->backward->bias_gradient)
    memcpy(layer->backward->bias_gradient, job->bias_sums, (size_t)out * sizeof *block);
  neap_free(block);
  return true;
}

static bool forward(const NeapConvolutionSizes *sizes, const NeapConvolutionForward *pass) {
  return run_job(&(Job){.layer = tile_layer(sizes, pass, NULL)});
}

static bool backward(const NeapConvolutionSizes *sizes, const NeapConvolutionBackward *pass) {
  if (pass->input_gradient)
    neap_clear(pass->input_gradient, sizes->batch * neap_volume(sizes->stored) * sizes->in_channels);
  return run_job(&(Job){.layer = tile_layer(sizes, NULL, pass)});
}

// Fewer channels would be the share of a single worker.
static bool accepts(const NeapConvolutionSizes *sizes) {
  return scheme_for(sizes) && neap_min(sizes->in_channels, sizes->out_channels) > SHARE;
}

const NeapConvolutionMethod neap_wide_convolution = {accepts, forward, backward};
