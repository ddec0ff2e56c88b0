// Draws a block of pixels on the processor.
//
// Rays through puffs go a tile at a time, since neighbours share a short list of puffs. The map is the same
// for all rays, so those of a whole block wait in a queue, and each pass takes a step for all of them. Rays
// that stop drop out, which keeps the vectors full; and no vector waits for the one before it.
#include "clouds/kernels.h"
#include "clouds/light.h"

enum { PIXELS = BLOCK_WIDTH * BLOCK_HEIGHT, TILES = PIXELS / (TILE * TILE), ACROSS = BLOCK_WIDTH / TILE };

// A pixel's light as take_light gives it.
typedef float Light __attribute__((vector_size(4 * sizeof(float))));

typedef struct {
  Model model;
  View view;
  int left, top, width, height;
  Light lights[PIXELS];
} Block;

typedef struct {
  Ray ray;
  Real pixel; // its number in the block
} Entry;

enum { FIELDS = sizeof(Entry) / sizeof(Real) };

typedef struct {
  _Alignas(Real) float fields[FIELDS][PIXELS + NEAP_LANES];
  int count;
} Queue;

// Fills the last vector with rays that have ended.
NEAP_INLINE void pad(Queue *queue) {
  for (int i = 0; i < FIELDS; i++) neap_store(queue->fields[i] + queue->count, neap_splat(0));
}

NEAP_INLINE Entry entry_at(const Queue *queue, int first) {
  Entry entry;
#pragma GCC unroll 16
  for (int i = 0; i < FIELDS; i++) ((Real *)&entry)[i] = neap_load(queue->fields[i] + first);
  return entry;
}

// Writes the chosen lanes from `count` on, and then anything. Returns the new count.
NEAP_INLINE int append(Queue *queue, int count, const Entry *entry, Mask chosen) {
  LaneSet lanes = lanes_equal(chosen, -1);
#if NEAP_LANES < 16
  int order = 0; // three bits for each lane
  for (int lane = NEAP_LANES - 1; lane >= 0; lane--)
    order = order << 3 * (lanes >> lane & 1) | (chosen[lane] & lane);
#endif
#pragma GCC unroll 16
  for (int i = 0; i < FIELDS; i++) {
    Real field = ((const Real *)entry)[i];
#if NEAP_LANES == 16
    field = _mm512_mask_compress_ps(field, (__mmask16)lanes, field);
#elif NEAP_LANES == 8
    field = _mm256_permutevar8x32_ps(field, (Integers)(order >> 3 * LANE_NUMBERS));
#else
    field = (Real){field[order & 3], field[order >> 3 & 3], field[order >> 6 & 3], field[order >> 9]};
#endif
    neap_store(queue->fields[i] + count, field);
  }
  return count + __builtin_popcount(lanes);
}

NEAP_INLINE void add_light(Block *block, Whole pixels, Quad light) {
  Light lights[NEAP_LANES];
  quads_store((float *)lights, light);
  for (int lane = 0; lane < NEAP_LANES; lane++) block->lights[pixels[lane]] += lights[lane];
}

// The numbers of a vector of pixels, where `first` counts them tile by tile.
NEAP_INLINE Whole pixels_from(int first) {
  int tile = first / (TILE * TILE), y = tile / ACROSS * TILE + first / TILE % TILE;
  return y * BLOCK_WIDTH + tile % ACROSS * TILE + (LANE_NUMBERS / TILE * BLOCK_WIDTH + LANE_NUMBERS % TILE);
}

NEAP_INLINE Mask is_shown(const Block *block, Whole pixels) {
  return (pixels % BLOCK_WIDTH < block->width) & (pixels / BLOCK_WIDTH < block->height);
}

NEAP_INLINE Triple direction_at(const Block *block, Whole pixels) {
  return direction_of(&block->view, to_real(block->left + pixels % BLOCK_WIDTH),
                      to_real(block->top + pixels / BLOCK_WIDTH));
}

SHARED void trace_puffs(Block *block) {
  for (int first = 0; first < PIXELS; first += NEAP_LANES) {
    Whole pixels = pixels_from(first);
    if (!lanes_any(is_shown(block, pixels))) continue;
    Quad light =
        trace(&block->model, &block->view, direction_at(block, pixels), neap_splat(0), neap_splat(FARTHEST));
    if (lanes_any(light.w > 0)) add_light(block, pixels, light);
  }
}

