// Base64, for putting pictures into pages.
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline size_t neap_base64_length(size_t bytes) {
  return (bytes + 2) / 3 * 4;
}

// Writes neap_base64_length(count) characters, and no terminator.
void neap_base64(char *out, const uint8_t *bytes, size_t count);
