// Sampling a volume at 512 sites. The box around the sites is copied into a brick, so no site looks up a
// leaf. Each site then loads short runs along z and weighs them along x and y; a second pass, across sites,
// weighs along z. That needs no gather instruction.
#include <math.h>

#include "retime/kernels.h"
#include "retime/kernels/brick.h"

enum { SITES = NEAP_LEAF_VOXELS, BRICK_ROOM = 16384 };

// Also turns a NaN into a number, so that no site leads outside an index's range.
static const float FARTHEST = 1 << 22;

typedef float Four __attribute__((vector_size(16)));
typedef double TwoPairs __attribute__((vector_size(16)));

typedef struct {
  int32_t cell[3][SITES], offset[SITES], listed[SITES];
  float fraction[3][SITES], high[SITES];
  float runs[4 * SITES], others[4 * SITES];
  float brick[BRICK_ROOM];
} Scratch;

static void locate(NeapSites *sites, const NeapVoxelMap *map, const int32_t origin[3]) {
  double corner[3];
  neap_map_point(corner, map, (double[]){origin[0], origin[1], origin[2]});
  for (int axis = 0; axis < 3; axis++) {
    double base = floor(fmax(-2.0 * NEAP_MAX_INDEX, fmin(corner[axis], 2.0 * NEAP_MAX_INDEX)));
    float start = (float)(corner[axis] - base), *at = sites->at[axis];
    float x = (float)map->m[axis][0], y = (float)map->m[axis][1], z = (float)map->m[axis][2];
    sites->base[axis] = (int32_t)base;
    float slab[64];
    for (int i = 0; i < 64; i++) slab[i] = start + y * (float)(i >> 3) + z * (float)(i & 7);
    for (int k = 0; k < NEAP_LEAF; k++)
      for (int i = 0; i < 64; i++) at[64 * k + i] = slab[i] + x * (float)k;
  }
}

static void displace(NeapSites *out, const NeapSites *sites, const NeapVoxelMap *map, const float *vectors,
                     float scale) {
  for (int axis = 0; axis < 3; axis++) {
    float x = (float)(scale * map->m[axis][0]), y = (float)(scale * map->m[axis][1]),
          z = (float)(scale * map->m[axis][2]);
    out->base[axis] = sites->base[axis];
    for (int i = 0; i < SITES; i += NEAP_LANES)
      neap_store(out->at[axis] + i, neap_load(sites->at[axis] + i) + x * neap_load(vectors + i) +
                                        y * neap_load(vectors + SITES + i) +
                                        z * neap_load(vectors + 2 * SITES + i));
  }
}

NEAP_INLINE Four load_four(const float *from) {
  Four four;
  memcpy(&four, from, sizeof four);
  return four;
}

NEAP_INLINE Four load_pairs(const float *first, const float *second) {
  double a, b;
  memcpy(&a, first, sizeof a);
  memcpy(&b, second, sizeof b);
  return (Four)(TwoPairs){a, b};
}

__attribute__((noinline)) static void interpolate_linear(float *restrict out, Scratch *s, const Brick *brick,
                                                         int begin, int end) {
  int64_t y = brick->size[2], x = y * brick->size[1];
#pragma GCC unroll 2
  for (int i = begin; i < end; i++) {
    const float *corner = s->brick + s->offset[i];
    Four near = load_pairs(corner, corner + y), far = load_pairs(corner + x, corner + x + y);
    Four run = near + s->fraction[0][i] * (far - near);
    memcpy(s->runs + 4 * i, &run, sizeof run);
  }
  for (int i = begin; i < end; i++) {
    const float *run = s->runs + 4 * i;
    float near = run[0] + s->fraction[1][i] * (run[2] - run[0]),
          far = run[1] + s->fraction[1][i] * (run[3] - run[1]);
    out[i] = near + s->fraction[2][i] * (far - near);
  }
}

// Catmull-Rom's weights, for the four voxels around a fraction.
NEAP_INLINE Four cubic_weights(float f) {
  return (((Four){-0.5F, 1.5F, -1.5F, 0.5F} * f + (Four){1, -2.5F, 2, -0.5F}) * f +
          (Four){-0.5F, 0, 0.5F, 0}) *
             f +
         (Four){0, 1, 0, 0};
}

// Most sites lie among eight equal voxels, of empty space. The range gives their value, and the rest are
// listed.
__attribute__((noinline)) static void interpolate_cubic(float *restrict out, Scratch *s, const Brick *brick,
                                                        int begin, int end) {
  int64_t y = brick->size[2], x = y * brick->size[1];
  for (int i = begin; i < end; i++) {
    const float *inner = s->brick + s->offset[i] + x + y + 1;
    Four near = load_pairs(inner, inner + y), far = load_pairs(inner + x, inner + x + y);
    memcpy(s->runs + 4 * i, &near, sizeof near);
    memcpy(s->others + 4 * i, &far, sizeof far);
  }
  for (int i = 4 * begin; i < 4 * end; i++) {
    float near = s->runs[i], far = s->others[i];
    s->runs[i] = neap_minf(near, far);
    s->others[i] = neap_maxf(near, far);
  }
  for (int i = begin; i < end; i++) {
    const float *lows = s->runs + 4 * i, *highs = s->others + 4 * i;
    out[i] = neap_minf(neap_minf(lows[0], lows[1]), neap_minf(lows[2], lows[3]));
    s->high[i] = neap_maxf(neap_maxf(highs[0], highs[1]), neap_maxf(highs[2], highs[3]));
  }
  int count = 0;
  for (int i = begin; i < end; i++) {
    s->listed[count] = i;
    count += out[i] < s->high[i];
  }
  for (int n = 0; n < count; n++) {
    int i = s->listed[n];
    const float *corner = s->brick + s->offset[i];
    Four along_x = cubic_weights(s->fraction[0][i]), along_y = cubic_weights(s->fraction[1][i]), run = {0};
#pragma GCC unroll 4
    for (int a = 0; a < 4; a++, corner += x)
      run += along_x[a] * ((along_y[0] * load_four(corner) + along_y[1] * load_four(corner + y)) +
                           (along_y[2] * load_four(corner + 2 * y) + along_y[3] * load_four(corner + 3 * y)));
    run *= cubic_weights(s->fraction[2][i]);
    run += __builtin_shufflevector(run, run, 2, 3, 0, 1);
    out[i] = neap_minf(neap_maxf(run[0] + run[1], out[i]), s->high[i]);
  }
}

