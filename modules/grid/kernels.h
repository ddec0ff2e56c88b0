// Inside the module: the loops that are compiled for each instruction set, and what each is given.
//
// Pointers to fields point at their first cell. Kernels read and write whole vectors, so they may write past
// a row's last sample, into its ghost and padding.
#pragma once

#include "core/isa.h"
#include "core/threads.h"
#include "grid/faces.h"
#include "grid/lattice.h"

// Advection of one component, over the rows of its lattice.

typedef struct {
  NeapLattice lattice;
  float reach[3][2]; // where traces stop, as indices along each axis
  bool staggered;    // whether the velocity is on faces
  float cells_per_speed;
  const float *velocity, *source;
  float *result; // between the passes of MacCormack it holds the highest value allowed
  float *prediction, *lowest;
} NeapTrace;

typedef struct {
  NeapLoopBody *carry;             // semi-Lagrangian
  NeapLoopBody *predict, *correct; // MacCormack
} NeapAdvectKernels;

NEAP_DECLARE_KERNELS(NeapAdvectKernels, neap_advect_kernels);

// The stencils of faces.h, and the part of neap_fill_sides that is along x. All are over rows.

typedef struct {
  NeapLattice lattice;
  const float *velocity, *cells;
  float below, above;
  float *result;
} NeapPush;

typedef struct {
  NeapLattice cells;
  const float *velocity;
  float *result;
  NeapExtremes *shares; // by worker
} NeapInflow;

typedef struct {
  const NeapLattice *lattice;
  float *first_cell;
} NeapFill;

typedef struct {
  NeapLoopBody *push, *inflow, *fill_row_ends;
} NeapFaceKernels;

NEAP_DECLARE_KERNELS(NeapFaceKernels, neap_face_kernels);
