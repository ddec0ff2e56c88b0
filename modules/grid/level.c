// Operators by finite volumes. A face's weight is its open area over the distance between the centres beside
// it, both in spacings of the unknowns, so a coarse right-hand side is the plain sum of the fine ones.

#include "grid/level.h"

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "grid/solver_kernels.h"
#include "grid/strays.h"

// Away from cuts, only the first cell or chunk along an axis and the last two can differ from the rest. The
// blocks are the plain one, one of zeros, one for each mixture of those kinds, and then the cut ones.
enum { KINDS = 4, SOLID_BLOCK = 1, FIRST_KIND = 2, FIRST_CUT = NEAP_FIRST_CUT_BLOCK };
_Static_assert(FIRST_KIND + KINDS * KINDS * KINDS <= FIRST_CUT, "the shared blocks must fit");

static int kind_of(int index, int count) {
  return count <= KINDS || index == 0 ? index : (int)neap_max(1, KINDS - (count - index));
}

static int example_of(int kind, int count) {
  return count <= KINDS || kind < 2 ? kind : count - (KINDS - kind);
}

static bool is_cut(int32_t block) {
  return block == SOLID_BLOCK || block >= FIRST_CUT;
}

static float cell_width(const NeapLevel *level, const NeapPoissonProblem *problem, int axis, int index) {
  return (float)neap_min((int64_t)1 << level->depth, problem->count[axis] - ((int64_t)index << level->depth));
}

// The weight of a unit of a face's area.
static float conductance(const NeapLevel *level, const NeapPoissonProblem *problem, int axis, int face) {
  int count = level->grid.cells[axis];
  if (axis >= problem->dim || face > count) return 0;
  bool inside = face > 0 && face < count;
  if (inside || level->wraps[axis])
    return 2 / (cell_width(level, problem, axis, inside ? face - 1 : count - 1) +
                cell_width(level, problem, axis, inside ? face : 0));
  NeapEnd end = problem->ends[axis][face > 0];
  if (end == NEAP_NO_FLUX || end == NEAP_WRAP) return 0;
  return 2 / (cell_width(level, problem, axis, face - (face > 0)) + (float)(end == NEAP_ZERO_AT_SAMPLE));
}

static void sum_diagonal(NeapBlock *block) {
  for (int i = 0; i < NEAP_CHUNK; i++) {
    float diagonal = block->own[i] = block->mass[i] + block->anchor[i];
    for (int axis = 0; axis < 3; axis++) diagonal += block->faces[axis][0][i] + block->faces[axis][1][i];
    block->inverse[i] = diagonal > NEAP_LEAST_WEIGHT ? 1 / diagonal : 0;
  }
}

// A chunk in a row of unit section, with no faces along y or z.
static NeapBlock unit_block(const NeapLevel *level, const NeapPoissonProblem *problem, int chunk) {
  NeapBlock unit = {0};
  for (int i = 0, x = chunk * NEAP_CHUNK; i < NEAP_CHUNK && x < level->grid.cells[0]; i++, x++) {
    unit.mass[i] = cell_width(level, problem, 0, x);
    unit.faces[0][0][i] = i ? unit.faces[0][1][i - 1] : conductance(level, problem, 0, x);
    unit.faces[0][1][i] = conductance(level, problem, 0, x + 1);
  }
  return unit;
}

static void fill_uncut(NeapBlock *restrict block, const NeapBlock *restrict unit, const NeapLevel *level,
                       const NeapPoissonProblem *problem, int y, int z) {
  float height = cell_width(level, problem, 1, y), depth = cell_width(level, problem, 2, z);
  for (int end = 0; end < 2; end++) {
    float along_y = depth * conductance(level, problem, 1, y + end),
          along_z = height * conductance(level, problem, 2, z + end);
    for (int i = 0; i < NEAP_CHUNK; i++) {
      block->faces[0][end][i] = height * depth * unit->faces[0][end][i];
      block->faces[1][end][i] = along_y * unit->mass[i];
      block->faces[2][end][i] = along_z * unit->mass[i];
    }
  }
  for (int i = 0; i < NEAP_CHUNK; i++) {
    block->mass[i] = (float)problem->shift * height * depth * unit->mass[i];
    block->anchor[i] = 0;
  }
  sum_diagonal(block);
}

