// What a flow tells of its liquid.
//
// The level set keeps the depth of the cells beside the surface, and finds the others from |∇φ| = 1 by upwind
// differences, one layer in each pass.

#include <math.h>

#include "grid/frame.h"
#include "liquid/spans.h"
#include "particles/rows.h"

// Less that of the span's particles in the core.
static double sum_volume(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  (void)context;
  const float *room = neap_component(&flow->grid, &flow->tank->room, 0);
  double sum = 0;
  for (int64_t at = span->at; at < span->at + span->count; at++)
    sum += flow->inner[at] ? room[at] : neap_minf(flow->amount[at], room[at]);
  NeapInterval core = flow->core[span->index[1] + (int64_t)span->index[2] * flow->grid.cells[1]];
  const int32_t *starts =
      flow->list.starts + neap_cell_number(&flow->list.bins, 0, span->index[1], span->index[2]);
  return core.begin < core.end ? sum - flow->share * (starts[core.end] - starts[core.begin]) : sum;
}

double neap_flow_volume(const NeapFlow *flow) {
  return (flow->share * (double)flow->list.count + neap_sum_spans(flow, 1, sum_volume, NULL)) *
         pow(flow->grid.dx, flow->grid.dim);
}

// Both arrays hold how much nearer than NEAP_FLOW_REACH the surface is, so that zero is far.
typedef struct {
  float *to;
  const float *from;
} Spreading;

static float nearness(const NeapFlow *flow, const float *from, int64_t at) {
  float nearest[3] = {0}, depth = flow->depth[at];
  bool is_beside = false;
  for (int axis = 0; axis < flow->grid.dim; axis++) {
    int64_t step = flow->grid.stride[axis];
    is_beside |= (flow->depth[at - step] > 1) != (depth > 1) || (flow->depth[at + step] > 1) != (depth > 1);
    nearest[axis] = from ? neap_maxf(from[at - step], from[at + step]) : 0;
  }
  if (is_beside) return NEAP_FLOW_REACH - fabsf(depth - 1);
  float a = neap_maxf(nearest[0], neap_maxf(nearest[1], nearest[2]));
  if (a <= 1) return 0;
  float c = neap_minf(nearest[0], neap_minf(nearest[1], nearest[2])),
        b = nearest[0] + nearest[1] + nearest[2] - a - c;
  float found = a - 1;
  if (found < b) found = (a + b - sqrtf(2 - (a - b) * (a - b))) / 2;
  if (found < c)
    found =
        (a + b + c - sqrtf(neap_maxf(3 - (a - b) * (a - b) - (a - c) * (a - c) - (b - c) * (b - c), 0))) / 3;
  return neap_minf(found, NEAP_FLOW_REACH - 1e-3F);
}

static double spread(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  const Spreading *spreading = context;
  for (int64_t at = span->at; at < span->at + span->count; at++)
    spreading->to[at] = nearness(flow, spreading->from, at);
  return 0;
}

static int64_t in_frame(const NeapFlow *flow, const NeapSpan *span) {
  return neap_cell_number(&flow->list.bins, span->index[0], span->index[1], span->index[2]);
}

bool neap_flow_level_set(NeapTensor *out, const NeapFlow *flow) {
  enum { PASSES = 6 };
  NEAP_REQUIRE(!flow->pressure, "level_set: the flow must not be projected yet");
  float dx = (float)flow->grid.dx;
  if (!neap_full(out, neap_frame_shape(&flow->grid, NEAP_CELL_SCALAR), NEAP_FLOW_REACH * dx)) return false;
  for (int pass = 0; pass < PASSES; pass++)
    neap_sum_spans(flow, 8, spread,
                   &(Spreading){flow->potential[pass % 2], pass ? flow->potential[1 - pass % 2] : NULL});
  for (const NeapSpan *span = flow->spans; span < flow->spans + flow->span_count; span++) {
    float *distances = out->floats + in_frame(flow, span);
    for (int x = 0; x < span->count; x++)
      distances[x] = (flow->depth[span->at + x] > 1 ? -dx : dx) *
                     (NEAP_FLOW_REACH - flow->potential[1 - PASSES % 2][span->at + x]);
    for (int i = 0; i < 2; i++) memset(flow->potential[i] + span->at, 0, (size_t)span->count * sizeof(float));
  }
  return true;
}

bool neap_flow_velocity(NeapTensor *out, const NeapFlow *flow) {
  int dim = flow->grid.dim;
  if (!neap_zeros(out, neap_frame_shape(&flow->grid, NEAP_FACE_VECTOR))) return false;
  for (const NeapSpan *span = flow->spans; span < flow->spans + flow->span_count; span++)
    for (int x = 0; x < span->count; x++)
      for (int axis = 0; axis < dim; axis++)
        if (flow->coupling[axis][span->at + x] > 0)
          out->floats[(in_frame(flow, span) + x) * dim + axis] = flow->velocity[axis][span->at + x];
  return true;
}

static bool is_flying(const NeapFlow *flow, const float *position) {
  const NeapGrid *grid = &flow->grid;
  float place[3];
  int cell[3];
  neap_locate(place, cell, grid, position);
  for (int axis = 0; axis < neap_axes(grid); axis++)
    if (!(place[axis] > 0 && place[axis] < (float)grid->cells[axis])) return false;
  if (neap_is_reached(flow, cell) &&
      (flow->inner[neap_index_of(grid, cell)] || neap_sample(grid, flow->hold, -1, place) >= NEAP_HELD_FROM))
    return false;
  return neap_solid_distance(flow->tank, place) > -0.25F;
}

bool neap_flow_flying(NeapTensor *out, const NeapFlow *flow, const NeapTensor *position) {
  if (!neap_require_column("flying", "position", position, -1, flow->grid.dim) ||
      !neap_empty_as(out, NEAP_INT64, NEAP_SHAPE(position->shape.size[0])))
    return false;
  int64_t count = 0;
  for (int64_t i = 0; i < position->shape.size[0]; i++)
    if (is_flying(flow, position->floats + i * flow->grid.dim)) out->integers[count++] = i + 1;
  neap_keep_rows(out, count);
  return true;
}
