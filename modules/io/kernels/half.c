// A normal number moves its exponent by 127 - 15 and its fraction by 13 bits. A subnormal half is a count of
// 2^-24, which is the last place of a float near 1/2, so adding 1/2 does its rounding.

#include "io/half.h"

#include "core/simd.h"

enum { SHIFT = 13, BIAS = (127 - 15) << 23, LEAST_NORMAL = 113 << 23, HALF_EXPONENT = 0x7C00 };

NEAP_INLINE uint32_t bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

NEAP_INLINE float float_of(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static bool narrow(uint16_t *restrict out, const float *restrict values, int64_t count) {
  uint32_t largest = 0;
  for (int64_t i = 0; i < count; i++) {
    uint32_t bits = bits_of(values[i]), size = bits & INT32_MAX;
    uint32_t normal = (size - BIAS + 0xFFF + (size >> SHIFT & 1)) >> SHIFT;
    uint32_t subnormal = bits_of(float_of(size) + 0.5F) - bits_of(0.5F);
    out[i] = (uint16_t)((size < LEAST_NORMAL ? subnormal : normal) | (bits >> 16 & 0x8000));
    largest = size > largest ? size : largest;
  }
  return largest < bits_of(NEAP_HALF_OVERFLOW);
}

static void widen(float *restrict out, const uint16_t *restrict halves, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    int32_t size = halves[i] & 0x7FFF;
    uint32_t normal = ((uint32_t)size << SHIFT) + (size >= HALF_EXPONENT ? 2 * BIAS : BIAS);
    uint32_t bits = size & HALF_EXPONENT ? normal : bits_of((float)size * 0x1p-24F);
    out[i] = float_of(bits | (uint32_t)(halves[i] & 0x8000) << 16);
  }
}

const NeapHalfKernels NEAP_KERNELS(neap_half_kernels) = {narrow, widen};