// The weight of a face between whole cells.
static float plain_weight(const NeapLevel *level) {
  return level->grid.dim == 3 ? (float)(1 << level->depth) : 1;
}

static bool is_plain(const NeapBlock *block, const NeapLevel *level) {
  int others = 0;
  for (int face = 0; face < 2 * level->grid.dim; face++)
    for (int i = 0; i < NEAP_CHUNK; i++) others += block->faces[face / 2][face % 2][i] != plain_weight(level);
  return others == 0;
}

static bool lay_out(NeapLevel *level, const NeapPoissonProblem *problem, int depth) {
  *level = (NeapLevel){.grid = {.dim = problem->dim, .dx = 1}, .depth = depth};
  for (int axis = 0; axis < 3; axis++) {
    level->grid.cells[axis] = ((problem->count[axis] - 1) >> depth) + 1;
    level->wraps[axis] = problem->ends[axis][0] == NEAP_WRAP && level->grid.cells[axis] > 1;
  }
  if (!neap_grid_init(&level->grid)) return false;
  int width = neap_row_width(&level->grid);
  level->row_chunks = width / NEAP_CHUNK;
  level->chunks = neap_allocate((size_t)(neap_level_rows(level) * level->row_chunks) * sizeof *level->chunks);
  level->zeros = neap_allocate((size_t)width * sizeof *level->zeros);
  if (level->zeros) memset(level->zeros, 0, (size_t)width * sizeof *level->zeros);
  return level->chunks && level->zeros;
}

// Gives every chunk the block that it would have with no cuts, and leaves room for so many more.
static bool fill_box(NeapLevel *level, const NeapPoissonProblem *problem, int64_t cut_blocks) {
  level->blocks = neap_allocate((size_t)(FIRST_CUT + cut_blocks) * sizeof *level->blocks);
  if (!level->blocks) return false;
  level->blocks[NEAP_PLAIN_BLOCK] = level->blocks[SOLID_BLOCK] = (NeapBlock){0};
  int chunks = level->row_chunks, ny = level->grid.cells[1], nz = level->grid.cells[2];
  int32_t numbers[KINDS][KINDS][KINDS] = {0}, next = FIRST_KIND;
  for (int x = 0; x < neap_min(chunks, KINDS); x++) {
    int chunk = example_of(x, chunks);
    NeapBlock unit = unit_block(level, problem, chunk);
    for (int z = 0; z < neap_min(nz, KINDS); z++) {
      for (int y = 0; y < neap_min(ny, KINDS); y++) {
        NeapBlock *block = &level->blocks[next];
        fill_uncut(block, &unit, level, problem, example_of(y, ny), example_of(z, nz));
        bool plain = chunk > 0 && chunk < chunks - 1 && is_plain(block, level);
        if (plain) level->blocks[NEAP_PLAIN_BLOCK] = *block;
        numbers[z][y][x] = plain ? NEAP_PLAIN_BLOCK : next++;
      }
    }
  }
  int32_t *row = level->chunks;
  for (int z = 0; z < nz; z++) {
    if (z > 0 && kind_of(z, nz) == kind_of(z - 1, nz)) {
      memcpy(row, row - ny * chunks, (size_t)(ny * chunks) * sizeof *row);
      row += ny * chunks;
      continue;
    }
    for (int y = 0; y < ny; y++)
      for (int x = 0; x < chunks; x++) *row++ = numbers[kind_of(z, nz)][kind_of(y, ny)][kind_of(x, chunks)];
  }
  return true;
}

