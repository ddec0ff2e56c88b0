// Inside the module: the Poisson solvers' loops that are compiled for each instruction set.
#pragma once

#include "core/isa.h"
#include "core/threads.h"
#include "grid/regions.h"
#include "grid/transform.h"

// The direct solver.

// The lines that one FFT takes, with the widest vectors.
enum { NEAP_STRIP = 2 * NEAP_ROW_ALIGNMENT };

typedef struct {
  NeapGrid grid;
  NeapTransform transforms[3]; // the last axis has one only if it wraps
  float shift, end_weights[2]; // of the last axis
  int64_t batch;               // lines eliminated together: whole strips, or a whole row
} NeapBox;

typedef struct {
  const NeapBox *box;
  float *values;  // the first cell
  float *scratch; // `scratch_size` floats for each worker
  int64_t scratch_size;
  float *middles; // four layers
  int64_t strips; // in a layer's rows
  int slab;       // layers with at least a strip of rows
  bool back;
} NeapBoxPass;

typedef struct {
  NeapLoopBody *transform; // over slabs, along every axis but the last
  NeapLoopBody *eliminate; // over strips
  NeapLoopBody
      *eliminate_halves; // the same bits in two passes, over the strips of one half and then the other
  NeapLoopBody *divide;  // over strips, if the last axis wraps
} NeapDirectKernels;

NEAP_DECLARE_KERNELS(NeapDirectKernels, neap_direct_kernels);

// The rest is over a level's layers. Arrays are laid out by its grid, and pointers point at their first cell.
// Only whole chunks are read and written, so ghosts need no values.

// The largest that a kernel returns.
static inline double neap_over_layers(const NeapLevel *level, NeapBlockTotal *kernel, void *context) {
  double layer_ns = neap_layer_ns(level);
  int64_t block = 1 + (int64_t)(4000 / layer_ns); // long enough to hide the call
  return neap_parallel_max(neap_level_layers(level), block, layer_ns, kernel, context);
}

typedef struct {
  const NeapLevel *level;
  float *right;
  const float *current;
  float *other; // the iterate before the current one, and then the one after
  float weight;
  bool first; // whether the iterate before is zero, whatever `other` holds
} NeapRelaxation;

typedef struct {
  const NeapLevel *level;
  const NeapRegions *regions;
  float *values;
} NeapCentering;

typedef struct {
  NeapBlockTotal *mask;  // neap_level_mask, on `right`
  NeapBlockTotal *start; // other = right / diagonal; returns the largest of `right` that has an equation
  NeapBlockTotal *relax; // a sweep of Chebyshev's method; returns the largest residual of `current`
  NeapLoopBody *finish;  // right = current
  NeapLoopBody *sum_runs, *center_runs;
} NeapRelaxationKernels;

NEAP_DECLARE_KERNELS(NeapRelaxationKernels, neap_relaxation_kernels);

enum { NEAP_SWEEPS = 2 };

// A level's part in a V-cycle.
typedef struct NeapLeg {
  const NeapLevel *level;
  const float *weights; // of each sweep
  float *right, *smoothed, *result;
  const struct NeapLeg *coarser;
  float *rings; // neap_ring_size floats for each worker
  double *sums; // by layer: right · result × scale². May be NULL.
  float scale;  // keeps products within float32's range
} NeapLeg;

// Three layers for each sweep, one for residuals, and room to read before the first.
static inline int64_t neap_ring_size(const NeapGrid *grid) {
  return NEAP_ROW_ALIGNMENT + (3 * NEAP_SWEEPS + 1) * grid->stride[grid->dim - 1];
}

// An iteration of conjugate gradients.
typedef struct {
  const NeapLeg *finest; // its result is the preconditioned residual
  float *solution, *residual, *direction;
  float *image; // A direction, in the place of the finest `smoothed`
  bool first;   // whether these four are yet to be set, with the residual in the solution's place
  float momentum, step;
} NeapSearch;

typedef struct {
  NeapLoopBody *descend;   // over the coarser level's layers: sets `smoothed`, and the coarser `right`
  NeapLoopBody *ascend;    // sets `result` from `smoothed` and the coarser `result`
  NeapLoopBody *turn;      // direction = preconditioned + momentum × direction
  NeapLoopBody *curvature; // sets the image, and sums direction · image
  NeapBlockTotal *advance; // moves the solution and the residual by a step, and returns the largest residual
} NeapMultigridKernels;

NEAP_DECLARE_KERNELS(NeapMultigridKernels, neap_multigrid_kernels);
