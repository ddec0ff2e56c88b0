// One table of differentiable operations. Each is checked for its gradient, for equal bits at any number of
// threads, for agreement between instruction sets, and for giving back all its memory.
#include "support.h"

#include <math.h>

#include "core/elementwise.h"
#include "core/layout.h"
#include "core/matmul.h"
#include "core/memory.h"
#include "core/reduce.h"
#include "core/search.h"
#include "core/tape.h"
#include "core/threads.h"
#include "nn/batch_norm.h"
#include "nn/curl.h"
#include "nn/dropout.h"
#include "nn/upsample.h"
#include "nn/warp.h"

enum { MAX_INPUTS = 3 };

typedef struct {
  const char *name;
  bool (*apply)(NeapTensor *out, const NeapTensor *in, int variant);
  int variants;
  NeapShape shapes[MAX_INPUTS]; // those of rank 0 are not used; the first is large enough to be threaded
} Operation;

static bool unary(NeapTensor *out, const NeapTensor *in, int variant) {
  NeapTensor positive = {0};
  bool needs_positive = variant == NEAP_SQRT || variant == NEAP_LOG || variant == NEAP_POWER;
  bool ok = neap_unary(&positive, NEAP_ABS, in, 0) &&
            neap_unary(out, (NeapUnary)variant, needs_positive ? &positive : in, 0.3F);
  neap_release(&positive);
  return ok;
}

// The second operand is scaled so that no pair is near a tie.
static bool binary(NeapTensor *out, const NeapTensor *in, int variant) {
  NeapTensor larger = {0};
  bool ok = neap_scale(&larger, &in[1], 5) && neap_binary(out, (NeapBinary)variant, &in[0], &larger);
  neap_release(&larger);
  return ok;
}

static bool where(NeapTensor *out, const NeapTensor *in, int variant) {
  NeapTensor mask = test_normal(NEAP_SHAPE(50, 1, 1301), 3), zero = {0}, above = {0};
  bool ok = neap_zeros(&zero, (NeapShape){0}) && neap_binary(&above, NEAP_GREATER, &mask, &zero) &&
            neap_where(out, &above, &in[variant], &in[1 - variant]);
  neap_release(&mask);
  neap_release(&zero);
  neap_release(&above);
  return ok;
}

static bool sum(NeapTensor *out, const NeapTensor *in, int variant) {
  return neap_reduce(out, variant % 2 ? NEAP_MEAN : NEAP_SUM, in, variant / 2 - 1);
}

static bool rearrange(NeapTensor *out, const NeapTensor *in, int variant) {
  int axis = variant % 3;
  switch (variant / 3) {
  case 0: return neap_slice(out, in, axis, 1, 3);
  case 1: return neap_select(out, in, axis, 2);
  case 2: return neap_transpose(out, in, axis, (axis + 1) % 3);
  case 3: return neap_concatenate(out, (const NeapTensor *[]){&in[0], &in[1], &in[0]}, 3, axis);
  case 4: return neap_stack(out, (const NeapTensor *[]){&in[0], &in[1]}, 2, axis + 1);
  default: break;
  }
  NeapTensor indices = {0};
  assert_ok(neap_zeros_as(&indices, NEAP_INT64, NEAP_SHAPE(3)));
  indices.integers[0] = indices.integers[2] = 2;
  bool ok = neap_take(out, in, axis, &indices);
  neap_release(&indices);
  return ok;
}

static bool product(NeapTensor *out, const NeapTensor *in, int variant) {
  (void)variant;
  return neap_matmul(out, &in[0], &in[1]);
}

static bool upsample(NeapTensor *out, const NeapTensor *in, int variant) {
  return neap_upsample(out, in, 2 + variant / 2, variant % 2 ? NEAP_LINEAR : NEAP_NEAREST);
}

static bool curl(NeapTensor *out, const NeapTensor *in, int variant) {
  return neap_curl(out, in, variant);
}

static bool warp(NeapTensor *out, const NeapTensor *in, int variant) {
  (void)variant;
  return neap_warp(out, &in[0], &in[1]);
}

static bool batch_norm(NeapTensor *out, const NeapTensor *in, int variant) {
  NeapTensor mean = {0}, variance = {0};
  bool ok = variant == 0 ? neap_batch_norm(out, &mean, &variance, &in[0], &in[1], &in[2], 1e-5F)
                         : neap_full(&mean, in[1].shape, 0.3F) && neap_full(&variance, in[1].shape, 2) &&
                               neap_batch_norm_held(out, &mean, &variance, &in[0], &in[1], &in[2], 1e-5F);
  neap_release(&mean);
  neap_release(&variance);
  return ok;
}

static bool dropout(NeapTensor *out, const NeapTensor *in, int variant) {
  NeapRandom stream = neap_random_stream((uint64_t)variant);
  return neap_dropout(out, in, &stream, 0.3);
}

