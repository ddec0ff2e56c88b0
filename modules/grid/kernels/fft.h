// Stockham's self-sorting FFT, with a line in each lane, and the transforms of transform.h around it.
#pragma once

#include "core/simd.h"
#include "grid/transform.h"

typedef struct {
  NeapVector real, imaginary;
} Complex;

NEAP_INLINE Complex plus(Complex a, Complex b) {
  return (Complex){a.real + b.real, a.imaginary + b.imaginary};
}

NEAP_INLINE Complex minus(Complex a, Complex b) {
  return (Complex){a.real - b.real, a.imaginary - b.imaginary};
}

// a - i b and a + i b
NEAP_INLINE Complex minus_i(Complex a, Complex b) {
  return (Complex){a.real + b.imaginary, a.imaginary - b.real};
}

NEAP_INLINE Complex plus_i(Complex a, Complex b) {
  return (Complex){a.real - b.imaginary, a.imaginary + b.real};
}

NEAP_INLINE Complex times(Complex a, float real, float imaginary) {
  return (Complex){a.real * real - a.imaginary * imaginary, a.real * imaginary + a.imaginary * real};
}

NEAP_INLINE Complex add_scaled(Complex sum, Complex a, float factor) {
  return (Complex){sum.real + a.real * factor, sum.imaginary + a.imaginary * factor};
}

// A DFT of a few inputs, whose outputs are then turned by powers of a root.
typedef struct {
  Complex *in, *out; // the inputs may be overwritten
  int64_t in_step, out_step;
  float (*roots)[2];
  int64_t turn; // the index of that root
} Butterfly;

NEAP_INLINE void put(Butterfly fly, int k, Complex value) {
  if (k > 0 && fly.turn > 0) value = times(value, fly.roots[k * fly.turn][0], fly.roots[k * fly.turn][1]);
  fly.out[k * fly.out_step].real = value.real;
  fly.out[k * fly.out_step].imaginary = value.imaginary;
}

NEAP_INLINE void butterfly_of_two(Butterfly fly) {
  Complex a = fly.in[0], b = fly.in[fly.in_step];
  put(fly, 0, plus(a, b));
  put(fly, 1, minus(a, b));
}

NEAP_INLINE void butterfly_of_four(Butterfly fly) {
  Complex a = fly.in[0], b = fly.in[fly.in_step], c = fly.in[2 * fly.in_step], d = fly.in[3 * fly.in_step];
  Complex even = plus(a, c), odd = plus(b, d), even_change = minus(a, c), odd_change = minus(b, d);
  put(fly, 0, plus(even, odd));
  put(fly, 1, minus_i(even_change, odd_change));
  put(fly, 2, minus(even, odd));
  put(fly, 3, plus_i(even_change, odd_change));
}

// For an odd radix, inputs j and radix - j share a cosine and have opposite sines; so do the outputs. The
// inputs' sums and differences go to `folded`: registers for a small radix, the inputs' place for another.
typedef struct {
  int radix;
  Complex *folded;
  int64_t step;
} Folding;

NEAP_INLINE void fold(Butterfly fly, Folding odd) {
  for (int j = 1; j <= odd.radix / 2; j++) {
    Complex a = fly.in[j * fly.in_step], b = fly.in[(odd.radix - j) * fly.in_step];
    odd.folded[j * odd.step] = plus(a, b);
    odd.folded[(odd.radix - j) * odd.step] = minus(b, a);
  }
}

typedef struct {
  Complex cosines, sines;
} Sums;

NEAP_INLINE Sums add_term(Sums sums, Folding odd, int j, const float root[2]) {
  return (Sums){add_scaled(sums.cosines, odd.folded[j * odd.step], root[0]),
                add_scaled(sums.sines, odd.folded[(odd.radix - j) * odd.step], root[1])};
}

NEAP_INLINE void put_both(Butterfly fly, int radix, int k, Sums sums) {
  put(fly, k, minus_i(sums.cosines, sums.sines));
  if (k > 0) put(fly, radix - k, plus_i(sums.cosines, sums.sines));
}

NEAP_INLINE void small_odd_butterfly(Butterfly fly, int radix) {
  Complex registers[5], first = fly.in[0];
  Folding odd = {radix, registers, 1};
  fold(fly, odd);
  put(fly, 0, plus(first, radix == 3 ? registers[1] : plus(registers[1], registers[2])));
#pragma GCC unroll 2
  for (int k = 1; k <= radix / 2; k++) {
    Sums sums = {.cosines = first};
    for (int j = 1; j <= radix / 2; j++)
      sums = add_term(sums, odd, j, fly.roots[j * k % radix * fly.in_step]);
    put_both(fly, radix, k, sums);
  }
}