// Sites that lie too far apart for one brick are taken in halves.
static void sample_range(float *out, const NeapVolume *volume, const int32_t base[3], bool cubic, Scratch *s,
                         int begin, int end) {
  int32_t low[3], high[3];
  for (int axis = 0; axis < 3; axis++) {
    int32_t least = INT32_MAX, most = INT32_MIN;
    for (int i = begin; i < end; i++) {
      least = s->cell[axis][i] < least ? s->cell[axis][i] : least;
      most = s->cell[axis][i] > most ? s->cell[axis][i] : most;
    }
    low[axis] = base[axis] + least - cubic;
    high[axis] = base[axis] + most + 1 + cubic;
  }
  Brick brick = brick_around(low, high);
  if ((double)brick.size[0] * brick.size[1] * brick.size[2] > BRICK_ROOM) {
    sample_range(out, volume, base, cubic, s, begin, (begin + end) / 2);
    sample_range(out, volume, base, cubic, s, (begin + end) / 2, end);
    return;
  }
  if (brick_is_empty(&brick, volume)) {
    for (int c = 0; c < volume->channels; c++)
      for (int i = begin; i < end; i++) out[c * SITES + i] = volume->background[c];
    return;
  }
  int32_t x = base[0] - cubic - brick.low[0], y = base[1] - cubic - brick.low[1],
          z = base[2] - cubic - brick.low[2];
  for (int i = begin; i < end; i++)
    s->offset[i] =
        ((s->cell[0][i] + x) * brick.size[1] + s->cell[1][i] + y) * brick.size[2] + s->cell[2][i] + z;
  for (int c = 0; c < volume->channels; c++) {
    fill_brick(s->brick, &brick, volume, c);
    if (cubic)
      interpolate_cubic(out + c * SITES, s, &brick, begin, end);
    else
      interpolate_linear(out + c * SITES, s, &brick, begin, end);
  }
}

static void sample(float *out, const NeapVolume *volume, const NeapSites *sites, bool cubic) {
  _Alignas(64) Scratch s;
  NeapVector farthest = neap_splat(FARTHEST);
  for (int axis = 0; axis < 3; axis++)
    for (int i = 0; i < SITES; i += NEAP_LANES) {
      NeapVector at = neap_load(sites->at[axis] + i);
      at = neap_blend(at > -farthest, neap_blend(at < farthest, at, farthest), -farthest);
      NeapIntVector cell = __builtin_convertvector(at, NeapIntVector);
      cell += at < __builtin_convertvector(cell, NeapVector);
      memcpy(s.cell[axis] + i, &cell, sizeof cell);
      neap_store(s.fraction[axis] + i, at - __builtin_convertvector(cell, NeapVector));
    }
  sample_range(out, volume, sites->base, cubic, &s, 0, SITES);
}

// Each of eight fine slices lies a quarter of the way from one of six coarse slices to its neighbour.
NEAP_INLINE void double_slices(float *restrict out, const float *restrict in, int size) {
  for (int slice = 0; slice < NEAP_LEAF; slice++) {
    const float *near = in + (slice / 2 + 1) * size, *far = slice % 2 ? near + size : near - size;
#pragma omp simd
    for (int i = 0; i < size; i++) out[slice * size + i] = near[i] + 0.25F * (far[i] - near[i]);
  }
}

static void upsample(float *out, const NeapVolume *volume, const int32_t origin[3]) {
  int32_t z = origin[2] / 2 - 1;
  Brick brick = {{origin[0] / 2 - 1, origin[1] / 2 - 1, z & ~7}, {6, 6, 16}};
  float coarse[36 * 16], along_z[36 * 8], along_y[6 * 64];
  for (int c = 0; c < volume->channels; c++) {
    fill_brick(coarse, &brick, volume, c);
    for (int row = 0; row < 36; row++) {
      const float *first = coarse + 16 * row + (z & 7);
      Four near = load_four(first + 1), even = near + 0.25F * (load_four(first) - near),
           odd = near + 0.25F * (load_four(first + 2) - near);
      Four halves[2] = {__builtin_shufflevector(even, odd, 0, 4, 1, 5),
                        __builtin_shufflevector(even, odd, 2, 6, 3, 7)};
      memcpy(along_z + 8 * row, halves, sizeof halves);
    }
    for (int x = 0; x < 6; x++) double_slices(along_y + 64 * x, along_z + 48 * x, NEAP_LEAF);
    double_slices(out + c * SITES, along_y, 64);
  }
}

const NeapSiteKernels NEAP_KERNELS(neap_site_kernels) = {locate, displace, sample, upsample};
