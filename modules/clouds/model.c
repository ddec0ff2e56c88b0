// From parcels to what the kernels draw: a puff for each, or the cloud map of Goswami (2019).
#include <math.h>

#include "clouds/kernels.h"
#include "core/memory.h"
#include "core/random.h"
#include "core/simd.h"
#include "core/threads.h"

// The liquid water at which a parcel's cloud has two thirds of its size, of its crispness, and of its mark on
// the map.
static const double GROWN = 0.8e-4, CRISP = 2.2e-4, TOWERING = 3e-4;

// The seconds over which a layer follows its parcels. They are too few for one moment to speak for it.
static const double MEMORY = 900;

// How far outside a cloud its map turns steep, in metres, and by how much.
static const float SKIRT = 50, STEEPNESS = 2;

static double unit_hash(uint64_t key, int draw) {
  return (double)(neap_hash(key, draw) >> 11) * 0x1p-53;
}

// From 0 towards 1, as the condensed fraction grows.
static double growth(const NeapParcel *parcel, double scale) {
  return parcel->base < 0 ? 0 : -expm1(-parcel->condensed * parcel->water / scale);
}

static Puff puff_of(const NeapParcel *parcel) {
  double radius = parcel->radius, size = growth(parcel, GROWN),
         height = fmax(parcel->position[1] - parcel->base, 0);
  Puff puff = {.base = parcel->base, .thinness = 1 - growth(parcel, CRISP)};
  // A parcel that dries out sinks beneath its own billows, which leaves rags.
  puff.billow = radius * (1.3 + 0.3 * puff.thinness);
  puff.radius = radius * size - BILLOW_REACH * puff.billow * (1 - size);
  puff.stem = fmin(height, 5 * radius * size), puff.flare = 0.19 * size * size;
  for (int axis = 0; axis < 2; axis++)
    puff.lean[axis] = 0.5 * (unit_hash((uint64_t)parcel->id, 3 + axis) - 0.5);
  puff.noise_scale = 8.5 / radius;
  for (int axis = 0; axis < 3; axis++) {
    puff.centre[axis] = parcel->position[axis], puff.velocity[axis] = parcel->velocity[axis];
    puff.noise_origin[axis] = NOISE_SIDE * unit_hash((uint64_t)parcel->id, axis);
  }
  // A thermal rolls, so its surface lags its centre.
  puff.noise_origin[1] += fmod(0.012 * parcel->age, NOISE_SIDE * 10);
  puff.bound_height = puff.centre[1] - puff.stem / 2;
  double bottom = puff.radius + BILLOW_REACH * puff.billow + puff.flare * puff.stem;
  puff.width = PUFF_WIDTH * bottom + hypotf(puff.lean[0], puff.lean[1]) * puff.stem;
  puff.bound_radius = fmax(hypotf(puff.width, puff.stem / 2), bottom + puff.stem / 2);
  // Where the stem stops short of the base, its round end bulges past the corner of that cylinder.
  if (puff.stem < height) puff.bound_radius = puff.width + puff.stem / 2;
  return puff;
}

static void make_puffs(OwnedModel *out, const NeapParcel *parcels, int count) {
  Shape *shape = &out->model.shape;
  for (int i = 0; i < count; i++) {
    if (growth(&parcels[i], GROWN) == 0) continue;
    Puff puff = out->puffs[shape->puffs++] = puff_of(&parcels[i]);
    shape->base = shape->puffs == 1 ? puff.base : neap_minf(shape->base, puff.base);
    shape->top = neap_maxf(shape->top, puff.centre[1] + puff.radius + BILLOW_REACH * puff.billow);
  }
}

typedef struct {
  const Model *model;
  const MapPlan *plan;
  float *values;
} MapJob;

static void map_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const MapJob *job = context;
  for (int64_t z = begin; z < end; z++)
    NEAP_DISPATCH(neap_sky_kernels)->map_row(job->values + z * MAP_SIDE, job->model, job->plan, (int)z);
}

