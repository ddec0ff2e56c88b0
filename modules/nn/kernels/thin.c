// The rows of thin.c. Vectors run along the wide side's channels, and the thin side's are broadcast.
#include "nn/kernels/thin.h"
#include "nn/kernels/channels.h"

// Calls the function with the number of thin channels as a constant.
#define WITH_THIN(thin, function, ...)                                                                       \
  do {                                                                                                       \
    switch (thin) {                                                                                          \
    case 1: function(1, __VA_ARGS__); break;                                                                 \
    case 2: function(2, __VA_ARGS__); break;                                                                 \
    case 3: function(3, __VA_ARGS__); break;                                                                 \
    default: function(4, __VA_ARGS__);                                                                       \
    }                                                                                                        \
  } while (0)

NEAP_INLINE void spread_channels(int thin, int vectors, float *row, const NeapWindow *window,
                                 const float *weight, const float *bias, float slope, const float *ahead) {
  const int64_t wide = window->wide;
  for (int64_t x = 0; x < window->width; x += ROWS) {
    Patch sums;
    int64_t at = x * wide;
    UNROLLED_FOR (int r = 0; r < ROWS; r++, at = opaque(at + wide)) {
      UNROLLED_FOR (int64_t v = 0; v < vectors; v++) {
        sums[r][v] = neap_load(bias + v * NEAP_LANES);
        if (v * NEAP_LANES % LINE == 0) prefetch(ahead, at + v * NEAP_LANES);
      }
    }
    const float *taps = weight;
    for (int line = 0; line < window->line_count; line++) {
      const float *cells = window->lines[line] + x * thin, *end = cells + opaque(3 * (int64_t)thin);
      ROLLED_FOR (; cells < end; cells++, taps += wide)
        add_outer_product(sums, ROWS, vectors, cells, thin, taps, NEAP_LANES);
    }
    at = x * wide;
    const int64_t left = opaque(window->width - x);
    UNROLLED_FOR (int r = 0; r < ROWS; r++, at = opaque(at + wide)) {
      if (r >= left) break;
      UNROLLED_FOR (int64_t v = 0; v < vectors; v++)
        neap_store(row + at + v * NEAP_LANES, leak(sums[r][v], sums[r][v], slope));
    }
  }
}

NEAP_INLINE void spread_row(int thin, float *row, const NeapWindow window, const float *weight,
                            const float *bias, float slope, const float *ahead) {
  for (int64_t c = 0; c < window.wide; c += PAIR) {
    if (window.wide - c > NEAP_LANES)
      spread_channels(thin, 2, row + c, &window, weight + c, bias + c, slope, ahead + c);
    else
      spread_channels(thin, 1, row + c, &window, weight + c, bias + c, slope, ahead + c);
  }
}

static void spread(float *row, const NeapWindow *window, const float *weight, const float *bias, float slope,
                   const float *ahead) {
  WITH_THIN(window->thin, spread_row, row, *window, weight, bias, slope, ahead);
}

#define FOUR_FROM(i) (i), (i) + 2, (i) + 4, (i) + 6
#if NEAP_LANES == 16
#define EVERY_OTHER(i) FOUR_FROM(i), FOUR_FROM((i) + 8), FOUR_FROM((i) + 16), FOUR_FROM((i) + 24)
#else
#define EVERY_OTHER(i) FOUR_FROM(i)
#endif

// Lane i of the result is the sum of the lanes of vector i.
NEAP_INLINE NeapVector sum_lanes(NeapVector v[NEAP_LANES]) {
#if NEAP_LANES == 8
  const __m256 low = _mm256_hadd_ps(_mm256_hadd_ps(v[0], v[1]), _mm256_hadd_ps(v[2], v[3]));
  const __m256 high = _mm256_hadd_ps(_mm256_hadd_ps(v[4], v[5]), _mm256_hadd_ps(v[6], v[7]));
  return _mm256_permute2f128_ps(low, high, 0x20) + _mm256_permute2f128_ps(low, high, 0x31);
#else
  UNROLLED_FOR (int level = 1; level <= __builtin_ctz(NEAP_LANES); level++) {
    UNROLLED_FOR (int64_t i = 0; i < NEAP_LANES >> level; i++) {
      v[i] = __builtin_shufflevector(v[2 * i], v[2 * i + 1], EVERY_OTHER(0)) +
             __builtin_shufflevector(v[2 * i], v[2 * i + 1], EVERY_OTHER(1));
    }
  }
  return v[0];
#endif
}

