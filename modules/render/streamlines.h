// Evenly spaced streamlines, for plane.c.
#pragma once

#include "render/picture.h"

// Raises `cover`, [height, width] with the top row first, towards 1 where a line or an arrowhead passes.
bool neap_trace_streamlines(float *cover, const NeapPlane *plane, int width, int height);

// A component of a field [y, x, ...] at a place in cells, bilinearly; beyond the outer centres it is
// constant.
float neap_sample_plane(const NeapTensor *field, int component, double x, double y);
