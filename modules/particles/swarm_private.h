// What a swarm's two homes, swarm_host.c and swarm_device.c, share with swarm.c.
#pragma once

#include "particles/swarm.h"

// Beyond the kind's slots: each particle's row at the load, and the columns that a sort writes to.
enum { ORIGINS = NEAP_SWARM_SLOTS, SPARE_REALS, SPARE_QUADS, ALL_SLOTS };

// Storage that only grows: a block of core/memory.h, or a NeapGpuBuffer.
typedef struct {
  void *block;
  size_t bytes;
} NeapStore;

typedef struct {
  void *(*allocate)(const NeapSwarm *swarm, size_t bytes);
  void (*free)(void *block);
  bool (*write)(void *block, size_t offset, const void *from, size_t bytes); // zeros, from NULL
  // The bytes where the processor can read them, in a block with one more owner. NULL is a failure.
  void *(*fetch)(void *block, size_t bytes);
  bool (*share)(NeapSwarm *swarm, int slot, const void *table, size_t bytes);
  bool (*sort)(NeapSwarm *swarm);
  // Fills the lists as far as their capacity allows, and gives the length that the longest needs.
  bool (*list)(NeapSwarm *swarm, int *longest);
  bool (*run)(NeapSwarm *swarm, int count, const NeapPass *pass, const void *constants, size_t bytes);
  bool (*total)(NeapTotals *totals, NeapSwarm *swarm, int slot);
  bool (*total_groups)(double *sums, NeapSwarm *swarm, int slot, int groups);
} NeapSwarmHome;

extern const NeapSwarmHome neap_host_home, neap_device_home;

enum { WORK_STORES = 5 };

struct NeapSwarm {
  const NeapSwarmKind *kind;
  const NeapSwarmHome *home;
  NeapGpu *gpu;
  NeapGpuProgram *program;
  NeapBins bins;
  int count, capacity;
  int rows; // the count, in whole bundles; the next row pads the lists
  bool is_listed;
  NeapStore slots[ALL_SLOTS], links, lengths, pairs, work[WORK_STORES];
  const void *tables[NEAP_SWARM_SLOTS];
  NeapObstacle *met; // what a device was last sent
  int met_count;
  uint64_t met_samples;
  NeapCellList cells; // on the processor
};

// Loses what the store held, if it has to grow.
bool neap_swarm_reserve(const NeapSwarm *swarm, NeapStore *store, size_t bytes);

static inline NeapSwarmSlot neap_swarm_slot(const NeapSwarm *swarm, int slot) {
  return slot < ORIGINS ? swarm->kind->slots[slot]
                        : (NeapSwarmSlot){slot == SPARE_QUADS ? 4 : 1, slot == ORIGINS};
}
