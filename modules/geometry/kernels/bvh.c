// Queries of the hierarchy, each on a branch's eight boxes or a leaf's eight triangles at once.

#include "geometry/bvh.h"

#include "core/simd.h"

typedef struct {
  float x, y, z;
} Point;

NEAP_INLINE Point point_of(Vector a) {
  return (Point){(float)a.x, (float)a.y, (float)a.z};
}

NEAP_INLINE Point less(Point a, Point b) {
  return (Point){a.x - b.x, a.y - b.y, a.z - b.z};
}

NEAP_INLINE float inner(Point a, Point b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}

NEAP_INLINE Point outer(Point a, Point b) {
  return (Point){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

NEAP_INLINE Point corner_in(const BvhLeaf *leaf, int corner, int lane) {
  int i = corner * BVH_WIDTH + lane;
  return (Point){leaf->at[0][i], leaf->at[1][i], leaf->at[2][i]};
}

// The squared distance from the origin to the segment from `a` along `edge`.
NEAP_INLINE float to_segment(Point a, Point edge) {
  float share = neap_minf(neap_maxf(-inner(a, edge) / (inner(edge, edge) + 1e-30F), 0), 1);
  Point nearest = {a.x + share * edge.x, a.y + share * edge.y, a.z + share * edge.z};
  return inner(nearest, nearest);
}

// The nearest point is on an edge, unless the point lies over the face.
NEAP_INLINE float to_leaf(const BvhLeaf *leaf, Point p, float best) {
  float squares[BVH_WIDTH];
#pragma omp simd
  for (int lane = 0; lane < BVH_WIDTH; lane++) {
    Point a = corner_in(leaf, 0, lane), b = corner_in(leaf, 1, lane), c = corner_in(leaf, 2, lane);
    Point ab = less(b, a), bc = less(c, b), ca = less(a, c), normal = outer(ab, bc);
    a = less(a, p), b = less(b, p), c = less(c, p);
    float edges = neap_minf(to_segment(a, ab), neap_minf(to_segment(b, bc), to_segment(c, ca)));
    float within = neap_minf(inner(outer(a, ab), normal),
                             neap_minf(inner(outer(b, bc), normal), inner(outer(c, ca), normal)));
    float height = inner(a, normal), size = inner(normal, normal);
    // A sliver's normal is all rounding.
    bool is_over = (within > 0) & (size > 1e-10F * inner(ab, ab) * inner(bc, bc) + 1e-32F);
    squares[lane] = is_over ? height * height / (size + 1e-37F) : edges;
  }
  for (int lane = 0; lane < BVH_WIDTH; lane++) best = neap_minf(best, squares[lane]);
  return best;
}

NEAP_INLINE float gap(const BvhBranch *branch, int axis, int lane, float p) {
  float apart = neap_maxf(neap_maxf(branch->low[axis][lane] - p, p - branch->high[axis][lane]), 0);
  return apart * apart;
}

static float nearest(const Bvh *bvh, Vector point, float limit) {
  Point p = point_of(point);
  struct {
    int32_t child;
    float square;
  } stack[BVH_STACK];
  float best = limit * limit;
  stack[0].child = 0, stack[0].square = 0;
  for (int top = 1; top-- > 0;) {
    int32_t child = stack[top].child;
    if (stack[top].square >= best) continue;
    if (child < 0) {
      best = to_leaf(&bvh->leaves[~child], p, best);
      continue;
    }
    const BvhBranch *branch = &bvh->branches[child];
    float squares[BVH_WIDTH];
#pragma omp simd
    for (int lane = 0; lane < BVH_WIDTH; lane++)
      squares[lane] = gap(branch, 0, lane, p.x) + gap(branch, 1, lane, p.y) + gap(branch, 2, lane, p.z);
    // The nearest box goes on top.
    int closest = 0;
    for (int lane = 1; lane < branch->count; lane++)
      closest = squares[lane] < squares[closest] ? lane : closest;
    for (int lane = 0; lane < branch->count; lane++) {
      stack[top].child = branch->child[lane], stack[top].square = squares[lane];
      top += (squares[lane] < best) & (lane != closest);
    }
    stack[top].child = branch->child[closest], stack[top++].square = squares[closest];
  }
  return best < limit * limit ? sqrtf(best) : limit;
}

// A row's line, from its point nearest the origin, where rounding is least. That is `offset` steps along the
// row.
typedef struct {
  float origin[3], step[3], per_step[3];
  double offset;
} Line;

static Line line_of(const BvhRow *row) {
  Line line = {.offset = -dot(row->first, row->step) / dot(row->step, row->step)};
  for (int axis = 0; axis < 3; axis++) {
    line.origin[axis] = (float)(row->first.at[axis] + line.offset * row->step.at[axis]);
    line.step[axis] = (float)row->step.at[axis];
    line.per_step[axis] = fabsf(line.step[axis]) > 1e-30F ? 1 / line.step[axis] : 1e30F;
  }
  return line;
}

// Where the line enters and leaves each box, widened by a margin, in steps from its origin.
NEAP_INLINE void clip(float enter[BVH_WIDTH], float leave[BVH_WIDTH], const BvhBranch *branch,
                      const Line *line, float margin) {
#pragma omp simd
  for (int lane = 0; lane < BVH_WIDTH; lane++) {
    float from = -INFINITY, to = INFINITY;
    for (int axis = 0; axis < 3; axis++) {
      float a = (branch->low[axis][lane] - margin - line->origin[axis]) * line->per_step[axis];
      float b = (branch->high[axis][lane] + margin - line->origin[axis]) * line->per_step[axis];
      from = neap_maxf(from, neap_minf(a, b));
      to = neap_minf(to, neap_maxf(a, b));
    }
    enter[lane] = from, leave[lane] = to;
  }
}

static const float SLACK = 2e-6F;

static uint64_t near(const Bvh *bvh, const BvhRow *row, float band) {
  Line line = line_of(row);
  uint64_t found = 0;
  int32_t stack[BVH_STACK];
  stack[0] = 0;
  for (int top = bvh->branches != NULL; top-- > 0;) {
    const BvhBranch *branch = &bvh->branches[stack[top]];
    float enter[BVH_WIDTH], leave[BVH_WIDTH];
    clip(enter, leave, branch, &line, band + SLACK);
    for (int lane = 0; lane < branch->count; lane++) {
      double first = enter[lane] + line.offset, last = leave[lane] + line.offset;
      if (!(first <= last && last >= 0 && first <= row->count - 1)) continue;
      int from = first > 0 ? (int)ceil(first) : 0, to = last < row->count - 1 ? (int)last : row->count - 1;
      uint64_t points = UINT64_MAX << from & UINT64_MAX >> (63 - to);
      if (!(points & ~found)) continue;
      float sides = 0;
      for (int axis = 0; axis < 3; axis++) sides += branch->high[axis][lane] - branch->low[axis][lane];
      if (branch->child[lane] < 0 || sides < 2 * band)
        found |= points;
      else
        stack[top++] = branch->child[lane];
    }
  }
  return found;
}

// Which side of an edge the origin is on. Products of floats are exact in double precision; a tie is broken
// as if the origin lay at (ε, ε²), which the edge's other triangle agrees with.
NEAP_INLINE int side_of(double area, float ax, float ay, float bx, float by) {
  double decider = area != 0 ? area : ay != by ? ay - by : bx - ax;
  return (decider > 0) - (decider < 0);
}

// Corners are sheared so that the line is an axis, by the same sums in whichever triangle they are.
static void cross_leaf(int *changes, const BvhLeaf *leaf, const Line *line, int along, int count) {
  int u = (along + 1) % 3, v = (along + 2) % 3;
  float x[3 * BVH_WIDTH], y[3 * BVH_WIDTH], steps[3 * BVH_WIDTH];
#pragma omp simd
  for (int i = 0; i < 3 * BVH_WIDTH; i++) {
    steps[i] = (leaf->at[along][i] - line->origin[along]) * line->per_step[along];
    x[i] = (leaf->at[u][i] - line->origin[u]) - steps[i] * line->step[u];
    y[i] = (leaf->at[v][i] - line->origin[v]) - steps[i] * line->step[v];
  }
  for (int lane = 0; lane < BVH_WIDTH; lane++) {
    double total = 0, weighted = 0;
    int sides = 0;
    for (int corner = 0; corner < 3; corner++) {
      int a = (corner + 1) % 3 * BVH_WIDTH + lane, b = (corner + 2) % 3 * BVH_WIDTH + lane;
      double area = (double)x[a] * y[b] - (double)y[a] * x[b];
      sides += side_of(area, x[a], y[a], x[b], y[b]);
      total += area;
      weighted += area * steps[corner * BVH_WIDTH + lane];
    }
    if (sides != 3 && sides != -3) continue;
    double place = weighted / total + line->offset;
    if (place < count - 1)
      changes[place < 0 ? 0 : (int)place + 1] += (sides > 0) == (line->step[along] > 0) ? -1 : 1;
  }
}

static void cross_all(int *entries, const Bvh *bvh, const BvhRow *row) {
  Line line = line_of(row);
  int along = 0, changes[BVH_RUN] = {0};
  for (int axis = 1; axis < 3; axis++)
    along = fabsf(line.step[axis]) > fabsf(line.step[along]) ? axis : along;
  int32_t stack[BVH_STACK];
  stack[0] = 0;
  for (int top = bvh->branches != NULL; top-- > 0;) {
    if (stack[top] < 0) {
      cross_leaf(changes, &bvh->leaves[~stack[top]], &line, along, row->count);
      continue;
    }
    const BvhBranch *branch = &bvh->branches[stack[top]];
    float enter[BVH_WIDTH], leave[BVH_WIDTH], end = (float)(row->count - line.offset);
    clip(enter, leave, branch, &line, SLACK);
    for (int lane = 0; lane < branch->count; lane++) {
      stack[top] = branch->child[lane];
      top += enter[lane] <= neap_minf(leave[lane], end);
    }
  }
  for (int i = 0, sum = 0; i < row->count; i++) {
    sum += changes[i];
    entries[i] += sum;
  }
}

// To 1e-5, by Abramowitz and Stegun's 4.4.47.
NEAP_INLINE float angle_of(float y, float x) {
  float ratio = neap_minf(fabsf(x), fabsf(y)) / (neap_maxf(fabsf(x), fabsf(y)) + 1e-37F), r2 = ratio * ratio;
  float angle =
      ratio * (0.999866F + r2 * (-0.3302995F + r2 * (0.180141F + r2 * (-0.085133F + r2 * 0.0208351F))));
  angle = fabsf(y) > fabsf(x) ? (float)M_PI_2 - angle : angle;
  return copysignf(x < 0 ? (float)M_PI - angle : angle, y);
}

// A triangle's solid angle is Van Oosterom and Strackee's. A child three radii away counts as one dipole.
static float winding(const Bvh *bvh, Vector point) {
  Point p = point_of(point);
  float sums[BVH_WIDTH] = {0}, total = 0;
  int32_t stack[BVH_STACK];
  stack[0] = 0;
  for (int top = 1; top-- > 0;) {
    int32_t child = stack[top];
    if (child < 0) {
      const BvhLeaf *leaf = &bvh->leaves[~child];
#pragma omp simd
      for (int lane = 0; lane < BVH_WIDTH; lane++) {
        Point a = less(corner_in(leaf, 0, lane), p), b = less(corner_in(leaf, 1, lane), p);
        Point c = less(corner_in(leaf, 2, lane), p);
        float ra = sqrtf(inner(a, a)), rb = sqrtf(inner(b, b)), rc = sqrtf(inner(c, c));
        sums[lane] += 2 * angle_of(inner(a, outer(less(b, a), less(c, a))),
                                   ra * rb * rc + inner(a, b) * rc + inner(b, c) * ra + inner(c, a) * rb);
      }
      continue;
    }
    const BvhDipoles *dipoles = &bvh->dipoles[child];
    int is_near[BVH_WIDTH];
#pragma omp simd
    for (int lane = 0; lane < BVH_WIDTH; lane++) {
      Point to =
          less((Point){dipoles->center[0][lane], dipoles->center[1][lane], dipoles->center[2][lane]}, p);
      Point area = {dipoles->area[0][lane], dipoles->area[1][lane], dipoles->area[2][lane]};
      float distance = sqrtf(inner(to, to));
      is_near[lane] = distance < 3 * dipoles->radius[lane];
      sums[lane] += is_near[lane] ? 0 : inner(to, area) / (distance * distance * distance + 1e-30F);
    }
    for (int lane = 0; lane < bvh->branches[child].count; lane++) {
      stack[top] = bvh->branches[child].child[lane];
      top += is_near[lane];
    }
  }
  for (int lane = 0; lane < BVH_WIDTH; lane++) total += sums[lane];
  return total / (float)(4 * M_PI);
}

const NeapBvhKernels NEAP_KERNELS(neap_bvh_kernels) = {nearest, near, cross_all, winding};
