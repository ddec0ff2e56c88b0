// The ends of an axis are mirrors: even where no flux crosses, and odd where p is zero. With the mirrors a
// distance L apart and the first unknown at s from the low one, mode k is
//
//   cos θ(i + s) from an even low end, sin θ(i + s) from an odd one
//   θ = π (k + odd ends / 2) / L,    eigenvalue 4 sin²(θ/2)
//
// which is a sum of two terms of a DFT of length 2L. When both mirrors lie on faces, length L is enough: take
// every other unknown on the way up, and the rest, reflected, on the way down (Makhoul 1980). A periodic axis
// has Hartley's modes, cos(θ i - π/4) with θ = 2π k / L.

#include "grid/transform.h"

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"

static int length_of(int count, const NeapEnd ends[2]) {
  int at_samples = (ends[0] == NEAP_ZERO_AT_SAMPLE) + (ends[1] == NEAP_ZERO_AT_SAMPLE);
  return at_samples ? 2 * count + at_samples : count;
}

// The last pass multiplies by no roots, so the costliest butterflies come last.
static void factorize(int *radices, int length) {
  int twos = __builtin_ctz((unsigned)length);
  length >>= twos;
  if (twos % 2) *radices++ = 2;
  for (; twos >= 2; twos -= 2) *radices++ = 4;
  for (int prime = 3; length > 1; prime += 2)
    for (; length % prime == 0; length /= prime) *radices++ = prime;
  *radices = 0;
}

double neap_transform_cost(int count, const NeapEnd ends[2]) {
  int length = length_of(count, ends), radices[NEAP_MAX_RADICES + 1], cost = 4;
  factorize(radices, length);
  for (const int *radix = radices; *radix; radix++) cost += *radix <= 4 ? 3 : *radix + 1;
  return (double)cost * length / count;
}

static NeapTerm polar(int from, double magnitude, double angle) {
  return (NeapTerm){from, (float)(magnitude * cos(angle)), (float)(magnitude * sin(angle))};
}

// The way back is the transpose of the way there, and the DFT is its own.
static void connect(NeapGather *there, NeapGather *back, int output, int place, NeapTerm term) {
  there->terms[output * there->width + place] = term;
  back->terms[term.from * back->width + place] = (NeapTerm){output, term.real, term.imaginary};
}

static void fill_tables(NeapTransform *transform, const NeapEnd ends[2]) {
  int count = transform->count, length = transform->length;
  bool wraps = ends[0] == NEAP_WRAP, folded = !wraps && length == count;
  bool odd_low = !wraps && ends[0] != NEAP_NO_FLUX, odd_high = !wraps && ends[1] != NEAP_NO_FLUX;
  int odd_ends = odd_low + odd_high, period = folded ? 2 * length : length;
  for (int i = 0; i < count; i++) {
    bool reflected = folded && i % 2;
    int slot = reflected ? count - 1 - i / 2 : folded ? i / 2 : i;
    connect(&transform->before[0], &transform->after[1], slot, 0,
            polar(i, reflected && odd_high ? -1 : 1, -M_PI * (odd_ends % 2) * slot / length));
  }
  double start = wraps ? 0 : ends[0] == NEAP_ZERO_AT_SAMPLE ? 1 : 0.5;
  double phase = wraps ? M_PI / 4 : odd_low * M_PI / 2;
  for (int mode = 0; mode < count; mode++) {
    double theta = M_PI * (2 * mode + odd_ends) / period, root = 2 * sin(theta / 2);
    bool flat = folded && (2 * mode + odd_ends) % period == 0; // every entry has the same magnitude
    double squared_norm = wraps ? count / 2.0 : flat ? count : period / 4.0;
    NeapTerm term = polar((mode + odd_ends / 2) % length, 0.5 / sqrt(squared_norm), phase - theta * start);
    NeapTerm conjugate = {(2 * length - term.from - odd_ends % 2) % length, term.real, -term.imaginary};
    connect(&transform->after[0], &transform->before[1], mode, 0, term);
    connect(&transform->after[0], &transform->before[1], mode, 1, conjugate);
    transform->eigenvalues[mode] = (float)(root * root);
  }
  for (int k = 0; k < length; k++) {
    NeapTerm root = polar(0, 1, -2 * M_PI * k / length);
    transform->roots[k][0] = root.real;
    transform->roots[k][1] = root.imaginary;
  }
}

bool neap_transform_init(NeapTransform *transform, int count, const NeapEnd ends[2]) {
  int length = length_of(count, ends);
  size_t term_count = 3 * (size_t)(length + count), modes = (size_t)count + NEAP_ROW_ALIGNMENT;
  size_t bytes = term_count * sizeof(NeapTerm) + (2 * (size_t)length + modes) * sizeof(float);
  NeapTerm *terms = neap_allocate(bytes);
  if (!terms) return false;
  memset(terms, 0, bytes);
  float *floats = (float *)(terms + term_count);
  *transform =
      (NeapTransform){.count = count,
                      .length = length,
                      .before = {{terms, length, 1}, {terms + length, length, 2}},
                      .after = {{terms + 3 * length, count, 2}, {terms + 3 * length + 2 * count, count, 1}},
                      .roots = (float(*)[2])(floats + modes),
                      .eigenvalues = floats};
  factorize(transform->radices, length);
  fill_tables(transform, ends);
  return true;
}

void neap_transform_release(NeapTransform *transform) {
  neap_free(transform->before[0].terms);
  *transform = (NeapTransform){0};
}
