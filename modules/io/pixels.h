// What the writers of pictures share.
#pragma once

#include "core/simd.h"

// A channel from 0 to 1, as 8 bits.
static inline uint8_t neap_byte_of(float channel) {
  return (uint8_t)(int)(neap_minf(neap_maxf(channel, 0), 1) * 255 + 0.5F);
}
