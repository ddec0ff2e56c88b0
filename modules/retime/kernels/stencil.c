// Stencils over a leaf and the layer of voxels around it.
#include <math.h>

#include "retime/kernels.h"
#include "retime/kernels/brick.h"

// The halo is a brick of 10 x 10 x 24, with the leaf in its middle.
enum { N = NEAP_LEAF_VOXELS, ROWS = 64, Y = 24, X = 10 * Y, HALO = 10 * X };

NEAP_INLINE void fill_halo(float *halo, const NeapVolume *volume, const int32_t origin[3], int channel) {
  Brick brick = {{origin[0] - 1, origin[1] - 1, origin[2] - NEAP_LEAF}, {10, 10, Y}};
  fill_brick(halo, &brick, volume, channel);
}

// Fills only what a voxel's six neighbours reach.
NEAP_INLINE void fill_faces(float *restrict halo, const NeapVolume *volume, const int32_t origin[3],
                            int channel) {
  float background[ROWS * NEAP_LEAF];
  const float *from[7];
  bool is_filled = false;
  for (int side = 0; side < 7; side++) {
    int32_t at[3] = {origin[0], origin[1], origin[2]};
    if (side < 6) at[side / 2] += side % 2 ? NEAP_LEAF : -NEAP_LEAF;
    int64_t leaf = neap_find_leaf(volume, at[0], at[1], at[2]);
    if (leaf < 0 && !is_filled)
      for (int i = 0; i < N; i++) background[i] = volume->background[channel];
    is_filled |= leaf < 0;
    from[side] = leaf < 0 ? background : neap_leaf_values(volume, leaf, channel);
  }
  for (int i = 0; i < NEAP_LEAF; i++) {
    float *slab = halo + (i + 1) * X + NEAP_LEAF;
    copy_row(halo + (i + 1) * Y + NEAP_LEAF, from[0] + 7 * 64 + 8 * i);
    copy_row(halo + 9 * X + (i + 1) * Y + NEAP_LEAF, from[1] + 8 * i);
    copy_row(slab, from[2] + 64 * i + 7 * 8);
    copy_row(slab + 9 * Y, from[3] + 64 * i);
    for (int j = 0; j < NEAP_LEAF; j++) {
      copy_row(slab + (j + 1) * Y, from[6] + 64 * i + 8 * j);
      slab[(j + 1) * Y - 1] = from[4][64 * i + 8 * j + 7];
      slab[(j + 1) * Y + NEAP_LEAF] = from[5][64 * i + 8 * j];
    }
  }
}

// Where one of the leaf's 64 rows starts in the halo.
NEAP_INLINE int row_start(int row) {
  return (row / 8 + 1) * X + (row % 8 + 1) * Y + NEAP_LEAF;
}

static void mean(float *out, const NeapVolume *volume, int64_t leaf, int channel) {
  float halo[HALO], along_z[100 * 8], along_y[10 * 64];
  fill_halo(halo, volume, volume->origins[leaf], channel);
  for (int row = 0; row < 100; row++)
#pragma omp simd
    for (int z = 0; z < NEAP_LEAF; z++)
      along_z[8 * row + z] = halo[row * Y + z + 7] + halo[row * Y + z + 8] + halo[row * Y + z + 9];
  for (int x = 0; x < 10; x++)
    for (int i = 0; i < 64; i++)
      along_y[64 * x + i] = along_z[80 * x + i] + along_z[80 * x + i + 8] + along_z[80 * x + i + 16];
  for (int i = 0; i < N; i++) out[i] = (along_y[i] + along_y[i + 64] + along_y[i + 128]) / 27;
}

NEAP_INLINE void order(float *restrict low, float *restrict high) {
  for (int i = 0; i < 64; i++) {
    float least = neap_minf(low[i], high[i]);
    high[i] = neap_maxf(low[i], high[i]);
    low[i] = least;
  }
}

