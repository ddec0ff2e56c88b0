// Conversions between samples and frames. Both are linear, so each adjoint runs the transposed steps
// backwards:
//
//   samples = fill ∘ balance ∘ fill ∘ scatter (frame)          frame = gather (samples)

#include "grid/frame.h"

#include "core/reduce.h"
#include "core/simd.h"
#include "core/tape.h"
#include "core/threads.h"
#include "grid/lattice.h"

typedef struct {
  NeapGrid grid;
  NeapFieldKind kind;
} Layout;

NeapShape neap_frame_shape(const NeapGrid *grid, NeapFieldKind kind) {
  NeapShape shape = {0};
  for (int axis = grid->dim - 1; axis >= 0; axis--) shape.size[shape.rank++] = grid->cells[axis];
  if (neap_components(grid, kind) > 1) shape.size[shape.rank++] = grid->dim;
  return shape;
}

typedef struct {
  NeapLattice cells;
  int components;
  float *first_cell, *frame;
  bool to_frame;
} Copy;

// Inlined for each number of components, so that the interleaving is vectorised.
NEAP_INLINE void copy_row(const Copy *copy, NeapRow row, int components) {
  int64_t count = copy->cells.count[0], size = copy->cells.grid->size;
  float *restrict samples = copy->first_cell + row.offset;
  float *restrict frame = copy->frame + row.number * count * components;
  if (copy->to_frame) {
    for (int64_t x = 0; x < count; x++)
      for (int c = 0; c < components; c++) frame[x * components + c] = samples[c * size + x];
  } else {
    for (int c = 0; c < components; c++)
      for (int64_t x = 0; x < count; x++) samples[c * size + x] = frame[x * components + c];
  }
}

static void copy_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Copy *copy = context;
  NEAP_FOR_ROWS(row, &copy->cells, begin, end) {
    switch (copy->components) {
    case 1: copy_row(copy, row, 1); break;
    case 2: copy_row(copy, row, 2); break;
    default: copy_row(copy, row, 3);
    }
  }
}

static void copy_cells(const Layout *layout, const NeapTensor *samples, const NeapTensor *frame,
                       bool to_frame) {
  const NeapGrid *grid = &layout->grid;
  Copy copy = {neap_unknowns(grid), neap_components(grid, layout->kind), neap_component(grid, samples, 0),
               frame->floats, to_frame};
  neap_parallel_for(neap_row_count(&copy.cells), 0.5 * grid->cells[0] * copy.components, copy_rows, &copy);
}

static bool gather(NeapTensor *frame, const Layout *layout, const NeapTensor *samples) {
  if (!neap_empty(frame, neap_frame_shape(&layout->grid, layout->kind))) return false;
  copy_cells(layout, samples, frame, true);
  return true;
}

static bool scatter(NeapTensor *samples, const Layout *layout, const NeapTensor *frame) {
  if (!neap_zeros(samples, NEAP_SHAPE(neap_components(&layout->grid, layout->kind), layout->grid.size)))
    return false;
  copy_cells(layout, samples, frame, false);
  return true;
}

// Sets a cell's high face along `axis`, which is on an open side. A cell with several such faces shares its
// excess equally among them.
static void balance_cell(const NeapGrid *grid, const NeapTensor *samples, const int cell[3], int axis,
                         bool transposed) {
  int64_t at = neap_offset(grid, cell);
  bool open[3];
  float open_count = 0;
  for (int a = 0; a < 3; a++) {
    open[a] = a < grid->dim && cell[a] == grid->cells[a] - 1 && grid->sides[a][1] == NEAP_OPEN;
    open_count += open[a] ? 1 : 0;
  }
  float *low = neap_component(grid, samples, axis) + at, *high = low + grid->stride[axis];
  float value = transposed ? *high : *low;
  for (int a = 0; a < 3; a++) {
    if (a >= grid->dim || open[a]) continue;
    float *face = neap_component(grid, samples, a) + at;
    if (transposed) {
      face[0] += value / open_count;
      face[grid->stride[a]] -= value / open_count;
    } else {
      value += (face[0] - face[grid->stride[a]]) / open_count;
    }
  }
  if (transposed) *low += value;
  *high = transposed ? 0 : value;
}

