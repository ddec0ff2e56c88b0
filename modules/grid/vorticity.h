// Stages that work with vorticity.
#pragma once

#include "grid/poisson.h"

// The Poisson problems of a grid's stream function: one in 2D, three in 3D.
typedef struct NeapStream NeapStream;

NeapStream *neap_stream_new(const NeapGrid *grid, NeapSolver solver);

// NULL is ignored.
void neap_stream_free(NeapStream *stream);

// The velocity that has this vorticity inside the box, and the divergence, the flow through the sides and the
// mean flow of `base`. A part of the vorticity that no velocity has is dropped: its divergence, and its mean
// where the box is periodic. The tolerance is a fraction of the largest change of vorticity. Adds the
// solver's iterations to the count.
bool neap_match_vorticity(NeapTensor *out, int *iterations, NeapField base, NeapField vorticity,
                          const NeapStream *stream, double tolerance);

// base - dt × (∇velocity)ᵀ carried, for vectors on faces in 3D. Advecting `carried` and then this keeps its
// circulation around every loop of fluid, so its curl is carried, turned and stretched as vorticity is.
bool neap_stretch(NeapTensor *out, NeapField base, NeapField carried, NeapField velocity, double dt);

// The acceleration of vorticity confinement, on faces.
bool neap_confinement(NeapTensor *out, NeapField vorticity, double strength);
