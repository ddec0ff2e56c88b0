// Semi-Lagrangian transport: a voxel takes the value that lies where its path through the velocity began.
#include "retime/advect.h"

#include <math.h>

#include "core/simd.h"

enum { N = NEAP_LEAF_VOXELS, VECTORS = 3 * N };

NeapSampler neap_sampler(const NeapVolume *source, const NeapVolume *where) {
  NeapPlacement coarser = neap_coarser(&where->placement);
  return (NeapSampler){source,
                       where,
                       neap_index_to_index(&where->placement, &source->placement),
                       neap_world_to_index(&source->placement),
                       neap_same_placement(&source->placement, &where->placement),
                       neap_same_placement(&source->placement, &coarser)};
}

const float *neap_sample_leaf(const NeapSampler *sampler, int64_t leaf, float *scratch) {
  if (sampler->coincide) {
    int64_t own = neap_matching_leaf(sampler->source, sampler->where, leaf);
    if (own >= 0) return neap_leaf_values(sampler->source, own, 0);
    neap_fill_background(scratch, sampler->source);
    return scratch;
  }
  const NeapSiteKernels *kernels = NEAP_DISPATCH(neap_site_kernels);
  if (sampler->is_coarser) {
    kernels->upsample(scratch, sampler->source, sampler->where->origins[leaf]);
    return scratch;
  }
  NeapSites sites;
  kernels->locate(&sites, &sampler->from_where, sampler->where->origins[leaf]);
  kernels->sample(scratch, sampler->source, &sites, false);
  return scratch;
}

// Explicit methods in which each stage needs only the one before it.
typedef struct {
  int stages;
  float advance[4], weight[4];
} Tableau;

static const Tableau EULER = {1, {0}, {1}}, MIDPOINT = {2, {0, 0.5F}, {0, 1}},
                     CLASSIC = {4, {0, 0.5F, 0.5F, 1}, {1.0F / 6, 1.0F / 3, 1.0F / 3, 1.0F / 6}};

typedef struct {
  NeapVolume *out;
  NeapSampler velocity;
  const Tableau *tableau;
  float step;
  int steps;
} Trace;

// Where a weighted velocity is not known, a path goes straight on.
static void keep_heading(float *restrict slope, const float *restrict before) {
  for (int c = 0; c < 3; c++)
    for (int i = 0; i < N; i++) slope[c * N + i] += (1 - slope[VECTORS + i]) * before[c * N + i];
}

static void trace_leaf(void *context, int64_t leaf) {
  const Trace *trace = context;
  const NeapSiteKernels *kernels = NEAP_DISPATCH(neap_site_kernels);
  const NeapSampler *velocity = &trace->velocity;
  NeapSites start, stage;
  float scratch[2][VECTORS + N],
      *travelled = memset(neap_leaf_values(trace->out, leaf, 0), 0, sizeof(float[VECTORS]));
  const float *slope = neap_sample_leaf(velocity, leaf, scratch[0]);
  for (int step = 0; step < trace->steps; step++) {
    kernels->locate(&start, &velocity->from_where, trace->out->origins[leaf]);
    if (step) kernels->displace(&start, &start, &velocity->from_world, travelled, 1);
    for (int s = 0; s < trace->tableau->stages; s++) {
      if (s)
        kernels->displace(&stage, &start, &velocity->from_world, slope,
                          trace->step * trace->tableau->advance[s]);
      if (s || step) {
        float *next = scratch[slope == scratch[0]];
        kernels->sample(next, velocity->source, s ? &stage : &start, false);
        if (velocity->source->channels == 4) keep_heading(next, slope);
        slope = next;
      }
      float weight = trace->step * trace->tableau->weight[s];
      if (weight != 0)
        for (int i = 0; i < VECTORS; i++) travelled[i] += weight * slope[i];
    }
  }
}

bool neap_volume_trace(NeapVolume *out, const NeapVolume *velocity, const NeapVolume *where, double time,
                       int order, int steps) {
  NEAP_REQUIRE(order == 1 || order == 2 || order == 4, "trace: the order must be 1, 2 or 4, but is %d",
               order);
  NEAP_REQUIRE(steps >= 1 && steps <= 1000, "trace: the steps must be from 1 to 1000, but are %d", steps);
  if ((velocity->channels != 4 && !neap_require_channels("trace", velocity, 3)) ||
      !neap_volume_like(out, where, 3, NULL))
    return false;
  const Tableau *tableau = order == 1 ? &EULER : order == 2 ? &MIDPOINT : &CLASSIC;
  Trace trace = {out, neap_sampler(velocity, where), tableau, (float)(time / steps), steps};
  return neap_each_leaf(out, 3e3 * order * steps, trace_leaf, &trace);
}

typedef struct {
  NeapVolume *out;
  NeapSampler source, displacement;
  bool cubic;
} Warp;

