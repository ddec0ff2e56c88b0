// Fused rollouts have three paths: lone, single and in blocks. Under each instruction set they must agree,
// and their adjoint must match differences. The Lua specs compare them with layers and with the true models.
#include "support.h"

#include <math.h>

#include "core/elementwise.h"
#include "core/layout.h"
#include "core/memory.h"
#include "core/reduce.h"
#include "core/tape.h"
#include "core/threads.h"
#include "dynamics/simulate.h"
#include "fused/rollout.h"

enum { STEPS = 18, BATCH = 19, INPUTS = 3 };

typedef struct {
  int states, headings;
  NeapFusedForm form;
  int widths[3];
} Case;

// The one with SiLU has masks.
static const Case CASES[] = {{7, 1, {1, 2, NEAP_FUSED_SILU, false}, {33}},
                             {13, 2, {1, 3, NEAP_FUSED_TANH, false}, {16, 150}},
                             {37, 4, {2, 4, NEAP_FUSED_SMOOTHSTEP, true}, {5, 48, 9}},
                             {7, 0, {2, 1, NEAP_FUSED_TANH, false}, {0}}};

typedef struct {
  NeapTensor owned[NEAP_FUSED_MAX_TENSORS];
  const NeapTensor *given[NEAP_FUSED_MAX_TENSORS];
} Tensors;

static void put(Tensors *t, int index, NeapTensor tensor) {
  neap_release(&t->owned[index]);
  t->owned[index] = tensor, t->given[index] = &t->owned[index];
}

static NeapTensor normal(NeapShape shape, int seed, float spread, float mean) {
  NeapTensor tensor = test_normal(shape, (uint64_t)seed);
  for (int64_t i = 0; i < neap_count(&tensor); i++) tensor.floats[i] = tensor.floats[i] * spread + mean;
  return tensor;
}

// The listed numbers, or else 0, 1, ... in each run of `period`.
static NeapTensor integers(NeapShape shape, const int64_t *values, int period) {
  NeapTensor tensor = {0};
  assert_ok(neap_zeros_as(&tensor, NEAP_INT64, shape));
  for (int64_t i = 0; i < neap_count(&tensor); i++) tensor.integers[i] = values ? values[i] : i % period;
  return tensor;
}

static void make(Tensors *t, const Case *c, int batch) {
  const int64_t n = c->states, size = n + INPUTS + 2, parts = c->form.parts, depth = c->form.depth;
  NeapTensor start = normal(NEAP_SHAPE(BATCH, n), 1, 1, 0),
             inputs = normal(NEAP_SHAPE(STEPS, BATCH, INPUTS), 2, 1, 0);
  for (int64_t i = 0; i < BATCH; i++) start.floats[i * n + 2] += 5;
  assert_ok(neap_slice(&t->owned[NEAP_FUSED_START], &start, 0, 0, batch));
  assert_ok(neap_slice(&t->owned[NEAP_FUSED_INPUTS], &inputs, 1, 0, batch));
  t->given[NEAP_FUSED_START] = &t->owned[NEAP_FUSED_START],
  t->given[NEAP_FUSED_INPUTS] = &t->owned[NEAP_FUSED_INPUTS];
  neap_release(&start), neap_release(&inputs);
  put(t, NEAP_FUSED_READING, normal(NEAP_SHAPE(4, size), 3, 0.5F, 0));
  put(t, NEAP_FUSED_WRITING, normal(NEAP_SHAPE(3, n), 4, 0.02F, 0));
  for (int64_t i = 0; i < n; i++) t->owned[NEAP_FUSED_WRITING].floats[i] += 0.1F;
  put(t, NEAP_FUSED_SOURCES, integers(NEAP_SHAPE(parts * size), NULL, (int)size));
  put(t, NEAP_FUSED_TARGETS, integers(NEAP_SHAPE(parts * n), NULL, (int)n));
  put(t, NEAP_FUSED_ANGLES, integers(NEAP_SHAPE(1), (int64_t[]){n - 1}, 0));
  put(t, NEAP_FUSED_CENTRED, integers(NEAP_SHAPE(2, 2), (int64_t[]){0, 5, 1, 6}, 0));
  if (c->headings) {
    const int64_t pairs[] = {0, 1, 0, 4, 3, c->headings == 2, n, n + 2, 0, 17, 15, 0};
    put(t, NEAP_FUSED_HEADING,
        integers(NEAP_SHAPE(c->headings), c->headings == 4 ? (int64_t[]){0, 1, 2, 3} : (int64_t[]){2, 5}, 0));
    put(t, NEAP_FUSED_PAIRS, integers(NEAP_SHAPE(n > 17 ? 4 : 3, 3), pairs, 0));
  }
  if (c->form.activation == NEAP_FUSED_SILU) {
    NeapTensor masks = normal(NEAP_SHAPE(STEPS, BATCH, c->widths[0] + c->widths[1]), 5, 0.3F, 1), some = {0};
    assert_ok(neap_slice(&some, &masks, 1, 0, batch));
    put(t, NEAP_FUSED_MASKS, some), neap_release(&masks);
  }
  for (int part = 0, index = NEAP_FUSED_WEIGHTS; part < parts; part++, index++) {
    for (int64_t i = 0, from = size; i < depth; i++, index += 2) {
      int64_t to = i + 1 < depth ? c->widths[i] : n;
      put(t, index, normal(NEAP_SHAPE(from, to), index, 1 / sqrtf((float)from), 0));
      put(t, index + 1, normal(NEAP_SHAPE(to), index + 1, 0.3F, 0));
      from = to;
    }
    NeapShape shortcut = c->form.is_reduced ? NEAP_SHAPE(c->widths[0], c->widths[2]) : NEAP_SHAPE(size, n);
    if (depth > 1) put(t, index, normal(shortcut, index, 0.2F, 0));
  }
}

