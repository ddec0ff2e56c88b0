// The surface, and the forces that act before the pressure.
//
// A flat surface that lies d cells above a centre gives it an amount of 1 - (1 - d)²/2, and the depth inverts
// that. So the surface encloses the particles' volume, and moves as far as they do.
//
// Surface tension makes the pressure σκ on the surface. Its gradient acts here, with κ zero away from the
// surface, and that leaves the projection a pressure that is zero there: the two add up to the ghost-fluid
// method (Enright et al. 2003).

#include <math.h>

#include "liquid/spans.h"

// A cell with less room sees too few particles, and takes its neighbours' depth.
static const float LEAST_ROOM = 0.3F;

// The blur moves a surface inwards by its curvature times this, which is half the blur's variance.
static const float SHRINKAGE = 7.0F / 12;

// A centre that is less than this many cells under the surface counts as on it, which bounds the coupling.
// Bounding that directly would misplace the surface for one face of a cell, and stir a liquid at rest.
static const float LEAST_DEPTH = 2e-3F;

// The amount that a cell beside a solid would have without it, if the liquid lay level. Under a ceiling that
// is ill-posed, so it stays near the plain ratio.
static float amount_without_solids(const NeapTank *tank, const int cell[3], float amount, float room) {
  float ratio = amount / room, rooms[2 * NEAP_MAX_PER_AXIS], level = 0;
  if (!tank->up_sign || ratio == 0 || ratio > 1 - 1e-4F) return ratio;
  neap_room_by_layer(rooms, tank, cell);
  for (int i = 0, layers = 2 * tank->per_axis; i < layers && amount > 1e-5F; i++) {
    int layer = tank->up_sign > 0 ? i : layers - 1 - i;
    level += neap_layer_weight(tank->per_axis, layer) * (amount < rooms[layer] ? amount / rooms[layer] : 1);
    amount -= rooms[layer];
  }
  return neap_minf(neap_maxf(level, ratio - 0.2F), ratio + 0.2F);
}

static inline float depth_of(float amount) {
  float nearer = sqrtf(2 * neap_maxf(neap_minf(amount, 1 - amount), 0));
  return amount < 0.5F ? nearer : 2 - nearer;
}

static double find_depth(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  (void)context;
  const float *restrict amount = flow->amount + span->at;
  const float *room = neap_component(&flow->grid, &flow->tank->room, 0) + span->at;
  float *restrict depth = flow->depth + span->at;
  for (int x = 0; x < span->count; x++) depth[x] = depth_of(amount[x]);
  for (int x = 0; flow->tank->now && x < span->count; x++) {
    int cell[3] = {span->index[0] + x, span->index[1], span->index[2]};
    flow->marks[0][span->at + x] = room[x] >= LEAST_ROOM;
    if (room[x] >= LEAST_ROOM && room[x] < 1)
      depth[x] = depth_of(amount_without_solids(flow->tank, cell, amount[x], room[x]));
  }
  return 0;
}

static double snap_depth(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  (void)context;
  float *depth = flow->depth + span->at;
  for (int x = 0; x < span->count; x++)
    depth[x] = ((depth[x] > 1) & (depth[x] < 1 + LEAST_DEPTH)) ? 1 : depth[x];
  return 0;
}

static void find_inner(const NeapFlow *flow, const NeapSpan *span) {
  uint8_t *restrict inner = flow->inner + span->at;
  int count = span->count;
  memset(inner, 1, (size_t)count);
  for (int z = 2 - flow->grid.dim; z <= flow->grid.dim - 2; z++) {
    int64_t y = flow->grid.stride[1];
    const float *restrict depth = flow->depth + span->at + z * flow->grid.stride[2];
    for (int64_t x = 0; x < count; x++) {
      float least = 2;
      for (int i = -1; i <= 1; i++)
        least = neap_minf(least, neap_minf(depth[x + i], neap_minf(depth[x + i - y], depth[x + i + y])));
      inner[x] &= least > 1;
    }
  }
}

