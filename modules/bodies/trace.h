// Reverse-mode differentiation of scalar code, for formulas too irregular to have an adjoint written by hand.
//
// A traced number has a node, and each operation leaves an edge from every operand to its result. Node 0 is
// shared by all constants. There is one trace, which belongs to the main thread.
#pragma once

#include "core/simd.h"
#include "core/tensor.h"

typedef struct {
  int32_t from, to;
  double slope;
} NeapEdge;

typedef struct {
  NeapEdge *edges;
  int64_t count, capacity;
  int32_t nodes;
} NeapTrace;

extern NeapTrace neap_trace;

// Makes room for more edges. Out of memory, it drops those so far, and neap_trace_sweep fails.
void neap_trace_grow(void);

NEAP_INLINE int32_t neap_trace_node(void) {
  return ++neap_trace.nodes;
}

NEAP_INLINE void neap_trace_edge(int32_t from, int32_t to, double slope) {
  if (!from) return;
  if (neap_trace.count == neap_trace.capacity) neap_trace_grow();
  neap_trace.edges[neap_trace.count++] = (NeapEdge){from, to, slope};
}

bool neap_trace_begin(void);

// Carries the seeds in `gradients`, which has an entry for each node and for node 0, back along the edges.
bool neap_trace_sweep(double *gradients);

void neap_trace_end(void);
