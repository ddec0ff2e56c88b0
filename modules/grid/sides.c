// Sets held faces and ghosts, sample by sample.
//
// With zero pressure and no slope on an open side, a jet that points inwards would keep itself going and gain
// energy. So fluid that flows back in, at speed b, comes from surroundings that move as the side does on
// average. It has paid for b with the pressure -b²/2 (Bernoulli), which slows the half cell at the face by
// b²/dx, and it brings the mean velocity along the side. A uniform stream feels neither.

#include "grid/sides.h"

#include "core/simd.h"
#include "grid/adjoint.h"

NeapShape neap_side_shape(const NeapGrid *grid, int axis) {
  NeapShape shape = {0};
  for (int other = grid->dim - 1; other >= 0; other--)
    if (other != axis) shape.size[shape.rank++] = grid->cells[other] + 1;
  shape.size[shape.rank++] = grid->dim;
  return shape;
}

// Where a side's values hold that of a sample.
static float *side_value(const NeapLattice *lattice, const NeapTensor *values, int axis, int component,
                         const int at[3]) {
  const NeapGrid *grid = lattice->grid;
  int64_t index = 0;
  for (int other = grid->dim == 3 ? 2 : 1; other >= 0 && values->shape.rank > 1; other--) {
    int cells = grid->cells[other], last = cells - !neap_is_staggered(lattice, other);
    int place = neap_is_periodic(grid, other) ? (at[other] + cells) % cells
                                              : (int)neap_max(0, neap_min(at[other], last));
    if (other != axis) index = index * (cells + 1) + place;
  }
  return values->floats + index * grid->dim + component;
}

// Transposed, the samples and the values are gradients.
static void hold_side(float *first_cell, const NeapLattice *lattice, int component, int side,
                      const NeapTensor *values, bool transposed) {
  const NeapGrid *grid = lattice->grid;
  int axis = side / 2, end = side % 2, low[3] = {0}, high[3] = {0}, at[3];
  if (lattice->rules[axis][end] != NEAP_HELD) return;
  for (int other = 0; other < grid->dim; other++)
    low[other] = other == component ? 0 : -1, high[other] = grid->cells[other];
  low[axis] = high[axis] = end ? high[axis] : low[axis];
  int64_t inward = (end ? -1 : 1) * grid->stride[axis];
  NEAP_FOR_BOX(at, low, high) {
    float rest = 0, *sample = first_cell + neap_offset(grid, at),
          *value = values ? side_value(lattice, values, axis, component, at) : &rest;
    if (transposed) {
      *value += axis == component ? *sample : 2 * *sample;
      if (axis != component) sample[inward] -= *sample;
      *sample = 0;
    } else {
      *sample = axis == component ? *value : 2 * *value - sample[inward];
    }
  }
}

// The faces come first, since ghosts mirror them.
static void hold_sides(NeapField velocity, const NeapTensor *const values[6], bool transposed) {
  int sides = 2 * velocity.grid->dim;
  for (int component = 0; component < velocity.grid->dim; component++) {
    NeapLattice lattice = neap_lattice(velocity.grid, NEAP_FACE_VECTOR, component);
    for (int turn = 0; turn < sides; turn++) {
      int side = (2 * component + (transposed ? sides - 1 - turn : turn)) % sides;
      hold_side(neap_component(velocity.grid, velocity.samples, component), &lattice, component, side,
                values[side], transposed);
    }
  }
}

// The layer of cells beside an open side.
typedef struct {
  const NeapGrid *grid;
  int low[3], high[3];
  float count;
} Layer;

static float mean_of(const float *first_cell, const Layer *layer) {
  double total = 0;
  int at[3];
  NEAP_FOR_BOX(at, layer->low, layer->high) total += first_cell[neap_offset(layer->grid, at)];
  return (float)total / layer->count;
}

static void mean_adjoint(float *first_cell, const Layer *layer, float seed) {
  int at[3];
  NEAP_FOR_BOX(at, layer->low, layer->high) first_cell[neap_offset(layer->grid, at)] += seed / layer->count;
}