// The value that a share of the map lies above, from a histogram of some of it.
static float level_under(const float *values, double share) {
  enum { BINS = 512, STRIDE = 13 };
  const float width = MAP_RANGE / BINS;
  int counts[BINS] = {0}, count = 0, bin = BINS - 1;
  for (int i = 0; i < MAP_SIDE * MAP_SIDE; i += STRIDE, count++)
    counts[(int)neap_minf(neap_maxf((values[i] + MAP_RANGE / 2) / width, 0), BINS - 1)]++;
  double left = share * count;
  for (; bin > 0 && (left > counts[bin] || counts[bin] == 0); bin--) left -= counts[bin];
  return width * (float)(bin + 1 - left / fmax(counts[bin], 1)) - MAP_RANGE / 2;
}

// Counts the map from `level`. Around a cloud it then falls steeply, and past the billows' reach by the
// distance to the nearest place within it, so that rays cross clear air in long steps. The distance is along
// an octagon.
static void carve_map(float *values, float *distances, float level, float texel) {
  const float reach = BILLOW_REACH * MAP_BILLOW, straight = 0.93F * texel, diagonal = 1.31F * texel;
  for (int i = 0; i < MAP_SIDE * MAP_SIDE; i++) {
    values[i] = neap_minf(values[i] - level, STEEPNESS * (values[i] - level + SKIRT) - SKIRT);
    distances[i] = values[i] > -reach ? 0 : MAP_RANGE;
  }
  // Sweeps go from row to row both ways, then likewise across the transpose; each goes on a little past the
  // seam.
  for (int pass = 0; pass < 4; pass++) {
    for (int step = 0, way = pass % 2 ? -1 : 1; step < MAP_SIDE + 32; step++) {
      const float *before = distances + ((step - 1) * way & (MAP_SIDE - 1)) * MAP_SIDE;
      float *row = distances + (step * way & (MAP_SIDE - 1)) * MAP_SIDE, padded[MAP_SIDE + 2];
      memcpy(padded + 1, before, sizeof(float) * MAP_SIDE);
      padded[0] = before[MAP_SIDE - 1], padded[MAP_SIDE + 1] = before[0];
      for (int x = 0; x < MAP_SIDE; x++)
        row[x] = neap_minf(neap_minf(row[x], padded[x + 1] + straight),
                           neap_minf(padded[x], padded[x + 2]) + diagonal);
    }
    for (int z = 0; pass % 2 && z < MAP_SIDE; z++)
      for (int x = 0; x < z; x++) {
        float swapped = distances[z * MAP_SIDE + x];
        distances[z * MAP_SIDE + x] = distances[x * MAP_SIDE + z], distances[x * MAP_SIDE + z] = swapped;
      }
  }
  for (int i = 0; i < MAP_SIDE * MAP_SIDE; i++)
    if (distances[i] > 0) values[i] = -reach - (distances[i] - straight / 2);
}

// Returns the largest value.
static float pack_map(unsigned *words, float *values) {
  int largest = 0;
  for (int i = 0; i < MAP_SIDE * MAP_SIDE; i++)
    values[i] = neap_minf(neap_maxf(values[i] * (65536 / MAP_RANGE) + 32768, 0), 65535);
  for (int z = 0; z < MAP_SIDE; z++) {
    const float *row = values + z * MAP_SIDE, *next = values + (z + 1) % MAP_SIDE * MAP_SIDE;
    unsigned *to = words + z * (MAP_SIDE + 1);
    for (int x = 0; x < MAP_SIDE; x++) {
      to[x] = ((unsigned)(int)row[x] | (unsigned)(int)next[x] << 16) ^ 0x80008000;
      largest = (int)row[x] > largest ? (int)row[x] : largest;
    }
    to[MAP_SIDE] = to[0];
  }
  return (float)(largest - 32768) * (MAP_RANGE / 65536);
}

bool neap_follow_layer(NeapLayer *layer, const NeapTensor *given, double dt) {
  if (!neap_require_parcels(given)) return false;
  double kept = exp(-dt / MEMORY), total = kept * layer->activity;
  double base = total * layer->base, depth = total * layer->depth;
  const NeapParcel *parcels = (const NeapParcel *)given->floats;
  for (const NeapParcel *parcel = parcels; parcel < parcels + given->shape.size[0]; parcel++) {
    double weight = (1 - kept) * growth(parcel, GROWN);
    total += weight, base += weight * parcel->base;
    depth += weight * (fmax(parcel->position[1] - parcel->base, 0) + parcel->radius);
  }
  *layer = total > 1e-9 ? (NeapLayer){total, base / total, depth / total} : (NeapLayer){0, 0, 0};
  return true;
}

