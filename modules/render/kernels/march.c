// Emission, absorption and single scattering, from front to back. Over a step of length h and extinction σ,
// with the transmittance T so far:
//
//   light += T (1 - exp(-σh)) (albedo × incoming + emission / σ)        T *= exp(-σh)
//
// Steps count from the box's face, whatever is skipped, so that neighbouring rays agree. A solid's surface is
// where its covered fraction is 1/2.

#include <math.h>

#include "core/simd.h"
#include "render/medium.h"

typedef float Four __attribute__((vector_size(16)));
typedef int32_t Indices __attribute__((vector_size(16)));

static const float PER_FULL = 1.0F / UINT16_MAX, STEP = 0.7F, OPAQUE = 0.004F;

NEAP_INLINE Four four(const float *at) {
  return (Four){at[0], at[1], at[2], 0};
}

// Two voxels side by side are eight words, each of an even channel and an odd one.
typedef uint32_t Words __attribute__((vector_size(32)));
typedef int32_t Integers __attribute__((vector_size(32)));
typedef union {
  float all __attribute__((vector_size(32)));
  Four halves[2];
} Pair;

// The place is in the box, give or take rounding.
NEAP_INLINE void sample(float *restrict out, const Medium *medium, Four place) {
  place += 0.5F;
  Indices index = __builtin_convertvector(place, Indices);
  place -= __builtin_convertvector(index, Four);
  const Voxel *at = medium->voxels + index[0] + index[1] * medium->stride[1] + index[2] * medium->stride[2];
  float v = place[1], w = place[2], weights[4] = {(1 - v) * (1 - w), v * (1 - w), (1 - v) * w, v * w};
  Pair low = {0}, high = {0};
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) {
    Words words;
    memcpy(&words, at + i % 2 * medium->stride[1] + i / 2 * medium->stride[2], sizeof words);
    low.all += weights[i] * __builtin_convertvector((Integers)(words & UINT16_MAX), __typeof__(low.all));
    high.all += weights[i] * __builtin_convertvector((Integers)(words >> 16), __typeof__(low.all));
  }
  float right = place[0] * PER_FULL, left = PER_FULL - right;
  Four lows = left * low.halves[0] + right * low.halves[1],
       highs = left * high.halves[0] + right * high.halves[1];
  const int low_first = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) out[2 * i + !low_first] = lows[i], out[2 * i + low_first] = highs[i];
}

static void sample_anywhere(float *out, const Medium *medium, Four place) {
  for (int axis = 0; axis < 3; axis++)
    place[axis] = neap_minf(neap_maxf(place[axis], 0), (float)medium->cells[axis]);
  sample(out, medium, place);
}

static float channel_at(const Medium *medium, Four place, int channel) {
  float values[CHANNELS];
  sample_anywhere(values, medium, place);
  return values[channel];
}

// 1 / exp(depth), from the series of the denominator.
NEAP_INLINE float transmitted(float depth) {
  return 1 / (1 + depth * (1 + depth * (0.5F + depth * (1.0F / 6 + depth * (1.0F / 24)))));
}

NEAP_INLINE Four shade_of(const float table[SHADES][4], float share) {
  float place = share * (SHADES - 1.001F);
  Four low, high;
  memcpy(&low, table[(int)place], sizeof low);
  memcpy(&high, table[(int)place + 1], sizeof high);
  return low + (high - low) * (place - (float)(int)place);
}

// A line from where it enters the box, which is `start` from its origin.
typedef struct {
  Four entry, direction, per_direction;
  float start, length;
} Line;

static bool enter(Line *line, const Medium *medium, const float from[3], const float direction[3]) {
  float start = 0, end = INFINITY;
  *line = (Line){.direction = four(direction)};
  for (int axis = 0; axis < 3; axis++) {
    line->per_direction[axis] = fabsf(direction[axis]) > 1e-12F ? 1 / direction[axis] : 1e12F;
    float a = -from[axis] * line->per_direction[axis];
    float b = ((float)medium->cells[axis] - from[axis]) * line->per_direction[axis];
    start = neap_maxf(start, neap_minf(a, b)), end = neap_minf(end, neap_maxf(a, b));
  }
  line->entry = four(from) + line->direction * start;
  line->start = start, line->length = end - start;
  return start < end;
}

// 0 in a brick that has something in it, and otherwise how many steps lead out of the empty ones around it.
NEAP_INLINE int empty_steps(const Medium *medium, const Line *line, Four place) {
  Indices brick = __builtin_convertvector(place * (1.0F / BRICK), Indices);
  int clearance =
      medium->clearances[((int64_t)brick[2] * medium->bricks[1] + brick[1]) * medium->bricks[0] + brick[0]];
  if (clearance == 0) return 0;
  Four a =
      (__builtin_convertvector(brick + (1 - clearance), Four) * (float)BRICK - place) * line->per_direction;
  Four b = (__builtin_convertvector(brick + clearance, Four) * (float)BRICK - place) * line->per_direction;
  float exit = neap_minf(neap_maxf(a[0], b[0]), neap_minf(neap_maxf(a[1], b[1]), neap_maxf(a[2], b[2])));
  return 1 + (int)(neap_maxf(exit, 0) * (1 / STEP));
}

