// Threads: the one parallel loop that every module uses.
#pragma once

#include <stdint.h>

enum { NEAP_MAX_THREADS = 256 };

// Handles the items from `begin` up to `end`. `worker` is below neap_threads(), and picks its scratch.
typedef void NeapLoopBody(void *context, int64_t begin, int64_t end, int worker);

// Gives each worker one even, contiguous share of `count` items. `item_ns` estimates an item's cost on one
// core: a loop of under about 50 µs stays on the calling thread, as does a loop inside another. Bodies run
// with subnormal numbers flushed to zero, since decaying fields are otherwise many times slower.
void neap_parallel_for(int64_t count, double item_ns, NeapLoopBody *body, void *context);

// Returns the total over the items from `begin` up to `end`.
typedef double NeapBlockTotal(void *context, int64_t begin, int64_t end);

// The sum, or the largest, of the totals of blocks of at least `block` items. The blocks do not depend on
// the number of threads, so neither do the bits of the result. A NaN total gives NaN.
double neap_parallel_sum(int64_t count, int64_t block, double item_ns, NeapBlockTotal *total, void *context);
double neap_parallel_max(int64_t count, int64_t block, double item_ns, NeapBlockTotal *total, void *context);

// By default OMP_NUM_THREADS, or else the cores that the affinity mask and the cgroup quota allow.
int neap_threads(void);

// Sets the count for Neap, OpenBLAS and oneDNN together, up to OMP_THREAD_LIMIT. OMP_DYNAMIC is overruled.
void neap_set_threads(int count);
