#include "support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/isa.h"
#include "core/random.h"

char test_path[] = "/tmp/neap-test-XXXXXX";

int test_make_file(void **state) {
  (void)state;
  return close(mkstemp(test_path));
}

int test_remove_file(void **state) {
  (void)state;
  return remove(test_path);
}

void assert_error_has(const char *text) {
  if (!strstr(neap_error(), text)) fail_msg("the error \"%s\" lacks \"%s\"", neap_error(), text);
}

NeapTensor test_normal(NeapShape shape, uint64_t seed) {
  NeapTensor tensor = {0};
  NeapRandom stream = neap_random_stream(seed);
  assert_ok(neap_random_normal(&tensor, &stream, shape));
  return tensor;
}

double test_relative_error(const NeapTensor *actual, const NeapTensor *expected) {
  assert_string_equal(neap_shape_text(actual->shape).text, neap_shape_text(expected->shape).text);
  double error = 0, scale = 1e-30;
  for (int64_t i = 0, count = neap_count(actual); i < count; i++) {
    double difference = fabs(neap_get(actual, i) - neap_get(expected, i));
    if (isnan(difference)) return INFINITY;
    error = fmax(error, difference);
    scale = fmax(scale, fabs(neap_get(expected, i)));
  }
  return error / scale;
}

void assert_same_bits(const NeapTensor *a, const NeapTensor *b) {
  assert_string_equal(neap_shape_text(a->shape).text, neap_shape_text(b->shape).text);
  assert_int_equal(a->type, b->type);
  assert_true(memcmp(a->data, b->data, neap_bytes(a)) == 0);
}

bool test_use_isa(int isa) {
  return isa < NEAP_ISA_COUNT && neap_choose_isa(neap_isa_name((NeapIsa)isa));
}
