// Convolutions with 3 taps along each axis, by Winograd's minimal filtering (Lavin and Gray, 2016).
//
// Each image is cut into tiles. With d a tile of the input, g the taps, and sums over the input channels,
//
//   output tile = Aᵀ [Σ U ⊙ V] A,   U = G g Gᵀ,   V = Bᵀ d B
//
// so each element of V, a "point", is one matrix product of tiles by channels. There are three schemes:
//
//   layer        inputs  points  outputs   products per output (directly: 9)
//   plain         6x6     6x6     4x4       2.25
//   upsampling    4x4     5x5     4x4       1.56
//   stride 2      5x5     5x5     2x2       6.25
//
// The backward pass is the transpose of the same steps, so one transform of the seed, M = A seed Aᵀ, serves
// both gradients: dU = Σ Vᵀ M over the tiles, and dV = M Uᵀ. The bias and the leaky ReLU are part of the
// output's transform. In 3D the images are planes of constant z, and the taps along z are summed directly.
//
// Each worker takes whole rows of tiles, a block at a time, so that the points never leave its cache. It
// transforms the weight for itself and keeps its own sums, which are added in order afterwards. An output's
// bits therefore depend neither on the threads nor on the rest of the batch. Errors are a few millionths of
// the largest element for the plain scheme, and those of a direct sum for the others.
#include "core/memory.h"
#include "core/threads.h"
#include "nn/tiling.h"

enum { BLOCK = 24 }; // tiles; a multiple of every patch of `multiply`

typedef struct {
  Layer layer;
  const float *weight; // with its channel axes swapped in the backward pass
  float *scratch;
  int64_t scratch_per_worker;
  int64_t first_rows[NEAP_MAX_THREADS]; // of tiles, for each worker; -1 if it had none
} Job;

// What one worker has to itself.
typedef struct {
  NeapPanels weight[3], weight_gradient[3]; // for each tap along z
  NeapPanels input, output, input_gradient; // of one block
  float *zeros, *waste;                     // stand-ins for the rows outside an image, to read and to write
  float *seam;                              // its part of the rows that the worker before it also reaches
  float *weight_sums, *bias_sums;
  int64_t size;
} Scratch;

// An image on the other side of the layer that a run meets, `shift` images on, through a tap along z.
typedef struct {
  int tap;
  int64_t shift;
} Link;

// Its runs lie in the tensor that the pass writes: the output, or the input's gradient. In 3D a block stays
// within one image, so that they share their links.
typedef struct {
  Run runs[BLOCK];
  Link links[6];
  int run_count, link_count;
  int64_t tiles;
} Block;

static int overlap(const Tiling *tiling) {
  return tiling->cells - tiling->step;
}

// Given an empty arena, this only finds the size. In 2D a point has just one product, whose
// result overwrites points that are done with, and still in the nearest cache.
static Scratch cut_scratch(const Layer *layer, NeapArena arena) {
  const int64_t in = layer->input.channels, out = layer->output.channels, taps = layer->taps;
  const int64_t row = neap_max(row_size(&layer->input), row_size(&layer->output)) + NEAP_CACHE_LINE;
  Scratch scratch = {0};
  scratch.zeros = neap_take(&arena, row);
  scratch.waste = neap_take(&arena, row);
  if (layer->forward) {
    for (int tap = 0; tap < taps; tap++) scratch.weight[tap] = take_panels(&arena, layer->points, in, out);
    scratch.output = take_panels(&arena, layer->points, BLOCK, neap_max(in, out));
    scratch.input = taps == 1 ? scratch.output : take_panels(&arena, layer->points, BLOCK, in);
    if (arena.block) scratch.input.data += scratch.input.point_stride;
  } else {
    for (int tap = 0; tap < taps; tap++) {
      scratch.weight[tap] = take_panels(&arena, layer->points, out, in);
      scratch.weight_gradient[tap] = take_panels(&arena, layer->points, whole_vectors(in), out);
    }
    scratch.output = take_panels(&arena, layer->points, BLOCK, out);
    scratch.input = take_panels(&arena, layer->points, BLOCK, in);
    scratch.input_gradient = taps == 1 ? scratch.input : take_panels(&arena, layer->points, BLOCK, in);
    scratch.seam = neap_take(&arena, overlap(&layer->input) * row_size(&layer->input));
    scratch.weight_sums = neap_take(&arena, taps * 9 * in * out);
    scratch.bias_sums = neap_take(&arena, out);
  }
  scratch.size = arena.used;
  return scratch;
}