// Adds its change of the velocity to `out`; or, given the change's seed, the velocity's gradient.
static void resist_backflow(const NeapTensor *out, const NeapTensor *seed, NeapField velocity, int side,
                            double dt) {
  // An explicit step overshoots from about this many cells on.
  static const float MOST_CELLS = 2;
  const NeapGrid *grid = velocity.grid;
  int axis = side / 2, at[3];
  Layer layer = {grid,
                 {0},
                 {grid->cells[0] - 1, grid->cells[1] - 1, grid->cells[2] - 1},
                 (float)grid->cells[(axis + 1) % 3] * (float)grid->cells[(axis + 2) % 3]};
  layer.low[axis] = layer.high[axis] = side % 2 * layer.high[axis];
  int64_t to_face = side % 2 * grid->stride[axis];
  const float *faces = neap_component(grid, velocity.samples, axis) + to_face;
  float *by_faces = neap_component(grid, out, axis) + to_face;
  float inward = side % 2 ? -1 : 1, cells_per_speed = (float)(dt / grid->dx);
  float stream = neap_maxf(inward * mean_of(faces, &layer), 0), by_stream = 0;
  for (int c = 0; c < grid->dim; c++) {
    int64_t first = c * grid->size + grid->origin + (c == axis ? to_face : 0);
    const float *samples = velocity.samples->floats + first;
    float *result = out->floats + first, mean = mean_of(samples, &layer), by_mean = 0;
    NEAP_FOR_BOX(at, layer.low, layer.high) {
      int64_t cell = neap_offset(grid, at), behind = c == axis ? cell : cell - grid->stride[c];
      float excess = inward * (faces[cell] + faces[behind]) / 2 - stream, cells = excess * cells_per_speed;
      if (!(excess > 0) || (c != axis && at[c] == 0 && !neap_is_periodic(grid, c))) continue;
      float share = c == axis ? 0 : cells / (1 + cells);
      if (!seed) {
        result[cell] -=
            c == axis ? inward * excess * neap_minf(cells, MOST_CELLS) : (samples[cell] - mean) * share;
        continue;
      }
      float by_loss = -seed->floats[first + cell];
      float by_excess =
          by_loss * (c == axis ? inward * (cells < MOST_CELLS ? 2 * cells : MOST_CELLS)
                               : (samples[cell] - mean) * cells_per_speed / ((1 + cells) * (1 + cells)));
      result[cell] += by_loss * share;
      by_mean -= by_loss * share;
      by_faces[cell] += inward * by_excess / 2;
      by_faces[behind] += inward * by_excess / 2;
      by_stream -= by_excess;
    }
    if (seed) mean_adjoint(result, &layer, by_mean);
  }
  if (seed && stream > 0) mean_adjoint(by_faces, &layer, inward * by_stream);
}

static bool resists(const NeapGrid *grid, int side, double dt) {
  return side < 2 * grid->dim && dt > 0 && grid->sides[side / 2][side % 2] == NEAP_OPEN;
}

static bool impose_adjoint(const NeapBackward *pass) {
  const NeapStage *stage = pass->options;
  NeapField gradient = neap_stage_field(stage, stage->kind, &pass->gradients[0]);
  if (!neap_fold_seed(&pass->gradients[0], neap_stage_field(stage, stage->kind, &pass->seeds[0]),
                      gradient.samples) ||
      !neap_zero_gradients(pass, 1))
    return false;
  const NeapTensor *values[6];
  for (int side = 0; side < 6; side++)
    values[side] = pass->wanted[1 + side] ? &pass->gradients[1 + side] : NULL;
  hold_sides(gradient, values, true);
  if (!pass->saved[0].storage) return true;
  NeapTensor seed = {0};
  if (!neap_field_copy(&seed, gradient)) return false;
  for (int side = 0; side < 6; side++)
    if (resists(&stage->grid, side, stage->numbers[0]))
      resist_backflow(gradient.samples, &seed, neap_stage_field(stage, stage->kind, &pass->saved[0]), side,
                      stage->numbers[0]);
  neap_release(&seed);
  return true;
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
  const NeapTensor *resisted = NULL;
  for (int side = 0; side < 6; side++) {
    if (!resists(grid, side, dt)) continue;
    resist_backflow(out, NULL, velocity, side, dt);
    resisted = velocity.samples;
  }
  hold_sides((NeapField){grid, NEAP_FACE_VECTOR, out}, values, false);
  neap_refill((NeapField){grid, NEAP_FACE_VECTOR, out});
  NeapStage stage = {*grid, NEAP_FACE_VECTOR, {dt}};
  return NEAP_RECORD(
      "impose", impose_adjoint,
      NEAP_INPUTS(velocity.samples, values[0], values[1], values[2], values[3], values[4], values[5]),
      NEAP_OUTPUTS(out), NEAP_SAVED(resisted), NEAP_OPTIONS(stage));
}
