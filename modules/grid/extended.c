// Margins are filled axis by axis, each with the margins of those before it.

#include "grid/extended.h"

#include "core/simd.h"
#include "grid/lattice.h"

// Room for a vector that ends at the first sample, or starts at the last.
enum { SLACK = 2 * NEAP_ROW_ALIGNMENT };

typedef struct {
  NeapLattice lattice;
  const float *from;
  float *to;
  const int64_t *stride;
  bool replaces_ghosts; // a map's say nothing of its sides
} Extension;

// The first index at which the field itself holds something of use.
static int first_held(const NeapLattice *lattice, int axis) {
  return axis >= lattice->grid->dim || neap_is_staggered(lattice, axis) ? 0 : -1;
}

// Fills the margins of a line whose items are `length` floats. `first` is the item at index 0.
NEAP_INLINE void extend_line(const Extension *extension, int axis, float *first, int64_t length) {
  const NeapGrid *grid = extension->lattice.grid;
  int64_t stride = extension->stride[axis];
  int cells = grid->cells[axis];
  for (int end = 0; end < 2; end++) {
    int outward = end ? 1 : -1, edge = end ? cells : first_held(&extension->lattice, axis);
    if (extension->replaces_ghosts && cells > 1 && !neap_is_staggered(&extension->lattice, axis))
      edge -= outward;
    NeapSide side = grid->sides[axis][end];
    float slope = side == NEAP_OPEN || side == NEAP_PERIODIC ? 0 : 1;
    for (int i = edge + outward; i >= -NEAP_MARGIN && i <= cells + NEAP_MARGIN; i += outward) {
      float *to = first + i * stride;
      const float *near = to - outward * stride * (side == NEAP_PERIODIC ? cells : 1),
                  *far = to - 2 * outward * stride;
      for (int64_t x = 0; x < length; x++) to[x] = near[x] + slope * (near[x] - far[x]);
    }
  }
}

// Over rows, from the first that is held along y and z.
static void copy_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Extension *extension = context;
  const NeapGrid *grid = extension->lattice.grid;
  int first_y = first_held(&extension->lattice, 1), first_z = first_held(&extension->lattice, 2);
  int rows = grid->cells[1] + 1 - first_y;
  for (int64_t row = begin; row < end; row++) {
    int64_t y = first_y + row % rows, z = first_z + row / rows;
    float *to = extension->to + y * extension->stride[1] + z * extension->stride[2];
    memcpy(to - 1, extension->from + y * grid->stride[1] + z * grid->stride[2] - 1,
           (size_t)(grid->cells[0] + 2) * sizeof *to);
    extend_line(extension, 0, to, 1);
  }
}

static void extend_component(Extension *extension) {
  const NeapGrid *grid = extension->lattice.grid;
  const int64_t *stride = extension->stride;
  int first_z = first_held(&extension->lattice, 2), last_z = grid->dim == 3 ? grid->cells[2] : 0;
  int64_t width = grid->cells[0] + 1 + 2 * NEAP_MARGIN;
  neap_parallel_for((int64_t)(grid->cells[1] + 1 - first_held(&extension->lattice, 1)) *
                        (last_z + 1 - first_z),
                    20 + 0.3 * grid->cells[0], copy_rows, extension);
  float *corner = extension->to - NEAP_MARGIN;
  for (int z = first_z; z <= last_z; z++) extend_line(extension, 1, corner + z * stride[2], width);
  for (int y = -NEAP_MARGIN; grid->dim == 3 && y <= grid->cells[1] + NEAP_MARGIN; y++)
    extend_line(extension, 2, corner + y * stride[1], width);
}

bool neap_extend(NeapExtended *out, NeapField field) {
  const NeapGrid *grid = field.grid;
  enum { MORE = 1 + 2 * NEAP_MARGIN };
  int64_t row = neap_divide_up(grid->cells[0] + MORE, NEAP_ROW_ALIGNMENT) * NEAP_ROW_ALIGNMENT;
  *out = (NeapExtended){.stride = {1, row, row * (grid->cells[1] + MORE)}};
  int64_t size = 2 * (int64_t)SLACK + out->stride[2] * (grid->dim == 3 ? grid->cells[2] + MORE : 1);
  int64_t origin = SLACK + NEAP_MARGIN * (row + (grid->dim == 3 ? out->stride[2] : 0));
  int components = neap_components(grid, field.kind);
  NEAP_REQUIRE(size <= INT32_MAX, "a grid has at most 2^31 cells, with its margins");
  if (!neap_empty(&out->storage, NEAP_SHAPE(components, size))) return false;
  for (int c = 0; c < components; c++) {
    out->first[c] = out->storage.floats + c * size + origin;
    extend_component(&(Extension){neap_lattice(grid, field.kind, c), neap_component(grid, field.samples, c),
                                  out->first[c], out->stride, field.kind == NEAP_FLOW_MAP});
  }
  return true;
}
