#include "render/measures.h"

#include <math.h>

#include "core/simd.h"
#include "core/threads.h"
#include "render/picture.h"

typedef struct {
  float *out;
  const float *velocity;
  int dim;
  int64_t cells[3], stride[3]; // the strides count numbers
  float per_dx;
} Frame;

static bool read_frame(Frame *frame, const NeapTensor *velocity) {
  int dim = velocity->shape.rank - 1;
  NEAP_REQUIRE((dim == 2 || dim == 3) && velocity->shape.size[dim] == dim,
               "render: a velocity is [y, x, 2] or [z, y, x, 3], not %s",
               neap_shape_text(velocity->shape).text);
  *frame = (Frame){.velocity = velocity->floats, .dim = dim, .cells = {1, 1, 1}};
  for (int axis = 0; axis < dim; axis++) {
    frame->cells[axis] = velocity->shape.size[dim - 1 - axis];
    frame->stride[axis] = neap_shape_product(velocity->shape, dim - axis, dim + 1);
  }
  return neap_require_field("the velocity", velocity, velocity->shape);
}

static void centre_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Frame *frame = context;
  for (int64_t row = begin; row < end; row++)
    for (int64_t x = 0; x < frame->cells[0]; x++) {
      int64_t index[3] = {x, row % frame->cells[1], row / frame->cells[1]},
              first = (row * frame->cells[0] + x) * frame->dim;
      for (int axis = 0; axis < 3 && axis < frame->dim; axis++) {
        const float *u = frame->velocity + first + axis;
        int64_t step = frame->stride[axis];
        float change = index[axis] + 1 < frame->cells[axis] ? u[step] - *u
                       : index[axis] > 0                    ? *u - u[-step]
                                                            : 0;
        frame->out[first + axis] = *u + change / 2;
      }
    }
}

bool neap_centre_velocity(NeapTensor *out, const NeapTensor *on_faces) {
  Frame frame;
  if (!read_frame(&frame, on_faces) || !neap_empty(out, on_faces->shape)) return false;
  frame.out = out->floats;
  neap_parallel_for(frame.cells[1] * frame.cells[2], 4.0 * (double)frame.cells[0], centre_rows, &frame);
  return true;
}

// ∂u_component/∂x_axis, one-sided at the ends.
NEAP_INLINE float slope(const Frame *frame, const float *u, const int64_t index[3], int component, int axis) {
  int64_t ahead = index[axis] + 1 < frame->cells[axis], behind = index[axis] > 0, step = frame->stride[axis];
  return (u[component + ahead * step] - u[component - behind * step]) * (ahead && behind ? 0.5F : 1) *
         frame->per_dx;
}

static void curl_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Frame *frame = context;
  for (int64_t row = begin; row < end; row++) {
    int64_t index[3] = {0, row % frame->cells[1], row / frame->cells[1]};
    for (int64_t cell = row * frame->cells[0]; index[0] < frame->cells[0]; index[0]++, cell++) {
      const float *u = frame->velocity + cell * frame->dim;
      double z = slope(frame, u, index, 1, 0) - slope(frame, u, index, 0, 1);
      if (frame->dim == 3) {
        double x = slope(frame, u, index, 2, 1) - slope(frame, u, index, 1, 2);
        double y = slope(frame, u, index, 0, 2) - slope(frame, u, index, 2, 0);
        z = sqrt(x * x + y * y + z * z);
      }
      frame->out[cell] = (float)z;
    }
  }
}

bool neap_vorticity_of(NeapTensor *out, const NeapTensor *velocity, double dx) {
  Frame frame;
  NeapShape shape = velocity->shape;
  if (!read_frame(&frame, velocity)) return false;
  shape.size[--shape.rank] = 0;
  if (!neap_empty(out, shape)) return false;
  frame.out = out->floats, frame.per_dx = (float)(1 / dx);
  neap_parallel_for(frame.cells[1] * frame.cells[2], 6.0 * (double)frame.cells[0], curl_rows, &frame);
  return true;
}

bool neap_typical_magnitude(double *magnitude, const NeapTensor *values, double share) {
  enum { BINS = 5000, IGNORED = BINS / 50 };
  if (!neap_require_field("the field", values, values->shape)) return false;
  int64_t count = neap_count(values), counts[BINS + 1] = {0}, total = 0;
  float largest = 0;
  for (int64_t i = 0; i < count; i++) largest = neap_maxf(fabsf(values->floats[i]), largest);
  double per_bin = largest > 0 ? BINS / (double)largest : 0;
  for (int64_t i = 0; i < count; i++) counts[(int)(fabsf(values->floats[i]) * per_bin)]++;
  for (int bin = IGNORED; bin <= BINS; bin++) total += counts[bin];
  int bin = IGNORED;
  for (int64_t under = 0; bin < BINS && (double)under < share * (double)total; bin++) under += counts[bin];
  *magnitude = (double)largest * bin / BINS;
  return true;
}
