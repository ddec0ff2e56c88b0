// Inside the module: the loops that are compiled for each instruction set, and what each is given.
//
// Pointers to fields point at their first cell. Kernels read and write whole vectors, so they may write past
// a row's last sample, into its ghost and padding.
#pragma once

#include "core/isa.h"
#include "core/threads.h"
#include "grid/extended.h"
#include "grid/faces.h"
#include "grid/stencil.h"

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
  int axis;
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

// The weighted sums of stencil.h.

typedef struct {
  NeapLattice lattice;
  const NeapTap *taps;
  int tap_count;
  float *result;
} NeapStencil;

typedef struct {
  NeapLoopBody *sum_rows;
  NeapLoopBody *sum_floats; // over runs of NEAP_ROW_ALIGNMENT floats, with no regard for rows
  NeapBlockTotal *largest;  // of the first tap, over rows
} NeapStencilKernels;

NEAP_DECLARE_KERNELS(NeapStencilKernels, neap_stencil_kernels);

// One component of neap_convect, over rows.

typedef struct {
  NeapLattice lattice;
  int axis;
  const NeapExtended *carried, *velocity;
  float cells_per_speed, diffusive_speed, diffusion;
  float *result;
} NeapConvection;

typedef struct {
  NeapLoopBody *convect;
} NeapConvectKernels;

NEAP_DECLARE_KERNELS(NeapConvectKernels, neap_convect_kernels);

// The nonlinear terms of vorticity.h, over rows. Each computes one component.

typedef struct {
  NeapLattice lattice;
  int axis;
  const float *field, *other; // circulation and velocity for `stretch`; else vorticity and its magnitude
  float factor;
  float *result;
} NeapSwirl;

typedef struct {
  NeapLoopBody *stretch, *magnitude, *confine;
} NeapSwirlKernels;

NEAP_DECLARE_KERNELS(NeapSwirlKernels, neap_swirl_kernels);

// The operations of flow_map.h, over rows. `march` and `compose` compute all components, and the others one.

typedef struct {
  NeapLattice lattice;
  int axis; // the component
  const NeapExtended *sampled;
  const NeapExtended *wide_map; // for `pull` in 3D
  const float *map;             // NULL for the identity
  float cells_per_speed;
  float *result;
} NeapMapping;

typedef struct {
  NeapLoopBody *march, *compose, *pull, *limit;
} NeapMapKernels;

NEAP_DECLARE_KERNELS(NeapMapKernels, neap_flow_map_kernels);
