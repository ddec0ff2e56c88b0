// Sets held faces and ghosts, sample by sample.
//
// With zero pressure and no slope on an open side, a jet that points inwards would keep itself going and gain
// energy. So fluid that flows back in, at speed b, comes from surroundings that move as the side does on
// average. It has paid for b with the pressure -b²/2 (Bernoulli), which slows the half cell at the face by
// b²/dx, and it brings the mean velocity along the side. A uniform stream feels neither.

#include "grid/sides.h"

#include "core/simd.h"
#include "core/tape.h"
#include "grid/lattice.h"

NeapShape neap_side_shape(const NeapGrid *grid, int axis) {
  NeapShape shape = {0};
  for (int other = grid->dim - 1; other >= 0; other--)
    if (other != axis) shape.size[shape.rank++] = grid->cells[other] + 1;
  shape.size[shape.rank++] = grid->dim;
  return shape;
}

static float side_value(const NeapLattice *lattice, const NeapTensor *values, int axis, int component,
                        const int at[3]) {
  if (!values) return 0;
  const NeapGrid *grid = lattice->grid;
  int64_t index = 0;
  for (int other = grid->dim - 1; other >= 0 && values->shape.rank > 1; other--) {
    int cells = grid->cells[other], last = cells - !neap_is_staggered(lattice, other);
    int place = neap_is_periodic(grid, other) ? (at[other] + cells) % cells
                                              : (int)neap_max(0, neap_min(at[other], last));
    if (other != axis) index = index * (cells + 1) + place;
  }
  return values->floats[index * grid->dim + component];
}

static void hold_side(float *first_cell, const NeapLattice *lattice, int component, int side,
                      const NeapTensor *values) {
  const NeapGrid *grid = lattice->grid;
  int axis = side / 2, end = side % 2, low[3] = {0}, high[3] = {0}, at[3];
  if (lattice->rules[axis][end] != NEAP_HELD) return;
  for (int other = 0; other < grid->dim; other++)
    low[other] = other == component ? 0 : -1, high[other] = grid->cells[other];
  low[axis] = high[axis] = end ? high[axis] : low[axis];
  int64_t inward = (end ? -1 : 1) * grid->stride[axis];
  NEAP_FOR_BOX(at, low, high) {
    float *sample = first_cell + neap_offset(grid, at),
          value = side_value(lattice, values, axis, component, at);
    *sample = axis == component ? value : 2 * value - sample[inward];
  }
}

static float mean_of(const float *first_cell, const NeapGrid *grid, const int low[3], const int high[3]) {
  double total = 0, count = 0;
  int at[3];
  NEAP_FOR_BOX(at, low, high) total += first_cell[neap_offset(grid, at)], count++;
  return (float)(total / count);
}

// `out` starts as a copy of the velocity.
static void resist_backflow(const NeapTensor *out, NeapField velocity, int side, double dt) {
  // An explicit step overshoots from about this many cells on.
  static const float MOST_CELLS = 2;
  const NeapGrid *grid = velocity.grid;
  int axis = side / 2, low[3] = {0}, high[3] = {grid->cells[0] - 1, grid->cells[1] - 1, grid->cells[2] - 1},
      at[3];
  low[axis] = high[axis] = side % 2 * high[axis];
  int64_t to_face = side % 2 * grid->stride[axis];
  const float *faces = neap_component(grid, velocity.samples, axis) + to_face;
  float inward = side % 2 ? -1 : 1, cells_per_speed = (float)(dt / grid->dx);
  float stream = neap_maxf(inward * mean_of(faces, grid, low, high), 0);
  for (int c = 0; c < grid->dim; c++) {
    float *samples = neap_component(grid, out, c) + (c == axis ? to_face : 0),
          mean = mean_of(samples, grid, low, high);
    NEAP_FOR_BOX(at, low, high) {
      int64_t cell = neap_offset(grid, at), behind = c == axis ? cell : cell - grid->stride[c];
      float excess = inward * (faces[cell] + faces[behind]) / 2 - stream, cells = excess * cells_per_speed;
      if (!(excess > 0) || (c != axis && at[c] == 0 && !neap_is_periodic(grid, c))) continue;
      samples[cell] -= c == axis ? inward * excess * neap_minf(cells, MOST_CELLS)
                                 : (samples[cell] - mean) * cells / (1 + cells);
    }
  }
}

bool neap_impose(NeapTensor *out, NeapField velocity, const NeapTensor *const values[6], double dt) {
  const NeapGrid *grid = velocity.grid;
  if (!neap_field_expect("impose", velocity, grid, NEAP_FACE_VECTOR)) return false;
  for (int side = 0; side < 2 * grid->dim; side++) {
    if (!values[side]) continue;
    if (!neap_require_float("impose", values[side])) return false;
    NEAP_REQUIRE(neap_same_shape(values[side]->shape, NEAP_SHAPE(grid->dim)) ||
                     neap_same_shape(values[side]->shape, neap_side_shape(grid, side / 2)),
                 "impose: a side's values cannot have shape %s", neap_shape_text(values[side]->shape).text);
  }
  if (!neap_field_copy(out, velocity)) return false;
  for (int side = 0; side < 2 * grid->dim && dt > 0; side++)
    if (grid->sides[side / 2][side % 2] == NEAP_OPEN) resist_backflow(out, velocity, side, dt);
  for (int component = 0; component < grid->dim; component++) {
    NeapLattice lattice = neap_lattice(grid, NEAP_FACE_VECTOR, component);
    // The faces come first, since ghosts mirror them.
    for (int turn = 0; turn < 2 * grid->dim; turn++) {
      int side = (2 * component + turn) % (2 * grid->dim);
      hold_side(neap_component(grid, out, component), &lattice, component, side, values[side]);
    }
  }
  neap_refill((NeapField){grid, NEAP_FACE_VECTOR, out});
  return NEAP_RECORD(
      "impose", NULL,
      NEAP_INPUTS(velocity.samples, values[0], values[1], values[2], values[3], values[4], values[5]),
      NEAP_OUTPUTS(out));
}
