#include "io/records.h"

#include <stdio.h>
#include <string.h>

bool neap_pack_records(char *out, const NeapTensor *const *columns, int count, uint8_t mark) {
  int64_t rows = columns[0]->shape.size[0];
  for (int c = 0; c < count; c++)
    NEAP_REQUIRE(columns[c]->shape.rank >= 1 && columns[c]->shape.rank <= 2 &&
                     columns[c]->shape.size[0] == rows && columns[c]->type != NEAP_FLOAT64,
                 "records: the columns must be float32 or int64, and of one length");
  for (int64_t row = 0; row < rows; row++) {
    if (mark) *out++ = (char)mark;
    for (int c = 0; c < count; c++) {
      const NeapTensor *column = columns[c];
      int64_t width = column->shape.rank == 2 ? column->shape.size[1] : 1;
      for (int64_t i = row * width; i < (row + 1) * width; i++, out += 4) {
        int64_t integer = column->type == NEAP_INT64 ? column->integers[i] : 0;
        NEAP_REQUIRE(integer == (int32_t)integer, "the format's integers have 32 bits, and cannot hold %lld",
                     (long long)integer);
        memcpy(out,
               column->type == NEAP_INT64 ? (void *)&(int32_t){(int32_t)integer} : (void *)&column->floats[i],
               4);
      }
    }
  }
  return true;
}

size_t neap_print_records(char *out, char letter, const NeapTensor *rows, int origin) {
  char *next = out;
  for (int64_t row = 0, i = 0; row < rows->shape.size[0]; row++) {
    *next++ = letter;
    for (int64_t column = 0; column < rows->shape.size[1]; column++, i++)
      next += rows->type == NEAP_INT64
                  ? snprintf(next, NEAP_NUMBER_LENGTH, " %lld", (long long)rows->integers[i] + origin)
                  : snprintf(next, NEAP_NUMBER_LENGTH, " %.7g", neap_get(rows, i));
    *next++ = '\n';
  }
  return (size_t)(next - out);
}

bool neap_unpack_field(NeapTensor *out, const char *bytes, size_t size, NeapRecordField field) {
  NEAP_REQUIRE(field.width >= 1 && field.width <= 8 && field.offset >= 0 &&
                   field.offset + field.width <= field.stride && field.count <= (int64_t)size / field.stride,
               "records: the field lies outside them");
  if (!neap_empty_as(out, field.kind == 'f' ? NEAP_FLOAT32 : NEAP_INT64, NEAP_SHAPE(field.count)))
    return false;
  for (int64_t i = 0; i < field.count; i++) {
    const uint8_t *first = (const uint8_t *)bytes + i * field.stride + field.offset;
    union {
      uint64_t bits;
      double wide;
      float narrow;
    } number = {0};
    for (int k = 0; k < field.width; k++)
      number.bits = number.bits << 8 | first[field.is_big_endian ? k : field.width - 1 - k];
    uint64_t sign = field.kind == 'i' ? 1ULL << (8 * field.width - 1) : 0;
    if (field.kind == 'f')
      out->floats[i] = field.width == 8 ? (float)number.wide : number.narrow;
    else
      out->integers[i] = (int64_t)((number.bits ^ sign) - sign);
  }
  return true;
}
