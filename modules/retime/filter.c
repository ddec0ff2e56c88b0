#include "retime/filter.h"

#include "core/simd.h"
#include "retime/advect.h"

enum { N = NEAP_LEAF_VOXELS };

typedef struct {
  NeapVolume *out;
  const NeapVolume *volume, *limit;
  NeapVolumeFilter filter;
  float amount;
} Filter;

static void filter_leaf(void *context, int64_t leaf) {
  const Filter *job = context;
  const NeapLeafKernels *kernels = NEAP_DISPATCH(neap_leaf_kernels);
  for (int c = 0; c < job->out->channels; c++) {
    float *out = neap_leaf_values(job->out, leaf, c), change[N], amount = job->amount;
    const float *values = neap_leaf_values(job->volume, leaf, c);
    (job->filter == NEAP_MEAN_FILTER ? kernels->mean : kernels->median)(change, job->volume, leaf, c);
    for (int i = 0; i < N; i++) change[i] = amount * (change[i] - values[i]);
    if (job->limit) {
      const float *limit = neap_leaf_values(job->limit, leaf, 0);
      for (int i = 0; i < N; i++) change[i] = neap_minf(neap_maxf(change[i], -limit[i]), limit[i]);
    }
    for (int i = 0; i < N; i++) out[i] = values[i] + change[i];
  }
  neap_restore_inactive(job->out, leaf, neap_leaf_values(job->volume, leaf, 0));
}

bool neap_volume_filter(NeapVolume *out, const NeapVolume *volume, NeapVolumeFilter filter, double amount,
                        const NeapVolume *limit) {
  if (limit && !(neap_require_channels("filter", limit, 1) && neap_require_alike("filter", volume, limit)))
    return false;
  return neap_volume_like(out, volume, volume->channels, volume->background) &&
         neap_each_leaf(out, 1e3 * volume->channels, filter_leaf,
                        &(Filter){out, volume, limit, filter, (float)amount});
}

typedef struct {
  NeapVolume *out;
  const NeapVolume *where;
  NeapLeafSource *source;
  void *context;
} Reduce;

static void reduce_leaf(void *context, int64_t leaf) {
  const Reduce *job = context;
  const int32_t *origin = job->out->origins[leaf];
  float scratch[NEAP_MAX_CHANNELS * N];
  neap_fill_background(neap_leaf_values(job->out, leaf, 0), job->out);
  for (int child = 0; child < 8; child++) {
    int x = (child >> 2) * 4, y = (child >> 1 & 1) * 4, z = (child & 1) * 4;
    int64_t fine = neap_find_leaf(job->where, 2 * (origin[0] + x), 2 * (origin[1] + y), 2 * (origin[2] + z));
    const float *values = fine < 0 ? NULL : job->source(job->context, fine, scratch);
    for (int c = 0; values && c < job->out->channels; c++)
      NEAP_DISPATCH(neap_leaf_kernels)
          ->halve(neap_leaf_values(job->out, leaf, c) + neap_voxel_in_leaf(x, y, z), values + c * N);
  }
}

// The leaves that hold a volume's leaves at half its resolution, wholly active.
static bool touch_parents(NeapVolume *out, const NeapVolume *volume) {
  out->placement = neap_coarser(&volume->placement);
  for (int64_t leaf = 0; leaf < volume->count; leaf++) {
    const int32_t *origin = volume->origins[leaf];
    int64_t parent = neap_touch_leaf(out, origin[0] / 2, origin[1] / 2, origin[2] / 2);
    if (parent < 0) return false;
    memset(out->masks[parent], 0xFF, sizeof *out->masks);
  }
  return true;
}

bool neap_volume_reduce(NeapVolume *out, const NeapVolume *where, int channels, const float *background,
                        NeapLeafSource *source, void *context) {
  return touch_parents(out, where) && neap_allocate_values(out, channels, background) &&
         neap_each_leaf(out, 2e3 * channels, reduce_leaf, &(Reduce){out, where, source, context});
}

static const float *stored_values(void *context, int64_t leaf, float *scratch) {
  (void)scratch;
  return neap_leaf_values(context, leaf, 0);
}

bool neap_volume_coarsen(NeapVolume *out, const NeapVolume *volume) {
  return neap_volume_reduce(out, volume, volume->channels, volume->background, stored_values, (void *)volume);
}

