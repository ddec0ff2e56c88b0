#include "retime/region.h"

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "core/threads.h"
#include "retime/advect.h"

enum { N = NEAP_LEAF_VOXELS };

// A leaf's voxels, and the range of their moves, in the region's index space.
typedef struct {
  double low[3], high[3];
  float least[3], most[3];
} Sweep;

typedef struct {
  const NeapVolume *volume;
  NeapSampler displacement;
  NeapVoxelMap to_region, from_world;
  float scale;
  Sweep *sweeps;
} Cover;

static void measure_moves(Sweep *sweep, const Cover *cover, int64_t leaf, bool is_whole) {
  NeapSites moves = {0};
  float scratch[3 * N];
  NEAP_DISPATCH(neap_site_kernels)
      ->displace(&moves, &moves, &cover->from_world, neap_sample_leaf(&cover->displacement, leaf, scratch),
                 cover->scale);
  const uint64_t *mask = cover->volume->masks[leaf];
  for (int axis = 0; axis < 3; axis++) {
    float lows[NEAP_LEAF], highs[NEAP_LEAF];
    for (int z = 0; z < NEAP_LEAF; z++) lows[z] = NEAP_MAX_TRAVEL, highs[z] = -NEAP_MAX_TRAVEL;
    for (int row = 0; row < 64; row++) {
      static const int32_t BITS[NEAP_LEAF] = {1, 2, 4, 8, 16, 32, 64, 128};
      int32_t bits = is_whole ? 0xFF : (int32_t)(mask[row / 8] >> row % 8 * 8 & 0xFF);
      if (!bits) continue;
#pragma omp simd
      for (int z = 0; z < NEAP_LEAF; z++) {
        float move = moves.at[axis][8 * row + z], away = bits & BITS[z] ? 0 : INFINITY;
        lows[z] = neap_minf(move + away, lows[z]), highs[z] = neap_maxf(move - away, highs[z]);
      }
    }
    for (int z = 1; z < NEAP_LEAF; z++)
      lows[0] = neap_minf(lows[z], lows[0]), highs[0] = neap_maxf(highs[z], highs[0]);
    sweep->least[axis] = neap_maxf(lows[0], -NEAP_MAX_TRAVEL);
    sweep->most[axis] = neap_minf(highs[0], NEAP_MAX_TRAVEL);
  }
}

static void measure_sweep(void *context, int64_t leaf) {
  const Cover *cover = context;
  NeapVoxelBox box = neap_leaf_box(cover->volume, leaf);
  // A leaf with no active voxel is there for its values, as inside a level set.
  bool is_whole = box.low[0] > box.high[0];
  double centre[3], half[3];
  for (int axis = 0; axis < 3; axis++) {
    half[axis] = is_whole ? 3.5 : 0.5 * (box.high[axis] - box.low[axis]);
    centre[axis] = half[axis] + (is_whole ? cover->volume->origins[leaf][axis] : box.low[axis]);
  }
  Sweep *sweep = &cover->sweeps[leaf];
  *sweep = (Sweep){0};
  neap_map_point(sweep->low, &cover->to_region, centre);
  for (int axis = 0; axis < 3; axis++) {
    double reach = -0.5;
    for (int k = 0; k < 3; k++) reach += fabs(cover->to_region.m[axis][k]) * (half[k] + 0.5);
    sweep->high[axis] = sweep->low[axis] + fmax(reach, 0);
    sweep->low[axis] -= fmax(reach, 0);
  }
  if (cover->displacement.source) measure_moves(sweep, cover, leaf, is_whole);
}

