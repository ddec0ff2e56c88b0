// Signed distances from meshes. With its holes capped a mesh is closed, and its winding number is the whole
// number of times that a line has entered it, which one traversal gives for a whole row. So
//
//   w(mesh) = entries(mesh and caps) - w(caps)
//
// and only the caps need solid angles. The distance is that to the nearest piece of surface. Across a hole,
// where the surface |w| = 1/2 has no pieces, it is ||w| - 1/2| / |∇w|.

#include <string.h>

#include "core/memory.h"
#include "core/reduce.h"
#include "core/simd.h"
#include "geometry/solid.h"

void *neap_list_add(List *list, size_t size) {
  if (list->count == list->capacity) {
    int64_t capacity = 2 * list->capacity + 64;
    void *items = neap_allocate((size_t)capacity * size);
    if (!items) return NULL;
    if (list->items) memcpy(items, list->items, (size_t)list->count * size);
    neap_free(list->items);
    list->items = items, list->capacity = capacity;
  }
  return (char *)list->items + (size_t)list->count++ * size;
}

void neap_mesh_free(NeapMesh *mesh) {
  if (mesh && !neap_is_shared(mesh)) {
    if (mesh->surface.branches != mesh->faces.branches) neap_bvh_free(&mesh->surface);
    neap_bvh_free(&mesh->faces);
    neap_bvh_free(&mesh->caps);
    neap_free(mesh->pieces);
    neap_mesh_free(mesh->whole);
  }
  neap_free(mesh);
}

static Vector upright(const double *at, bool z_up) {
  return z_up ? vector(at[0], at[2], -at[1]) : vector(at[0], at[1], at[2]);
}

// Chooses the mesh's frame, and puts the triangles in it. Its unit is a power of two, which scales exactly.
static void normalise(NeapMesh *mesh, Triangle *triangles, const NeapTensor *given, bool z_up) {
  Vector low = upright(given->doubles, z_up), high = low;
  for (int64_t i = 0; i < 9 * given->shape.size[0]; i += 3) {
    Vector at = upright(given->doubles + i, z_up);
    for (int axis = 0; axis < 3; axis++) {
      if (at.at[axis] < low.at[axis]) low.at[axis] = at.at[axis];
      if (at.at[axis] > high.at[axis]) high.at[axis] = at.at[axis];
    }
  }
  Vector half = times(minus(high, low), 0.5);
  int exponent;
  frexp(fmax(half.x, fmax(half.y, half.z)), &exponent);
  mesh->origin = plus(low, half);
  mesh->unit = ldexp(1, exponent);
  for (int64_t i = 0; i < given->shape.size[0]; i++) {
    Vector corners[3];
    for (int j = 0; j < 3; j++)
      corners[j] = times(minus(upright(given->doubles + 9 * i + 3 * j, z_up), mesh->origin), 1 / mesh->unit);
    triangles[i] = triangle_of(corners[0], corners[1], corners[2]);
  }
}

static bool assemble(NeapMesh *mesh, const char *name, Triangle *triangles, int64_t count) {
  List caps = {0};
  bool ok = neap_mend_triangles(triangles, count, &caps) &&
            neap_bvh_build(&mesh->caps, caps.items, caps.count, true) &&
            neap_bvh_build(&mesh->faces, triangles, count, false);
  mesh->cap_count = caps.count;
  ok = ok && neap_find_surface(mesh, triangles, count);
  neap_free(caps.items);
  if (!ok) return false;
  NEAP_REQUIRE(mesh->piece_count > 0, "%s: the mesh encloses no volume: it is flat, or has every face twice",
               name);
  if (mesh->piece_count != count || memcmp(mesh->pieces, triangles, (size_t)count * sizeof(Triangle)) != 0)
    return neap_bvh_build(&mesh->surface, mesh->pieces, mesh->piece_count, false);
  mesh->surface = mesh->faces;
  return true;
}

