// The hierarchy is built from the top: a branch halves its triangles three times, each time across the
// longest extent of their centroids, and at a multiple of its children's capacity, so that nearly every leaf
// is full.

#include "geometry/bvh.h"

#include "core/memory.h"
#include "core/simd.h"

typedef struct {
  float at[3]; // the centroid
  int32_t triangle;
} Item;

typedef struct {
  Bvh *bvh;
  const Triangle *triangles;
  int32_t branches, leaves;
} Builder;

typedef struct {
  float low[3], high[3];
  Vector area, moment;
  double weight;
} Summary;

static const Summary NOTHING = {.low = {INFINITY, INFINITY, INFINITY},
                                .high = {-INFINITY, -INFINITY, -INFINITY}};

static void widen(Summary *summary, const float low[3], const float high[3]) {
  for (int axis = 0; axis < 3; axis++) {
    summary->low[axis] = neap_minf(summary->low[axis], low[axis]);
    summary->high[axis] = neap_maxf(summary->high[axis], high[axis]);
  }
}

// Hoare's selection: no item before `place` lies further along the longest extent than any from there on.
static void split(Item *items, int64_t count, int64_t place) {
  Summary box = NOTHING;
  int axis = 0;
  for (int64_t i = 0; i < count; i += 1 + count / 256) widen(&box, items[i].at, items[i].at);
  for (int i = 1; i < 3; i++)
    if (box.high[i] - box.low[i] > box.high[axis] - box.low[axis]) axis = i;
  uint64_t random = (uint64_t)count;
  for (int64_t low = 0, high = count - 1; low < high;) {
    random = random * 6364136223846793005U + 1442695040888963407U;
    float pivot = items[low + (int64_t)((random >> 33) % (uint64_t)(high - low + 1))].at[axis];
    int64_t i = low, j = high;
    while (i <= j) {
      while (items[i].at[axis] < pivot) i++;
      while (items[j].at[axis] > pivot) j--;
      if (i > j) break;
      Item swapped = items[i];
      items[i++] = items[j];
      items[j--] = swapped;
    }
    if (place > j) low = i;
    if (place < i) high = j;
  }
}

// Orders the items so that each run of `capacity` is compact.
static void group(Item *items, int64_t count, int64_t capacity) {
  if (count <= capacity) return;
  int64_t half = neap_divide_up(count, 2 * capacity) * capacity;
  split(items, count, half);
  group(items, half, capacity);
  group(items + half, count - half, capacity);
}

static int32_t build_leaf(Builder *builder, const Item *items, int64_t count, Summary *summary) {
  BvhLeaf *leaf = &builder->bvh->leaves[builder->leaves];
  for (int lane = 0; lane < BVH_WIDTH; lane++) {
    const Triangle *triangle = &builder->triangles[items[lane < count ? lane : 0].triangle];
    for (int corner = 0; corner < 3; corner++) {
      const float *at = triangle->corners[lane < count ? corner : 0];
      for (int axis = 0; axis < 3; axis++) leaf->at[axis][corner * BVH_WIDTH + lane] = at[axis];
      widen(summary, at, at);
    }
    if (lane >= count || !builder->bvh->dipoles) continue;
    Vector area = area_of(triangle);
    double weight = length(area) + 1e-30;
    summary->area = plus(summary->area, area);
    summary->moment = plus(summary->moment, times(centroid_of(triangle), weight));
    summary->weight += weight;
  }
  return ~builder->leaves++;
}

static void store_dipole(BvhDipoles *dipoles, int lane, const Summary *summary) {
  Vector center = times(summary->moment, 1 / summary->weight), reach;
  for (int axis = 0; axis < 3; axis++) {
    dipoles->center[axis][lane] = (float)center.at[axis];
    dipoles->area[axis][lane] = (float)summary->area.at[axis];
    reach.at[axis] = fmax(center.at[axis] - summary->low[axis], summary->high[axis] - center.at[axis]);
  }
  dipoles->radius[lane] = (float)length(reach);
}

static int32_t build_branch(Builder *builder, Item *items, int64_t count, Summary *summary) {
  int32_t index = builder->branches++;
  int64_t capacity = BVH_WIDTH;
  while (capacity * BVH_WIDTH < count) capacity *= BVH_WIDTH;
  group(items, count, capacity);
  BvhBranch *branch = &builder->bvh->branches[index];
  *branch = (BvhBranch){.count = (int)neap_divide_up(count, capacity)};
  if (builder->bvh->dipoles) builder->bvh->dipoles[index] = (BvhDipoles){0};
  for (int lane = 0; lane < branch->count; lane++, items += capacity, count -= capacity) {
    Summary part = NOTHING;
    int64_t share = neap_min(count, capacity);
    branch->child[lane] = share <= BVH_WIDTH ? build_leaf(builder, items, share, &part)
                                             : build_branch(builder, items, share, &part);
    for (int axis = 0; axis < 3; axis++) {
      branch->low[axis][lane] = part.low[axis];
      branch->high[axis][lane] = part.high[axis];
    }
    if (builder->bvh->dipoles) store_dipole(&builder->bvh->dipoles[index], lane, &part);
    widen(summary, part.low, part.high);
    summary->area = plus(summary->area, part.area);
    summary->moment = plus(summary->moment, part.moment);
    summary->weight += part.weight;
  }
  return index;
}

