// Between bodies and the faces that they cover: their motion as speeds, and sums over faces as wrenches.
//
// A twist is a velocity and then an angular velocity, and a wrench a force or momentum and then its moment,
// both about a body's centre. Each has 3 numbers in 2D and 6 in 3D. `centres` is [body, dim]. Where bodies
// meet they share faces, and the speed goes smoothly from one's to the other's.
#pragma once

#include "grid/solids.h"

static inline int neap_twist_length(int dim) {
  return dim == 2 ? 3 : 6;
}

// The speeds that the shapes have by their own motion. They stay absent if none moves.
bool neap_shape_speeds(NeapTensor *out, const NeapSolids *solids);

// The speeds of rigid motions, [body, twist].
bool neap_twist_speeds(NeapTensor *out, const NeapSolids *solids, const NeapTensor *centres,
                       const NeapTensor *twists);

// The volume that a face stands for.
typedef enum {
  NEAP_WHOLE_CELL, // for the push of a projection
  NEAP_IN_FLOW,    // for a change: half of that on an open side, and none on a closed one
  NEAP_COVERED,    // the part of that which solids cover
  NEAP_IN_SOLID,   // the same, but with half on any side
  NEAP_MEASURE_COUNT
} NeapMeasure;

// Σ volume × value, and its moment: [body, wrench]. NULL stands for ones.
bool neap_sum_by_body(NeapTensor *out, const NeapSolids *solids, const NeapTensor *centres,
                      const NeapTensor *values, NeapMeasure measure);

// Inside the module. With R the matrix of neap_twist_speeds, this adds the derivatives of (volume × values) ·
// R twists to those of the results that are not NULL. Twists that are NULL count as zeros.
typedef struct {
  const float *centres, *values, *twists;
  float *by_centres, *by_values, *by_shares, *by_distances;
  double *by_twists;
  NeapMeasure measure;
  double cell; // its volume
} NeapRigidForm;

void neap_rigid_form(const NeapSolids *solids, NeapRigidForm form);

// The speed through a face for each number of a twist, of its nearest piece or with `rank` 1 the next.
// Returns the body.
int neap_face_levers(float levers[6], const NeapSolids *solids, const float *centres, int axis, int32_t face,
                     int rank);

bool neap_require_centres(const NeapTensor *centres, const NeapSolids *solids);
