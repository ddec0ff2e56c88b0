// Optical flow, and the blending of two keys that were carried along it.
#pragma once

#include "retime/volume.h"

// The terms that say how to change the motion so that `a` and `b` meet. They are two keys carried to the time
// halfway between them, on one region, with values of about 1. The result has half their resolution.
bool neap_flow_linearise(NeapVolume *terms, const NeapVolume *a, const NeapVolume *b);

typedef struct {
  double smoothness; // how much a voxel's difference from its neighbours costs
  double damping;    // how much the shift itself costs
  int sweeps;
} NeapFlowSolve;

// Improves the shift from the first key to the second, which the terms were made with and are placed like.
bool neap_flow_relax(NeapVolume *out, const NeapVolume *terms, const NeapVolume *shift, NeapFlowSolve solve);

// Removes a path where its chord is shorter than `least`, and keeps it whole from `most` on.
bool neap_flow_settle(NeapVolume *out, const NeapVolume *path, const NeapVolume *chord, double least,
                      double most);

// Two keys where they stand, and carried to the time between them; all on one region.
typedef struct {
  const NeapVolume *still[2], *carried[2];
} NeapKeyPair;

// The keys blended at `time`, from 0 to 1. Where they agree better in place than carried, as at an emitter,
// they are blended in place.
bool neap_flow_blend(NeapVolume *out, NeapKeyPair keys, double time);

// How far each voxel of a blend may be corrected: it stays between 0 and `peak`, and what equals both keys
// stays as it is.
bool neap_flow_freedom(NeapVolume *out, const NeapVolume *blend, const NeapVolume *first,
                       const NeapVolume *second, double peak);

// Clears a blend's values up to the threshold, except where both keys have something.
bool neap_flow_trim(NeapVolume *out, const NeapVolume *blend, const NeapVolume *first,
                    const NeapVolume *second, double threshold);
