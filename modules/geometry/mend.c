// Mending a soup of triangles. Corners at the same place are one vertex. Two triangles that alone share an
// edge are neighbours, and agree if they run along it in opposite directions. An edge whose runs do not
// cancel borders a hole, and each connected set of such edges is closed by a fan from its middle.

#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "geometry/solid.h"

// The side of a triangle that starts at a corner. Both are numbered 3 × triangle + corner.
typedef struct {
  int32_t far, side; // the higher of its two vertices
} Run;

typedef struct {
  Triangle *triangles;
  int32_t corners, vertices;
  int32_t *vertex;    // of each corner
  int32_t *start;     // where the runs of each vertex begin, as their lower one; and where the last ones end
  Run *runs;          // sorted by their two vertices
  int32_t *neighbour; // the side across each side, or -1
  int8_t *facing;     // 1 for a triangle that stays as it is, -1 for one to be turned
} Soup;

static int32_t next_corner(int32_t corner) {
  return corner % 3 == 2 ? corner - 2 : corner + 1;
}

static const float *place_of(const Soup *soup, int32_t corner) {
  return soup->triangles[corner / 3].corners[corner % 3];
}

static bool weld(Soup *soup) {
  size_t slots = 4;
  while (slots < (size_t)soup->corners * 5 / 4) slots *= 2;
  int32_t *table = neap_allocate(slots * sizeof *table);
  if (!table) return false;
  memset(table, -1, slots * sizeof *table);
  for (int32_t corner = 0; corner < soup->corners; corner++) {
    const float *at = place_of(soup, corner);
    uint64_t hash = 0;
    for (int axis = 0; axis < 3; axis++) {
      uint32_t bits;
      memcpy(&bits, &(float){at[axis] + 0.0F}, sizeof bits);
      hash = (hash ^ hash >> 29 ^ bits) * 0x9E3779B97F4A7C15U;
    }
    size_t slot = hash >> 32 & (slots - 1);
    for (; table[slot] >= 0; slot = (slot + 1) & (slots - 1)) {
      const float *other = place_of(soup, table[slot]);
      if (other[0] == at[0] && other[1] == at[1] && other[2] == at[2]) break;
    }
    if (table[slot] < 0) table[slot] = corner;
    soup->vertex[corner] = table[slot] == corner ? soup->vertices++ : soup->vertex[table[slot]];
  }
  neap_free(table);
  return true;
}

// 1 if a side runs from its lower vertex to its higher, -1 if the other way, and 0 if it has no length.
static int direction_of(const Soup *soup, int32_t side) {
  int32_t from = soup->vertex[side], to = soup->vertex[next_corner(side)];
  return (from < to) - (from > to);
}

static int32_t end_of(const Soup *soup, int32_t side, bool higher) {
  return soup->vertex[(direction_of(soup, side) > 0) == higher ? next_corner(side) : side];
}

static int compare_runs(const void *first, const void *second) {
  const Run *a = first, *b = second;
  return a->far != b->far ? a->far - b->far : a->side - b->side;
}

static void sort_runs(Soup *soup) {
  int32_t *start = soup->start;
  memset(start, 0, ((size_t)soup->vertices + 1) * sizeof *start);
  for (int32_t side = 0; side < soup->corners; side++) start[end_of(soup, side, false)]++;
  for (int32_t vertex = 0; vertex < soup->vertices; vertex++) start[vertex + 1] += start[vertex];
  for (int32_t side = 0; side < soup->corners; side++)
    soup->runs[--start[end_of(soup, side, false)]] = (Run){end_of(soup, side, true), side};
  for (int32_t vertex = 0; vertex < soup->vertices; vertex++)
    qsort(soup->runs + start[vertex], (size_t)(start[vertex + 1] - start[vertex]), sizeof(Run), compare_runs);
}

// How many runs, from this one on, are along its edge.
static int32_t edge_length(const Soup *soup, int32_t first) {
  int32_t end = soup->start[end_of(soup, soup->runs[first].side, false) + 1], last = first;
  while (last < end && soup->runs[last].far == soup->runs[first].far) last++;
  return last - first;
}

static void find_neighbours(Soup *soup) {
  memset(soup->neighbour, -1, (size_t)soup->corners * sizeof(int32_t));
  for (int32_t first = 0, count; first < soup->corners; first += count) {
    count = edge_length(soup, first);
    if (count != 2 || direction_of(soup, soup->runs[first].side) == 0) continue;
    soup->neighbour[soup->runs[first].side] = soup->runs[first + 1].side;
    soup->neighbour[soup->runs[first + 1].side] = soup->runs[first].side;
  }
}

