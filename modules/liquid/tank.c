// Solids are sampled twice. Their distance at the nodes gives each face's open share, which is exact for a
// plane. The lattice that particles are seeded on gives each cell's room, so that a liquid at rest fills it
// exactly.

#include "liquid/tank.h"

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "core/threads.h"
#include "grid/frame.h"

// In cells. A solid grows by SKIN, so that one whose side lies on faces closes them. Nothing in a cell is
// further than DIAGONAL from its low node, and nothing that counts to its room further than REACH.
static const float SKIN = 1e-3F, DIAGONAL = 1.74F, REACH = 2.6F;

// A narrower opening would only slow the solver.
static const float SLIVER = 0.02F;

static float *first_of(const NeapTank *tank, const NeapTensor *array, int component) {
  return neap_component(&tank->grid, array, component);
}

static int64_t row_count(const NeapGrid *grid, int more) {
  return (int64_t)(grid->cells[1] + more) * (grid->dim == 3 ? grid->cells[2] + more : 1);
}

static void find_row(int index[3], const NeapGrid *grid, int64_t row, int more) {
  index[0] = 0, index[1] = (int)(row % (grid->cells[1] + more)),
  index[2] = (int)(row / (grid->cells[1] + more));
}

static void sample_nodes(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapTank *tank = context;
  const NeapGrid *grid = &tank->grid;
  for (int64_t row = begin; row < end; row++) {
    int index[3];
    find_row(index, grid, row, 1);
    float *distances = first_of(tank, &tank->distance, 0) + neap_index_of(grid, index);
    neap_geometry_distances(distances, tank->now, (double[]){0, index[1] * grid->dx, index[2] * grid->dx},
                            grid->dx, grid->cells[0] + 1, NEAP_SOLID_BAND * grid->dx);
    for (int x = 0; x <= grid->cells[0]; x++)
      distances[x] = neap_minf(neap_maxf(distances[x] / (float)grid->dx, -NEAP_SOLID_BAND), NEAP_SOLID_BAND);
  }
}

static uint8_t *lattice_row(const NeapTank *tank, int64_t y, int64_t z) {
  const int *cells = tank->grid.cells;
  return tank->vacant + (z * tank->per_axis * cells[1] + y) * tank->per_axis * cells[0];
}

// The lattice's points in a run of cells that are all near a surface, or all on one side of it.
static void sample_run(const NeapTank *tank, const int cell[3], int length, float distance) {
  enum { BATCH = 64 };
  int per_axis = tank->per_axis, count = length * per_axis;
  double spacing = tank->grid.dx / per_axis;
  for (int line = 0; line < (tank->grid.dim == 3 ? per_axis * per_axis : per_axis); line++) {
    int x = cell[0] * per_axis, y = cell[1] * per_axis + line % per_axis,
        z = cell[2] * per_axis + line / per_axis;
    uint8_t *vacant = lattice_row(tank, y, z) + x;
    memset(vacant, distance > 0, (size_t)count);
    for (int done = 0; fabsf(distance) < DIAGONAL && done < count; done += BATCH) {
      float distances[BATCH];
      int now = (int)neap_min(BATCH, count - done);
      double first[3] = {(x + done + 0.5) * spacing, (y + 0.5) * spacing, (z + 0.5) * spacing};
      neap_geometry_distances(distances, tank->now, first, spacing, now, spacing);
      for (int i = 0; i < now; i++) vacant[done + i] = distances[i] > 0;
    }
  }
}

static int side_of(float distance) {
  return (distance >= DIAGONAL) - (distance <= -DIAGONAL);
}

static void sample_lattice(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapTank *tank = context;
  for (int64_t row = begin; row < end; row++) {
    int cell[3], count = tank->grid.cells[0];
    find_row(cell, &tank->grid, row, 0);
    const float *distances = first_of(tank, &tank->distance, 0) + neap_index_of(&tank->grid, cell);
    for (int x = 1; x <= count; x++) {
      if (x < count && side_of(distances[x]) == side_of(distances[cell[0]])) continue;
      sample_run(tank, cell, x - cell[0], distances[cell[0]]);
      cell[0] = x;
    }
  }
}

