// Light is swept down from the top, a layer at a time. The sun's share is the layer above, shifted towards
// the sun; the sky's is the layer above, blurred, so that it creeps under overhangs and fades into hollows.

#include "render/daylight.h"

#include <math.h>

#include "core/simd.h"

// A ball's volume over its radius cubed, with its part of the gaps in a close packing.
static const float ROOM = 5.657F;

// A quadratic B-spline, over the three nearest cells.
typedef struct {
  int64_t offsets[3][3];
  float weights[3][3];
} Footprint;

static Footprint footprint_of(const float *centre, int fine, NeapShape shape) {
  Footprint print;
  for (int64_t axis = 0, stride = 1; axis < 3; stride *= shape.size[2 - axis++]) {
    int64_t count = shape.size[2 - axis];
    float place = neap_minf(neap_maxf(centre[axis] * (float)fine, 0), (float)count);
    int64_t cell = (int64_t)place;
    float share = place - (float)cell, *weights = print.weights[axis];
    weights[0] = (1 - share) * (1 - share) / 2, weights[2] = share * share / 2;
    weights[1] = 1 - weights[0] - weights[2];
    for (int i = 0; i < 3; i++)
      print.offsets[axis][i] = stride * neap_min(neap_max(cell + i - 1, 0), count - 1);
  }
  return print;
}

// Adds an amount around a centre, and returns what is there.
static float visit(float *heap, Footprint print, float amount) {
  float sum = 0;
  for (int z = 0; z < 3; z++)
    for (int y = 0; y < 3; y++)
      for (int x = 0; x < 3; x++) {
        float weight = print.weights[0][x] * print.weights[1][y] * print.weights[2][z];
        sum += weight *
               (heap[print.offsets[0][x] + print.offsets[1][y] + print.offsets[2][z]] += weight * amount);
      }
  return sum;
}

bool neap_heap_balls(NeapTensor *heap, NeapTensor *at_centres, const NeapBeads *balls, NeapShape cells,
                     int fine) {
  NEAP_REQUIRE(cells.rank == 3 && neap_shape_count(cells) > 0 && (fine == 1 || fine == 2) && balls->centres,
               "render: a heap needs balls, in a box of 3 axes");
  if (!neap_require_beads(balls, 3)) return false;
  int64_t count = neap_count(balls->radii);
  NeapShape shape = NEAP_SHAPE(fine * cells.size[0], fine * cells.size[1], fine * cells.size[2]);
  if (!neap_zeros(heap, shape) || !neap_empty(at_centres, NEAP_SHAPE(count))) return false;
  for (int pass = 0; pass < 2; pass++)
    for (int64_t i = 0; i < count; i++) {
      float radius = pass == 0 ? balls->radii->floats[i] * (float)fine : 0;
      at_centres->floats[i] = visit(heap->floats, footprint_of(balls->centres->floats + 3 * i, fine, shape),
                                    ROOM * radius * radius * radius);
    }
  return true;
}

// Of a layer's channel, between cells. Beyond the box there is full light.
static float share_at(const float *layer, NeapShape shape, float x, float z) {
  int64_t width = shape.size[2], depth = shape.size[0], left = (int64_t)floorf(x), back = (int64_t)floorf(z);
  float sum = 0, along = x - (float)left, across = z - (float)back;
  for (int64_t k = back; k < back + 2; k++)
    for (int64_t i = left; i < left + 2; i++)
      sum += (i == left ? 1 - along : along) * (k == back ? 1 - across : across) *
             (i >= 0 && i < width && k >= 0 && k < depth ? layer[2 * (k * shape.size[1] * width + i)] : 1);
  return sum;
}

// One of the places above a cell from which it gets light, as shade: 1 less the light.
typedef struct {
  int64_t x, z;
  float weight;
} Tap;

static void add_shade(float *restrict to, const float *restrict from, int64_t width, int64_t depth, Tap tap) {
  for (int64_t z = neap_max(-tap.z, 0); z < neap_min(depth - tap.z, depth); z++)
    for (int64_t x = neap_max(-tap.x, 0), end = neap_min(width - tap.x, width); x < end; x++)
      to[z * width + x] += tap.weight * from[(z + tap.z) * width + x + tap.x];
}

