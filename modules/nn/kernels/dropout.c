// The hash is MurmurHash3's 32-bit finaliser, twice: AVX2 cannot multiply the 64-bit words of core/random.
#include "nn/kernels/dropout.h"

#include "core/simd.h"

NEAP_INLINE uint32_t mix(uint32_t x) {
  x = (x ^ (x >> 16)) * 0x85EBCA6BU;
  x = (x ^ (x >> 13)) * 0xC2B2AE35U;
  return x ^ (x >> 16);
}

static void apply(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapDropoutTask task = *(const NeapDropoutTask *)context;
  const uint32_t low = (uint32_t)task.mask.key, high = (uint32_t)(task.mask.key >> 32);
  uint32_t place = (uint32_t)begin + low;
#pragma omp simd linear(place)
  for (int64_t i = begin; i < end; i++) {
    task.to[i] = task.from[i] * (mix(mix(place) ^ high) >= task.mask.threshold ? task.mask.scale : 0);
    place++;
  }
}

const NeapDropoutKernels NEAP_KERNELS(neap_dropout_kernels) = {apply};
