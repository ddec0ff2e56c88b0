// The grid to particles, trilinearly, a batch of particles at a time. Their weights are found in vectors
// across the batch. Then each reads its corners as quads: the pairs of two faces that are neighbours along x.
//
// Places are clamped to the outermost centres, which mirrors the particles in the box's sides.

#include "liquid/spans.h"

enum { BATCH = 64, CENTRES = 3 };

typedef struct {
  float place[3][BATCH];                  // in cells
  int32_t corner[4][BATCH];               // the lowest, among each component's faces and among the centres
  float face[3][BATCH], centre[3][BATCH]; // the share of the way to the next along each axis
} Stencils;

NEAP_INLINE void read_places(Stencils *restrict stencils, const NeapGrid *grid,
                             const float *restrict position, int count, int dim) {
  float per_dx = (float)(1 / grid->dx);
  for (int i = 0; i < count; i++)
    for (int axis = 0; axis < dim; axis++) stencils->place[axis][i] = position[i * dim + axis] * per_dx;
}

NEAP_INLINE void locate(Stencils *restrict stencils, const NeapGrid *grid, int count, int dim) {
  const int cells[3] = {grid->cells[0], grid->cells[1], grid->cells[2]};
  const int32_t stride[3] = {1, (int32_t)grid->stride[1], (int32_t)grid->stride[2]};
  for (int i = 0; i < count; i++) {
    int32_t centres = 0, to_face[3];
    for (int axis = 0; axis < dim; axis++) {
      float place = neap_minf(neap_maxf(stencils->place[axis][i], 0), (float)cells[axis]);
      float within = neap_minf(neap_maxf(place - 0.5F, 0), (float)(cells[axis] - 1));
      int face = neap_cell_along(place, cells[axis]), centre = neap_cell_along(within, cells[axis] - 1);
      stencils->face[axis][i] = place - (float)face, stencils->centre[axis][i] = within - (float)centre;
      centres += centre * stride[axis], to_face[axis] = (face - centre) * stride[axis];
    }
    stencils->corner[CENTRES][i] = centres;
    for (int axis = 0; axis < dim; axis++) stencils->corner[axis][i] = centres + to_face[axis];
  }
}

NEAP_INLINE const float *shares(const Stencils *stencils, int component, int axis) {
  return component == axis ? stencils->face[axis] : stencils->centre[axis];
}

// The weight of one of the 2 or 4 lines along x.
NEAP_INLINE float line_weight(const Stencils *stencils, int component, int i, int line, int dim) {
  float y = shares(stencils, component, 1)[i], z = dim == 3 ? shares(stencils, component, 2)[i] : 0;
  return (line % 2 ? y : 1 - y) * (line / 2 ? z : 1 - z);
}

// Both numbers of one component's pairs, and if there is an `affine`, the second one's slopes.
NEAP_INLINE void gather(float *restrict carrying, float *restrict change, float *restrict affine,
                        const NeapFlow *flow, const Stencils *stencils, int count, int c, int dim) {
  const int64_t y = 2 * flow->grid.stride[1], z = 2 * flow->grid.stride[2];
  const float *pairs = flow->pairs[c], *along = shares(stencils, c, 0);
  float lines[4 * BATCH];
  for (int i = 0; i < count; i++) {
    const float *corner = pairs + 2 * (int64_t)stencils->corner[c][i];
    NeapQuad line = neap_load_quad(corner), up = neap_load_quad(corner + y) - line, ahead = {0};
    line += shares(stencils, c, 1)[i] * up;
    if (dim == 3) {
      NeapQuad far = neap_load_quad(corner + z), far_up = neap_load_quad(corner + z + y) - far;
      ahead = far + shares(stencils, c, 1)[i] * far_up - line;
      line += shares(stencils, c, 2)[i] * ahead, up += shares(stencils, c, 2)[i] * (far_up - up);
    }
    memcpy(lines + 4 * i, &line, sizeof line);
    if (!affine) continue;
    float *slope = affine + (i * dim + c) * dim;
    slope[0] = line[3] - line[1], slope[1] = up[1] + along[i] * (up[3] - up[1]);
    if (dim == 3) slope[2] = ahead[1] + along[i] * (ahead[3] - ahead[1]);
  }
  for (int i = 0; i < count; i++) {
    carrying[i] = lines[4 * i] + along[i] * (lines[4 * i + 2] - lines[4 * i]);
    if (change) change[i] = lines[4 * i + 1] + along[i] * (lines[4 * i + 3] - lines[4 * i + 1]);
  }
}

