// Size classes step by a quarter of a power of two. Each has a stack of free blocks, most recent on top.
//
//   | header, 64 bytes | the caller's bytes ... unused to the class's size | slack, 64 bytes |
//
// The pool's cap follows the workload: live and pooled bytes together stay within half again the most that
// was ever live, so a loop keeps every block that it cycles through, and one of changing sizes does not grow.
// A huge block of a size that was needed only once is likely a part of setting up, and is not kept.
#include "core/memory.h"

#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/error.h"
#include "core/machine.h"

enum { ALIGNMENT = 64, CLASS_COUNT = 4 * 56, PAGE = 4096 };
static const size_t POOL_ALLOWANCE = (size_t)32 << 20, HUGE_BLOCK = (size_t)4 << 20;

typedef struct Header {
  _Alignas(ALIGNMENT) struct Header *next;
  int64_t owners;
  int size_class;
} Header;

static struct {
  Header *top;
  uint64_t last_used, requests;
} pools[CLASS_COUNT];

static NeapMemoryUse use;
static size_t peak_live, recent_peak;
static uint64_t requests;

// 256, 320, 384, 448, 512, 640, ...
static size_t class_bytes(int size_class) {
  return (size_t)(4 + size_class % 4) * ALIGNMENT << (size_class / 4);
}

static int class_of(size_t bytes) {
  if (bytes <= class_bytes(0)) return 0;
  size_t units = (bytes - 1) / ALIGNMENT;
  int doublings = 61 - __builtin_clzll(units);
  return 4 * doublings + (int)(units >> doublings) - 3;
}

static Header *pop(int size_class) {
  Header *header = pools[size_class].top;
  if (!header) return NULL;
  pools[size_class].top = header->next;
  use.pooled -= class_bytes(size_class);
  return header;
}

// Gives blocks back to the system, from the classes longest unused.
static void shrink_pool(size_t cap) {
  while (use.pooled > cap) {
    int oldest = -1;
    for (int c = 0; c < CLASS_COUNT; c++)
      if (pools[c].top && (oldest < 0 || pools[c].last_used < pools[oldest].last_used)) oldest = c;
    free(pop(oldest));
  }
}

static Header *new_block(int size_class, size_t live) {
  size_t bytes = sizeof(Header) + class_bytes(size_class) + ALIGNMENT;
  size_t peak = live > peak_live ? live : peak_live;
  shrink_pool(peak + peak / 2 + POOL_ALLOWANCE - live);
  Header *header = aligned_alloc(ALIGNMENT, bytes);
  if (!header) {
    shrink_pool(0);
    header = aligned_alloc(ALIGNMENT, bytes);
  }
  if (header && bytes >= HUGE_BLOCK)
    madvise((char *)header + (PAGE - (uintptr_t)header % PAGE), bytes - PAGE, MADV_HUGEPAGE);
  use.mallocs++;
  return header;
}

// For tests: whatever reads memory that it has not written then meets NaN.
static bool litters(void) {
  static int is_set = -1;
  if (is_set < 0) is_set = getenv("NEAP_LITTER") != NULL;
  return is_set;
}

void *neap_allocate(size_t bytes) {
  size_t limit = neap_memory_limit();
  Header *header = NULL;
  int size_class = 0;
  if (bytes <= limit && use.live + bytes <= limit) {
    size_class = class_of(bytes);
    header = pop(size_class);
    if (!header) header = new_block(size_class, use.live + class_bytes(size_class));
  }
  NEAP_REQUIRE(header, "out of memory: %.3g GB more is needed, with %.3g of %.3g GB in use",
               (double)bytes / 1e9, (double)use.live / 1e9, (double)limit / 1e9);
  *header = (Header){.owners = 1, .size_class = size_class};
  pools[size_class].last_used = ++requests;
  pools[size_class].requests++;
  use.live += class_bytes(size_class);
  use.handed += class_bytes(size_class);
  if (use.live > peak_live) peak_live = use.live;
  if (use.live > recent_peak) recent_peak = use.live;
  ASAN_POISON_MEMORY_REGION(header + 1, class_bytes(size_class) + ALIGNMENT);
  ASAN_UNPOISON_MEMORY_REGION(header + 1, bytes + ALIGNMENT);
  if (litters()) memset(header + 1, 0xFF, bytes + ALIGNMENT);
  return header + 1;
}

void neap_retain(void *block) {
  ((Header *)block - 1)->owners++;
}

void neap_free(void *block) {
  if (!block) return;
  Header *header = (Header *)block - 1;
  if (--header->owners > 0) return;
  size_t bytes = class_bytes(header->size_class);
  use.live -= bytes;
  if (bytes >= HUGE_BLOCK && pools[header->size_class].requests == 1) {
    free(header);
    return;
  }
  ASAN_POISON_MEMORY_REGION(block, bytes + ALIGNMENT);
  header->next = pools[header->size_class].top;
  pools[header->size_class].top = header;
  use.pooled += bytes;
  shrink_pool(neap_memory_limit() / 4);
}

bool neap_is_shared(const void *block) {
  return ((const Header *)block - 1)->owners > 1;
}

NeapMemoryUse neap_memory_use(void) {
  return use;
}

size_t neap_memory_take_peak(void) {
  size_t peak = recent_peak;
  recent_peak = use.live;
  return peak;
}

size_t neap_memory_limit(void) {
  static size_t limit;
  if (!limit) limit = neap_machine_memory();
  return limit;
}
