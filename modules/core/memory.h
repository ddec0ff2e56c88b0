// Pooled, reference-counted storage.
//
// Blocks are aligned to 64 bytes and may be read, though not written, up to 64 bytes past their end. A freed
// block waits in a pool for the next request of its size class, so a warmed-up loop calls no malloc and gets
// back the memory that is still in cache. Scratch memory comes from here too.
//
// Only the main thread allocates and frees: take a worker's scratch before the parallel loop.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// An uninitialised block with one owner, or NULL. A request past neap_memory_limit() fails at once.
void *neap_allocate(size_t bytes);

// Adds an owner.
void neap_retain(void *block);

// Removes an owner; the last one returns the block to the pool. NULL is ignored.
void neap_free(void *block);

bool neap_is_shared(const void *block);

typedef struct {
  size_t live;    // bytes in blocks that have an owner
  size_t pooled;  // bytes waiting for reuse
  size_t handed;  // bytes in all the blocks ever given out
  size_t mallocs; // how often the system was asked for memory
} NeapMemoryUse;

NeapMemoryUse neap_memory_use(void);

// The most bytes that were live since the last call.
size_t neap_memory_take_peak(void);

// The memory that this process may use: the machine's, or its cgroup's if that is less.
size_t neap_memory_limit(void);
