// Marching cubes, without its table. On each face of a cube a segment cuts off each run of corners that are
// inside, which depends on that face alone, so neighbours agree. The segments join into loops, and each loop
// becomes a fan.

#include "liquid/contour.h"

#include <math.h>

#include "core/memory.h"
#include "core/reduce.h"
#include "core/simd.h"
#include "particles/rows.h"

// A loop this long may cross one face twice, where a diagonal would lie in that face. Its fan gets a hub.
enum { NEEDS_HUB = 6 };

// The samples are numbered from 0, in a layer outside the box.
typedef struct {
  const float *values;
  int cells[3];
  float dx;
  uint8_t *signs;  // of each row of cells: bit 0 if one is inside, and bit 1 if one is not
  int64_t *known;  // the vertex on each edge that starts in the two latest planes, or -1
  float *vertices; // NULL while counting
  int64_t *triangles;
  int64_t vertex_count, triangle_count;
} Contour;

// Beyond a side it is the opposite of what is inside, which puts the surface on that side.
static float sample(const Contour *contour, const int index[3]) {
  int64_t at = 0;
  bool is_beyond = false;
  for (int axis = 2; axis >= 0; axis--) {
    int64_t cell = neap_min(neap_max(index[axis] - 1, 0), contour->cells[axis] - 1);
    is_beyond |= cell != index[axis] - 1;
    at = at * contour->cells[axis] + cell;
  }
  return is_beyond ? fabsf(contour->values[at]) : contour->values[at];
}

static int64_t add_vertex(Contour *contour, const float point[3]) {
  if (contour->vertices) memcpy(contour->vertices + 3 * contour->vertex_count, point, 3 * sizeof *point);
  return contour->vertex_count++;
}

static int64_t plane_size(const Contour *contour) {
  return 3 * (int64_t)(contour->cells[0] + 2) * (contour->cells[1] + 2);
}

// An edge of a cube is 3 × its low corner + its axis. A corner has a bit for each axis.
static int64_t vertex_on(Contour *contour, const int cube[3], const float values[8], int edge) {
  int corner = edge / 3, axis = edge % 3, index[3];
  for (int i = 0; i < 3; i++) index[i] = cube[i] + (corner >> i & 1);
  int64_t *known = contour->known + index[2] % 2 * plane_size(contour) +
                   3 * (index[0] + (int64_t)index[1] * (contour->cells[0] + 2)) + axis;
  if (*known >= 0) return *known;
  float share = values[corner] / (values[corner] - values[corner | 1 << axis]), point[3];
  share = neap_minf(neap_maxf(share, 0.01F), 0.99F);
  for (int i = 0; i < 3; i++) point[i] = ((float)index[i] - 0.5F + (i == axis ? share : 0)) * contour->dx;
  return *known = add_vertex(contour, point);
}

static int edge_between(int a, int b) {
  return 3 * (a & b) + (a ^ b) / 2;
}

// For each edge that the surface crosses, the next one in its loop.
static void link_edges(int next[24], const float values[8]) {
  for (int face = 0; face < 6; face++) {
    int axis = face / 2, end = face % 2, u = 1 << (axis + 2 - end) % 3, v = 1 << (axis + 1 + end) % 3;
    int base = end << axis, ring[4] = {base, base | u, base | u | v, base | v};
    for (int first = 0; first < 4; first++) {
      int before = ring[(first + 3) % 4], last = first;
      if (values[before] < 0 || !(values[ring[first]] < 0)) continue;
      while (values[ring[(last + 1) % 4]] < 0) last++;
      next[edge_between(before, ring[first])] = edge_between(ring[last % 4], ring[(last + 1) % 4]);
    }
  }
}

static void add_fan(Contour *contour, const int64_t *loop, int length) {
  float centre[3] = {0};
  for (int i = 0; contour->vertices && i < 3 * length; i++)
    centre[i % 3] += contour->vertices[3 * loop[i / 3] + i % 3] / (float)length;
  int has_hub = length >= NEEDS_HUB;
  int64_t hub = has_hub ? add_vertex(contour, centre) : loop[0];
  for (int i = 1 - has_hub; i < length - 1 + has_hub; i++, contour->triangle_count++)
    if (contour->triangles)
      memcpy(contour->triangles + 3 * contour->triangle_count,
             (int64_t[]){hub, loop[i], loop[(i + 1) % length]}, 3 * sizeof hub);
}

static void march_cube(Contour *contour, const int cube[3], const float values[8]) {
  int next[24];
  memset(next, -1, sizeof next);
  link_edges(next, values);
  for (int start = 0; start < 24; start++) {
    int64_t loop[12];
    int length = 0;
    for (int edge = start, following; (following = next[edge]) >= 0; next[edge] = -1, edge = following)
      loop[length++] = vertex_on(contour, cube, values, edge);
    if (length > 0) add_fan(contour, loop, length);
  }
}

