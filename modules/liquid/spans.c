#include "liquid/spans.h"

#include <math.h>

#include "core/memory.h"

typedef struct {
  const NeapFlow *flow;
  NeapSpanPass *pass;
  const void *context;
  bool is_sum;
} Passing;

static double pass_block(void *context, int64_t begin, int64_t end) {
  const Passing *passing = context;
  double result = 0;
  for (int64_t i = begin; i < end; i++) {
    double figure = passing->pass(passing->flow, &passing->flow->spans[i], passing->context);
    result = passing->is_sum ? result + figure : figure > result || isnan(figure) ? figure : result;
  }
  return result;
}

static double span_ns(const NeapFlow *flow, double cell_ns) {
  return 10 + cell_ns * (double)flow->cell_count / (double)neap_max(flow->span_count, 1);
}

double neap_sum_spans(const NeapFlow *flow, double cell_ns, NeapSpanPass *pass, const void *context) {
  Passing passing = {flow, pass, context, true};
  return neap_parallel_sum(flow->span_count, 4, span_ns(flow, cell_ns), pass_block, &passing);
}

double neap_max_spans(const NeapFlow *flow, double cell_ns, NeapSpanPass *pass, const void *context) {
  Passing passing = {flow, pass, context, false};
  return flow->span_count
             ? neap_parallel_max(flow->span_count, 4, span_ns(flow, cell_ns), pass_block, &passing)
             : 0;
}

// The share of a cell that its particles must fill for there to be any liquid near it.
static const double CROWDED = 0.3;

static const NeapInterval NO_CELLS = {INT32_MAX / 2, -INT32_MAX / 2};

static NeapInterval hull(NeapInterval a, NeapInterval b) {
  return (NeapInterval){(int32_t)neap_min(a.begin, b.begin), (int32_t)neap_max(a.end, b.end)};
}

// The hull of the rows from `low` to `high` along y and z that there are.
static NeapInterval hull_of_rows(const NeapInterval *rows, const int cells[3], const int low[2],
                                 const int high[2]) {
  NeapInterval all = NO_CELLS;
  for (int64_t z = neap_max(low[1], 0); z <= high[1] && z < cells[2]; z++)
    for (int64_t y = neap_max(low[0], 0); y <= high[0] && y < cells[1]; y++)
      all = hull(all, rows[y + z * cells[1]]);
  return all;
}

// From the first to the last cell of a row that has so many particles.
static NeapInterval crowded(const int32_t *starts, int count, int least) {
  if (starts[count] - starts[0] < least) return NO_CELLS;
  NeapInterval range = {0, count};
  while (range.begin < count && starts[range.begin + 1] - starts[range.begin] < least) range.begin++;
  while (range.end > range.begin && starts[range.end] - starts[range.end - 1] < least) range.end--;
  return range.begin < count ? range : NO_CELLS;
}

// Widens each row's cells, and spreads them to the rows around it.
static void dilate(NeapInterval *to, const NeapInterval *from, NeapInterval *scratch, const int cells[3],
                   int by) {
  for (int z = 0, row = 0; z < cells[2]; z++)
    for (int y = 0; y < cells[1]; y++)
      scratch[row++] = hull_of_rows(from, cells, (int[]){y - by, z}, (int[]){y + by, z});
  for (int z = 0, row = 0; z < cells[2]; z++)
    for (int y = 0; y < cells[1]; y++) {
      NeapInterval all = hull_of_rows(scratch, cells, (int[]){y, z - by}, (int[]){y, z + by});
      to[row++] = all.begin >= all.end ? NO_CELLS
                                       : (NeapInterval){(int32_t)neap_max(all.begin - by, 0),
                                                        (int32_t)neap_min(all.end + by, cells[0])};
    }
}

static void find_spans(NeapFlow *flow, NeapInterval *scratch) {
  const int *cells = flow->grid.cells;
  int64_t rows = (int64_t)cells[1] * cells[2];
  int least = (int)fmin(ceil(CROWDED / flow->share), 1e9);
  for (int64_t row = 0; row < rows; row++)
    flow->reach[row] = crowded(flow->list.starts + row * cells[0], cells[0], least);
  dilate(flow->core, flow->reach, scratch, cells, 1);
  dilate(flow->reach, flow->core, scratch, cells, NEAP_FLOW_REACH - 1);
  for (int64_t row = 0; row < rows; row++) {
    NeapInterval reach = flow->reach[row];
    if (reach.begin >= reach.end) continue;
    NeapSpan *span = &flow->spans[flow->span_count++];
    *span = (NeapSpan){.index = {reach.begin, (int)(row % cells[1]), (int)(row / cells[1])},
                       .count = reach.end - reach.begin};
    span->at = neap_index_of(&flow->grid, span->index);
    flow->cell_count += span->count;
  }
}

// Items are the rows with their ghosts. Only what is added to, or read beyond the spans, has to start at
// zero.
static void clear_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapFlow *flow = context;
  const NeapGrid *grid = &flow->grid;
  float *const scalars[] = {flow->amount,       flow->depth,        flow->hold,
                            flow->potential[0], flow->potential[1], flow->smooth};
  for (int64_t row = begin; row < end; row++) {
    int y = (int)(row % (grid->cells[1] + 2)) - 1, z = (int)(row / (grid->cells[1] + 2)) - (grid->dim == 3);
    NeapInterval range = hull_of_rows(flow->reach, grid->cells, (int[]){y - 1, z - 1}, (int[]){y + 1, z + 1});
    if (range.begin >= range.end) continue;
    int64_t at = neap_index_of(grid, (int[]){range.begin - 1, y, z});
    size_t count = (size_t)(range.end - range.begin) + 2, bytes = count * sizeof(float);
    for (size_t i = 0; i < sizeof scalars / sizeof *scalars; i++) memset(scalars[i] + at, 0, bytes);
    for (int axis = 0; axis < grid->dim; axis++) {
      memset(flow->velocity[axis] + at, 0, bytes);
      memset(flow->coupling[axis] + at, 0, bytes);
      memset(flow->pairs[axis] + 2 * at, 0, 2 * bytes);
    }
    memset(flow->marks[0] + at, 0, count);
    memset(flow->marks[1] + at, 0, count);
  }
}