NEAP_INLINE float inner(Four a, Four b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

// The normal is taken over several cells, where the fraction's own slope would show each of them.
static Four solid_normal(const Medium *medium, Four place, Four direction) {
  Four normal = direction * -1e-4F;
  for (int i = 0; i < 27; i++) {
    int x = i % 3 - 1, y = i / 3 % 3 - 1, z = i / 9 - 1;
    Four offset = {(float)x, (float)y, (float)z, 0};
    if (i != 13)
      normal -= offset * (channel_at(medium, place + offset * 1.25F, SOLID) / inner(offset, offset));
  }
  return normal / sqrtf(inner(normal, normal) + 1e-30F);
}

static Four shade_solid(const Medium *medium, Four place, Four direction, bool is_cut) {
  const Four albedo = {0.1F, 0.3F, 0.5F, 0};
  Four normal = is_cut ? -direction : solid_normal(medium, place, direction);
  Four sun = four(medium->sun), halfway = sun - direction;
  float around[CHANNELS];
  sample_anywhere(around, medium, place + normal * 2);
  float facing = neap_maxf(inner(normal, sun), 0), rim = 1 + inner(normal, direction);
  float gleam = powf(neap_maxf(inner(normal, halfway), 0) / sqrtf(inner(halfway, halfway) + 1e-9F), 40);
  float sky = (0.5F + 0.7F * around[SKY]) * (0.8F + 0.3F * normal[1]) + 0.25F * (1 - rim);
  Four incoming = four(medium->sunlight) * (facing * around[SUN]) + four(medium->skylight) * sky +
                  four(medium->firelight) * (0.6F * around[GLOW] * medium->glow);
  return albedo * incoming + four(medium->sunlight) * (0.3F * gleam * around[SUN]) +
         four(medium->skylight) * (0.25F * rim * rim * rim);
}

static float find_surface(const Medium *medium, const Line *line, float inside) {
  float outside = neap_maxf(inside - STEP, 0);
  for (int i = 0; i < 6; i++) {
    float middle = (inside + outside) / 2;
    *(channel_at(medium, line->entry + line->direction * middle, SOLID) > 0.5F ? &inside : &outside) = middle;
  }
  return inside;
}

static Ray march(const Medium *medium, const float from[3], const float direction[3]) {
  Line line;
  if (!enter(&line, medium, from, direction)) return (Ray){.transmittance = 1};
  // Smoke scatters forwards, a little: it is brighter against the sun.
  Four light = {0},
       sunlight = four(medium->sunlight) * (1 + 0.25F * inner(line.direction, four(medium->sun)));
  Four skylight = four(medium->skylight), firelight = four(medium->firelight) * medium->glow;
  float transmittance = 1, depth = 0, extinction = medium->extinction, emission = medium->emission;
  for (int i = 0; (float)i * STEP < line.length && transmittance > OPAQUE;) {
    float step = neap_minf(line.length - (float)i * STEP, STEP), along = (float)i * STEP + step / 2,
          at[CHANNELS];
    Four place = line.entry + line.direction * along;
    int skipped = empty_steps(medium, &line, place);
    i += skipped ? skipped : 1;
    if (skipped) continue;
    sample(at, medium, place);
    if (at[SOLID] > 0.5F) {
      along = find_surface(medium, &line, along);
      light += shade_solid(medium, line.entry + line.direction * along, line.direction, along < 0.02F) *
               transmittance;
      depth = line.start + along, transmittance = 0;
      break;
    }
    float thickness = at[DENSITY] * extinction * step, passed = transmitted(thickness);
    float sun = 0.85F * at[SUN] + 0.15F * sqrtf(at[SUN] * at[SKY]);
    Four incoming = sunlight * sun + skylight * at[SKY] + firelight * at[GLOW] + medium->luminance;
    light += shade_of(medium->albedos, at[TINT]) * incoming * (transmittance * (1 - passed));
    if (at[HEAT] > medium->coldest)
      light += shade_of(medium->radiances, at[HEAT]) *
               (at[FLAME] * emission * step * transmittance / (1 + thickness / 2));
    transmittance *= passed;
  }
  return (Ray){{light[0], light[1], light[2]}, transmittance, depth};
}

static float shadow(const Medium *medium, const float from[3]) {
  Line line;
  float depth = 0;
  if (!enter(&line, medium, from, medium->sun)) return 1;
  for (int i = 0; (float)i * STEP < line.length && depth < 6;) {
    float at[CHANNELS];
    Four place = line.entry + line.direction * ((float)i * STEP);
    int skipped = empty_steps(medium, &line, place);
    i += skipped ? skipped : 2;
    if (skipped) continue;
    sample(at, medium, place);
    depth += 2 * STEP * (at[DENSITY] * medium->extinction + at[SOLID]);
  }
  return transmitted(depth);
}

const NeapMarchKernels NEAP_KERNELS(neap_march_kernels) = {march, shadow};
