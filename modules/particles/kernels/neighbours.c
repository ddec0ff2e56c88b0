// The particles of one cell share their candidates, which are packed once. Each then runs through them in
// whole vectors, with no branch.
#include "particles/kernels/neighbours.h"

#include "particles/compress.h"
#include "particles/lanes.h"

enum { MAX_CANDIDATES = 8 * NEAP_MAX_NEIGHBOURS };

typedef struct {
  _Alignas(64) float axes[3][MAX_CANDIDATES + NEAP_LANES];
  _Alignas(64) int32_t links[MAX_CANDIDATES + NEAP_LANES];
  int count;
  int32_t end; // the row after the cell's last
} Candidates;

typedef int32_t Found[NEAP_MAX_NEIGHBOURS + 2 * NEAP_LANES];

static void split(void *context, int begin, int end) {
  const NeapListing *listing = context;
  for (int row = begin; row < end; row += NEAP_LANES) {
    Triple position = quads_load(listing->quads + 4 * row).v;
    neap_store(listing->axes[0] + row, position.x);
    neap_store(listing->axes[1] + row, position.y);
    neap_store(listing->axes[2] + row, position.z);
  }
}

NEAP_INLINE void store_links(int32_t *to, Mask links) {
  memcpy(to, &links, sizeof links);
}

// False if there are too many.
NEAP_INLINE bool pack(Candidates *candidates, const NeapListing *listing, int row) {
  const NeapCellList *cells = listing->cells;
  const NeapBins *bins = &cells->bins;
  int at[3], low[3], high[3], count = 0;
  for (int axis = 0; axis < 3; axis++) {
    at[axis] = neap_cell_along(listing->axes[axis][row] * (float)(1 / bins->side), bins->cells[axis]);
    low[axis] = at[axis] - (at[axis] > 0), high[axis] = at[axis] + (at[axis] + 1 < bins->cells[axis]);
  }
  candidates->end = cells->starts[neap_cell_number(bins, at[0], at[1], at[2]) + 1];
  for (int z = low[2]; z <= high[2]; z++)
    for (int y = low[1]; y <= high[1]; y++) {
      const int32_t *starts = cells->starts + neap_cell_number(bins, 0, y, z);
      int first = starts[low[0]], length = starts[high[0] + 1] - first;
      if (count + length > MAX_CANDIDATES) return false;
      for (int i = 0; i < length; i += NEAP_LANES) {
        __asm__("" : "+r"(i)); // or the compiler calls memcpy for a vector or two
        for (int axis = 0; axis < 3; axis++)
          neap_store(candidates->axes[axis] + count + i, neap_load(listing->axes[axis] + first + i));
        store_links(candidates->links + count + i, 4 * (LANE_NUMBERS + (first + i)));
      }
      count += length;
    }
  for (int axis = 0; axis < 3; axis++) neap_store(candidates->axes[axis] + count, neap_splat(NEAP_FAR));
  candidates->count = count;
  return true;
}

// Writes the links that are within reach, other than one's own, and then anything. Returns how many.
NEAP_INLINE int keep_near(int32_t *to, Mask links, Real squares, float reach, int32_t own) {
#if NEAP_LANES == 16
  LaneSet kept = _mm512_mask_cmp_ps_mask(_mm512_cmpneq_epi32_mask((Integers)links, _mm512_set1_epi32(own)),
                                         squares, neap_splat(reach), _CMP_LT_OQ);
#elif NEAP_LANES == 8
  LaneSet kept = (LaneSet)_mm256_movemask_ps((Real)((squares < reach) & (links != own)));
#else
  LaneSet kept = lanes_equal((squares < reach) & (links != own), -1);
#endif
  store_links(to, (Mask)lanes_compress((Real)links, kept));
  return __builtin_popcount(kept);
}

NEAP_INLINE int find(Found found, const Candidates *candidates, const NeapListing *listing, int row) {
  Triple own = triple_splat(listing->axes[0][row], listing->axes[1][row], listing->axes[2][row]);
  float radius = (float)listing->cells->bins.side;
  int count = 0;
  for (int i = 0, end = candidates->count; i < end && count < NEAP_MAX_NEIGHBOURS; i += NEAP_LANES) {
    Triple apart =
        triple_subtract(own, triple(neap_load(candidates->axes[0] + i), neap_load(candidates->axes[1] + i),
                                    neap_load(candidates->axes[2] + i)));
    Mask links;
    memcpy(&links, candidates->links + i, sizeof links);
    count += keep_near(found + count, links, triple_dot(apart, apart), radius * radius, 4 * row);
  }
  return count;
}

// Turns a list for each lane into a vector for each rank, four ranks at a time.
NEAP_INLINE void interleave(int32_t *links, Found found[NEAP_LANES], Mask counts, int length, int padding) {
  int32_t offsets[NEAP_LANES];
  for (int lane = 0; lane < NEAP_LANES; lane++) offsets[lane] = lane * (int)(sizeof(Found) / sizeof(int32_t));
  Real padded = (Real)(padding - (Mask){0});
  for (int rank = 0; rank < length; rank += 4) {
    Quad four = quads_gather((const float *)(const void *)&found[0][rank], offsets);
    Real ranks[4] = {four.v.x, four.v.y, four.v.z, four.w};
    for (int i = 0; i < 4; i++)
      store_links(links + (rank + i) * NEAP_LANES, (Mask)neap_blend(counts > rank + i, ranks[i], padded));
  }
}

static void list(void *context, int begin, int end) {
  NeapListing *listing = context;
  Candidates candidates;
  Found found[NEAP_LANES];
  int longest = candidates.end = candidates.count = 0;
  for (int first = begin; first < end && longest < NEAP_MAX_NEIGHBOURS; first += NEAP_LANES) {
    Mask counts = {0};
    int length = 0;
    for (int lane = 0, row = first; lane < NEAP_LANES && row < end && length < NEAP_MAX_NEIGHBOURS;
         lane++, row++) {
      bool is_packed = row < candidates.end || pack(&candidates, listing, row);
      int count = is_packed ? find(found[lane], &candidates, listing, row) : NEAP_MAX_NEIGHBOURS;
      counts[lane] = count, length = (int)neap_max(length, count);
    }
    longest = (int)neap_max(longest, length);
    listing->lengths[first] = length = (int)neap_min(length, listing->capacity);
    interleave(listing->links + (int64_t)first * listing->capacity, found, counts, length, listing->padding);
  }
  int known = atomic_load(&listing->longest);
  while (longest > known && !atomic_compare_exchange_weak(&listing->longest, &known, longest)) continue;
}

const NeapNeighbourKernels NEAP_KERNELS(neap_neighbour_kernels) = {split, list};
