// The projection, with the pressure φ in units of velocity, over faces that are open by w (Batty et al.
// 2007):
//
//   -∇·(w ∇φ) = -∇·(w u + (1 - w) u_solid)        u ← u - ∇φ        φ = 0 on the surface
//
// A face that the surface crosses θ cells from the liquid's centre adds w / θ to that cell's diagonal, which
// is an anchor to the shared solver. That sees only the box around the liquid, with the air as fixed cells.
//
// The velocity cannot tell where particles have crowded together. So a second solve, with the same matrix,
// finds the shift that evens them out (Kugelstadt et al. 2019). It moves them, and leaves their velocity.

#include <math.h>

#include "core/memory.h"
#include "grid/poisson.h"
#include "liquid/spans.h"

// The correction is made again in every substep, so it may leave this much of its largest error.
static const double ROUGHLY = 0.3;

struct NeapPressure {
  NeapPoisson *poisson; // NULL if there is no liquid
  int low[3], count[3]; // the box
  NeapTensor values;
};
typedef struct NeapPressure NeapPressure;

void neap_pressure_free(NeapPressure *pressure) {
  if (!pressure) return;
  neap_poisson_free(pressure->poisson);
  neap_release(&pressure->values);
  neap_free(pressure);
}

static const float *open_of(const NeapFlow *flow, int axis) {
  return neap_component(&flow->grid, &flow->tank->open, axis);
}

// Returns whether there is any liquid.
static bool find_box(NeapPressure *pressure, const NeapFlow *flow) {
  int *low = pressure->low, high[3] = {-1, -1, -1};
  low[0] = low[1] = low[2] = INT32_MAX;
  for (const NeapSpan *span = flow->spans; span < flow->spans + flow->span_count; span++) {
    int first = 0, last = span->count - 1;
    while (first <= last && !(flow->depth[span->at + first] > 1)) first++;
    while (first < last && !(flow->depth[span->at + last] > 1)) last--;
    for (int axis = 0; first <= last && axis < 3; axis++) {
      low[axis] = (int)neap_min(low[axis], span->index[axis] + (axis ? 0 : first));
      high[axis] = (int)neap_max(high[axis], span->index[axis] + (axis ? 0 : last));
    }
  }
  for (int axis = 0; axis < 3; axis++) pressure->count[axis] = high[0] < 0 ? 0 : high[axis] - low[axis] + 1;
  return high[0] >= 0;
}

// Returns whether a cell of liquid differs from one with whole faces to liquid, or to the box's sides.
static bool cut_cell(NeapCut *cut, const NeapFlow *flow, const int cell[3], int64_t at) {
  bool differs = false, is_closed = true;
  for (int axis = 0; axis < flow->grid.dim; axis++)
    for (int end = 0; end < 2; end++) {
      int64_t stride = flow->grid.stride[axis], face = at + end * stride;
      float open = open_of(flow, axis)[face];
      bool is_wet = flow->depth[end ? face : at - stride] > 1;
      cut->open[axis][end] = is_wet ? open : 0;
      cut->anchor += is_wet ? 0 : open * flow->coupling[axis][face];
      differs |= cut->open[axis][end] < 1 && cell[axis] != end * (flow->grid.cells[axis] - 1);
      is_closed &= open == 0;
    }
  cut->fixed = is_closed;
  return differs;
}

static int64_t list_cuts(NeapCut *cuts, const NeapFlow *flow) {
  const NeapPressure *pressure = flow->pressure;
  const int *low = pressure->low;
  const float *distance = flow->tank->now ? neap_component(&flow->grid, &flow->tank->distance, 0) : NULL;
  NeapCut *next = cuts;
  int64_t index = 0;
  for (int z = low[2]; z < low[2] + pressure->count[2]; z++)
    for (int y = low[1]; y < low[1] + pressure->count[1]; y++) {
      NeapInterval reach = flow->reach[y + (int64_t)z * flow->grid.cells[1]];
      int64_t row = neap_index_of(&flow->grid, (int[]){0, y, z});
      for (int x = low[0]; x < low[0] + pressure->count[0]; x++, index++) {
        bool is_air = x < reach.begin || x >= reach.end || !(flow->depth[row + x] > 1);
        if (!is_air && flow->inner[row + x] && (!distance || distance[row + x] > 2)) continue;
        *next = (NeapCut){.index = index, .fixed = is_air};
        next += is_air || cut_cell(next, flow, (int[]){x, y, z}, row + x);
      }
    }
  return next - cuts;
}

static bool pose(NeapFlow *flow) {
  neap_pressure_free(flow->pressure);
  NeapPressure *pressure = flow->pressure = neap_allocate(sizeof *pressure);
  if (!pressure) return false;
  *pressure = (NeapPressure){0};
  if (!find_box(pressure, flow)) return true;
  const int *count = pressure->count;
  NeapCut *cuts = neap_allocate((size_t)count[0] * (size_t)count[1] * (size_t)count[2] * sizeof *cuts);
  if (!cuts) return false;
  NeapPoissonProblem problem = {.dim = flow->grid.dim, .count = {count[0], count[1], count[2]}, .cuts = cuts};
  problem.cut_count = list_cuts(cuts, flow);
  pressure->poisson = neap_poisson_new(&problem, NEAP_MULTIGRID_SOLVER);
  neap_free(cuts);
  return pressure->poisson &&
         neap_field_empty(&pressure->values, neap_poisson_grid(pressure->poisson), NEAP_CELL_SCALAR);
}

