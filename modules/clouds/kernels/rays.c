// Draws a block of pixels on the processor.
//
// Its rays wait in a queue, and each pass takes a step for all of them. Those that stop drop out to be lit,
// which keeps the vectors full; and no vector waits for the one before it.
#include "clouds/kernels.h"
#include "clouds/light.h"
#include "particles/compress.h"

enum { PIXELS = BLOCK_WIDTH * BLOCK_HEIGHT, TILES = PIXELS / (TILE * TILE), ACROSS = BLOCK_WIDTH / TILE };

// A pixel's light as take_light gives it.
typedef float Light __attribute__((vector_size(4 * sizeof(float))));

typedef struct {
  Model model;
  View view;
  int left, top, width, height;
  PuffSet set; // that its rays may meet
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
#pragma GCC unroll 16
  for (int i = 0; i < FIELDS; i++)
    neap_store(queue->fields[i] + count, lanes_compress(((const Real *)entry)[i], lanes));
  return count + __builtin_popcount(lanes);
}

NEAP_INLINE Mask is_shown(const Block *block, Whole x, Whole y) {
  return (x < block->width) & (y < block->height);
}

NEAP_INLINE void scout_tiles(Cone *cones, const Block *block) {
  for (int i = 0; i < TILES / NEAP_LANES; i++) {
    Whole tiles = LANE_NUMBERS + i * NEAP_LANES, x = tiles % ACROSS * TILE, y = tiles / ACROSS * TILE;
    cones[i] = cone_of(&block->model, &block->view, to_real(block->left + x), to_real(block->top + y));
    cones[i].moves &= is_shown(block, x, y);
  }
  for (bool moved = true; moved;) {
    moved = false;
    for (Cone *cone = cones; cone < cones + TILES / NEAP_LANES; cone++)
      if (lanes_any(cone->moves)) scout(cone, &block->model, &block->view), moved = true;
  }
}

// Queues the rays that may meet cloud, tile by tile, since neighbours look up the same things.
SHARED void launch(Queue *moving, Block *block) {
  const Model *model = &block->model;
  const View *view = &block->view;
  Cone cones[TILES / NEAP_LANES];
  scout_tiles(cones, block);
  for (int first = 0; first < PIXELS; first += NEAP_LANES) {
    int tile = first / (TILE * TILE);
    const Cone *cone = cones + tile / NEAP_LANES;
    Real near = neap_splat(cone->near[tile % NEAP_LANES]), far = neap_splat(cone->far[tile % NEAP_LANES]);
    Whole x = tile % ACROSS * TILE + LANE_NUMBERS % TILE,
          y = tile / ACROSS * TILE + first / TILE % TILE + LANE_NUMBERS / TILE;
    Mask counts = is_shown(block, x, y) & (near < far);
    if (!lanes_any(counts)) continue;
    Triple direction = direction_of(view, to_real(block->left + x), to_real(block->top + y));
    Entry entry = {ray_of(model, view, &block->set, direction, near, far), to_real(y * BLOCK_WIDTH + x)};
    moving->count = append(moving, moving->count, &entry, counts & goes_on(&entry.ray));
  }
}

// Two short loops overlap their vectors better than one long one.
SHARED void march_all(Queue *restrict moving, Queue *restrict stopped, const Block *restrict block) {
  Sample samples[PIXELS / NEAP_LANES];
  int count = moving->count, kept = 0;
  pad(moving);
  for (int first = 0; first < count; first += NEAP_LANES) {
    Ray ray = entry_at(moving, first).ray;
    samples[first / NEAP_LANES] = sample_ray(&ray, &block->model, &block->view, &block->set);
  }
  for (int first = 0; first < count; first += NEAP_LANES) {
    Entry entry = entry_at(moving, first);
    Mask moves = march(&entry.ray, &block->view, samples[first / NEAP_LANES]);
    kept = append(moving, kept, &entry, moves);
    Mask stops = (moves == 0) & (entry.ray.weight > 0);
    if (NEAP_LANES == 16 || lanes_any(stops)) stopped->count = append(stopped, stopped->count, &entry, stops);
  }
  moving->count = kept;
}

SHARED void light_all(Queue *restrict moving, Queue *restrict stopped, Block *block) {
  pad(stopped);
  for (int first = 0; first < stopped->count; first += NEAP_LANES) {
    Entry entry = entry_at(stopped, first);
    Light lights[NEAP_LANES];
    quads_store((float *)lights, take_light(&entry.ray, &block->model, &block->view));
    Whole pixels = to_whole(entry.pixel);
    for (int lane = 0; lane < NEAP_LANES; lane++) block->lights[pixels[lane]] += lights[lane];
    moving->count = append(moving, moving->count, &entry, goes_on(&entry.ray));
  }
  stopped->count = 0;
}

SHARED void trace(Block *block) {
  Queue moving, stopped;
  moving.count = stopped.count = 0;
  launch(&moving, block);
  while (moving.count > 0) {
    march_all(&moving, &stopped, block);
    if (stopped.count >= moving.count) light_all(&moving, &stopped, block);
  }
}

static void draw_block(float *picture, const Model *model, const View *view, int left, int top) {
  Block block = {.model = *model, .view = *view, .left = left, .top = top};
  block.width = (int)neap_min(BLOCK_WIDTH, view->width - left),
  block.height = (int)neap_min(BLOCK_HEIGHT, view->height - top);
  trace(&block);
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
