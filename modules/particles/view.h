// A swarm as its passes see it. This is both C and OpenCL.
#pragma once

#ifndef NEAP_GLOBAL
#ifdef __OPENCL_VERSION__
#define NEAP_GLOBAL __global
#else
#define NEAP_GLOBAL
#endif
#endif

enum { NEAP_SWARM_SLOTS = 23, NEAP_DEVICE_BUNDLE = 32 };

// Along each axis, in metres: the place of the particle that pads the lists of neighbours.
#define NEAP_FAR (-1e12F)

// Rows come in bundles, as many as a vector has lanes. A bundle's lists are interleaved, so that its rows'
// k-th neighbours lie together, and it has room for `capacity` of them. A link is four times a row.
typedef struct {
  NEAP_GLOBAL float *slots[NEAP_SWARM_SLOTS];
  NEAP_GLOBAL const int *links;
  NEAP_GLOBAL const int *lengths; // by row; on the processor only a bundle's first counts, for all its rows
  NEAP_GLOBAL float *pairs;       // a number beside each link, if the kind has them
  int capacity;
} NeapSwarmView;
