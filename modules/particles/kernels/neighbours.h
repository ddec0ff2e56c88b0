// Listing the neighbours of sorted particles, in the layout of particles/view.h.
#pragma once

#include <stdatomic.h>

#include "core/isa.h"
#include "core/threads.h"
#include "particles/swarm.h"

typedef struct {
  const NeapCellList *cells; // their side is the radius
  const float *quads;
  float *axes[3]; // the same positions, an axis at a time
  int32_t *links, *lengths;
  int capacity, padding;
  atomic_int longest;
} NeapListing;

// Both take a NeapListing, and rows that start with a bundle.
typedef struct {
  void (*split)(void *listing, int begin, int end); // fills `axes`
  void (*list)(void *listing, int begin, int end);
} NeapNeighbourKernels;

NEAP_DECLARE_KERNELS(NeapNeighbourKernels, neap_neighbour_kernels);
