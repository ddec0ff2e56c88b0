// Coarse operators, by finite volumes. A face's weight is its area over the distance between the centres
// beside it, both in finest cells, so a coarse right-hand side is the plain sum of the fine ones.

#include "grid/level.h"

#include "core/memory.h"
#include "core/simd.h"

// Along an axis, only the first cell and the last two can differ from the rest.
enum { KINDS = 4 };

static int kind_of(int index, int count) {
  return count <= KINDS || index == 0 ? index : (int)neap_max(1, KINDS - (count - index));
}

static int example_of(int kind, int count) {
  return count <= KINDS || kind < 2 ? kind : count - (KINDS - kind);
}

static double cell_width(const NeapPoissonProblem *finest, int depth, int axis, int index) {
  return (double)neap_min((int64_t)1 << depth, finest->count[axis] - ((int64_t)index << depth));
}

static double conductance(const NeapPoissonProblem *finest, int depth, int axis, int face, int count) {
  if (face > 0 && face < count)
    return 2 / (cell_width(finest, depth, axis, face - 1) + cell_width(finest, depth, axis, face));
  return neap_end_weight(finest->ends[axis][face > 0]) / cell_width(finest, depth, axis, face - (face > 0));
}

static void fill_row(float *coefficients, const NeapGrid *grid, const NeapPoissonProblem *finest, int depth,
                     int y, int z) {
  int64_t width = neap_row_width(grid);
  for (int x = 0; x < grid->cells[0]; x++) {
    int cell[3] = {x, y, z};
    double volume = 1, diagonal = 0;
    for (int axis = 0; axis < grid->dim; axis++) volume *= cell_width(finest, depth, axis, cell[axis]);
    for (int face = 0; face < 2 * grid->dim; face++) {
      int axis = face / 2;
      double weight = volume / cell_width(finest, depth, axis, cell[axis]) *
                      conductance(finest, depth, axis, cell[axis] + face % 2, grid->cells[axis]);
      coefficients[(1 + face) * width + x] = (float)weight;
      diagonal += weight;
    }
    coefficients[x] = diagonal > 0 ? (float)(1 / diagonal) : 0;
  }
}

bool neap_level_init(NeapLevel *level, const NeapPoissonProblem *finest, int depth) {
  *level = (NeapLevel){.grid = {.dim = finest->dim, .dx = 1}};
  NeapGrid *grid = &level->grid;
  for (int axis = 0; axis < grid->dim; axis++) grid->cells[axis] = ((finest->count[axis] - 1) >> depth) + 1;
  if (!neap_grid_init(grid)) return false;
  int ny = grid->cells[1], nz = grid->cells[2];
  int y_kinds = (int)neap_min(ny, KINDS), z_kinds = (int)neap_min(nz, KINDS);
  int64_t length = (int64_t)(2 * grid->dim + 1) * neap_row_width(grid);
  level->rows = (const float **)neap_allocate((size_t)ny * (size_t)nz * sizeof *level->rows);
  if (!level->rows || !neap_zeros(&level->coefficients, NEAP_SHAPE(z_kinds, y_kinds, length))) return false;
  float *table = level->coefficients.floats;
  for (int z = 0; z < z_kinds; z++)
    for (int y = 0; y < y_kinds; y++)
      fill_row(table + (z * y_kinds + y) * length, grid, finest, depth, example_of(y, ny), example_of(z, nz));
  for (int z = 0; z < nz; z++)
    for (int y = 0; y < ny; y++)
      level->rows[(int64_t)z * ny + y] = table + (kind_of(z, nz) * y_kinds + kind_of(y, ny)) * length;
  return true;
}

void neap_level_release(NeapLevel *level) {
  neap_free((void *)level->rows);
  neap_release(&level->coefficients);
  level->rows = NULL;
}
