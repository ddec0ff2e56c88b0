// Evenly spaced streamlines, for plane.c.
#pragma once

#include "render/picture.h"

// Raises `cover`, [height, width] with the top row first, towards 1 where a line or an arrowhead passes.
bool neap_trace_streamlines(float *cover, const NeapPlane *plane, int width, int height);
