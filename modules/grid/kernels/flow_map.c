// The kernels of ../flow_map.c.

#include "grid/kernels/map_points.h"

NEAP_INLINE Triple march_points(const NeapMapping *mapping, const Points *points, Triple start, int dim) {
  Triple trial = start, end = start;
#pragma GCC unroll 1
  for (int stage = 0; stage < 4; stage++) {
    NeapVector velocity[3];
#pragma GCC unroll 3
    for (int axis = 0; axis < dim; axis++)
      sample(&velocity[axis], points, axis, 1, 1U << axis, &trial, dim, dim == 2 ? 4 : 2);
#pragma GCC unroll 3
    for (int axis = 0; axis < dim; axis++) {
      trial.along[axis] = start.along[axis] + REACH[stage] * mapping->cells_per_speed * velocity[axis];
      end.along[axis] += SHARE[stage] * mapping->cells_per_speed * velocity[axis];
    }
  }
  return end;
}

NEAP_INLINE Triple compose_points(const Points *points, Triple first, int dim) {
  Triple sum;
  sample(sum.along, points, 0, dim, dim == 2 ? 3 : 0, &first, dim, 4);
#pragma GCC unroll 3
  for (int axis = 0; axis < dim; axis++) sum.along[axis] += first.along[axis];
  return sum;
}

NEAP_INLINE NeapVector pull_points(const NeapMapping *mapping, const Points *points, Triple map, int dim) {
  NeapVector value = {0}, sum = {0};
  if (dim == 2) {
    sample(&value, points, 0, 1, 3, &map, 2, 4);
    return value;
  }
  Triple middle, line;
  map_at_faces(&middle, &line, mapping, points);
#pragma GCC unroll 1
  for (int c = 0; c < 3; c++) {
    NeapIntVector slight = lanes_abs(line.along[c]) < SLIGHT;
    Points some = *points;
    NeapVector rough = {0};
    some.lanes = points->lanes & lanes_equal(slight, -1);
    if (some.lanes) sample(&rough, &some, c, 1, 1U << c, &middle, 3, 2);
    some.lanes ^= points->lanes;
    if (some.lanes) sample(&value, &some, c, 1, 1U << c, &middle, 3, 4);
    sum += neap_blend(slight, rough, value) * line.along[c];
  }
  return sum;
}

typedef enum { MARCH, COMPOSE, PULL } Operation;

NEAP_INLINE void map_rows(const NeapMapping *shared, int64_t begin, int64_t end, Operation operation,
                          int dim) {
  const NeapMapping mapping = *shared;
  const NeapGrid grid = *mapping.lattice.grid;
  const NeapExtended sampled = *mapping.sampled;
  NEAP_FOR_ROWS(row, &mapping.lattice, begin, end) {
    for (int x = 0; x < mapping.lattice.count[0]; x += NEAP_LANES) {
      Points points = points_at(&mapping.lattice, &grid, &sampled, row, x);
      Triple map = map_at(&mapping, &points, dim);
      if (operation == PULL) {
        neap_store(mapping.result + points.at, pull_points(&mapping, &points, map, dim));
        continue;
      }
      Triple result =
          operation == MARCH ? march_points(&mapping, &points, map, dim) : compose_points(&points, map, dim);
      for (int axis = 0; axis < dim; axis++)
        neap_store(mapping.result + axis * grid.size + points.at, result.along[axis]);
    }
  }
}

NEAP_INLINE void run(const NeapMapping *mapping, int64_t begin, int64_t end, Operation operation) {
  if (mapping->lattice.grid->dim == 2)
    map_rows(mapping, begin, end, operation, 2);
  else
    map_rows(mapping, begin, end, operation, 3);
}

static void march(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  run(context, begin, end, MARCH);
}

static void compose(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  run(context, begin, end, COMPOSE);
}

static void pull(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  run(context, begin, end, PULL);
}

static void limit(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapMapping *mapping = context;
  const int64_t *stride = mapping->sampled->stride;
  NEAP_FOR_ROWS(row, &mapping->lattice, begin, end) {
    const float *bounds =
        mapping->sampled->first[mapping->axis] + row.index[1] * stride[1] + row.index[2] * stride[2];
    for (int x = 0; x < mapping->lattice.count[0]; x += NEAP_LANES) {
      NeapVector low = neap_load(bounds + x), high = low,
                 value = neap_load(mapping->lattice.like + row.offset + x);
      for (int side = 0; side < 2 * mapping->lattice.grid->dim; side++) {
        NeapVector neighbour = neap_load(bounds + x + (side % 2 * 2 - 1) * stride[side / 2]);
        low = lanes_min(low, neighbour);
        high = lanes_max(high, neighbour);
      }
      neap_store(mapping->result + row.offset + x, lanes_min(high, lanes_max(low, value)));
    }
  }
}

static void fill(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const NeapMapping *mapping = context;
  const int64_t *stride = mapping->sampled->stride;
  float allowed = mapping->allowed;
  NEAP_FOR_ROWS(row, &mapping->lattice, begin, end) {
    const float *samples =
        mapping->sampled->first[mapping->axis] + row.index[1] * stride[1] + row.index[2] * stride[2];
    for (int x = 0; x < mapping->lattice.count[0]; x += NEAP_LANES) {
      const float *at = samples + x;
      NeapVector own = neap_load(at), gain = {0};
      for (int side = 0; side < 2 * mapping->lattice.grid->dim; side++) {
        int64_t step = (side % 2 * 2 - 1) * stride[side / 2];
        NeapVector neighbour = neap_load(at + step);
        gain += lack(neap_load(at - step), own, neighbour, allowed) -
                lack(neap_load(at + 2 * step), neighbour, own, allowed);
      }
      neap_store(mapping->result + row.offset + x, own + GIVEN * gain);
    }
  }
}

const NeapMapKernels NEAP_KERNELS(neap_flow_map_kernels) = {march, compose, pull, limit, fill};
