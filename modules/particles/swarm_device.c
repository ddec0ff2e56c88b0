// A swarm on an OpenCL device. The kernels are in swarm.cl.
#include "core/memory.h"
#include "particles/swarm_private.h"

NEAP_EMBED(neap_lanes_source, "particles/lanes.h");
NEAP_EMBED(neap_view_source, "particles/view.h");
NEAP_EMBED(neap_pass_source, "particles/pass.h");
NEAP_EMBED(neap_obstacle_source, "particles/obstacle.h");
NEAP_EMBED(neap_touch_source, "particles/touch.h");
NEAP_EMBED(neap_swarm_source, "particles/swarm.cl");

enum { GROUP = 64, SCAN_RUN = 32, MAX_SPREAD = 512 };

// The swarm's `work`. Totals borrow two that only a sort needs.
enum { STARTS, TICKETS, MEMBERS, ORDER, FLAGS, PARTS = TICKETS, RESULTS = MEMBERS };

typedef struct {
  int32_t cells[3];
  float per_side, reach;
} Cells;

#define STORE(store) NEAP_GPU_BUFFER((NeapGpuBuffer *)(store).block)
#define INTEGER(value) NEAP_GPU_VALUE((int32_t){value})
#define LAUNCH(swarm, kernel, items, ...)                                                                    \
  neap_gpu_run((swarm)->program, kernel, items, GROUP, (NeapGpuArgument[]){__VA_ARGS__},                     \
               (int)(sizeof((NeapGpuArgument[]){__VA_ARGS__}) / sizeof(NeapGpuArgument)))

static void *allocate(const NeapSwarm *swarm, size_t bytes) {
  return neap_gpu_allocate(swarm->gpu, bytes);
}

static void free_buffer(void *block) {
  neap_gpu_free(block);
}

static bool write_bytes(void *block, size_t offset, const void *from, size_t bytes) {
  return bytes == 0 || (from ? neap_gpu_write(block, offset, from, bytes) : neap_gpu_clear(block, bytes));
}

static void *fetch(void *block, size_t bytes) {
  void *copy = neap_allocate(bytes);
  if (!copy || neap_gpu_read(block, 0, copy, bytes)) return copy;
  neap_free(copy);
  return NULL;
}

static bool share(NeapSwarm *swarm, int slot, const void *table, size_t bytes) {
  return neap_swarm_reserve(swarm, &swarm->slots[slot], bytes) &&
         write_bytes(swarm->slots[slot].block, 0, table, bytes);
}

static Cells cells_of(const NeapBins *bins) {
  float radius = (float)bins->side;
  return (Cells){{bins->cells[0], bins->cells[1], bins->cells[2]}, (float)(1 / bins->side), radius * radius};
}

static bool scan(NeapSwarm *swarm, int first, int count) {
  int runs = (int)neap_divide_up(count, SCAN_RUN);
  NeapGpuArgument arguments[] = {STORE(swarm->work[STARTS]), INTEGER(first), INTEGER(count),
                                 INTEGER(SCAN_RUN)};
  return (runs == 1 || (neap_gpu_run(swarm->program, "swarm_sum_runs", runs, GROUP, arguments, 4) &&
                        scan(swarm, first + count, runs))) &&
         neap_gpu_run(swarm->program, "swarm_scan_runs", runs, GROUP, arguments, 4);
}

static bool sort(NeapSwarm *swarm) {
  NeapStore *work = swarm->work;
  Cells grid = cells_of(&swarm->bins);
  int count = swarm->count, starts = grid.cells[0] * grid.cells[1] * grid.cells[2] + 1;
  size_t bytes = (size_t)count * sizeof(int32_t), start_bytes = (size_t)starts * sizeof(int32_t);
  bool ok = neap_swarm_reserve(swarm, &work[STARTS], start_bytes + start_bytes / (SCAN_RUN - 1) + 64) &&
            neap_swarm_reserve(swarm, &work[TICKETS], 2 * bytes) &&
            neap_swarm_reserve(swarm, &work[MEMBERS], bytes) &&
            neap_swarm_reserve(swarm, &work[ORDER], bytes) &&
            neap_swarm_reserve(swarm, &work[FLAGS], 2 * sizeof(int32_t)) &&
            neap_gpu_clear(work[STARTS].block, start_bytes) &&
            neap_gpu_clear(work[FLAGS].block, 2 * sizeof(int32_t)) &&
            LAUNCH(swarm, "swarm_count", count, STORE(swarm->slots[0]), STORE(work[TICKETS]),
                   STORE(work[STARTS]), STORE(work[FLAGS]), NEAP_GPU_VALUE(grid), INTEGER(count)) &&
            scan(swarm, 0, starts) &&
            LAUNCH(swarm, "swarm_scatter", count, STORE(work[TICKETS]), STORE(work[STARTS]),
                   STORE(work[MEMBERS]), INTEGER(count)) &&
            LAUNCH(swarm, "swarm_rank", count, STORE(work[TICKETS]), STORE(work[STARTS]),
                   STORE(work[MEMBERS]), STORE(work[ORDER]), INTEGER(count));
  for (int slot = 0; ok && slot < ALL_SLOTS; slot++) {
    NeapSwarmSlot column = neap_swarm_slot(swarm, slot);
    if (!column.is_carried) continue;
    int spare = column.width == 4 ? SPARE_QUADS : SPARE_REALS;
    ok = LAUNCH(swarm, column.width == 4 ? "swarm_sort_quads" : "swarm_sort_reals", count,
                STORE(swarm->slots[spare]), STORE(swarm->slots[slot]), STORE(work[ORDER]), INTEGER(count));
    neap_swarm_swap(swarm, slot, spare);
  }
  return ok;
}

