// The bytes of a file, or of a deflated part of one, read at any place without holding them all.
//
// Messages have the form "PATH: cause".
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { NEAP_STORED, NEAP_DEFLATED, NEAP_GZIPPED } NeapPacking;

typedef struct {
  int64_t offset, packed_bytes; // where it lies in the file
  int64_t bytes;                // once unpacked
  NeapPacking packing;
  int64_t checksum; // CRC-32, or -1. It is checked by the read that completes a pass from the first byte
} NeapExtent;

typedef struct NeapStream NeapStream;

// Fails at once if the file is too short for the extent, or no packed bytes of that number could hold it.
NeapStream *neap_stream_open(const char *path, NeapExtent extent);

// NULL is ignored.
void neap_stream_close(NeapStream *stream);

const char *neap_stream_path(const NeapStream *stream);

// Fails unless the stream has these bytes.
bool neap_stream_require(const NeapStream *stream, int64_t offset, int64_t bytes);

bool neap_stream_read(NeapStream *stream, void *out, int64_t offset, int64_t bytes);