static const Operation OPERATIONS[] = {
    {"unary", unary, NEAP_UNARY_COUNT, {{1, {270001}}}},
    {"binary", binary, NEAP_GREATER, {{3, {50, 3, 1301}}, {2, {3, 1}}}},
    {"where", where, 2, {{3, {50, 3, 1301}}, {2, {3, 1}}}},
    {"sum and mean", sum, 8, {{3, {50, 15, 301}}}},
    {"rearrangements", rearrange, 18, {{3, {50, 15, 71}}, {3, {50, 15, 71}}}},
    {"matrix product", product, 1, {{3, {2, 5, 7}}, {2, {7, 3}}}},
    {"vector product", product, 1, {{2, {5, 7}}, {1, {7}}}},
    {"paired products", product, 1, {{3, {2, 5, 7}}, {3, {2, 7, 3}}}},
    {"upsample 2D", upsample, 4, {{4, {3, 25, 23, 19}}}},
    {"upsample 3D", upsample, 4, {{5, {2, 1, 3, 2, 5}}}},
    {"curl 2D", curl, 2, {{4, {5, 47, 53, 1}}}},
    {"curl 3D", curl, 2, {{5, {3, 2, 5, 4, 3}}}},
    {"warp 2D", warp, 1, {{4, {5, 23, 19, 19}}, {4, {5, 23, 19, 2}}}},
    {"warp 3D", warp, 1, {{5, {3, 6, 1, 7, 17}}, {5, {3, 6, 1, 7, 3}}}},
    {"batch norm", batch_norm, 2, {{3, {30, 20, 150}}, {1, {150}}, {1, {150}}}},
    {"dropout", dropout, 1, {{1, {270001}}}},
};

typedef struct {
  int count;
  NeapTensor inputs[MAX_INPUTS], output, weights, gradients[MAX_INPUTS];
} Trial;

// Inputs are 0.5 to 2 in size, away from the kinks and poles at zero. The value is Σ weights · output.
static Trial differentiate(const Operation *operation, int variant) {
  Trial trial = {0};
  NeapTensor weighted = {0}, value = {0}, *gradients[MAX_INPUTS];
  assert_ok(neap_tape_begin());
  for (int k = 0; k < MAX_INPUTS && operation->shapes[k].rank; k++, trial.count++) {
    NeapTensor *input = &trial.inputs[k];
    *input = test_normal(operation->shapes[k], (uint64_t)k);
    for (int64_t i = 0, count = neap_count(input); i < count; i++)
      input->floats[i] = copysignf(0.5F + fminf(1.5F, fabsf(input->floats[i])), input->floats[i]);
    assert_ok(neap_tape_watch(input));
    gradients[k] = &trial.gradients[k];
  }
  assert_ok(operation->apply(&trial.output, trial.inputs, variant));
  trial.weights = test_normal(trial.output.shape, 9);
  assert_ok(neap_binary(&weighted, NEAP_MULTIPLY, &trial.output, &trial.weights));
  assert_ok(neap_reduce(&value, NEAP_SUM, &weighted, NEAP_ALL_AXES));
  assert_ok(neap_tape_backward(&value, gradients));
  neap_tape_end();
  neap_release(&weighted);
  neap_release(&value);
  return trial;
}

static void release_trial(Trial *trial) {
  neap_release(&trial->output);
  neap_release(&trial->weights);
  for (int k = 0; k < MAX_INPUTS; k++) {
    neap_release(&trial->inputs[k]);
    neap_release(&trial->gradients[k]);
  }
}

static double value_moved(const Operation *operation, int variant, const Trial *trial, int k,
                          const NeapTensor *direction, float by) {
  NeapTensor inputs[MAX_INPUTS] = {trial->inputs[0], trial->inputs[1], trial->inputs[2]}, step = {0},
             output = {0};
  inputs[k] = (NeapTensor){0};
  assert_ok(neap_scale(&step, direction, by));
  assert_ok(neap_binary(&inputs[k], NEAP_ADD, &trial->inputs[k], &step));
  assert_ok(operation->apply(&output, inputs, variant));
  double value = neap_dot(&output, &trial->weights);
  neap_release(&inputs[k]);
  neap_release(&step);
  neap_release(&output);
  return value;
}

static void check_gradients(const Operation *operation, int variant, const Trial *trial) {
  const float step = 5e-3F;
  for (int k = 0; k < trial->count; k++) {
    NeapTensor direction = test_normal(trial->inputs[k].shape, 7);
    double measured = (value_moved(operation, variant, trial, k, &direction, step) -
                       value_moved(operation, variant, trial, k, &direction, -step)) /
                      (2 * step);
    double claimed = neap_dot(&trial->gradients[k], &direction);
    if (!(fabs(measured - claimed) <= 2e-3 * sqrt(neap_dot(&trial->gradients[k], &trial->gradients[k]))))
      fail_msg("%s %d, input %d: the tape gives %g, and differences %g", operation->name, variant, k, claimed,
               measured);
    neap_release(&direction);
  }
}

static void compare(const Operation *operation, int variant, const Trial *expected, double tolerance) {
  Trial trial = differentiate(operation, variant);
  double error = test_relative_error(&trial.output, &expected->output);
  for (int k = 0; k < trial.count; k++)
    error = fmax(error, test_relative_error(&trial.gradients[k], &expected->gradients[k]));
  if (error > tolerance) fail_msg("%s %d is off by %g", operation->name, variant, error);
  release_trial(&trial);
}

static void check_operation(void **state) {
  const Operation *operation = *state;
  for (int variant = 0; variant < operation->variants; variant++) {
    neap_set_threads(1);
    Trial trial = differentiate(operation, variant);
    size_t live = neap_memory_use().live;
    check_gradients(operation, variant, &trial);
    neap_set_threads(3);
    compare(operation, variant, &trial, 0);
    neap_set_threads(1);
    for (int isa = 0; test_use_isa(isa); isa++) compare(operation, variant, &trial, 2e-6);
    assert_int_equal(neap_memory_use().live, live);
    release_trial(&trial);
  }
}

int main(void) {
  enum { COUNT = sizeof OPERATIONS / sizeof *OPERATIONS };
  struct CMUnitTest tests[COUNT];
  for (int i = 0; i < COUNT; i++)
    tests[i] = (struct CMUnitTest){OPERATIONS[i].name, check_operation, NULL, NULL, (void *)&OPERATIONS[i]};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
