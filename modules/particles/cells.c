// A counting sort. Particles seldom go further than the next cell in a step, so its passes stay in cache.

#include "particles/cells.h"

#include "core/memory.h"
#include "core/tape.h"
#include "particles/kernels/keys.h"

bool neap_require_column(const char *operation, const char *name, const NeapTensor *column, int64_t count,
                         int width) {
  NeapShape shape = column->shape;
  NEAP_REQUIRE(column->type == NEAP_FLOAT32 && shape.rank == 2 && shape.size[1] == width &&
                   (count < 0 || shape.size[0] == count),
               "%s: the %s must be float32 with %d numbers for each particle, but is %s of shape %s",
               operation, name, width, neap_type_name(column->type), neap_shape_text(shape).text);
  NEAP_REQUIRE(shape.size[0] <= NEAP_MAX_PARTICLES, "%s: there are at most %d particles", operation,
               NEAP_MAX_PARTICLES);
  return true;
}

static bool is_rising(const int32_t *keys, int64_t count) {
  int falls = 0;
  for (int64_t i = 1; i < count; i++) falls |= keys[i] < keys[i - 1];
  return !falls;
}

// Each thread owns a range of cells, and goes through those blocks of particles that have a key in it. The
// order is therefore that of one thread.
enum { BLOCK = 2048 };

typedef struct {
  const int32_t *keys;
  int64_t count;
  int32_t (*spans)[2];                  // the least and the greatest key of each block
  int32_t bounds[NEAP_MAX_THREADS + 1]; // of the ranges
  int32_t *ends, *order;                // with no order, the cells are only counted
} Tally;

static void find_spans(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Tally *tally = context;
  for (int64_t block = begin; block < end; block++) {
    int32_t least = INT32_MAX, most = 0;
    for (int64_t i = block * BLOCK, last = neap_min(i + BLOCK, tally->count); i < last; i++) {
      int32_t key = tally->keys[i];
      least = key < least ? key : least, most = key > most ? key : most;
    }
    tally->spans[block][0] = least, tally->spans[block][1] = most;
  }
}

static void tally_ranges(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Tally *tally = context;
  const int32_t *keys = tally->keys, low = tally->bounds[begin], high = tally->bounds[end];
  int32_t *ends = tally->ends, *order = tally->order;
  for (int64_t block = 0; block * BLOCK < tally->count; block++) {
    if (tally->spans[block][1] < low || tally->spans[block][0] >= high) continue;
    for (int64_t i = block * BLOCK, last = neap_min(i + BLOCK, tally->count); i < last; i++) {
      if (keys[i] < low || keys[i] >= high) continue;
      if (order)
        order[ends[keys[i]]++] = (int32_t)i;
      else
        ends[keys[i] + 1]++;
    }
  }
}

// `ends` has each cell's count one place late, so that the scatter leaves it holding the starts.
static bool count_and_scatter(NeapCellList *list, const int32_t *keys, int64_t cells) {
  bool is_sorted = is_rising(keys, list->count);
  int32_t *ends = list->starts + 1, total = 0;
  memset(list->starts, 0, (size_t)(cells + 2) * sizeof *ends);
  if (is_sorted) {
    for (int64_t i = 0; i < list->count; i++) ends[keys[i]] = (int32_t)i + 1;
    for (int64_t cell = 0; cell < cells; cell++) ends[cell] = total = (int32_t)neap_max(total, ends[cell]);
    return true;
  }
  int64_t blocks = neap_divide_up(list->count, BLOCK), ranges = neap_threads();
  Tally tally = {keys, list->count, neap_allocate((size_t)blocks * sizeof *tally.spans), .ends = ends};
  list->order = neap_allocate((size_t)list->count * sizeof *list->order);
  bool ok = tally.spans && list->order;
  if (ok) {
    for (int64_t i = 1; i <= ranges; i++)
      tally.bounds[i] =
          (int32_t)neap_max(tally.bounds[i - 1], i < ranges ? keys[list->count * i / ranges] : cells);
    double range_ns = 2 * (double)list->count / (double)ranges;
    neap_parallel_for(blocks, 0.5 * BLOCK, find_spans, &tally);
    neap_parallel_for(ranges, range_ns, tally_ranges, &tally);
    for (int64_t cell = 0; cell < cells; cell++) ends[cell] = total += ends[cell];
    tally.order = list->order;
    neap_parallel_for(ranges, range_ns, tally_ranges, &tally);
  }
  neap_free(tally.spans);
  return ok;
}

