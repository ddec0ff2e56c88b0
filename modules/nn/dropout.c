// The mask is a function of one draw and of each element's place, so the adjoint makes it again.
#include "nn/dropout.h"

#include "core/tape.h"
#include "nn/kernels/dropout.h"

static bool apply(NeapTensor *out, const NeapTensor *x, NeapDropoutMask mask) {
  if (!neap_empty(out, x->shape)) return false;
  neap_parallel_for(neap_count(x), 0.5, NEAP_DISPATCH(neap_dropout_kernels)->apply,
                    &(NeapDropoutTask){out->floats, x->floats, mask});
  return true;
}

static bool dropout_adjoint(const NeapBackward *pass) {
  return apply(&pass->gradients[0], &pass->seeds[0], *(const NeapDropoutMask *)pass->options);
}

bool neap_dropout(NeapTensor *out, const NeapTensor *x, NeapRandom *stream, double rate) {
  NEAP_REQUIRE(rate >= 0 && rate < 1, "dropout: the rate must be at least 0 and under 1, not %g", rate);
  if (!neap_require_float("dropout", x)) return false;
  const NeapDropoutMask mask = {.key = neap_hash(stream->key, stream->counter++),
                                .threshold = (uint32_t)(rate * 0x1p32),
                                .scale = (float)(1 / (1 - rate))};
  return apply(out, x, mask) &&
         NEAP_RECORD("dropout", dropout_adjoint, NEAP_INPUTS(x), NEAP_OUTPUTS(out), NEAP_OPTIONS(mask));
}
