// What a splash model sees of a particle (Um, Hu and Thuerey 2018): the flow at 3 × 3 (× 3) points around it,
// a cell apart, with x fastest. Each has the velocity less that at the particle, in m/s, and then the level
// set in cells, from -1 to 1.
#pragma once

#include "liquid/flow.h"

typedef struct {
  const NeapTensor *position, *id; // of the flow's particles
  double chance;                   // that a particle is looked at, which a hash of `key` and its id decides
  uint64_t key;
} NeapSurvey;

typedef struct {
  NeapTensor *rows;      // counted from 1
  NeapTensor *features;  // [m, 3^dim × (dim + 1)]
  NeapTensor *velocity;  // [m, dim]: the flow's, at the particle
  NeapTensor *curvature; // [m]: of the surface there, per cell. May be NULL
} NeapFindings;

// Looks at the particles that the liquid holds within about a cell of its surface. The flow is projected, and
// if the curvature is wanted, it is to be neither corrected nor carried.
bool neap_flow_survey(NeapFindings out, const NeapFlow *flow, NeapSurvey survey);