// Carries the shade of the sun, and then that of the sky, down a layer.
static void descend(float *to, const float *from, int64_t width, int64_t depth, const float sun[3],
                    int64_t y) {
  static const int64_t WAYS[2][6][2] = {{{1, 0}, {-1, 1}, {0, -1}, {3, 1}, {-3, 1}, {0, -2}},
                                        {{-1, 0}, {1, -1}, {0, 1}, {-2, -2}, {2, -2}, {0, 4}}};
  int64_t area = width * depth;
  float shift[2] = {sun[0] / sun[1], sun[2] / sun[1]}, low[2] = {floorf(shift[0]), floorf(shift[1])};
  memset(to, 0, 2 * (size_t)area * sizeof *to);
  for (int i = 0; i < 4; i++) {
    int right = i % 2, front = i / 2;
    float weight =
        (1 - fabsf(shift[0] - low[0] - (float)right)) * (1 - fabsf(shift[1] - low[1] - (float)front));
    add_shade(to, from, width, depth, (Tap){(int64_t)low[0] + right, (int64_t)low[1] + front, weight});
  }
  for (int i = 0; i < 6; i++)
    add_shade(to + area, from + area, width, depth, (Tap){WAYS[y % 2][i][0], WAYS[y % 2][i][1], 1.0F / 6});
}

bool neap_shade_heap(NeapTensor *out, const NeapTensor *heap, const NeapTensor *solid, int fine,
                     const float sun[3]) {
  NeapShape shape = heap->shape;
  NEAP_REQUIRE(shape.rank == 3 && heap->type == NEAP_FLOAT32 && (fine == 1 || fine == 2) && sun[1] > 0.1F,
               "render: not a heap, or no sun");
  int64_t depth = shape.size[0], height = shape.size[1], width = shape.size[2], area = width * depth;
  NeapShape coarse =
      NEAP_SHAPE(neap_divide_up(depth, fine), neap_divide_up(height, fine), neap_divide_up(width, fine));
  NeapTensor layers = {0};
  if (!neap_require_field("the solids", solid, coarse) ||
      !neap_empty(out, NEAP_SHAPE(depth, height, width, 2)) || !neap_zeros(&layers, NEAP_SHAPE(2, 2, area)))
    return false;
  for (int64_t y = height - 1; y >= 0; y--) {
    float *shade = layers.floats + y % 2 * 2 * area;
    descend(shade, layers.floats + (y + 1) % 2 * 2 * area, width, depth, sun, y);
    for (int64_t z = 0; z < depth; z++, shade += width) {
      const float *cover =
          solid ? solid->floats + (z / fine * coarse.size[1] + y / fine) * coarse.size[2] : NULL;
      for (int64_t x = 0, at = (z * height + y) * width; x < width; x++, at++) {
        float filled =
            neap_minf(heap->floats[at] + (cover ? neap_maxf(2 * cover[x >> (fine - 1)] - 1, 0) : 0), 1);
        shade[x] = 1 - (out->floats[2 * at] = (1 - shade[x]) * (1 - 0.95F * filled));
        shade[area + x] = 1 - (out->floats[2 * at + 1] = (1 - shade[area + x]) * (1 - 0.8F * filled));
      }
    }
  }
  neap_release(&layers);
  return true;
}

void neap_daylight_at(float shares[2], const NeapTensor *daylight, const float point[3]) {
  NeapShape shape = daylight->shape;
  float y = neap_minf(neap_maxf(point[1] - 0.5F, 0), (float)shape.size[1] - 1);
  int64_t low = (int64_t)y, rows[2] = {low, neap_min(low + 1, shape.size[1] - 1)};
  for (int channel = 0; channel < 2; channel++) {
    float ends[2];
    for (int i = 0; i < 2; i++)
      ends[i] = share_at(daylight->floats + 2 * rows[i] * shape.size[2] + channel, shape, point[0] - 0.5F,
                         point[2] - 0.5F);
    shares[channel] = ends[0] + (y - (float)low) * (ends[1] - ends[0]);
  }
}