NEAP_INLINE void find_held(float *restrict held, const NeapFlow *flow, const Stencils *stencils, int count,
                           int dim) {
  const int64_t y = flow->grid.stride[1], z = flow->grid.stride[2];
  const int cells[3] = {flow->grid.cells[0], flow->grid.cells[1], flow->grid.cells[2]};
  int32_t rows[BATCH], columns[BATCH];
  for (int i = 0; i < count; i++) {
    columns[i] = neap_cell_along(stencils->place[0][i], cells[0]);
    rows[i] = neap_cell_along(stencils->place[1][i], cells[1]) +
              (dim == 3 ? cells[1] * neap_cell_along(stencils->place[2][i], cells[2]) : 0);
  }
  for (int i = 0; i < count; i++) {
    int32_t corner = stencils->corner[CENTRES][i];
    NeapInterval core = flow->core[rows[i]];
    bool is_in_core = columns[i] >= core.begin && columns[i] < core.end;
    held[i] = is_in_core;
    if (!is_in_core || flow->inner[corner]) continue;
    NeapPair sum = {0}, pair;
    for (int line = 0; line < 2 * dim - 2; line++) {
      memcpy(&pair, flow->hold + corner + line % 2 * y + line / 2 * z, sizeof pair);
      sum += pair * line_weight(stencils, CENTRES, i, line, dim);
    }
    held[i] = sum[0] + stencils->centre[0][i] * (sum[1] - sum[0]) >= NEAP_HELD_FROM;
  }
}

// What a particle beyond the core reads is not set, and goes unused.
//
// By the midpoint rule. The midpoint stays within a cell of the particle, where the velocity is known.
NEAP_INLINE void carry_batch(const NeapTransfer *transfer, int64_t first, int count, int dim,
                             bool is_affine) {
  const NeapFlow *flow = transfer->flow;
  const NeapGrid *grid = &flow->grid;
  const float *restrict position = transfer->position + first * dim, *restrict velocity =
                                                                         transfer->velocity + first * dim;
  float *restrict new_position = transfer->new_position + first * dim;
  float *restrict new_velocity = transfer->new_velocity + first * dim;
  float *affine = is_affine ? transfer->new_affine + first * dim * dim : NULL;
  float dt = transfer->dt, flip = transfer->flip, half = 0.5F * dt / (float)grid->dx;
  float held[BATCH], carrying[3][BATCH], change[3][BATCH], kick[3], low[3], high[3];
  Stencils stencils;
  read_places(&stencils, grid, position, count, dim);
  locate(&stencils, grid, count, dim);
  find_held(held, flow, &stencils, count, dim);
#pragma GCC unroll 3
  for (int c = 0; c < dim; c++) {
    gather(carrying[c], change[c], affine, flow, &stencils, count, c, dim);
    for (int i = 0; i < count; i++)
      stencils.place[c][i] += neap_minf(neap_maxf(half * carrying[c][i], -1), 1);
    kick[c] = transfer->gravity[c] * dt, low[c] = neap_wall_margin(grid->cells[c]) * (float)grid->dx;
    high[c] = (float)(grid->cells[c] * grid->dx) - low[c];
  }
  locate(&stencils, grid, count, dim);
#pragma GCC unroll 3
  for (int c = 0; c < dim; c++) gather(carrying[c], NULL, NULL, flow, &stencils, count, c, dim);
  for (int i = 0; i < count; i++)
    for (int c = 0; c < dim; c++) {
      float own = velocity[i * dim + c], flying = own + kick[c], carried = carrying[c][i];
      float kept = flip * own + change[c][i];
      float moved = position[i * dim + c] + dt * (held[i] > 0 ? carried : flying);
      float inside = neap_minf(neap_maxf(moved, low[c]), high[c]);
      new_position[i * dim + c] = inside;
      new_velocity[i * dim + c] = held[i] > 0 ? kept : inside == moved ? flying : 0;
    }
  for (int i = 0; is_affine && i < count; i++)
    if (held[i] == 0) memset(affine + i * dim * dim, 0, sizeof *affine * (size_t)(dim * dim));
}

static void carry(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapTransfer *transfer = context;
  bool is_flat = transfer->flow->grid.dim == 2;
  // A batch's last few particles take scalar code, which may round otherwise. So batches ignore the shares.
  for (int64_t first = neap_divide_up(begin, BATCH) * BATCH; first < end; first += BATCH) {
    int count = (int)neap_min(BATCH, transfer->flow->list.count - first);
    if (transfer->affine)
      is_flat ? carry_batch(transfer, first, count, 2, true) : carry_batch(transfer, first, count, 3, true);
    else
      is_flat ? carry_batch(transfer, first, count, 2, false) : carry_batch(transfer, first, count, 3, false);
  }
}

const NeapCarryKernels NEAP_KERNELS(neap_carry_kernels) = {carry};
