// Convolution against its definition, summed in double.
#include <math.h>
#include <stdlib.h>

#include "core/elementwise.h"
#include "core/isa.h"
#include "core/memory.h"
#include "core/random.h"
#include "core/reduce.h"
#include "core/simd.h"
#include "core/tape.h"
#include "core/threads.h"
#include "nn/convolution.h"
#include "support.h"

enum { INPUT, WEIGHT, BIAS, OUTPUT, ARRAYS };
enum { ALL_GRADIENTS = 1 << INPUT | 1 << WEIGHT | 1 << BIAS };

// Of the largest element. Winograd's F(4x4, 3x3) is the least exact method.
static const double TOLERANCE = 2e-5;

typedef struct {
  int64_t batch, cells[3], in, out, kernel[3]; // axes z, y, x; a z of 0 means 2D
  NeapConvolution options;
  bool no_bias;
} Case;

#define K2                                                                                                   \
  { 0, 3, 3 }
#define K3                                                                                                   \
  { 3, 3, 3 }
#define LINEAR(stride_)                                                                                      \
  { .stride = (stride_) }
#define LEAKY(stride_)                                                                                       \
  { .stride = (stride_), .rectify = true, .slope = 0.2F }
#define UPSAMPLED(stride_)                                                                                   \
  { .stride = (stride_), .upsample = true, .rectify = true, .slope = 0.2F }

