// Moving least squares minimises, at each voxel,
//
//   sum over points  (1 - r^2 / radius^2)^3 (p(offset) - value)^2  +  ridge |p's coefficients of degree >
//   0|^2.
//
// The ridge is small. It lowers the degree where the points are too few, or lie in a plane.
#include "retime/points.h"

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"

enum { N = NEAP_LEAF_VOXELS, MAX_TERMS = 10, MAX_FITTED = 3 };
static const double LINEAR_RIDGE = 1e-10, QUADRATIC_RIDGE = 1e-6;

void neap_point_index_release(NeapPointIndex *index) {
  neap_volume_release(&index->voxels);
  neap_free(index->starts);
  neap_free(index->entries);
  *index = (NeapPointIndex){0};
}

static bool split(int32_t voxel[3], float offset[3], const NeapVoxelMap *to_index, const double position[3]) {
  double at[3];
  neap_map_point(at, to_index, position);
  for (int axis = 0; axis < 3; axis++) {
    NEAP_REQUIRE(fabs(at[axis]) < NEAP_MAX_INDEX,
                 "a point is not finite, or lies more than %d voxels from the origin", NEAP_MAX_INDEX);
    voxel[axis] = (int32_t)floor(at[axis] + 0.5);
    offset[axis] = (float)(at[axis] - voxel[axis]);
  }
  return true;
}

// Marks each point's voxel, and notes its place among the voxels of all leaves.
static bool place_points(NeapPointIndex *index, NeapIndexedPoint *unsorted, int64_t *places,
                         const NeapTensor *positions) {
  NeapVoxelMap to_index = neap_world_to_index(&index->voxels.placement);
  for (int32_t i = 0; i < index->count; i++) {
    int32_t at[3];
    double position[3];
    for (int axis = 0; axis < 3; axis++) position[axis] = neap_get(positions, 3 * (int64_t)i + axis);
    if (!split(at, unsorted[i].offset, &to_index, position)) return false;
    int64_t leaf = neap_touch_leaf(&index->voxels, at[0], at[1], at[2]);
    if (leaf < 0) return false;
    neap_activate(&index->voxels, leaf, neap_voxel_in_leaf(at[0], at[1], at[2]));
    unsorted[i].point = i;
    places[i] = leaf * N + neap_voxel_in_leaf(at[0], at[1], at[2]);
  }
  return neap_allocate_values(&index->voxels, 0, NULL);
}

static bool sort_points(NeapPointIndex *index, const NeapIndexedPoint *unsorted, const int64_t *places) {
  int64_t voxels = index->voxels.count * N;
  index->starts = neap_allocate((size_t)(voxels + 1) * sizeof *index->starts);
  index->entries = neap_allocate((size_t)index->count * sizeof *index->entries);
  if (!index->starts || !index->entries) return false;
  memset(index->starts, 0, (size_t)(voxels + 1) * sizeof *index->starts);
  for (int64_t i = 0; i < index->count; i++) index->starts[places[i]]++;
  for (int64_t voxel = 0; voxel < voxels; voxel++) index->starts[voxel + 1] += index->starts[voxel];
  for (int64_t i = index->count - 1; i >= 0; i--) index->entries[--index->starts[places[i]]] = unsorted[i];
  return neap_proceed();
}

bool neap_point_index(NeapPointIndex *out, const NeapTensor *positions, const NeapPlacement *placement) {
  NEAP_REQUIRE(
      positions->shape.rank == 2 && positions->shape.size[1] == 3 && positions->shape.size[0] < INT32_MAX,
      "index: the positions have shape %s, but must be [n, 3]", neap_shape_text(positions->shape).text);
  out->voxels.placement = *placement;
  out->count = positions->shape.size[0];
  NeapIndexedPoint *unsorted = neap_allocate((size_t)out->count * sizeof *unsorted);
  int64_t *places = neap_allocate((size_t)out->count * sizeof *places);
  bool ok = unsorted && places && place_points(out, unsorted, places, positions) &&
            sort_points(out, unsorted, places);
  neap_free(unsorted);
  neap_free(places);
  return ok;
}

// `offset` leads from the search's centre to the point, in units of the radius.
typedef void Visit(void *context, int32_t point, const float offset[3], float squared_distance);

static inline void visit_near(const NeapPointIndex *index, const int32_t voxel[3], const float centre[3],
                              float radius, Visit *visit, void *context) {
  int32_t low[3], high[3];
  for (int axis = 0; axis < 3; axis++) {
    low[axis] = voxel[axis] + (int32_t)floorf(centre[axis] - radius + 0.5F);
    high[axis] = voxel[axis] + (int32_t)floorf(centre[axis] + radius + 0.5F);
  }
  for (int32_t x = low[0]; x <= high[0]; x++)
    for (int32_t y = low[1]; y <= high[1]; y++) {
      int64_t leaf = -1;
      for (int32_t z = low[2]; z <= high[2]; z++) {
        if (z == low[2] || (z & 7) == 0) leaf = neap_find_leaf(&index->voxels, x, y, z);
        if (leaf < 0) continue;
        const int32_t *start = index->starts + leaf * N + neap_voxel_in_leaf(x, y, z);
        for (const NeapIndexedPoint *entry = index->entries + start[0]; entry < index->entries + start[1];
             entry++) {
          float offset[3] = {(float)(x - voxel[0]), (float)(y - voxel[1]), (float)(z - voxel[2])},
                squared = 0;
          for (int axis = 0; axis < 3; axis++) {
            offset[axis] = (offset[axis] + entry->offset[axis] - centre[axis]) * (1 / radius);
            squared += offset[axis] * offset[axis];
          }
          if (squared < 1) visit(context, entry->point, offset, squared);
        }
      }
    }
}

