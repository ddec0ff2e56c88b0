// Billows: two octaves of Worley's noise, as one less the squared distance to the nearest of scattered
// points.
#include <math.h>

#include "clouds/kernels.h"
#include "core/memory.h"
#include "core/random.h"
#include "core/simd.h"

enum { TEXELS = NOISE_SIDE * NOISE_SIDE * NOISE_SIDE };

static int texel_at(int x, int y, int z) {
  const int last = NOISE_SIDE - 1;
  return ((z & last) * NOISE_SIDE + (y & last)) * NOISE_SIDE + (x & last);
}

// Raises a dome around a point in each of `cells` cubed cells.
static void scatter_domes(float *heights, int cells) {
  float side = (float)NOISE_SIDE / (float)cells;
  for (int i = 0; i < TEXELS; i++) heights[i] = 0;
  for (int cell = 0; cell < cells * cells * cells; cell++) {
    float centre[3];
    int low[3], high[3];
    for (int axis = 0, rest = cell; axis < 3; axis++, rest /= cells) {
      float jitter = (float)(neap_hash(neap_hash(cells, cell), axis) >> 40) * 0x1p-24F;
      centre[axis] = side * ((float)(rest % cells) + jitter);
      low[axis] = (int)ceilf(centre[axis] - side), high[axis] = (int)floorf(centre[axis] + side);
    }
    for (int z = low[2]; z <= high[2]; z++)
      for (int y = low[1]; y <= high[1]; y++)
        for (int x = low[0]; x <= high[0]; x++) {
          float a = (float)x - centre[0], b = (float)y - centre[1], c = (float)z - centre[2];
          float *height = heights + texel_at(x, y, z);
          *height = neap_maxf(*height, 1 - (a * a + b * b + c * c) * (1.2F / (side * side)));
        }
  }
}

const unsigned *neap_cloud_noise(void) {
  static unsigned words[NOISE_WORDS];
  static bool is_made;
  if (is_made) return words;
  float *values = neap_allocate(2 * sizeof(float) * TEXELS);
  if (!values) return NULL;
  scatter_domes(values, 4);
  scatter_domes(values + TEXELS, 9);
  for (int i = 0; i < TEXELS; i++) values[i] = 255 * (0.68F * values[i] + 0.32F * values[TEXELS + i]) + 0.5F;
  for (int i = 0; i < NOISE_WORDS; i++) {
    int x = i % (NOISE_SIDE + 1), row = i / (NOISE_SIDE + 1);
    for (int corner = 0; corner < 4; corner++)
      words[i] |= ((unsigned)values[texel_at(x, row + corner % 2, row / NOISE_SIDE + corner / 2)] ^ 128)
                  << 8 * corner;
  }
  neap_free(values);
  is_made = true;
  return words;
}