static bool take_arrays(NeapFlow *flow) {
  const NeapGrid *grid = &flow->grid;
  // An odd number of cache lines keeps one cell of the many arrays out of one set of the cache.
  int64_t size = (grid->size / NEAP_ROW_ALIGNMENT | 1) * NEAP_ROW_ALIGNMENT;
  if (!neap_empty(&flow->storage, NEAP_SHAPE(7 + 4 * grid->dim, size))) return false;
  float *next = flow->storage.floats;
  float **scalars[] = {&flow->amount,       &flow->depth,        &flow->hold,
                       &flow->potential[0], &flow->potential[1], &flow->smooth};
  for (size_t i = 0; i < sizeof scalars / sizeof *scalars; i++, next += size)
    *scalars[i] = next + grid->origin;
  for (int axis = 0; axis < grid->dim; axis++, next += 4 * size) {
    flow->velocity[axis] = next + grid->origin;
    flow->coupling[axis] = next + size + grid->origin;
    flow->pairs[axis] = next + 2 * size + 2 * grid->origin;
  }
  flow->inner = (uint8_t *)next + grid->origin;
  flow->marks[0] = flow->inner + size, flow->marks[1] = flow->inner + 2 * size;
  return true;
}

bool neap_lay_out_spans(NeapFlow *flow) {
  const NeapGrid *grid = &flow->grid;
  size_t rows = (size_t)grid->cells[1] * (size_t)grid->cells[2];
  flow->reach = neap_allocate(3 * rows * sizeof *flow->reach);
  flow->spans = neap_allocate(rows * sizeof *flow->spans);
  if (!flow->reach || !flow->spans || !take_arrays(flow)) return false;
  flow->core = flow->reach + rows;
  find_spans(flow, flow->core + rows);
  int64_t padded = (int64_t)(grid->cells[1] + 2) * (grid->dim == 3 ? grid->cells[2] + 2 : 1);
  neap_parallel_for(padded, 20 + 3 * (double)flow->cell_count / (double)padded, clear_rows, (void *)flow);
  return true;
}

static double mirror_span(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  const NeapGrid *grid = &flow->grid;
  float *first = *(float *const *)context + span->at, *end = first + span->count;
  if (span->index[0] == 0) first[-1] = first[0], first--;
  if (span->index[0] + span->count == grid->cells[0]) end[0] = end[-1], end++;
  int64_t beyond[3] = {0};
  for (int axis = 1; axis < grid->dim; axis++)
    beyond[axis] =
        ((span->index[axis] == grid->cells[axis] - 1) - (span->index[axis] == 0)) * grid->stride[axis];
  size_t bytes = (size_t)(end - first) * sizeof *first;
  if (beyond[1]) memcpy(first + beyond[1], first, bytes);
  if (beyond[2]) memcpy(first + beyond[2], first, bytes);
  if (beyond[1] && beyond[2]) memcpy(first + beyond[1] + beyond[2], first, bytes);
  return 0;
}

void neap_flow_mirror(const NeapFlow *flow, float *values) {
  neap_sum_spans(flow, 0, mirror_span, (const void *)&values);
}

typedef struct {
  float *values;
  const uint8_t *known;
  uint8_t *next;
  int axis;
  const float *weights;
} Extension;

enum { KNOWN = 1, FOUND = 3 };

static double extend_span(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  const Extension *extension = context;
  const int64_t *stride = flow->grid.stride;
  int dim = flow->grid.dim, axis = extension->axis, count = span->count;
  int first = axis < 0 || span->index[axis] > 0 ? 0 : axis == 0 ? 1 : count;
  const uint8_t *restrict known = extension->known + span->at;
  uint8_t *restrict next = extension->next + span->at;
  int64_t y = stride[1], z = stride[dim - 1];
  memset(next, 0, (size_t)first);
  for (int64_t x = first; x < count; x++) {
    uint8_t beside = known[x - 1] | known[x + 1] | known[x - y] | known[x + y] | known[x - z] | known[x + z];
    next[x] = known[x] ? KNOWN : beside ? FOUND : 0;
  }
  for (const uint8_t *found = next; (found = memchr(found, FOUND, (size_t)(next + count - found))); found++) {
    int64_t x = found - next;
    float *value = extension->values + span->at + x, sum = 0, total = 0;
    for (int side = 0; side < 2 * dim; side++) {
      int64_t step = side % 2 ? stride[side / 2] : -stride[side / 2];
      float weight = known[x + step] ? extension->weights[side / 2] : 0;
      sum += weight * value[known[x + step] ? step : 0], total += weight;
    }
    *value = sum / total;
  }
  return 0;
}

void neap_flow_extend(const NeapFlow *flow, float *values, int axis, const float weights[3], int layers) {
  for (int layer = 0; layer < layers; layer++)
    neap_sum_spans(flow, 1, extend_span,
                   &(Extension){values, flow->marks[layer % 2], flow->marks[1 - layer % 2], axis, weights});
}
