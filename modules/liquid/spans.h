// Inside the module: passes over a flow's spans, and what its stages share.
#pragma once

#include "core/isa.h"
#include "core/threads.h"
#include "liquid/flow.h"

// Where the interpolated hold is below this, a particle flies: 0.4 cells above the surface.
#define NEAP_HELD_FROM 0.6F

// Returns a figure to be summed, or of which the largest is wanted.
typedef double NeapSpanPass(const NeapFlow *flow, const NeapSpan *span, const void *context);

// In parallel. `cell_ns` estimates the cost of one cell.
double neap_sum_spans(const NeapFlow *flow, double cell_ns, NeapSpanPass *pass, const void *context);
double neap_max_spans(const NeapFlow *flow, double cell_ns, NeapSpanPass *pass, const void *context);

// Finds the spans, and takes and clears the arrays.
bool neap_lay_out_spans(NeapFlow *flow);

// Copies the cells at the box's sides into their ghosts.
void neap_flow_mirror(const NeapFlow *flow, float *values);

// Gives `layers` more cells or faces the weighted mean of their neighbours that are known, starting from
// those that are set in marks[0]. Faces on the box's sides across `axis` are left alone; for cells it is -1.
void neap_flow_extend(const NeapFlow *flow, float *values, int axis, const float weights[3], int layers);

// From the amount: the depth, the hold, the inner cells, the coupling, and the speed.
void neap_flow_find_surface(NeapFlow *flow);

// Fills `smooth`, through the potentials.
void neap_flow_smooth(const NeapFlow *flow);

// Of the surface through a cell, per cell, from `smooth`. A drop's is positive.
float neap_curvature_at(const NeapFlow *flow, int64_t at);

// Gives the closed faces that an inflow comes through its velocity, in the pairs that particles read.
void neap_flow_show_feed(const NeapFlow *flow, float flip);

void neap_pressure_free(struct NeapPressure *pressure);

// A running maximum of magnitudes. Compared as integers it vectorises, and a NaN beats every number.
typedef union {
  int32_t bits;
  float magnitude;
} NeapLargest;

NEAP_INLINE NeapLargest neap_widen(NeapLargest largest, float value) {
  int32_t bits = (NeapLargest){.magnitude = value}.bits & INT32_MAX;
  return (NeapLargest){bits > largest.bits ? bits : largest.bits};
}

static inline bool neap_is_reached(const NeapFlow *flow, const int cell[3]) {
  NeapInterval reach = flow->reach[cell[1] + (int64_t)cell[2] * flow->grid.cells[1]];
  return cell[0] >= reach.begin && cell[0] < reach.end;
}

static inline bool neap_is_in_core(const NeapFlow *flow, const int cell[3]) {
  NeapInterval core = flow->core[cell[1] + (int64_t)cell[2] * flow->grid.cells[1]];
  return cell[0] >= core.begin && cell[0] < core.end;
}

// A position in cells, within the box, and its cell.
static inline void neap_locate(float place[3], int cell[3], const NeapGrid *grid, const float *position) {
  place[2] = 0, cell[2] = 0;
  for (int axis = 0; axis < neap_axes(grid); axis++) {
    place[axis] = neap_minf(neap_maxf(position[axis] * (float)(1 / grid->dx), 0), (float)grid->cells[axis]);
    cell[axis] = neap_cell_along(place[axis], grid->cells[axis]);
  }
}

// An array of cells, or with an axis from 0 one of faces, at a place whose cell is reached.
static inline float neap_sample(const NeapGrid *grid, const float *values, int axis, const float place[3]) {
  float within[3] = {0};
  for (int i = 0; i < neap_axes(grid); i++)
    within[i] = i == axis ? place[i] : neap_minf(neap_maxf(place[i] - 0.5F, 0), (float)(grid->cells[i] - 1));
  return neap_interpolate(grid, values, within);
}

// The transfers, which are compiled for each instruction set.

typedef struct {
  const NeapFlow *flow;
  const float *position, *velocity, *affine;
  float *new_position, *new_velocity, *new_affine;
  float per_dx, dt, flip, gravity[3];
} NeapTransfer;

typedef float NeapPair __attribute__((vector_size(8)));
typedef float NeapQuad __attribute__((vector_size(16)));

NEAP_INLINE NeapQuad neap_load_quad(const float *from) {
  NeapQuad quad;
  memcpy(&quad, from, sizeof quad);
  return quad;
}

NEAP_INLINE void neap_add_pair(float *to, NeapPair pair) {
  NeapPair sum;
  memcpy(&sum, to, sizeof sum);
  sum += pair;
  memcpy(to, &sum, sizeof sum);
}

typedef struct {
  // Adds the momentum and weight of one row's particles to the pairs, and their weight to the amount.
  void (*row)(const NeapTransfer *transfer, int y, int z);
} NeapSplatKernels;

typedef struct {
  // The pairs hold the velocity that moves particles, and the new one less `flip` times the old.
  NeapLoopBody *carry;
} NeapCarryKernels;

NEAP_DECLARE_KERNELS(NeapSplatKernels, neap_splat_kernels);
NEAP_DECLARE_KERNELS(NeapCarryKernels, neap_carry_kernels);