static bool check_cuts(const NeapPoissonProblem *problem) {
  int64_t previous = -1, total = (int64_t)problem->count[0] * problem->count[1] * problem->count[2];
  for (int64_t i = 0; i < problem->cut_count; i++) {
    const NeapCut *cut = &problem->cuts[i];
    NEAP_REQUIRE(cut->index > previous && cut->index < total,
                 "poisson: the cut at unknown %lld is out of order or of range", (long long)cut->index);
    previous = cut->index;
    if (cut->fixed) continue;
    bool sound = cut->anchor >= 0 && cut->anchor < INFINITY;
    for (int axis = 0; axis < problem->dim; axis++)
      for (int end = 0; end < 2; end++) sound &= cut->open[axis][end] >= 0 && cut->open[axis][end] <= 1;
    NEAP_REQUIRE(sound, "poisson: the cut at unknown %lld needs faces open from 0 to 1, and an anchor from 0",
                 (long long)cut->index);
  }
  return true;
}

// The cuts in one chunk.
typedef struct {
  int64_t begin, end;
  int64_t chunk, first_index;
  bool solid; // whether all its cells are fixed
} Group;

static Group group_at(const NeapLevel *level, const NeapPoissonProblem *problem, int64_t begin) {
  Group group = {.begin = begin, .end = begin};
  if (begin == problem->cut_count) return group;
  int64_t row = problem->cuts[begin].index / problem->count[0];
  int64_t chunk = problem->cuts[begin].index % problem->count[0] / NEAP_CHUNK;
  int64_t cells = neap_min(NEAP_CHUNK, problem->count[0] - chunk * NEAP_CHUNK), fixed = 0;
  group.chunk = row * level->row_chunks + chunk;
  group.first_index = row * problem->count[0] + chunk * NEAP_CHUNK;
  while (group.end < problem->cut_count && problem->cuts[group.end].index < group.first_index + cells)
    fixed += problem->cuts[group.end++].fixed;
  group.solid = fixed == cells;
  return group;
}

#define FOR_GROUPS(group, level, problem)                                                                    \
  for (Group group = group_at(level, problem, 0); (group).begin < (group).end;                               \
       (group) = group_at(level, problem, (group).end))

static void apply_cuts(NeapBlock *block, const NeapPoissonProblem *problem, Group group) {
  for (const NeapCut *cut = problem->cuts + group.begin; cut < problem->cuts + group.end; cut++) {
    int64_t i = cut->index - group.first_index;
    for (int axis = 0; axis < problem->dim; axis++)
      for (int end = 0; end < 2; end++) block->faces[axis][end][i] *= cut->fixed ? 0 : cut->open[axis][end];
    if (cut->fixed)
      block->mass[i] = 0;
    else
      block->anchor[i] = cut->anchor;
  }
  sum_diagonal(block);
}

bool neap_level_init(NeapLevel *level, const NeapPoissonProblem *problem) {
  if (!lay_out(level, problem, 0) || !check_cuts(problem)) return false;
  int32_t cut_blocks = 0, next = FIRST_CUT;
  FOR_GROUPS(group, level, problem) cut_blocks += !group.solid;
  if (!fill_box(level, problem, cut_blocks)) return false;
  FOR_GROUPS(group, level, problem) {
    if (!group.solid) {
      level->blocks[next] = level->blocks[level->chunks[group.chunk]];
      apply_cuts(&level->blocks[next], problem, group);
    }
    level->chunks[group.chunk] = group.solid ? SOLID_BLOCK : next++;
  }
  return true;
}

// What the weights of the fine faces that make up a coarse one are multiplied by.
static float thinning(const NeapLevel *level, const NeapLevel *fine, const NeapPoissonProblem *problem,
                      int axis, int face) {
  if (face > 0 && face < level->grid.cells[axis] - 1) return 0.5F;
  float coarse = conductance(level, problem, axis, face);
  int fine_face = (int)neap_min(2 * face, fine->grid.cells[axis]);
  return coarse > 0 ? coarse / conductance(fine, problem, axis, fine_face) : 0;
}

// The fine rows of a coarse one, by y and z. Where an odd count leaves one out, it is NULL.
typedef struct {
  const int32_t *rows[2][2];
} Children;

