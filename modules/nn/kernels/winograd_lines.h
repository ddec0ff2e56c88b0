// Winograd's algorithms along one axis: y = Aᵀ (G g ⊙ Bᵀ d), for taps g, inputs d and outputs y.
#pragma once

#include "core/simd.h"

typedef void Line(NeapVector *restrict to, const NeapVector *restrict from);

typedef struct {
  int inputs, points, outputs, step;
  int common_point;              // the point that is added, as it is, to every output: it carries the bias
  Line *input, *input_adjoint;   // Bᵀ and B
  Line *output, *output_adjoint; // Aᵀ and A
} Lines;

// F(4, 3), by interpolation at 0, 1, -1, 2, -2 and infinity.
#define PLAIN_SIZES 6, 6, 4, 4
#define PLAIN_TAPS                                                                                           \
  {                                                                                                          \
    {1 / 4.F, 0, 0}, {-1 / 6.F, -1 / 6.F, -1 / 6.F}, {-1 / 6.F, 1 / 6.F, -1 / 6.F},                          \
        {1 / 24.F, 1 / 12.F, 1 / 6.F}, {1 / 24.F, -1 / 12.F, 1 / 6.F}, {                                     \
      0, 0, 1                                                                                                \
    }                                                                                                        \
  }

NEAP_INLINE void plain_input(NeapVector *restrict v, const NeapVector *restrict d) {
  const NeapVector even1 = d[4] - 4 * d[2], odd1 = d[3] - 4 * d[1], even2 = d[4] - d[2], odd2 = d[3] - d[1];
  v[0] = 4 * (d[0] - d[2]) + even2;
  v[1] = even1 + odd1;
  v[2] = even1 - odd1;
  v[3] = even2 + 2 * odd2;
  v[4] = even2 - 2 * odd2;
  v[5] = (d[5] - d[3]) - 4 * odd2;
}

NEAP_INLINE void plain_input_adjoint(NeapVector *restrict d, const NeapVector *restrict v) {
  const NeapVector even1 = v[1] + v[2], odd1 = v[1] - v[2], even2 = v[3] + v[4] + v[0];
  const NeapVector odd2 = (v[3] - v[4]) - 2 * v[5];
  d[0] = 4 * v[0];
  d[1] = -2 * (odd2 + 2 * odd1);
  d[2] = -4 * (even1 + v[0]) - even2;
  d[3] = (odd1 - v[5]) + 2 * odd2;
  d[4] = even1 + even2;
  d[5] = v[5];
}

NEAP_INLINE void plain_output(NeapVector *restrict y, const NeapVector *restrict m) {
  const NeapVector even1 = m[1] + m[2], odd1 = m[1] - m[2], even2 = m[3] + m[4], odd2 = m[3] - m[4];
  y[0] = m[0] + even1 + even2;
  y[1] = odd1 + 2 * odd2;
  y[2] = even1 + 4 * even2;
  y[3] = odd1 + 8 * odd2 + m[5];
}

NEAP_INLINE void plain_output_adjoint(NeapVector *restrict m, const NeapVector *restrict y) {
  const NeapVector even1 = y[0] + y[2], odd1 = y[1] + y[3], even2 = y[0] + 4 * y[2], odd2 = y[1] + 4 * y[3];
  m[0] = y[0];
  m[1] = even1 + odd1;
  m[2] = even1 - odd1;
  m[3] = even2 + 2 * odd2;
  m[4] = even2 - 2 * odd2;
  m[5] = y[3];
}

static const Lines PLAIN = {PLAIN_SIZES,         1, plain_input, plain_input_adjoint, plain_output,
                            plain_output_adjoint};

// Four outputs of the upsampled line d0 d1 d1 d2 d2 d3. Its repeats save one of the six products.
#define UPSAMPLING_SIZES 4, 5, 4, 2
#define UPSAMPLING_TAPS                                                                                      \
  {                                                                                                          \
    {1, 0, 0}, {.5F, .5F, .5F}, {-.5F, -.5F, .5F}, {-.5F, .5F, .5F}, {                                       \
      0, 0, 1                                                                                                \
    }                                                                                                        \
  }

NEAP_INLINE void upsampling_input(NeapVector *restrict v, const NeapVector *restrict d) {
  v[0] = d[0] - d[2];
  v[1] = d[1] + d[2];
  v[2] = v[3] = d[2] - d[1];
  v[4] = d[3] - d[1];
}

NEAP_INLINE void upsampling_input_adjoint(NeapVector *restrict d, const NeapVector *restrict v) {
  const NeapVector difference = v[2] + v[3];
  d[0] = v[0];
  d[1] = v[1] - difference - v[4];
  d[2] = v[1] + difference - v[0];
  d[3] = v[4];
}

NEAP_INLINE void upsampling_output(NeapVector *restrict y, const NeapVector *restrict m) {
  y[0] = m[1] - m[3] + m[0];
  y[1] = m[1] + m[2];
  y[2] = m[1] + m[3];
  y[3] = m[1] - m[2] + m[4];
}

NEAP_INLINE void upsampling_output_adjoint(NeapVector *restrict m, const NeapVector *restrict y) {
  m[0] = y[0];
  m[1] = (y[0] + y[1]) + (y[2] + y[3]);
  m[2] = y[1] - y[3];
  m[3] = y[2] - y[0];
  m[4] = y[3];
}

static const Lines UPSAMPLING = {UPSAMPLING_SIZES,  1,
                                 upsampling_input,  upsampling_input_adjoint,
                                 upsampling_output, upsampling_output_adjoint};

// Two outputs at stride 2: F(2, 2) for the outer taps, which meet the even inputs, beside the middle tap.
#define STRIDING_SIZES 5, 5, 2, 4
#define STRIDING_TAPS                                                                                        \
  {                                                                                                          \
    {1, 0, 0}, {0, 1, 0}, {1, 0, 1}, {0, 1, 0}, {                                                            \
      0, 0, 1                                                                                                \
    }                                                                                                        \
  }

NEAP_INLINE void striding_input(NeapVector *restrict v, const NeapVector *restrict d) {
  v[0] = d[0] - d[2];
  v[1] = d[1];
  v[2] = d[2];
  v[3] = d[3];
  v[4] = d[4] - d[2];
}

NEAP_INLINE void striding_input_adjoint(NeapVector *restrict d, const NeapVector *restrict v) {
  d[0] = v[0];
  d[1] = v[1];
  d[2] = v[2] - v[0] - v[4];
  d[3] = v[3];
  d[4] = v[4];
}

NEAP_INLINE void striding_output(NeapVector *restrict y, const NeapVector *restrict m) {
  y[0] = m[0] + m[1] + m[2];
  y[1] = m[4] + m[3] + m[2];
}

NEAP_INLINE void striding_output_adjoint(NeapVector *restrict m, const NeapVector *restrict y) {
  m[0] = m[1] = y[0];
  m[2] = y[0] + y[1];
  m[3] = m[4] = y[1];
}

static const Lines STRIDING = {
    STRIDING_SIZES, 2, striding_input, striding_input_adjoint, striding_output, striding_output_adjoint};
