// Surface tension. This is both C and OpenCL.
//
// Particles are spread by quadratic splines over a grid of about two spacings, which gives the share c of
// each cell that is liquid. Cells have the energy f(c) = c (1 - c)², which is zero in the air and in the
// bulk, so its sum is proportional to the surface's area. The force is its exact gradient. c is smoothed
// first, or the surface would stick to the grid.
//
// Forces between neighbours would need no grid. But pressure cancels most of such a force, and what is left
// comes with a stress that turns the surface into a crust. Forces from an estimated curvature gain energy.
#pragma once

#include "particles/pass.h"
#include "sph/layout.h"

// Fullness is counted in whole numbers, so that its sums do not depend on their order.
#define WHOLE_PARTICLE 1048576.0F

// The three cells about a particle, along one axis. The box's sides are mirrors.
typedef struct {
  Real weight[3], slope[3];
  int offset[3][NEAP_LANES];
} Span;

NEAP_INLINE void span_along(Span *span, Real position, float per_cell, int cells, int stride) {
  Real place = lanes_clamp(position * per_cell, 0, (float)cells), own = lanes_floor(place),
       part = place - own;
  span->weight[0] = 0.5F * (1 - part) * (1 - part), span->weight[2] = 0.5F * part * part;
  span->weight[1] = 1 - span->weight[0] - span->weight[2];
  span->slope[0] = (part - 1) * per_cell, span->slope[2] = part * per_cell;
  span->slope[1] = -span->slope[0] - span->slope[2];
  for (int i = 0; i < 3; i++) {
    Real cell = lanes_clamp(own + (float)(i - 1), 0, (float)(cells - 1));
    for (int lane = 0; lane < NEAP_LANES; lane++) span->offset[i][lane] = (int)NEAP_LANE(cell, lane) * stride;
  }
}

// Returns how many cells there are along z.
NEAP_INLINE int find_spans(Span spans[3], const NeapSwarmView *s, const SphConstants *k, int row) {
  Triple at = triple_step(OWN_QUAD(POSITION).v, neap_splat(k->lead), OWN_QUAD(VELOCITY).v);
  span_along(&spans[0], at.x, k->per_cell[0], k->cells[0], 1);
  span_along(&spans[1], at.y, k->per_cell[1], k->cells[1], k->line);
  span_along(&spans[2], at.z, k->per_cell[2], k->cells[2], k->line * k->cells[1]);
  if (k->dim == 2) spans[2].weight[0] = neap_splat(1);
  return k->dim == 2 ? 1 : 3;
}

NEAP_PASS(spread, SphConstants) {
  Span spans[3];
  NEAP_GLOBAL int *grid = (NEAP_GLOBAL int *)s->slots[FULLNESS] + PADDING;
  int layers = find_spans(spans, s, k, row),
      lanes = k->count - row < NEAP_LANES ? k->count - row : NEAP_LANES;
  int amounts[27][NEAP_LANES];
  for (int i = 0; i < 9 * layers; i++) {
    Real amount =
        WHOLE_PARTICLE * spans[2].weight[i / 9] * spans[1].weight[i / 3 % 3] * spans[0].weight[i % 3] + 0.5F;
    for (int lane = 0; lane < NEAP_LANES; lane++) amounts[i][lane] = (int)NEAP_LANE(amount, lane);
  }
  for (int lane = 0; lane < lanes; lane++) {
    int left = spans[0].offset[0][lane], middle = spans[0].offset[1][lane], right = spans[0].offset[2][lane];
    for (int z = 0, i = 0; z < layers; z++)
      for (int y = 0; y < 3; y++, i += 3) {
        NEAP_GLOBAL int *line = grid + spans[2].offset[z][lane] + spans[1].offset[y][lane];
        ADD_TO(line + left, amounts[i][lane]);
        ADD_TO(line + middle, amounts[i + 1][lane]);
        ADD_TO(line + right, amounts[i + 2][lane]);
      }
  }
}

NEAP_INLINE Real read_cells(NEAP_GLOBAL const float *from, bool are_ints) {
  Real cells = neap_load(from);
  for (int lane = 0; are_ints && lane < NEAP_LANES; lane++)
    NEAP_LANE(cells, lane) = (float)((NEAP_GLOBAL const int *)from)[lane];
  return cells;
}

// Weights of 1, 2, 1 along each axis, about the cells from `row` on.
NEAP_INLINE Real smooth(const SphConstants *k, NEAP_GLOBAL const float *grid, int row, bool are_ints) {
  int x = row % k->line, y = row / k->line % k->cells[1], z = row / k->line / k->cells[1];
  Real left = neap_splat(0), middle = left, right = left, place;
  for (int i = 0; i < 9; i++) {
    int dy = i % 3 - 1, dz = i / 3 - 1;
    float weight = (dy ? 0.25F : 0.5F) * (dz ? 0.25F : 0.5F);
    dy = y + dy < 0 || y + dy >= k->cells[1] ? 0 : dy, dz = z + dz < 0 || z + dz >= k->cells[2] ? 0 : dz;
    NEAP_GLOBAL const float *at = grid + PADDING + row + (dy + dz * k->cells[1]) * k->line;
    left += weight * read_cells(at - 1, are_ints), right += weight * read_cells(at + 1, are_ints);
    middle += weight * read_cells(at, are_ints);
  }
  for (int lane = 0; lane < NEAP_LANES; lane++) NEAP_LANE(place, lane) = (float)(x + lane);
  return 0.5F * middle + 0.25F * (neap_blend(place > 0, left, middle) +
                                  neap_blend(place < (float)(k->cells[0] - 1), right, middle));
}

// These two run over the cells. They leave the energy's derivative in place of the fullness.

NEAP_PASS(weigh_cells, SphConstants) {
  Real full = smooth(k, s->slots[FULLNESS], row, true) * (k->share / WHOLE_PARTICLE);
  neap_store(s->slots[POTENTIAL] + PADDING + row, lanes_positive(1 - full) * (1 - 3 * full));
}

NEAP_PASS(smooth_cells, SphConstants) {
  neap_store(s->slots[FULLNESS] + PADDING + row, smooth(k, s->slots[POTENTIAL], row, false));
}

NEAP_PASS(pull, SphConstants) {
  Span spans[3];
  NEAP_GLOBAL const float *grid = s->slots[FULLNESS] + PADDING;
  int layers = find_spans(spans, s, k, row);
  Triple sum = triple_splat(0, 0, 0);
  for (int z = 0; z < layers; z++)
    for (int y = 0; y < 3; y++) {
      Real level = neap_splat(0), rise = level;
      for (int x = 0; x < 3; x++) {
        Real potential;
        for (int lane = 0; lane < NEAP_LANES; lane++)
          NEAP_LANE(potential, lane) =
              grid[spans[2].offset[z][lane] + spans[1].offset[y][lane] + spans[0].offset[x][lane]];
        level += potential * spans[0].weight[x], rise += potential * spans[0].slope[x];
      }
      sum = triple_add(sum, triple(rise * spans[1].weight[y] * spans[2].weight[z],
                                   level * spans[1].slope[y] * spans[2].weight[z],
                                   level * spans[1].weight[y] * spans[2].slope[z]));
    }
  SET_QUAD(SURFACE, quad(triple_scale(neap_splat(-k->tension), sum), neap_splat(0)));
}
