// HDF5 files and arrays of frames, for the sanitizers to watch.
#include "support.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "io/files.h"
#include "io/frames.h"
#include "io/half.h"
#include "io/hdf5_array.h"

static void tensors_of_every_layout_come_back(void **state) {
  (void)state;
  // No axes, no elements, inside the header, one chunk, and uneven chunks.
  const NeapShape shapes[] = {
      {0}, NEAP_SHAPE(2, 0), NEAP_SHAPE(7), NEAP_SHAPE(30, 41), NEAP_SHAPE(5, 1000003)};
  for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
    NeapTensor saved = test_normal(shapes[i], i), loaded = {0};
    NeapHdf5 file = {0};
    assert_ok(neap_hdf5_open(&file, test_path, NEAP_HDF5_CREATE) && neap_hdf5_write(&file, "a/b", &saved) &&
              neap_hdf5_close(&file));
    assert_ok(neap_hdf5_open(&file, test_path, NEAP_HDF5_READ) && neap_hdf5_read(&loaded, &file, "a/b"));
    assert_same_bits(&saved, &loaded);
    neap_release(&loaded);
    assert_fails_with(neap_hdf5_read(&loaded, &file, "a"), "'a' is not an array");
    assert_ok(neap_hdf5_close(&file));
    neap_release(&saved);
  }
}

static void expect_note(void *seen, const NeapAttribute *attribute) {
  assert_string_equal(attribute->texts[0], "second");
  ++*(int *)seen;
}

static void an_attribute_can_be_overwritten(void **state) {
  (void)state;
  NeapHdf5 file = {0};
  NeapAttribute note = {
      .name = "note", .kind = NEAP_ATTRIBUTE_TEXT, .count = 1, .texts = (const char *[]){"first"}};
  assert_ok(neap_hdf5_open(&file, test_path, NEAP_HDF5_CREATE_LIVE) &&
            neap_hdf5_set_attribute(&file, "/", &note));
  note.texts = (const char *[]){"second"};
  int seen = 0;
  assert_ok(neap_hdf5_set_attribute(&file, "/", &note) &&
            neap_hdf5_attributes(&file, "/", expect_note, &seen));
  assert_int_equal(seen, 1);
  assert_ok(neap_hdf5_close(&file));
}

static void frames_are_checked_on_both_ways(void **state) {
  (void)state;
  NeapHdf5 file = {0};
  NeapFrames frames = {0};
  NeapTensor block = test_normal(NEAP_SHAPE(2, 500, 3), 1), read = {0};
  assert_ok(
      neap_hdf5_open(&file, test_path, NEAP_HDF5_CREATE_LIVE) &&
      neap_frames_create(&frames, &file, "x", NEAP_FLOAT32, NEAP_SHAPE(2, 4, 500, 3), (NeapStorage){0}));
  assert_ok(neap_frames_write(&frames, 1, 2, &block) && neap_frames_read(&read, &frames, 1, 2, 2));
  assert_same_bits(&block, &read);
  neap_release(&read);
  assert_fails_with(neap_frames_write(&frames, 1, 3, &block), "has frames 1 to 4, not 5");
  assert_fails_with(neap_frames_read(&read, &frames, -1, 0, 1), "has sequences 1 to 2, not 0");
  assert_int_equal(truncate(test_path, 10000), 0);
  assert_fails_with(neap_frames_read(&read, &frames, 1, 2, 2), "truncated");
  neap_frames_close(&frames);
  assert_ok(neap_hdf5_close(&file));
  neap_release(&read);
  neap_release(&block);
}

// Every finite half, and the floats just around each point halfway to the next.
static void halves_round_to_the_nearest_even(void **state) {
  (void)state;
  for (int isa = 0; test_use_isa(isa); isa++) {
    const NeapHalfKernels *kernels = NEAP_DISPATCH(neap_half_kernels);
    for (uint16_t bits = 0; bits < 0x7BFF; bits++) {
      int exponent = bits >> 10;
      float step = ldexpf(1, (exponent ? exponent : 1) - 25),
            exact = step * (float)((bits & 1023) + (exponent ? 1024 : 0));
      float tie = exact + step / 2, values[4] = {-exact, nextafterf(tie, 0), tie, nextafterf(tie, INFINITY)},
            back;
      uint16_t halves[4], expected[4] = {bits | 0x8000, bits, bits + bits % 2, bits + 1};
      assert_true(kernels->narrow(halves, values, 4));
      assert_memory_equal(halves, expected, sizeof halves);
      kernels->widen(&back, halves, 1);
      assert_true(back == -exact);
    }
    float infinite;
    kernels->widen(&infinite, &(uint16_t){0x7C00}, 1);
    assert_true(isinf(infinite) && !kernels->narrow(&(uint16_t){0}, &(float){-65520}, 1));
  }
}