static Children children_of(const NeapLevel *fine, int y, int z) {
  Children children = {0};
  for (int k = 0; k < 2 && 2 * z + k < fine->grid.cells[2]; k++)
    for (int j = 0; j < 2 && 2 * y + j < fine->grid.cells[1]; j++)
      children.rows[j][k] =
          fine->chunks + ((int64_t)(2 * z + k) * fine->grid.cells[1] + 2 * y + j) * fine->row_chunks;
  return children;
}

// SOLID_BLOCK if all of a chunk's children are, FIRST_CUT if any is cut, and otherwise NEAP_PLAIN_BLOCK.
static int32_t parent_of(const NeapLevel *fine, const Children *children, int chunk) {
  int second = (int)neap_min(2 * chunk + 1, fine->row_chunks - 1);
  bool cut = false, solid = true;
  for (int child = 0; child < 4; child++) {
    const int32_t *row = children->rows[child % 2][child / 2];
    if (!row) continue;
    cut |= is_cut(row[2 * chunk]) || is_cut(row[second]);
    solid &= row[2 * chunk] == SOLID_BLOCK && row[second] == SOLID_BLOCK;
  }
  return solid ? SOLID_BLOCK : cut ? FIRST_CUT : NEAP_PLAIN_BLOCK;
}

static void add_chunk(float *restrict sums, const float *restrict values) {
  for (int i = 0; i < NEAP_CHUNK; i++) sums[i] += values[i];
}

// An anchor is in series with the half cell by which the centre moves from the wall. But it keeps half its
// strength, as faces do, or else a coarse correction would overshoot in a cell that is held fast.
static float coarse_anchor(float anchor, float half_cell) {
  return anchor * neap_maxf(0.5F, half_cell / (half_cell + anchor));
}

// Sums a fine chunk of each child row, leaving out the faces between them.
static NeapBlock sum_children(const NeapLevel *fine, const Children *children, int chunk) {
  NeapBlock sums = {0};
  float half_cell = 2 * plain_weight(fine);
  for (int child = 0; child < 4 && chunk < fine->row_chunks; child++) {
    int j = child % 2, k = child / 2;
    if (!children->rows[j][k]) continue;
    const NeapBlock *block = &fine->blocks[children->rows[j][k][chunk]];
    for (int end = 0; end < 2; end++) {
      add_chunk(sums.faces[0][end], block->faces[0][end]);
      if (j == (end && children->rows[1][0])) add_chunk(sums.faces[1][end], block->faces[1][end]);
      if (k == (end && children->rows[0][1])) add_chunk(sums.faces[2][end], block->faces[2][end]);
    }
    add_chunk(sums.mass, block->mass);
    for (int i = 0; i < NEAP_CHUNK; i++) sums.anchor[i] += coarse_anchor(block->anchor[i], half_cell);
  }
  return sums;
}

static void add_pairs(float *restrict to, const float *restrict from, float factor) {
  for (int i = 0; i < NEAP_CHUNK / 2; i++) to[i] = factor * (from[2 * i] + from[2 * i + 1]);
}

// `place` is the chunk, y and z.
static void join_children(NeapBlock *block, const NeapLevel *level, const NeapLevel *fine,
                          const NeapPoissonProblem *problem, const Children *children, const int place[3]) {
  for (int half = 0; half < 2; half++) {
    NeapBlock sums = sum_children(fine, children, 2 * place[0] + half);
    int first = half * NEAP_CHUNK / 2;
    add_pairs(block->mass + first, sums.mass, 1);
    add_pairs(block->anchor + first, sums.anchor, 1);
    for (int end = 0; end < 2; end++) {
      for (int axis = 1; axis < 3; axis++)
        add_pairs(block->faces[axis][end] + first, sums.faces[axis][end],
                  thinning(level, fine, problem, axis, place[axis] + end));
      for (int i = 0, x = place[0] * NEAP_CHUNK + first; i < NEAP_CHUNK / 2; i++, x++)
        block->faces[0][end][first + i] =
            thinning(level, fine, problem, 0, x + end) *
            sums.faces[0][end][2 * i + (end && 2 * x + 1 < fine->grid.cells[0])];
    }
  }
}

