// A swarm on the processor.
#include <math.h>
#include <stdatomic.h>

#include "core/memory.h"
#include "particles/kernels/neighbours.h"
#include "particles/swarm_private.h"

enum { CHUNK = 256, MAX_BLOCKS = 256 };

static void *allocate(const NeapSwarm *swarm, size_t bytes) {
  (void)swarm;
  return neap_allocate(bytes);
}

static bool write_bytes(void *block, size_t offset, const void *from, size_t bytes) {
  if (from)
    memcpy((char *)block + offset, from, bytes);
  else
    memset((char *)block + offset, 0, bytes);
  return true;
}

static void *fetch(void *block, size_t bytes) {
  (void)bytes;
  neap_retain(block);
  return block;
}

static bool share(NeapSwarm *swarm, int slot, const void *table, size_t bytes) {
  (void)bytes;
  swarm->tables[slot] = table;
  return true;
}

// Particles differ in cost, so a worker that has finished its own share of the chunks goes on to the others'.
typedef struct {
  void (*body)(void *context, int begin, int end);
  void *context;
  int count, shares;
  struct {
    _Alignas(64) atomic_int next;
    int end;
  } share[NEAP_MAX_THREADS];
} Chunks;

static void take_chunks(void *context, int64_t begin, int64_t end, int worker) {
  (void)end, (void)worker;
  Chunks *chunks = context;
  for (int turn = 0; turn < chunks->shares; turn++) {
    int share = (int)(begin + turn) % chunks->shares;
    for (int at; (at = atomic_fetch_add(&chunks->share[share].next, 1)) < chunks->share[share].end;)
      chunks->body(chunks->context, at * CHUNK, (int)neap_min((at + 1) * CHUNK, chunks->count));
  }
}

static void for_chunks(int count, double item_ns, void (*body)(void *, int, int), void *context) {
  Chunks chunks;
  int64_t total = neap_divide_up(count, CHUNK);
  chunks.body = body, chunks.context = context, chunks.count = count, chunks.shares = neap_threads();
  for (int share = 0; share < chunks.shares; share++) {
    atomic_init(&chunks.share[share].next, (int)(total * share / chunks.shares));
    chunks.share[share].end = (int)(total * (share + 1) / chunks.shares);
  }
  neap_parallel_for(chunks.shares, item_ns * count / chunks.shares, take_chunks, &chunks);
}

static bool sort(NeapSwarm *swarm) {
  neap_cell_list_release(&swarm->cells);
  if (!neap_cell_list_of(&swarm->cells, swarm->bins, swarm->slots[0].block, swarm->count, 4)) return false;
  for (int slot = 0; swarm->cells.order && slot < ALL_SLOTS; slot++) {
    NeapSwarmSlot column = neap_swarm_slot(swarm, slot);
    if (!column.is_carried) continue;
    int spare = column.width == 4 ? SPARE_QUADS : SPARE_REALS;
    neap_sort_rows(swarm->slots[spare].block, swarm->slots[slot].block, (size_t)column.width * sizeof(float),
                   &swarm->cells);
    neap_swarm_swap(swarm, slot, spare);
  }
  return true;
}

static bool list(NeapSwarm *swarm, int *longest) {
  size_t stride = (size_t)swarm->rows + NEAP_DEVICE_BUNDLE;
  if (!neap_swarm_reserve(swarm, &swarm->work[0], 3 * stride * sizeof(float))) return false;
  float *axes = swarm->work[0].block;
  NeapListing listing = {.cells = &swarm->cells,
                         .quads = swarm->slots[0].block,
                         .axes = {axes, axes + stride, axes + 2 * stride},
                         .links = swarm->links.block,
                         .lengths = swarm->lengths.block,
                         .capacity = swarm->capacity,
                         .padding = 4 * swarm->rows};
  const NeapNeighbourKernels *kernels = NEAP_DISPATCH(neap_neighbour_kernels);
  for_chunks(swarm->count, 1, kernels->split, &listing);
  for_chunks(swarm->count, 60, kernels->list, &listing);
  *longest = atomic_load(&listing.longest);
  return true;
}

