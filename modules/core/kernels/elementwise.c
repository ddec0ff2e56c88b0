// Each function stands beside its derivative. The exponential, and what is built on it, is written without
// branches or calls so that it vectorises; it is good to about two units in the last place.
#include "core/kernels/elementwise.h"

#include <math.h>

#include "core/simd.h"

NEAP_INLINE float power_of_two(int32_t exponent) {
  uint32_t bits = (uint32_t)(exponent + 127) << 23;
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// e^r − 1 for |r| ≤ ln 2 / 2, by Taylor's series.
NEAP_INLINE float small_expm1(float r) {
  float tail = 1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040));
  return r + r * r * (1.0F / 2 + r * (1.0F / 6 + r * (1.0F / 24 + r * tail)));
}

// e^x = 2^n e^r, with ln 2 in two parts so that r is exact, and 2^n in two so that neither overflows.
NEAP_INLINE float exponential(float x) {
  float clamped = neap_minf(neap_maxf(x, -104), 89);
  int32_t n = (int32_t)(clamped * (float)M_LOG2E + 256.5F) - 256;
  float r = (clamped - (float)n * 0.693359375F) + (float)n * 2.12194440e-4F;
  float value = (1 + small_expm1(r)) * power_of_two(n / 2) * power_of_two(n - n / 2);
  return x == x ? value : x;
}

NEAP_INLINE float exponential_minus_one(float x) {
  return fabsf(x) < 0.34F ? small_expm1(x) : exponential(x) - 1;
}

NEAP_INLINE float hyperbolic_tangent(float x) {
  float e = exponential_minus_one(-2 * fabsf(x));
  return copysignf(-e / (2 + e), x);
}

NEAP_INLINE float logistic(float x) {
  return 1 / (1 + exponential(-x));
}

// Φ(x), from Abramowitz and Stegun's 7.1.26: within 1e-7.
NEAP_INLINE float normal_cdf(float x) {
  float t = 1 / (1 + 0.3275911F * (float)M_SQRT1_2 * fabsf(x));
  float series =
      0.254829592F + t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F)));
  float tail = 0.5F * t * series * exponential(-0.5F * x * x);
  return x < 0 ? tail : 1 - tail;
}

NEAP_INLINE float normal_pdf(float x) {
  return 0.39894228F * exponential(-0.5F * x * x);
}

// X(constant, name, nanoseconds, f(x), f′(x) given y = f(x)); p is the parameter.
#define UNARY_FUNCTIONS(X)                                                                                   \
  X(NEAP_NEGATE, negate, 0.2, -x, -1.0F)                                                                     \
  X(NEAP_ABS, abs, 0.2, fabsf(x), (x > 0 ? 1.0F : x < 0 ? -1.0F : x))                                        \
  X(NEAP_SQRT, sqrt, 0.5, sqrtf(x), 0.5F / y)                                                                \
  X(NEAP_EXP, exp, 1, exponential(x), y)                                                                     \
  X(NEAP_LOG, log, 5, logf(x), 1 / x)                                                                        \
  X(NEAP_SIN, sin, 7, sinf(x), cosf(x))                                                                      \
  X(NEAP_COS, cos, 7, cosf(x), -sinf(x))                                                                     \
  X(NEAP_TANH, tanh, 1.5, hyperbolic_tangent(x), (1 - y * y))                                                \
  X(NEAP_SIGMOID, sigmoid, 1.2, logistic(x), (1 - y) * y)                                                    \
  X(NEAP_LEAKY_RELU, leaky_relu, 0.2, (x < 0 ? p * x + 0.0F : x), (x > 0 ? 1 : p))                           \
  X(NEAP_ELU, elu, 1, (x > 0 ? x : exponential_minus_one(x)), (x > 0 ? 1 : y + 1))                           \
  X(NEAP_GELU, gelu, 2, normal_cdf(x) * x, normal_cdf(x) + normal_pdf(x) * x)                                \
  X(NEAP_SILU, silu, 1.2, logistic(x) * x, y + (1 - y) * logistic(x))                                        \
  X(NEAP_SOFTPLUS, softplus, 15, neap_maxf(0, x) + log1pf(exponential(-fabsf(x))), logistic(x))              \
  X(NEAP_POWER, power, 10, powf(x, p), (p == 0 ? 0 : p * powf(x, p - 1)))