static const Case CASES[] = {
    // Winograd: whole and ragged tiles and vectors, several blocks, and workers that start inside a sample.
    {2, {0, 16, 12}, 32, 32, K2, LEAKY(1), false},
    {1, {0, 65, 49}, 16, 16, K2, LEAKY(1), false},
    {5, {0, 9, 7}, 35, 21, K2, LINEAR(1), true},
    {3, {0, 1, 1}, 5, 50, K2, {.stride = 1, .rectify = true, .slope = 0}, false},
    {1, {0, 2, 150}, 7, 6, K2, {.stride = 1, .rectify = true, .slope = 3}, false},
    {1, {0, 150, 1}, 48, 17, K2, LEAKY(1), false},
    {2, {0, 10, 11}, 1, 1, K2, LINEAR(1), false},
    {512, {0, 1, 1}, 65, 64, K2, LEAKY(1), false},
    {2, {0, 8, 6}, 32, 16, K2, UPSAMPLED(1), false},
    {1, {0, 33, 25}, 18, 9, K2, UPSAMPLED(1), false},
    {3, {0, 1, 1}, 16, 2, K2, {.stride = 1, .upsample = true}, true},
    {2, {0, 16, 12}, 32, 16, K2, LEAKY(2), false},
    {1, {0, 33, 25}, 19, 33, K2, LEAKY(2), false},
    {3, {0, 10, 3}, 2, 16, K2, LINEAR(2), true},
    {2, {0, 1, 2}, 8, 8, K2, LEAKY(2), false},
    // Thin layers.
    {1, {0, 65, 49}, 2, 32, K2, LEAKY(1), false},
    {1, {0, 65, 49}, 32, 2, K2, LINEAR(1), false},
    {2, {0, 9, 7}, 1, 16, K2, LINEAR(1), true},
    {2, {0, 9, 19}, 16, 1, K2, LEAKY(1), true},
    {3, {0, 1, 13}, 3, 48, K2, LEAKY(1), false},
    {3, {0, 5, 1}, 48, 3, K2, LEAKY(1), false},
    {2, {0, 6, 12}, 4, 24, K2, LEAKY(1), false},
    {2, {0, 6, 12}, 32, 4, K2, LINEAR(1), false},
    {1, {7, 9, 10}, 3, 16, K3, LEAKY(1), false},
    {2, {5, 4, 11}, 16, 3, K3, LEAKY(1), false},
    // Three dimensions: Winograd, and then planes too small for it.
    {1, {5, 9, 10}, 16, 16, K3, LEAKY(1), false},
    {2, {1, 21, 18}, 5, 19, K3, LINEAR(1), true},
    {2, {3, 5, 4}, 17, 6, K3, UPSAMPLED(1), false},
    {2, {5, 6, 7}, 8, 9, K3, LEAKY(2), false},
    {1, {6, 9, 4}, 16, 16, K3, LEAKY(2), false},
    {2, {3, 4, 3}, 16, 9, K3, LEAKY(1), false},
    {1, {4, 3, 5}, 3, 4, {2, 1, 4}, LINEAR(1), false},
    {1, {2, 3, 2}, 4, 3, K3, UPSAMPLED(2), false},
    // Other kernels, strides and widths, which oneDNN takes.
    {2, {0, 9, 7}, 16, 24, {0, 1, 1}, LEAKY(1), false},
    {2, {0, 9, 8}, 5, 3, {0, 1, 1}, LINEAR(2), true},
    {1, {0, 30, 31}, 8, 16, {0, 5, 5}, LEAKY(1), false},
    {2, {0, 7, 6}, 33, 47, {0, 5, 5}, UPSAMPLED(1), false},
    {2, {3, 4, 5}, 32, 32, {2, 3, 4}, LEAKY(2), false},
    {2, {0, 8, 7}, 3, 5, {0, 2, 2}, LEAKY(1), false},
    {2, {0, 8, 7}, 16, 16, {0, 4, 4}, LINEAR(2), false},
    {1, {0, 2, 1}, 2, 17, {0, 7, 7}, LINEAR(1), false},
    {2, {0, 11, 10}, 6, 4, K2, LEAKY(3), false},
    {2, {0, 3, 4}, 6, 4, K2, LEAKY(INT32_MAX), false},
    {2, {0, 5, 4}, 6, 4, K2, UPSAMPLED(2), false},
    {2, {0, 5, 4}, 4, 6, {0, 1, 5}, UPSAMPLED(1), false},
    {1, {0, 2, 1}, 300, 16, K2, LEAKY(1), false},
    // Wide layers: ragged slices, two chunks that part inside a row of tiles, and each scheme in 2D and 3D.
    {1, {0, 2, 1}, 70, 65, K2, LEAKY(1), false},
    {2, {0, 6, 9}, 96, 48, K2, LINEAR(1), true},
    {2, {0, 3, 2}, 33, 130, K2, UPSAMPLED(1), false},
    {3, {0, 1, 198}, 65, 64, K2, LEAKY(2), false},
    {2, {3, 4, 5}, 17, 40, K3, LEAKY(1), false},
    {2, {2, 3, 1}, 35, 18, K3, UPSAMPLED(1), false},
    {2, {5, 3, 4}, 32, 32, K3, LEAKY(2), true},
    {1, {0, 1, 2}, 17, 531, K2, LEAKY(1), false},
    // Nothing to do.
    {0, {0, 4, 4}, 16, 16, K2, LEAKY(1), false},
    {2, {0, 0, 4}, 2, 16, K2, LEAKY(2), false},
};
enum { CASE_COUNT = sizeof CASES / sizeof *CASES };

typedef struct {
  Case layer;
  NeapTensor arrays[3], seed;
} Problem;

static int64_t seen_cells(const Case *layer, int axis) {
  if (axis == 0 && layer->kernel[0] == 0) return 1;
  return layer->cells[axis] * (layer->options.upsample ? 2 : 1);
}

static int64_t output_cells(const Case *layer, int axis) {
  return (seen_cells(layer, axis) + layer->options.stride - 1) / layer->options.stride;
}