typedef struct {
  const NeapPass *pass;
  NeapSwarmView view;
  const void *constants;
} Running;

static void run_rows(void *context, int begin, int end) {
  const Running *running = context;
  running->pass->run(&running->view, running->constants, begin, end);
}

static bool run(NeapSwarm *swarm, int count, const NeapPass *pass, const void *constants, size_t bytes) {
  (void)bytes;
  Running running = {
      pass, {{0}, swarm->links.block, swarm->lengths.block, swarm->pairs.block, swarm->capacity}, constants};
  for (int slot = 0; slot < NEAP_SWARM_SLOTS; slot++)
    running.view.slots[slot] = swarm->tables[slot] ? (float *)swarm->tables[slot] : swarm->slots[slot].block;
  for_chunks(count, pass->nanoseconds, run_rows, &running);
  return true;
}

typedef struct {
  const float *column;
  int64_t floats, block;
  NeapTotals *blocks;
} Totalling;

// Sixteen running totals, whatever the instruction set, and each over a few hundred floats at a time.
static void total_blocks(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Totalling *totalling = context;
  for (int64_t block = begin; block < end; block++) {
    NeapTotals totals = {{0}, {-INFINITY, -INFINITY, -INFINITY, -INFINITY}};
    int64_t last = neap_min((block + 1) * totalling->block, totalling->floats);
    for (int64_t first = block * totalling->block; first < last; first += 4096) {
      const float *values = totalling->column + first;
      int count = (int)neap_min(last - first, 4096), at = 0;
      float sums[16] = {0}, most[16];
      for (int i = 0; i < 16; i++) most[i] = -INFINITY;
      for (; at + 16 <= count; at += 16)
#pragma omp simd
        for (int i = 0; i < 16; i++) sums[i] += values[at + i], most[i] = neap_maxf(values[at + i], most[i]);
      for (int i = 0; at + i < count; i++)
        sums[i] += values[at + i], most[i] = neap_maxf(values[at + i], most[i]);
      for (int i = 0; i < 16; i++)
        totals.sum[i % 4] += sums[i], totals.most[i % 4] = fmax(totals.most[i % 4], most[i]);
    }
    totalling->blocks[block] = totals;
  }
}

static bool total(NeapTotals *totals, NeapSwarm *swarm, int slot) {
  NeapTotals blocks[MAX_BLOCKS];
  int width = neap_swarm_slot(swarm, slot).width;
  int64_t floats = (int64_t)swarm->count * width, block = neap_divide_up(floats, 4096L * MAX_BLOCKS) * 4096;
  int64_t count = neap_divide_up(floats, block);
  neap_parallel_for(count, 0.3 * (double)block, total_blocks,
                    &(Totalling){swarm->slots[slot].block, floats, block, blocks});
  for (int part = 0; part < width; part++) totals->most[part] = -INFINITY;
  for (int64_t i = 0; i < count; i++)
    for (int part = 0; part < 4; part++) {
      totals->sum[part % width] += blocks[i].sum[part];
      totals->most[part % width] = fmax(totals->most[part % width], blocks[i].most[part]);
    }
  return true;
}

static bool total_groups(double *sums, NeapSwarm *swarm, int slot, int groups) {
  const float *quad = swarm->slots[slot].block;
  for (int row = 0; row < swarm->count; row++, quad += 4)
    for (int part = 0; quad[3] >= 1 && quad[3] <= (float)groups && part < 3; part++)
      sums[3 * ((int)quad[3] - 1) + part] += quad[part];
  return true;
}

const NeapSwarmHome neap_host_home = {allocate, neap_free, write_bytes, fetch, share,
                                      sort,     list,      run,         total, total_groups};