bool neap_cell_list_of(NeapCellList *list, NeapBins bins, const float *position, int64_t count, int width) {
  if (bins.dim == 2) bins.cells[2] = 1;
  double cells = (double)bins.cells[0] * bins.cells[1] * bins.cells[2];
  NEAP_REQUIRE((bins.dim == 2 || bins.dim == 3) && bins.side > 1e-30 && bins.cells[0] > 0 &&
                   bins.cells[1] > 0 && bins.cells[2] > 0 && cells < INT32_MAX &&
                   neap_max(bins.cells[0], neap_max(bins.cells[1], bins.cells[2])) <= 1 << 24,
               "particles: cannot be sorted into %g cells of %g m", cells, bins.side);
  *list = (NeapCellList){.bins = bins, .count = count};
  list->starts = neap_allocate(((size_t)cells + 2) * sizeof *list->starts);
  int32_t *keys = neap_allocate((size_t)list->count * sizeof *keys);
  bool ok = list->starts && keys &&
            (neap_parallel_sum(list->count, 4096, 2, NEAP_DISPATCH(neap_key_kernels)->find,
                               &(NeapKeying){bins, position, width, keys}) == 0 ||
             NEAP_FAIL("particles: a position is NaN or infinite")) &&
            count_and_scatter(list, keys, (int64_t)cells);
  neap_free(keys);
  return ok;
}

bool neap_cell_list_init(NeapCellList *list, NeapBins bins, const NeapTensor *position) {
  return neap_require_column("particles", "position", position, -1, bins.dim) &&
         neap_cell_list_of(list, bins, position->floats, position->shape.size[0], bins.dim);
}

void neap_cell_list_release(NeapCellList *list) {
  neap_free(list->starts);
  neap_free(list->order);
  *list = (NeapCellList){0};
}

typedef struct {
  char *to;
  const char *from;
  const int32_t *order;
  size_t bytes; // in a row
} Sorting;

NEAP_INLINE void copy_rows(const Sorting sorting, int64_t begin, int64_t end, size_t bytes) {
  for (int64_t i = begin; i < end; i++)
    memcpy(sorting.to + (size_t)i * bytes, sorting.from + (size_t)sorting.order[i] * bytes, bytes);
}

static void sort_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Sorting *sorting = context;
  switch (sorting->bytes) {
  case 4: copy_rows(*sorting, begin, end, 4); break;
  case 8: copy_rows(*sorting, begin, end, 8); break;
  case 12: copy_rows(*sorting, begin, end, 12); break;
  case 16: copy_rows(*sorting, begin, end, 16); break;
  default: copy_rows(*sorting, begin, end, sorting->bytes);
  }
}

void neap_sort_rows(void *to, const void *from, size_t row_bytes, const NeapCellList *list) {
  neap_parallel_for(list->count, 1.5, sort_rows, &(Sorting){to, from, list->order, row_bytes});
}

bool neap_sort_column(NeapTensor *out, const NeapTensor *column, const NeapCellList *list) {
  NEAP_REQUIRE(column->shape.rank >= 1 && column->shape.size[0] == list->count,
               "particles: there are %lld positions, but another column has shape %s", (long long)list->count,
               neap_shape_text(column->shape).text);
  if (!list->order) {
    *out = neap_share(column);
    return true;
  }
  if (!neap_empty_as(out, column->type, column->shape)) return false;
  neap_sort_rows(out->data, column->data, neap_bytes(column) / (size_t)list->count, list);
  return out->type != NEAP_FLOAT32 || NEAP_RECORD("sort", NULL, NEAP_INPUTS(column), NEAP_OUTPUTS(out));
}

int neap_near_ranges(NeapInterval ranges[9], const NeapCellList *list, const float *point) {
  const NeapBins *bins = &list->bins;
  int low[3] = {0}, high[3] = {0}, count = 0;
  for (int axis = 0; axis < bins->dim; axis++) {
    int cell = neap_cell_along(point[axis] * (float)(1 / bins->side), bins->cells[axis]);
    low[axis] = (int)neap_max(cell - 1, 0), high[axis] = (int)neap_min(cell + 1, bins->cells[axis] - 1);
  }
  for (int z = low[2]; z <= high[2]; z++)
    for (int y = low[1]; y <= high[1]; y++) {
      const int32_t *row = list->starts + neap_cell_number(bins, 0, y, z);
      ranges[count] = (NeapInterval){row[low[0]], row[high[0] + 1]};
      count += ranges[count].begin < ranges[count].end;
    }
  return count;
}