static Problem make_problem(Case c) {
  Problem problem = {.layer = c};
  const int64_t z = output_cells(&c, 0), y = output_cells(&c, 1), x = output_cells(&c, 2);
  const bool flat = c.kernel[0] == 0;
  const NeapShape shapes[ARRAYS] = {
      flat ? NEAP_SHAPE(c.batch, c.cells[1], c.cells[2], c.in)
           : NEAP_SHAPE(c.batch, c.cells[0], c.cells[1], c.cells[2], c.in),
      flat ? NEAP_SHAPE(c.kernel[1], c.kernel[2], c.in, c.out)
           : NEAP_SHAPE(c.kernel[0], c.kernel[1], c.kernel[2], c.in, c.out),
      NEAP_SHAPE(c.out), flat ? NEAP_SHAPE(c.batch, y, x, c.out) : NEAP_SHAPE(c.batch, z, y, x, c.out)};
  for (int i = 0; i < 3; i++) problem.arrays[i] = test_normal(shapes[i], i);
  problem.seed = test_normal(shapes[OUTPUT], OUTPUT);
  return problem;
}

static void release_all(NeapTensor *tensors, int count) {
  for (int i = 0; i < count; i++) neap_release(&tensors[i]);
}

static void release_problem(Problem *problem) {
  release_all(problem->arrays, 3);
  neap_release(&problem->seed);
}

// The output, and the gradients of its product with the seed for the arrays whose bits are set in `wanted`.
static void solve(NeapTensor results[ARRAYS], const Problem *problem, int wanted) {
  NeapTensor arrays[3], *gradients[3], product = {0}, total = {0};
  assert_true(neap_tape_begin());
  for (int i = 0, watched = 0; i < 3; i++) {
    arrays[i] = neap_detach(&problem->arrays[i]);
    if (!(wanted >> i & 1)) continue;
    assert_true(neap_tape_watch(&arrays[i]));
    gradients[watched++] = &results[i];
  }
  const NeapTensor *bias = problem->layer.no_bias ? NULL : &arrays[BIAS];
  assert_ok(neap_convolve(&results[OUTPUT], &arrays[INPUT], &arrays[WEIGHT], bias, problem->layer.options));
  assert_ok(neap_binary(&product, NEAP_MULTIPLY, &results[OUTPUT], &problem->seed));
  assert_ok(neap_reduce(&total, NEAP_SUM, &product, NEAP_ALL_AXES));
  assert_ok(neap_tape_backward(&total, gradients));
  neap_tape_end();
  assert_true(neap_same_shape(results[OUTPUT].shape, problem->seed.shape));
  release_all(arrays, 3);
  neap_release(&product);
  neap_release(&total);
}

// The input cell that a tap of an output cell meets, or -1 in the padding. All are counted in row-major
// order.
static int64_t cell_under(const Case *layer, int64_t cell, int64_t tap) {
  int64_t index = 0, step = 1;
  for (int axis = 2; axis >= (layer->kernel[0] ? 0 : 1); axis--) {
    const int64_t kernel = layer->kernel[axis], outputs = output_cells(layer, axis);
    const int64_t seen = cell % outputs * layer->options.stride + tap % kernel - (kernel - 1) / 2;
    if (seen < 0 || seen >= seen_cells(layer, axis)) return -1;
    index += (layer->options.upsample ? seen / 2 : seen) * step;
    step *= layer->cells[axis], cell /= outputs, tap /= kernel;
  }
  return index + cell * step;
}

// The slope of the rectifier is taken from `output`, since rounding decides it next to zero.
static void solve_plainly(double *truth[ARRAYS], const Problem *problem, const float *output) {
  const Case *layer = &problem->layer;
  const float *input = problem->arrays[INPUT].floats, *weight = problem->arrays[WEIGHT].floats;
  const int64_t in = layer->in, out = layer->out, taps = neap_count(&problem->arrays[WEIGHT]) / (in * out);
  const double slope = layer->options.rectify ? layer->options.slope : 1;
  for (int i = 0; i < ARRAYS; i++)
    truth[i] =
        calloc((size_t)neap_count(i == OUTPUT ? &problem->seed : &problem->arrays[i]) + 1, sizeof(double));
  for (int64_t at = 0, count = neap_count(&problem->seed); at < count; at++) {
    const int64_t o = at % out;
    const double seed = problem->seed.floats[at] * (output[at] > 0 ? 1 : slope);
    double sum = layer->no_bias ? 0 : problem->arrays[BIAS].floats[o];
    if (!layer->no_bias) truth[BIAS][o] += seed;
    for (int64_t tap = 0; tap < taps; tap++) {
      const int64_t cell = cell_under(layer, at / out, tap);
      for (int64_t i = 0; cell >= 0 && i < in; i++) {
        const int64_t x = cell * in + i, w = (tap * in + i) * out + o;
        sum += (double)input[x] * weight[w];
        truth[INPUT][x] += seed * weight[w];
        truth[WEIGHT][w] += seed * input[x];
      }
    }
    truth[OUTPUT][at] = sum > 0 ? sum : sum * slope;
  }
}

