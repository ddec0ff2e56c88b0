// Tables of numbers whose rows lie one after another, as PLY and OBJ files hold them.
#pragma once

#include "core/tensor.h"

// Writes the rows of some columns, each [n] or [n, k]: floats as float32 and integers as int32,
// little-endian. Each row starts with the byte `mark`, unless that is 0. `out` has room for 4 bytes a number,
// and the marks.
bool neap_pack_records(char *out, const NeapTensor *const *columns, int count, uint8_t mark);

// The longest text of a number, with its space.
enum { NEAP_NUMBER_LENGTH = 22 };

// Writes a line for each row of an [n, k] tensor: a letter, and its numbers. Integers gain `origin`. Returns
// the length, for which `out` has room.
size_t neap_print_records(char *out, char letter, const NeapTensor *rows, int origin);

// One number of each record.
typedef struct {
  int64_t offset, stride, count;
  int width; // 1, 2, 4 or 8 bytes
  char kind; // 'f', 'i' or 'u'
  bool is_big_endian;
} NeapRecordField;

// As float32 or int64.
bool neap_unpack_field(NeapTensor *out, const char *bytes, size_t size, NeapRecordField field);