// Returns the largest speed on the liquid's faces.
static double couple(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  (void)context;
  const NeapGrid *grid = &flow->grid;
  const float *restrict depth = flow->depth + span->at;
  float *restrict hold = flow->hold + span->at;
  int64_t y = grid->stride[1], z = grid->stride[grid->dim - 1], count = span->count;
  for (int64_t x = 0; x < count; x++) {
    float along = neap_maxf(depth[x], neap_maxf(depth[x - 1], depth[x + 1]));
    float across = neap_maxf(neap_maxf(depth[x - y], depth[x + y]), neap_maxf(depth[x - z], depth[x + z]));
    hold[x] = neap_maxf(along, across) > 1 ? depth[x] : 0;
  }
  find_inner(flow, span);
  NeapLargest fastest = {0};
  for (int axis = 0; axis < grid->dim; axis++) {
    const float *restrict open = neap_component(grid, &flow->tank->open, axis) + span->at;
    const float *restrict before = depth - grid->stride[axis], *restrict velocity =
                                                                   flow->velocity[axis] + span->at;
    float *restrict coupling = flow->coupling[axis] + span->at;
    for (int64_t x = 0; x < count; x++) {
      float deep = neap_maxf(depth[x], before[x]), shallow = neap_minf(depth[x], before[x]);
      float theta = shallow > 1 ? 1 : (deep - 1) / (deep - shallow);
      coupling[x] = ((deep > 1) & (open[x] > 0)) ? 1 / theta : 0;
      fastest = neap_widen(fastest, velocity[x] * (coupling[x] > 0 ? 1.0F : 0.0F));
    }
  }
  return fastest.magnitude;
}

void neap_flow_find_surface(NeapFlow *flow) {
  const NeapTank *tank = flow->tank;
  neap_sum_spans(flow, 1, find_depth, NULL);
  if (tank->now) {
    float sideways[3] = {1, 1, 1};
    sideways[tank->up] = tank->up_sign ? 1e-4F : 1;
    neap_flow_extend(flow, flow->depth, -1, sideways, NEAP_FLOW_REACH);
  }
  neap_sum_spans(flow, 0.3, snap_depth, NULL);
  neap_flow_mirror(flow, flow->depth);
  flow->speed = neap_max_spans(flow, 8, couple, NULL);
}

static double find_share(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  float *restrict share = *(float *const *)context + span->at;
  const float *restrict depth = flow->depth + span->at;
  for (int x = 0; x < span->count; x++)
    share[x] = depth[x] < 1 ? depth[x] * depth[x] / 2 : 1 - (2 - depth[x]) * (2 - depth[x]) / 2;
  return 0;
}

typedef struct {
  float *to;
  const float *from;
  int64_t stride;
} Blur;

static double blur(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  (void)flow;
  const Blur *pass = context;
  float *restrict to = pass->to + span->at;
  const float *restrict from = pass->from + span->at;
  for (int64_t x = 0, stride = pass->stride, count = span->count; x < count; x++)
    to[x] = 0.5F * from[x] + 0.25F * (from[x - stride] + from[x + stride]);
  return 0;
}

void neap_flow_smooth(const NeapFlow *flow) {
  float *arrays[2] = {flow->smooth, flow->potential[1]};
  neap_sum_spans(flow, 0.5, find_share, (const void *)arrays);
  for (int pass = 0; pass < 2 * flow->grid.dim; pass++) {
    neap_flow_mirror(flow, arrays[pass % 2]);
    neap_sum_spans(flow, 0.5, blur,
                   &(Blur){arrays[1 - pass % 2], arrays[pass % 2], flow->grid.stride[pass / 2]});
  }
  neap_flow_mirror(flow, flow->smooth);
}

// The value and two derivatives of a cubic B-spline at its middle sample. Plain differences would blur the
// slope more than the bend, and overrate the curvature by a tenth.
typedef struct {
  float order[3];
} Spline;

static inline Spline spline(float before, float middle, float after) {
  return (Spline){
      {(before + 4 * middle + after) * (1.0F / 6), (after - before) / 2, before - 2 * middle + after}};
}

