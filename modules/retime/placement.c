#include "retime/placement.h"

#include <math.h>

#include "core/error.h"

static double cofactor(const NeapVoxelMap *map, int row, int column) {
  int r1 = (row + 1) % 3, r2 = (row + 2) % 3, c1 = (column + 1) % 3, c2 = (column + 2) % 3;
  return map->m[r1][c1] * map->m[r2][c2] - map->m[r1][c2] * map->m[r2][c1];
}

static double determinant(const NeapVoxelMap *map) {
  double sum = 0;
  for (int column = 0; column < 3; column++) sum += map->m[0][column] * cofactor(map, 0, column);
  return sum;
}

bool neap_require_placement(const NeapPlacement *placement) {
  double size = neap_voxel_size(placement), sum = 0;
  for (int row = 0; row < 3; row++)
    for (int column = 0; column < 4; column++) sum += fabs(placement->to_world.m[row][column]);
  NEAP_REQUIRE(size > 1e-12 && sum < 1e12, "the transform is singular, or not finite");
  return true;
}

double neap_voxel_size(const NeapPlacement *placement) {
  return cbrt(fabs(determinant(&placement->to_world)));
}

NeapVoxelMap neap_world_to_index(const NeapPlacement *placement) {
  const NeapVoxelMap *map = &placement->to_world;
  NeapVoxelMap inverse = {0};
  for (int row = 0; row < 3; row++)
    for (int column = 0; column < 3; column++) {
      inverse.m[row][column] = cofactor(map, column, row) / determinant(map);
      inverse.m[row][3] -= inverse.m[row][column] * map->m[column][3];
    }
  return inverse;
}

// Files hold voxel sizes that were once single-precision numbers.
static double snap(double value, double tolerance) {
  double nearest = round(value * 256) / 256;
  return fabs(value - nearest) < tolerance ? nearest : value;
}

NeapVoxelMap neap_index_to_index(const NeapPlacement *from, const NeapPlacement *to) {
  NeapVoxelMap inverse = neap_world_to_index(to), map;
  for (int row = 0; row < 3; row++)
    for (int column = 0; column < 4; column++) {
      double sum = column == 3 ? inverse.m[row][3] : 0;
      for (int k = 0; k < 3; k++) sum += inverse.m[row][k] * from->to_world.m[k][column];
      map.m[row][column] = snap(sum, column == 3 ? 1e-4 : 2e-7);
    }
  return map;
}

bool neap_same_placement(const NeapPlacement *a, const NeapPlacement *b) {
  NeapVoxelMap map = neap_index_to_index(a, b);
  for (int row = 0; row < 3; row++)
    for (int column = 0; column < 4; column++)
      if (map.m[row][column] != (row == column)) return false;
  return a->flat == b->flat;
}

NeapPlacement neap_coarser(const NeapPlacement *placement) {
  NeapPlacement coarser = *placement;
  for (int row = 0; row < 3; row++)
    for (int column = 0; column < 3; column++) {
      coarser.to_world.m[row][3] += 0.5 * placement->to_world.m[row][column];
      coarser.to_world.m[row][column] *= 2;
    }
  return coarser;
}

void neap_map_point(double out[3], const NeapVoxelMap *map, const double point[3]) {
  for (int row = 0; row < 3; row++)
    out[row] =
        map->m[row][0] * point[0] + map->m[row][1] * point[1] + map->m[row][2] * point[2] + map->m[row][3];
}
