// Draws are SplitMix64's output function of key + i·γ, mixed once more with the key so that streams whose
// keys differ by a multiple of γ do not overlap. Normal numbers come in pairs, by the Box-Muller transform.
#include "core/random.h"

#include <inttypes.h>
#include <math.h>

#include "core/threads.h"

static const uint64_t GOLDEN_GAMMA = 0x9E3779B97F4A7C15U;

static uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
  return x ^ (x >> 31);
}

uint64_t neap_hash(uint64_t a, uint64_t b) {
  return mix(mix(a + (b + 1) * GOLDEN_GAMMA) ^ a);
}

NeapRandom neap_random_stream(uint64_t seed) {
  return (NeapRandom){.key = neap_hash(0, seed)};
}

typedef struct {
  NeapRandom stream;
  NeapTensor *out;
  int64_t low;
  uint64_t range;
} Draws;

static uint64_t draw(const Draws *draws, int64_t i) {
  return neap_hash(draws->stream.key, draws->stream.counter + (uint64_t)i);
}

// From the low 24 bits.
static float unit(uint64_t bits) {
  return (float)(int32_t)(bits & 0xFFFFFF) * 0x1p-24F;
}

// Each draw makes two elements.
static void fill_uniform(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Draws *draws = context;
  int64_t count = neap_count(draws->out);
  for (int64_t i = begin; i < end; i++) {
    uint64_t bits = draw(draws, i);
    draws->out->floats[2 * i] = unit(bits);
    if (2 * i + 1 < count) draws->out->floats[2 * i + 1] = unit(bits >> 32);
  }
}

static void fill_normal(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Draws *draws = context;
  int64_t count = neap_count(draws->out);
  for (int64_t i = begin; i < end; i++) {
    uint64_t bits = draw(draws, i);
    float radius = sqrtf(-2 * logf((float)(int64_t)((bits >> 24) + 1) * 0x1p-40F));
    float angle = 2 * (float)M_PI * unit(bits);
    draws->out->floats[2 * i] = radius * cosf(angle);
    if (2 * i + 1 < count) draws->out->floats[2 * i + 1] = radius * sinf(angle);
  }
}

static void fill_integers(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Draws *draws = context;
  for (int64_t i = begin; i < end; i++)
    draws->out->integers[i] = draws->low + (int64_t)(draw(draws, i) % draws->range);
}

static bool fill_floats(NeapTensor *out, NeapRandom *stream, NeapShape shape, NeapLoopBody *fill, double ns) {
  if (!neap_empty(out, shape)) return false;
  int64_t pairs = (neap_count(out) + 1) / 2;
  neap_parallel_for(pairs, ns, fill, &(Draws){.stream = *stream, .out = out});
  stream->counter += (uint64_t)pairs;
  return true;
}

bool neap_random_uniform(NeapTensor *out, NeapRandom *stream, NeapShape shape) {
  return fill_floats(out, stream, shape, fill_uniform, 2);
}

bool neap_random_normal(NeapTensor *out, NeapRandom *stream, NeapShape shape) {
  return fill_floats(out, stream, shape, fill_normal, 25);
}

bool neap_random_integers(NeapTensor *out, NeapRandom *stream, NeapShape shape, int64_t low, int64_t high) {
  uint64_t span = (uint64_t)high - (uint64_t)low;
  NEAP_REQUIRE(low <= high && span <= INT64_MAX, "randint: cannot draw from %" PRId64 " to %" PRId64, low,
               high);
  if (!neap_empty_as(out, NEAP_INT64, shape)) return false;
  neap_parallel_for(neap_count(out), 10, fill_integers, &(Draws){*stream, out, low, span + 1});
  stream->counter += (uint64_t)neap_count(out);
  return true;
}
