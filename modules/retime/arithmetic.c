#include "retime/arithmetic.h"

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "core/threads.h"
#include "retime/advect.h"
#include "retime/region.h"

enum { N = NEAP_LEAF_VOXELS, ALL_CHANNELS = NEAP_MAX_CHANNELS * N };

// A function of the voxels of one or two volumes. It is applied to their backgrounds too.
typedef struct Pointwise {
  void (*apply)(float *restrict out, const float *a, const float *b, const struct Pointwise *job);
  NeapVolume *out;
  NeapSampler a, b;
  float p, q;
  int first;
  const float *background; // of `a`
} Pointwise;

static void apply_to_leaf(void *context, int64_t leaf) {
  const Pointwise *job = context;
  float scratch[2][ALL_CHANNELS];
  job->apply(neap_leaf_values(job->out, leaf, 0), neap_sample_leaf(&job->a, leaf, scratch[0]),
             job->b.source ? neap_sample_leaf(&job->b, leaf, scratch[1]) : NULL, job);
}

static bool run(Pointwise job, const NeapVolume *where, int channels, const NeapVolume *a,
                const NeapVolume *b) {
  if (!neap_volume_like(job.out, where, channels, NULL)) return false;
  float backgrounds[3][ALL_CHANNELS];
  job.a = neap_sampler(a, job.out);
  job.background = a->background;
  neap_fill_background(backgrounds[0], a);
  if (b) {
    job.b = neap_sampler(b, job.out);
    neap_fill_background(backgrounds[1], b);
  }
  job.apply(backgrounds[2], backgrounds[0], b ? backgrounds[1] : NULL, &job);
  for (int c = 0; c < channels; c++) job.out->background[c] = backgrounds[2][c * N];
  return neap_each_leaf(job.out, 200.0 * channels, apply_to_leaf, &job);
}

static void combine(float *restrict out, const float *a, const float *b, const Pointwise *job) {
  float p = job->p, q = job->q;
  for (int i = 0; i < job->out->channels * N; i++) out[i] = b ? p * a[i] + q * b[i] : p * a[i];
}

bool neap_volume_combine(NeapVolume *out, const NeapVolume *a, double p, const NeapVolume *b, double q) {
  Pointwise job = {.apply = combine, .out = out, .p = (float)p, .q = (float)q};
  if (b && !neap_require_channels("combine", b, a->channels)) return false;
  NEAP_REQUIRE(!b || neap_same_placement(&a->placement, &b->placement),
               "combine: the volumes are placed differently");
  if (!b || a->masks == b->masks) return run(job, a, a->channels, a, b);
  NeapVolume both = {.placement = a->placement};
  bool ok =
      neap_region_include(&both, a) && neap_region_include(&both, b) && run(job, &both, a->channels, a, b);
  neap_volume_release(&both);
  return ok;
}

static void stack(float *restrict out, const float *a, const float *b, const Pointwise *job) {
  memcpy(out, a, (size_t)job->first * N * sizeof(float));
  memcpy(out + job->first * N, b, (size_t)(job->out->channels - job->first) * N * sizeof(float));
}

bool neap_volume_stack(NeapVolume *out, const NeapVolume *a, const NeapVolume *b) {
  return run((Pointwise){.apply = stack, .out = out, .first = a->channels}, a, a->channels + b->channels, a,
             b);
}

static void pick(float *restrict out, const float *a, const float *b, const Pointwise *job) {
  (void)b;
  memcpy(out, a + job->first * N, (size_t)job->out->channels * N * sizeof(float));
}

bool neap_volume_channels(NeapVolume *out, const NeapVolume *volume, int first, int count) {
  NEAP_REQUIRE(first >= 0 && count >= 0 && count <= volume->channels - first,
               "the volume has no such channel among its %d", volume->channels);
  return run((Pointwise){.apply = pick, .out = out, .first = first}, volume, count, volume, NULL);
}

static void clamp(float *restrict out, const float *a, const float *b, const Pointwise *job) {
  (void)b;
  float low = job->p, high = job->q;
  for (int i = 0; i < job->out->channels * N; i++) out[i] = neap_minf(neap_maxf(a[i], low), high);
}

bool neap_volume_clamp(NeapVolume *out, const NeapVolume *volume, double low, double high) {
  return run((Pointwise){.apply = clamp, .out = out, .p = (float)low, .q = (float)high}, volume,
             volume->channels, volume, NULL);
}

static void compress(float *restrict out, const float *a, const float *b, const Pointwise *job) {
  (void)b;
  for (int c = 0; c < job->out->channels; c++) {
    float knee = job->p, background = job->background[c];
    for (int i = c * N; i < (c + 1) * N; i++)
      out[i] = (a[i] - background) / (fabsf(a[i] - background) + knee);
  }
}

