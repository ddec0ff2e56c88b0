#include "particles/kernels/keys.h"

NEAP_INLINE bool find_keys_in(const NeapKeying *keying, int64_t begin, int64_t end, int dim, int width) {
  const float *restrict position = keying->position;
  int32_t *restrict keys = keying->keys;
  const NeapBins bins = keying->bins;
  float per_side = (float)(1 / bins.side);
  int faults = 0, stride[3] = {1, bins.cells[0], bins.cells[0] * bins.cells[1]};
  for (int64_t i = begin; i < end; i++) {
    int32_t key = 0;
    for (int axis = 0; axis < dim; axis++) {
      float place = position[i * width + axis] * per_side;
      faults |= !(__builtin_fabsf(place) < 3e38F);
      key += stride[axis] * neap_cell_along(place, bins.cells[axis]);
    }
    keys[i] = key;
  }
  return faults;
}

static double find_keys(void *context, int64_t begin, int64_t end) {
  const NeapKeying *keying = context;
  if (keying->width == 4) return find_keys_in(keying, begin, end, 3, 4);
  return keying->width == 2 ? find_keys_in(keying, begin, end, 2, 2) : find_keys_in(keying, begin, end, 3, 3);
}

const NeapKeyKernels NEAP_KERNELS(neap_key_kernels) = {find_keys};