bool neap_bvh_build(Bvh *bvh, const Triangle *triangles, int64_t count, bool with_dipoles) {
  if (count == 0) return true;
  size_t leaves = (size_t)neap_divide_up(count, BVH_WIDTH), branches = leaves / (BVH_WIDTH - 1) + 16;
  Item *items = neap_allocate((size_t)count * sizeof(Item));
  bvh->leaves = neap_allocate(leaves * sizeof(BvhLeaf));
  bvh->branches = neap_allocate(branches * sizeof(BvhBranch));
  bvh->dipoles = with_dipoles ? neap_allocate(branches * sizeof(BvhDipoles)) : NULL;
  bool ok = items && bvh->leaves && bvh->branches && (bvh->dipoles || !with_dipoles);
  for (int32_t i = 0; ok && i < count; i++) {
    Vector at = centroid_of(&triangles[i]);
    items[i] = (Item){{(float)at.x, (float)at.y, (float)at.z}, i};
  }
  Summary whole = NOTHING;
  if (ok) build_branch(&(Builder){.bvh = bvh, .triangles = triangles}, items, count, &whole);
  neap_free(items);
  return ok && neap_proceed();
}

void neap_bvh_free(Bvh *bvh) {
  neap_free(bvh->branches);
  neap_free(bvh->leaves);
  neap_free(bvh->dipoles);
  *bvh = (Bvh){0};
}

static Triangle triangle_in(const BvhLeaf *leaf, int lane) {
  Triangle triangle;
  for (int corner = 0; corner < 3; corner++)
    for (int axis = 0; axis < 3; axis++)
      triangle.corners[corner][axis] = leaf->at[axis][corner * BVH_WIDTH + lane];
  return triangle;
}

// The most that the corners under a child reach, or `best` if that is more. The likeliest children go first.
static double reach_under(const Bvh *bvh, int32_t child, Vector direction, double best) {
  if (child < 0) {
    const BvhLeaf *leaf = &bvh->leaves[~child];
    for (int i = 0; i < 3 * BVH_WIDTH; i++) {
      double reach = dot(direction, vector(leaf->at[0][i], leaf->at[1][i], leaf->at[2][i]));
      best = reach > best ? reach : best;
    }
    return best;
  }
  const BvhBranch *branch = &bvh->branches[child];
  double most[BVH_WIDTH] = {0};
  for (int axis = 0; axis < 3; axis++)
    for (int lane = 0; lane < BVH_WIDTH; lane++)
      most[lane] += direction.at[axis] * (direction.at[axis] > 0 ? branch->high : branch->low)[axis][lane];
  for (;;) {
    int next = 0;
    for (int lane = 1; lane < branch->count; lane++) next = most[lane] > most[next] ? lane : next;
    if (!(most[next] > best)) return best;
    best = reach_under(bvh, branch->child[next], direction, best);
    most[next] = -INFINITY;
  }
}

double neap_bvh_reach(const Bvh *bvh, Vector direction) {
  return reach_under(bvh, 0, direction, -INFINITY);
}

// A triangle as its plane, the inward normals of its edges, and its box.
typedef struct {
  Vector corners[3], normal, inward[3];
  Summary box;
} Target;

static bool cuts_target(const Triangle *other, const Target *target) {
  const double touching = 4e-6, margin = 4e-5;
  double heights[3];
  for (int i = 0; i < 3; i++) {
    heights[i] = dot(minus(corner_of(other, i), target->corners[0]), target->normal);
    if (fabs(heights[i]) < touching) heights[i] = 0;
  }
  Vector ends[2];
  if ((heights[0] == 0 && heights[1] == 0 && heights[2] == 0) || plane_ends(ends, other, heights) < 2)
    return false;
  double from = 0, to = 1;
  for (int i = 0; i < 3; i++) {
    double a = dot(minus(ends[0], target->corners[i]), target->inward[i]) - margin;
    double b = dot(minus(ends[1], target->corners[i]), target->inward[i]) - margin;
    if (a < 0 && b < 0) return false;
    if (a < 0) from = fmax(from, a / (a - b));
    if (b < 0) to = fmin(to, a / (a - b));
  }
  return from < to;
}

static bool cuts_under(const Bvh *bvh, int32_t child, const Target *target) {
  for (int lane = 0; child < 0 && lane < BVH_WIDTH; lane++) {
    Triangle other = triangle_in(&bvh->leaves[~child], lane);
    if (cuts_target(&other, target)) return true;
  }
  for (int lane = 0; child >= 0 && lane < bvh->branches[child].count; lane++) {
    const BvhBranch *branch = &bvh->branches[child];
    bool overlaps = true;
    for (int axis = 0; axis < 3; axis++)
      overlaps &= (branch->low[axis][lane] <= target->box.high[axis] + 1e-5F) &
                  (branch->high[axis][lane] >= target->box.low[axis] - 1e-5F);
    if (overlaps && cuts_under(bvh, branch->child[lane], target)) return true;
  }
  return false;
}

bool neap_bvh_cuts(const Bvh *bvh, const Triangle *triangle) {
  Target target = {.normal = unit(area_of(triangle)), .box = NOTHING};
  for (int i = 0; i < 3; i++) {
    target.corners[i] = corner_of(triangle, i);
    target.inward[i] = unit(cross(target.normal, minus(corner_of(triangle, (i + 1) % 3), target.corners[i])));
    widen(&target.box, triangle->corners[i], triangle->corners[i]);
  }
  return cuts_under(bvh, 0, &target);
}
