// What pictures show of a frame, and how large its numbers are. Fields are as in picture.h.
#pragma once

#include "core/tensor.h"

// A velocity [(z,) y, x, dim] at cell centres, from one on low faces. The last high faces are extrapolated.
bool neap_centre_velocity(NeapTensor *out, const NeapTensor *on_faces);

// Of a velocity at cell centres, by central differences: signed in 2D, and the magnitude in 3D.
bool neap_vorticity_of(NeapTensor *out, const NeapTensor *velocity, double dx);

// The magnitude that this share of the values stay under, to 1%, among those over a fiftieth of the largest.
// So neither a few extremes nor a large still region decide it.
bool neap_typical_magnitude(double *magnitude, const NeapTensor *values, double share);
