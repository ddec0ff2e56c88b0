// Particles to the grid, trilinearly, one row of the core at a time.
//
// The particles of a cell add to the samples on 3 × 3 lines along x, which are the lanes of a vector. Their
// sums stay in registers, for the three columns of samples that the cell reaches, and move up by one from
// cell to cell. So memory is touched once for each cell, and not for each particle.
//
//   `along`  lanes: the lines of the x velocity and of the amount
//   `across` lanes: those of the y velocity, and then those of the z velocity
//
// Places are clamped to the outermost centres, which mirrors the particles in the box's sides.

#include "liquid/spans.h"

enum { MOST_LINES = 16, NONE = 9, BATCH = 64 };

// A line's place along y and z, from the cell's low corner: a face's is whole, and a centre's ends in a half.
typedef struct {
  float y[MOST_LINES], z[MOST_LINES];
} Lines;

#define CENTRES -0.5F, 0.5F, 1.5F
static const Lines ALONG = {{CENTRES, CENTRES, CENTRES, NONE, NONE, NONE, NONE, NONE, NONE, NONE},
                            {0.5F, 0.5F, 0.5F, -0.5F, -0.5F, -0.5F, 1.5F, 1.5F, 1.5F}};
static const Lines ACROSS = {{0, 1, 0, 1, 0, 1, CENTRES, CENTRES, NONE, NONE, NONE, NONE},
                             {0.5F, 0.5F, -0.5F, -0.5F, 1.5F, 1.5F, 0, 0, 0, 1, 1, 1}};
static const float LINE_NUMBERS[MOST_LINES] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
enum { FIRST_OF_Z = 6 };

// The sums for one column of samples.
typedef struct {
  NeapVector along, along_weight, amount, across, across_weight;
} Column;

// Some of the lanes, in one row.
typedef struct {
  const NeapTransfer *transfer;
  int first, along_count, across_count;
  float y, z, last[3]; // the row, and the last cell along each axis
  float *along[NEAP_LANES], *amount[NEAP_LANES], *across[NEAP_LANES];
} Row;

// Where some particles are in their cells, along each axis.
typedef struct {
  float face[3][BATCH];                    // from the low face
  float before[3][BATCH], after[3][BATCH]; // how far from the centre, on that side of it; or 0
  float middle[BATCH], low_face[BATCH];    // the weights along x that those leave
} Places;

NEAP_INLINE NeapVector clamp(NeapVector x, float high) {
  return neap_blend(x > 0, neap_blend(x < high, x, neap_splat(high)), (NeapVector){0});
}

NEAP_INLINE void find_places(Places *restrict places, const Row *row, int64_t first, int count, int dim) {
  const float *restrict position = row->transfer->position + first * dim, per_dx = row->transfer->per_dx;
  for (int i = 0; i < count; i++)
    for (int axis = 0; axis < dim; axis++) places->face[axis][i] = position[i * dim + axis] * per_dx;
  for (int i = 0; i < count; i += NEAP_LANES) {
#pragma GCC unroll 3
    for (int axis = 0; axis < dim; axis++) {
      NeapVector place = clamp(neap_load(places->face[axis] + i), row->last[axis] + 1);
      NeapIntVector column = __builtin_convertvector(clamp(place, row->last[0]), NeapIntVector);
      NeapVector cell =
          axis == 0 ? __builtin_convertvector(column, NeapVector) : neap_splat(axis == 1 ? row->y : row->z);
      NeapVector past = clamp(place - 0.5F, row->last[axis]) - cell, after = clamp(past, 1);
      neap_store(places->face[axis] + i, place - cell);
      neap_store(places->before[axis] + i, after - past), neap_store(places->after[axis] + i, after);
      if (axis == 0)
        neap_store(places->middle + i, 1 + past - 2 * after),
            neap_store(places->low_face + i, 1 + cell - place);
    }
  }
}

// 1 in the lanes whose line is at this place.
NEAP_INLINE NeapVector is_at(NeapVector lines, float place) {
  return (NeapVector)((lines == place) & (NeapIntVector)neap_splat(1));
}

// Each line's weight along one axis.
NEAP_INLINE NeapVector tent(NeapVector lines, const Places *places, int axis, int i, bool has_faces) {
  NeapVector middle = is_at(lines, 0.5F), weight = middle + is_at(lines, 0);
  weight += (is_at(lines, -0.5F) - middle) * places->before[axis][i];
  weight += (is_at(lines, 1.5F) - middle) * places->after[axis][i];
  return has_faces ? weight + (is_at(lines, 1) - is_at(lines, 0)) * places->face[axis][i] : weight;
}

// How far each line is from the particle along one axis.
NEAP_INLINE NeapVector away(NeapVector lines, const Places *places, int axis, int i) {
  float centre = 0.5F + places->after[axis][i] - places->before[axis][i];
  return lines - centre + (is_at(lines, 0) + is_at(lines, 1)) * (centre - places->face[axis][i]);
}

