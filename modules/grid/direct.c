// A direct Poisson solve for an empty box (Hockney 1965). Along an axis of n cells, the second difference has
// the eigenvectors and eigenvalues
//
//   cos θ(i + 1/2) from a closed low side, sin θ(i + 1/2) from an open one
//   λ = 4 sin²(θ/2),   θ = π (mode + open sides / 2) / n
//
// Transforming every axis but the last leaves a tridiagonal system along that one for each mode. The
// transforms are matrix products: at these lengths they beat an FFT, and they take any length.

#include "grid/direct.h"

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "grid/solver_kernels.h"

// Its two matrices take 32 MB.
enum { MAX_LENGTH = 2048 };

typedef struct {
  NeapTensor by_cell, by_mode; // the orthonormal basis as [cell, mode] and as [mode, cell], with padded rows
} Basis;

struct NeapDirect {
  NeapGrid grid;
  Basis bases[2];
  NeapTensor pivots; // a scalar's samples: the reciprocal pivots of each mode's tridiagonal system
};

static double frequency(const NeapPoissonProblem *problem, int axis, int mode) {
  int open = (problem->ends[axis][0] == NEAP_ZERO_AT_FACE) + (problem->ends[axis][1] == NEAP_ZERO_AT_FACE);
  return M_PI * (mode + open / 2.0) / problem->count[axis];
}

static double eigenvalue(const NeapPoissonProblem *problem, int axis, int mode) {
  double root = 2 * sin(frequency(problem, axis, mode) / 2);
  return root * root;
}

static bool make_basis(Basis *basis, const NeapPoissonProblem *problem, int axis) {
  int count = problem->count[axis];
  NEAP_REQUIRE(count <= MAX_LENGTH, "the direct solver takes at most %d cells along %c, not %d", MAX_LENGTH,
               "xyz"[axis], count);
  int64_t width = neap_divide_up(count, NEAP_ROW_ALIGNMENT) * NEAP_ROW_ALIGNMENT;
  if (!neap_zeros(&basis->by_cell, NEAP_SHAPE(count, width)) ||
      !neap_zeros(&basis->by_mode, NEAP_SHAPE(count, width)))
    return false;
  bool sine = problem->ends[axis][0] == NEAP_ZERO_AT_FACE,
       alike = problem->ends[axis][0] == problem->ends[axis][1];
  for (int mode = 0; mode < count; mode++) {
    bool flat = alike && mode == (sine ? count - 1 : 0); // every entry has the same magnitude
    double theta = frequency(problem, axis, mode), norm = sqrt((flat ? 1.0 : 2.0) / count);
    for (int cell = 0; cell < count; cell++) {
      float entry = (float)(norm * (sine ? sin(theta * (cell + 0.5)) : cos(theta * (cell + 0.5))));
      basis->by_cell.floats[cell * width + mode] = basis->by_mode.floats[mode * width + cell] = entry;
    }
  }
  return true;
}

// The constant mode of a closed box ends in a pivot of exactly zero. A reciprocal of zero pins its last
// value.
static void factor_line(float *pivots, const NeapPoissonProblem *problem, int64_t stride, double shift) {
  int axis = problem->dim - 1;
  double reciprocal = 0;
  for (int i = 0; i < problem->count[axis]; i++) {
    double pivot = shift + (i ? 1 : neap_end_weight(problem->ends[axis][0])) +
                   (i + 1 < problem->count[axis] ? 1 : neap_end_weight(problem->ends[axis][1])) - reciprocal;
    reciprocal = pivot > 0 ? 1 / pivot : 0;
    pivots[i * stride] = (float)reciprocal;
  }
}

