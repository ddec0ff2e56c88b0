// Rigid bodies and jointed trees of them, in 2D and 3D, in generalised coordinates.
//
// Each link is joined to its parent, to the world, or is the free root of a tree. Joints own consecutive
// stretches of the coordinates q and the velocities u, in the order of their links:
//
//   joint    q                                              u
//   free     its tree's centre of mass; angle or wxyz       that centre's velocity; angular velocity
//   hinge    angle                                          rate
//   slider   distance                                       rate
//   ball     rotation vector, in the parent's frame         angular velocity against the parent, in its frame
//
// All links are unturned at the start, where their places and axes are given. Every operation has an adjoint
// to each float32 tensor that it reads.
#pragma once

#include "core/tensor.h"

enum { NEAP_MAX_DOFS = 1024 };

typedef enum { NEAP_FREE, NEAP_FIXED, NEAP_HINGE, NEAP_SLIDER, NEAP_BALL, NEAP_JOINT_COUNT } NeapJoint;

// A row of `topology`. An absent parent or drive is -1.
typedef struct {
  int64_t parent; // earlier in the list; the links of a tree are consecutive
  int64_t joint;
  int64_t is_limited;
  int64_t spheres;               // how many of the list are this link's
  int64_t torque, target, force; // where each starts in `drive`
} NeapLinkTopology;

// The columns of `links`. Vectors have three components, in 2D too.
enum {
  NEAP_LINK_MASS,
  NEAP_LINK_DISPLACED, // the mass of fluid
  NEAP_LINK_CENTRE,
  NEAP_LINK_INERTIA = NEAP_LINK_CENTRE + 3, // 3 x 3, about the centre
  NEAP_LINK_ANCHOR = NEAP_LINK_INERTIA + 9,
  NEAP_LINK_AXIS = NEAP_LINK_ANCHOR + 3, // of length 1
  NEAP_LINK_STIFFNESS = NEAP_LINK_AXIS + 3,
  NEAP_LINK_DAMPING,
  NEAP_LINK_LOW,
  NEAP_LINK_HIGH, // of a ball joint, its largest angle
  NEAP_LINK_COLUMNS
};

// The entries of `setting`.
enum {
  NEAP_SETTING_GRAVITY,
  NEAP_SETTING_SIZE = NEAP_SETTING_GRAVITY + 3, // of the box
  NEAP_SETTING_SIDES = NEAP_SETTING_SIZE + 3,   // low and high on each axis: 1 a wall, 0 open, -1 periodic
  NEAP_SETTING_TIME = NEAP_SETTING_SIDES + 6,   // of a contact: the inverse of its angular frequency
  NEAP_SETTING_DAMPING,                         // as a fraction of the critical
  NEAP_SETTING_FRICTION,
  NEAP_SETTING_COUNT
};

// The float32 tensors of a mechanism at one moment.
typedef enum {
  NEAP_MECHANISM_LINKS,   // [links, NEAP_LINK_COLUMNS]
  NEAP_MECHANISM_SPHERES, // [spheres, 4]: what touches; an offset from its link's centre, and a radius
  NEAP_MECHANISM_SETTING,
  NEAP_MECHANISM_Q,
  NEAP_MECHANISM_U,
  NEAP_MECHANISM_DRIVE,
  NEAP_MECHANISM_DISTANCES, // [near, 3^dim]: of an obstacle, at the probes about each sphere in `near`
  NEAP_MECHANISM_INPUTS
} NeapMechanismInput;

typedef struct {
  int dim;
  const NeapTensor *topology; // int64 [links, 7]
  const NeapTensor *pairs;    // int64 [pairs, 2]: the links that may touch
  const NeapTensor *near;     // int64 [near]: spheres that may touch an obstacle; may be NULL
  // What an operation does not read may be NULL.
  const NeapTensor *inputs[NEAP_MECHANISM_INPUTS];
  double dt;
  int substeps;
} NeapMechanism;

// Probes lie on a lattice, x fastest, at this fraction of a sphere's radius apart.
#define NEAP_PROBE_SPACING 0.05

// With a twist of 3 or 6 numbers, linear and then angular, the results are:
typedef enum {
  NEAP_MECHANISM_POSES,    // [links, 3 or 7]
  NEAP_MECHANISM_JACOBIAN, // [links × twist, dofs]
  NEAP_MECHANISM_PROBES,   // the spheres' centres [spheres, dim], and their probes [spheres, 3^dim, dim]
  NEAP_MECHANISM_SYSTEM,   // A and b of one semi-implicit step, A u' = b
  NEAP_MECHANISM_ADVANCE,  // q, after dt at the velocities u
  NEAP_MECHANISM_STEP,     // q and u, after `substeps` steps of dt with no fluid
  // Positions and velocities [links + trees, dim], orientations [links] or [links, 4], angular velocities
  // [links] or [links, 3], and the torques of springs and motors [dofs].
  NEAP_MECHANISM_MOTION,
  NEAP_MECHANISM_OPERATIONS
} NeapMechanismOperation;

enum { NEAP_MECHANISM_MAX_RESULTS = 5 };

int neap_mechanism_results(NeapMechanismOperation operation);

bool neap_mechanism_apply(NeapTensor *const *results, NeapMechanismOperation operation,
                          const NeapMechanism *mechanism);
