// Inside the module: the regions of a Poisson problem that are sealed, or would be but for its shift.
#pragma once

#include "grid/level.h"

// Unknowns of one row that are joined along x.
typedef struct {
  int32_t begin, end;
  int32_t region; // or -1
} NeapRun;

// Zeroed, it has no regions.
typedef struct {
  int count;
  int32_t *first_runs; // of each row, and one more
  NeapRun *runs;
  double *sizes;        // by region
  double *sums, *means; // scratch, by run and by region
} NeapRegions;

bool neap_regions_init(NeapRegions *regions, const NeapLevel *level, const NeapPoissonProblem *problem);
void neap_regions_release(NeapRegions *regions);

// As neap_poisson_region.
int neap_regions_find(const NeapRegions *regions, const NeapLevel *level, const int cell[3]);

// Sets `means` to those of the values, which are given by their first cell.
void neap_regions_average(const NeapRegions *regions, const NeapLevel *level, float *values);

// Subtracts `means` from the values.
void neap_regions_subtract(const NeapRegions *regions, const NeapLevel *level, float *values);

static inline void neap_regions_center(const NeapRegions *regions, const NeapLevel *level, float *values) {
  neap_regions_average(regions, level, values);
  neap_regions_subtract(regions, level, values);
}