// Numbers and counts the chunks that have a cut child, and makes their blocks if there is room for them yet.
static int32_t join_cuts(NeapLevel *level, const NeapLevel *fine, const NeapPoissonProblem *problem) {
  int32_t count = 0, *number = level->chunks;
  for (int z = 0; z < level->grid.cells[2] && problem->cut_count > 0; z++) {
    for (int y = 0; y < level->grid.cells[1]; y++) {
      Children children = children_of(fine, y, z);
      for (int chunk = 0; chunk < level->row_chunks; chunk++, number++) {
        int32_t parent = parent_of(fine, &children, chunk);
        if (parent == SOLID_BLOCK) *number = parent;
        if (parent != FIRST_CUT) continue;
        *number = FIRST_CUT + count++;
        if (level->blocks)
          join_children(&level->blocks[*number], level, fine, problem, &children, (int[]){chunk, y, z});
      }
    }
  }
  return count;
}

// The coarse operator, while strays move from their parents to their homes.
typedef struct {
  NeapLevel *level;
  const NeapLevel *fine;
  const NeapPoissonProblem *problem;
  int32_t block_count;
} Move;

static NeapBlock *unshared_block(Move *move, const int cell[3]) {
  int32_t *number = neap_chunk_at(move->level, cell);
  if (*number < FIRST_CUT) {
    move->level->blocks[move->block_count] = move->level->blocks[*number];
    *number = move->block_count++;
  }
  return &move->level->blocks[*number];
}

// What is left of taking away all of a sum must be zero, not rounding.
static void adjust(float *sum, float change) {
  *sum = *sum + change > -1e-3F * change ? *sum + change : 0;
}

// Adds a fine face's weight to a coarse face, from both sides, and returns what it counts for there.
static float add_face(Move *move, const int cell[3], int axis, int end, float weight) {
  int other[3];
  weight *= thinning(move->level, move->fine, move->problem, axis, cell[axis] + end);
  adjust(&unshared_block(move, cell)->faces[axis][end][cell[0] % NEAP_CHUNK], weight);
  if (neap_cell_beyond(move->level, cell, axis, end, other))
    adjust(&unshared_block(move, other)->faces[axis][1 - end][other[0] % NEAP_CHUNK], weight);
  return weight;
}

// Adds a weight to each face of a path of so many steps, if there is one. With `open` it crosses no wall.
static bool add_path(Move *move, const int from[3], const int to[3], int steps, bool open, float weight) {
  if (steps == 0) return memcmp(from, to, 3 * sizeof *from) == 0;
  const NeapLevel *level = move->level;
  for (int side = 0; side < 2 * level->grid.dim; side++) {
    int axis = side / 2, end = side % 2, next[3];
    if (from[axis] == to[axis] || !neap_cell_beyond(level, from, axis, end, next) ||
        (open && neap_weight_at(level, from, axis, end) == 0))
      continue;
    if (add_path(move, next, to, steps - 1, open, weight)) {
      add_face(move, from, axis, end, weight);
      return true;
    }
  }
  return false;
}

// The coarse cell that a fine one now belongs to.
static void find_home(int home[3], const int cell[3], const NeapStray *stray) {
  for (int axis = 0; axis < 3; axis++) home[axis] = stray ? stray->home[axis] : cell[axis] / 2;
}