// The part of a span that is in the box, and the solver's values there.
static NeapSpan in_box(float **values, const NeapFlow *flow, NeapSpan span) {
  const NeapPressure *pressure = flow->pressure;
  const NeapGrid *box = neap_poisson_grid(pressure->poisson);
  int first = (int)neap_max(span.index[0], pressure->low[0]), within[3];
  span.count = (int)neap_min(span.index[0] + span.count, pressure->low[0] + pressure->count[0]) - first;
  span.at += first - span.index[0], span.index[0] = first;
  for (int axis = 0; axis < 3; axis++) {
    within[axis] = span.index[axis] - pressure->low[axis];
    if (span.count < 0 || within[axis] < 0 || within[axis] >= pressure->count[axis]) span.count = 0;
  }
  *values = neap_component(box, &pressure->values, 0) + (span.count ? neap_index_of(box, within) : 0);
  return span;
}

// Returns the largest speed on the liquid's faces.
static double find_inflow(const NeapFlow *flow, const NeapSpan *whole, const void *context) {
  (void)context;
  float *values;
  const NeapSpan span = in_box(&values, flow, *whole);
  float *restrict inflow = values;
  NeapLargest fastest = {0};
  for (int axis = 0; axis < flow->grid.dim; axis++) {
    int64_t next = flow->grid.stride[axis];
    const float *restrict open = open_of(flow, axis) + span.at, *restrict velocity =
                                                                    flow->velocity[axis] + span.at;
    const float *restrict depth = flow->depth + span.at;
    for (int64_t x = 0; x < span.count; x++) {
      inflow[x] += open[x] * velocity[x] - open[x + next] * velocity[x + next];
      fastest = neap_widen(fastest, velocity[x + next] * (depth[x] > 1 ? 1.0F : 0.0F));
    }
    for (int kind = 0; kind < 2; kind++) {
      const NeapTensor *covered = kind ? &flow->feed : &flow->tank->sweep;
      const float *flux = covered->storage ? neap_component(&flow->grid, covered, axis) + span.at : NULL;
      for (int64_t x = 0; flux && x < span.count; x++) inflow[x] += flux[x] - flux[x + next];
    }
  }
  return fastest.magnitude;
}

static double copy_solution(const NeapFlow *flow, const NeapSpan *whole, const void *context) {
  float *values, *to = *(float *const *)context;
  NeapSpan span = in_box(&values, flow, *whole);
  memset(to + whole->at, 0, (size_t)whole->count * sizeof *to);
  if (span.count) memcpy(to + span.at, values, (size_t)span.count * sizeof *to);
  return 0;
}

static double subtract_gradient(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  (void)context;
  const float *restrict pressure = flow->potential[0] + span->at;
  for (int axis = 0; axis < flow->grid.dim; axis++) {
    const float *restrict before = pressure - flow->grid.stride[axis];
    const float *restrict coupling = flow->coupling[axis] + span->at;
    float *restrict velocity = flow->velocity[axis] + span->at;
    for (int x = 0; x < span->count; x++) velocity[x] -= coupling[x] * (pressure[x] - before[x]);
  }
  return 0;
}

// Sets the solver's values by a pass, and returns the largest of them. The pass's own figure goes to
// `figure`.
static double fill_values(const NeapFlow *flow, NeapSpanPass *pass, const void *context, double *figure) {
  NeapPressure *pressure = flow->pressure;
  memset(pressure->values.floats, 0, neap_bytes(&pressure->values));
  *figure = neap_max_spans(flow, 2, pass, context);
  return neap_poisson_balance(pressure->poisson, &pressure->values);
}

static bool solve(const NeapFlow *flow, float *to, double target, int *iterations) {
  if (!neap_poisson_solve(flow->pressure->poisson, &flow->pressure->values, target, iterations)) return false;
  neap_sum_spans(flow, 0.5, copy_solution, (const void *)&to);
  return true;
}

// Rounding can leave more than the solver believes, so the divergence is measured on the result.
static bool remove_divergence(const NeapFlow *flow, double tolerance, int *iterations, double *residual) {
  double speed, ignored, left = fill_values(flow, find_inflow, NULL, &speed);
  speed = fmax(fmax(speed, flow->tank->fastest), fmax(left / 6, 1e-20));
  NEAP_REQUIRE(isfinite(left) && speed < 1e15, "world:step: the liquid has blown up");
  double before = INFINITY;
  while (left > tolerance * speed) {
    NEAP_REQUIRE(left < before / 2,
                 "world:step: after %d iterations the divergence stays at %.2g, above the tolerance of %g",
                 *iterations, left / speed, tolerance);
    if (!solve(flow, flow->potential[0], 0.9 * tolerance * speed, iterations)) return false;
    neap_sum_spans(flow, 1.5, subtract_gradient, NULL);
    before = left, left = fill_values(flow, find_inflow, NULL, &ignored);
  }
  *residual = left / speed;
  return true;
}

