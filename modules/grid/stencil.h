// Inside the module: weighted sums of shifted samples, which every linear stage is made of.
#pragma once

#include "grid/lattice.h"

enum { NEAP_MAX_TAPS = 7 };

// One term of a sum. It has its own strides, so terms may lie in different layouts.
typedef struct {
  const float *first; // what the result's first sample takes
  int64_t row_stride, plane_stride;
  float weight;
} NeapTap;

// A component's samples, from `offset` floats further on.
static inline NeapTap neap_tap(NeapField field, int component, int64_t offset, double weight) {
  const NeapGrid *grid = field.grid;
  return (NeapTap){neap_component(grid, field.samples, component) + offset, grid->stride[1], grid->stride[2],
                   (float)weight};
}

// Gives each sample of the lattice the sum of the taps, and fills the sides.
void neap_sum_taps(const NeapLattice *lattice, float *first_cell, const NeapTap *taps, int count);

// The transpose of that sum: adds each of the lattice's samples, weighted, to what the taps point at. They
// lie at most a cell away.
void neap_spread_taps(const NeapLattice *lattice, const float *first_cell, const NeapTap *taps, int count);

// The largest magnitude among a lattice's samples and the faces that it holds. NaN if any is.
double neap_lattice_largest(const NeapLattice *lattice, const float *first_cell);

// The axis that a component of a vorticity points along.
static inline int neap_edge_axis(const NeapGrid *grid, int component) {
  return grid->dim == 2 ? 2 : component;
}

// The four taps of one component of weight × dx × curl velocity, from `offset` floats further on.
void neap_curl_taps(NeapTap taps[4], NeapField velocity, int component, int64_t offset, double weight);

// The taps of weight × dx × divergence. Returns how many they are.
int neap_divergence_taps(NeapTap taps[6], NeapField velocity, double weight);