// Where the truth is NaN, so must the result be. A NaN may also spread within its own sample.
static void assert_near(const NeapTensor *result, const double *truth, int64_t clean_from, int index,
                        int array) {
  const int64_t count = neap_count(result);
  double largest = 0;
  for (int64_t i = 0; i < count; i++) largest = fmax(largest, fabs(truth[i]));
  for (int64_t i = 0; i < count; i++) {
    const double value = result->floats[i];
    if (isnan(value) ? isnan(truth[i]) || i < clean_from : fabs(value - truth[i]) <= TOLERANCE * largest)
      continue;
    fail_msg("case %d, array %d, %s, %d threads: element %lld is %g, not %g", index, array,
             neap_isa_name(neap_isa()), neap_threads(), (long long)i, value, truth[i]);
  }
}

static bool same_signs(const NeapTensor *a, const NeapTensor *b) {
  for (int64_t i = 0, count = neap_count(a); i < count; i++)
    if ((a->floats[i] > 0) != (b->floats[i] > 0)) return false;
  return true;
}

// Runs on every instruction set. With `poisoned`, the first sample of the input and of the seed holds a NaN.
static void check_case(Case layer, int index, int most_threads, bool poisoned) {
  Problem problem = make_problem(layer);
  int64_t clean_from[ARRAYS] = {0};
  if (poisoned) {
    clean_from[INPUT] = neap_count(&problem.arrays[INPUT]) / problem.layer.batch;
    clean_from[OUTPUT] = neap_count(&problem.seed) / problem.layer.batch;
    clean_from[WEIGHT] = INT64_MAX;
    problem.arrays[INPUT].floats[clean_from[INPUT] - 1] = problem.seed.floats[clean_from[OUTPUT] - 1] = NAN;
  }
  double *truth[ARRAYS] = {NULL};
  NeapTensor signs = {0};
  for (int isa = 0; test_use_isa(isa); isa++) {
    for (int threads = 1; threads <= most_threads; threads++) {
      neap_set_threads(threads);
      NeapTensor results[ARRAYS] = {0};
      solve(results, &problem, ALL_GRADIENTS);
      if (!truth[0] || !same_signs(&signs, &results[OUTPUT])) {
        for (int i = 0; i < ARRAYS; i++) free(truth[i]);
        neap_release(&signs);
        signs = neap_detach(&results[OUTPUT]);
        solve_plainly(truth, &problem, signs.floats);
      }
      for (int i = 0; i < ARRAYS; i++) assert_near(&results[i], truth[i], clean_from[i], index, i);
      release_all(results, ARRAYS);
    }
  }
  for (int i = 0; i < ARRAYS; i++) free(truth[i]);
  neap_release(&signs);
  release_problem(&problem);
}

static void all_passes_match_the_definition(void **state) {
  (void)state;
  for (int index = 0; index < CASE_COUNT; index++) check_case(CASES[index], index, 3, false);
}

static int64_t draw(uint64_t *seed, int64_t low, int64_t high) {
  *seed = neap_hash(*seed, 1);
  return low + (int64_t)(*seed % (uint64_t)(high - low + 1));
}