static void warp_leaf(void *context, int64_t leaf) {
  const Warp *warp = context;
  const NeapSiteKernels *kernels = NEAP_DISPATCH(neap_site_kernels);
  float *values = neap_leaf_values(warp->out, leaf, 0), scratch[VECTORS];
  if (!warp->cubic && !warp->displacement.source) {
    const float *found = neap_sample_leaf(&warp->source, leaf, values);
    if (found != values) memcpy(values, found, (size_t)warp->out->channels * N * sizeof(float));
  } else {
    NeapSites sites;
    kernels->locate(&sites, &warp->source.from_where, warp->out->origins[leaf]);
    if (warp->displacement.source)
      kernels->displace(&sites, &sites, &warp->source.from_world,
                        neap_sample_leaf(&warp->displacement, leaf, scratch), 1);
    kernels->sample(values, warp->source.source, &sites, warp->cubic);
  }
  neap_restore_inactive(warp->out, leaf, NULL);
}

bool neap_volume_warp(NeapVolume *out, const NeapVolume *source, const NeapVolume *where,
                      const NeapVolume *displacement, bool cubic) {
  if (displacement && !neap_require_channels("warp", displacement, 3)) return false;
  if (!neap_volume_like(out, where, source->channels, source->background)) return false;
  Warp warp = {.out = out, .source = neap_sampler(source, where), .cubic = cubic};
  if (displacement) warp.displacement = neap_sampler(displacement, where);
  return neap_each_leaf(out, 1e3 * (source->channels + 1), warp_leaf, &warp);
}

// While it is spread, a voxel's channels lie together, in one vector.
typedef float Payload __attribute__((vector_size(32)));
enum { PAYLOAD = sizeof(Payload) / sizeof(float) };

static void spread(NeapVolume *sums, const NeapSites *sites, int voxel, const Payload *payload) {
  int32_t cell[3];
  float share[3][2];
  bool in_one_leaf = true;
  for (int axis = 0; axis < 3; axis++) {
    float at = neap_minf(neap_maxf(sites->at[axis][voxel], -1e6F), 1e6F);
    int32_t whole = (int32_t)at - (at < (float)(int32_t)at);
    cell[axis] = sites->base[axis] + whole;
    share[axis][1] = at - (float)whole, share[axis][0] = 1 - share[axis][1];
    in_one_leaf &= (cell[axis] & 7) != 7;
  }
  int64_t leaf = neap_find_leaf(sums, cell[0], cell[1], cell[2]);
#pragma GCC unroll 8
  for (int corner = 0; corner < 8; corner++) {
    int i = corner >> 2, j = corner >> 1 & 1, k = corner & 1;
    int32_t x = cell[0] + i, y = cell[1] + j, z = cell[2] + k;
    bool is_beyond = !in_one_leaf && ((x ^ cell[0]) | (y ^ cell[1]) | (z ^ cell[2])) & ~7;
    int64_t target = is_beyond ? neap_find_leaf(sums, x, y, z) : leaf;
    if (target >= 0)
      ((Payload *)neap_leaf_values(sums, target, 0))[neap_voxel_in_leaf(x, y, z)] +=
          share[0][i] * share[1][j] * share[2][k] * *payload;
  }
}

static void separate_channels(void *context, int64_t leaf) {
  NeapVolume **pair = context;
  const float *sums = neap_leaf_values(pair[1], leaf, 0);
  for (int c = 0; c < pair[0]->channels; c++) {
    float *values = neap_leaf_values(pair[0], leaf, c);
    for (int i = 0; i < N; i++) values[i] = sums[PAYLOAD * i + c];
  }
}

// On one thread, since the order of the sums must not vary.
static bool spread_all(NeapVolume *sums, const NeapVolume *volume, const NeapVolume *displacement,
                       const NeapVolume *importance) {
  const NeapSiteKernels *kernels = NEAP_DISPATCH(neap_site_kernels);
  NeapSampler own = neap_sampler(volume, volume), by = neap_sampler(displacement, volume),
              weights = neap_sampler(importance, volume);
  memset(sums->values, 0, (size_t)sums->count * N * sizeof(Payload));
  for (int64_t leaf = 0; leaf < volume->count; leaf++) {
    NeapSites sites;
    float scratch[VECTORS];
    kernels->locate(&sites, &own.from_where, volume->origins[leaf]);
    kernels->displace(&sites, &sites, &own.from_world, neap_sample_leaf(&by, leaf, scratch), 1);
    const float *weight = neap_sample_leaf(&weights, leaf, scratch),
                *values = neap_leaf_values(volume, leaf, 0);
    Payload payloads[N] = {0};
    for (int c = 0; c <= volume->channels; c++)
      for (int i = 0; i < N; i++)
        payloads[i][c] = (1 + weight[i]) * (c < volume->channels ? values[c * N + i] : 1);
    for (int i = 0; i < N; i++) spread(sums, &sites, i, &payloads[i]);
    if (!neap_proceed()) return false;
  }
  return true;
}

bool neap_volume_splat(NeapVolume *out, const NeapVolume *volume, const NeapVolume *displacement,
                       const NeapVolume *importance) {
  NEAP_REQUIRE(volume->channels < PAYLOAD, "splat: the volume has too many channels (%d)", volume->channels);
  NeapVolume sums = {0};
  bool ok = neap_require_channels("splat", displacement, 3) &&
            neap_require_channels("splat", importance, 1) && neap_volume_like(&sums, volume, PAYLOAD, NULL) &&
            spread_all(&sums, volume, displacement, importance) &&
            neap_volume_like(out, volume, volume->channels + 1, NULL) &&
            neap_each_leaf(out, 2e3, separate_channels, (NeapVolume *[]){out, &sums});
  neap_volume_release(&sums);
  return ok;
}
