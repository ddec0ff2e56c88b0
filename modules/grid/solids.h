// Solids in a grid at one moment, resolved below the cell size, with the pressure problem that they pose. A
// box that holds none is described the same way.
//
// A solid leaves a fraction w of each face open. A projected velocity is the mean over the whole face,
//
//   w × the fluid's velocity + (1 - w) × the solid's
//
// so it is free of divergence across the solids' surfaces too, and is the one to carry things with. The
// stages that change the fluid's momentum work on the fluid's own velocity, which neap_fluid_velocity
// recovers.
//
// A stage that meets solids also returns their impulse: [body, 6], the momentum that each gave to what is in
// the box, and its moment about the body's centre, both over the fluid's density.
#pragma once

#include "geometry/geometry.h"
#include "grid/poisson.h"

typedef struct {
  const NeapGeometry *before, *now, *after; // as neap_geometry_velocity takes them
} NeapSolid;

typedef struct NeapSolids NeapSolids;

enum { NEAP_MAX_SOLIDS = 1000 };

// Needs none of its arguments to live on. A solid that crosses a periodic side comes in at the opposite one.
NeapSolids *neap_solids_new(const NeapGrid *grid, const NeapSolid *bodies, int count, double interval,
                            NeapSolver solver);

// NULL is ignored.
void neap_solids_free(NeapSolids *solids);

// The part of a body that is inside the box.
typedef struct {
  double volume;
  double spin[3]; // its angular momentum about the body's centre, at unit density
} NeapBulk;

NeapBulk neap_solids_bulk(const NeapSolids *solids, int body);

// None of these has an adjoint.

bool neap_fluid_velocity(NeapTensor *out, NeapTensor *impulse, NeapField velocity, const NeapSolids *solids);

// The part of a change of velocity that falls inside the solids, as their impulse.
bool neap_covered_impulse(NeapTensor *impulse, NeapField before, NeapField after, const NeapSolids *solids);

// A scalar that is zero in the cells that solids close off.
bool neap_clear_solids(NeapTensor *out, NeapField scalar, const NeapSolids *solids);

// The samples of a scalar: the fraction of each cell that the solids cover.
bool neap_solids_cover(NeapTensor *out, const NeapSolids *solids);