// Enough of these go to oneDNN to overflow its cache of plans.
static void random_layers_match_the_definition(void **state) {
  (void)state;
  for (int index = 0; index < 100; index++) {
    uint64_t seed = (uint64_t)index;
    const bool flat = index % 3 > 0, three_taps = index % 4 > 0;
    Case layer = {.batch = draw(&seed, 1, 2), .no_bias = draw(&seed, 0, 1)};
    for (int axis = flat; axis < 3; axis++) {
      layer.cells[axis] = draw(&seed, 1, axis == 0 ? 4 : 11);
      layer.kernel[axis] = three_taps ? 3 : draw(&seed, 1, 5);
    }
    const int64_t channels[] = {1, 2, 3, 4, 7, 8, 16, 17, 32};
    layer.in = channels[draw(&seed, 0, 8)];
    layer.out = channels[draw(&seed, 0, 8)];
    layer.options.stride = (int)neap_max(1, draw(&seed, -1, 3));
    layer.options.upsample = draw(&seed, 0, 3) == 0;
    layer.options.rectify = draw(&seed, 0, 1);
    layer.options.slope = 0.25F;
    check_case(layer, index, 2, false);
  }
}

// These also leave NaN in the pooled scratch, where the tests after them would meet it.
static void nan_propagates_but_not_to_other_samples(void **state) {
  (void)state;
  for (int index = 0; index < CASE_COUNT; index++)
    if (CASES[index].batch > 1 && CASES[index].cells[1] > 0) check_case(CASES[index], index, 1, true);
}

static void bits_repeat_whichever_gradients_are_wanted(void **state) {
  (void)state;
  neap_set_threads(3);
  for (int index = 0; index < CASE_COUNT; index++) {
    Problem problem = make_problem(CASES[index]);
    NeapTensor all[ARRAYS] = {0};
    solve(all, &problem, ALL_GRADIENTS);
    for (int array = INPUT; array <= BIAS; array++) {
      NeapTensor some[ARRAYS] = {0};
      solve(some, &problem, 1 << array);
      assert_same_bits(&some[OUTPUT], &all[OUTPUT]);
      assert_same_bits(&some[array], &all[array]);
      release_all(some, ARRAYS);
    }
    release_all(all, ARRAYS);
    release_problem(&problem);
  }
}

// In the mean square. Each NaN must be in both, but before `clean_from` the rough one may have more.
static double relative_difference(const NeapTensor *rough, const NeapTensor *exact, int64_t clean_from) {
  double difference = 0, size = 0;
  for (int64_t i = 0, count = neap_count(exact); i < count; i++) {
    if (isnan(rough->floats[i]) && (isnan(exact->floats[i]) || i < clean_from)) continue;
    difference += pow(rough->floats[i] - exact->floats[i], 2), size += pow(exact->floats[i], 2);
  }
  return difference == 0 ? 0 : sqrt(difference / size);
}

// Rounding two factors to 8 bits errs by 0.24%, and F(4x4, 3x3) makes that ten times as much.
static void bfloat16_changes_only_the_gradients_and_little(void **state) {
  (void)state;
  neap_set_threads(3);
  for (int isa = 0; test_use_isa(isa); isa++) {
    int changed = 0;
    for (int index = 0; index < 2 * CASE_COUNT; index++) {
      Problem problem = make_problem(CASES[index / 2]);
      const Case *layer = &problem.layer;
      int64_t clean_from[2] = {0};
      if (index % 2 && layer->batch > 1 && layer->cells[1] > 0) {
        problem.seed.floats[0] = NAN;
        clean_from[INPUT] = neap_count(&problem.arrays[INPUT]) / layer->batch, clean_from[WEIGHT] = INT64_MAX;
      }
      NeapTensor exact[ARRAYS] = {0}, rough[ARRAYS] = {0};
      solve(exact, &problem, ALL_GRADIENTS);
      problem.layer.options.bfloat16 = true;
      solve(rough, &problem, ALL_GRADIENTS);
      assert_same_bits(&rough[OUTPUT], &exact[OUTPUT]);
      assert_same_bits(&rough[BIAS], &exact[BIAS]);
      const bool is_plain = layer->options.stride == 1 && !layer->options.upsample && layer->kernel[2] == 3;
      for (int array = INPUT; array <= WEIGHT; array++) {
        const double error = relative_difference(&rough[array], &exact[array], clean_from[array]);
        if (!(error <= (is_plain ? 0.04 : 0.006)))
          fail_msg("case %d, array %d: errs by %g", index / 2, array, error);
        changed += error > 0;
      }
      release_all(exact, ARRAYS);
      release_all(rough, ARRAYS);
      release_problem(&problem);
    }
    assert_true(neap_has_bfloat16() ? changed > 0 : changed == 0);
  }
}

