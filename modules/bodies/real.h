// The numbers that formulas are written in. A formula is compiled twice: over doubles, and with TRACED
// defined, over numbers that leave a trace, which gives its adjoint.
#pragma once

#include <math.h>

#include "bodies/trace.h"

#ifdef TRACED

typedef struct {
  double value;
  int32_t node;
} Real;

NEAP_INLINE Real real(double value) {
  return (Real){value, 0};
}

NEAP_INLINE double value_of(Real a) {
  return a.value;
}

// A result with its slopes to two operands.
NEAP_INLINE Real derived(double value, Real a, double by_a, Real b, double by_b) {
  if (!(a.node | b.node)) return real(value);
  int32_t node = neap_trace_node();
  neap_trace_edge(a.node, node, by_a);
  neap_trace_edge(b.node, node, by_b);
  return (Real){value, node};
}

// Constant zeros are common, above all in 2D, and need leave no trace.
NEAP_INLINE bool is_nothing(Real a) {
  return !a.node && a.value == 0;
}

#else

typedef double Real;

NEAP_INLINE Real real(double value) {
  return value;
}

NEAP_INLINE double value_of(Real a) {
  return a;
}

#define derived(value, a, by_a, b, by_b) (value)
#define is_nothing(a) false

#endif

#define ZERO real(0)

static inline Real add(Real a, Real b) {
  if (is_nothing(a) || is_nothing(b)) return is_nothing(a) ? b : a;
  return derived(value_of(a) + value_of(b), a, 1, b, 1);
}

static inline Real subtract(Real a, Real b) {
  return is_nothing(b) ? a : derived(value_of(a) - value_of(b), a, 1, b, -1);
}

static inline Real multiply(Real a, Real b) {
  if (is_nothing(a) || is_nothing(b)) return ZERO;
  return derived(value_of(a) * value_of(b), a, value_of(b), b, value_of(a));
}

static inline Real divide(Real a, Real b) {
  double quotient = value_of(a) / value_of(b);
  return is_nothing(a) ? a : derived(quotient, a, 1 / value_of(b), b, -quotient / value_of(b));
}

static inline Real times(Real a, double factor) {
  return multiply(a, real(factor));
}

// total + a b
static inline Real add_product(Real total, Real a, Real b) {
  return add(total, multiply(a, b));
}

static inline Real square_root(Real a) {
  double root = sqrt(value_of(a));
  return derived(root, a, root > 0 ? 0.5 / root : 0, ZERO, 0);
}

static inline Real sine(Real a) {
  return derived(sin(value_of(a)), a, cos(value_of(a)), ZERO, 0);
}

static inline Real cosine(Real a) {
  return derived(cos(value_of(a)), a, -sin(value_of(a)), ZERO, 0);
}

static inline Real arc_tangent(Real y, Real x) {
  double a = value_of(y), b = value_of(x);
  return derived(atan2(a, b), y, b / (a * a + b * b), x, -a / (a * a + b * b));
}

static inline Real larger(Real a, Real b) {
  return value_of(a) > value_of(b) ? a : b;
}
