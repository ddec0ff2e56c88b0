// The direct solver's passes. Two lines that share an FFT share its rounding too, so lines are paired within
// an item of a parallel loop, and the bits do not depend on how the items were shared out.

#include "grid/kernels/fft.h"
#include "grid/kernels/lanes.h"
#include "grid/solver_kernels.h"

// Exchanges the blocks of `size` lanes that are off the diagonal, in each pair of vectors `size` apart.
#define LOW_BLOCKS(lane) ((lane)&SIZE ? NEAP_LANES + (lane)-SIZE : (lane))
#define HIGH_BLOCKS(lane) ((lane)&SIZE ? NEAP_LANES + (lane) : (lane) + SIZE)
#define EXCHANGE(square, size)                                                                               \
  _Pragma("GCC unroll 16") for (int i = 0; i < NEAP_LANES; i++) {                                            \
    enum { SIZE = (size) };                                                                                  \
    if (i & SIZE) continue;                                                                                  \
    NeapVector low = (square)[i], high = (square)[i | SIZE];                                                 \
    (square)[i] = __builtin_shufflevector(low, high, EACH_LANE(LOW_BLOCKS));                                 \
    (square)[i | SIZE] = __builtin_shufflevector(low, high, EACH_LANE(HIGH_BLOCKS));                         \
  }

NEAP_INLINE void transpose(NeapVector square[NEAP_LANES]) {
  EXCHANGE(square, 1)
  EXCHANGE(square, 2)
#if NEAP_LANES > 4
  EXCHANGE(square, 4)
#endif
#if NEAP_LANES > 8
  EXCHANGE(square, 8)
#endif
}

// Between a vector's worth of rows, and one half of an array of complex numbers.
NEAP_INLINE void turn_rows(float *const *rows, float *lines, int count, bool to_rows) {
  for (int64_t x = 0; x < count; x += NEAP_LANES) {
    NeapVector square[NEAP_LANES];
#pragma GCC unroll 16
    for (int i = 0; i < NEAP_LANES; i++)
      square[i] = neap_load(to_rows ? lines + (x + i) * 2 * NEAP_LANES : rows[i] + x);
    transpose(square);
#pragma GCC unroll 16
    for (int i = 0; i < NEAP_LANES; i++)
      neap_store(to_rows ? rows[i] + x : lines + (x + i) * 2 * NEAP_LANES, square[i]);
  }
}

// Lanes with no row left repeat the last one. The padding gets zeros, in place of its neighbours' rounding.
static void transform_rows(const NeapBoxPass *pass, int64_t begin, int64_t end, Complex *work) {
  const NeapGrid *grid = &pass->box->grid;
  int count = grid->cells[0], width = neap_row_width(grid);
  Lines lines = lines_in(work);
  int64_t y = begin % grid->cells[1], z = begin / grid->cells[1];
  for (int64_t first = begin; first < end; first += 2 * NEAP_LANES) {
    float *rows[2 * NEAP_LANES];
    for (int i = 0; i < 2 * NEAP_LANES; i++) {
      rows[i] = pass->values + y * grid->stride[1] + z * grid->stride[2];
      if (first + i + 1 < end && ++y == grid->cells[1]) {
        y = 0;
        z++;
      }
    }
    for (int half = 0; half < 2; half++)
      turn_rows(rows + half * NEAP_LANES, lines.real + half * NEAP_LANES, count, false);
    transform_lines(&pass->box->transforms[0], pass->back, lines, lines, work + width);
    memset(work + count, 0, (size_t)(width - count) * sizeof *work);
    for (int half = 0; half < 2; half++)
      turn_rows(rows + half * NEAP_LANES, lines.real + half * NEAP_LANES, count, true);
  }
}

// Two vectors of a row from x on, or one if that is the last.
NEAP_INLINE Lines columns_at(const NeapGrid *grid, float *row, int64_t x, int axis) {
  return (Lines){row + x, row + x + (x + NEAP_LANES < grid->cells[0] ? NEAP_LANES : 0), grid->stride[axis]};
}

static void transform(void *context, int64_t begin, int64_t end, int worker) {
  const NeapBoxPass *pass = context;
  const NeapGrid *grid = &pass->box->grid;
  Complex *work = (Complex *)(pass->scratch + worker * pass->scratch_size);
  int64_t rows = grid->dim == 3 ? grid->cells[1] : 1;
  for (int64_t slab = begin; slab < end; slab++) {
    int64_t first = slab * pass->slab, stop = neap_min(first + pass->slab, grid->cells[grid->dim - 1]);
    if (!pass->back) transform_rows(pass, first * rows, stop * rows, work);
    for (int64_t z = first; z < stop && grid->dim == 3; z++)
      for (int64_t x = 0; x < grid->cells[0]; x += 2 * NEAP_LANES) {
        Lines lines = columns_at(grid, pass->values + z * grid->stride[2], x, 1);
        transform_lines(&pass->box->transforms[1], pass->back, lines, lines, work);
      }
    if (pass->back) transform_rows(pass, first * rows, stop * rows, work);
  }
}