static void weigh_leaf(void *context, int64_t leaf) {
  const NeapVolume **pair = context;
  int channels = pair[1]->channels;
  float *values = neap_leaf_values(pair[0], leaf, 0);
  memcpy(values, neap_leaf_values(pair[1], leaf, 0), (size_t)channels * N * sizeof(float));
  for (int i = 0; i < N; i++) values[channels * N + i] = 1;
  neap_restore_inactive(pair[0], leaf, NULL);
}

bool neap_volume_weigh(NeapVolume *out, const NeapVolume *volume) {
  return neap_volume_like(out, volume, volume->channels + 1, NULL) &&
         neap_each_leaf(out, 500, weigh_leaf, (const NeapVolume *[]){out, volume});
}

// A weight of this much is trusted wholly, and less in proportion.
static const float TRUSTED = 0.25F;

// Each level reaches twice as far.
enum { MAX_LEVELS = 6 };

typedef struct {
  NeapVolume *out;
  NeapSampler known, coarse;
  int channels;
  bool has_gaps;
} Extension;

static void find_gaps(void *context, int64_t leaf) {
  Extension *job = context;
  float scratch[NEAP_MAX_CHANNELS * N];
  const float *known = neap_sample_leaf(&job->known, leaf, scratch), *weight = known + job->channels * N;
  float *out = neap_leaf_values(job->out, leaf, 0), trust[N];
  int gaps = 0;
  for (int i = 0; i < N; i++) trust[i] = 1 / neap_maxf(weight[i], TRUSTED), gaps |= weight[i] < TRUSTED;
  for (int c = 0; c < job->out->channels; c++)
    for (int i = 0; i < N; i++) out[c * N + i] = trust[i] * known[c * N + i];
  if (gaps) __atomic_store_n(&job->has_gaps, true, __ATOMIC_RELAXED);
}

static void fill_gaps(void *context, int64_t leaf) {
  const Extension *job = context;
  float scratch[NEAP_MAX_CHANNELS * N], share[N], *out = neap_leaf_values(job->out, leaf, 0);
  float *weight = out + job->channels * N;
  int gaps = 0;
  for (int i = 0; i < N; i++) gaps |= weight[i] < 0.999F;
  if (!gaps) return;
  const float *coarse = neap_sample_leaf(&job->coarse, leaf, scratch);
  for (int i = 0; i < N; i++) share[i] = (1 - weight[i]) / neap_maxf(coarse[job->channels * N + i], 1e-20F);
  for (int c = 0; c <= job->channels; c++)
    for (int i = 0; i < N; i++) out[c * N + i] += share[i] * coarse[c * N + i];
}

// The result keeps its weight, which is 1 wherever something known was in reach.
static bool extend(NeapVolume *out, const NeapVolume *weighted, const NeapVolume *where, int level) {
  Extension job = {.out = out, .known = neap_sampler(weighted, where), .channels = weighted->channels - 1};
  if (!neap_volume_like(out, where, weighted->channels, NULL) || !neap_each_leaf(out, 3e3, find_gaps, &job))
    return false;
  if (!job.has_gaps || level == MAX_LEVELS) return true;
  NeapVolume averages = {0}, parents = {0}, coarse = {0};
  bool ok = neap_volume_coarsen(&averages, weighted) && touch_parents(&parents, where);
  // Doubling the weight at each level lets a thin sheet count beside the empty space around it.
  for (int64_t i = 0; ok && i < averages.count * averages.channels * N; i++) averages.values[i] *= 2;
  ok = ok && extend(&coarse, &averages, &parents, level + 1);
  if (ok) job.coarse = neap_sampler(&coarse, where);
  ok = ok && neap_each_leaf(out, 5e3, fill_gaps, &job);
  neap_volume_release(&averages);
  neap_volume_release(&parents);
  neap_volume_release(&coarse);
  return ok;
}

static void drop_weight(void *context, int64_t leaf) {
  NeapVolume **pair = context;
  memcpy(neap_leaf_values(pair[0], leaf, 0), neap_leaf_values(pair[1], leaf, 0),
         (size_t)pair[0]->channels * N * sizeof(float));
}

bool neap_volume_extend(NeapVolume *out, const NeapVolume *weighted, const NeapVolume *where) {
  NEAP_REQUIRE(weighted->channels > 0, "extend: the volume has no weight");
  NeapVolume full = {0};
  bool ok = extend(&full, weighted, where, 0) && neap_volume_like(out, where, weighted->channels - 1, NULL) &&
            neap_each_leaf(out, 300, drop_weight, (NeapVolume *[]){out, &full});
  neap_volume_release(&full);
  return ok;
}
