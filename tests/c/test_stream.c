// Streams and the arrays in them, for the sanitizers to watch.
#include "support.h"

#include <zlib.h>

#include "io/files.h"
#include "io/gzip.h"
#include "io/raw_array.h"

enum { PLANES = 7, ROWS = 300, COLUMNS = 501, COUNT = PLANES * ROWS * COLUMNS };

static uint8_t stored[2 * COUNT];

static int64_t number_at(int64_t place) {
  return place * place / 7 % 65521;
}

// Big-endian uint16, enough of them for the decoder to leave several marks.
static NeapExtent write_numbers(NeapPacking packing) {
  for (int64_t i = 0; i < COUNT; i++)
    stored[2 * i] = (uint8_t)(number_at(i) >> 8), stored[2 * i + 1] = (uint8_t)number_at(i);
  gzFile file = gzopen(test_path, packing == NEAP_STORED ? "wbT" : "wb1");
  assert_true(gzwrite(file, stored, sizeof stored) == sizeof stored && gzclose(file) == Z_OK);
  return (NeapExtent){0, neap_path_info(test_path).bytes, sizeof stored, packing,
                      neap_checksum(0, stored, sizeof stored)};
}

static void regions_come_back_in_any_order(void **state) {
  (void)state;
  const NeapRawArray array = {0, NEAP_SHAPE(PLANES, ROWS, COLUMNS), "uint16", true};
  const NeapRegion regions[] = {
      {{3, 0, 0}, NEAP_SHAPE(2, ROWS, COLUMNS)}, {{1, 7, 9}, NEAP_SHAPE(3, 5, 2)},
      {{6, 299, 500}, NEAP_SHAPE(1, 1, 1)},      {{0, 10, 0}, NEAP_SHAPE(7, 2, COLUMNS)},
      {{2, 0, 0}, NEAP_SHAPE(0, 1, 1)},          {{0}, array.shape}};
  for (int packed = 0; packed < 2; packed++) {
    NeapStream *stream = neap_stream_open(test_path, write_numbers(packed ? NEAP_GZIPPED : NEAP_STORED));
    assert_ok(stream);
    NeapTensor read = {0};
    for (const NeapRegion *region = regions; region < regions + sizeof regions / sizeof *regions; region++) {
      assert_ok(neap_raw_read(&read, stream, &array, region));
      const int64_t *first = region->first, *size = region->shape.size;
      for (int64_t i = 0; i < neap_count(&read); i++) {
        int64_t row = (first[0] + i / size[2] / size[1]) * ROWS + first[1] + i / size[2] % size[1];
        assert_true(read.integers[i] == number_at(row * COLUMNS + first[2] + i % size[2]));
      }
      neap_release(&read);
    }
    assert_fails_with(neap_raw_read(&read, stream, &array, &(NeapRegion){{1}, array.shape}), "outside");
    neap_stream_close(stream);
  }
}

static void damage_is_found(void **state) {
  (void)state;
  NeapExtent whole = write_numbers(NEAP_GZIPPED), cut = whole, wrong = whole, vast = whole;
  cut.packed_bytes /= 2, wrong.checksum ^= 1, vast.bytes = INT64_C(1) << 40;
  assert_fails_with(neap_stream_open(test_path, vast), "claim to hold");
  NeapStream *first = neap_stream_open(test_path, cut), *second = neap_stream_open(test_path, wrong);
  for (int attempt = 0; attempt < 2; attempt++) {
    assert_fails_with(neap_stream_read(first, stored, 0, whole.bytes), "truncated");
    assert_fails_with(neap_stream_read(second, stored, 0, whole.bytes), "wrong checksum");
  }
  neap_stream_close(first);
  neap_stream_close(second);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(regions_come_back_in_any_order),
                                     cmocka_unit_test(damage_is_found)};
  return cmocka_run_group_tests(tests, test_make_file, test_remove_file);
}
