// Sets held faces and ghosts, sample by sample.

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

bool neap_impose(NeapTensor *out, NeapField velocity, const NeapTensor *const values[6]) {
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
