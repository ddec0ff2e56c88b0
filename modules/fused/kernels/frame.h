// The way into the body's frame and out of it, and their adjoints. `width` is a constant wherever these are
// inlined, so that one source gives the scalar code of a single trajectory and the vector code of a block.
#pragma once

#include "core/trigonometry.h"
#include "fused/kernels/rollout.h"

#define EACH_LANE _Pragma("omp simd") for (int lane = 0; lane < width; lane++)
#define AT(array, slot) (array)[(slot)*width + lane]

NEAP_INLINE void subtract_means(const NeapFusedPlan *plan, float *local, const int width) {
  for (int axis = 0; axis < plan->axes; axis++) {
    const int64_t *points = plan->centred + axis * plan->points;
    float sums[NEAP_FUSED_BLOCK], share = 1.0F / (float)plan->points;
    EACH_LANE sums[lane] = 0;
    for (int i = 0; i < plan->points; i++) EACH_LANE sums[lane] += AT(local, points[i]);
    for (int i = 0; i < plan->points; i++) EACH_LANE AT(local, points[i]) -= sums[lane] * share;
  }
}

// A direction of no length counts as heading 0.
NEAP_INLINE void find_heading(const NeapFusedPlan *plan, const float *state, float *frame, const int width) {
  const int64_t *at = plan->heading;
  if (plan->heading_count == 1) {
    EACH_LANE neap_sine_and_cosine(AT(state, at[0]), &AT(frame, NEAP_SINE), &AT(frame, NEAP_COSINE));
  }
  if (plan->heading_count == 2) {
    EACH_LANE {
      float a = AT(state, at[0]) + 1e-15F, b = AT(state, at[1]), square = a * a + b * b;
      float per_square = 1 / square, inverse = sqrtf(square) * per_square;
      AT(frame, NEAP_COSINE) = (a * a - b * b) * per_square, AT(frame, NEAP_SINE) = 2 * a * b * per_square;
      AT(frame, NEAP_HALF_COSINE) = a * inverse, AT(frame, NEAP_HALF_SINE) = b * inverse;
      AT(frame, NEAP_INVERSE_LENGTH) = inverse;
    }
  }
  if (plan->heading_count == 4) {
    EACH_LANE {
      float a = AT(state, at[2]) - AT(state, at[0]) + 1e-15F, b = AT(state, at[3]) - AT(state, at[1]);
      float inverse = 1 / sqrtf(a * a + b * b);
      AT(frame, NEAP_COSINE) = a * inverse, AT(frame, NEAP_SINE) = b * inverse;
      AT(frame, NEAP_INVERSE_LENGTH) = inverse;
    }
  }
}

// Turns the pairs below `end` by the heading, or with `sense` -1 against it.
NEAP_INLINE void turn_pairs(const NeapFusedPlan *plan, float *values, const float *frame, int end,
                            const float sense, const int width) {
  for (const int64_t *pair = plan->pairs; pair < plan->pairs + 3 * plan->pair_count; pair += 3) {
    const int64_t first = pair[0], second = pair[1], half = pair[2] * NEAP_HALF_COSINE;
    if (first >= end) continue;
    EACH_LANE {
      float a = AT(values, first), b = AT(values, second);
      float cosine = AT(frame, half + NEAP_COSINE), sine = sense * AT(frame, half + NEAP_SINE);
      AT(values, first) = a * cosine - b * sine, AT(values, second) = a * sine + b * cosine;
    }
  }
}

// The record has the state and the inputs at its start.
NEAP_INLINE void enter_frame(const NeapFusedPlan *plan, float *record, const float *state, const int width) {
  const int joined = plan->states + plan->inputs;
  float *frame = record + plan->frame * width;
  find_heading(plan, state, frame, width);
  for (int i = 0; i < plan->angle_count; i++) {
    const int64_t angle = plan->angles[i], slot = joined + 2 * i;
    EACH_LANE neap_sine_and_cosine(AT(state, angle), &AT(record, slot), &AT(record, slot + 1));
  }
  subtract_means(plan, record, width);
  turn_pairs(plan, record, frame, joined, -1, width);
}

// Adds what a turn of the pairs below `end`, to the values that they have now, gives the heading's gradient.
NEAP_INLINE void add_torques(const NeapFusedPlan *plan, float *torques, const float *values,
                             const float *gradients, int end, const float sense, const int width) {
  for (const int64_t *pair = plan->pairs; pair < plan->pairs + 3 * plan->pair_count; pair += 3) {
    const int64_t first = pair[0], second = pair[1];
    const float rate = pair[2] ? sense / 2 : sense;
    if (first >= end) continue;
    EACH_LANE torques[lane] +=
        rate * (AT(values, first) * AT(gradients, second) - AT(values, second) * AT(gradients, first));
  }
}

// Takes `bar` from the gradient of l to that of the state and the inputs.
NEAP_INLINE void enter_frame_adjoint(const NeapFusedPlan *plan, float *bar, float *torques,
                                     const float *record, const int width) {
  const int joined = plan->states + plan->inputs;
  const float *frame = record + plan->frame * width;
  const int64_t *at = plan->heading;
  add_torques(plan, torques, record, bar, joined, -1, width);
  turn_pairs(plan, bar, frame, joined, 1, width);
  subtract_means(plan, bar, width);
  for (int i = 0; i < plan->angle_count; i++) {
    const int64_t angle = plan->angles[i], slot = joined + 2 * i;
    EACH_LANE AT(bar, angle) += AT(bar, slot) * AT(record, slot + 1) - AT(bar, slot + 1) * AT(record, slot);
  }
  if (plan->heading_count == 1) {
    EACH_LANE AT(bar, at[0]) += torques[lane];
  }
  if (plan->heading_count == 2) {
    EACH_LANE {
      float force = 2 * torques[lane] * AT(frame, NEAP_INVERSE_LENGTH);
      AT(bar, at[0]) -= force * AT(frame, NEAP_HALF_SINE);
      AT(bar, at[1]) += force * AT(frame, NEAP_HALF_COSINE);
    }
  }
  if (plan->heading_count == 4) {
    EACH_LANE {
      float force = torques[lane] * AT(frame, NEAP_INVERSE_LENGTH);
      float a = -force * AT(frame, NEAP_SINE), b = force * AT(frame, NEAP_COSINE);
      AT(bar, at[0]) -= a, AT(bar, at[1]) -= b, AT(bar, at[2]) += a, AT(bar, at[3]) += b;
    }
  }
}
