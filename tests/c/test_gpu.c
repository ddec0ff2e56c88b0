// The OpenCL layer. Without a device, its tests are skipped.
#include "support.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/error.h"
#include "gpu/opencl.h"

NEAP_EMBED(embedded_header, "core/error.h");
NEAP_EMBED(embedded_lanes, "particles/lanes.h");

static const char *const SOURCES[] = {
    "#pragma once\n#include \"missing.h\"\nfloat twice(float x) { return 2 * x; }",
    "kernel void affine(global float *x, global const float *none, float shift, int count) {\n"
    "  int i = get_global_id(0);\n"
    "  if (i < count && !none) x[i] = twice(x[i]) + shift;\n"
    "}\n",
    NULL};

// Drivers keep what their compilers allocate.
const char *__lsan_default_suppressions(void);  // NOLINT(bugprone-reserved-identifier)
const char *__lsan_default_suppressions(void) { // NOLINT(bugprone-reserved-identifier)
  return "leak:libpocl\nleak:libLLVM\nleak:libclang\nleak:libOpenCL\n";
}

static NeapGpu *device(void) {
  NeapGpu *gpu = neap_gpu();
  if (!gpu) skip();
  return gpu;
}

static ClStatus (*true_answer)(ClHandle, uint32_t, size_t, void *, size_t *);

static ClStatus answer_as_clover(ClHandle handle, uint32_t question, size_t size, void *answer,
                                 size_t *used) {
  if (question != CL_DEVICE_OPENCL_C_VERSION) return true_answer(handle, question, size, answer, used);
  snprintf(answer, size, "OpenCL C 1.1 ");
  return 0;
}

// This comes first, since devices that were found are kept.
static void a_device_with_an_older_language_is_passed_over(void **state) {
  (void)state;
  if (!neap_cl_load()) skip();
  true_answer = neap_cl.GetDeviceInfo, neap_cl.GetDeviceInfo = answer_as_clover;
  NeapGpu *gpu = neap_gpu();
  neap_cl.GetDeviceInfo = true_answer;
  assert_fails_with(gpu, "no driver offers one with OpenCL C 1.2");
}

static void the_dialect_leaves_reserved_types_to_the_driver(void **state) {
  (void)state;
  static const char *const RESERVING[] = {"typedef struct __Reserved_Name__Do_not_use_quad quad;",
                                          embedded_lanes, NULL};
  assert_ok(neap_gpu_program(device(), RESERVING));
}

static void a_file_is_embedded_whole(void **state) {
  (void)state;
  assert_memory_equal(embedded_header, "// Errors", 9);
  assert_string_equal(embedded_header + strlen(embedded_header) - 20, "neap_proceed(void);\n");
}

static void a_kernel_runs_and_leaves_the_signals_alone(void **state) {
  (void)state;
  signal(SIGINT, SIG_IGN);
  NeapGpu *gpu = device();
  NeapGpuProgram *program = neap_gpu_program(gpu, SOURCES);
  assert_ok(program);
  assert_ptr_equal(program, neap_gpu_program(gpu, SOURCES));
  float values[5] = {1, 2, 3, 4, 5}, shift = 0.5f;
  int count = 5;
  NeapGpuUse before = neap_gpu_use();
  NeapGpuBuffer *buffer = neap_gpu_allocate(gpu, sizeof values);
  assert_ok(buffer && neap_gpu_write(buffer, 0, values, sizeof values) && neap_gpu_clear(buffer, 4));
  NeapGpuArgument arguments[] = {NEAP_GPU_BUFFER(buffer), NEAP_GPU_BUFFER(NULL), NEAP_GPU_VALUE(shift),
                                 NEAP_GPU_VALUE(count)};
  for (int i = 0; i < 2; i++) assert_ok(neap_gpu_run(program, "affine", count, 4, arguments, 4));
  assert_ok(neap_gpu_read(buffer, 0, values, sizeof values));
  assert_memory_equal(values, ((float[]){1.5f, 9.5f, 13.5f, 17.5f, 21.5f}), sizeof values);
  assert_int_equal(neap_gpu_use().written - before.written, sizeof values);
  assert_int_equal(neap_gpu_use().read - before.read, sizeof values);
  assert_fails_with(neap_gpu_run(program, "absent", 1, 1, NULL, 0), "no such kernel");
  assert_fails_with(neap_gpu_read(buffer, 4, values, sizeof values), "do not lie in a buffer");
  assert_fails_with(neap_gpu_allocate(gpu, (size_t)1 << 50), "do not fit");
  neap_gpu_free(buffer);
  assert_int_equal(neap_gpu_use().held, before.held);
  assert_true(signal(SIGINT, SIG_DFL) == SIG_IGN);
}

static void a_failed_build_quotes_the_compiler(void **state) {
  (void)state;
  static const char *const WRONG[] = {"\n", "#include <a.h>\nkernel void f(void) { unheard_of; }", NULL};
  assert_fails_with(neap_gpu_program(device(), WRONG), "unheard_of");
}

static void a_forked_process_is_refused(void **state) {
  (void)state;
  NeapGpu *gpu = device();
  int status;
  pid_t child = fork();
  if (child == 0) _exit(neap_gpu_finish(gpu) || neap_gpu());
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_device_with_an_older_language_is_passed_over),
      cmocka_unit_test(the_dialect_leaves_reserved_types_to_the_driver),
      cmocka_unit_test(a_file_is_embedded_whole),
      cmocka_unit_test(a_kernel_runs_and_leaves_the_signals_alone),
      cmocka_unit_test(a_failed_build_quotes_the_compiler),
      cmocka_unit_test(a_forked_process_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
