// Margins are filled axis by axis, each with the margins of those before it.

#include "grid/extended.h"

#include "core/simd.h"
#include "grid/lattice.h"

// Room for a vector that ends at the first sample, or starts at the last.
enum { SLACK = 2 * NEAP_ROW_ALIGNMENT };

typedef struct {
  NeapLattice lattice;
  float *from, *to;
  const int64_t *stride;
  bool replaces_ghosts; // a map's say nothing of its sides
} Extension;

// The first index at which the field itself holds something of use.
static int first_held(const NeapLattice *lattice, int axis) {
  return axis >= lattice->grid->dim || neap_is_staggered(lattice, axis) ? 0 : -1;
}

// Fills the margins of a line whose items are `length` floats, or takes the same steps backwards. `first` is
// the item at index 0.
NEAP_INLINE void extend_line(const Extension *extension, int axis, float *first, int64_t length,
                             bool transposed) {
  const NeapGrid *grid = extension->lattice.grid;
  int64_t stride = extension->stride[axis];
  int cells = grid->cells[axis];
  for (int turn = 0; turn < 2; turn++) {
    int end = transposed ? 1 - turn : turn;
    int outward = end ? 1 : -1, edge = end ? cells : first_held(&extension->lattice, axis);
    if (extension->replaces_ghosts && cells > 1 && !neap_is_staggered(&extension->lattice, axis))
      edge -= outward;
    NeapSide side = grid->sides[axis][end];
    float slope = side == NEAP_OPEN || side == NEAP_PERIODIC ? 0 : 1;
    int count = end ? cells + NEAP_MARGIN - edge : edge + NEAP_MARGIN;
    for (int i = 1; i <= count; i++) {
      float *to = first + (edge + outward * (transposed ? count + 1 - i : i)) * stride;
      float *near = to - outward * stride * (side == NEAP_PERIODIC ? cells : 1),
            *far = to - 2 * outward * stride;
      for (int64_t x = 0; !transposed && x < length; x++) to[x] = near[x] + slope * (near[x] - far[x]);
      for (int64_t x = 0; transposed && x < length; x++) {
        near[x] += (1 + slope) * to[x];
        far[x] -= slope * to[x];
        to[x] = 0;
      }
    }
  }
}

// Over rows, from the first that is held along y and z.
NEAP_INLINE void copy_rows(const Extension *extension, int64_t begin, int64_t end, bool transposed) {
  const NeapGrid *grid = extension->lattice.grid;
  int first_y = first_held(&extension->lattice, 1), first_z = first_held(&extension->lattice, 2);
  int rows = grid->cells[1] + 1 - first_y;
  for (int64_t row = begin; row < end; row++) {
    int64_t y = first_y + row % rows, z = first_z + row / rows;
    float *from = extension->from + y * grid->stride[1] + z * grid->stride[2],
          *to = extension->to + y * extension->stride[1] + z * extension->stride[2];
    if (!transposed) memcpy(to - 1, from - 1, (size_t)(grid->cells[0] + 2) * sizeof *to);
    extend_line(extension, 0, to, 1, transposed);
    for (int x = -1; transposed && x <= grid->cells[0]; x++) from[x] += to[x];
  }
}

static void copy_out(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  copy_rows(context, begin, end, false);
}

static void copy_back(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  copy_rows(context, begin, end, true);
}

static void extend_along(Extension *extension, int axis, bool transposed) {
  const NeapGrid *grid = extension->lattice.grid;
  const int64_t *stride = extension->stride;
  int first_z = first_held(&extension->lattice, 2), last_z = grid->dim == 3 ? grid->cells[2] : 0;
  int64_t width = grid->cells[0] + 1 + 2 * NEAP_MARGIN;
  float *corner = extension->to - NEAP_MARGIN;
  if (axis == 0)
    neap_parallel_for((int64_t)(grid->cells[1] + 1 - first_held(&extension->lattice, 1)) *
                          (last_z + 1 - first_z),
                      20 + 0.3 * grid->cells[0], transposed ? copy_back : copy_out, extension);
  for (int z = first_z; axis == 1 && z <= last_z; z++)
    extend_line(extension, 1, corner + z * stride[2], width, transposed);
  for (int y = -NEAP_MARGIN; axis == 2 && y <= grid->cells[1] + NEAP_MARGIN; y++)
    extend_line(extension, 2, corner + y * stride[1], width, transposed);
}

static void extend_field(const NeapExtended *extended, NeapField field, bool transposed) {
  const NeapGrid *grid = field.grid;
  for (int c = 0; c < neap_components(grid, field.kind); c++) {
    Extension extension = {neap_lattice(grid, field.kind, c), neap_component(grid, field.samples, c),
                           extended->first[c], extended->stride, field.kind == NEAP_FLOW_MAP};
    for (int turn = 0; turn < grid->dim; turn++)
      extend_along(&extension, transposed ? grid->dim - 1 - turn : turn, transposed);
  }
}

static bool allocate(NeapExtended *out, NeapField field, bool zeroed) {
  const NeapGrid *grid = field.grid;
  enum { MORE = 1 + 2 * NEAP_MARGIN };
  int64_t row = neap_divide_up(grid->cells[0] + MORE, NEAP_ROW_ALIGNMENT) * NEAP_ROW_ALIGNMENT;
  *out = (NeapExtended){.stride = {1, row, row * (grid->cells[1] + MORE)}};
  int64_t size = 2 * (int64_t)SLACK + out->stride[2] * (grid->dim == 3 ? grid->cells[2] + MORE : 1);
  int64_t origin = SLACK + NEAP_MARGIN * (row + (grid->dim == 3 ? out->stride[2] : 0));
  int components = neap_components(grid, field.kind);
  NEAP_REQUIRE(size <= INT32_MAX, "a grid has at most 2^31 cells, with its margins");
  if (!(zeroed ? neap_zeros : neap_empty)(&out->storage, NEAP_SHAPE(components, size))) return false;
  for (int c = 0; c < components; c++) out->first[c] = out->storage.floats + c * size + origin;
  return true;
}

bool neap_extend(NeapExtended *out, NeapField field) {
  if (!allocate(out, field, false)) return false;
  extend_field(out, field, false);
  return true;
}

bool neap_extend_with_gradient(NeapExtended *out, NeapExtended *gradient, NeapField field) {
  *gradient = (NeapExtended){0};
  if (!allocate(out, field, true) || !allocate(gradient, field, true)) return false;
  extend_field(out, field, false);
  return true;
}

void neap_extend_adjoint(NeapField samples, const NeapExtended *gradient) {
  extend_field(gradient, samples, true);
}