static void find_signs(const Contour *contour) {
  const float *values = contour->values;
  for (int64_t row = 0; row < (int64_t)contour->cells[1] * contour->cells[2]; row++) {
    int inside = 0;
    for (int x = 0; x < contour->cells[0]; x++) inside += *values++ < 0;
    contour->signs[row] = (uint8_t)((inside > 0) | (inside < contour->cells[0]) << 1);
  }
}

static void march_row(Contour *contour, int y, int z) {
  const int *cells = contour->cells;
  int signs = 0;
  for (int i = 0; i < 4; i++) {
    int row = y - 1 + i % 2, plane = z - 1 + i / 2;
    signs |= row < 0 || row == cells[1] || plane < 0 || plane == cells[2]
                 ? 2
                 : contour->signs[row + (int64_t)plane * cells[1]];
  }
  float values[8] = {0};
  for (int x = -1; signs & 1 && x <= cells[0]; x++) {
    if (signs == 1 && x == 1) x = (int)neap_max(cells[0], 1); // only its two ends are outside
    int inside = 0;
    for (int corner = 0; corner < 8; corner += 2) {
      values[corner] = values[corner + 1];
      values[corner + 1] = sample(contour, (int[]){x + 1, y + corner / 2 % 2, z + corner / 4});
      inside += (values[corner] < 0) + (values[corner + 1] < 0);
    }
    if (inside % 8) march_cube(contour, (int[]){x, y, z}, values);
  }
}

static bool march(Contour *contour) {
  size_t bytes = (size_t)plane_size(contour) * sizeof *contour->known;
  contour->vertex_count = contour->triangle_count = 0;
  memset(contour->known, -1, bytes);
  for (int z = 0; z <= contour->cells[2] && neap_proceed(); z++) {
    memset(contour->known + (z + 1) % 2 * plane_size(contour), -1, bytes);
    for (int y = 0; y <= contour->cells[1]; y++) march_row(contour, y, z);
  }
  return neap_proceed();
}

bool neap_contour(NeapTensor *vertices, NeapTensor *triangles, const NeapTensor *level_set, double dx) {
  const int64_t *size = level_set->shape.size;
  NEAP_REQUIRE(level_set->type == NEAP_FLOAT32 && level_set->shape.rank == 3 && neap_count(level_set) > 0 &&
                   neap_count(level_set) < 1 << 30 && neap_find_nonfinite(level_set) < 0,
               "contour: a level set is finite float32 [z, y, x], not %s",
               neap_shape_text(level_set->shape).text);
  Contour contour = {
      .values = level_set->floats, .cells = {(int)size[2], (int)size[1], (int)size[0]}, .dx = (float)dx};
  contour.known = neap_allocate(2 * (size_t)plane_size(&contour) * sizeof *contour.known);
  contour.signs = neap_allocate((size_t)(size[0] * size[1]));
  if (contour.signs) find_signs(&contour);
  bool ok = contour.known && contour.signs && march(&contour) &&
            neap_empty(vertices, NEAP_SHAPE(contour.vertex_count, 3)) &&
            neap_empty_as(triangles, NEAP_INT64, NEAP_SHAPE(contour.triangle_count, 3));
  contour.vertices = vertices->floats, contour.triangles = triangles->integers;
  ok = ok && march(&contour);
  neap_free(contour.known);
  neap_free(contour.signs);
  return ok;
}

bool neap_find_droplets(NeapTensor *rows, const NeapTensor *level_set, double dx,
                        const NeapTensor *position) {
  int dim = level_set->shape.rank;
  NEAP_REQUIRE(level_set->type == NEAP_FLOAT32 && (dim == 2 || dim == 3) && neap_count(level_set) > 0,
               "droplets: a level set is float32 [(z,) y, x], not %s",
               neap_shape_text(level_set->shape).text);
  if (!neap_require_column("droplets", "position", position, -1, dim) ||
      !neap_empty_as(rows, NEAP_INT64, NEAP_SHAPE(position->shape.size[0])))
    return false;
  int64_t count = 0;
  for (int64_t i = 0; i < position->shape.size[0]; i++) {
    int64_t at = 0;
    for (int axis = 0; axis < dim; axis++) {
      int cells = (int)level_set->shape.size[axis];
      at = at * cells + neap_cell_along(position->floats[(i + 1) * dim - 1 - axis] * (float)(1 / dx), cells);
    }
    if (level_set->floats[at] > 0.9F * (float)dx) rows->integers[count++] = i + 1;
  }
  neap_keep_rows(rows, count);
  return true;
}