static void balance(const NeapGrid *grid, const NeapTensor *samples, bool transposed) {
  for (int axis = 0; axis < grid->dim; axis++) {
    if (grid->sides[axis][1] != NEAP_OPEN) continue;
    int cell[3], second = (axis + 1) % 3, third = (axis + 2) % 3;
    cell[axis] = grid->cells[axis] - 1;
    for (cell[third] = 0; cell[third] < grid->cells[third]; cell[third]++)
      for (cell[second] = 0; cell[second] < grid->cells[second]; cell[second]++)
        balance_cell(grid, samples, cell, axis, transposed);
  }
}

// Transposed, `like` is the gradient of those samples.
static void visit_sides(const Layout *layout, const NeapTensor *samples, const NeapTensor *like,
                        bool transposed) {
  for (int c = 0; c < neap_components(&layout->grid, layout->kind); c++) {
    NeapLattice lattice = neap_lattice(&layout->grid, layout->kind, c);
    float *first = neap_component(&layout->grid, samples, c),
          *kept = like ? neap_component(&layout->grid, like, c) : NULL;
    lattice.like = kept;
    if (transposed)
      neap_fold_sides(&lattice, first, kept);
    else
      neap_fill_sides(&lattice, first);
  }
}

// Everything but the scatter. The steps read the same in either order.
static void complete(const Layout *layout, const NeapTensor *samples, const NeapTensor *like,
                     bool transposed) {
  visit_sides(layout, samples, like, transposed);
  if (layout->kind != NEAP_FACE_VECTOR) return;
  balance(&layout->grid, samples, transposed);
  visit_sides(layout, samples, like, transposed);
}

static bool to_frame_adjoint(const NeapBackward *pass) {
  return scatter(&pass->gradients[0], pass->options, &pass->seeds[0]);
}

bool neap_field_to_frame(NeapTensor *out, NeapField field) {
  if (!neap_field_check("field:tensor", field, field.grid)) return false;
  Layout layout = {*field.grid, field.kind};
  return gather(out, &layout, field.samples) &&
         NEAP_RECORD("field:tensor", to_frame_adjoint, NEAP_INPUTS(field.samples), NEAP_OUTPUTS(out),
                     NEAP_OPTIONS(layout));
}

static bool from_frame_adjoint(const NeapBackward *pass) {
  NeapTensor seed = neap_detach(&pass->seeds[0]);
  bool ok = neap_make_writable(&seed) && (!pass->wanted[1] || neap_zero_gradients(pass, 1));
  if (ok) complete(pass->options, &seed, pass->wanted[1] ? &pass->gradients[1] : NULL, true);
  ok = ok && gather(&pass->gradients[0], pass->options, &seed);
  neap_release(&seed);
  return ok;
}

bool neap_field_from_frame(NeapTensor *out, const NeapGrid *grid, NeapFieldKind kind, const NeapTensor *frame,
                           const NeapTensor *like, const char *what) {
  if (like && !neap_field_check(what, (NeapField){grid, kind, like}, grid)) return false;
  NeapShape shape = neap_frame_shape(grid, kind);
  NEAP_REQUIRE(neap_same_shape(frame->shape, shape), "%s must have shape %s, but has shape %s", what,
               neap_shape_text(shape).text, neap_shape_text(frame->shape).text);
  if (!neap_require_float(what, frame)) return false;
  NEAP_REQUIRE(neap_find_nonfinite(frame) < 0, "%s holds NaN or infinity", what);
  Layout layout = {*grid, kind};
  if (!scatter(out, &layout, frame)) return false;
  complete(&layout, out, like, false);
  return NEAP_RECORD("field from a frame", from_frame_adjoint, NEAP_INPUTS(frame, like), NEAP_OUTPUTS(out),
                     NEAP_OPTIONS(layout));
}