static Scratch scratch_of(const Job *job, int worker) {
  return cut_scratch(&job->layer, neap_arena(job->scratch + worker * job->scratch_per_worker));
}

// Output plane z meets input plane (stride z + tap - 1) / scale, where the scale is that of upsampling.
static void find_links(const Layer *layer, Block *block, int64_t image) {
  const NeapConvolutionSizes *sizes = layer->sizes;
  block->link_count = 0;
  if (sizes->dimensions == 2) {
    block->links[block->link_count++] = (Link){0, 0};
    return;
  }
  const int64_t stride = sizes->options.stride, scale = sizes->options.upsample ? 2 : 1;
  const int64_t depth = layer->forward ? layer->output.depth : layer->input.depth;
  const int64_t sample = image / depth, z = image % depth;
  for (int tap = 0; tap < 3; tap++) {
    const int64_t seen = stride * z + tap - 1;
    if (layer->forward && seen >= 0 && seen < sizes->input[0])
      block->links[block->link_count++] = (Link){tap, sample * layer->input.depth + seen / scale - image};
    for (int64_t center = scale * z + 1 - tap; layer->backward && center < scale * (z + 1) + 1 - tap;
         center++)
      if (center >= 0 && center < sizes->input[0] && center % stride == 0)
        block->links[block->link_count++] =
            (Link){tap, sample * layer->output.depth + center / stride - image};
  }
}

static Run start_of_row(const Layer *layer, int64_t row) {
  return (Run){.image = row / layer->tiles_down, .row = row % layer->tiles_down};
}

// Takes tiles from the cursor onwards, whose `tiles` counts those that are left.
static void fill_block(const Layer *layer, Block *block, Run *cursor) {
  block->tiles = block->run_count = 0;
  find_links(layer, block, cursor->image);
  while (cursor->tiles > 0 && block->tiles < BLOCK) {
    const int64_t tiles = neap_min(layer->tiles_across - cursor->column, BLOCK - block->tiles);
    block->runs[block->run_count++] = (Run){cursor->image, cursor->row, cursor->column, tiles, block->tiles};
    block->tiles += tiles;
    cursor->tiles -= tiles;
    cursor->column += tiles;
    if (cursor->column < layer->tiles_across) break;
    cursor->column = 0;
    if (++cursor->row < layer->tiles_down) continue;
    cursor->row = 0;
    cursor->image++;
    if (layer->sizes->dimensions == 3) break;
  }
}

static NeapPanels panels_of(const Layer *layer, NeapPanels panels, const Run *run) {
  panels.data += run->place * layer->kernels->lanes;
  return panels;
}

// The rows that a block is the first to reach.
static NeapPrefetch new_rows(const Tiling *tiling, const Block *block, int64_t shift, const float *images) {
  NeapPrefetch rows = {0};
  for (const Run *run = block->runs; images && run < block->runs + block->run_count; run++) {
    if (run->column > 0) continue;
    const int64_t image = (run->image + shift) * tiling->height, y = tiling->first + run->row * tiling->step;
    if (!rows.next)
      rows.next = images + (image + (run->row > 0 ? y + overlap(tiling) : 0)) * row_size(tiling);
    rows.end = images + (image + neap_min(y + tiling->cells, tiling->height)) * row_size(tiling);
  }
  return rows;
}

