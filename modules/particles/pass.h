// Writing the passes of a swarm (swarm.h), for the processor and for OpenCL at once:
//
//   NEAP_PASS(spread, Constants) {          // has `s`, the columns; `k`, the Constants; and `row`
//     Quad own = OWN_QUAD(POSITION);
//     Real sum = neap_splat(0);
//     EACH_NEIGHBOUR(j) sum += weight(k, triple_subtract(own.v, OTHER_QUAD(POSITION, j).v));
//     SET_REAL(DENSITY, sum);
//   }
//
// A pass must not change what it reads from neighbours. A particle is not its own neighbour. Lists are padded
// with a particle that is NEAP_FAR away and otherwise zero, so a pair's terms must vanish there and stay
// finite. The lanes past the last particle hold leftovers, which nothing reads.
#pragma once

#include "particles/lanes.h"
#include "particles/view.h"

#ifdef __OPENCL_VERSION__

// clang-format off
#define EACH_SLOT(X) \
  X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) X(17) X(18) X(19) \
  X(20) X(21) X(22)
// clang-format on
#define SLOT_PARAMETER(slot) __global float *slot_##slot,
#define SLOT_VALUE(slot) slot_##slot,

#define ADD_TO(integer, amount) atomic_add(integer, amount)
#define NEAP_BUNDLE NEAP_DEVICE_BUNDLE
#define NEAP_PASS(name, Constants)                                                                           \
  NEAP_INLINE void name##_lanes(const NeapSwarmView *s, const Constants *k, int row);                        \
  __kernel void name(EACH_SLOT(SLOT_PARAMETER) __global const int *links, __global const int *lengths,       \
                     __global float *pairs, int capacity, int count, Constants constants) {                  \
    const NeapSwarmView view = {{EACH_SLOT(SLOT_VALUE)}, links, lengths, pairs, capacity};                   \
    if (get_global_id(0) < count) name##_lanes(&view, &constants, get_global_id(0));                         \
  }                                                                                                          \
  NEAP_INLINE void name##_lanes(const NeapSwarmView *s, const Constants *k, int row)

#else

// For a table of ints, in a pass whose entry has a cost of 0, and which therefore stays on one thread.
#define ADD_TO(integer, amount) (*(integer) += (amount))
#define NEAP_BUNDLE NEAP_LANES
// NOLINTBEGIN(bugprone-macro-parentheses): Constants is a type
#define NEAP_PASS(name, Constants)                                                                           \
  NEAP_INLINE void name##_lanes(const NeapSwarmView *s, const Constants *k, int row);                        \
  static void name(const NeapSwarmView *shared, const void *given, int begin, int end) {                     \
    const NeapSwarmView view = *shared;                                                                      \
    const Constants constants = *(const Constants *)given;                                                   \
    for (int row = begin; row < end; row += NEAP_LANES) name##_lanes(&view, &constants, row);                \
  }                                                                                                          \
  NEAP_INLINE void name##_lanes(const NeapSwarmView *s, __attribute__((unused)) const Constants *k, int row)
// NOLINTEND(bugprone-macro-parentheses)

// An entry of a NeapPass table, with about what a particle costs on one core.
#define NEAP_PASS_ENTRY(name, nanoseconds)                                                                   \
  { #name, name, nanoseconds }

#endif

#define OWN_REAL(column) neap_load(s->slots[column] + row)
#define SET_REAL(column, real) neap_store(s->slots[column] + row, real)
#define OWN_QUAD(column) quads_load(s->slots[column] + 4 * row)
#define SET_QUAD(column, value) quads_store(s->slots[column] + 4 * row, value)
#define PAIR_REAL(j) neap_load(s->pairs + ((j)-s->links))
#define SET_PAIR(j, real) neap_store(s->pairs + ((j)-s->links), real)
#define OTHER_QUAD(column, j) quads_gather(s->slots[column], j)

// NOLINTBEGIN(bugprone-macro-parentheses): j is declared
#define EACH_NEIGHBOUR(j)                                                                                    \
  for (NEAP_GLOBAL const int *j = first_link(s, row), *j##_end = j + s->lengths[row] * NEAP_BUNDLE;          \
       j < j##_end; j += NEAP_BUNDLE)
// NOLINTEND(bugprone-macro-parentheses)

// Asks for the same link of the next bundle. Short lists leave gaps that the processor does not foresee.
#ifdef __OPENCL_VERSION__
#define PREFETCH_LINK(j)
#else
#define PREFETCH_LINK(j) __builtin_prefetch((j) + s->capacity * NEAP_LANES)
#endif

NEAP_INLINE NEAP_GLOBAL const int *first_link(const NeapSwarmView *s, int row) {
  int lane = row % NEAP_BUNDLE;
  return s->links + (long)(row - lane) * s->capacity + lane;
}

// Changes the fourth floats of a column alone, so that the same pass may read its neighbours' other three.
#define SET_FOURTH(column, real) store_fourth(s->slots[column] + 4 * row, real)

NEAP_INLINE void store_fourth(NEAP_GLOBAL float *quads, Real w) {
  for (int lane = 0; lane < NEAP_LANES; lane++) quads[4 * lane + 3] = NEAP_LANE(w, lane);
}
