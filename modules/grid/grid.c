// The layout of fields, which grid.h draws.

#include "grid/grid.h"

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "grid/stencil.h"

// Floats before the first ghost row: its own low ghost, and room for a vector that ends there.
enum { LEAD = 2 * NEAP_ROW_ALIGNMENT };

// What a step holds at its peak, with the state before it.
enum { BYTES_PER_SAMPLE = 80 };

bool neap_grid_init(NeapGrid *grid) {
  NEAP_REQUIRE(grid->dim == 2 || grid->dim == 3, "a grid has 2 or 3 axes, not %d", grid->dim);
  NEAP_REQUIRE(grid->dx > 0 && isfinite(grid->dx), "a cell cannot be %g m wide", grid->dx);
  if (grid->dim == 2) grid->cells[2] = 1;
  for (int axis = 0; axis < 3; axis++)
    NEAP_REQUIRE(grid->cells[axis] >= 1 && grid->cells[axis] <= NEAP_MAX_CELLS_PER_AXIS,
                 "an axis has from 1 to %d cells, not %d", NEAP_MAX_CELLS_PER_AXIS, grid->cells[axis]);
  for (int axis = 0; axis < grid->dim; axis++)
    NEAP_REQUIRE(neap_is_periodic(grid, axis) == (grid->sides[axis][1] == NEAP_PERIODIC),
                 "only one side along %c is periodic, but both or neither must be", "xyz"[axis]);
  grid->stride[0] = 1;
  grid->stride[1] = neap_divide_up(grid->cells[0] + 2, NEAP_ROW_ALIGNMENT) * NEAP_ROW_ALIGNMENT;
  grid->stride[2] = grid->stride[1] * (grid->cells[1] + 2);
  grid->origin = LEAD + grid->stride[1] + (grid->dim == 3 ? grid->stride[2] : 0);
  grid->size = LEAD + grid->stride[2] * (grid->dim == 3 ? grid->cells[2] + 2 : 1);
  double needed = (double)grid->size * BYTES_PER_SAMPLE, limit = (double)neap_memory_limit();
  NEAP_REQUIRE(needed <= limit, "a grid of so many cells needs %.1f GB, and there are %.1f GB of memory",
               needed / 1e9, limit / 1e9);
  NEAP_REQUIRE(grid->size <= INT32_MAX, "a grid has at most 2^31 cells, with its ghosts");
  return true;
}

bool neap_field_empty(NeapTensor *out, const NeapGrid *grid, NeapFieldKind kind) {
  return neap_empty(out, NEAP_SHAPE(neap_components(grid, kind), grid->size));
}

bool neap_field_copy(NeapTensor *out, NeapField field) {
  return neap_from_floats(out, field.samples->shape, field.samples->floats);
}

static NeapShapeText cells_text(const NeapGrid *grid) {
  return neap_shape_text((NeapShape){grid->dim, {grid->cells[0], grid->cells[1], grid->cells[2]}});
}

bool neap_field_check(const char *operation, NeapField field, const NeapGrid *grid) {
  NEAP_REQUIRE(field.grid->dim == grid->dim &&
                   memcmp(field.grid->cells, grid->cells, sizeof grid->cells) == 0,
               "%s: one field has %s cells, and another %s", operation, cells_text(grid).text,
               cells_text(field.grid).text);
  NEAP_REQUIRE(
      neap_same_shape(field.samples->shape, NEAP_SHAPE(neap_components(grid, field.kind), grid->size)),
      "%s: a tensor of shape %s is not the samples of this field", operation,
      neap_shape_text(field.samples->shape).text);
  return neap_require_float(operation, field.samples);
}

bool neap_field_expect(const char *operation, NeapField field, const NeapGrid *grid, NeapFieldKind kind) {
  static const char *const NAMES[] = {"a scalar", "a vector at cell centres", "a vector on faces",
                                      "a vorticity", "a flow map"};
  NEAP_REQUIRE(field.kind == kind, "%s: it needs %s, but got %s", operation, NAMES[kind], NAMES[field.kind]);
  if (!neap_field_check(operation, field, grid)) return false;
  NEAP_REQUIRE(memcmp(field.grid->sides, grid->sides, (size_t)grid->dim * sizeof *grid->sides) == 0,
               "%s: its arguments lie in boxes with different sides", operation);
  return true;
}

double neap_field_largest(NeapField field, int component) {
  NeapLattice lattice = neap_lattice(field.grid, field.kind, component);
  return neap_lattice_largest(&lattice, neap_component(field.grid, field.samples, component));
}