static NeapPrefetch *unfinished(NeapPrefetch *list, int count) {
  for (; count > 1 && list->next >= list->end; count--) list++;
  return list;
}

static void read_inputs(const Layer *layer, const Scratch *scratch, const Block *block, int64_t shift) {
  const float *input = layer->forward ? layer->forward->input : layer->backward->input;
  for (const Run *run = block->runs; run < block->runs + block->run_count; run++) {
    const NeapStrip strip = strip_of(&layer->input, run, shift, input, scratch->zeros);
    const NeapPanels to = panels_of(layer, scratch->input, run);
    layer->scheme->read_input(&strip, &to);
  }
}

static void write_outputs(const Layer *layer, const Scratch *scratch, const Block *block) {
  const float *bias = layer->forward->bias ? layer->forward->bias : scratch->zeros;
  for (const Run *run = block->runs; run < block->runs + block->run_count; run++) {
    const NeapStrip strip = strip_of(&layer->output, run, 0, layer->forward->output, scratch->waste);
    const NeapPanels from = panels_of(layer, scratch->output, run);
    layer->scheme->write_output(&strip, &from, bias, neap_slope_of(layer->sizes));
  }
}

static void forward_block(const Layer *layer, const Scratch *scratch, const Block *block, const Block *next) {
  NeapPrefetch ahead[] = {
      new_rows(&layer->input, next, next->links[next->link_count - 1].shift, layer->forward->input),
      new_rows(&layer->output, next, 0, layer->forward->output)};
  NeapProduct product = {.a = &scratch->input,
                         .c = &scratch->output,
                         .rows = block->tiles,
                         .columns = layer->output.channels,
                         .depth = layer->input.channels};
  for (const Link *link = block->links; link < block->links + block->link_count; link++) {
    read_inputs(layer, scratch, block, link->shift);
    product.b = &scratch->weight[link->tap];
    for (int point = 0; point < layer->points; point++)
      layer->products->multiply(&product, point, link > block->links, unfinished(ahead, 2));
  }
  write_outputs(layer, scratch, block);
}

// Each plane of the seed is read through the middle tap once, and counts towards the bias then.
static void read_seeds(const Layer *layer, const Scratch *scratch, const Block *block, const Link *link) {
  const NeapConvolutionBackward *pass = layer->backward;
  float *bias_sums = link->tap == layer->taps / 2 ? scratch->bias_sums : scratch->waste;
  for (const Run *run = block->runs; run < block->runs + block->run_count; run++) {
    const NeapStrip seed = strip_of(&layer->output, run, link->shift, pass->seed, scratch->zeros);
    const NeapStrip output =
        pass->output ? strip_of(&layer->output, run, link->shift, pass->output, scratch->zeros) : seed;
    const NeapPanels to = panels_of(layer, scratch->output, run);
    layer->scheme->read_seed(&seed, &output, &to, bias_sums, neap_slope_of(layer->sizes));
  }
}

// Neighbouring tiles overlap, so they add to the gradient, and the first to reach a row clears it.
static void add_input_gradients(const Layer *layer, const Scratch *scratch, const Block *block,
                                int64_t first_row) {
  const int64_t size = row_size(&layer->input);
  const int shared = overlap(&layer->input);
  for (const Run *run = block->runs; run < block->runs + block->run_count; run++) {
    NeapStrip strip = strip_of(&layer->input, run, 0, layer->backward->input_gradient, scratch->waste);
    const bool at_seam = run->row > 0 && run->image * layer->tiles_down + run->row == first_row;
    for (int j = 0; at_seam && j < shared; j++) strip.rows[j] = scratch->seam + j * size;
    for (int j = run->row == 0 || at_seam ? 0 : shared; run->column == 0 && j < layer->input.cells; j++)
      neap_clear(strip.rows[j], size);
    const NeapPanels from = panels_of(layer, scratch->input_gradient, run);
    layer->scheme->add_input_gradient(&strip, &from);
  }
}

