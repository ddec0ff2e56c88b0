// The formulas' adjoint: they run again and leave a trace, along which the seeds go back.
#define TRACED
#include "bodies/formulas.h"

// The wanted inputs were given the first nodes, in order.
static bool sweep(const NeapBackward *pass, Real *const *out, int count) {
  size_t bytes = ((size_t)neap_trace.nodes + 1) * sizeof(double);
  double *gradients = neap_allocate(bytes);
  if (!gradients) return false;
  memset(gradients, 0, bytes);
  for (int i = 0; i < count; i++)
    for (int64_t j = 0, size = neap_count(&pass->seeds[i]); j < size; j++)
      if (out[i][j].node <= neap_trace.nodes) gradients[out[i][j].node] += pass->seeds[i].floats[j];
  bool ok = neap_trace_sweep(gradients);
  const double *next = gradients + 1;
  for (int i = 0; ok && i < NEAP_MECHANISM_INPUTS; i++) {
    if (!pass->wanted[i]) continue;
    ok = neap_empty(&pass->gradients[i], pass->shapes[i]);
    for (int64_t j = 0, size = neap_shape_count(pass->shapes[i]); ok && j < size; j++)
      pass->gradients[i].floats[j] = (float)*next++;
  }
  neap_free(gradients);
  return ok;
}

bool neap_mechanism_backward(const NeapBackward *pass, const NeapMechanismLayout *layout,
                             const NeapTensor *inputs) {
  Real *arrays[NEAP_MECHANISM_INPUTS + NEAP_MECHANISM_MAX_RESULTS] = {0},
                                       **out = arrays + NEAP_MECHANISM_INPUTS;
  const NeapTensor *seeds[NEAP_MECHANISM_MAX_RESULTS];
  int count = neap_mechanism_results(layout->operation);
  for (int i = 0; i < count; i++) seeds[i] = &pass->seeds[i];
  Real *block = allocate_arrays(arrays, inputs, seeds, count);
  bool ok = block && neap_trace_begin();
  for (int i = 0; ok && i < NEAP_MECHANISM_INPUTS; i++)
    for (int64_t j = 0, size = pass->wanted[i] ? neap_count(&inputs[i]) : 0; j < size; j++)
      arrays[i][j].node = neap_trace_node();
  ok = ok && evaluate(layout, arrays, out) && sweep(pass, out, count);
  neap_trace_end();
  neap_free(block);
  return ok;
}
