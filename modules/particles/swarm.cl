// A swarm's sort, search and totals on a device. swarm_device.c runs them.

typedef struct {
  int cells[3];
  float per_side, reach; // the second is a square
} Cells;

NEAP_INLINE int3 cell_of(Cells grid, float4 position) {
  float3 last = (float3)(grid.cells[0] - 1, grid.cells[1] - 1, grid.cells[2] - 1);
  return convert_int3(fmin(fmax(position.xyz * grid.per_side, 0.0F), last));
}

NEAP_INLINE int cell_number(Cells grid, int x, int y, int z) {
  return x + grid.cells[0] * (y + grid.cells[1] * z);
}

// A counting sort. `flags` has the longest list, and whether a position is not finite.
__kernel void swarm_count(__global const float4 *position, __global int2 *tickets, __global int *counts,
                          __global int *flags, Cells grid, int count) {
  int row = get_global_id(0);
  if (row >= count) return;
  if (!all(isfinite(position[row].xyz))) flags[1] = 1;
  int3 cell = cell_of(grid, position[row]);
  int key = cell_number(grid, cell.x, cell.y, cell.z);
  tickets[row] = (int2)(key, atomic_inc(counts + key));
}

// A prefix sum, in levels that follow one another in the buffer. Each number of a level sums `run` of the
// level below.
__kernel void swarm_sum_runs(__global int *levels, int first, int count, int run) {
  int begin = get_global_id(0) * run, sum = 0;
  if (begin >= count) return;
  for (int i = begin; i < min(begin + run, count); i++) sum += levels[first + i];
  levels[first + count + get_global_id(0)] = sum;
}

__kernel void swarm_scan_runs(__global int *levels, int first, int count, int run) {
  int begin = get_global_id(0) * run;
  if (begin >= count) return;
  int sum = count > run ? levels[first + count + get_global_id(0)] : 0;
  for (int i = begin; i < min(begin + run, count); i++) {
    int own = levels[first + i];
    levels[first + i] = sum, sum += own;
  }
}

__kernel void swarm_scatter(__global const int2 *tickets, __global const int *starts, __global int *members,
                            int count) {
  int row = get_global_id(0);
  if (row < count) members[starts[tickets[row].x] + tickets[row].y] = row;
}

// Tickets are drawn in any order. Ranking a cell's members by their rows makes the sort stable.
__kernel void swarm_rank(__global const int2 *tickets, __global const int *starts,
                         __global const int *members, __global int *order, int count) {
  int row = get_global_id(0);
  if (row >= count) return;
  int begin = starts[tickets[row].x], end = starts[tickets[row].x + 1], rank = 0;
  if (end - begin > 4096)
    rank = tickets[row].y; // the search will refuse such a crowd
  else
    for (int i = begin; i < end; i++) rank += members[i] < row;
  order[begin + rank] = row;
}

__kernel void swarm_sort_reals(__global int *to, __global const int *from, __global const int *order,
                               int count) {
  if (get_global_id(0) < count) to[get_global_id(0)] = from[order[get_global_id(0)]];
}

__kernel void swarm_sort_quads(__global int4 *to, __global const int4 *from, __global const int *order,
                               int count) {
  if (get_global_id(0) < count) to[get_global_id(0)] = from[order[get_global_id(0)]];
}

__kernel void swarm_list(__global const float4 *position, __global const int *starts, __global int *links,
                         __global int *lengths, __global int *flags, Cells grid, int capacity, int most,
                         int count) {
  int row = get_global_id(0), lane = row % NEAP_DEVICE_BUNDLE, length = 0;
  if (row >= count) return;
  float4 own = position[row];
  int3 cell = cell_of(grid, own), low = max(cell - 1, (int3)0);
  int3 high = min(cell + 1, (int3)(grid.cells[0], grid.cells[1], grid.cells[2]) - 1);
  links += (long)(row - lane) * capacity + lane;
  for (int z = low.z; z <= high.z; z++)
    for (int y = low.y; y <= high.y; y++) {
      int end = starts[cell_number(grid, high.x, y, z) + 1];
      for (int other = starts[cell_number(grid, low.x, y, z)]; other < end && length < most; other++) {
        float4 apart = own - position[other];
        if (apart.x * apart.x + apart.y * apart.y + apart.z * apart.z < grid.reach && other != row) {
          if (length < capacity) links[length * NEAP_DEVICE_BUNDLE] = 4 * other;
          length++;
        }
      }
    }
  lengths[row] = min(length, capacity);
  if (length > capacity) atomic_max(flags, length);
}

// Totals. Each work group leaves a sum and a maximum of four floats, and a second launch combines those.

#define TOTAL_GROUP 64

NEAP_INLINE void combine(__global float8 *results, __local float8 *shared, float8 own) {
  int item = get_local_id(0);
  shared[item] = own;
  for (int width = TOTAL_GROUP / 2; width > 0; width /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < width)
      shared[item] =
          (float8)(shared[item].lo + shared[item + width].lo, fmax(shared[item].hi, shared[item + width].hi));
  }
  if (item == 0) results[get_group_id(0)] = shared[0];
}

// Each `spread` work groups cover the column. With `is_grouped`, the n-th set takes the quads of group n.
__kernel void swarm_total(__global const float *column, __global float8 *results, int width, int count,
                          int spread, int is_grouped) {
  __local float8 shared[TOTAL_GROUP];
  float4 sum = 0, most = -INFINITY;
  float group = get_group_id(0) / spread + 1;
  for (int row = get_global_id(0) % (spread * TOTAL_GROUP); row < count; row += spread * TOTAL_GROUP) {
    float4 value = width == 4 ? ((__global const float4 *)column)[row] : (float4)(column[row], 0, 0, 0);
    if (!is_grouped || value.w == group) sum += value, most = fmax(most, value);
  }
  combine(results, shared, (float8)(sum, most));
}

__kernel void swarm_finish_total(__global const float8 *parts, __global float8 *results, int spread) {
  __local float8 shared[TOTAL_GROUP];
  float4 sum = 0, most = -INFINITY;
  for (int i = get_local_id(0); i < spread; i += TOTAL_GROUP) {
    float8 part = parts[get_group_id(0) * spread + i];
    sum += part.lo, most = fmax(most, part.hi);
  }
  combine(results, shared, (float8)(sum, most));
}
