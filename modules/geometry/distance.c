// Distances from a tree of shapes. With a and b the distances from two parts:
//
//   union  min(a, b)      intersection  max(a, b)      difference  max(a, -b)
//
// A leaf is evaluated in its own frame. If the map M into that frame stretches, the distance d found there,
// with its normal n, is d / |Mᵀ n| in the world, to first order.

#include "core/reduce.h"
#include "core/simd.h"
#include "core/tape.h"
#include "core/threads.h"
#include "geometry/tree.h"

enum { RUN = 128 };

typedef struct {
  Vector first;
  double spacing, band;
  int count, dim;
} Run;

static void local_distances(float *out, const Node *leaf, int dim, Vector first, Vector step, int count,
                            double scale, double band) {
  if (leaf->mesh) {
    neap_mesh_distances(out, leaf->mesh, first, step, count, band / scale);
    for (int i = 0; i < count; i++) out[i] *= (float)scale;
    return;
  }
  NEAP_DISPATCH(neap_primitive_kernels)
      ->distances(out, &leaf->primitive, dim, minus(first, leaf->primitive.center), step, count,
                  (float)scale);
}

double neap_leaf_distance(const Node *leaf, int dim, Vector local) {
  float distance;
  local_distances(&distance, leaf, dim, local, vector(0, 0, 0), 1, 1, INFINITY);
  return distance;
}

Vector neap_leaf_normal(const Node *leaf, int dim, Vector local) {
  Vector normal = {0};
  double step = 1e-3 * (length(leaf->primitive.size) + length(minus(local, leaf->primitive.center)));
  if (leaf->mesh) step = 1e-4;
  for (int axis = 0; axis < dim; axis++) {
    Vector along = {0};
    along.at[axis] = step;
    normal.at[axis] = neap_leaf_distance(leaf, dim, plus(local, along)) -
                      neap_leaf_distance(leaf, dim, minus(local, along));
  }
  return unit(normal);
}

static void leaf_distances(float *out, const Node *leaf, const Run *run) {
  Vector first = map_point(&leaf->to_local, run->first);
  Vector step = map_direction(&leaf->to_local, vector(run->spacing, 0, 0));
  local_distances(out, leaf, run->dim, first, step, run->count, leaf->scale, run->band);
  for (int i = 0; leaf->stretched && i < run->count; i++) {
    if (fabsf(out[i]) >= run->band) continue;
    Vector normal = neap_leaf_normal(leaf, run->dim, plus(first, times(step, i)));
    double slope = leaf->scale * length(map_transposed(&leaf->to_local, normal));
    if (slope > 0) out[i] = (float)(out[i] / slope);
  }
}

// How far the run stays from a node's bounds along some axis; negative if it may enter them.
static double clearance(const Node *node, const Run *run) {
  double most = -INFINITY;
  for (int axis = 0; axis < run->dim; axis++) {
    double start = run->first.at[axis], end = start + (axis == 0 ? run->spacing * (run->count - 1) : 0);
    double below = node->low.at[axis] - (start > end ? start : end);
    double above = (start < end ? start : end) - node->high.at[axis];
    most = below > most ? below : most;
    most = above > most ? above : most;
  }
  return most;
}

static bool is_far(const Node *node, const Run *run) {
  return clearance(node, run) > run->band;
}

static void node_distances(float *out, const Node *node, const Run *run) {
  if (is_far(node, run)) {
    float far = neap_minf((float)clearance(node, run), 1e30F);
    for (int i = 0; i < run->count; i++) out[i] = far;
    return;
  }
  if (node->span == 1) {
    leaf_distances(out, node, run);
    return;
  }
  node_distances(out, node + 1, run);
  float other[RUN], sign = node->operation == NEAP_DIFFERENCE ? -1 : 1;
  for (const Node *part = next_part(node + 1); part < next_part(node); part = next_part(part)) {
    if (node->operation != NEAP_INTERSECTION && is_far(part, run)) continue;
    node_distances(other, part, run);
    if (node->operation == NEAP_UNION)
      for (int i = 0; i < run->count; i++) out[i] = neap_minf(out[i], other[i]);
    else
      for (int i = 0; i < run->count; i++) out[i] = neap_maxf(out[i], sign * other[i]);
  }
}

void neap_geometry_distances(float *distances, const NeapGeometry *geometry, const double first[3],
                             double spacing, int count, double band) {
  int dim = geometry->dim;
  for (int done = 0; done < count; done += RUN) {
    Run run = {vector(first[0] + done * spacing, first[1], dim == 3 ? first[2] : 0), spacing, band,
               (int)neap_min(RUN, count - done), dim};
    node_distances(distances + done, geometry->nodes, &run);
  }
}

typedef struct {
  float *distances;
  const NeapGeometry *geometry;
  const float *points;
} Sampling;

static void sample_points(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Sampling *sampling = context;
  int dim = sampling->geometry->dim;
  for (int64_t i = begin; i < end && (i % 1024 != 0 || neap_proceed()); i++) {
    const float *p = sampling->points + i * dim;
    neap_geometry_distances(sampling->distances + i, sampling->geometry,
                            vector(p[0], p[1], dim == 3 ? p[2] : 0).at, 0, 1, INFINITY);
  }
}

bool neap_geometry_sample(NeapTensor *out, const NeapGeometry *geometry, const NeapTensor *points) {
  const char *name = "shape:distance";
  NeapShape shape = points->shape;
  if (!neap_require_float(name, points)) return false;
  NEAP_REQUIRE(shape.rank > 0 && shape.size[shape.rank - 1] == geometry->dim,
               "%s: the last axis of the points must have %d numbers, but their shape is %s", name,
               geometry->dim, neap_shape_text(shape).text);
  NEAP_REQUIRE(neap_find_nonfinite(points) < 0, "%s: the points hold NaN or infinity", name);
  shape.size[--shape.rank] = 0;
  if (!neap_empty(out, shape)) return false;
  neap_parallel_for(neap_count(out), 100, sample_points, &(Sampling){out->floats, geometry, points->floats});
  return neap_proceed() &&
         NEAP_RECORD(name, NULL, NEAP_INPUTS(&geometry->parameters, points), NEAP_OUTPUTS(out));
}

static const Node *decide(const Node *node, const Run *point, float *distance) {
  if (node->span == 1) {
    leaf_distances(distance, node, point);
    return node;
  }
  const Node *leaf = decide(node + 1, point, distance);
  for (const Node *part = next_part(node + 1); part < next_part(node); part = next_part(part)) {
    float other, to_beat = node->operation == NEAP_UNION ? *distance : -*distance;
    if (node->operation != NEAP_INTERSECTION && clearance(part, point) > neap_maxf(to_beat, 0)) continue;
    const Node *rival = decide(part, point, &other);
    if (node->operation == NEAP_DIFFERENCE) other = -other;
    if (node->operation == NEAP_UNION ? other < *distance : other > *distance) {
      *distance = other;
      leaf = rival;
    }
  }
  return leaf;
}

const Node *neap_deciding_leaf(const NeapGeometry *geometry, Vector point) {
  float distance;
  if (geometry->nodes->span == 1) return geometry->nodes;
  return decide(geometry->nodes, &(Run){point, 0, INFINITY, 1, geometry->dim}, &distance);
}