// Of any 15 among 27 values, neither the least nor the greatest is the median. So those two are dropped and
// the next value taken in, until one is left.
static void median(float *out, const NeapVolume *volume, int64_t leaf, int channel) {
  float halo[HALO], values[27][64];
  fill_halo(halo, volume, volume->origins[leaf], channel);
  for (int x = 0; x < NEAP_LEAF; x++) {
    for (int n = 0; n < 27; n++)
      for (int y = 0; y < NEAP_LEAF; y++)
        memcpy(values[n] + 8 * y,
               halo + row_start(8 * x + y) + (n / 9 - 1) * X + (n / 3 % 3 - 1) * Y + n % 3 - 1,
               NEAP_LEAF * sizeof(float));
    for (int first = 0, end = 15; end <= 27; first += 2, end++)
      for (int dropped = 0; dropped < 2; dropped++)
        for (int n = first + dropped + 1; n < end; n++)
          order(values[dropped ? n : first], values[dropped ? first + 1 : n]);
    memcpy(out + 64 * x, values[26], sizeof values[26]);
  }
}

static float variation(const NeapVolume *volume, const int32_t origin[3]) {
  float halo[HALO], sums[NEAP_LEAF] = {0}, total = 0;
  fill_faces(halo, volume, origin, 0);
  for (int row = 0; row < ROWS; row++) {
    const float *at = halo + row_start(row);
#pragma omp simd
    for (int z = 0; z < NEAP_LEAF; z++) {
      float dx = at[z + X] - at[z - X], dy = at[z + Y] - at[z - Y], dz = at[z + 1] - at[z - 1];
      sums[z] += sqrtf(dx * dx + dy * dy + dz * dz);
    }
  }
  for (int z = 0; z < NEAP_LEAF; z++) total += 0.5F * sums[z];
  return total;
}

static void halve(float *out, const float *values) {
  float along_x[N / 2], along_z[N / 4];
  for (int x = 0; x < 4; x++)
    for (int i = 0; i < 64; i++) along_x[64 * x + i] = values[128 * x + i] + values[128 * x + 64 + i];
  for (int i = 0; i < N / 4; i++) along_z[i] = along_x[2 * i] + along_x[2 * i + 1];
  for (int row = 0; row < 16; row++)
#pragma omp simd
    for (int z = 0; z < 4; z++)
      out[row / 4 * 64 + row % 4 * 8 + z] = 0.125F * (along_z[8 * row + z] + along_z[8 * row + 4 + z]);
}

static bool linearise(float *terms, const NeapVolume *a, const NeapVolume *b, int64_t leaf,
                      const NeapVoxelMap *to_index) {
  // Residuals well below this count by their square, and larger ones by their size.
  const float gentle = 0.1F;
  const float *from = neap_leaf_values(a, leaf, 0), *to = neap_leaf_values(b, leaf, 0);
  int differs = 0;
  for (int i = 0; i < N; i++) differs |= (from[i] != from[0]) | (to[i] != from[0]);
  if (!differs) return false;
  float halo[HALO], other[HALO], slope[3][N], m[3][3];
  fill_faces(halo, a, a->origins[leaf], 0);
  fill_faces(other, b, a->origins[leaf], 0);
  for (int row = 0; row < ROWS; row++) {
    const float *p = halo + row_start(row), *q = other + row_start(row);
#pragma omp simd
    for (int z = 0; z < NEAP_LEAF; z++) {
      slope[0][8 * row + z] = 0.25F * ((p[z + X] - p[z - X]) + (q[z + X] - q[z - X]));
      slope[1][8 * row + z] = 0.25F * ((p[z + Y] - p[z - Y]) + (q[z + Y] - q[z - Y]));
      slope[2][8 * row + z] = 0.25F * ((p[z + 1] - p[z - 1]) + (q[z + 1] - q[z - 1]));
    }
  }
  for (int i = 0; i < 9; i++) m[i / 3][i % 3] = (float)to_index->m[i / 3][i % 3];
#pragma omp simd
  for (int i = 0; i < N; i++) {
    float u = slope[0][i], v = slope[1][i], w = slope[2][i], residual = to[i] - from[i];
    float weight = 1 / sqrtf(residual * residual + 0.5F * (u * u + v * v + w * w) + gentle * gentle);
    float x = m[0][0] * u + m[1][0] * v + m[2][0] * w, y = m[0][1] * u + m[1][1] * v + m[2][1] * w,
          z = m[0][2] * u + m[1][2] * v + m[2][2] * w;
    terms[i] = weight * x * x, terms[N + i] = weight * x * y, terms[2 * N + i] = weight * x * z;
    terms[3 * N + i] = weight * y * y, terms[4 * N + i] = weight * y * z, terms[5 * N + i] = weight * z * z;
    terms[6 * N + i] = weight * residual * x, terms[7 * N + i] = weight * residual * y;
    terms[8 * N + i] = weight * residual * z;
  }
  return true;
}