void neap_room_by_layer(float rooms[2 * NEAP_MAX_PER_AXIS], const NeapTank *tank, const int cell[3]) {
  int per_axis = tank->per_axis, layers = 2 * per_axis, points[3][2 * NEAP_MAX_PER_AXIS] = {0};
  float weights[2 * NEAP_MAX_PER_AXIS], sums[3][2 * NEAP_MAX_PER_AXIS] = {0};
  for (int layer = 0; layer < layers; layer++) {
    weights[layer] = neap_layer_weight(per_axis, layer);
    for (int axis = 0; axis < neap_axes(&tank->grid); axis++) {
      int point = cell[axis] * per_axis + layer - per_axis / 2, count = tank->grid.cells[axis] * per_axis;
      points[axis][layer] = point < 0 ? -1 - point : point < count ? point : 2 * count - 1 - point;
    }
  }
  for (int z = 0; z < (tank->grid.dim == 3 ? layers : 1); z++)
    for (int y = 0; y < layers; y++) {
      const uint8_t *vacant = lattice_row(tank, points[1][y], points[2][z]);
      float line = weights[y] * (tank->grid.dim == 3 ? weights[z] : 1), total = 0;
      for (int x = 0; x < layers; x++) {
        float weight = line * weights[x] * (float)vacant[points[0][x]];
        sums[0][x] += weight, total += weight;
      }
      sums[1][y] += total, sums[2][z] += total;
    }
  for (int layer = 0; layer < layers; layer++) rooms[layer] = sums[tank->up][layer];
}

static float open_length(float a, float b) {
  return a > 0 && b > 0 ? 1 : a <= 0 && b <= 0 ? 0 : neap_maxf(a, b) / fabsf(a - b);
}

static float open_triangle(float a, float b, float c) {
  float low = neap_minf(a, neap_minf(b, c)), high = neap_maxf(a, neap_maxf(b, c));
  float middle = neap_maxf(neap_minf(a, b), neap_minf(neap_maxf(a, b), c));
  if (low > 0 || high <= 0) return low > 0;
  return middle > 0 ? 1 - low * low / ((middle - low) * (high - low))
                    : high * high / ((high - middle) * (high - low));
}

static float open_face(const NeapGrid *grid, const float *node, int axis) {
  int64_t along = grid->stride[(axis + 1) % grid->dim], across = grid->stride[(axis + 2) % 3];
  float a = node[0] - SKIN, b = node[along] - SKIN, open = open_length(a, b);
  if (grid->dim == 3) {
    float c = node[along + across] - SKIN, d = node[across] - SKIN;
    open =
        (open_triangle(a, b, c) + open_triangle(a, c, d) + open_triangle(a, b, d) + open_triangle(b, c, d)) /
        4;
  }
  return open < SLIVER ? 0 : open > 1 - SLIVER ? 1 : open;
}

static void find_face(float place[3], const int index[3], int axis) {
  for (int i = 0; i < 3; i++) place[i] = (float)index[i] + (i == axis ? 0 : 0.5F);
}

static void solid_velocity(double velocity[3], const NeapTank *tank, const float place[3]) {
  double dx = tank->grid.dx, point[3] = {place[0] * dx, place[1] * dx, place[2] * dx};
  velocity[0] = velocity[1] = velocity[2] = 0;
  if (tank->after) neap_geometry_velocity(velocity, tank->now, tank->now, tank->after, tank->interval, point);
}

