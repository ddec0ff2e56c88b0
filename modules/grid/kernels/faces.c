// The stencils between cells and faces that ../faces.h describes, and the ghosts at the ends of rows.

#include "core/vectors.h"
#include "grid/kernels.h"

NEAP_INLINE void push_rows(const NeapPush *shared, int64_t begin, int64_t end, bool along_x) {
  const NeapPush push = *shared;
  const NeapGrid grid = *push.lattice.grid;
  int axis = push.axis;
  NeapVector first = neap_splat(neap_side_weight(grid.sides[0][0])),
             last = neap_splat(neap_side_weight(grid.sides[0][1]));
  NEAP_FOR_ROWS(row, &push.lattice, begin, end) {
    float row_weight = along_x ? 1 : neap_face_weight(&grid, axis, axis == 1 ? row.index[1] : row.index[2]);
    for (int x = 0; x < push.lattice.count[0]; x += NEAP_LANES) {
      int64_t at = row.offset + x;
      NeapVector weight = neap_splat(row_weight);
      NeapIntVector face = LANE_NUMBERS + x;
      if (along_x) weight = neap_blend(face == 0, first, neap_blend(face == grid.cells[0], last, weight));
      NeapVector change = push.below * neap_load(push.cells + at - grid.stride[axis]) +
                          push.above * neap_load(push.cells + at);
      neap_store(push.result + at, neap_load(push.velocity + at) + weight * change);
    }
  }
}

static void push(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapPush *shared = context;
  if (shared->axis == 0)
    push_rows(shared, begin, end, true);
  else
    push_rows(shared, begin, end, false);
}

NEAP_INLINE NeapExtremes inflow_rows(const NeapInflow *shared, int64_t begin, int64_t end,
                                     NeapExtremes so_far, int dim) {
  const NeapInflow inflow = *shared;
  const NeapGrid grid = *inflow.cells.grid;
  NeapVector largest = neap_splat(so_far.inflow), fastest = neap_splat(so_far.speed);
  NEAP_FOR_ROWS(row, &inflow.cells, begin, end) {
    for (int x = 0; x < grid.cells[0]; x += NEAP_LANES) {
      NeapVector sum = {0}, speed = {0};
#pragma GCC unroll 3
      for (int axis = 0; axis < dim; axis++) {
        const float *faces = inflow.velocity + axis * grid.size + row.offset + x;
        NeapVector low = neap_load(faces), high = neap_load(faces + grid.stride[axis]);
        sum += low - high;
        speed = lanes_widen(lanes_widen(speed, low), high);
      }
      NeapIntVector inside = LANE_NUMBERS + x < grid.cells[0];
      neap_store(inflow.result + row.offset + x, sum);
      largest = lanes_widen(largest, lanes_keep(inside, sum));
      fastest = lanes_widen(fastest, lanes_keep(inside, speed));
    }
  }
  return (NeapExtremes){lanes_largest(largest), lanes_largest(fastest)};
}

static void inflow(void *context, int64_t begin, int64_t end, int worker) {
  const NeapInflow *shared = context;
  NeapExtremes *share = &shared->shares[worker];
  *share = shared->cells.grid->dim == 2 ? inflow_rows(shared, begin, end, *share, 2)
                                        : inflow_rows(shared, begin, end, *share, 3);
}

// What a rule puts at `ghost`, in a row whose sample beside it is at `inside`.
NEAP_INLINE float end_of_row(NeapRule rule, const float *row, const float *like, int ghost, int inside,
                             int opposite, bool staggered) {
  switch (rule) {
  case NEAP_COPIED: return row[inside];
  case NEAP_REPEATED: return row[opposite];
  case NEAP_COMPUTED: return row[ghost];
  case NEAP_HELD:
    if (staggered) return like && ghost > 0 ? like[ghost] : 0;
    return (like ? like[ghost] + like[inside] : 0) - row[inside];
  default: return 0;
  }
}

static void fill_row_ends(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapFill fill = *(const NeapFill *)context;
  const NeapGrid grid = *fill.lattice->grid;
  NeapLattice lattice = *fill.lattice;
  lattice.grid = &grid;
  // The tail stops short of the row's last float, which is the next row's ghost and may be another thread's.
  int count = grid.cells[0], tail = (int)grid.stride[1] - 1 - NEAP_ROW_ALIGNMENT;
  bool staggered = neap_is_staggered(&lattice, 0);
  NEAP_FOR_ROWS(row, &lattice, begin, end) {
    float *samples = fill.first_cell + row.offset;
    const float *like = lattice.like ? lattice.like + row.offset : NULL;
    float low = end_of_row(lattice.rules[0][0], samples, like, -1, 0, count - 1, staggered),
          high = end_of_row(lattice.rules[0][1], samples, like, count, count - 1, 0, staggered);
#pragma GCC unroll 4
    for (int lane = 0; lane < NEAP_ROW_ALIGNMENT; lane += NEAP_LANES)
      neap_store(samples + tail + lane,
                 lanes_keep(LANE_NUMBERS + tail + lane < count, neap_load(samples + tail + lane)));
    samples[-1] = low;
    samples[count] = high;
    if (staggered && lattice.rules[0][0] == NEAP_HELD) samples[0] = like ? like[0] : 0;
  }
}

const NeapFaceKernels NEAP_KERNELS(neap_face_kernels) = {push, inflow, fill_row_ends};