// Two outputs at a time hide the latency of the sums, and summing in blocks keeps a long one's digits.
NEAP_INLINE void large_odd_butterfly(Butterfly fly, int radix) {
  enum { BLOCK = 16 };
  Folding odd = {radix, fly.in, fly.in_step};
  fold(fly, odd);
  int64_t length = radix * fly.in_step;
  for (int k = 0; k <= radix / 2; k += 2) {
    Sums totals[2] = {{.cosines = fly.in[0]}, {.cosines = fly.in[0]}};
    int64_t powers[2] = {0};
    for (int first = 1; first <= radix / 2; first += BLOCK) {
      Sums sums[2] = {0};
      for (int j = first; j < first + BLOCK && j <= radix / 2; j++) {
        for (int i = 0; i < 2; i++) {
          powers[i] += (k + i) * fly.in_step;
          powers[i] -= powers[i] >= length ? length : 0;
          sums[i] = add_term(sums[i], odd, j, fly.roots[powers[i]]);
        }
      }
      for (int i = 0; i < 2; i++)
        totals[i] = (Sums){plus(totals[i].cosines, sums[i].cosines), plus(totals[i].sines, sums[i].sines)};
    }
    put_both(fly, radix, k, totals[0]);
    if (k < radix / 2) put_both(fly, radix, k + 1, totals[1]);
  }
}

// `done` is the product of the earlier passes' radices.
NEAP_INLINE void fft_pass(const NeapTransform *transform, Complex *to, Complex *from, int64_t done, int radix,
                          bool small) {
  Butterfly fly = {.in_step = transform->length / radix, .out_step = done, .roots = transform->roots};
  for (; fly.turn < fly.in_step; fly.turn += done) {
    for (int64_t i = 0; i < done; i++) {
      fly.in = from + fly.turn + i;
      fly.out = to + radix * fly.turn + i;
      if (!small)
        large_odd_butterfly(fly, radix);
      else if (radix == 2)
        butterfly_of_two(fly);
      else if (radix == 4)
        butterfly_of_four(fly);
      else
        small_odd_butterfly(fly, radix);
    }
  }
}

// Returns which of the two arrays holds the result. The other is spoilt.
static Complex *fft(const NeapTransform *transform, Complex *values, Complex *spare) {
  int64_t done = 1;
  for (const int *radix = transform->radices; *radix; done *= *radix++) {
    switch (*radix) {
    case 2: fft_pass(transform, spare, values, done, 2, true); break;
    case 3: fft_pass(transform, spare, values, done, 3, true); break;
    case 4: fft_pass(transform, spare, values, done, 4, true); break;
    case 5: fft_pass(transform, spare, values, done, 5, true); break;
    default: fft_pass(transform, spare, values, done, *radix, false);
    }
    Complex *result = spare;
    spare = values;
    values = result;
  }
  return values;
}

// Two vectors of lines, which may be the same one.
typedef struct {
  float *real, *imaginary;
  int64_t stride;
} Lines;

NEAP_INLINE Lines lines_in(Complex *array) {
  return (Lines){(float *)array, (float *)array + NEAP_LANES, 2 * NEAP_LANES};
}

NEAP_INLINE Complex term_of(Lines lines, NeapTerm term) {
  int64_t at = term.from * lines.stride;
  return times((Complex){neap_load(lines.real + at), neap_load(lines.imaginary + at)}, term.real,
               term.imaginary);
}

NEAP_INLINE void gather_by(Lines to, Lines from, NeapGather table, int width) {
  for (int64_t i = 0; i < table.count; i++) {
    Complex sum = term_of(from, table.terms[width * i]);
    if (width == 2) sum = plus(sum, term_of(from, table.terms[2 * i + 1]));
    neap_store(to.imaginary + i * to.stride, sum.imaginary);
    neap_store(to.real + i * to.stride, sum.real);
  }
}

static void gather(Lines to, Lines from, NeapGather table) {
  if (table.width == 1)
    gather_by(to, from, table, 1);
  else
    gather_by(to, from, table, 2);
}

// `to` may be `from`. `work` has room for twice the transform's length.
static void transform_lines(const NeapTransform *transform, bool back, Lines to, Lines from, Complex *work) {
  gather(lines_in(work), from, transform->before[back]);
  gather(to, lines_in(fft(transform, work, work + transform->length)), transform->after[back]);
}