// Returns the solid's largest speed on the cell's low faces.
static float cut_cell(const NeapTank *tank, const int cell[3], int64_t at) {
  const float *node = first_of(tank, &tank->distance, 0) + at;
  float rooms[2 * NEAP_MAX_PER_AXIS] = {0}, room = 0, fastest = 0;
  if (*node > -REACH) neap_room_by_layer(rooms, tank, cell);
  for (int layer = 0; layer < 2 * NEAP_MAX_PER_AXIS; layer++) room += rooms[layer];
  first_of(tank, &tank->room, 0)[at] = room > 1 - 1e-5F ? 1 : room;
  for (int axis = 0; axis < neap_axes(&tank->grid) && *node < DIAGONAL; axis++) {
    if (cell[axis] == 0) continue;
    float open = *node > -DIAGONAL ? open_face(&tank->grid, node, axis) : 0, place[3];
    first_of(tank, &tank->open, axis)[at] = open;
    if (!tank->after || open == 1 || *node < -REACH) continue;
    double velocity[3];
    find_face(place, cell, axis);
    solid_velocity(velocity, tank, place);
    first_of(tank, &tank->sweep, axis)[at] = (1 - open) * (float)velocity[axis];
    fastest = neap_maxf(fastest, fabsf((float)velocity[axis]));
  }
  return fastest;
}

static double cut_rows(void *context, int64_t begin, int64_t end) {
  const NeapTank *tank = context;
  const NeapGrid *grid = &tank->grid;
  float fastest = 0;
  for (int64_t row = begin; row < end; row++) {
    int cell[3];
    find_row(cell, grid, row, 0);
    int64_t at = neap_index_of(grid, cell);
    for (int x = 0; x < grid->cells[0]; x++) first_of(tank, &tank->room, 0)[at + x] = 1;
    for (int axis = 0; axis < neap_axes(grid); axis++)
      for (int x = axis == 0; (axis == 0 || cell[axis] > 0) && x < grid->cells[0]; x++)
        first_of(tank, &tank->open, axis)[at + x] = 1;
    for (; tank->now && cell[0] < grid->cells[0]; cell[0]++, at++)
      if (first_of(tank, &tank->distance, 0)[at] < REACH)
        fastest = neap_maxf(fastest, cut_cell(tank, cell, at));
  }
  return fastest;
}

static NeapWallFace wall_face(const NeapTank *tank, const int index[3], int axis) {
  const NeapGrid *grid = &tank->grid;
  NeapWallFace face = {.index = {index[0], index[1], index[2]}, .axis = axis};
  float place[3], length = 1e-6F;
  find_face(place, index, axis);
  for (int i = 0; i < neap_axes(grid); i++) {
    float low[3] = {place[0], place[1], place[2]}, high[3] = {place[0], place[1], place[2]};
    low[i] -= 0.5F, high[i] += 0.5F;
    face.normal[i] = neap_solid_distance(tank, high) - neap_solid_distance(tank, low);
    length += face.normal[i] * face.normal[i];
  }
  double velocity[3];
  solid_velocity(velocity, tank, place);
  for (int i = 0; i < neap_axes(grid); i++) {
    face.normal[i] /= sqrtf(length);
    face.speed += face.normal[i] * (float)velocity[i];
  }
  return face;
}

// Counts them, and lists them too if there is room yet.
static int64_t list_walls(const NeapTank *tank) {
  const NeapGrid *grid = &tank->grid;
  int64_t count = 0;
  for (int64_t row = 0; row < row_count(grid, 0); row++) {
    int cell[3];
    find_row(cell, grid, row, 0);
    for (int64_t at = neap_index_of(grid, cell); cell[0] < grid->cells[0]; cell[0]++, at++) {
      float distance = first_of(tank, &tank->distance, 0)[at];
      for (int axis = 0; distance < 1 && distance > -2 && axis < neap_axes(grid); axis++) {
        if (cell[axis] == 0 || first_of(tank, &tank->open, axis)[at] > 0) continue;
        if (tank->walls) tank->walls[count] = wall_face(tank, cell, axis);
        count++;
      }
    }
  }
  return count;
}