// False if the coarse cells that the face now joins are not neighbours.
static bool move_face(Move *move, const NeapStray *stray, const int parent[3], int axis, int end) {
  float weight = neap_weight_at(move->fine, stray->cell, axis, end);
  int other[3], home[3];
  if (weight == 0) return true;
  if (!neap_cell_beyond(move->fine, stray->cell, axis, end, other)) {
    float held = -add_face(move, parent, axis, end, -weight);
    unshared_block(move, stray->home)->anchor[stray->home[0] % NEAP_CHUNK] += held;
    return true;
  }
  const NeapStray *fellow = neap_stray_at(move->level, other);
  if (fellow && fellow < stray) return true; // it has moved the face
  if (other[axis] / 2 != parent[axis]) add_face(move, parent, axis, end, -weight);
  find_home(home, other, fellow);
  return memcmp(home, stray->home, sizeof home) == 0 || add_path(move, stray->home, home, 1, false, weight);
}

// Such a face has no place in the stencil, and to drop it could cut a narrow passage. So it goes the long way
// round, which is two or three steps, and through a wall only if it must.
static void reroute_face(Move *move, const NeapStray *stray, int axis, int end) {
  float weight = neap_weight_at(move->fine, stray->cell, axis, end);
  int other[3], home[3];
  neap_cell_beyond(move->fine, stray->cell, axis, end, other);
  find_home(home, other, neap_stray_at(move->level, other));
  for (int attempt = 0; attempt < 4; attempt++)
    if (add_path(move, stray->home, home, 2 + attempt % 2, attempt < 2, weight)) return;
}

static void move_stray(Move *move, NeapStray *stray) {
  const NeapBlock *block = &move->fine->blocks[*neap_chunk_at(move->fine, stray->cell)];
  int lane = stray->cell[0] % NEAP_CHUNK, parent[3];
  find_home(parent, stray->cell, NULL);
  float anchor = coarse_anchor(block->anchor[lane], 2 * plain_weight(move->fine));
  for (int sign = -1; sign <= 1; sign += 2) {
    const int *cell = sign < 0 ? parent : stray->home;
    NeapBlock *coarse = unshared_block(move, cell);
    adjust(&coarse->mass[cell[0] % NEAP_CHUNK], (float)sign * block->mass[lane]);
    adjust(&coarse->anchor[cell[0] % NEAP_CHUNK], (float)sign * anchor);
  }
  for (int side = 0; side < 2 * move->problem->dim; side++)
    if (!move_face(move, stray, parent, side / 2, side % 2)) stray->far_faces |= 1U << side;
}

bool neap_level_coarsen(NeapLevel *level, const NeapLevel *fine, const NeapPoissonProblem *problem) {
  enum { CELLS_PER_STRAY = 2 + 6 * 4 }; // its parent and home; for each face, a neighbour and a path
  if (!lay_out(level, problem, fine->depth + 1)) return false;
  int64_t chunks = neap_level_rows(level) * level->row_chunks;
  memset(level->chunks, 0, (size_t)chunks * sizeof *level->chunks);
  int32_t cut_blocks = join_cuts(level, fine, problem);
  if ((cut_blocks > 0 && !neap_find_strays(level, fine)) ||
      !fill_box(level, problem, neap_min(chunks, cut_blocks + CELLS_PER_STRAY * level->stray_count)))
    return false;
  Move move = {level, fine, problem, FIRST_CUT + join_cuts(level, fine, problem)};
  for (int64_t i = 0; i < level->stray_count; i++) move_stray(&move, &level->strays[i]);
  for (int64_t i = 0; i < level->stray_count; i++)
    for (int side = 0; side < 2 * problem->dim; side++)
      if (level->strays[i].far_faces >> side & 1) reroute_face(&move, &level->strays[i], side / 2, side % 2);
  for (int32_t i = FIRST_CUT; i < move.block_count; i++) sum_diagonal(&level->blocks[i]);
  return true;
}

void neap_level_release(NeapLevel *level) {
  neap_free(level->chunks);
  neap_free(level->blocks);
  neap_free(level->zeros);
  neap_free(level->strays);
  *level = (NeapLevel){0};
}

double neap_level_mask(const NeapLevel *level, const NeapTensor *values) {
  NeapRelaxation pass = {.level = level, .right = neap_component(&level->grid, values, 0)};
  return neap_over_layers(level, NEAP_DISPATCH(neap_relaxation_kernels)->mask, &pass);
}
