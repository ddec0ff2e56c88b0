// Movies of fields: panels in one animated PNG, with their titles, colour bars and the frame's number.
#pragma once

#include "core/tensor.h"

enum { NEAP_MAX_PANELS = 8 };

typedef struct {
  const char *title;
  const NeapTensor *frames; // float32 [frame, y, x], with row 0 at the bottom
  int scale;                // panels with the same number share a colour scale, fitted to all their frames
} NeapPanel;

// The panels have equal numbers of frames. They stand side by side, or above each other if they are wide.
// Frame i is labelled i times `stride`.
bool neap_write_movie(const char *path, const NeapPanel *panels, int count, int64_t stride);
