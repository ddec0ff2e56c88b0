// Small gzip files, and checksums of files. Messages have the form "PATH: cause".
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Reads no more than `room` bytes of the contents.
bool neap_read_gzip(const char *path, void *contents, size_t room, size_t *size);

bool neap_write_gzip(const char *path, const void *contents, size_t size);

// CRC-32, continued from that of the bytes before, or from 0.
uint32_t neap_checksum(uint32_t before, const void *contents, size_t size);
bool neap_file_checksum(const char *path, uint32_t *checksum);
