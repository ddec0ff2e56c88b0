// Connected components by union-find, over runs rather than cells: the cost follows the rows and the cuts.
// Run 0 stands for the ground, to which an anchor or a zero end joins a run.

#include "grid/regions.h"

#include "core/memory.h"
#include "core/simd.h"
#include "grid/solver_kernels.h"

enum { GROUND = 0 };

// Until the regions are numbered, `region` is a run's parent, which is never a later run.
static int32_t root_of(NeapRun *runs, int32_t run) {
  while (runs[run].region != run) run = runs[run].region = runs[runs[run].region].region;
  return run;
}

static void join(NeapRun *runs, int32_t a, int32_t b) {
  a = root_of(runs, a);
  b = root_of(runs, b);
  runs[neap_max(a, b)].region = (int32_t)neap_min(a, b);
}

static bool any_face_open(const NeapLevel *level, int64_t row, int axis, int end, int begin, int stop) {
  const int32_t *chunks = level->chunks + row * level->row_chunks;
  for (int x = begin; x < stop; x++)
    if (level->blocks[chunks[x / NEAP_CHUNK]].faces[axis][end][x % NEAP_CHUNK] > 0) return true;
  return false;
}

static int32_t add_run(NeapRun *runs, int32_t count, int begin, int end, bool anchored) {
  if (begin == end) return count;
  runs[count] = (NeapRun){begin, end, anchored ? GROUND : count};
  return count + 1;
}

static void split_rows(NeapRegions *regions, const NeapLevel *level, const NeapPoissonProblem *problem) {
  int32_t count = add_run(regions->runs, 0, 0, 1, true);
  int64_t next = 0, rows = neap_level_rows(level), length = problem->count[0];
  for (int64_t row = 0; row < rows; row++) {
    regions->first_runs[row] = count;
    int begin = 0;
    bool anchored = false;
    for (; next < problem->cut_count && problem->cuts[next].index < (row + 1) * length; next++) {
      const NeapCut *cut = &problem->cuts[next];
      int x = (int)(cut->index - row * length);
      if (cut->fixed || cut->open[0][0] == 0) {
        count = add_run(regions->runs, count, begin, x, anchored);
        begin = x + cut->fixed;
        anchored = false;
      }
      anchored |= !cut->fixed && cut->anchor > 0;
    }
    count = add_run(regions->runs, count, begin, (int)length, anchored);
  }
  regions->first_runs[rows] = count;
}

static void join_row_ends(const NeapRegions *regions, const NeapLevel *level, int64_t row) {
  int32_t first = regions->first_runs[row], last = regions->first_runs[row + 1] - 1;
  int length = level->grid.cells[0];
  if (last < first) return;
  if (any_face_open(level, row, 0, 0, 0, 1)) join(regions->runs, first, level->wraps[0] ? last : GROUND);
  if (!level->wraps[0] && any_face_open(level, row, 0, 1, length - 1, length))
    join(regions->runs, last, GROUND);
}

static void ground_row(const NeapRegions *regions, const NeapLevel *level, int64_t row, int axis, int end) {
  for (int32_t run = regions->first_runs[row]; run < regions->first_runs[row + 1]; run++)
    if (any_face_open(level, row, axis, end, regions->runs[run].begin, regions->runs[run].end))
      join(regions->runs, run, GROUND);
}

// Through the low faces of `row`.
static void join_rows(const NeapRegions *regions, const NeapLevel *level, int64_t row, int64_t below,
                      int axis) {
  NeapRun *runs = regions->runs;
  int32_t a = regions->first_runs[row], b = regions->first_runs[below];
  while (a < regions->first_runs[row + 1] && b < regions->first_runs[below + 1]) {
    if (runs[a].region != runs[b].region &&
        any_face_open(level, row, axis, 0, (int)neap_max(runs[a].begin, runs[b].begin),
                      (int)neap_min(runs[a].end, runs[b].end)))
      join(runs, a, b);
    if (runs[a].end < runs[b].end)
      a++;
    else
      b++;
  }
}