// κ = -∇·(∇s / |∇s|) = (∇s·H∇s - |∇s|² tr H) / |∇s|³
//
// A ripple that the blur erases lifts the surface to where κ is less, by up to κ² a cell, and would grow. So
// twice that is added for the height above the blurred surface, which pushes it back.
float neap_curvature_at(const NeapFlow *flow, int64_t at) {
  const float *s = flow->smooth + at;
  int64_t up = flow->grid.stride[1], ahead = flow->grid.dim == 3 ? flow->grid.stride[2] : 0;
  Spline planes[3][3];
  for (int z = 0; z < 3; z++) {
    Spline lines[3];
    for (int y = 0; y < 3; y++) {
      const float *middle = s + (y - 1) * up + (z - 1) * ahead;
      lines[y] = spline(middle[-1], middle[0], middle[1]);
    }
    for (int x = 0; x < 3; x++)
      planes[z][x] = spline(lines[0].order[x], lines[1].order[x], lines[2].order[x]);
  }
  Spline d[3][3]; // by the order of the derivative along x, y and then z
  for (int x = 0; x < 3; x++)
    for (int y = 0; x + y < 3; y++)
      d[x][y] = spline(planes[0][x].order[y], planes[1][x].order[y], planes[2][x].order[y]);
  float x = d[1][0].order[0], y = d[0][1].order[0], z = d[0][0].order[1];
  float xx = d[2][0].order[0], yy = d[0][2].order[0], zz = d[0][0].order[2];
  float squared = x * x + y * y + z * z + 1e-8F, trace = xx + yy + zz;
  float along = x * x * xx + y * y * yy + z * z * zz +
                2 * (x * y * d[1][1].order[0] + x * z * d[1][0].order[1] + y * z * d[0][1].order[1]);
  float sharpest = (float)flow->grid.dim - 1; // that of a drop with a radius of one cell
  float length = sqrtf(squared), above = neap_minf(neap_maxf((0.5F - s[0]) / length, -1.5F), 1.5F);
  float curvature = neap_minf(neap_maxf((along - squared * trace) / (squared * length), -sharpest), sharpest);
  return curvature + neap_minf(2 * curvature * curvature, 0.5F) * (above - SHRINKAGE * curvature);
}

static double find_curvature(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  (void)context;
  for (int64_t at = span->at; at < span->at + span->count; at++) {
    bool is_beside = false;
    for (int axis = 0; !flow->inner[at] && flow->smooth[at] > 0 && axis < flow->grid.dim; axis++)
      for (int end = -1; end <= 1; end += 2)
        is_beside |= (flow->depth[at + end * flow->grid.stride[axis]] > 1) != (flow->depth[at] > 1);
    flow->potential[0][at] = is_beside ? neap_curvature_at(flow, at) : 0;
  }
  return 0;
}

typedef struct {
  float kick[3], pull; // m/s: from gravity, and per difference of curvature
} Forces;

static double add_forces(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  const Forces forces = *(const Forces *)context;
  const float *restrict curvature = flow->potential[0] + span->at;
  for (int axis = 0; axis < flow->grid.dim; axis++) {
    const float *restrict open = neap_component(&flow->grid, &flow->tank->open, axis) + span->at;
    const float *restrict before = curvature - flow->grid.stride[axis];
    float *restrict velocity = flow->velocity[axis] + span->at;
    for (int x = 0; x < span->count; x++) {
      float change = forces.kick[axis] - forces.pull * (curvature[x] - before[x]);
      velocity[x] += open[x] > 0 ? change : 0;
    }
  }
  return 0;
}

void neap_flow_accelerate(NeapFlow *flow, const double gravity[3], double tension, double dt) {
  Forces forces = {.pull = (float)(tension * dt / (flow->grid.dx * flow->grid.dx))};
  for (int axis = 0; axis < flow->grid.dim; axis++) forces.kick[axis] = (float)(gravity[axis] * dt);
  if (tension > 0) {
    neap_flow_smooth(flow);
    neap_sum_spans(flow, 5, find_curvature, NULL);
  }
  neap_sum_spans(flow, 1.5, add_forces, &forces);
}
