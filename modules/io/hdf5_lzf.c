// Decoding LZF, the filter that h5py adds to HDF5. The input is a list of items, told apart by three bits:
//
//   000LLLLL                      L + 1 bytes follow, as they are
//   LLLDDDDD DDDDDDDD             repeat L + 2 bytes from D + 1 back
//   111DDDDD LLLLLLLL DDDDDDDD    repeat L + 9 bytes from D + 1 back
#include <stdlib.h>
#include <string.h>

#include "io/hdf5_private.h"

enum { LZF_FILTER = 32000, LITERAL_LIMIT = 32, LONG_REPEAT = 7, CHUNK_SIZE_OPTION = 2 };

// Gives the decoded size, or 0 if the input is corrupt. With no `out`, it only counts.
static size_t decode(uint8_t *out, const uint8_t *in, size_t size) {
  size_t made = 0;
  for (const uint8_t *end = in + size; in < end;) {
    size_t control = *in++, left = (size_t)(end - in);
    if (control < LITERAL_LIMIT) {
      size_t length = control + 1;
      if (length > left) return 0;
      if (out) memcpy(out + made, in, length);
      in += length, made += length;
      continue;
    }
    size_t length = control >> 5;
    if (left < (length == LONG_REPEAT ? 2U : 1U)) return 0;
    length += 2 + (length == LONG_REPEAT ? *in++ : 0);
    size_t distance = ((control % LITERAL_LIMIT) << 8) + *in++ + 1;
    if (distance > made) return 0;
    // A repeat may overlap what it makes.
    for (size_t i = made; out && i < made + length; i++) out[i] = out[i - distance];
    made += length;
  }
  return made;
}

static size_t filter(unsigned flags, size_t option_count, const unsigned options[], size_t size, size_t *room,
                     void **buffer) {
  size_t decoded = flags & H5Z_FLAG_REVERSE ? decode(NULL, *buffer, size) : 0;
  // The library takes a whole chunk from the result, however short that is.
  size_t chunk = option_count > CHUNK_SIZE_OPTION ? options[CHUNK_SIZE_OPTION] : 0;
  size_t bytes = decoded > chunk ? decoded : chunk;
  uint8_t *out = decoded ? calloc(bytes, 1) : NULL;
  if (!out) return 0;
  decode(out, *buffer, size);
  free(*buffer);
  *buffer = out, *room = bytes;
  return decoded;
}

void hdf5_register_lzf(void) {
  H5Zregister(&(H5Z_class2_t){
      .version = H5Z_CLASS_T_VERS, .id = LZF_FILTER, .decoder_present = 1, .name = "lzf", .filter = filter});
}
