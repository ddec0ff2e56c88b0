// Inside the module: the Poisson solvers' loops that are compiled for each instruction set.
#pragma once

#include "core/isa.h"
#include "core/threads.h"
#include "grid/level.h"

// The direct solver.

typedef struct {
  float *entries;
  int64_t stride; // between rows
} NeapMatrix;

// Tridiagonal systems side by side, with -1 off the diagonal. An item is NEAP_ROW_ALIGNMENT of them.
typedef struct {
  float *values;
  const float *pivots; // reciprocals
  int length;
  int64_t stride; // between the unknowns of a system
} NeapLines;

typedef struct {
  // product = left × right. `columns` is a multiple of NEAP_ROW_ALIGNMENT.
  void (*multiply)(NeapMatrix product, NeapMatrix left, NeapMatrix right, int rows, int inner, int columns);
  NeapLoopBody *eliminate;
} NeapDirectKernels;

NEAP_DECLARE_KERNELS(NeapDirectKernels, neap_direct_kernels);

// Multigrid, over layers: rows in 2D, planes in 3D.

enum { NEAP_SWEEPS = 2 };

// A level's part in a V-cycle.
typedef struct NeapLeg {
  const NeapLevel *level;
  const float *weights; // of each sweep
  float *right, *smoothed, *result;
  const struct NeapLeg *coarser;
  float *rings; // neap_ring_size floats for each worker, zero at first
  double *sums; // by layer: right · result. May be NULL.
} NeapLeg;

// Three layers for each sweep, and room for the ghost before the first.
static inline int64_t neap_ring_size(const NeapGrid *grid) {
  return NEAP_ROW_ALIGNMENT + 3 * NEAP_SWEEPS * grid->stride[grid->dim - 1];
}

// An iteration of conjugate gradients.
typedef struct {
  const NeapLevel *level;
  float *solution, *residual, *direction;
  const float *preconditioned;
  bool first; // whether the solution and the direction are yet to be set
  float momentum, step;
  double *sums; // by layer
} NeapSearch;

typedef struct {
  NeapLoopBody *descend;   // over the coarser level's layers: sets `smoothed`, and the coarser `right`
  NeapLoopBody *ascend;    // sets `result` from `smoothed` and the coarser `result`
  NeapLoopBody *turn;      // direction = preconditioned + momentum × direction
  NeapLoopBody *curvature; // sums direction · A direction
  NeapBlockTotal *advance; // moves the solution and the residual by a step, and returns the largest residual
} NeapMultigridKernels;

NEAP_DECLARE_KERNELS(NeapMultigridKernels, neap_multigrid_kernels);
