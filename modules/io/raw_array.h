// Row-major arrays of numbers of any common type, as they lie in a stream.
#pragma once

#include "io/region.h"
#include "io/stream.h"

typedef struct {
  int64_t offset;
  NeapShape shape;
  const char *type; // "float16" to "float64", "bfloat16", "int8" to "int64", "uint8" to "uint64", or "bool"
  bool is_big_endian;
} NeapRawArray;

// Integers become int64, floats of up to 32 bits float32, and wider ones float64.
bool neap_raw_read(NeapTensor *out, NeapStream *stream, const NeapRawArray *array, const NeapRegion *region);