// The inverse of J plus the diagonal, and J times the shift less the vector.
static void invert(float *system, const float *terms, const float *shift, const float *diagonal) {
#pragma omp simd
  for (int i = 0; i < N; i++) {
    float xx = terms[i], xy = terms[N + i], xz = terms[2 * N + i];
    float yy = terms[3 * N + i], yz = terms[4 * N + i], zz = terms[5 * N + i];
    float x = shift[i], y = shift[N + i], z = shift[2 * N + i], unit = 1 / diagonal[i];
    system[6 * N + i] = xx * x + xy * y + xz * z - terms[6 * N + i];
    system[7 * N + i] = xy * x + yy * y + yz * z - terms[7 * N + i];
    system[8 * N + i] = xz * x + yz * y + zz * z - terms[8 * N + i];
    // In units of the diagonal, the determinant stays in range at any voxel size.
    xx = xx * unit + 1, yy = yy * unit + 1, zz = zz * unit + 1, xy *= unit, xz *= unit, yz *= unit;
    float cxx = yy * zz - yz * yz, cxy = xz * yz - xy * zz, cxz = xy * yz - xz * yy;
    float scale = unit / (xx * cxx + xy * cxy + xz * cxz);
    system[i] = scale * cxx, system[N + i] = scale * cxy, system[2 * N + i] = scale * cxz;
    system[3 * N + i] = scale * (xx * zz - xz * xz), system[4 * N + i] = scale * (xy * xz - xx * yz);
    system[5 * N + i] = scale * (xx * yy - xy * xy);
  }
}

static void relax(float *out, const float *system, const NeapVolume *shift, int64_t leaf, float coupling) {
  float halo[HALO], pull[3][N];
  for (int c = 0; c < 3; c++) {
    fill_faces(halo, shift, shift->origins[leaf], c);
    for (int row = 0; row < ROWS; row++) {
      const float *at = halo + row_start(row), *given = system + (6 + c) * N + 8 * row;
#pragma omp simd
      for (int z = 0; z < NEAP_LEAF; z++)
        pull[c][8 * row + z] = given[z] + coupling * ((at[z - X] + at[z + X]) + (at[z - Y] + at[z + Y]) +
                                                      (at[z - 1] + at[z + 1]));
    }
  }
#pragma omp simd
  for (int i = 0; i < N; i++) {
    float x = pull[0][i], y = pull[1][i], z = pull[2][i];
    out[i] = system[i] * x + system[N + i] * y + system[2 * N + i] * z;
    out[N + i] = system[N + i] * x + system[3 * N + i] * y + system[4 * N + i] * z;
    out[2 * N + i] = system[2 * N + i] * x + system[4 * N + i] * y + system[5 * N + i] * z;
  }
}

const NeapLeafKernels NEAP_KERNELS(neap_leaf_kernels) = {mean,      median, variation, halve,
                                                         linearise, invert, relax};
