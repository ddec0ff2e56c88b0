#include "bodies/trace.h"

#include "core/memory.h"

enum { FIRST_CAPACITY = 1 << 14, MAX_EDGES = 1 << 30 };

NeapTrace neap_trace;

static bool overflowed;

void neap_trace_grow(void) {
  size_t bytes = (size_t)neap_trace.capacity * sizeof(NeapEdge);
  NeapEdge *edges = overflowed || neap_trace.capacity >= MAX_EDGES ? NULL : neap_allocate(2 * bytes);
  if (!edges) {
    overflowed = true;
    neap_trace.count = neap_trace.nodes = 0;
    return;
  }
  memcpy(edges, neap_trace.edges, bytes);
  neap_free(neap_trace.edges);
  neap_trace.edges = edges;
  neap_trace.capacity *= 2;
}

bool neap_trace_begin(void) {
  overflowed = false;
  neap_trace =
      (NeapTrace){.edges = neap_allocate(FIRST_CAPACITY * sizeof(NeapEdge)), .capacity = FIRST_CAPACITY};
  return neap_trace.edges;
}

bool neap_trace_sweep(double *gradients) {
  NEAP_REQUIRE(!overflowed, "the gradient of one step of the mechanics needs more memory than there is");
  for (int64_t i = neap_trace.count - 1; i >= 0; i--) {
    NeapEdge edge = neap_trace.edges[i];
    gradients[edge.from] += edge.slope * gradients[edge.to];
  }
  return true;
}

void neap_trace_end(void) {
  neap_free(neap_trace.edges);
  neap_trace = (NeapTrace){0};
}
