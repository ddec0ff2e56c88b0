// Solids in a grid at one moment, resolved below the cell size, with the pressure problem that they pose. A
// box that holds none is described the same way.
//
// A solid leaves a fraction w of each face open. A projected velocity is the mean over the whole face,
//
//   w × the fluid's velocity + (1 - w) × the solid's
//
// so it is free of divergence across the solids' surfaces too, and is the one to carry things with. The
// stages that change the fluid's momentum work on the fluid's own velocity.
//
// The faces in and near solids are numbered, and a tensor "by face" has one value for each. `speeds` is
// such a tensor: the solids' velocity through each face, or NULL if they are at rest. So is the `change`
// that a stage returns: what the solids did to the velocity there. rigid.h adds these up by body.
//
// Everything here is smooth in the shapes' parameters, and has an adjoint to them.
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

// Removes an owner, and ignores NULL. It takes any pointer, for NEAP_OBJECTS.
void neap_solids_free(void *block);

// Whether any face has its centre inside a solid.
bool neap_solids_are_resolved(const NeapSolids *solids);

// A velocity's samples, by face.
bool neap_velocity_by_face(NeapTensor *out, NeapField velocity, const NeapSolids *solids);

// What a blend does with the part of a velocity that differs from the solid's.
typedef enum {
  NEAP_TO_MEAN, // from the fluid's own velocity to the mean over the face
  NEAP_TO_OWN,  // and back
  NEAP_TO_HELD, // drops it inside solids, and keeps it elsewhere
  NEAP_BLEND_COUNT
} NeapBlend;

bool neap_blend_solids(NeapTensor *out, NeapTensor *change, NeapField velocity, const NeapSolids *solids,
                       const NeapTensor *speeds, NeapBlend blend);

// A scalar that fades to zero as solids close its cells off.
bool neap_clear_solids(NeapTensor *out, NeapField scalar, const NeapSolids *solids);

// The samples of a scalar: the fraction of each cell that the solids cover.
bool neap_solids_cover(NeapTensor *out, const NeapSolids *solids);

// Samples on edges, as a vorticity's: 1 in the solids, falling to 0 within two cells of them.
bool neap_solids_nearness(NeapTensor *out, const NeapSolids *solids);
