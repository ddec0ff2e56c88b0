// The shift c between two keys minimises
//
//   sum  w (b - a + g.(c - c0))^2  +  smoothness |grad c|^2  +  damping |c|^2,
//
// where a and b are the keys carried halfway with the shift c0, g is their mean gradient, and w discounts
// large residuals, which come from sources and not from motion. With J = w g g' and h = w (b - a) g, each
// averaged over a voxel of c, the minimum has
//
//   (J + smoothness + damping) c = J c0 - h + smoothness (the mean of c's six neighbours),
//
// which Jacobi sweeps solve. Few are needed, since a coarser level has given the start.
#include "retime/flow.h"

#include <math.h>

#include "core/simd.h"
#include "retime/advect.h"
#include "retime/filter.h"

enum { N = NEAP_LEAF_VOXELS };

typedef struct {
  const NeapVolume *a, *b;
  NeapVoxelMap to_index;
} Linearisation;

static const float *linearise_leaf(void *context, int64_t leaf, float *scratch) {
  const Linearisation *job = context;
  return NEAP_DISPATCH(neap_leaf_kernels)->linearise(scratch, job->a, job->b, leaf, &job->to_index) ? scratch
                                                                                                    : NULL;
}

bool neap_flow_linearise(NeapVolume *terms, const NeapVolume *a, const NeapVolume *b) {
  Linearisation job = {a, b, neap_world_to_index(&a->placement)};
  return neap_require_channels("flow", a, 1) && neap_require_channels("flow", b, 1) &&
         neap_require_alike("flow", a, b) &&
         neap_volume_reduce(terms, a, NEAP_FLOW_TERMS, NULL, linearise_leaf, &job);
}

typedef struct {
  NeapVolume system, shifts[2];
  NeapSampler terms;
  float coupling, damping;
  int sweep;
} Relaxation;

// A voxel at the edge of the region is coupled to fewer neighbours, so the edge does not hold it back.
static void invert_leaf(void *context, int64_t leaf) {
  const Relaxation *job = context;
  float scratch[NEAP_FLOW_TERMS * N], diagonal[N], missing[3][NEAP_LEAF] = {0};
  for (int side = 0; side < 6; side++) {
    int32_t at[3];
    neap_voxel_index(at, &job->system, leaf, 0);
    at[side / 2] += side % 2 ? NEAP_LEAF : -NEAP_LEAF;
    missing[side / 2][side % 2 * 7] = neap_find_leaf(&job->system, at[0], at[1], at[2]) < 0;
  }
  for (int row = 0; row < 64; row++)
    for (int z = 0; z < NEAP_LEAF; z++)
      diagonal[8 * row + z] =
          job->damping + job->coupling * (6 - missing[0][row / 8] - missing[1][row % 8] - missing[2][z]);
  NEAP_DISPATCH(neap_leaf_kernels)
      ->invert(neap_leaf_values(&job->system, leaf, 0), neap_sample_leaf(&job->terms, leaf, scratch),
               neap_leaf_values(&job->shifts[0], leaf, 0), diagonal);
}

static void relax_leaf(void *context, int64_t leaf) {
  const Relaxation *job = context;
  NEAP_DISPATCH(neap_leaf_kernels)
      ->relax(neap_leaf_values(&job->shifts[1 - job->sweep % 2], leaf, 0),
              neap_leaf_values(&job->system, leaf, 0), &job->shifts[job->sweep % 2], leaf, job->coupling);
}