static bool add_box(NeapVolume *region, const double from[3], const double to[3]) {
  int32_t low[3], high[3];
  double leaves = 1;
  for (int axis = 0; axis < 3; axis++) {
    bool is_flat = axis == 2 && region->placement.flat;
    NEAP_REQUIRE(fabs(from[axis]) + fabs(to[axis]) < 2.0 * NEAP_MAX_INDEX,
                 "a voxel lies more than %d voxels from the origin", NEAP_MAX_INDEX);
    low[axis] = is_flat ? 0 : (int32_t)floor(from[axis] + 0.5) & ~7;
    high[axis] = is_flat ? 0 : (int32_t)floor(to[axis] + 0.5);
    leaves *= 1 + (high[axis] - low[axis]) / (double)NEAP_LEAF;
  }
  if (leaves > 1e5 && !neap_reserve_leaves(region, (int64_t)fmin(leaves, 1e15))) return false;
  for (int32_t x = low[0]; x <= high[0]; x += NEAP_LEAF)
    for (int32_t y = low[1]; y <= high[1]; y += NEAP_LEAF)
      for (int32_t z = low[2]; z <= high[2]; z += NEAP_LEAF) {
        if (neap_find_leaf(region, x, y, z) >= 0) continue;
        int64_t leaf = neap_touch_leaf(region, x, y, z);
        if (leaf < 0) return false;
        memset(region->masks[leaf], 0xFF, sizeof *region->masks);
      }
  return neap_proceed();
}

// A long move is covered by a chain of boxes, since one box around a diagonal would be mostly waste.
static bool add_sweep(NeapVolume *region, const Sweep *sweep, double margin) {
  float common = 0;
  for (int axis = 0; axis < 3; axis++)
    common = neap_maxf(common, neap_maxf(sweep->least[axis], -sweep->most[axis]));
  int links = 1 + (int)(common / NEAP_LEAF);
  for (int link = 0; link < links; link++) {
    double from[3], to[3], begin = (double)link / links, end = (double)(link + 1) / links;
    for (int axis = 0; axis < 3; axis++) {
      from[axis] = sweep->low[axis] - margin + sweep->least[axis] * (sweep->least[axis] < 0 ? end : begin);
      to[axis] = sweep->high[axis] + margin + sweep->most[axis] * (sweep->most[axis] > 0 ? end : begin);
    }
    if (!add_box(region, from, to)) return false;
  }
  return true;
}

bool neap_region_cover(NeapVolume *region, const NeapVolume *volume, const NeapVolume *displacement,
                       double scale, double margin) {
  if (displacement && !neap_require_channels("cover", displacement, 3)) return false;
  Cover cover = {.volume = volume,
                 .to_region = neap_index_to_index(&volume->placement, &region->placement),
                 .from_world = neap_world_to_index(&region->placement),
                 .scale = (float)scale,
                 .sweeps = neap_allocate((size_t)volume->count * sizeof(Sweep))};
  if (displacement) cover.displacement = neap_sampler(displacement, volume);
  bool ok = cover.sweeps && neap_each_leaf(volume, displacement ? 2e3 : 50, measure_sweep, &cover);
  for (int64_t leaf = 0; ok && leaf < volume->count; leaf++)
    ok = add_sweep(region, &cover.sweeps[leaf], margin);
  neap_free(cover.sweeps);
  return ok;
}

bool neap_region_include(NeapVolume *region, const NeapVolume *volume) {
  for (int64_t leaf = 0; leaf < volume->count; leaf++) {
    const int32_t *origin = volume->origins[leaf];
    int64_t own = neap_touch_leaf(region, origin[0], origin[1], origin[2]);
    if (own < 0) return false;
    for (int x = 0; x < NEAP_LEAF; x++) region->masks[own][x] |= volume->masks[leaf][x];
  }
  return true;
}

typedef struct {
  NeapVolume *out;
  const NeapVolume *in;
  int axis;
  bool grow;
} Morph;

