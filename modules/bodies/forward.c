// The formulas, over doubles.
#include "bodies/formulas.h"

bool neap_mechanism_forward(NeapTensor *const *results, const NeapMechanismLayout *layout,
                            const NeapTensor *inputs) {
  Real *arrays[NEAP_MECHANISM_INPUTS + NEAP_MECHANISM_MAX_RESULTS] = {0},
                                       **out = arrays + NEAP_MECHANISM_INPUTS;
  int count = neap_mechanism_results(layout->operation);
  Real *block = allocate_arrays(arrays, inputs, (const NeapTensor *const *)results, count);
  bool ok = block && evaluate(layout, arrays, out);
  for (int i = 0; ok && i < count; i++)
    for (int64_t j = 0, size = neap_count(results[i]); j < size; j++)
      results[i]->floats[j] = (float)out[i][j];
  neap_free(block);
  return ok;
}