// Spreads a facing over the patch of a triangle that has none.
static void face_patch(Soup *soup, int32_t seed, int32_t *patch) {
  int32_t count = 1;
  double majority = 0;
  patch[0] = seed, soup->facing[seed] = 1;
  for (int32_t i = 0; i < count; i++) {
    int8_t facing = soup->facing[patch[i]];
    majority += facing * length(area_of(&soup->triangles[patch[i]]));
    for (int32_t side = 3 * patch[i]; side < 3 * patch[i] + 3; side++) {
      int32_t across = soup->neighbour[side];
      if (across < 0 || soup->facing[across / 3]) continue;
      soup->facing[across / 3] = (int8_t)(-facing * direction_of(soup, side) * direction_of(soup, across));
      patch[count++] = across / 3;
    }
  }
  for (int32_t i = 0; majority < 0 && i < count; i++) soup->facing[patch[i]] *= -1;
}

static int32_t root_of(int32_t *parent, int32_t vertex) {
  while (parent[vertex] != vertex) vertex = parent[vertex] = parent[parent[vertex]];
  return vertex;
}

typedef struct {
  int32_t from, to; // corners
} Border;

static bool find_borders(const Soup *soup, List *borders) {
  for (int32_t first = 0, count; first < soup->corners; first += count) {
    count = edge_length(soup, first);
    int32_t side = soup->runs[first].side, net = 0;
    for (const Run *run = soup->runs + first; run < soup->runs + first + count; run++)
      net += soup->facing[run->side / 3] * direction_of(soup, run->side) * direction_of(soup, side);
    for (int32_t i = 0; i < abs(net); i++) {
      Border *border = neap_list_add(borders, sizeof *border);
      if (!border) return false;
      *border = net > 0 ? (Border){side, next_corner(side)} : (Border){next_corner(side), side};
    }
  }
  return true;
}

static Vector vector_at(const Soup *soup, int32_t corner) {
  return corner_of(&soup->triangles[corner / 3], corner % 3);
}

static bool close_holes(const Soup *soup, const Border *borders, int64_t count, int32_t *parent, List *caps) {
  struct {
    Vector sum;
    double count;
  } *holes = neap_allocate((size_t)soup->vertices * sizeof *holes);
  if (!holes) return false;
  memset(holes, 0, (size_t)soup->vertices * sizeof *holes);
  for (int32_t vertex = 0; vertex < soup->vertices; vertex++) parent[vertex] = vertex;
  for (int64_t i = 0; i < count; i++) {
    int32_t root = root_of(parent, soup->vertex[borders[i].to]);
    parent[root_of(parent, soup->vertex[borders[i].from])] = root;
  }
  for (int64_t i = 0; i < count; i++) {
    int32_t hole = root_of(parent, soup->vertex[borders[i].from]);
    holes[hole].sum = plus(holes[hole].sum, vector_at(soup, borders[i].from));
    holes[hole].count++;
  }
  bool ok = true;
  for (int64_t i = 0; ok && i < count; i++) {
    int32_t hole = root_of(parent, soup->vertex[borders[i].from]);
    Triangle *cap = neap_list_add(caps, sizeof *cap);
    ok = cap != NULL;
    if (ok)
      *cap = triangle_of(vector_at(soup, borders[i].to), vector_at(soup, borders[i].from),
                         times(holes[hole].sum, 1 / holes[hole].count));
  }
  neap_free(holes);
  return ok;
}

static bool mend(Soup *soup, int32_t *scratch, List *caps) {
  int32_t count = soup->corners / 3;
  if (!weld(soup)) return false;
  sort_runs(soup);
  find_neighbours(soup);
  for (int32_t i = 0; i < count; i++)
    if (!soup->facing[i]) face_patch(soup, i, scratch);
  List borders = {0};
  bool ok = neap_proceed() && find_borders(soup, &borders) &&
            (borders.count == 0 || close_holes(soup, borders.items, borders.count, scratch, caps));
  neap_free(borders.items);
  for (int32_t i = 0; i < count; i++) {
    Triangle *triangle = &soup->triangles[i];
    if (soup->facing[i] < 0)
      *triangle = triangle_of(corner_of(triangle, 0), corner_of(triangle, 2), corner_of(triangle, 1));
  }
  return ok;
}

bool neap_mend_triangles(Triangle *triangles, int64_t count, List *caps) {
  size_t size = 3 * (size_t)count + 1;
  Soup soup = {.triangles = triangles, .corners = (int32_t)(3 * count)};
  int32_t *block = neap_allocate(size * (4 * sizeof(int32_t) + sizeof(Run) + 1));
  if (!block) return false;
  soup.vertex = block + size, soup.start = block + 2 * size, soup.neighbour = block + 3 * size;
  soup.runs = (Run *)(block + 4 * size);
  soup.facing = (int8_t *)(soup.runs + size);
  memset(soup.facing, 0, size);
  bool ok = mend(&soup, block, caps);
  neap_free(block);
  return ok;
}
