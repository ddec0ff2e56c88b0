// A hierarchy of boxes over triangles, eight to a branch and eight to a leaf, for this module alone.
// Coordinates lie within 1 of the origin, so that tolerances are plain numbers.
#pragma once

#include "core/isa.h"
#include "core/tensor.h"
#include "geometry/affine.h"

enum { BVH_WIDTH = 8, BVH_STACK = 16 * BVH_WIDTH, BVH_RUN = 64 };

typedef struct {
  float corners[3][3];
} Triangle;

// Unused lanes hold a triangle that is a single corner of the first.
typedef struct {
  float at[3][3 * BVH_WIDTH]; // [axis][corner * BVH_WIDTH + lane]
} BvhLeaf;

typedef struct {
  float low[3][BVH_WIDTH], high[3][BVH_WIDTH];
  int32_t child[BVH_WIDTH]; // a branch's index, or the complement of a leaf's
  int count;
} BvhBranch;

// What a branch's children look like from afar.
typedef struct {
  float center[3][BVH_WIDTH], area[3][BVH_WIDTH]; // the mean place, and the sum of the oriented areas
  float radius[BVH_WIDTH];
} BvhDipoles;

// Zeroed, it has no triangles. The root is the first branch.
typedef struct {
  BvhBranch *branches;
  BvhLeaf *leaves;
  BvhDipoles *dipoles; // for each branch, if asked for
} Bvh;

bool neap_bvh_build(Bvh *bvh, const Triangle *triangles, int64_t count, bool with_dipoles);
void neap_bvh_free(Bvh *bvh);

// The most that any corner reaches along a direction, times that direction's length.
double neap_bvh_reach(const Bvh *bvh, Vector direction);

// Whether a triangle of the hierarchy crosses or abuts this one away from its edges.
bool neap_bvh_cuts(const Bvh *bvh, const Triangle *triangle);

// The points `first + i step`, for i below `count`, which is at most BVH_RUN. `step` is not zero.
typedef struct {
  Vector first, step;
  int count;
} BvhRow;

typedef struct {
  // The distance to the nearest triangle, or `limit` if that is less.
  float (*nearest)(const Bvh *bvh, Vector point, float limit);
  // A bit for each point that may lie within `band` of a triangle.
  uint64_t (*near)(const Bvh *bvh, const BvhRow *row, float band);
  // Adds, for each point, how often the line up to it enters through a triangle's front, less how often it
  // leaves. No crossing of a shared edge or corner is lost or counted twice.
  void (*cross)(int *entries, const Bvh *bvh, const BvhRow *row);
  // The solid angle of the triangles' backs, over 4π. It needs the dipoles.
  float (*winding)(const Bvh *bvh, Vector point);
} NeapBvhKernels;

NEAP_DECLARE_KERNELS(NeapBvhKernels, neap_bvh_kernels);

static inline Vector corner_of(const Triangle *triangle, int corner) {
  const float *at = triangle->corners[corner];
  return vector(at[0], at[1], at[2]);
}

static inline Triangle triangle_of(Vector a, Vector b, Vector c) {
  return (Triangle){{{(float)a.x, (float)a.y, (float)a.z},
                     {(float)b.x, (float)b.y, (float)b.z},
                     {(float)c.x, (float)c.y, (float)c.z}}};
}

// Along the normal, and as long as the area.
static inline Vector area_of(const Triangle *triangle) {
  Vector a = corner_of(triangle, 0);
  return times(cross(minus(corner_of(triangle, 1), a), minus(corner_of(triangle, 2), a)), 0.5);
}

static inline Vector centroid_of(const Triangle *triangle) {
  return times(plus(plus(corner_of(triangle, 0), corner_of(triangle, 1)), corner_of(triangle, 2)), 1.0 / 3);
}

// Where a triangle meets a plane, given each corner's height above it. Returns how many ends it found, up
// to 2.
static inline int plane_ends(Vector ends[2], const Triangle *triangle, const double heights[3]) {
  int count = 0;
  for (int i = 0; i < 3 && count < 2; i++) {
    Vector a = corner_of(triangle, i), b = corner_of(triangle, (i + 1) % 3);
    double from = heights[i], to = heights[(i + 1) % 3];
    if (from == 0)
      ends[count++] = a;
    else if (from * to < 0)
      ends[count++] = plus(a, times(minus(b, a), from / (from - to)));
  }
  return count;
}