// A cube is a line along each axis in turn. Along y and z, a step is a shift of a mask's words.
static void morph_leaf(void *context, int64_t leaf) {
  const Morph *morph = context;
  static const uint64_t NONE[NEAP_LEAF], FIRST_Z = 0x0101010101010101U;
  const uint64_t *masks[3];
  for (int side = 0; side < 3; side++) {
    int32_t at[3];
    neap_voxel_index(at, morph->out, leaf, 0);
    at[morph->axis] += (side - 1) * NEAP_LEAF;
    int64_t found = neap_find_leaf(morph->in, at[0], at[1], at[2]);
    masks[side] = found < 0 ? NONE : morph->in->masks[found];
  }
  for (int x = 0; x < NEAP_LEAF; x++) {
    uint64_t own = masks[1][x], below, above;
    if (morph->axis == 0)
      below = x > 0 ? masks[1][x - 1] : masks[0][7], above = x < 7 ? masks[1][x + 1] : masks[2][0];
    else if (morph->axis == 1)
      below = own << 8 | masks[0][x] >> 56, above = own >> 8 | masks[2][x] << 56;
    else {
      below = (own << 1 & ~FIRST_Z) | (masks[0][x] >> 7 & FIRST_Z);
      above = (own & ~FIRST_Z) >> 1 | (masks[2][x] & FIRST_Z) << 7;
    }
    morph->out->masks[leaf][x] = morph->grow ? own | below | above : own & below & above;
  }
}

static bool keep_active_leaves(NeapVolume *out, const NeapVolume *region) {
  out->placement = region->placement;
  for (int64_t leaf = 0; leaf < region->count; leaf++) {
    if (!neap_count_active(region, leaf)) continue;
    int64_t own =
        neap_touch_leaf(out, region->origins[leaf][0], region->origins[leaf][1], region->origins[leaf][2]);
    if (own < 0) return false;
    memcpy(out->masks[own], region->masks[leaf], sizeof *out->masks);
  }
  return true;
}

static bool morph(NeapVolume *out, const NeapVolume *volume, int radius, bool grow) {
  NEAP_REQUIRE(radius >= 0 && radius <= 64, "the radius must be from 0 to 64, but is %d", radius);
  NeapVolume room = {.placement = volume->placement}, last = neap_volume_share(volume);
  bool ok = neap_region_cover(&room, volume, NULL, 0, grow ? radius : 0);
  for (int pass = 0; ok && pass < 3 * radius; pass++) {
    NeapVolume next = neap_volume_share(&room);
    ok = neap_own_masks(&next) &&
         neap_each_leaf(&next, 100, morph_leaf, &(Morph){&next, &last, pass % 3, grow});
    neap_volume_release(&last);
    last = next;
  }
  ok = ok && keep_active_leaves(out, &last) && neap_allocate_values(out, 0, NULL);
  neap_volume_release(&room);
  neap_volume_release(&last);
  return ok;
}

bool neap_region_dilate(NeapVolume *out, const NeapVolume *volume, int radius) {
  return morph(out, volume, radius, true);
}

bool neap_region_erode(NeapVolume *out, const NeapVolume *volume, int radius) {
  return morph(out, volume, radius, false);
}

// How far each voxel is from the background, in its farthest channel.
static void measure_departures(float departures[N], const NeapVolume *volume, int64_t leaf) {
  memset(departures, 0, N * sizeof(float));
  for (int c = 0; c < volume->channels; c++) {
    const float *values = neap_leaf_values(volume, leaf, c), background = volume->background[c];
    for (int i = 0; i < N; i++) departures[i] = neap_maxf(departures[i], fabsf(values[i] - background));
  }
}

typedef struct {
  NeapVolume *out, *marked;
  NeapPruning pruning;
} Prune;

static void clip_mask(uint64_t mask[NEAP_LEAF], const int32_t origin[3], const NeapVoxelBox *box) {
  uint64_t along_y = 0, along_z = 0;
  for (int i = 0; i < NEAP_LEAF; i++) {
    if (origin[1] + i >= box->low[1] && origin[1] + i <= box->high[1]) along_y |= (uint64_t)0xFF << 8 * i;
    if (origin[2] + i >= box->low[2] && origin[2] + i <= box->high[2]) along_z |= 0x0101010101010101U << i;
  }
  for (int x = 0; x < NEAP_LEAF; x++)
    mask[x] &= origin[0] + x >= box->low[0] && origin[0] + x <= box->high[0] ? along_y & along_z : 0;
}

