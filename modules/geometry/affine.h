// Vectors of three doubles, and affine maps of them.
#pragma once

#include <math.h>
#include <stdbool.h>

typedef union {
  struct {
    double x, y, z;
  };
  double at[3];
} Vector;

// p ↦ (rows) p + shift
typedef struct {
  Vector rows[3], shift;
} Affine;

static inline Vector vector(double x, double y, double z) {
  return (Vector){{x, y, z}};
}

static inline Vector plus(Vector a, Vector b) {
  return vector(a.x + b.x, a.y + b.y, a.z + b.z);
}

static inline Vector minus(Vector a, Vector b) {
  return vector(a.x - b.x, a.y - b.y, a.z - b.z);
}

static inline Vector times(Vector a, double factor) {
  return vector(a.x * factor, a.y * factor, a.z * factor);
}

static inline double dot(Vector a, Vector b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}

static inline Vector cross(Vector a, Vector b) {
  return vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

static inline double length(Vector a) {
  return sqrt(dot(a, a));
}

// Zero stays zero.
static inline Vector unit(Vector a) {
  double size = length(a);
  return size > 0 ? times(a, 1 / size) : a;
}

static inline bool same_vector(Vector a, Vector b) {
  return a.x == b.x && a.y == b.y && a.z == b.z;
}

static inline Affine translation(Vector shift) {
  return (Affine){{vector(1, 0, 0), vector(0, 1, 0), vector(0, 0, 1)}, shift};
}

static inline Affine identity(void) {
  return translation(vector(0, 0, 0));
}

static inline Vector map_direction(const Affine *map, Vector a) {
  return vector(dot(map->rows[0], a), dot(map->rows[1], a), dot(map->rows[2], a));
}

static inline Vector map_point(const Affine *map, Vector a) {
  return plus(map_direction(map, a), map->shift);
}

static inline Vector map_transposed(const Affine *map, Vector a) {
  return plus(plus(times(map->rows[0], a.x), times(map->rows[1], a.y)), times(map->rows[2], a.z));
}

static inline double determinant(const Affine *map) {
  return dot(map->rows[0], cross(map->rows[1], map->rows[2]));
}

static inline bool same_map(const Affine *a, const Affine *b) {
  return same_vector(a->shift, b->shift) && same_vector(a->rows[0], b->rows[0]) &&
         same_vector(a->rows[1], b->rows[1]) && same_vector(a->rows[2], b->rows[2]);
}

// `second` after `first`.
static inline Affine compose(const Affine *second, const Affine *first) {
  Affine map = {.shift = map_point(second, first->shift)};
  for (int i = 0; i < 3; i++) map.rows[i] = map_transposed(first, second->rows[i]);
  return map;
}

static inline Affine inverse(const Affine *map) {
  Affine back = {0};
  double per_volume = 1 / determinant(map);
  for (int j = 0; j < 3; j++) {
    Vector column = times(cross(map->rows[(j + 1) % 3], map->rows[(j + 2) % 3]), per_volume);
    for (int i = 0; i < 3; i++) back.rows[i].at[j] = column.at[i];
  }
  back.shift = times(map_direction(&back, map->shift), -1);
  return back;
}

typedef struct {
  double w;
  Vector v;
} Quaternion;

// `second` after `first`.
static inline Quaternion turn_after(Quaternion second, Quaternion first) {
  return (Quaternion){
      second.w * first.w - dot(second.v, first.v),
      plus(plus(times(first.v, second.w), times(second.v, first.w)), cross(second.v, first.v))};
}

static inline Quaternion turn_about(Vector axis, double angle) {
  return (Quaternion){cos(angle / 2), times(axis, sin(angle / 2))};
}

// The least turn that takes one unit vector to another. Opposite ones in the xy plane turn about z.
static inline Quaternion turn_between(Vector from, Vector to) {
  Vector halfway = plus(from, to);
  if (length(halfway) < 1e-9) halfway = cross(fabs(from.z) < 0.9 ? vector(0, 0, 1) : vector(1, 0, 0), from);
  halfway = unit(halfway);
  return (Quaternion){dot(from, halfway), cross(from, halfway)};
}

static inline Affine rotation(Quaternion turn) {
  double w = turn.w, x = turn.v.x, y = turn.v.y, z = turn.v.z;
  return (Affine){.rows = {vector(1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
                           vector(2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
                           vector(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y))}};
}
