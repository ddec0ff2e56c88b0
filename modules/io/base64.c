// RFC 4648: three bytes become four digits of six bits, and "=" stands for those past the end.
#include "io/base64.h"

void neap_base64(char *out, const uint8_t *bytes, size_t count) {
  static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
  for (size_t start = 0; start < count; start += 3) {
    uint32_t group = 0;
    for (size_t i = start; i < start + 3; i++) group = group << 8 | (i < count ? bytes[i] : 0);
    for (size_t i = 0; i < 4; i++) *out++ = DIGITS[start + i > count ? 64 : group >> (18 - 6 * i) & 63];
  }
}
