// Pooled storage, and the tensors that share it.
#include "support.h"

#include "core/layout.h"
#include "core/memory.h"
#include "core/reduce.h"
#include "core/threads.h"

static void blocks_are_aligned_whole_and_reused(void **state) {
  (void)state;
  for (size_t bytes = 0; bytes < 3000000; bytes += 1 + bytes / 7) {
    size_t before = neap_memory_use().live;
    char *block = neap_allocate(bytes);
    assert_non_null(block);
    assert_int_equal((uintptr_t)block % 64, 0);
    assert_in_range(neap_memory_use().live - before, bytes, bytes + bytes / 4 + 256);
    if (bytes) block[0] = block[bytes - 1] = 1;
    neap_free(block);
    size_t mallocs = neap_memory_use().mallocs;
    assert_ptr_equal(neap_allocate(bytes), block);
    assert_int_equal(neap_memory_use().mallocs, mallocs);
    neap_free(block);
    assert_int_equal(neap_memory_use().live, before);
  }
}

static void a_pool_of_changing_sizes_stays_near_the_peak(void **state) {
  (void)state;
  size_t largest = 64 << 20, passed = 0;
  for (size_t bytes = 1 << 20; bytes <= largest; bytes += bytes / 5, passed += bytes)
    neap_free(neap_allocate(bytes));
  assert_true(passed > 5 * largest);
  assert_true(neap_memory_use().pooled <= 2 * largest);
}

static void impossible_sizes_are_refused(void **state) {
  (void)state;
  NeapTensor tensor = {0};
  assert_fails_with(neap_allocate(SIZE_MAX), "out of memory");
  assert_fails_with(neap_empty(&tensor, NEAP_SHAPE(1 << 20, 1 << 24)), "1048576x16777216: out of memory");
  assert_fails_with(neap_empty(&tensor, NEAP_SHAPE(1LL << 40, 0, 1LL << 40)), "too large");
  assert_fails_with(neap_empty(&tensor, NEAP_SHAPE(2, -1)), "negative");
}

static void large_copies_and_zeros_are_whole(void **state) {
  (void)state;
  NeapTensor values = test_normal(NEAP_SHAPE(1000003), 1), copy = {0};
  neap_set_threads(3);
  for (int turn = 0; turn < 2; turn++) {
    assert_ok(neap_from_floats(&copy, values.shape, values.floats));
    assert_same_bits(&copy, &values);
    neap_release(&copy);
    assert_ok(neap_zeros(&copy, values.shape));
    assert_true(neap_largest_magnitude(&copy) == 0);
    neap_release(&copy);
  }
  neap_release(&values);
}

static void a_view_shares_until_it_is_written(void **state) {
  (void)state;
  NeapTensor whole = {0}, row = {0};
  assert_ok(neap_from_floats(&whole, NEAP_SHAPE(2, 2), (float[]){1, 2, 3, 4}));
  assert_ok(neap_select(&row, &whole, 0, 1));
  assert_ptr_equal(row.floats, whole.floats + 2);
  assert_ok(neap_make_writable(&row));
  row.floats[0] = 9;
  assert_true(whole.floats[2] == 3 && row.floats[1] == 4);
  float *before = whole.floats;
  assert_ok(neap_make_writable(&whole));
  assert_ptr_equal(whole.floats, before);
  neap_release(&whole);
  neap_release(&row);
  assert_int_equal(neap_memory_use().live, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(blocks_are_aligned_whole_and_reused),
      cmocka_unit_test(a_pool_of_changing_sizes_stays_near_the_peak),
      cmocka_unit_test(impossible_sizes_are_refused),
      cmocka_unit_test(large_copies_and_zeros_are_whole),
      cmocka_unit_test(a_view_shares_until_it_is_written),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
