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
  float allowance; // the limit of the correction, over the mean absolute deviation of the corners
  const float *velocity, *source;
  float *result;
  float *prediction, *limit; // MacCormack's
} NeapTrace;

typedef struct {
  NeapLoopBody *carry;             // semi-Lagrangian
  NeapLoopBody *predict, *correct; // MacCormack
} NeapAdvectKernels;

NEAP_DECLARE_KERNELS(NeapAdvectKernels, neap_advect_kernels);

// Backwards, `correct` comes first. It sets the gradients of the limit and the shifts, and adds to the
// others.
typedef struct {
  NeapTrace trace;
  const float *seed;
  float *by_source, *by_prediction;
  float *by_limit; // NULL for semi-Lagrangian advection
  float *by_shift; // a component for each axis, by the cells that the flow moves forwards
} NeapTraceAdjoint;

typedef struct {
  NeapLoopBody *predict, *correct;
} NeapAdvectAdjointKernels;

NEAP_DECLARE_KERNELS(NeapAdvectAdjointKernels, neap_advect_adjoint_kernels);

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
  NeapLoopBody *spread_rows; // reads `result`, and adds to the taps
  NeapLoopBody *sum_floats;  // over runs of NEAP_ROW_ALIGNMENT floats, with no regard for rows
  NeapBlockTotal *largest;   // of the first tap, over rows
} NeapStencilKernels;

NEAP_DECLARE_KERNELS(NeapStencilKernels, neap_stencil_kernels);

// One component of neap_convect, over rows.

typedef struct {
  NeapLattice lattice;
  int axis;
  const NeapExtended *carried, *velocity;
  float cells_per_speed, viscosity;
  float diffusive_speed, diffusion; // per unit of viscosity
  float *result;
} NeapConvection;

typedef struct {
  NeapConvection pass;
  const float *seed;
  const NeapExtended *by_carried, *by_velocity;
  float *by_viscosity; // each sample's derivative, before its seed; may be NULL
} NeapConvectionAdjoint;

typedef struct {
  NeapLoopBody *convect, *adjoint;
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
  NeapSwirl swirl;
  const float *seed;
  float *by_field, *by_other;
} NeapSwirlAdjoint;

typedef struct {
  NeapLoopBody *stretch, *magnitude, *confine;
  NeapLoopBody *stretch_adjoint, *magnitude_adjoint, *confine_adjoint;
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
  float allowed; // for `fill`
  float *result;
} NeapMapping;

typedef struct {
  NeapLoopBody *march, *compose, *pull, *limit, *fill;
} NeapMapKernels;

NEAP_DECLARE_KERNELS(NeapMapKernels, neap_flow_map_kernels);

typedef struct {
  NeapMapping mapping;
  const float *seed;
  float *by_local; // the gradient of what is read at the samples themselves: the map, or what is limited
  int seed_count, local_count; // their components
  const NeapExtended *by_sampled, *by_wide_map;
} NeapMappingAdjoint;

NEAP_DECLARE_KERNELS(NeapMapKernels, neap_flow_map_adjoint_kernels);
