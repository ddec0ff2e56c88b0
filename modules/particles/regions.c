// Connected regions by union-find. A cell that holds particles goes by its first row.

#include "particles/cells.h"

static int64_t root_of(int64_t *parents, int64_t row) {
  while (parents[row] != row) row = parents[row] = parents[parents[row]];
  return row;
}

// A parent is never a later row, so only the cells that came before need looking at.
static void join_earlier(int64_t *parents, const NeapCellList *list, const int cell[3], int64_t row) {
  const int *cells = list->bins.cells;
  for (int near = list->bins.dim == 3 ? 0 : 9; near < 13; near++) {
    int x = cell[0] + near % 3 - 1, y = cell[1] + near / 3 % 3 - 1, z = cell[2] + near / 9 - 1;
    if (x < 0 || x >= cells[0] || y < 0 || y >= cells[1] || z < 0) continue;
    const int32_t *start = list->starts + neap_cell_number(&list->bins, x, y, z);
    if (start[0] == start[1]) continue;
    int64_t a = root_of(parents, row), b = root_of(parents, start[0]);
    parents[neap_max(a, b)] = neap_min(a, b);
  }
}

bool neap_find_regions(NeapTensor *regions, NeapTensor *sizes, const NeapCellList *list) {
  if (!neap_empty_as(regions, NEAP_INT64, NEAP_SHAPE(list->count))) return false;
  const int *cells = list->bins.cells;
  int64_t *parents = regions->integers, count = 0;
  const int32_t *start = list->starts;
  for (int z = 0; z < cells[2]; z++)
    for (int y = 0; y < cells[1]; y++)
      for (int x = 0; x < cells[0]; x++, start++) {
        for (int64_t row = start[0]; row < start[1]; row++) parents[row] = start[0];
        if (start[0] < start[1]) join_earlier(parents, list, (int[]){x, y, z}, start[0]);
      }
  for (int64_t row = 0; row < list->count; row++)
    parents[row] = parents[row] == row ? ++count : parents[parents[row]];
  if (!neap_zeros_as(sizes, NEAP_INT64, NEAP_SHAPE(count))) return false;
  for (const int32_t *cell = list->starts; cell < start; cell++)
    if (cell[0] < cell[1]) sizes->integers[regions->integers[cell[0]] - 1]++;
  return true;
}
