// Elementwise functions, reductions and products against plain loops in double, on every instruction set.
#include "support.h"

#include <math.h>

#include "core/elementwise.h"
#include "core/matmul.h"
#include "core/random.h"
#include "core/reduce.h"

static const float PARAMETER = 0.3F;

static double reference(NeapUnary function, double x) {
  switch (function) {
  case NEAP_NEGATE: return -x;
  case NEAP_ABS: return fabs(x);
  case NEAP_SQRT: return sqrt(x);
  case NEAP_EXP: return exp(x);
  case NEAP_LOG: return log(x);
  case NEAP_SIN: return sin(x);
  case NEAP_COS: return cos(x);
  case NEAP_TANH: return tanh(x);
  case NEAP_SIGMOID: return 1 / (1 + exp(-x));
  case NEAP_LEAKY_RELU: return x < 0 ? PARAMETER * x : x;
  case NEAP_ELU: return x > 0 ? x : expm1(x);
  case NEAP_GELU: return x * erfc(-x / M_SQRT2) / 2;
  case NEAP_SILU: return x / (1 + exp(-x));
  case NEAP_SOFTPLUS: return x > 40 ? x : log1p(exp(x));
  default: return pow(x, PARAMETER);
  }
}

static void functions_match_libm_from_tiny_to_overflowing(void **state) {
  (void)state;
  enum { COUNT = 4001 };
  NeapTensor x = {0};
  assert_ok(neap_empty(&x, NEAP_SHAPE(COUNT)));
  for (int i = 0; i < COUNT; i++) x.floats[i] = (float)((i % 2 ? -1 : 1) * pow(10, -9 + 12.0 * i / COUNT));
  x.floats[0] = 0;
  x.floats[1] = NAN;
  for (int isa = 0; test_use_isa(isa); isa++)
    for (NeapUnary function = 0; function < NEAP_UNARY_COUNT; function++) {
      NeapTensor y = {0};
      assert_ok(neap_unary(&y, function, &x, PARAMETER));
      for (int i = 0; i < COUNT; i++) {
        float expected = (float)reference(function, x.floats[i]), actual = y.floats[i];
        // GELU's Φ is good in absolute terms only. Subnormal results are flushed.
        double allowed = 5e-7 * fabsf(function == NEAP_GELU ? x.floats[i] : expected) + 1e-35;
        bool alike = isfinite(expected) ? fabsf(actual - expected) <= allowed
                     : isnan(expected)  ? isnan(actual)
                                        : actual == expected;
        if (!alike)
          fail_msg("%s(%.9g) is %.9g, not %.9g", neap_unary_name(function), x.floats[i], actual, expected);
      }
      neap_release(&y);
    }
  neap_release(&x);
}

// The element of a tensor that broadcasts to this place in a larger shape.
static int64_t broadcast_index(NeapShape from, NeapShape to, int64_t index) {
  int64_t result = 0, stride = 1;
  for (int place = 1; place <= from.rank; index /= to.size[to.rank - place], place++) {
    int64_t size = from.size[from.rank - place];
    result += index % to.size[to.rank - place] % size * stride;
    stride *= size;
  }
  return result;
}

// Drops some leading axes, and shrinks some others to 1.
static NeapShape random_operand(NeapShape full, uint64_t bits) {
  NeapShape shape = {0};
  for (int axis = (int)(bits % 3); axis < full.rank; axis++)
    shape.size[shape.rank++] = bits >> (8 + axis) & 1 ? full.size[axis] : 1;
  return shape;
}

static void random_broadcasts_and_their_sums_match_indexing(void **state) {
  (void)state;
  for (uint64_t trial = 0; trial < 300; trial++) {
    NeapShape full = {.rank = (int)(trial % 5)};
    for (int axis = 0; axis < full.rank; axis++)
      full.size[axis] = 1 + (int64_t)(neap_hash(trial, (uint64_t)axis) % 4);
    if (trial % 7 == 0 && full.rank) full.size[full.rank - 1] = 4099;
    NeapTensor a = test_normal(random_operand(full, neap_hash(trial, 10)), trial);
    NeapTensor b = test_normal(random_operand(full, neap_hash(trial, 11)), trial + 1000);
    NeapTensor difference = {0}, summed = {0}, expected = {0};
    assert_ok(neap_binary(&difference, NEAP_SUBTRACT, &a, &b));
    assert_ok(neap_sum_to(&summed, &difference, b.shape));
    assert_ok(neap_zeros_as(&expected, NEAP_FLOAT64, b.shape));
    for (int64_t i = 0; i < neap_count(&difference); i++) {
      int64_t at = broadcast_index(b.shape, difference.shape, i);
      assert_true(difference.floats[i] ==
                  a.floats[broadcast_index(a.shape, difference.shape, i)] - b.floats[at]);
      expected.doubles[at] += difference.floats[i];
    }
    assert_true(test_relative_error(&summed, &expected) < 1e-5);
    NeapTensor *all[] = {&a, &b, &difference, &summed, &expected};
    for (int i = 0; i < 5; i++) neap_release(all[i]);
  }
}

static void a_long_sum_keeps_its_digits(void **state) {
  (void)state;
  NeapTensor x = {0};
  assert_ok(neap_full(&x, NEAP_SHAPE(1 << 21, 2), 0.1F));
  for (int axis = NEAP_ALL_AXES; axis <= 0; axis++) {
    NeapTensor mean = {0};
    assert_ok(neap_reduce(&mean, NEAP_MEAN, &x, axis));
    assert_true(mean.floats[0] == 0.1F);
    neap_release(&mean);
  }
  assert_int_equal(neap_find_nonfinite(&x), -1);
  x.floats[1234567] = -INFINITY;
  assert_int_equal(neap_find_nonfinite(&x), 1234567);
  neap_release(&x);
}

static void products_match_three_loops(void **state) {
  (void)state;
  enum { PAIRS = 3, M = 37, K = 70, N = 129 };
  NeapTensor a = test_normal(NEAP_SHAPE(PAIRS, M, K), 1), b = test_normal(NEAP_SHAPE(PAIRS, K, N), 2);
  NeapTensor product = {0}, expected = {0};
  assert_ok(neap_matmul(&product, &a, &b));
  assert_ok(neap_zeros_as(&expected, NEAP_FLOAT64, NEAP_SHAPE(PAIRS, M, N)));
  for (int row = 0; row < PAIRS * M; row++)
    for (int k = 0; k < K; k++)
      for (int n = 0; n < N; n++)
        expected.doubles[row * N + n] += (double)a.floats[row * K + k] * b.floats[(row / M * K + k) * N + n];
  assert_true(test_relative_error(&product, &expected) < 2e-6);
  NeapTensor *all[] = {&a, &b, &product, &expected};
  for (int i = 0; i < 4; i++) neap_release(all[i]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(functions_match_libm_from_tiny_to_overflowing),
      cmocka_unit_test(random_broadcasts_and_their_sums_match_indexing),
      cmocka_unit_test(a_long_sum_keeps_its_digits),
      cmocka_unit_test(products_match_three_loops),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