// Lines along the last axis, side by side in a row of the first layer.
typedef struct {
  float *row;
  int64_t begin, end; // along x
  float shift;        // with the eigenvalue along y, in 3D
} Batch;

// Takes as many strips as fit in `width` and in their row.
NEAP_INLINE Batch take_batch(const NeapBoxPass *pass, int64_t *strip, int64_t end, int64_t width) {
  const NeapBox *box = pass->box;
  int64_t per_row = neap_divide_up(box->grid.cells[0], NEAP_STRIP), y = *strip / per_row,
          x = *strip % per_row;
  int64_t taken = neap_min(neap_min(end - *strip, per_row - x), neap_max(width / NEAP_STRIP, 1));
  *strip += taken;
  return (Batch){pass->values + y * box->grid.stride[1], x * NEAP_STRIP,
                 neap_min((x + taken) * NEAP_STRIP, box->grid.cells[0]),
                 box->shift + (box->grid.dim == 3 ? box->transforms[1].eigenvalues[y] : 0)};
}

// The constant mode of a sealed box has a pivot of exactly zero, and is given the value zero.
NEAP_INLINE NeapVector reciprocal(NeapVector pivot) {
  return lanes_keep(pivot > NEAP_LEAST_WEIGHT, 1 / pivot);
}

// The Thomas algorithm. A pivot is 1 + λ + g, where g is what the earlier unknowns hold this one by:
//
//   g ← (λ + g) / (1 + λ + g)
//
// Nothing is subtracted, so a small λ keeps all its digits, and a table of pivots would be no more exact.
static void eliminate(void *context, int64_t begin, int64_t end, int worker) {
  const NeapBoxPass *pass = context;
  const NeapBox *box = pass->box;
  int64_t last = box->grid.cells[box->grid.dim - 1] - 1, stride = box->grid.stride[box->grid.dim - 1];
  int64_t pitch = box->batch;
  float *holds = pass->scratch + worker * pass->scratch_size, *reciprocals = holds + pitch;
  while (begin < end) {
    Batch batch = take_batch(pass, &begin, end, pitch);
    int64_t width = batch.end - batch.begin;
    const float *eigenvalues = box->transforms[0].eigenvalues + batch.begin;
    for (int64_t x = 0; x < width; x += NEAP_LANES) neap_store(holds + x, neap_splat(box->end_weights[0]));
    for (int64_t i = 0; i <= last; i++) {
      float *values = batch.row + batch.begin + i * stride, beyond = i < last ? 1 : box->end_weights[1];
      for (int64_t x = 0; x < width; x += NEAP_LANES) {
        NeapVector excess = (neap_load(eigenvalues + x) + batch.shift) + neap_load(holds + x);
        NeapVector inverse = reciprocal(beyond + excess), value = neap_load(values + x);
        neap_store(holds + x, excess * inverse);
        neap_store(reciprocals + i * pitch + x, inverse);
        neap_store(values + x, inverse * (i > 0 ? value + neap_load(values + x - stride) : value));
      }
    }
    for (int64_t i = last - 1; i >= 0; i--) {
      float *values = batch.row + batch.begin + i * stride;
      for (int64_t x = 0; x < width; x += NEAP_LANES)
        neap_store(values + x, neap_load(values + x) +
                                   neap_load(reciprocals + i * pitch + x) * neap_load(values + x + stride));
    }
  }
}

static void divide(void *context, int64_t begin, int64_t end, int worker) {
  const NeapBoxPass *pass = context;
  const NeapBox *box = pass->box;
  const NeapTransform *along = &box->transforms[box->grid.dim - 1];
  Complex *modes = (Complex *)(pass->scratch + worker * pass->scratch_size), *work = modes + along->length;
  while (begin < end) {
    Batch batch = take_batch(pass, &begin, end, NEAP_STRIP);
    for (int64_t x = batch.begin; x < batch.end; x += 2 * NEAP_LANES) {
      Lines lines = columns_at(&box->grid, batch.row, x, box->grid.dim - 1);
      NeapVector real = neap_load(box->transforms[0].eigenvalues + x) + batch.shift;
      NeapVector imaginary =
          neap_load(box->transforms[0].eigenvalues + (lines.imaginary - batch.row)) + batch.shift;
      transform_lines(along, false, lines_in(modes), lines, work);
      for (int k = 0; k < along->count; k++) {
        modes[k].real *= reciprocal(real + along->eigenvalues[k]);
        modes[k].imaginary *= reciprocal(imaginary + along->eigenvalues[k]);
      }
      transform_lines(along, true, lines, lines_in(modes), work);
    }
  }
}

const NeapDirectKernels NEAP_KERNELS(neap_direct_kernels) = {transform, eliminate, divide};