NeapMesh *neap_mesh_new(const char *name, const NeapTensor *triangles, bool z_up) {
  int64_t count = triangles->shape.rank == 3 ? triangles->shape.size[0] : 0;
  NEAP_REQUIRE(
      triangles->type == NEAP_FLOAT64 && neap_same_shape(triangles->shape, NEAP_SHAPE(count, 3, 3)) &&
          count > 0 && count <= NEAP_MAX_TRIANGLES && neap_find_nonfinite(triangles) < 0,
      "%s: a mesh is from 1 to %d finite triangles, as float64 [triangle, 3, 3]", name, NEAP_MAX_TRIANGLES);
  Triangle *placed = neap_allocate((size_t)count * sizeof(Triangle));
  NeapMesh *mesh = placed ? neap_allocate(sizeof *mesh) : NULL;
  if (mesh) {
    *mesh = (NeapMesh){.dim = 3};
    normalise(mesh, placed, triangles, z_up);
  }
  bool ok = mesh && assemble(mesh, name, placed, count);
  neap_free(placed);
  if (!ok) neap_mesh_free(mesh);
  return ok ? mesh : NULL;
}

// Lists the segments in which the plane cuts the pieces, and sums the triangles that they make with the
// origin.
static bool cut(NeapMesh *section, List *segments) {
  const NeapMesh *mesh = section->whole;
  double area = 0;
  Vector moment = {0};
  for (const Triangle *piece = mesh->pieces; piece < mesh->pieces + mesh->piece_count; piece++) {
    double heights[3];
    Vector ends[2];
    for (int i = 0; i < 3; i++) heights[i] = piece->corners[i][2] - section->height;
    if (plane_ends(ends, piece, heights) < 2) continue;
    Vector middle = times(plus(ends[0], ends[1]), 0.5), normal = area_of(piece);
    ends[0].z = ends[1].z = 0;
    Triangle *segment = neap_list_add(segments, sizeof *segment);
    if (!segment) return false;
    *segment = triangle_of(ends[0], ends[1], ends[1]);
    normal = unit(vector(normal.x, normal.y, 0));
    if (!mesh->has_center || length(normal) == 0) continue;
    double part =
        neap_face_weight(mesh, middle, normal) * dot(ends[0], normal) * length(minus(ends[1], ends[0]));
    area += part;
    moment = plus(moment, times(plus(ends[0], ends[1]), part / 3));
  }
  section->has_center = area > 0;
  if (section->has_center) section->center = times(moment, 1 / area);
  return true;
}

NeapMesh *neap_mesh_section(const char *name, const NeapMesh *mesh, double z) {
  NEAP_REQUIRE(mesh->dim == 3, "%s: the mesh is a section already", name);
  NeapMesh *section = neap_allocate(sizeof *section);
  if (!section) return NULL;
  *section = (NeapMesh){.dim = 2, .origin = vector(mesh->origin.x, mesh->origin.y, 0), .unit = mesh->unit};
  section->whole = (NeapMesh *)mesh;
  neap_retain(section->whole);
  // The plane is moved just off any face that lies in it, into the body if that is its top.
  double low = -neap_bvh_reach(&mesh->surface, vector(0, 0, -1));
  double high = neap_bvh_reach(&mesh->surface, vector(0, 0, 1)), height = (z - mesh->origin.z) / mesh->unit;
  const double nudge = 1.37e-6;
  section->height = height + (height + 2 * nudge < high ? nudge : -nudge);
  List segments = {0};
  bool ok = cut(section, &segments) &&
            (segments.count > 0 ||
             NEAP_FAIL("%s: in 2D a mesh is its section by z = %g, which misses it: it spans z from %g to %g "
                       "(choose another with 'section')",
                       name, z, mesh->origin.z + low * mesh->unit, mesh->origin.z + high * mesh->unit)) &&
            neap_bvh_build(&section->surface, segments.items, segments.count, false);
  neap_free(segments.items);
  if (!ok) neap_mesh_free(section);
  return ok ? section : NULL;
}

// The row in the frame of the faces. On a cap, its crossing and its solid angle could disagree about the
// side, so the row is moved off the planes that grids and caps tend to share.
static BvhRow lifted(const NeapMesh *mesh, BvhRow row) {
  const NeapMesh *whole = mesh->whole ? mesh->whole : mesh;
  if (mesh->whole) row.first.z = mesh->height;
  if (whole->caps.branches) row.first = plus(row.first, vector(1.31e-6, 0.83e-6, mesh->whole ? 0 : 1.07e-6));
  return row;
}

static void count_entries(int entries[BVH_RUN], const NeapMesh *mesh, const BvhRow *row) {
  memset(entries, 0, (size_t)row->count * sizeof(int));
  NEAP_DISPATCH(neap_bvh_kernels)->cross(entries, &mesh->faces, row);
  if (mesh->caps.branches) NEAP_DISPATCH(neap_bvh_kernels)->cross(entries, &mesh->caps, row);
}

