// The direct solver's passes. Two lines that share an FFT share its rounding too, so lines are paired within
// an item of a parallel loop, and the bits do not depend on how the items were shared out.

#include "core/vectors.h"
#include "grid/kernels/fft.h"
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

// One half of a batch's lines, from its end of the axis to the middle.
typedef struct {
  int end;
  int64_t length, width, step, pitch;
  float *values;
  float *inverses;     // scratch: of each unknown's pivot, in rows `pitch` apart
  float *middle[2][2]; // by end: the value and the hold that its elimination arrives with
} Half;

NEAP_INLINE Half half_of(const NeapBoxPass *pass, Batch batch, int end, int worker) {
  const NeapGrid *grid = &pass->box->grid;
  int64_t count = grid->cells[grid->dim - 1], stride = grid->stride[grid->dim - 1], pitch = pass->box->batch;
  float *first = batch.row + batch.begin, *middle = pass->middles + (first - pass->values);
  return (Half){end,
                (count + end) / 2,
                batch.end - batch.begin,
                end ? -stride : stride,
                pitch,
                first + end * (count - 1) * stride,
                pass->scratch + worker * pass->scratch_size + end * (count / 2 + 1) * pitch,
                {{middle, middle + stride}, {middle + 2 * stride, middle + 3 * stride}}};
}

// The Thomas algorithm, from both ends at once. A pivot is 1 + λ + g, where the hold g starts as the end's
// weight:
//
//   g ← (λ + g) / (1 + λ + g)
//
// Nothing is subtracted, so a small λ keeps all its digits. Without `values`, only the pivots are found.
NEAP_INLINE void eliminate_half(const NeapBox *box, Batch batch, Half half, bool values) {
  const float *eigenvalues = box->transforms[0].eigenvalues + batch.begin;
  float *holds = half.inverses + half.length * half.pitch;
  for (int64_t x = 0; x < half.width; x += NEAP_LANES)
    neap_store(holds + x, neap_splat(box->end_weights[half.end]));
  for (int64_t i = 0; i < half.length; i++) {
    float *row = half.values + i * half.step;
    for (int64_t x = 0; x < half.width; x += NEAP_LANES) {
      NeapVector excess = (neap_load(eigenvalues + x) + batch.shift) + neap_load(holds + x);
      NeapVector inverse = 1 / (1 + excess);
      neap_store(holds + x, excess * inverse);
      neap_store(half.inverses + i * half.pitch + x, inverse);
      if (values)
        neap_store(row + x, inverse * (neap_load(row + x) +
                                       (i > 0 ? neap_load(row + x - half.step) : (NeapVector){0})));
    }
  }
  for (int64_t x = 0; x < half.width && values; x += NEAP_LANES) {
    neap_store(half.middle[half.end][0] + x, half.length > 0
                                                 ? neap_load(half.values + (half.length - 1) * half.step + x)
                                                 : (NeapVector){0});
    neap_store(half.middle[half.end][1] + x, neap_load(holds + x));
  }
}

// The two unknowns in the middle follow from each other, and the rest from them. With a large λ, 1 - g has
// lost its digits, but multiplies what is negligible.
NEAP_INLINE void substitute_half(Half half) {
  if (half.length == 0) return;
  float *row = half.values + (half.length - 1) * half.step;
  const float *inverses = half.inverses + (half.length - 1) * half.pitch;
  for (int64_t x = 0; x < half.width; x += NEAP_LANES) {
    NeapVector hold = neap_load(half.middle[0][1] + x), high = neap_load(half.middle[1][0] + x);
    NeapVector low = (neap_load(half.middle[0][0] + x) + (1 - hold) * high) *
                     reciprocal(hold + (1 - hold) * neap_load(half.middle[1][1] + x));
    neap_store(row + x, half.end ? high + neap_load(inverses + x) * low : low);
  }
  while (row != half.values) {
    row -= half.step;
    inverses -= half.pitch;
    for (int64_t x = 0; x < half.width; x += NEAP_LANES)
      neap_store(row + x, neap_load(row + x) + neap_load(inverses + x) * neap_load(row + x + half.step));
  }
}

static void eliminate(void *context, int64_t begin, int64_t end, int worker) {
  const NeapBoxPass *pass = context;
  while (begin < end) {
    Batch batch = take_batch(pass, &begin, end, pass->box->batch);
    for (int side = 0; side < 2; side++)
      eliminate_half(pass->box, batch, half_of(pass, batch, side, worker), true);
    for (int side = 0; side < 2; side++) substitute_half(half_of(pass, batch, side, worker));
  }
}

static void eliminate_halves(void *context, int64_t begin, int64_t end, int worker) {
  const NeapBoxPass *pass = context;
  for (int side = 0; side < 2; side++) {
    int64_t strip = neap_max(begin - side * pass->strips, 0),
            stop = neap_min(end - side * pass->strips, pass->strips);
    while (strip < stop) {
      Batch batch = take_batch(pass, &strip, stop, pass->box->batch);
      Half half = half_of(pass, batch, side, worker);
      eliminate_half(pass->box, batch, half, !pass->back);
      if (pass->back) substitute_half(half);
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

const NeapDirectKernels NEAP_KERNELS(neap_direct_kernels) = {transform, eliminate, eliminate_halves, divide};