bool neap_volume_compress(NeapVolume *out, const NeapVolume *volume, double knee) {
  return run((Pointwise){.apply = compress, .out = out, .p = neap_maxf((float)knee, 1e-30F)}, volume,
             volume->channels, volume, NULL);
}

typedef struct {
  const NeapVolume *volume;
  NeapVolumeSummary *leaves;
} Summaries;

static void summarise_leaf(void *context, int64_t leaf) {
  const Summaries *job = context;
  const NeapVolume *volume = job->volume;
  NeapVolumeSummary summary = {
      neap_count_active(volume, leaf), neap_leaf_box(volume, leaf), 0, 0, INFINITY, -INFINITY};
  for (int c = 0; c < volume->channels; c++) {
    const float *values = neap_leaf_values(volume, leaf, c), background = volume->background[c];
    enum { LANES = 16 };
    float sums[LANES] = {0}, lows[LANES], highs[LANES];
    double squares[LANES] = {0};
    memcpy(lows, values, sizeof lows);
    memcpy(highs, values, sizeof highs);
    for (int row = 0; row < N; row += LANES)
#pragma omp simd
      for (int i = 0; i < LANES; i++) {
        float value = values[row + i], difference = value - background;
        sums[i] += difference, squares[i] += (double)difference * difference;
        lows[i] = neap_minf(value, lows[i]), highs[i] = neap_maxf(value, highs[i]);
      }
    for (int i = 0; i < LANES; i++) {
      summary.sum += sums[i], summary.squares += squares[i];
      summary.low = neap_minf(lows[i], summary.low), summary.high = neap_maxf(highs[i], summary.high);
    }
  }
  job->leaves[leaf] = summary;
}

bool neap_volume_summarise(NeapVolumeSummary *summary, const NeapVolume *volume) {
  Summaries job = {volume, neap_allocate((size_t)volume->count * sizeof *summary)};
  bool ok = job.leaves && neap_each_leaf(volume, 200.0 * volume->channels, summarise_leaf, &job);
  *summary = (NeapVolumeSummary){
      .box = {{1, 1, 1}, {0, 0, 0}}, .low = volume->background[0], .high = volume->background[0]};
  for (int c = 1; c < volume->channels; c++) {
    summary->low = neap_minf(summary->low, volume->background[c]);
    summary->high = neap_maxf(summary->high, volume->background[c]);
  }
  for (int64_t leaf = 0; ok && leaf < volume->count; leaf++) {
    const NeapVolumeSummary *part = &job.leaves[leaf];
    if (!summary->voxels) summary->box = part->box;
    for (int axis = 0; part->voxels && axis < 3; axis++) {
      summary->box.low[axis] = (int32_t)neap_min(summary->box.low[axis], part->box.low[axis]);
      summary->box.high[axis] = (int32_t)neap_max(summary->box.high[axis], part->box.high[axis]);
    }
    summary->voxels += part->voxels, summary->sum += part->sum, summary->squares += part->squares;
    summary->low = neap_minf(part->low, summary->low), summary->high = neap_maxf(part->high, summary->high);
  }
  neap_free(job.leaves);
  return ok;
}

static double total_mismatch(void *context, int64_t begin, int64_t end) {
  const NeapSampler *other = context;
  double total = 0;
  for (int64_t leaf = begin; leaf < end; leaf++) {
    float scratch[ALL_CHANNELS];
    double sums[NEAP_LEAF] = {0};
    const float *a = neap_leaf_values(other->where, leaf, 0), *b = neap_sample_leaf(other, leaf, scratch);
    for (int row = 0; row < other->where->channels * N; row += NEAP_LEAF)
#pragma omp simd
      for (int z = 0; z < NEAP_LEAF; z++)
        sums[z] += (double)(a[row + z] - b[row + z]) * (a[row + z] - b[row + z]);
    for (int z = 0; z < NEAP_LEAF; z++) total += sums[z];
  }
  return total;
}

double neap_volume_mismatch(const NeapVolume *a, const NeapVolume *b) {
  NeapSampler other = neap_sampler(b, a);
  return neap_parallel_sum(a->count, 8, 200.0 * a->channels, total_mismatch, &other);
}

static double total_variation(void *context, int64_t begin, int64_t end) {
  const NeapVolume **pair = context;
  double total = 0;
  for (int64_t leaf = begin; leaf < end; leaf++)
    total += NEAP_DISPATCH(neap_leaf_kernels)->variation(pair[0], pair[1]->origins[leaf]);
  return total;
}

bool neap_volume_variation(double *total, const NeapVolume *volume) {
  NeapVolume around = {.placement = volume->placement};
  bool ok = neap_require_channels("variation", volume, 1) && neap_region_cover(&around, volume, NULL, 0, 1);
  if (ok)
    *total =
        neap_parallel_sum(around.count, 8, 400, total_variation, (const NeapVolume *[]){volume, &around});
  neap_volume_release(&around);
  return ok;
}
