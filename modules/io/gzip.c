#include "io/gzip.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "core/error.h"

bool neap_read_gzip(const char *path, void *contents, size_t room, size_t *size) {
  gzFile file = gzopen(path, "rb");
  NEAP_REQUIRE(file, "%s: %s", path, strerror(errno));
  *size = gzfread(contents, 1, room, file);
  int status;
  gzerror(file, &status);
  NEAP_REQUIRE(gzclose(file) == Z_OK && status == Z_OK, "%s: the file is truncated or corrupt", path);
  return true;
}

bool neap_write_gzip(const char *path, const void *contents, size_t size) {
  gzFile file = gzopen(path, "wb");
  NEAP_REQUIRE(file, "%s: %s", path, strerror(errno));
  bool is_whole = gzfwrite(contents, 1, size, file) == size;
  NEAP_REQUIRE(gzclose(file) == Z_OK && is_whole, "%s: %s", path, strerror(errno));
  return true;
}

uint32_t neap_checksum(uint32_t before, const void *contents, size_t size) {
  return (uint32_t)crc32_z(before, contents, size);
}

bool neap_file_checksum(const char *path, uint32_t *checksum) {
  FILE *file = fopen(path, "rb");
  NEAP_REQUIRE(file, "%s: %s", path, strerror(errno));
  unsigned char block[1 << 16];
  *checksum = 0;
  for (size_t count; neap_proceed() && (count = fread(block, 1, sizeof block, file)) > 0;)
    *checksum = (uint32_t)crc32_z(*checksum, block, count);
  int problem = ferror(file) ? errno : 0;
  fclose(file);
  NEAP_REQUIRE(!problem, "%s: %s", path, strerror(problem));
  return neap_proceed();
}