static void backward_block(const Layer *layer, const Scratch *scratch, const Block *block,
                           const Block *next) {
  const NeapConvolutionBackward *pass = layer->backward;
  const int64_t in = layer->input.channels, out = layer->output.channels, shift = next->links[0].shift;
  NeapPrefetch ahead[] = {new_rows(&layer->output, next, shift, pass->seed),
                          new_rows(&layer->output, next, shift, pass->output),
                          new_rows(&layer->input, next, 0, pass->weight_gradient ? pass->input : NULL),
                          new_rows(&layer->input, next, 0, pass->input_gradient)};
  if (pass->weight_gradient) read_inputs(layer, scratch, block, 0);
  for (const Link *link = block->links; link < block->links + block->link_count; link++) {
    read_seeds(layer, scratch, block, link);
    const NeapProduct for_weight = {
        &scratch->input, &scratch->output, &scratch->weight_gradient[link->tap], in, out, block->tiles};
    const NeapProduct for_input = {
        &scratch->output, &scratch->weight[link->tap], &scratch->input_gradient, block->tiles, in, out};
    for (int point = 0; point < layer->points; point++) {
      if (pass->weight_gradient)
        layer->products->add_transposed_product(&for_weight, point, unfinished(ahead, 4));
      if (pass->input_gradient)
        layer->products->multiply(&for_input, point, link > block->links, unfinished(ahead, 4));
    }
  }
}

static void start_worker(const Job *job, const Scratch *scratch) {
  const Layer *layer = &job->layer;
  const NeapConvolutionBackward *pass = layer->backward;
  const NeapWinogradTile *tile = &layer->scheme->tile;
  const int64_t in = layer->input.channels, out = layer->output.channels;
  neap_clear(scratch->zeros, scratch->waste - scratch->zeros);
  if (pass) neap_clear(scratch->bias_sums, neap_whole_lines(out));
  for (int64_t tap = 0; tap < layer->taps; tap++) {
    if (!pass || pass->input_gradient)
      layer->products->read_weight(tile, job->weight + tap * 9 * in * out, pass ? out : in, pass ? in : out,
                                   &scratch->weight[tap]);
    const NeapPanels *sums = &scratch->weight_gradient[tap];
    if (pass && pass->weight_gradient) neap_clear(sums->data, layer->points * sums->point_stride);
  }
}

static void work_on_rows(void *context, int64_t begin, int64_t end, int worker) {
  Job *job = context;
  const Layer *layer = &job->layer;
  const NeapConvolutionBackward *pass = layer->backward;
  const Scratch scratch = scratch_of(job, worker);
  job->first_rows[worker] = begin;
  start_worker(job, &scratch);
  Run cursor = start_of_row(layer, begin);
  cursor.tiles = (end - begin) * layer->tiles_across;
  Block blocks[2];
  fill_block(layer, &blocks[0], &cursor);
  for (int i = 0; blocks[i].tiles > 0; i = !i) {
    fill_block(layer, &blocks[!i], &cursor);
    (pass ? backward_block : forward_block)(layer, &scratch, &blocks[i], &blocks[!i]);
    if (pass && pass->input_gradient) add_input_gradients(layer, &scratch, &blocks[i], begin);
  }
  const int64_t in = layer->input.channels, out = layer->output.channels;
  for (int64_t tap = 0; pass && pass->weight_gradient && tap < layer->taps; tap++) {
    layer->kernels->write_weight_gradient(&layer->scheme->tile, scratch.weight_sums + tap * 9 * in * out, in,
                                          out, &scratch.weight_gradient[tap]);
  }
}