static Mark mark_of(const NeapParcel *parcel, const NeapSky *sky) {
  double x = (parcel->position[0] - sky->wind[0] * sky->time) / sky->tile,
         z = (parcel->position[2] - sky->wind[1] * sky->time) / sky->tile;
  return (Mark){x - floor(x), z - floor(z), fmin(6 * parcel->radius / sky->tile, 0.5),
                fmin(2.6 * parcel->radius, 1000) * growth(parcel, TOWERING)};
}

// The parcels stand for all the thermals of the layer. Together they set its base, its depth, and whether the
// noise makes cloud at all; and each raises a large cloud where it is.
static bool make_map(OwnedModel *out, const NeapSky *sky, const NeapParcel *parcels, int count) {
  const NeapLayer *layer = &sky->layer;
  if (layer->activity == 0 || sky->cover == 0) return true;
  Mark marks[NEAP_MAX_PARCELS];
  MapPlan plan = {.marks = marks, .tile = sky->tile};
  for (int i = 0; i < count; i++)
    if (growth(&parcels[i], GROWN) > 0) marks[plan.count++] = mark_of(&parcels[i], sky);
  for (int axis = 0; axis < 3; axis++) plan.origin[axis] = NOISE_SIDE * unit_hash(sky->key, axis);
  plan.origin[1] += fmod(sky->time / 300, NOISE_SIDE);
  float *values = neap_allocate(2 * sizeof(float) * MAP_SIDE * MAP_SIDE);
  out->model.map = out->map = values ? neap_allocate(sizeof(unsigned) * MAP_WORDS) : NULL;
  if (out->map) {
    neap_parallel_for(MAP_SIDE, 3000, map_rows, &(MapJob){&out->model, &plan, values});
    // Seen from above, billows widen a cloud.
    double level = level_under(values, sky->cover) + 0.07 * MAP_BILLOW + 2000 * exp(-3 * layer->activity);
    carve_map(values, values + MAP_SIDE * MAP_SIDE, level, sky->tile / MAP_SIDE);
    double reach = BILLOW_REACH * MAP_BILLOW, widest = fmax(pack_map(out->map, values) + reach, 0);
    // A cloud that reaches about 500 m in from its edge is as deep as the mean parcel's.
    double narrowing = 250 / pow(fmax(layer->depth, 100), 2);
    double tallest = (sqrt(MAP_LEAN * MAP_LEAN + 4 * narrowing * widest) - MAP_LEAN) / (2 * narrowing);
    double x = sky->wind[0] * sky->time, z = sky->wind[1] * sky->time;
    out->model.shape =
        (Shape){.is_map = true,
                .base = layer->base,
                .top = layer->base + tallest + reach,
                .map_scale = MAP_SIDE / sky->tile,
                .narrowing = narrowing,
                .drift = {fmod(x, sky->tile), fmod(z, sky->tile)},
                .carried = {fmod(x, MAP_NOISE_PERIOD), fmod(MAP_RISE * sky->time, MAP_NOISE_PERIOD),
                            fmod(z, MAP_NOISE_PERIOD)},
                .velocity = {sky->wind[0], MAP_RISE, sky->wind[1]}};
  }
  neap_free(values);
  return out->map;
}

bool neap_model_sky(OwnedModel *out, const NeapSky *sky) {
  out->map = NULL;
  out->model = (Model){.puffs = out->puffs, .noise = neap_cloud_noise()};
  if (!out->model.noise || !neap_require_parcels(sky->parcels)) return false;
  NEAP_REQUIRE((sky->tile == 0 || (sky->tile >= 1e3 && sky->tile <= 1e6)) && sky->cover >= 0 &&
                   sky->cover <= 1 && (fabs(sky->wind[0]) + fabs(sky->wind[1]) + 1) * fabs(sky->time) < 1e9 &&
                   sky->layer.activity >= 0 && fabs(sky->layer.base) + fabs(sky->layer.depth) < 1e6,
               "clouds: the map's size, its cover, its layer or the time is out of range");
  const NeapParcel *parcels = (const NeapParcel *)sky->parcels->floats;
  int count = (int)sky->parcels->shape.size[0];
  if (sky->tile > 0) return make_map(out, sky, parcels, count);
  make_puffs(out, parcels, count);
  return true;
}