static void a_warm_call_takes_no_new_memory(void **state) {
  (void)state;
  for (int index = 0; index < CASE_COUNT; index++) {
    Problem problem = make_problem(CASES[index]);
    NeapMemoryUse use[2];
    for (int call = 0; call < 2; call++) {
      NeapTensor results[ARRAYS] = {0};
      solve(results, &problem, ALL_GRADIENTS);
      release_all(results, ARRAYS);
      use[call] = neap_memory_use();
    }
    assert_int_equal(use[1].mallocs, use[0].mallocs);
    assert_int_equal(use[1].live, use[0].live);
    release_problem(&problem);
  }
}

static void assert_refused(NeapShape input, NeapShape weight, NeapShape bias, NeapConvolution options,
                           const char *message) {
  NeapTensor tensors[ARRAYS] = {0};
  assert_true(neap_zeros(&tensors[INPUT], input) && neap_zeros(&tensors[WEIGHT], weight) &&
              neap_zeros(&tensors[BIAS], bias));
  assert_false(neap_convolve(&tensors[OUTPUT], &tensors[INPUT], &tensors[WEIGHT], &tensors[BIAS], options));
  assert_string_equal(neap_error(), message);
  release_all(tensors, ARRAYS);
}

static void mistakes_are_named(void **state) {
  (void)state;
  const NeapShape input = NEAP_SHAPE(8, 64, 48, 2), weight = NEAP_SHAPE(3, 3, 2, 16), bias = NEAP_SHAPE(16);
  const NeapConvolution plain = LINEAR(1);
  assert_refused(NEAP_SHAPE(8, 64, 48, 3), weight, bias, plain,
                 "conv2d: the input has 3 channels (shape 8x64x48x3), but the layer takes 2");
  assert_refused(input, NEAP_SHAPE(3, 3, 3, 2, 16), bias, plain,
                 "conv3d: the input has shape 8x64x48x2, but must be [batch, z, y, x, channel]");
  assert_refused(input, NEAP_SHAPE(3, 2, 16), bias, plain,
                 "conv2d: the weight has shape 3x2x16, but must be [(kz,) ky, kx, in, out] and not empty");
  assert_refused(input, NEAP_SHAPE(0, 3, 2, 16), bias, plain,
                 "conv2d: the weight has shape 0x3x2x16, but must be [(kz,) ky, kx, in, out] and not empty");
  assert_refused(input, weight, NEAP_SHAPE(2, 8), plain,
                 "conv2d: the bias has shape 2x8, but the layer makes 16 channels");
  assert_refused(input, weight, bias, (NeapConvolution)LINEAR(0),
                 "conv2d: the stride must be at least 1, not 0");
  assert_refused(input, weight, bias, (NeapConvolution){.stride = 1, .rectify = true, .slope = -1},
                 "conv2d: the slope must be finite and at least 0, not -1");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(nan_propagates_but_not_to_other_samples),
      cmocka_unit_test(all_passes_match_the_definition),
      cmocka_unit_test(bits_repeat_whichever_gradients_are_wanted),
      cmocka_unit_test(bfloat16_changes_only_the_gradients_and_little),
      cmocka_unit_test(a_warm_call_takes_no_new_memory),
      cmocka_unit_test(random_layers_match_the_definition),
      cmocka_unit_test(mistakes_are_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
