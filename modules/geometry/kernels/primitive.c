// Exact signed distances. A point p from the centre lies h along the axis and r off it; with
// box(q) = |max(q, 0)| + min(largest entry of q, 0):
//
//   sphere    |p| - radius                               box         box(|p| - half sides)
//   capsule   |(r, max(|h| - half length, 0))| - radius  cylinder    box(r - radius, |h| - half length)
//   torus     |(r - radius, h)| - tube radius            half-space  h

#include "geometry/primitive.h"

#include "core/simd.h"

NEAP_INLINE float box(float x, float y, float z) {
  float a = neap_maxf(x, 0), b = neap_maxf(y, 0), c = neap_maxf(z, 0);
  return sqrtf(a * a + b * b + c * c) + neap_minf(neap_maxf(x, neap_maxf(y, z)), 0);
}

NEAP_INLINE void row(float *restrict out, NeapPrimitiveKind kind, const Primitive *primitive, int dim,
                     Vector first, Vector step, int count, float scale) {
  float p[3], dp[3], size[3];
  // What lies off the axis is linear along the row too, and is split off in double precision.
  float h0 = (float)dot(first, primitive->axis), dh = (float)dot(step, primitive->axis);
  if (kind != NEAP_SPHERE && kind != NEAP_BOX) {
    first = cross(first, primitive->axis);
    step = cross(step, primitive->axis);
  }
  for (int axis = 0; axis < 3; axis++) {
    p[axis] = (float)first.at[axis];
    dp[axis] = (float)step.at[axis];
    size[axis] = (float)primitive->size.at[axis];
  }
  if (dim == 2) size[2] = INFINITY;
#pragma omp simd
  for (int i = 0; i < count; i++) {
    float n = (float)i, x = p[0] + n * dp[0], y = p[1] + n * dp[1], z = p[2] + n * dp[2], h = h0 + n * dh;
    float squared = x * x + y * y + z * z, distance = h;
    if (kind == NEAP_SPHERE) {
      distance = sqrtf(squared) - size[0];
    } else if (kind == NEAP_BOX) {
      distance = box(fabsf(x) - size[0], fabsf(y) - size[1], fabsf(z) - size[2]);
    } else if (kind == NEAP_CAPSULE) {
      float past = neap_maxf(fabsf(h) - size[1], 0);
      distance = sqrtf(squared + past * past) - size[0];
    } else if (kind == NEAP_CYLINDER) {
      distance = box(sqrtf(squared) - size[0], fabsf(h) - size[1], -INFINITY);
    } else if (kind == NEAP_TORUS) {
      float off = sqrtf(squared) - size[0];
      distance = sqrtf(off * off + h * h) - size[1];
    }
    out[i] = distance * scale;
  }
}

static void distances(float *out, const Primitive *primitive, int dim, Vector first, Vector step, int count,
                      float scale) {
  switch (primitive->kind) {
  case NEAP_SPHERE: row(out, NEAP_SPHERE, primitive, dim, first, step, count, scale); break;
  case NEAP_BOX: row(out, NEAP_BOX, primitive, dim, first, step, count, scale); break;
  case NEAP_CAPSULE: row(out, NEAP_CAPSULE, primitive, dim, first, step, count, scale); break;
  case NEAP_CYLINDER: row(out, NEAP_CYLINDER, primitive, dim, first, step, count, scale); break;
  case NEAP_TORUS: row(out, NEAP_TORUS, primitive, dim, first, step, count, scale); break;
  default: row(out, NEAP_HALF_SPACE, primitive, dim, first, step, count, scale);
  }
}

const NeapPrimitiveKernels NEAP_KERNELS(neap_primitive_kernels) = {distances};