bool neap_flow_relax(NeapVolume *out, const NeapVolume *terms, const NeapVolume *shift, NeapFlowSolve solve) {
  if (!neap_require_channels("flow", terms, NEAP_FLOW_TERMS) || !neap_require_channels("flow", shift, 3))
    return false;
  // The costs are stated for shifts measured in the keys' voxels.
  double voxel = neap_voxel_size(&shift->placement) / 2, unit = 1 / (voxel * voxel);
  Relaxation job = {.terms = neap_sampler(terms, shift),
                    .coupling = (float)(unit * solve.smoothness / 6),
                    .damping = (float)(unit * solve.damping)};
  bool ok = neap_volume_like(&job.system, shift, NEAP_FLOW_TERMS, NULL) &&
            neap_volume_warp(&job.shifts[0], shift, shift, NULL, false) &&
            neap_volume_like(&job.shifts[1], shift, 3, NULL) && neap_each_leaf(shift, 2e3, invert_leaf, &job);
  for (; ok && job.sweep < solve.sweeps; job.sweep++) ok = neap_each_leaf(shift, 1e3, relax_leaf, &job);
  *out = neap_volume_share(&job.shifts[job.sweep % 2]);
  neap_volume_release(&job.system);
  neap_volume_release(&job.shifts[0]);
  neap_volume_release(&job.shifts[1]);
  return ok;
}

typedef struct {
  NeapVolume *out;
  const NeapVolume *path, *chord;
  float least, most;
} Settling;

static void settle_leaf(void *context, int64_t leaf) {
  const Settling *job = context;
  const float *path = neap_leaf_values(job->path, leaf, 0), *chord = neap_leaf_values(job->chord, leaf, 0);
  float *out = neap_leaf_values(job->out, leaf, 0);
  for (int i = 0; i < N; i++) {
    float length =
        sqrtf(chord[i] * chord[i] + chord[N + i] * chord[N + i] + chord[2 * N + i] * chord[2 * N + i]);
    float share = neap_minf(neap_maxf((length - job->least) / (job->most - job->least), 0), 1);
    for (int c = 0; c < 3; c++) out[c * N + i] = share * path[c * N + i];
  }
}

bool neap_flow_settle(NeapVolume *out, const NeapVolume *path, const NeapVolume *chord, double least,
                      double most) {
  return neap_require_channels("settle", path, 3) && neap_require_channels("settle", chord, 3) &&
         neap_require_alike("settle", path, chord) && neap_volume_like(out, path, 3, NULL) &&
         neap_each_leaf(out, 1e3, settle_leaf, &(Settling){out, path, chord, (float)least, (float)most});
}

// Blending in place wins only where its mismatch is this many times less.
static const float PREFERENCE = 8;

typedef struct {
  NeapVolume *out;
  NeapKeyPair keys;
  NeapSampler doubts;
  float time;
} Blend;

// The squared mismatch of the carried keys, and of the keys in place. The second also counts what lies in
// both carried keys and in neither one in place, such as a fast puff on its way.
static const float *doubt_leaf(void *context, int64_t leaf, float *doubts) {
  const NeapKeyPair *keys = &((const Blend *)context)->keys;
  memset(doubts, 0, sizeof(float[2 * N]));
  for (int c = 0; c < keys->still[0]->channels; c++) {
    const float *a = neap_leaf_values(keys->carried[0], leaf, c),
                *b = neap_leaf_values(keys->carried[1], leaf, c);
    const float *p = neap_leaf_values(keys->still[0], leaf, c),
                *q = neap_leaf_values(keys->still[1], leaf, c);
#pragma omp simd
    for (int i = 0; i < N; i++) {
      float missed = neap_maxf(0, neap_minf(fabsf(a[i]), fabsf(b[i])) - neap_maxf(fabsf(p[i]), fabsf(q[i])));
      doubts[i] += (a[i] - b[i]) * (a[i] - b[i]);
      doubts[N + i] += (p[i] - q[i]) * (p[i] - q[i]) + missed * missed;
    }
  }
  return doubts;
}

static void blend_leaf(void *context, int64_t leaf) {
  const Blend *job = context;
  const NeapKeyPair *keys = &job->keys;
  float scratch[2 * N], share[N], time = job->time;
  const float *doubts = neap_sample_leaf(&job->doubts, leaf, scratch);
  for (int i = 0; i < N; i++) {
    float in_place = PREFERENCE * neap_maxf(doubts[N + i], 0);
    share[i] = in_place / (in_place + neap_maxf(doubts[i], 1e-30F));
  }
  for (int c = 0; c < job->out->channels; c++) {
    const float *a = neap_leaf_values(keys->carried[0], leaf, c),
                *b = neap_leaf_values(keys->carried[1], leaf, c);
    const float *p = neap_leaf_values(keys->still[0], leaf, c),
                *q = neap_leaf_values(keys->still[1], leaf, c);
    float *out = neap_leaf_values(job->out, leaf, c);
#pragma omp simd
    for (int i = 0; i < N; i++) {
      float still = p[i] + time * (q[i] - p[i]), carried = a[i] + time * (b[i] - a[i]);
      out[i] = still + share[i] * (carried - still);
    }
  }
}