#define DEFINE_UNARY(constant, name, ns, value, derivative)                                                  \
  static void name##_forward(float *restrict out, const float *xs, float p, int64_t count) {                 \
    (void)p;                                                                                                 \
    for (int64_t i = 0; i < count; i++) {                                                                    \
      float x = xs[i];                                                                                       \
      out[i] = (value);                                                                                      \
    }                                                                                                        \
  }                                                                                                          \
  static void name##_backward(float *restrict out, const float *seed, const float *xs, const float *ys,      \
                              float p, int64_t count) {                                                      \
    for (int64_t i = 0; i < count; i++) {                                                                    \
      float x = xs[i], y = ys[i];                                                                            \
      (void)x, (void)y, (void)p;                                                                             \
      out[i] = seed[i] * (derivative);                                                                       \
    }                                                                                                        \
  }

UNARY_FUNCTIONS(DEFINE_UNARY)

#define DEFINE_BINARY(name, value)                                                                           \
  NEAP_INLINE float name##_of(float a, float b) {                                                            \
    (void)a, (void)b;                                                                                        \
    return (value);                                                                                          \
  }                                                                                                          \
  static void name(float *out, const float *a, int a_stride, const float *b, int b_stride, int64_t count) {  \
    binary_loop(name##_of, out, a, a_stride, b, b_stride, count);                                            \
  }

NEAP_INLINE void binary_loop(float (*f)(float, float), float *out, const float *a, int a_stride,
                             const float *b, int b_stride, int64_t count) {
  float first_a = *a, first_b = *b;
  if (a_stride && b_stride) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) out[i] = f(a[i], b[i]);
  } else if (a_stride) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) out[i] = f(a[i], first_b);
  } else if (b_stride) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) out[i] = f(first_a, b[i]);
  } else {
    for (int64_t i = 0; i < count; i++) out[i] = f(first_a, first_b);
  }
}

DEFINE_BINARY(add, a + b)
DEFINE_BINARY(subtract, a - b)
DEFINE_BINARY(multiply, (a * b))
DEFINE_BINARY(divide, a / b)
DEFINE_BINARY(minimum, a < b || a != a ? a : b)
DEFINE_BINARY(maximum, a > b || a != a ? a : b)
DEFINE_BINARY(greater, a > b ? 1.0F : 0.0F)
DEFINE_BINARY(greater_equal, a >= b ? 1.0F : 0.0F)
DEFINE_BINARY(less, a < b ? 1.0F : 0.0F)
DEFINE_BINARY(less_equal, a <= b ? 1.0F : 0.0F)
DEFINE_BINARY(equal, a == b ? 1.0F : 0.0F)
DEFINE_BINARY(not_equal, a != b ? 1.0F : 0.0F)
DEFINE_BINARY(reciprocal_of_b, 1 / b)
DEFINE_BINARY(quotient_slope, -(a / b) / b)
DEFINE_BINARY(share_of_smaller, a < b ? 1.0F : a == b ? 0.5F : 0.0F)
DEFINE_BINARY(share_of_larger, a > b ? 1.0F : a == b ? 0.5F : 0.0F)

#define LIST_UNARY(constant, name, ns, value, derivative)                                                    \
  [constant] = {#name, ns, name##_forward, name##_backward},

const NeapElementwiseKernels NEAP_KERNELS(neap_elementwise_kernels) = {
    .unary = {UNARY_FUNCTIONS(LIST_UNARY)},
    .binary = {
        [NEAP_ADD] = {"add", add, {NULL, NULL}},
        [NEAP_SUBTRACT] = {"subtract", subtract, {NULL, NULL}},
        [NEAP_MULTIPLY] = {"multiply", multiply, {NULL, NULL}},
        [NEAP_DIVIDE] = {"divide", divide, {reciprocal_of_b, quotient_slope}},
        [NEAP_MINIMUM] = {"minimum", minimum, {share_of_smaller, share_of_larger}},
        [NEAP_MAXIMUM] = {"maximum", maximum, {share_of_larger, share_of_smaller}},
        [NEAP_GREATER] = {"greater", greater, {NULL, NULL}},
        [NEAP_GREATER_EQUAL] = {"greater_equal", greater_equal, {NULL, NULL}},
        [NEAP_LESS] = {"less", less, {NULL, NULL}},
        [NEAP_LESS_EQUAL] = {"less_equal", less_equal, {NULL, NULL}},
        [NEAP_EQUAL] = {"equal", equal, {NULL, NULL}},
        [NEAP_NOT_EQUAL] = {"not_equal", not_equal, {NULL, NULL}},
    }};