NEAP_INLINE void add_particle(Column columns[3], const Row *row, const Places *places, int i,
                              int64_t particle, int dim, bool is_affine) {
  const float *velocity = row->transfer->velocity + particle * dim;
  const float *affine = is_affine ? row->transfer->affine + particle * dim * dim : (float[9]){0};
  NeapIntVector is_z = neap_load(LINE_NUMBERS + row->first) >= (float)FIRST_OF_Z;
  NeapVector along = neap_splat(1), across = along, u = neap_splat(velocity[0]);
  NeapVector v = neap_blend(is_z, neap_splat(velocity[dim - 1]), neap_splat(velocity[1])), slope = {0};
#pragma GCC unroll 3
  for (int axis = dim - 1; axis >= 0; axis--) {
    slope = neap_blend(is_z, neap_splat(affine[dim * (dim - 1) + axis]), neap_splat(affine[dim + axis]));
    if (axis == 0) break;
    NeapVector own = neap_load((axis == 1 ? ALONG.y : ALONG.z) + row->first);
    NeapVector others = neap_load((axis == 1 ? ACROSS.y : ACROSS.z) + row->first);
    along *= tent(own, places, axis, i, false), across *= tent(others, places, axis, i, true);
    if (is_affine) u += affine[axis] * away(own, places, axis, i), v += slope * away(others, places, axis, i);
  }
  const float weights[3] = {places->before[0][i], places->middle[i], places->after[0][i]},
              face = places->face[0][i];
  NeapVector along_u = along * u, across_v = across * v;
#pragma GCC unroll 3
  for (int k = 0; k < 3; k++) {
    columns[k].amount += along * weights[k], columns[k].across_weight += across * weights[k];
    columns[k].across +=
        (is_affine ? across * (v + slope * ((float)k - 1 + weights[0] - weights[2])) : across_v) * weights[k];
    if (k == 0) continue;
    float weight = k == 1 ? places->low_face[i] : face;
    columns[k].along_weight += along * weight;
    columns[k].along += (is_affine ? along * (u + affine[0] * ((float)k - 1 - face)) : along_u) * weight;
  }
}

NEAP_INLINE void flush(const Row *row, const Column *sums, int64_t x) {
  float numbers[5][NEAP_LANES];
  neap_store(numbers[0], sums->along), neap_store(numbers[1], sums->along_weight),
      neap_store(numbers[2], sums->amount);
  neap_store(numbers[3], sums->across), neap_store(numbers[4], sums->across_weight);
#pragma GCC unroll 9
  for (int i = 0; i < row->along_count; i++) {
    neap_add_pair(row->along[i] + 2 * x, (NeapPair){numbers[0][i], numbers[1][i]});
    row->amount[i][x] += numbers[2][i];
  }
#pragma GCC unroll 12
  for (int i = 0; i < row->across_count; i++)
    neap_add_pair(row->across[i] + 2 * x, (NeapPair){numbers[3][i], numbers[4][i]});
}

NEAP_INLINE int64_t offset_of(const NeapGrid *grid, const Lines *lines, int line) {
  return ((int)(lines->y[line] + 1) - 1) * grid->stride[1] +
         ((int)(lines->z[line] + 1) - 1) * grid->stride[2];
}

NEAP_INLINE void splat_lanes(const NeapTransfer *transfer, int y, int z, int first, int dim, bool is_affine) {
  const NeapFlow *flow = transfer->flow;
  const NeapGrid *grid = &flow->grid;
  Row row = {transfer,
             first,
             (int)neap_min((dim == 3 ? 9 : 3) - first, NEAP_LANES),
             (int)neap_min((dim == 3 ? 12 : 2) - first, NEAP_LANES),
             .y = (float)y,
             .z = (float)z};
  int64_t at = neap_index_of(grid, (int[]){0, y, z});
  for (int axis = 0; axis < dim; axis++) row.last[axis] = (float)grid->cells[axis] - 1;
  for (int i = 0; i < row.along_count; i++) {
    int64_t line = at + offset_of(grid, &ALONG, first + i);
    row.along[i] = flow->pairs[0] + 2 * line, row.amount[i] = flow->amount + line;
  }
  for (int i = 0; i < row.across_count; i++)
    row.across[i] =
        flow->pairs[first + i < FIRST_OF_Z ? 1 : 2] + 2 * (at + offset_of(grid, &ACROSS, first + i));
  const int32_t *starts = flow->list.starts + neap_cell_number(&flow->list.bins, 0, y, z);
  NeapInterval core = flow->core[y + (int64_t)z * grid->cells[1]];
  if (core.begin >= core.end) return;
  Column columns[3] = {0};
  Places places = {0};
  int64_t batch = starts[core.begin] - BATCH, rest = flow->list.count;
  for (int x = core.begin, pending = 0; x < core.end || pending > 0; x++) {
    for (int64_t i = x < core.end ? starts[x] : 0; x < core.end && i < starts[x + 1]; i++, pending = 3) {
      if (i == batch + BATCH) batch = i, find_places(&places, &row, i, (int)neap_min(BATCH, rest - i), dim);
      add_particle(columns, &row, &places, (int)(i - batch), i, dim, is_affine);
    }
    if (pending == 0) continue;
    flush(&row, &columns[0], x - 1);
    columns[0] = columns[1], columns[1] = columns[2], columns[2] = (Column){0}, pending--;
  }
}

NEAP_INLINE void splat_row(const NeapTransfer *transfer, int y, int z, int dim, bool is_affine) {
  splat_lanes(transfer, y, z, 0, dim, is_affine);
  if (dim == 3 && NEAP_LANES <= 8) splat_lanes(transfer, y, z, NEAP_LANES, dim, is_affine);
  if (dim == 3 && NEAP_LANES <= 4) splat_lanes(transfer, y, z, 2 * NEAP_LANES, dim, is_affine);
}

static void splat(const NeapTransfer *transfer, int y, int z) {
  bool is_flat = transfer->flow->grid.dim == 2;
  if (transfer->affine)
    is_flat ? splat_row(transfer, y, z, 2, true) : splat_row(transfer, y, z, 3, true);
  else
    is_flat ? splat_row(transfer, y, z, 2, false) : splat_row(transfer, y, z, 3, false);
}

const NeapSplatKernels NEAP_KERNELS(neap_splat_kernels) = {splat};
