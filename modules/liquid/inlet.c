// Inflows that back onto a wall or a solid. The covered faces there let their liquid in, as if they moved
// with it.

#include "liquid/spans.h"

// The rate at which a velocity would enter a cell through the covered shares of its faces.
static float entering(const NeapFlow *flow, int64_t at, const double velocity[3]) {
  float rate = 0;
  for (int axis = 0; axis < neap_axes(&flow->grid); axis++) {
    const float *open = neap_component(&flow->grid, &flow->tank->open, axis) + at;
    rate += (float)velocity[axis] * (open[flow->grid.stride[axis]] - open[0]);
  }
  return rate;
}

static bool admit_cell(NeapFlow *flow, int64_t at, const double velocity[3]) {
  const NeapGrid *grid = &flow->grid;
  if (!flow->feed.storage && !neap_zeros(&flow->feed, flow->tank->open.shape)) return false;
  for (int side = 0; side < 2 * neap_axes(grid); side++) {
    int axis = side / 2;
    int64_t face = at + side % 2 * grid->stride[axis];
    float covered = 1 - neap_component(grid, &flow->tank->open, axis)[face];
    neap_component(grid, &flow->feed, axis)[face] = covered * (float)velocity[axis];
  }
  return true;
}

bool neap_flow_admit(NeapFlow *flow, const NeapGeometry *shape, const double velocity[3]) {
  double low[3], high[3], dx = flow->grid.dx;
  NEAP_REQUIRE(neap_geometry_dim(shape) == flow->grid.dim, "neap.liquid: an inflow needs %d axes",
               flow->grid.dim);
  neap_geometry_bounds(shape, low, high);
  for (const NeapSpan *span = flow->spans; span < flow->spans + flow->span_count; span++) {
    double centre[3] = {0, (span->index[1] + 0.5) * dx,
                        flow->grid.dim == 3 ? (span->index[2] + 0.5) * dx : 0};
    if (centre[1] < low[1] || centre[1] > high[1] || centre[2] < low[2] || centre[2] > high[2]) continue;
    for (int x = 0; x < span->count; x++) {
      if (!(entering(flow, span->at + x, velocity) > 0)) continue;
      float distance;
      centre[0] = (span->index[0] + x + 0.5) * dx;
      neap_geometry_distances(&distance, shape, centre, dx, 1, dx);
      if (distance < 0 && !admit_cell(flow, span->at + x, velocity)) return false;
    }
  }
  return true;
}

static double show_feed(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  float share = 1 - *(const float *)context;
  for (int axis = 0; axis < neap_axes(&flow->grid); axis++) {
    const float *open = neap_component(&flow->grid, &flow->tank->open, axis);
    const float *feed = neap_component(&flow->grid, &flow->feed, axis);
    // A span stops short of the faces on the box's high sides.
    for (int x = 0; x < span->count; x++) {
      bool is_last = span->index[axis] + (axis == 0 ? x : 0) == flow->grid.cells[axis] - 1;
      for (int end = 0; end <= is_last; end++) {
        int64_t face = span->at + x + end * flow->grid.stride[axis];
        if (open[face] > 0 || feed[face] == 0) continue;
        flow->pairs[axis][2 * face] = feed[face], flow->pairs[axis][2 * face + 1] = share * feed[face];
      }
    }
  }
  return 0;
}

void neap_flow_show_feed(const NeapFlow *flow, float flip) {
  if (flow->feed.storage) neap_sum_spans(flow, 2, show_feed, &flip);
}