// The library's own filters read back a frame of several chunks, of which the last is not full.
static void compressed_frames_come_back(void **state) {
  (void)state;
  NeapHdf5 file = {0};
  NeapTensor block = test_normal(NEAP_SHAPE(2, 101, 999), 1), read = {0};
  assert_ok(neap_hdf5_open(&file, test_path, NEAP_HDF5_CREATE_LIVE));
  for (int half = 0; half < 2; half++) {
    NeapFrames frames = {0}, copy = {0};
    NeapShape shape = NEAP_SHAPE(2, 4, 101, 999);
    NeapStorage storage = {.half = half, .compressed = true};
    assert_ok(neap_frames_create(&frames, &file, half ? "a" : "b", NEAP_FLOAT32, shape, storage) &&
              neap_frames_create(&copy, &file, half ? "c" : "d", NEAP_FLOAT32, shape, storage));
    assert_ok(neap_frames_write(&frames, 1, 2, &block) && neap_frames_copy(&copy, &frames, 1, 2) &&
              neap_frames_copy(&copy, &frames, 1, 3) && neap_frames_read(&read, &copy, 1, 2, 2));
    assert_true(test_relative_error(&read, &block) <= (half ? 0x1p-11 : 0));
    assert_fails_with(neap_frames_copy(&copy, &frames, 0, 0), "lacks a frame");
    neap_release(&read);
    neap_frames_close(&frames);
    neap_frames_close(&copy);
  }
  assert_ok(neap_hdf5_close(&file));
  neap_release(&block);
}

// The disk is full only while the rows are written, so closing the file does not show the loss.
static void rows_that_do_not_fit_are_refused(void **state) {
  (void)state;
  NeapHdf5 file = {0};
  NeapHdf5Array array = {0};
  NeapTensor rows = test_normal(NEAP_SHAPE(100), 1);
  struct rlimit usual;
  assert_ok(neap_hdf5_open(&file, test_path, NEAP_HDF5_CREATE_LIVE) &&
            neap_hdf5_array_create(&array, &file, "a", NEAP_FLOAT32, rows.shape));
  getrlimit(RLIMIT_FSIZE, &usual);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, usual.rlim_max});
  bool is_written = neap_hdf5_array_write(&array, 0, &rows);
  neap_hdf5_array_close(&array);
  setrlimit(RLIMIT_FSIZE, &usual);
  assert_fails_with(is_written && neap_hdf5_close(&file), "File too large");
  neap_hdf5_close(&file);
  neap_release(&rows);
}

static void a_lock_has_one_holder(void **state) {
  (void)state;
  NeapLock first = {0}, second = {0};
  assert_ok(neap_lock(&first, test_path) && neap_lock(&second, test_path));
  assert_true(first.held && !second.held);
  neap_unlock(&first);
  assert_ok(neap_lock(&second, test_path));
  assert_true(second.held);
  neap_unlock(&second);
}

// NFS turns a reader's flock() into this.
static void a_lock_admits_a_reader_of_the_whole_file(void **state) {
  (void)state;
  NeapLock lock = {0};
  assert_ok(neap_lock(&lock, test_path) && lock.held);
  int reader = open(test_path, O_RDONLY);
  assert_int_equal(fcntl(reader, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}), 0);
  close(reader);
  neap_unlock(&lock);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(tensors_of_every_layout_come_back),
      cmocka_unit_test(an_attribute_can_be_overwritten),
      cmocka_unit_test(frames_are_checked_on_both_ways),
      cmocka_unit_test(halves_round_to_the_nearest_even),
      cmocka_unit_test(compressed_frames_come_back),
      cmocka_unit_test(a_lock_has_one_holder),
      cmocka_unit_test(a_lock_admits_a_reader_of_the_whole_file),
      cmocka_unit_test(rows_that_do_not_fit_are_refused),
  };
  return cmocka_run_group_tests(tests, test_make_file, test_remove_file);
}