static double mark_faces(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  const float *restrict coupling = flow->coupling[*(const int *)context] + span->at;
  uint8_t *restrict known = flow->marks[0] + span->at;
  for (int x = 0, count = span->count; x < count; x++) known[x] = coupling[x] > 0;
  return 0;
}

// What a face inside a solid must gain for the flow there to be along its surface. Only the liquid is held to
// it: what is in the air may leave.
static float slip(const NeapFlow *flow, const NeapWallFace *face) {
  const NeapGrid *grid = &flow->grid;
  if (!neap_is_reached(flow, face->index)) return 0;
  int64_t at = neap_index_of(grid, face->index), back = grid->stride[face->axis];
  float approach = face->speed;
  for (int axis = 0; axis < grid->dim; axis++) {
    const float *u = flow->velocity[axis] + at, *next = u + grid->stride[axis];
    approach -=
        face->normal[axis] * (axis == face->axis ? *u : (u[0] + u[-back] + next[0] + next[-back]) / 4);
  }
  bool is_wet = flow->depth[at] > 1 || flow->depth[at - back] > 1;
  return is_wet || approach > 0 ? approach * face->normal[face->axis] : 0;
}

typedef struct {
  const NeapFlow *flow;
  float *changes;
} Slipping;

static void find_slips(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Slipping *slipping = context;
  for (int64_t i = begin; i < end; i++)
    slipping->changes[i] = slip(slipping->flow, &slipping->flow->tank->walls[i]);
}

static bool extend_velocity(const NeapFlow *flow) {
  for (int axis = 0; axis < flow->grid.dim; axis++) {
    neap_sum_spans(flow, 0.3, mark_faces, &axis);
    neap_flow_extend(flow, flow->velocity[axis], axis, (float[]){1, 1, 1}, NEAP_FLOW_REACH);
  }
  const NeapTank *tank = flow->tank;
  float *changes = neap_allocate((size_t)tank->wall_count * sizeof *changes);
  if (!changes) return false;
  neap_parallel_for(tank->wall_count, 10, find_slips, &(Slipping){flow, changes});
  for (int64_t i = 0; i < tank->wall_count; i++)
    if (changes[i] != 0)
      flow->velocity[tank->walls[i].axis][neap_index_of(&flow->grid, tank->walls[i].index)] += changes[i];
  neap_free(changes);
  return true;
}

bool neap_flow_project(NeapFlow *flow, double tolerance, int *iterations, double *residual) {
  *iterations = 0, *residual = 0;
  return pose(flow) &&
         (!flow->pressure->poisson || remove_divergence(flow, tolerance, iterations, residual)) &&
         extend_velocity(flow);
}

// Particles on a solid's surface count partly to the closed cells behind it, which have no equation.
static float hidden_excess(const NeapFlow *flow, const int cell[3], int64_t at) {
  const NeapGrid *grid = &flow->grid;
  const float *room = neap_component(grid, &flow->tank->room, 0);
  float excess = 0;
  for (int side = 0; side < 2 * grid->dim; side++) {
    int axis = side / 2, end = side % 2;
    int64_t other = at + (2 * end - 1) * grid->stride[axis];
    bool is_closed = cell[axis] != end * (grid->cells[axis] - 1);
    for (int i = 0; is_closed && i < grid->dim; i++)
      is_closed = open_of(flow, i)[other] == 0 && open_of(flow, i)[other + grid->stride[i]] == 0;
    if (is_closed) excess += flow->amount[other] - room[other];
  }
  return excess;
}

// Near the surface a cell is rightly short of its room, so only an excess counts there.
static double find_excess(const NeapFlow *flow, const NeapSpan *whole, const void *context) {
  (void)context;
  float *values;
  const NeapSpan span = in_box(&values, flow, *whole);
  float *restrict excess = values;
  const float *restrict room = neap_component(&flow->grid, &flow->tank->room, 0) + span.at;
  const float *restrict amount = flow->amount + span.at;
  const uint8_t *restrict inner = flow->inner + span.at;
  for (int x = 0; x < span.count; x++) excess[x] = amount[x] - room[x];
  for (int x = 0; flow->tank->now && x < span.count; x++)
    if (room[x] < 1 && room[x] > 0 && flow->depth[span.at + x] > 1)
      excess[x] += hidden_excess(flow, (int[]){span.index[0] + x, span.index[1], span.index[2]}, span.at + x);
  for (int x = 0; x < span.count; x++)
    excess[x] = neap_minf(neap_maxf(excess[x], -0.5F * (float)inner[x]), 1);
  return 0;
}

bool neap_flow_correct(NeapFlow *flow, double gain) {
  NEAP_REQUIRE(flow->pressure, "correct: the flow must be projected first");
  if (!flow->pressure->poisson || !(gain > 0)) return true;
  int iterations = 0;
  double ignored, largest = fill_values(flow, find_excess, NULL, &ignored);
  flow->correction = gain;
  return solve(flow, flow->potential[1], ROUGHLY * largest, &iterations);
}
