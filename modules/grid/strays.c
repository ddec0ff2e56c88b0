// The children of a coarse cell are split into the parts that open faces join. The part with the most weight
// keeps the cell, and each other goes to the neighbour whose own kept part it has the most weight with.

#include "grid/strays.h"

#include <stdlib.h>

#include "core/memory.h"
#include "core/simd.h"

// Bit `axis` of a child's number is its place along that axis. Sets of children have a bit for each.
enum { CHILDREN = 8, ALL_CHILDREN = 0xFF };

// A family is four such sets, a byte each: the children that have an equation, and for each axis those whose
// high face is open.
static inline uint32_t grow(uint32_t part, uint32_t family) {
  static const uint32_t LOW_CHILDREN[] = {0x55, 0x33, 0x0F};
  for (int axis = 0; axis < 3; axis++) {
    int step = 1 << axis;
    uint32_t links = family >> (8 * axis + 8) & LOW_CHILDREN[axis] & (family & ALL_CHILDREN) >> step;
    part |= (part & links) << step | (part >> step & links);
  }
  return part;
}

// The part of the lowest of these children. A fixed number of rounds lets a chunk's lanes go together; a path
// so winding that it needs more only makes two parts of one.
static inline uint32_t first_part(uint32_t children, uint32_t family) {
  uint32_t part = children & -children;
  for (int round = 0; round < 3; round++) part = grow(part, family);
  return part;
}

static void find_child(int cell[3], const int parent[3], int child) {
  for (int axis = 0; axis < 3; axis++) cell[axis] = 2 * parent[axis] + (child >> axis & 1);
}

static int64_t key_of(const NeapLevel *level, const int cell[3]) {
  int parent[3] = {cell[0] / 2, cell[1] / 2, cell[2] / 2};
  return CHILDREN * neap_offset_at(level, parent) + cell[0] % 2 + cell[1] % 2 * 2 + cell[2] % 2 * 4;
}

static int64_t parent_offset(const NeapStray *stray) {
  return stray->key / CHILDREN;
}

static int compare_keys(const void *key, const void *stray) {
  int64_t difference = *(const int64_t *)key - ((const NeapStray *)stray)->key;
  return (difference > 0) - (difference < 0);
}

const NeapStray *neap_stray_at(const NeapLevel *level, const int cell[3]) {
  int64_t key = key_of(level, cell);
  return bsearch(&key, level->strays, (size_t)level->stray_count, sizeof *level->strays, compare_keys);
}

// The room doubles whenever the count reaches a power of two.
static bool add_stray(NeapLevel *level, const int cell[3], unsigned part) {
  int64_t count = level->stray_count;
  if ((count & (count - 1)) == 0) {
    NeapStray *strays = neap_allocate((size_t)neap_max(2 * count, 1) * sizeof *strays);
    if (!strays) return false;
    if (count > 0) memcpy(strays, level->strays, (size_t)count * sizeof *strays);
    neap_free(level->strays);
    level->strays = strays;
  }
  level->strays[level->stray_count++] =
      (NeapStray){.cell = {cell[0], cell[1], cell[2]}, .key = key_of(level, cell), .part = part};
  return true;
}

// Those of the coarse chunk that starts at this cell.
static void find_families(uint32_t families[NEAP_CHUNK], const NeapLevel *fine, const int start[3]) {
  uint32_t columns[2][NEAP_CHUNK] = {0};
  for (int child = 0; child < CHILDREN; child++) {
    int first[3], half = child % 2;
    find_child(first, start, child - half);
    first[0] += half * NEAP_CHUNK;
    if (first[0] >= fine->grid.cells[0] || first[1] >= fine->grid.cells[1] || first[2] >= fine->grid.cells[2])
      continue;
    const NeapBlock *block = &fine->blocks[*neap_chunk_at(fine, first)];
    for (int i = 0; i < NEAP_CHUNK; i++) {
      uint32_t bits = block->inverse[i] > 0;
      for (int axis = 0; axis < 3; axis++) bits |= (uint32_t)(block->faces[axis][1][i] > 0) << (8 * axis + 8);
      columns[half][i] |= bits << (child - half);
    }
  }
  for (int half = 0; half < 2; half++)
    for (int i = 0; i < NEAP_CHUNK / 2; i++)
      families[half * NEAP_CHUNK / 2 + i] = columns[half][2 * i] | columns[half][2 * i + 1] << 1;
}