static void join_workers(const Job *job) {
  const Layer *layer = &job->layer;
  const NeapConvolutionBackward *pass = layer->backward;
  const int64_t out = layer->output.channels, weights = neap_weight_count(layer->sizes),
                size = row_size(&layer->input);
  if (pass->weight_gradient) neap_clear(pass->weight_gradient, weights);
  if (pass->bias_gradient) neap_clear(pass->bias_gradient, out);
  for (int worker = 0; worker < neap_threads(); worker++) {
    if (job->first_rows[worker] < 0) continue;
    const Scratch scratch = scratch_of(job, worker);
    if (pass->weight_gradient) neap_add_floats(pass->weight_gradient, scratch.weight_sums, weights);
    if (pass->bias_gradient) neap_add_floats(pass->bias_gradient, scratch.bias_sums, out);
    const Run run = start_of_row(layer, job->first_rows[worker]);
    if (!pass->input_gradient || run.row == 0) continue;
    const NeapStrip strip = strip_of(&layer->input, &run, 0, pass->input_gradient, scratch.waste);
    for (int j = 0; j < overlap(&layer->input); j++) {
      assert(strip.rows[j]);
      neap_add_floats(strip.rows[j], scratch.seam + j * size, size);
    }
  }
}

static bool run_job(Job *job) {
  const Layer *layer = &job->layer;
  for (int worker = 0; worker < neap_threads(); worker++) job->first_rows[worker] = -1;
  job->scratch_per_worker = cut_scratch(layer, (NeapArena){0}).size;
  job->scratch = neap_allocate((size_t)(neap_threads() * job->scratch_per_worker) * sizeof(float));
  if (!job->scratch) return false;
  const int64_t in = layer->input.channels, out = layer->output.channels;
  const int64_t images = layer->sizes->batch * (layer->forward ? layer->output.depth : layer->input.depth);
  // A transform costs about as much as 12 more channels on the other side.
  const int64_t products =
      layer->taps * layer->points * (in * out + 12 * (in + out)) * (layer->forward ? 1 : 2);
  const double row_ns = (double)(layer->tiles_across * products) / (3.0 * layer->kernels->lanes);
  neap_parallel_for(images * layer->tiles_down, row_ns, work_on_rows, job);
  if (layer->backward) join_workers(job);
  neap_free(job->scratch);
  return true;
}

static bool forward(const NeapConvolutionSizes *sizes, const NeapConvolutionForward *pass) {
  return run_job(&(Job){.layer = tile_layer(sizes, pass, NULL), .weight = pass->weight});
}

static bool backward(const NeapConvolutionSizes *sizes, const NeapConvolutionBackward *pass) {
  const int64_t in = sizes->in_channels, out = sizes->out_channels;
  float *swapped = neap_allocate((size_t)neap_weight_count(sizes) * sizeof(float));
  if (!swapped) return false;
  for (int64_t tap = 0; pass->input_gradient && tap < neap_volume(sizes->kernel); tap++)
    NEAP_DISPATCH(neap_winograd_kernels)
        ->transpose(swapped + tap * in * out, pass->weight + tap * in * out, in, out);
  const bool ok = run_job(&(Job){.layer = tile_layer(sizes, NULL, pass), .weight = swapped});
  neap_free(swapped);
  return ok;
}

// The other methods are faster for planes that leave a block nearly empty, and for large weights unless many
// tiles share the cost of transforming them.
static bool accepts(const NeapConvolutionSizes *sizes) {
  enum { SMALL_WEIGHT = 9 * 64 * 64, LARGE_WEIGHT = 9 * 256 * 256, FEW_TILES = 6, MANY_TILES = 512 };
  const int stride = sizes->options.stride;
  if (!scheme_for(sizes)) return false;
  const int side = scheme_for(sizes)->tile.outputs;
  const int64_t tiles = neap_divide_up(sizes->output[1], side) * neap_divide_up(sizes->output[2], side);
  if (sizes->dimensions == 3 && tiles < FEW_TILES) return false;
  const int64_t weights = neap_weight_count(sizes), images = sizes->batch * sizes->output[0];
  return weights <= SMALL_WEIGHT || (weights <= LARGE_WEIGHT && stride == 1 && images * tiles >= MANY_TILES);
}

const NeapConvolutionMethod neap_winograd_convolution = {accepts, forward, backward};