static void release(Tensors *t) {
  for (int i = 0; i < NEAP_FUSED_MAX_TENSORS; i++) neap_release(&t->owned[i]);
}

static NeapTensor roll(const Case *c, const Tensors *t) {
  NeapTensor states = {0};
  int stray = 0;
  assert_ok(neap_fused_rollout(&states, &stray, c->form, t->given));
  return states;
}

static bool is_variable(const Tensors *t, int index) {
  return t->given[index] && (index <= NEAP_FUSED_INPUTS || index >= NEAP_FUSED_WEIGHTS);
}

static double value_moved(const Case *c, Tensors *t, int index, const NeapTensor *direction, float by,
                          const NeapTensor *weights) {
  NeapTensor step = {0}, moved = {0};
  assert_ok(neap_scale(&step, direction, by) && neap_binary(&moved, NEAP_ADD, &t->owned[index], &step));
  t->given[index] = &moved;
  NeapTensor states = roll(c, t);
  double value = neap_dot(&states, weights);
  t->given[index] = &t->owned[index];
  neap_release(&step), neap_release(&moved), neap_release(&states);
  return value;
}

// Returns the states that it recorded.
static NeapTensor check_gradients(const Case *c, Tensors *t) {
  NeapTensor weighted = {0}, value = {0}, gradients[NEAP_FUSED_MAX_TENSORS] = {0},
             *wanted[NEAP_FUSED_MAX_TENSORS];
  assert_ok(neap_tape_begin());
  for (int i = 0, count = 0; i < NEAP_FUSED_MAX_TENSORS; i++)
    if (is_variable(t, i) && (wanted[count++] = &gradients[i])) assert_ok(neap_tape_watch(&t->owned[i]));
  NeapTensor states = roll(c, t), weights = test_normal(states.shape, 9);
  assert_ok(neap_binary(&weighted, NEAP_MULTIPLY, &states, &weights) &&
            neap_reduce(&value, NEAP_SUM, &weighted, NEAP_ALL_AXES));
  assert_ok(neap_tape_backward(&value, wanted));
  neap_tape_end();
  for (int i = 0; i < NEAP_FUSED_MAX_TENSORS; i++) {
    if (!is_variable(t, i)) continue;
    NeapTensor direction = test_normal(t->owned[i].shape, 7);
    const float step = i == NEAP_FUSED_INPUTS ? 2e-2F : 2e-3F;
    double measured = (value_moved(c, t, i, &direction, step, &weights) -
                       value_moved(c, t, i, &direction, -step, &weights)) /
                      (2 * step);
    double claimed = neap_dot(&gradients[i], &direction);
    if (!(fabs(measured - claimed) <= 1e-2 * sqrt(neap_dot(&gradients[i], &gradients[i]))))
      fail_msg("%d states, tensor %d: the tape gives %g, and differences %g", c->states, i, claimed,
               measured);
    neap_release(&direction), neap_release(&gradients[i]);
  }
  neap_release(&weighted), neap_release(&value), neap_release(&weights);
  return states;
}