static bool split_family(NeapLevel *level, const NeapLevel *fine, const int parent[3], uint32_t family) {
  uint32_t parts[CHILDREN] = {0}, kept = 0;
  float heaviest = -1;
  int cell[3];
  for (uint32_t left = family & ALL_CHILDREN, part; left; left &= ~part) {
    part = first_part(left, family) & left;
    float weight = 0;
    for (int child = 0; child < CHILDREN; child++) {
      if (!(part >> child & 1)) continue;
      parts[child] = part;
      find_child(cell, parent, child);
      for (int side = 0; side < 6; side++) weight += neap_weight_at(fine, cell, side / 2, side % 2);
    }
    if (weight > heaviest) kept = part;
    heaviest = neap_maxf(heaviest, weight);
  }
  for (int child = 0; child < CHILDREN; child++) {
    find_child(cell, parent, child);
    if (parts[child] & ~kept && !add_stray(level, cell, parts[child])) return false;
  }
  return true;
}

static bool split_families(NeapLevel *level, const NeapLevel *fine, const int start[3]) {
  uint32_t families[NEAP_CHUNK], others[NEAP_CHUNK];
  find_families(families, fine, start);
  for (int i = 0; i < NEAP_CHUNK; i++)
    others[i] = families[i] & ALL_CHILDREN & ~first_part(families[i] & ALL_CHILDREN, families[i]);
  for (int i = 0; i < NEAP_CHUNK; i++)
    if (others[i] && !split_family(level, fine, (int[]){start[0] + i, start[1], start[2]}, families[i]))
      return false;
  return true;
}

// Leaves a part that has no way to a neighbour with no children.
static void adopt(const NeapLevel *level, const NeapLevel *fine, NeapStray *stray) {
  int parent[3] = {stray->cell[0] / 2, stray->cell[1] / 2, stray->cell[2] / 2}, cell[3], other[3];
  float weights[3][2] = {0}, heaviest = 0;
  for (int child = 0; child < CHILDREN; child++) {
    find_child(cell, parent, child);
    for (int side = 0; side < 2 * fine->grid.dim && stray->part >> child & 1; side++) {
      int axis = side / 2, end = side % 2;
      float weight = neap_weight_at(fine, cell, axis, end);
      if (weight > 0 && neap_cell_beyond(fine, cell, axis, end, other) && other[axis] / 2 != parent[axis] &&
          !neap_stray_at(level, other))
        weights[axis][end] += weight;
    }
  }
  for (int side = 0; side < 2 * fine->grid.dim; side++) {
    if (weights[side / 2][side % 2] <= heaviest) continue;
    heaviest = weights[side / 2][side % 2];
    neap_cell_beyond(level, parent, side / 2, side % 2, stray->home);
  }
  if (heaviest == 0) stray->part = 0;
}

bool neap_find_strays(NeapLevel *level, const NeapLevel *fine) {
  const int32_t *number = level->chunks;
  for (int z = 0; z < level->grid.cells[2]; z++)
    for (int y = 0; y < level->grid.cells[1]; y++)
      for (int x = 0; x < level->grid.cells[0]; x += NEAP_CHUNK)
        if (*number++ >= NEAP_FIRST_CUT_BLOCK && !split_families(level, fine, (int[]){x, y, z})) return false;
  NeapStray *strays = level->strays;
  for (int64_t i = 0; i < level->stray_count; i++) {
    if (i > 0 && parent_offset(&strays[i]) == parent_offset(&strays[i - 1]) &&
        strays[i].part == strays[i - 1].part)
      memcpy(strays[i].home, strays[i - 1].home, sizeof strays[i].home);
    else
      adopt(level, fine, &strays[i]);
  }
  int64_t adopted = 0;
  for (int64_t i = 0; i < level->stray_count; i++)
    if (strays[i].part) strays[adopted++] = strays[i];
  level->stray_count = adopted;
  return true;
}

void neap_restrict_strays(const NeapLevel *level, const NeapLevel *fine, float *right,
                          const float *fine_right, const float *fine_values) {
  for (int64_t i = 0; i < level->stray_count; i++) {
    const NeapStray *stray = &level->strays[i];
    const NeapBlock *block = &fine->blocks[*neap_chunk_at(fine, stray->cell)];
    int lane = stray->cell[0] % NEAP_CHUNK, other[3];
    int64_t at = neap_offset_at(fine, stray->cell);
    float residual = fine_right[at] - block->own[lane] * fine_values[at];
    for (int side = 0; side < 2 * fine->grid.dim; side++) {
      bool inside = neap_cell_beyond(fine, stray->cell, side / 2, side % 2, other);
      residual -= block->faces[side / 2][side % 2][lane] *
                  (fine_values[at] - (inside ? fine_values[neap_offset_at(fine, other)] : 0));
    }
    right[parent_offset(stray)] -= residual;
    right[neap_offset_at(level, stray->home)] += residual;
  }
}

void neap_prolong_strays(const NeapLevel *level, const NeapLevel *fine, const float *values,
                         float *fine_values) {
  for (int64_t i = 0; i < level->stray_count; i++) {
    const NeapStray *stray = &level->strays[i];
    fine_values[neap_offset_at(fine, stray->cell)] +=
        values[neap_offset_at(level, stray->home)] - values[parent_offset(stray)];
  }
}