static void join_runs(const NeapRegions *regions, const NeapLevel *level, const NeapPoissonProblem *problem) {
  const int *count = problem->count;
  for (int64_t z = 0, row = 0; z < count[2]; z++) {
    for (int64_t y = 0; y < count[1]; y++, row++) {
      for (int axis = 1; axis < problem->dim; axis++) {
        int64_t index = axis == 1 ? y : z, step = axis == 1 ? 1 : count[1], last = count[axis] - 1;
        if (index > 0 || level->wraps[axis])
          join_rows(regions, level, row, index > 0 ? row - step : row + last * step, axis);
        for (int end = 0; end < 2 && !level->wraps[axis]; end++)
          if (index == end * last && problem->ends[axis][end] != NEAP_NO_FLUX)
            ground_row(regions, level, row, axis, end);
      }
      join_row_ends(regions, level, row);
    }
  }
}

bool neap_regions_init(NeapRegions *regions, const NeapLevel *level, const NeapPoissonProblem *problem) {
  *regions = (NeapRegions){0};
  int64_t rows = neap_level_rows(level);
  regions->first_runs = neap_allocate((size_t)(rows + 1) * sizeof *regions->first_runs);
  regions->runs = neap_allocate((size_t)(1 + rows + problem->cut_count) * sizeof *regions->runs);
  if (!regions->first_runs || !regions->runs) return false;
  split_rows(regions, level, problem);
  join_runs(regions, level, problem);

  NeapRun *runs = regions->runs;
  int32_t run_count = regions->first_runs[rows];
  runs[GROUND].region = -1;
  for (int32_t run = 1; run < run_count; run++)
    runs[run].region = runs[run].region == run ? regions->count++ : runs[runs[run].region].region;
  if (regions->count == 0) {
    neap_regions_release(regions);
    return true;
  }
  regions->sizes = neap_allocate((2 * (size_t)regions->count + (size_t)run_count) * sizeof(double));
  if (!regions->sizes) return false;
  regions->means = regions->sizes + regions->count;
  regions->sums = regions->means + regions->count;
  memset(regions->sizes, 0, (size_t)regions->count * sizeof(double));
  for (int32_t run = 1; run < run_count; run++)
    if (runs[run].region >= 0) regions->sizes[runs[run].region] += runs[run].end - runs[run].begin;
  return true;
}

void neap_regions_release(NeapRegions *regions) {
  neap_free(regions->first_runs);
  neap_free(regions->runs);
  neap_free(regions->sizes);
  *regions = (NeapRegions){0};
}

int neap_regions_find(const NeapRegions *regions, const NeapLevel *level, const int cell[3]) {
  int z = level->grid.dim == 3 ? cell[2] : 0;
  const int *count = level->grid.cells;
  if (regions->count == 0 || cell[1] < 0 || cell[1] >= count[1] || z < 0 || z >= count[2]) return -1;
  const int32_t *first = regions->first_runs + (int64_t)z * count[1] + cell[1];
  for (const NeapRun *run = regions->runs + first[0]; run < regions->runs + first[1]; run++)
    if (cell[0] >= run->begin && cell[0] < run->end) return run->region;
  return -1;
}

void neap_regions_average(const NeapRegions *regions, const NeapLevel *level, float *values) {
  if (regions->count == 0) return;
  neap_parallel_for(neap_level_layers(level), neap_layer_ns(level),
                    NEAP_DISPATCH(neap_relaxation_kernels)->sum_runs,
                    &(NeapCentering){level, regions, values});
  memset(regions->means, 0, (size_t)regions->count * sizeof(double));
  for (int32_t run = 1; run < regions->first_runs[neap_level_rows(level)]; run++)
    if (regions->runs[run].region >= 0) regions->means[regions->runs[run].region] += regions->sums[run];
  for (int region = 0; region < regions->count; region++) regions->means[region] /= regions->sizes[region];
}

void neap_regions_subtract(const NeapRegions *regions, const NeapLevel *level, float *values) {
  if (regions->count == 0) return;
  neap_parallel_for(neap_level_layers(level), neap_layer_ns(level),
                    NEAP_DISPATCH(neap_relaxation_kernels)->center_runs,
                    &(NeapCentering){level, regions, values});
}