static bool list(NeapSwarm *swarm, int *longest) {
  Cells grid = cells_of(&swarm->bins);
  int32_t flags[2];
  if (!LAUNCH(swarm, "swarm_list", swarm->count, STORE(swarm->slots[0]), STORE(swarm->work[STARTS]),
              STORE(swarm->links), STORE(swarm->lengths), STORE(swarm->work[FLAGS]), NEAP_GPU_VALUE(grid),
              INTEGER(swarm->capacity), INTEGER(NEAP_MAX_NEIGHBOURS), INTEGER(swarm->count)) ||
      !neap_gpu_read(swarm->work[FLAGS].block, 0, flags, sizeof flags))
    return false;
  *longest = flags[0];
  return !flags[1] || NEAP_FAIL("particles: a position is NaN or infinite");
}

static bool run(NeapSwarm *swarm, int items, const NeapPass *pass, const void *constants, size_t bytes) {
  NeapGpuArgument arguments[NEAP_SWARM_SLOTS + 6];
  int count = 0;
  for (; count < NEAP_SWARM_SLOTS; count++) arguments[count] = STORE(swarm->slots[count]);
  arguments[count++] = STORE(swarm->links);
  arguments[count++] = STORE(swarm->lengths);
  arguments[count++] = STORE(swarm->pairs);
  arguments[count++] = NEAP_GPU_VALUE(swarm->capacity);
  arguments[count++] = NEAP_GPU_VALUE(items);
  arguments[count++] = (NeapGpuArgument){constants, bytes};
  return neap_gpu_run(swarm->program, pass->name, items, GROUP, arguments, count);
}

typedef struct {
  float sum[4], most[4];
} Result;

// Leaves a Result for each group, or one for the whole column, in work[RESULTS].
static bool reduce(NeapSwarm *swarm, int slot, int groups) {
  NeapStore *work = swarm->work;
  int spread = (int)neap_min(neap_divide_up(swarm->count, 8L * GROUP), MAX_SPREAD),
      sets = groups ? groups : 1;
  return neap_swarm_reserve(swarm, &work[PARTS], (size_t)spread * (size_t)sets * sizeof(Result)) &&
         neap_swarm_reserve(swarm, &work[RESULTS], (size_t)sets * sizeof(Result)) &&
         LAUNCH(swarm, "swarm_total", (int64_t)sets * spread * GROUP, STORE(swarm->slots[slot]),
                STORE(work[PARTS]), INTEGER(neap_swarm_slot(swarm, slot).width), INTEGER(swarm->count),
                INTEGER(spread), INTEGER(groups > 0)) &&
         LAUNCH(swarm, "swarm_finish_total", (int64_t)sets * GROUP, STORE(work[PARTS]), STORE(work[RESULTS]),
                INTEGER(spread));
}

static bool total(NeapTotals *totals, NeapSwarm *swarm, int slot) {
  Result result;
  if (!reduce(swarm, slot, 0) || !neap_gpu_read(swarm->work[RESULTS].block, 0, &result, sizeof result))
    return false;
  for (int part = 0; part < 4; part++)
    totals->sum[part] = result.sum[part], totals->most[part] = result.most[part];
  return true;
}

static bool total_groups(double *sums, NeapSwarm *swarm, int slot, int groups) {
  Result *results = reduce(swarm, slot, groups)
                        ? fetch(swarm->work[RESULTS].block, (size_t)groups * sizeof *results)
                        : NULL;
  for (int i = 0; results && i < 3 * groups; i++) sums[i] = results[i / 3].sum[i % 3];
  neap_free(results);
  return results != NULL;
}

const NeapSwarmHome neap_device_home = {allocate, free_buffer, write_bytes, fetch, share,
                                        sort,     list,        run,         total, total_groups};