// Takes as many cells at a time as fill one vector of the thin row.
NEAP_INLINE void gather_row(int thin, float *row, const NeapWindow window, const float *weight,
                            const float *bias, float slope, const float *ahead) {
  const int cells = NEAP_LANES / thin;
  const int64_t wide = window.wide;
  NeapVector biases = {0};
  for (int lane = 0; lane < NEAP_LANES; lane++) biases[lane] = bias[lane % thin];
  for (int64_t x = 0; x < window.width; x += cells) {
    NeapVector sums[NEAP_LANES] = {0};
    for (int64_t c = 0; c < wide; c += NEAP_LANES) {
      UNROLLED_FOR (int i = 0; i < cells; i++) prefetch(ahead, (x + i) * wide + c);
      const float *from = weight + c;
      for (int line = 0; line < window.line_count; line++) {
        NeapVector taps[3 * NEAP_THIN_CHANNELS];
        UNROLLED_FOR (int k = 0; k < 3 * thin; k++, from += wide) taps[k] = neap_load(from);
        const float *at = window.lines[line] + x * wide + c;
        UNROLLED_FOR (int i = 0; i < cells + 2; i++, at += wide) {
          const NeapVector cell = neap_load(at);
          UNROLLED_FOR (int k = 0; k < 3 * thin; k++) {
            const int target = i - k / thin;
            if (target >= 0 && target < cells) sums[target * thin + k % thin] += cell * taps[k];
          }
        }
      }
    }
    const NeapVector result = sum_lanes(sums) + biases;
    store_up_to(row + x * thin, leak(result, result, slope), neap_min(cells, window.width - x) * thin);
  }
}

static void gather(float *row, const NeapWindow *window, const float *weight, const float *bias, float slope,
                   const float *ahead) {
  WITH_THIN(window->thin, gather_row, row, *window, weight, bias, slope, ahead);
}

NEAP_INLINE void correlate_channels(int thin, int vectors, float *gradient, const NeapWindow *window,
                                    const float *row, const float *const ahead[2]) {
  const int64_t wide = window->wide;
  for (int line = 0; line < window->line_count; line++) {
    Patch sums = {0};
    const float *cell = window->lines[line], *next = ahead[line % 2];
    for (int64_t at = 0; at < window->width * wide; at += wide, cell += thin) {
      UNROLLED_FOR (int v = 0; v < vectors * NEAP_LANES; v += LINE) prefetch(next, at + v);
      add_outer_product(sums, 3 * thin, vectors, cell, 1, row + at, NEAP_LANES);
    }
    UNROLLED_FOR (int k = 0; k < 3 * thin; k++, gradient += wide)
      UNROLLED_FOR (int64_t v = 0; v < vectors; v++)
        neap_store(gradient + v * NEAP_LANES, neap_load(gradient + v * NEAP_LANES) + sums[k][v]);
  }
}

NEAP_INLINE void correlate_row(int thin, float *gradient, const NeapWindow window, const float *row,
                               const float *ahead, const float *also_ahead) {
  const int64_t most = 3 * thin <= ROWS ? PAIR : NEAP_LANES;
  for (int64_t c = 0; c < window.wide; c += most) {
    const float *const next[2] = {ahead + c, also_ahead + c};
    if (neap_min(most, window.wide - c) > NEAP_LANES)
      correlate_channels(thin, 2, gradient + c, &window, row + c, next);
    else
      correlate_channels(thin, 1, gradient + c, &window, row + c, next);
  }
}

static void correlate(float *gradient, const NeapWindow *window, const float *row, const float *ahead,
                      const float *also_ahead) {
  WITH_THIN(window->thin, correlate_row, gradient, *window, row, ahead, also_ahead);
}

static void unrectify(float *to, const float *seed, const float *output, int64_t count, float slope) {
  int64_t i = 0;
  for (; i + NEAP_LANES <= count; i += NEAP_LANES)
    neap_store(to + i, leak(neap_load(seed + i), neap_load(output + i), slope));
  if (i < count) store_up_to(to + i, leak(neap_load(seed + i), neap_load(output + i), slope), count - i);
}

static void add(float *restrict to, const float *restrict from, int64_t count) {
  for (int64_t i = 0; i < count; i++) to[i] += from[i];
}

const NeapThinKernels NEAP_KERNELS(neap_thin_kernels) = {
    .lanes = NEAP_LANES,
    .spread = spread,
    .gather = gather,
    .correlate = correlate,
    .unrectify = unrectify,
    .add = add,
};
