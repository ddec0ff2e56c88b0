// Vectors, matrices and rotations in space, over the numbers of real.h.
#pragma once

#include "bodies/real.h"

typedef struct {
  Real at[3];
} Vector;

typedef struct {
  Vector row[3];
} Matrix;

typedef struct {
  Real w;
  Vector v;
} Quaternion;

#define EACH_AXIS(k) for (int(k) = 0; (k) < 3; (k)++)

static const Vector NO_VECTOR;

// The first `count` components from an array; the others are zero.
static inline Vector read_vector(const Real *from, int count) {
  Vector v = NO_VECTOR;
  for (int k = 0; k < count; k++) v.at[k] = from[k];
  return v;
}

static inline void write_vector(Real *to, Vector v, int count) {
  for (int k = 0; k < count; k++) to[k] = v.at[k];
}

// A vector that turns: in 2D it has only a z component.
static inline Vector read_spin(const Real *from, int dim) {
  return dim == 3 ? read_vector(from, 3) : (Vector){{ZERO, ZERO, from[0]}};
}

static inline void write_spin(Real *to, Vector v, int dim) {
  for (int k = dim == 3 ? 0 : 2; k < 3; k++) *to++ = v.at[k];
}

static inline Vector unit_vector(int axis) {
  Vector v = NO_VECTOR;
  v.at[axis] = real(1);
  return v;
}

static inline Vector plus(Vector a, Vector b) {
  EACH_AXIS (k) a.at[k] = add(a.at[k], b.at[k]);
  return a;
}

static inline Vector minus(Vector a, Vector b) {
  EACH_AXIS (k) a.at[k] = subtract(a.at[k], b.at[k]);
  return a;
}

static inline Vector scaled(Vector a, Real factor) {
  EACH_AXIS (k) a.at[k] = multiply(a.at[k], factor);
  return a;
}

static inline Vector plus_scaled(Vector total, Vector a, Real factor) {
  return plus(total, scaled(a, factor));
}

static inline Real dot(Vector a, Vector b) {
  return add_product(add_product(multiply(a.at[0], b.at[0]), a.at[1], b.at[1]), a.at[2], b.at[2]);
}

static inline Vector cross(Vector a, Vector b) {
  return (Vector){{subtract(multiply(a.at[1], b.at[2]), multiply(a.at[2], b.at[1])),
                   subtract(multiply(a.at[2], b.at[0]), multiply(a.at[0], b.at[2])),
                   subtract(multiply(a.at[0], b.at[1]), multiply(a.at[1], b.at[0]))}};
}

static inline Real norm(Vector a) {
  return square_root(dot(a, a));
}

static inline Vector apply(const Matrix *m, Vector v) {
  return (Vector){{dot(m->row[0], v), dot(m->row[1], v), dot(m->row[2], v)}};
}

// R S Rᵀ, for a symmetric S.
static inline Matrix conjugate(const Matrix *rotation, const Matrix *symmetric) {
  Matrix result;
  EACH_AXIS (i) {
    Vector half = apply(symmetric, rotation->row[i]);
    for (int j = 0; j <= i; j++) result.row[i].at[j] = result.row[j].at[i] = dot(half, rotation->row[j]);
  }
  return result;
}

// The solution of S x = v, for a symmetric S.
static inline Vector apply_inverse(const Matrix *symmetric, Vector v) {
  const Vector *row = symmetric->row;
  Matrix adjugate = {{cross(row[1], row[2]), cross(row[2], row[0]), cross(row[0], row[1])}};
  return scaled(apply(&adjugate, v), divide(real(1), dot(row[0], adjugate.row[0])));
}

// The rotation b, and then a.
static inline Quaternion compose(Quaternion a, Quaternion b) {
  return (Quaternion){subtract(multiply(a.w, b.w), dot(a.v, b.v)),
                      plus_scaled(plus_scaled(cross(a.v, b.v), b.v, a.w), a.v, b.w)};
}

static inline Quaternion normalised(Quaternion q) {
  Real factor = divide(real(1), square_root(add_product(dot(q.v, q.v), q.w, q.w)));
  return (Quaternion){multiply(q.w, factor), scaled(q.v, factor)};
}

static inline Quaternion turn_about(Vector axis, Real angle) {
  Real half = times(angle, 0.5);
  return (Quaternion){cosine(half), scaled(axis, sine(half))};
}

// Series stand in near no rotation, where the axis has no derivative.
static const double SMALL_SQUARED_ANGLE = 1e-8;

// The rotation about a vector, by its length.
static inline Quaternion exponential(Vector v) {
  Real squared = dot(v, v);
  if (value_of(squared) < SMALL_SQUARED_ANGLE)
    return (Quaternion){add(real(1), times(squared, -1.0 / 8)),
                        scaled(v, add(real(0.5), times(squared, -1.0 / 48)))};
  Real angle = square_root(squared);
  return turn_about(scaled(v, divide(real(1), angle)), angle);
}

// The inverse of that, of at most half a turn.
static inline Vector logarithm(Quaternion q) {
  double sign = value_of(q.w) < 0 ? -1 : 1;
  Real squared = dot(q.v, q.v);
  if (value_of(squared) < SMALL_SQUARED_ANGLE) return scaled(q.v, divide(real(2), q.w));
  Real length = square_root(squared);
  return scaled(q.v, divide(times(arc_tangent(length, times(q.w, sign)), 2 * sign), length));
}

static inline Matrix rotation_matrix(Quaternion q) {
  Vector twice = scaled(q.v, real(2)), skew = scaled(twice, q.w);
  Real diagonal = subtract(real(1), dot(twice, q.v));
  Matrix m;
  EACH_AXIS (i) {
    int j = (i + 1) % 3, k = (i + 2) % 3;
    Real product = multiply(twice.at[i], q.v.at[j]);
    m.row[i].at[i] = add_product(diagonal, twice.at[i], q.v.at[i]);
    m.row[i].at[j] = subtract(product, skew.at[k]);
    m.row[j].at[i] = add(product, skew.at[k]);
  }
  return m;
}