// Scouts the tiles, and queues the rays that may meet cloud.
SHARED void launch(Queue *moving, const Block *block) {
  const Model *model = &block->model;
  const View *view = &block->view;
  Cone cones[TILES / NEAP_LANES];
  for (int i = 0; i < TILES / NEAP_LANES; i++) {
    Whole tiles = LANE_NUMBERS + i * NEAP_LANES, x = tiles % ACROSS * TILE, y = tiles / ACROSS * TILE;
    cones[i] = cone_of(model, view, to_real(block->left + x), to_real(block->top + y));
    cones[i].moves &= is_shown(block, y * BLOCK_WIDTH + x);
  }
  for (bool moved = true; moved;) {
    moved = false;
    for (Cone *cone = cones; cone < cones + TILES / NEAP_LANES; cone++)
      if (lanes_any(cone->moves)) scout(cone, model, view), moved = true;
  }
  moving->count = 0;
  for (int first = 0; first < PIXELS; first += NEAP_LANES) {
    int tile = first / (TILE * TILE);
    const Cone *cone = cones + tile / NEAP_LANES;
    float near = cone->near[tile % NEAP_LANES], far = cone->far[tile % NEAP_LANES];
    if (near >= far) continue;
    Whole pixels = pixels_from(first);
    Entry entry = {ray_of(model, view, direction_at(block, pixels), neap_splat(near), neap_splat(far)),
                   to_real(pixels)};
    moving->count = append(moving, moving->count, &entry, goes_on(&entry.ray));
  }
}

// Two short loops overlap their vectors better than one long one.
SHARED void march_all(Queue *restrict moving, Queue *restrict stopped, const Block *restrict block) {
  Sample samples[PIXELS / NEAP_LANES];
  int count = moving->count, kept = 0;
  pad(moving);
  for (int first = 0; first < count; first += NEAP_LANES) {
    Ray ray = entry_at(moving, first).ray;
    samples[first / NEAP_LANES] =
        sample_map(&block->model, place_of(&ray, &block->view), probe_of(&ray, &block->view, ray.steps > 0));
  }
  for (int first = 0; first < count; first += NEAP_LANES) {
    Entry entry = entry_at(moving, first);
    Mask moves = march(&entry.ray, &block->view, samples[first / NEAP_LANES], entry.ray.steps > 0);
    kept = append(moving, kept, &entry, moves);
    stopped->count = append(stopped, stopped->count, &entry, (moves == 0) & (entry.ray.weight > 0));
  }
  moving->count = kept;
}

SHARED void light_all(Queue *restrict moving, Queue *restrict stopped, Block *block) {
  pad(stopped);
  for (int first = 0; first < stopped->count; first += NEAP_LANES) {
    Entry entry = entry_at(stopped, first);
    add_light(block, to_whole(entry.pixel), take_light(&entry.ray, &block->model, &block->view));
    moving->count = append(moving, moving->count, &entry, goes_on(&entry.ray));
  }
  stopped->count = 0;
}

SHARED void trace_map(Block *block) {
  Queue moving, stopped;
  launch(&moving, block);
  for (stopped.count = 0; moving.count > 0;) {
    march_all(&moving, &stopped, block);
    if (stopped.count >= moving.count) light_all(&moving, &stopped, block);
  }
}

static void draw_block(float *picture, const Model *model, const View *view, int left, int top) {
  Block block = {.model = *model, .view = *view, .left = left, .top = top};
  block.width = (int)neap_min(BLOCK_WIDTH, view->width - left),
  block.height = (int)neap_min(BLOCK_HEIGHT, view->height - top);
  (model->shape.is_map ? trace_map : trace_puffs)(&block);
  for (int y = 0; y < block.height; y++) {
    float planes[3][BLOCK_WIDTH], *row = picture + 3 * ((int64_t)(top + y) * view->width + left);
    for (int x = 0; x < block.width; x += NEAP_LANES) {
      Triple colour =
          pixel_colour(model, view, to_real(left + x + LANE_NUMBERS), neap_splat((float)(top + y)),
                       quads_load((const float *)(block.lights + y * BLOCK_WIDTH + x)));
      neap_store(planes[0] + x, colour.x), neap_store(planes[1] + x, colour.y),
          neap_store(planes[2] + x, colour.z);
    }
    for (int x = 0; x < block.width; x++)
      for (int i = 0; i < 3; i++) row[3 * x + i] = planes[i][x];
  }
}

const NeapRayKernels NEAP_KERNELS(neap_ray_kernels) = {draw_block};