static bool require_radius(double radius) {
  NEAP_REQUIRE(radius > 0 && radius <= NEAP_MAX_POINT_RADIUS,
               "the radius must be above 0 and at most %d voxels, but is %g", NEAP_MAX_POINT_RADIUS, radius);
  return true;
}

typedef struct {
  int64_t count, *rows;
} Found;

static void collect(void *context, int32_t point, const float offset[3], float squared_distance) {
  (void)offset, (void)squared_distance;
  Found *found = context;
  if (found->rows) found->rows[found->count] = point;
  found->count++;
}

bool neap_points_near(NeapTensor *out, const NeapPointIndex *index, const double position[3], double radius) {
  NeapVoxelMap to_index = neap_world_to_index(&index->voxels.placement);
  int32_t voxel[3];
  float centre[3];
  Found found = {0};
  if (!require_radius(radius) || !split(voxel, centre, &to_index, position)) return false;
  visit_near(index, voxel, centre, (float)radius, collect, &found);
  if (!neap_empty_as(out, NEAP_INT64, NEAP_SHAPE(found.count))) return false;
  visit_near(index, voxel, centre, (float)radius, collect, &(Found){0, out->integers});
  return true;
}

// The normal equations: each row has the matrix's entries, and then a right-hand side for each channel.
typedef struct {
  double rows[MAX_TERMS][MAX_TERMS + MAX_FITTED + 1];
  float low[MAX_FITTED], high[MAX_FITTED];
  const float *values;
  int terms, channels;
} Fit;

static inline void add_point(void *context, int32_t point, const float offset[3], float squared_distance) {
  Fit *fit = context;
  double x = offset[0], y = offset[1], z = offset[2], rest = 1 - squared_distance,
         weight = rest * rest * rest;
  double row[MAX_TERMS + MAX_FITTED + 1] = {1, x, y, z, x * x, y * y, z * z, x * y, x * z, y * z};
  for (int c = 0; c < fit->channels; c++) {
    float value = fit->values[(int64_t)point * fit->channels + c];
    row[MAX_TERMS + c] = value;
    fit->low[c] = neap_minf(fit->low[c], value), fit->high[c] = neap_maxf(fit->high[c], value);
  }
  for (int i = 0; i < fit->terms; i++)
    for (int j = 0; j < MAX_TERMS + MAX_FITTED + 1; j++) fit->rows[i][j] += weight * row[i] * row[j];
}

// Eliminates from the last coefficient to the first, which is the only one wanted. A fit to points on one
// side may run wild, so it is held to their range.
static void solve(float *out, Fit *fit) {
  double weight = fit->rows[0][0];
  for (int i = fit->terms - 1; i > 0; i--)
    for (int k = 0; k < i; k++) {
      double factor = fit->rows[k][i] / (fit->rows[i][i] + weight * (i > 3 ? QUADRATIC_RIDGE : LINEAR_RIDGE));
      for (int j = 0; j < MAX_TERMS + MAX_FITTED + 1; j++) fit->rows[k][j] -= factor * fit->rows[i][j];
    }
  for (int c = 0; c < fit->channels; c++)
    out[c * N] = neap_minf(neap_maxf((float)(fit->rows[0][MAX_TERMS + c] / fit->rows[0][0]), fit->low[c]),
                           fit->high[c]);
}

typedef struct {
  NeapVolume *out;
  const NeapPointIndex *index;
  Fit start;
  float radius;
} Resampling;

static void resample_leaf(void *context, int64_t leaf) {
  const Resampling *job = context;
  float *values = neap_leaf_values(job->out, leaf, 0);
  neap_fill_background(values, job->out);
  for (int voxel = 0; voxel < N; voxel++) {
    if (!neap_is_active(job->out, leaf, voxel)) continue;
    int32_t at[3];
    Fit fit = job->start;
    neap_voxel_index(at, job->out, leaf, voxel);
    visit_near(job->index, at, (float[3]){0}, job->radius, add_point, &fit);
    if (fit.rows[0][0] > 0)
      solve(values + voxel, &fit);
    else
      job->out->masks[leaf][voxel >> 6] &= ~((uint64_t)1 << (voxel & 63));
  }
}

bool neap_points_resample(NeapVolume *out, const NeapPointIndex *index, const NeapTensor *values,
                          const NeapVolume *where, int degree, double radius) {
  const NeapShape *shape = &values->shape;
  NEAP_REQUIRE(
      shape->rank == 2 && shape->size[0] == index->count && shape->size[1] >= 1 &&
          shape->size[1] <= MAX_FITTED,
      "resample: the values have shape %s, but must have a row of 1 to 3 numbers for each of %lld points",
      neap_shape_text(*shape).text, (long long)index->count);
  NEAP_REQUIRE(degree >= 0 && degree <= 2, "resample: the degree must be 0, 1 or 2, but is %d", degree);
  NEAP_REQUIRE(neap_same_placement(&where->placement, &index->voxels.placement),
               "resample: the region and the index are placed differently");
  Resampling job = {.out = out, .index = index, .radius = (float)radius};
  job.start = (Fit){.low = {INFINITY, INFINITY, INFINITY},
                    .high = {-INFINITY, -INFINITY, -INFINITY},
                    .values = values->floats,
                    .terms = (degree + 1) * (degree + 2) * (degree + 3) / 6,
                    .channels = (int)shape->size[1]};
  return neap_require_float("resample", values) && require_radius(radius) &&
         neap_volume_like(out, where, job.start.channels, NULL) && neap_own_masks(out) &&
         neap_each_leaf(out, 3e5, resample_leaf, &job);
}