static void paths_agree_and_differentiate(void **state) {
  (void)state;
  // The tape keeps its lists, so the largest case grows them first.
  Tensors largest = {0};
  make(&largest, &CASES[2], 1);
  NeapTensor first = check_gradients(&CASES[2], &largest);
  neap_release(&first), release(&largest);
  const size_t live = neap_memory_use().live;
  for (const Case *c = CASES; c < CASES + sizeof CASES / sizeof *CASES; c++) {
    Tensors all = {0};
    make(&all, c, BATCH);
    neap_set_threads(1);
    NeapTensor expected = roll(c, &all);
    neap_set_threads(3);
    for (int isa = 0; test_use_isa(isa); isa++)
      for (const int *batch = (const int[]){1, 3, BATCH, 0}; *batch; batch++) {
        Tensors some = {0};
        make(&some, c, *batch);
        NeapTensor part = {0}, plain = roll(c, &some), recorded = check_gradients(c, &some);
        assert_ok(neap_slice(&part, &expected, 1, 0, *batch));
        assert_true(test_relative_error(&plain, &part) < 1e-5 &&
                    test_relative_error(&recorded, &part) < 1e-5);
        neap_release(&part), neap_release(&plain), neap_release(&recorded), release(&some);
      }
    neap_release(&expected), release(&all);
  }
  assert_int_equal(neap_memory_use().live, live);
}

static void misfits_are_refused(void **state) {
  (void)state;
  const int misfits[] = {NEAP_FUSED_INPUTS,      NEAP_FUSED_MASKS,      NEAP_FUSED_READING,
                         NEAP_FUSED_WRITING,     NEAP_FUSED_SOURCES,    NEAP_FUSED_PAIRS,
                         NEAP_FUSED_WEIGHTS + 1, NEAP_FUSED_WEIGHTS + 4};
  for (size_t i = 0; i < sizeof misfits / sizeof *misfits; i++) {
    Tensors t = {0};
    NeapTensor states = {0};
    int stray = 0;
    make(&t, CASES, 1);
    put(&t, misfits[i], normal(NEAP_SHAPE(2, 2), 1, 1, 0));
    assert_fails_with(neap_fused_rollout(&states, &stray, CASES->form, t.given), "rollout:");
    neap_release(&states), release(&t);
  }
}

static void simulators_agree_between_instruction_sets(void **state) {
  (void)state;
  const int sizes[NEAP_MODEL_COUNT][3] = {{6, 5, 11}, {6, 4, 7}, {13, 7, 8}, {120, 9, 22}};
  for (int model = 0; model < NEAP_MODEL_COUNT; model++) {
    NeapTensor start = test_normal(NEAP_SHAPE(2, sizes[model][0]), 1),
               inputs = test_normal(NEAP_SHAPE(3, 2, sizes[model][1]), 2);
    NeapTensor parameters = normal(NEAP_SHAPE(sizes[model][2]), 3, 0.1F, 1), expected = {0};
    const NeapSimulation simulation = {(NeapModel)model, true, true, 0.01, 4};
    assert_ok(neap_simulate(&expected, simulation, &parameters, &start, &inputs));
    for (int isa = 0; test_use_isa(isa); isa++) {
      NeapTensor states = {0};
      assert_ok(neap_simulate(&states, simulation, &parameters, &start, &inputs));
      assert_true(test_relative_error(&states, &expected) < 1e-5);
      neap_release(&states);
    }
    neap_release(&start), neap_release(&inputs), neap_release(&parameters), neap_release(&expected);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(paths_agree_and_differentiate),
                                     cmocka_unit_test(misfits_are_refused),
                                     cmocka_unit_test(simulators_agree_between_instruction_sets)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
