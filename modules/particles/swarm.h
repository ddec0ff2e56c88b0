// A swarm: particles that act on their neighbours, kept on the processor or on an OpenCL device.
//
// Its slots hold columns, of one or four floats a particle, and tables that all particles read. Slot 0 is a
// carried column of quads, which start with the position. The physics is a list of passes (pass.h), which the
// swarm runs where its particles are. Only loads, reads, tables and totals cross to a device.
#pragma once

#include "gpu/gpu.h"
#include "particles/cells.h"
#include "particles/obstacles.h"
#include "particles/view.h"

enum { NEAP_MAX_NEIGHBOURS = 256, NEAP_MAX_SWARM = 1 << 26 };

typedef struct NeapSwarm NeapSwarm;

typedef struct {
  int width;       // 1 or 4; 0 for a table
  bool is_carried; // whether it follows its particles through a sort; any other is void after one
} NeapSwarmSlot;

// A part of a column that is loaded and read as a tensor: [n, dim] for a vector, and otherwise [n].
typedef struct {
  const char *name;
  int slot, component;
  bool is_vector;
} NeapSwarmField;

typedef struct {
  const char *name;
  void (*run)(const NeapSwarmView *view, const void *constants, int begin, int end);
  double nanoseconds;
} NeapPass;

typedef struct {
  const char *name; // for errors
  NeapSwarmSlot slots[NEAP_SWARM_SLOTS];
  const NeapSwarmField *fields;    // the position first; ends with a zeroed one
  const NeapPass *(*passes)(void); // for the instruction set in use; ends likewise
  const char *const *sources;      // for OpenCL: NEAP_SWARM_SOURCES, the passes' own, and NULL
  bool has_pairs; // whether passes keep a number for each pair of neighbours, until the next search
} NeapSwarmKind;

extern const char neap_lanes_source[], neap_view_source[], neap_pass_source[], neap_obstacle_source[],
    neap_touch_source[], neap_swarm_source[];
#define NEAP_SWARM_SOURCES                                                                                   \
  neap_lanes_source, neap_view_source, neap_pass_source, neap_obstacle_source, neap_touch_source,            \
      neap_swarm_source

// An empty swarm in a box, whose neighbours are those within `radius`. `gpu` is NULL for the processor.
NeapSwarm *neap_swarm_new(const NeapSwarmKind *kind, NeapGpu *gpu, int dim, const double size[3],
                          double radius);
void neap_swarm_free(NeapSwarm *swarm);

const NeapSwarmKind *neap_swarm_kind(const NeapSwarm *swarm);
int neap_swarm_count(const NeapSwarm *swarm);

// Replaces the particles. There is a float32 tensor for each field, or NULL; all that is not given is zero.
bool neap_swarm_load(NeapSwarm *swarm, const NeapTensor *const *fields);

bool neap_swarm_read(NeapTensor *out, const NeapSwarm *swarm, const NeapSwarmField *field);

// The row that each particle had at the load, as int64 from 1.
bool neap_swarm_origins(NeapTensor *out, const NeapSwarm *swarm);

// Takes the present order for that of a load.
bool neap_swarm_renumber(NeapSwarm *swarm);

// Sets a table. The processor reads it in place, so it must stay until the next call for that slot.
bool neap_swarm_share(NeapSwarm *swarm, int slot, const void *table, size_t bytes);

// Makes a table of zeros, for passes to write to.
bool neap_swarm_blank(NeapSwarm *swarm, int slot, size_t bytes);

// Sets two tables, `slot` and the next, for touch.h. A device is sent only what has changed.
bool neap_swarm_meet(NeapSwarm *swarm, int slot, const NeapObstacles *obstacles);

// Sorts the particles by cell, as a NeapCellList does, and lists their neighbours.
bool neap_swarm_search(NeapSwarm *swarm);

// `constants` is a struct of floats and ints.
bool neap_swarm_run(NeapSwarm *swarm, const char *pass, const void *constants, size_t bytes);

// The same for `count` items of the pass's own, such as the cells of a table, in place of the particles.
bool neap_swarm_run_over(NeapSwarm *swarm, int count, const char *pass, const void *constants, size_t bytes);

// Lets two columns of one width trade places; not slot 0, which alone has the far particle.
void neap_swarm_swap(NeapSwarm *swarm, int first, int second);

// Of each float of a column. With no particles, all are 0. A NaN shows in the sum.
typedef struct {
  double sum[4], most[4];
} NeapTotals;

bool neap_swarm_total(NeapTotals *totals, NeapSwarm *swarm, int slot);

// Sums a column of quads by group, into three numbers for each. The fourth float is the group, from 1, or 0.
bool neap_swarm_total_groups(double *sums, NeapSwarm *swarm, int slot, int groups);
