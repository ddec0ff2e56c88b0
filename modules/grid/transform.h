// Inside the module: the orthonormal transform between the unknowns along an axis and the eigenvectors of
// their second difference, as tables for the kernels. Either way it is three linear maps of complex numbers:
//
//   gather into `length` slots → FFT → gather from the slots
//
// The whole is real, so the real and imaginary parts carry two lines at once.
#pragma once

#include "grid/poisson.h"

// A complex factor times the input with this index.
typedef struct {
  int32_t from;
  float real, imaginary;
} NeapTerm;

// Each of `count` outputs is the sum of `width` terms.
typedef struct {
  NeapTerm *terms;
  int count, width;
} NeapGather;

enum { NEAP_MAX_RADICES = 17 };

typedef struct {
  int count, length;
  int radices[NEAP_MAX_RADICES + 1]; // the factors of the length, and then 0
  NeapGather before[2], after[2];    // to modes, then back
  float (*roots)[2];                 // exp(-2πi k / length)
  float *eigenvalues;                // by mode, padded like a row
} NeapTransform;

bool neap_transform_init(NeapTransform *transform, int count, const NeapEnd ends[2]);

// Also takes a zeroed transform.
void neap_transform_release(NeapTransform *transform);

// Roughly the multiplications for each unknown. A prime factor p of the length adds about p.
double neap_transform_cost(int count, const NeapEnd ends[2]);