static Vector point_in(const BvhRow *row, int i) {
  return plus(row->first, times(row->step, i));
}

static float caps_winding(const NeapMesh *mesh, Vector point) {
  return mesh->caps.branches ? NEAP_DISPATCH(neap_bvh_kernels)->winding(&mesh->caps, point) : 0;
}

void neap_mesh_windings(float *windings, const NeapMesh *mesh, const BvhRow *row) {
  int entries[BVH_RUN];
  BvhRow moved = lifted(mesh, *row);
  count_entries(entries, mesh, &moved);
  for (int i = 0; i < row->count; i++)
    windings[i] = (float)entries[i] - caps_winding(mesh, point_in(&moved, i));
}

// The caps' winding number jumps by 1 across a cap, where the mesh's own is smooth.
static float distance_across_hole(const NeapMesh *whole, int dim, Vector point, float caps, float excess,
                                  float to_surface) {
  float step = neap_minf(to_surface / 8, 0.05F), squared = 1e-30F;
  for (int axis = 0; axis < dim; axis++) {
    Vector beside = point;
    beside.at[axis] += step;
    float change = remainderf(caps_winding(whole, beside) - caps, 1);
    squared += change * change;
  }
  return neap_minf(to_surface, fabsf(excess) * step / sqrtf(squared));
}

static void sign_open(float *distances, const NeapMesh *mesh, const BvhRow *row, const int *entries,
                      uint64_t near, float band) {
  enum { REUSED = 3 };
  const NeapMesh *whole = mesh->whole ? mesh->whole : mesh;
  near |= NEAP_DISPATCH(neap_bvh_kernels)->near(&whole->caps, row, band);
  float excess = 0;
  for (int i = 0, fresh = 0; i < row->count; i++) {
    // Away from faces and caps the winding number is smooth, and one that is far from 1/2 holds for a few
    // points.
    if (near >> i & 1 || fresh-- <= 0) {
      float caps = caps_winding(whole, point_in(row, i));
      excess = fabsf((float)entries[i] - caps) - 0.5F;
      fresh = !(near >> i & 1) && fabsf(excess) > 0.4F && length(row->step) <= 2 * band ? REUSED : 0;
      if (fabsf(excess) < 0.4F && distances[i] > 1e-4F)
        distances[i] = distance_across_hole(whole, mesh->dim, point_in(row, i), caps, excess, distances[i]);
    }
    if (excess > 0) distances[i] = -distances[i];
  }
}

static void row_distances(float *distances, const NeapMesh *mesh, const BvhRow *row, float band) {
  const NeapBvhKernels *kernels = NEAP_DISPATCH(neap_bvh_kernels);
  const NeapMesh *whole = mesh->whole ? mesh->whole : mesh;
  uint64_t near = row->count > 1 && band < 2 ? kernels->near(&mesh->surface, row, band) : UINT64_MAX;
  float step = (float)length(row->step), last = band;
  for (int i = 0; i < row->count; i++) {
    float limit = neap_minf(band, last + 1.001F * step);
    last = distances[i] = near >> i & 1 ? kernels->nearest(&mesh->surface, point_in(row, i), limit) : band;
  }
  int entries[BVH_RUN];
  BvhRow moved = lifted(mesh, *row);
  count_entries(entries, whole, &moved);
  if (whole->caps.branches)
    sign_open(distances, mesh, &moved, entries, near, band);
  else
    for (int i = 0; i < row->count; i++) distances[i] = entries[i] ? -distances[i] : distances[i];
}

void neap_mesh_distances(float *distances, const NeapMesh *mesh, Vector first, Vector step, int count,
                         double band) {
  // A little more than the band, so that what is beyond it stays so after scaling.
  float limit = (float)fmin(band * 1.00001 + 1e-9, 1e18);
  int run = length(step) > 1e-12 ? BVH_RUN : 1;
  for (int done = 0; done < count; done += run) {
    BvhRow row = {plus(first, times(step, done)), step, (int)neap_min(run, count - done)};
    if (row.count == 1) row.step = vector(1, 0, 0);
    row_distances(distances + done, mesh, &row, limit);
  }
}