static bool sample_solids(NeapTank *tank, const NeapGeometry *now, const NeapGeometry *after) {
  const NeapGrid *grid = &tank->grid;
  tank->now = neap_geometry_combine("neap.liquid", NEAP_UNION, &now, 1);
  tank->after = after ? neap_geometry_combine("neap.liquid", NEAP_UNION, &after, 1) : NULL;
  if (!tank->now || (after && !tank->after)) return false;
  NEAP_REQUIRE(neap_geometry_dim(tank->now) == grid->dim, "neap.liquid: the solids need %d axes", grid->dim);
  tank->vacant =
      neap_allocate((size_t)(row_count(grid, 0) * grid->cells[0]) * (size_t)pow(tank->per_axis, grid->dim));
  if (!tank->vacant || !neap_zeros(&tank->distance, NEAP_SHAPE(1, grid->size)) ||
      (after && !neap_zeros(&tank->sweep, NEAP_SHAPE(grid->dim, grid->size))))
    return false;
  neap_parallel_for(row_count(grid, 1), 5.0 * grid->cells[0], sample_nodes, tank);
  neap_parallel_for(row_count(grid, 0), 5.0 * grid->cells[0], sample_lattice, tank);
  return neap_proceed();
}

bool neap_tank_init(NeapTank *tank, const NeapGeometry *now, const NeapGeometry *after) {
  const NeapGrid *grid = &tank->grid;
  NEAP_REQUIRE(tank->per_axis >= 1 && tank->per_axis <= NEAP_MAX_PER_AXIS && tank->up >= 0 &&
                   tank->up < neap_axes(grid),
               "neap.liquid: a cell has from 1 to %d particles along each axis", NEAP_MAX_PER_AXIS);
  for (int axis = 0; axis < neap_axes(grid); axis++)
    NEAP_REQUIRE(grid->cells[axis] >= 2, "neap.liquid: there must be at least 2 cells along %c", "xyz"[axis]);
  if (!neap_zeros(&tank->open, NEAP_SHAPE(grid->dim, grid->size)) ||
      !neap_zeros(&tank->room, NEAP_SHAPE(1, grid->size)) || (now && !sample_solids(tank, now, after)))
    return false;
  tank->fastest = (float)neap_parallel_max(row_count(grid, 0), 8, 5.0 * grid->cells[0], cut_rows, tank);
  if (!now) return true;
  tank->wall_count = list_walls(tank);
  tank->walls = neap_allocate((size_t)tank->wall_count * sizeof *tank->walls);
  if (tank->walls) list_walls(tank);
  return tank->walls != NULL;
}

void neap_tank_release(NeapTank *tank) {
  neap_release(&tank->open);
  neap_release(&tank->room);
  neap_release(&tank->distance);
  neap_release(&tank->sweep);
  neap_geometry_free(tank->now);
  neap_geometry_free(tank->after);
  neap_free(tank->vacant);
  neap_free(tank->walls);
  *tank = (NeapTank){0};
}

bool neap_tank_cover(NeapTensor *out, const NeapTank *tank) {
  const NeapGrid *grid = &tank->grid;
  if (!neap_zeros(out, neap_frame_shape(grid, NEAP_CELL_SCALAR))) return false;
  for (int64_t row = 0; tank->now && row < row_count(grid, 0); row++) {
    int cell[3];
    find_row(cell, grid, row, 0);
    float *cover = out->floats + row * grid->cells[0];
    double first[3] = {grid->dx / 2, (cell[1] + 0.5) * grid->dx, (cell[2] + 0.5) * grid->dx};
    neap_geometry_distances(cover, tank->now, first, grid->dx, grid->cells[0], grid->dx);
    for (int x = 0; x < grid->cells[0]; x++)
      cover[x] = neap_minf(neap_maxf(0.5F - cover[x] / (float)grid->dx, 0), 1);
  }
  return true;
}