static void mark_leaf(void *context, int64_t leaf) {
  const Prune *prune = context;
  float departures[N];
  uint8_t flags[N];
  measure_departures(departures, prune->marked, leaf);
  for (int i = 0; i < N; i++) flags[i] = departures[i] > prune->pruning.threshold;
  uint64_t *mask = memset(prune->marked->masks[leaf], 0, sizeof *prune->marked->masks);
  for (int row = 0; row < 64; row++) {
    uint64_t eight;
    memcpy(&eight, flags + 8 * row, sizeof eight);
    // The product gathers the low bit of each byte into the top byte.
    mask[row / 8] |= eight * 0x0102040810204080U >> 56 << row % 8 * 8;
  }
  if (prune->pruning.box) clip_mask(mask, prune->marked->origins[leaf], prune->pruning.box);
}

static void copy_marked_leaf(void *context, int64_t leaf) {
  const Prune *prune = context;
  NeapVolume *out = prune->out;
  float *values = neap_leaf_values(out, leaf, 0);
  memcpy(values, neap_leaf_values(prune->marked, neap_matching_leaf(prune->marked, out, leaf), 0),
         (size_t)out->channels * N * sizeof(float));
  neap_restore_inactive(out, leaf, NULL);
  for (int i = 0; prune->pruning.level_set && i < N; i++)
    if (values[i] <= prune->pruning.threshold - out->background[0]) {
      values[i] = -out->background[0];
      out->masks[leaf][i >> 6] &= ~((uint64_t)1 << (i & 63));
    }
}

bool neap_volume_prune(NeapVolume *out, const NeapVolume *volume, NeapPruning pruning) {
  if (pruning.level_set && !neap_require_channels("prune", volume, 1)) return false;
  NeapVolume marked = neap_volume_share(volume);
  Prune prune = {out, &marked, pruning};
  bool ok = neap_own_masks(&marked) && neap_each_leaf(&marked, 500, mark_leaf, &prune) &&
            keep_active_leaves(out, &marked) &&
            neap_allocate_values(out, volume->channels, volume->background) &&
            neap_each_leaf(out, 500, copy_marked_leaf, &prune);
  neap_volume_release(&marked);
  return ok;
}

// A positive float's leading bits are its logarithm, here in steps of an eighth of a doubling.
enum { BIN_SHIFT = 20, BINS = 1 << (31 - BIN_SHIFT) };

typedef struct {
  const NeapVolume *volume;
  int64_t counts[BINS];
} Histogram;

static void count_departures(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  Histogram *histogram = context;
  int64_t counts[BINS] = {0};
  for (int64_t leaf = begin; leaf < end; leaf++) {
    float departures[N];
    uint32_t bits[N];
    measure_departures(departures, histogram->volume, leaf);
    memcpy(bits, departures, sizeof bits);
    for (int i = 0; i < N; i++)
      if (bits[i]) counts[bits[i] >> BIN_SHIFT & (BINS - 1)]++;
  }
  for (int bin = 0; bin < BINS; bin++)
    if (counts[bin]) __atomic_fetch_add(&histogram->counts[bin], counts[bin], __ATOMIC_RELAXED);
}

float neap_pruning_threshold(const NeapVolume *volume, double voxels, float most) {
  Histogram histogram = {.volume = volume};
  neap_parallel_for(volume->count, 700, count_departures, &histogram);
  for (uint32_t bin = BINS - 1; bin > 0; bin--) {
    voxels -= (double)histogram.counts[bin];
    if (voxels >= 0) continue;
    uint32_t bits = (bin << BIN_SHIFT) - 1;
    float threshold;
    memcpy(&threshold, &bits, sizeof threshold);
    return neap_minf(threshold, most);
  }
  return 0;
}
