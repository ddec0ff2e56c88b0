// Distances from a tree of shapes. With a and b the distances from two parts:
//
//   union  min(a, b)      intersection  max(a, b)      difference  max(a, -b)
//
// A leaf is evaluated in its own frame. If the map M into that frame stretches, the distance d found there,
// with its normal n, is d / |Mᵀ n| in the world, to first order.

#include "core/reduce.h"
#include "core/simd.h"
#include "core/threads.h"
#include "geometry/parameters.h"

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
  if (!leaf->mesh) return neap_primitive_distance(&leaf->primitive, dim, local);
  float distance;
  local_distances(&distance, leaf, dim, local, vector(0, 0, 0), 1, 1, INFINITY);
  return distance;
}

Vector neap_leaf_normal(const Node *leaf, int dim, Vector local) {
  Vector normal = {0};
  double step =
      leaf->mesh
          ? 1e-4
          : 1e-5 * (length(leaf->primitive.size) + length(minus(local, leaf->primitive.center)) + 1e-6);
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

static bool sample_adjoint(const NeapBackward *pass) {
  if (!neap_zero_gradients(pass, 0)) return false;
  const NeapGeometry *geometry = pass->objects[0];
  int dim = geometry->dim;
  for (int64_t i = 0; i < neap_count(&pass->seeds[0]); i++) {
    const float *p = pass->saved[0].floats + i * dim;
    double by_point[3] = {0};
    neap_geometry_distance_adjoint(pass->gradients[0].floats, by_point, geometry,
                                   vector(p[0], p[1], dim == 3 ? p[2] : 0).at, pass->seeds[0].floats[i]);
    for (int axis = 0; axis < dim; axis++) pass->gradients[1].floats[i * dim + axis] = (float)by_point[axis];
  }
  return true;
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
         NEAP_RECORD(name, sample_adjoint, NEAP_INPUTS(&geometry->parameters, points), NEAP_OUTPUTS(out),
                     NEAP_SAVED(points), NEAP_OBJECTS(neap_geometry_release, geometry));
}

typedef struct {
  const Node *leaf;
  float distance, sign;
} Decision;

static Decision decide(const Node *node, const Run *point) {
  Decision best = {node, 0, 1};
  if (node->span == 1) {
    leaf_distances(&best.distance, node, point);
    return best;
  }
  best = decide(node + 1, point);
  for (const Node *part = next_part(node + 1); part < next_part(node); part = next_part(part)) {
    float to_beat = node->operation == NEAP_UNION ? best.distance : -best.distance;
    if (node->operation != NEAP_INTERSECTION && clearance(part, point) > neap_maxf(to_beat, 0)) continue;
    Decision rival = decide(part, point);
    if (node->operation == NEAP_DIFFERENCE) rival = (Decision){rival.leaf, -rival.distance, -rival.sign};
    if (node->operation == NEAP_UNION ? rival.distance < best.distance : rival.distance > best.distance)
      best = rival;
  }
  return best;
}

const Node *neap_deciding_leaf(const NeapGeometry *geometry, Vector point, double *sign) {
  Decision found = {geometry->nodes, 0, 1};
  if (geometry->nodes->span > 1)
    found = decide(geometry->nodes, &(Run){point, 0, INFINITY, 1, geometry->dim});
  if (sign) *sign = found.sign;
  return found.leaf;
}

double neap_geometry_tangent(double normal[3], const NeapGeometry *geometry, const double point[3],
                             double step) {
  int dim = geometry->dim;
  double sign;
  Vector at = vector(point[0], point[1], dim == 3 ? point[2] : 0), own = {0};
  const Node *leaf = neap_deciding_leaf(geometry, at, &sign);
  Vector local = map_point(&leaf->to_local, at);
  double distance = neap_leaf_distance(leaf, dim, local);
  for (int axis = 0; axis < dim; axis++) {
    Vector beside = local;
    beside.at[axis] += leaf->mesh ? 1e-4 : step / leaf->scale; // a mesh's distances are float32
    own.at[axis] = neap_leaf_distance(leaf, dim, beside) - distance;
  }
  Vector rise = map_transposed(&leaf->to_local, length(own) > 0 ? unit(own) : vector(0, 1, 0));
  for (int axis = 0; axis < 3; axis++) normal[axis] = sign * rise.at[axis] / length(rise);
  return sign * distance / length(rise);
}

typedef struct {
  Node leaf;
  int dim;
  Vector point; // in the world, or in the leaf's frame
} Probe;

static double local_distance(void *context) {
  const Probe *probe = context;
  return neap_leaf_distance(&probe->leaf, probe->dim, probe->point);
}

static double stretched_distance(void *context) {
  const Probe *probe = context;
  Affine to_local = inverse(&probe->leaf.to_world);
  Vector local = map_point(&to_local, probe->point);
  double slope = length(map_transposed(&to_local, neap_leaf_normal(&probe->leaf, probe->dim, local)));
  return slope > 0 ? neap_leaf_distance(&probe->leaf, probe->dim, local) / slope : 0;
}

// With x = A ℓ + t, and m the normal in the world, δd = -m · (δA (ℓ - d A⁻¹ m) + δt): what counts is how the
// nearest point of the surface moves. That leaves out the turning of a stretched primitive's normal, so those
// are differentiated as they are computed.
void neap_geometry_distance_adjoint(float *gradient, double *by_point, const NeapGeometry *geometry,
                                    const double point[3], double seed) {
  if (seed == 0) return;
  double sign;
  int dim = geometry->dim;
  Vector at = vector(point[0], point[1], dim == 3 ? point[2] : 0);
  const Node *leaf = neap_deciding_leaf(geometry, at, &sign);
  float *row = leaf_row(gradient, geometry, leaf);
  Probe probe = {*leaf, dim, at};
  seed *= sign;
  if (leaf->stretched && !leaf->mesh) {
    for (int column = 0; column < ROW_LENGTH; column++)
      row[column] += (float)seed * slope_by(leaf_number(&probe.leaf, column), stretched_distance, &probe);
    for (int axis = 0; by_point && axis < dim; axis++)
      by_point[axis] += seed * slope_by(&probe.point.at[axis], stretched_distance, &probe);
    return;
  }
  probe.point = map_point(&leaf->to_local, at);
  Vector own = neap_leaf_normal(leaf, dim, probe.point), rise = map_transposed(&leaf->to_local, own);
  double slope = length(rise);
  if (slope == 0) slope = 1 / leaf->scale;
  Vector normal = times(rise, 1 / slope);
  Vector foot =
      minus(probe.point, times(map_direction(&leaf->to_local, normal), local_distance(&probe) / slope));
  add_to_map(row, times(normal, -seed), foot);
  for (int axis = 0; by_point && axis < dim; axis++) by_point[axis] += seed * normal.at[axis];
  for (int axis = 0; !leaf->mesh && axis < dim; axis++) {
    float scaled = (float)(seed / slope);
    row[CENTER_AT + axis] -= scaled * (float)own.at[axis];
    row[AXIS_AT + axis] += scaled * slope_by(&probe.leaf.primitive.axis.at[axis], local_distance, &probe);
    row[SIZE_AT + axis] += scaled * slope_by(&probe.leaf.primitive.size.at[axis], local_distance, &probe);
  }
}