NeapDirect *neap_direct_new(const NeapPoissonProblem *problem, const NeapGrid *grid) {
  NeapDirect *direct = neap_allocate(sizeof *direct);
  if (!direct) return NULL;
  *direct = (NeapDirect){.grid = *grid};
  bool three = grid->dim == 3;
  if (!make_basis(&direct->bases[0], problem, 0) || (three && !make_basis(&direct->bases[1], problem, 1)) ||
      !neap_zeros(&direct->pivots, NEAP_SHAPE(1, grid->size))) {
    neap_direct_free(direct);
    return NULL;
  }
  for (int y = 0; y < (three ? grid->cells[1] : 1); y++)
    for (int x = 0; x < grid->cells[0]; x++)
      factor_line(neap_component(grid, &direct->pivots, 0) + y * grid->stride[1] + x, problem,
                  grid->stride[grid->dim - 1],
                  eigenvalue(problem, 0, x) + (three ? eigenvalue(problem, 1, y) : 0));
  return direct;
}

void neap_direct_free(NeapDirect *direct) {
  if (!direct) return;
  for (int axis = 0; axis < 2; axis++) {
    neap_release(&direct->bases[axis].by_cell);
    neap_release(&direct->bases[axis].by_mode);
  }
  neap_release(&direct->pivots);
  neap_free(direct);
}

typedef struct {
  const NeapDirect *direct;
  const NeapDirectKernels *kernels;
  float *values;  // the first cell
  float *scratch; // in 2D the transformed rows, in 3D a plane for each worker
  bool inverse;
} Transform;

static NeapMatrix matrix_of(const Basis *basis, bool by_mode) {
  const NeapTensor *matrix = by_mode ? &basis->by_mode : &basis->by_cell;
  return (NeapMatrix){matrix->floats, matrix->shape.size[1]};
}

static void transform_x(const Transform *transform, float *to, float *from, int64_t rows) {
  const NeapGrid *grid = &transform->direct->grid;
  transform->kernels->multiply((NeapMatrix){to, grid->stride[1]}, (NeapMatrix){from, grid->stride[1]},
                               matrix_of(&transform->direct->bases[0], transform->inverse), (int)rows,
                               grid->cells[0], neap_row_width(grid));
}

static void transform_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Transform *transform = context;
  int64_t offset = begin * transform->direct->grid.stride[1];
  float *cells = transform->values + offset, *modes = transform->scratch + offset;
  transform_x(transform, transform->inverse ? cells : modes, transform->inverse ? modes : cells, end - begin);
}

static void transform_planes(void *context, int64_t begin, int64_t end, int worker) {
  const Transform *transform = context;
  const NeapGrid *grid = &transform->direct->grid;
  float *halfway = transform->scratch + worker * grid->stride[2];
  for (int64_t z = begin; z < end; z++) {
    float *plane = transform->values + z * grid->stride[2];
    transform_x(transform, halfway, plane, grid->cells[1]);
    transform->kernels->multiply(
        (NeapMatrix){plane, grid->stride[1]}, matrix_of(&transform->direct->bases[1], !transform->inverse),
        (NeapMatrix){halfway, grid->stride[1]}, grid->cells[1], grid->cells[1], neap_row_width(grid));
  }
}

bool neap_direct_solve(const NeapDirect *direct, const NeapTensor *values) {
  const NeapGrid *grid = &direct->grid;
  bool three = grid->dim == 3;
  int last = grid->dim - 1, layers = grid->cells[last];
  float *scratch = neap_allocate((size_t)(grid->stride[2] * (three ? neap_threads() : 1)) * sizeof *scratch);
  if (!scratch) return false;
  Transform transform = {direct, NEAP_DISPATCH(neap_direct_kernels), neap_component(grid, values, 0), scratch,
                         false};
  NeapLoopBody *body = three ? transform_planes : transform_rows;
  double layer_ns =
      0.04 * grid->cells[0] * (three ? grid->cells[1] * (grid->cells[0] + grid->cells[1]) : grid->cells[0]);
  NeapLines lines = {three ? transform.values : scratch, neap_component(grid, &direct->pivots, 0), layers,
                     grid->stride[last]};
  int64_t modes = (three ? (grid->cells[1] - 1) * grid->stride[1] : 0) + neap_row_width(grid);

  neap_parallel_for(layers, layer_ns, body, &transform);
  neap_parallel_for(modes / NEAP_ROW_ALIGNMENT, 6.0 * layers, transform.kernels->eliminate, &lines);
  transform.inverse = true;
  neap_parallel_for(layers, layer_ns, body, &transform);
  neap_free(scratch);
  return true;
}
