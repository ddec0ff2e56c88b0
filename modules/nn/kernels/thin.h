// The vector code under thin.c, a row of cells at a time. Private to this module.
#pragma once

#include <stdint.h>

#include "core/isa.h"

enum {
  NEAP_THIN_CHANNELS = 4, // at most
  NEAP_THIN_SLACK = 16    // cells that may be read past the end of a line
};

// The 3 (in 3D, 9) lines of cells around a row. Each has a cell of zeros at either end.
typedef struct {
  float *lines[9];
  int line_count;
  int64_t width; // of the row, in cells
  int thin;      // channels on the thin side
  int64_t wide;  // and on the other: whole vectors
} NeapWindow;

// A weight is [line, 3, thin, wide]. `ahead` is a wide row that will be needed next, and is only prefetched.
typedef struct {
  int lanes;

  // From thin lines to a wide row, and from wide lines to a thin row.
  void (*spread)(float *row, const NeapWindow *window, const float *weight, const float *bias, float slope,
                 const float *ahead);
  void (*gather)(float *row, const NeapWindow *window, const float *weight, const float *bias, float slope,
                 const float *ahead);

  // Adds to the gradient of spread's weight.
  void (*correlate)(float *gradient, const NeapWindow *window, const float *row, const float *ahead,
                    const float *also_ahead);

  // Carries a seed back through the leaky ReLU that made `output`.
  void (*unrectify)(float *to, const float *seed, const float *output, int64_t count, float slope);
  void (*add)(float *to, const float *from, int64_t count);
} NeapThinKernels;

NEAP_DECLARE_KERNELS(NeapThinKernels, neap_thin_kernels);
