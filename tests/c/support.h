// What the C tests share. Build them with the target `c_tests`.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/tensor.h"

// Fails the test with the module's message.
#define assert_ok(call)                                                                                      \
  do {                                                                                                       \
    if (!(call)) fail_msg("%s: %s", #call, neap_error());                                                    \
  } while (0)

#define assert_fails_with(call, text)                                                                        \
  do {                                                                                                       \
    if (call) fail_msg("%s did not fail", #call);                                                            \
    assert_error_has(text);                                                                                  \
  } while (0)

void assert_error_has(const char *text);

// A temporary file, which lasts as long as a group of tests that has these as its set-up and tear-down.
extern char test_path[];
int test_make_file(void **state);
int test_remove_file(void **state);

NeapTensor test_normal(NeapShape shape, uint64_t seed);

// The largest difference over the largest expected magnitude; NaN counts as infinite.
double test_relative_error(const NeapTensor *actual, const NeapTensor *expected);

void assert_same_bits(const NeapTensor *a, const NeapTensor *b);

// Chooses the instruction set with this number, if the processor has it:
//   for (int isa = 0; test_use_isa(isa); isa++) ...
// The loop leaves the best one chosen.
bool test_use_isa(int isa);