bool neap_flow_blend(NeapVolume *out, NeapKeyPair keys, double time) {
  const NeapVolume *first = keys.still[0], *others[] = {keys.still[1], keys.carried[0], keys.carried[1]};
  for (int i = 0; i < 3; i++)
    if (!neap_require_alike("blend", first, others[i]) ||
        !neap_require_channels("blend", others[i], first->channels))
      return false;
  Blend job = {.out = out, .keys = keys, .time = (float)time};
  NeapVolume doubts = {0}, smoothed = {0};
  bool ok = neap_volume_reduce(&doubts, first, 2, NULL, doubt_leaf, &job) &&
            neap_volume_filter(&smoothed, &doubts, NEAP_MEAN_FILTER, 1, NULL) &&
            neap_volume_like(out, first, first->channels, first->background);
  if (ok) job.doubts = neap_sampler(&smoothed, out);
  ok = ok && neap_each_leaf(out, 3e3, blend_leaf, &job);
  neap_volume_release(&doubts);
  neap_volume_release(&smoothed);
  return ok;
}

typedef struct {
  NeapVolume *out;
  const NeapVolume *blend;
  NeapSampler keys[2];
  float level;
} Correction;

static void free_leaf(void *context, int64_t leaf) {
  const Correction *job = context;
  float scratch[2][N], *out = neap_leaf_values(job->out, leaf, 0), peak = job->level;
  const float *value = neap_leaf_values(job->blend, leaf, 0),
              *p = neap_sample_leaf(&job->keys[0], leaf, scratch[0]),
              *q = neap_sample_leaf(&job->keys[1], leaf, scratch[1]);
  for (int i = 0; i < N; i++) {
    float room = neap_minf(0.9F * value[i], peak - value[i]);
    out[i] = neap_maxf(0, neap_minf(room, fabsf(value[i] - p[i]) + fabsf(value[i] - q[i])));
  }
}

static void trim_leaf(void *context, int64_t leaf) {
  const Correction *job = context;
  float scratch[2][N], *out = neap_leaf_values(job->out, leaf, 0), threshold = job->level;
  const float *value = neap_leaf_values(job->blend, leaf, 0),
              *p = neap_sample_leaf(&job->keys[0], leaf, scratch[0]),
              *q = neap_sample_leaf(&job->keys[1], leaf, scratch[1]);
  for (int i = 0; i < N; i++)
    out[i] = (fabsf(value[i]) > threshold) | ((p[i] != 0) & (q[i] != 0)) ? value[i] : 0;
}

static bool correct(NeapLeafBody *body, NeapVolume *out, const NeapVolume *blend, const NeapVolume *first,
                    const NeapVolume *second, double level) {
  Correction job = {out, blend, {neap_sampler(first, blend), neap_sampler(second, blend)}, (float)level};
  return neap_require_channels("blend", blend, 1) && neap_require_channels("blend", first, 1) &&
         neap_require_channels("blend", second, 1) && neap_volume_like(out, blend, 1, NULL) &&
         neap_each_leaf(out, 500, body, &job);
}

bool neap_flow_freedom(NeapVolume *out, const NeapVolume *blend, const NeapVolume *first,
                       const NeapVolume *second, double peak) {
  return correct(free_leaf, out, blend, first, second, peak);
}

bool neap_flow_trim(NeapVolume *out, const NeapVolume *blend, const NeapVolume *first,
                    const NeapVolume *second, double threshold) {
  return correct(trim_leaf, out, blend, first, second, threshold);
}
