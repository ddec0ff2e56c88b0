// Counter-based random numbers: draw i of a stream is a hash of its key and i, so that threads need no
// order and a stream is restored from two integers.
#pragma once

#include "core/tensor.h"

typedef struct {
  uint64_t key, counter;
} NeapRandom;

// A well-mixed function of two integers, to derive one seed from another.
uint64_t neap_hash(uint64_t a, uint64_t b);

NeapRandom neap_random_stream(uint64_t seed);

// Each of these advances the stream.
bool neap_random_uniform(NeapTensor *out, NeapRandom *stream, NeapShape shape); // in [0, 1)
bool neap_random_normal(NeapTensor *out, NeapRandom *stream, NeapShape shape);
bool neap_random_integers(NeapTensor *out, NeapRandom *stream, NeapShape shape, int64_t low, int64_t high);
