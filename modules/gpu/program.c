// Building programs, and launching their kernels.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "gpu/opencl.h"

// Subnormal numbers are flushed, as in neap_parallel_for. Without -w, PoCL prints a count of warnings.
static const char OPTIONS[] = "-cl-std=CL1.2 -cl-mad-enable -cl-denorms-are-zero -w";

typedef struct Kernel {
  struct Kernel *next;
  ClHandle handle;
  bool has_run;
  char name[];
} Kernel;

struct NeapGpuProgram {
  NeapGpuProgram *next;
  NeapGpu *gpu;
  const char *const *sources;
  ClHandle handle;
  Kernel *kernels;
};

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

// One text, whose lines keep their numbers in the compiler's messages. The caller frees it.
static char *join(const char *const *sources) {
  char *text = NULL;
  size_t size;
  FILE *stream = open_memstream(&text, &size);
  if (!stream) return NULL;
  for (int i = 0; sources[i]; i++) {
    fprintf(stream, "#line 1 \"source %d\"\n", i + 1);
    for (const char *line = sources[i]; *line;) {
      size_t length = strcspn(line, "\n");
      if (!starts_with(line, "#include") && !starts_with(line, "#pragma once"))
        fwrite(line, 1, length, stream);
      fputc('\n', stream);
      line += length + (line[length] == '\n');
    }
  }
  fclose(stream);
  return text;
}

static void quote_compiler(const NeapGpu *gpu, ClHandle program, ClStatus status) {
  size_t size = 0;
  neap_cl.GetProgramBuildInfo(program, gpu->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = calloc(size + 1, 1);
  if (log) neap_cl.GetProgramBuildInfo(program, gpu->device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  neap_set_error("gpu: a program does not build for %s (OpenCL error %d):\n%s", gpu->about.name, status,
                 log ? log : "");
  free(log);
}

static ClHandle build(const NeapGpu *gpu, const char *const *sources) {
  char *text = join(sources);
  NEAP_REQUIRE(text, "gpu: out of memory");
  ClStatus status;
  ClHandle program = neap_cl.CreateProgramWithSource(gpu->context, 1, (const char *[]){text}, NULL, &status);
  free(text);
  if (!neap_cl_check(status, "making a program")) return NULL;
  ClSignals signals;
  neap_cl_save_signals(&signals);
  status = neap_cl.BuildProgram(program, 1, &gpu->device, OPTIONS, NULL, NULL);
  neap_cl_restore_signals(&signals);
  if (status == 0) return program;
  quote_compiler(gpu, program, status);
  neap_cl.ReleaseProgram(program);
  return NULL;
}

NeapGpuProgram *neap_gpu_program(NeapGpu *gpu, const char *const *sources) {
  if (!neap_cl_is_usable()) return NULL;
  for (NeapGpuProgram *known = gpu->programs; known; known = known->next)
    if (known->sources == sources) return known;
  NeapGpuProgram *program = malloc(sizeof *program);
  NEAP_REQUIRE(program, "gpu: out of memory");
  *program = (NeapGpuProgram){gpu->programs, gpu, sources, build(gpu, sources), NULL};
  if (program->handle) return gpu->programs = program;
  free(program);
  return NULL;
}

static Kernel *find_kernel(NeapGpuProgram *program, const char *name) {
  for (Kernel *known = program->kernels; known; known = known->next)
    if (strcmp(known->name, name) == 0) return known;
  size_t size = strlen(name) + 1;
  Kernel *kernel = calloc(1, sizeof *kernel + size);
  NEAP_REQUIRE(kernel, "gpu: out of memory");
  ClStatus status;
  kernel->handle = neap_cl.CreateKernel(program->handle, name, &status);
  if (!neap_cl_check(status, name)) {
    free(kernel);
    return NULL;
  }
  memcpy(kernel->name, name, size);
  kernel->next = program->kernels;
  return program->kernels = kernel;
}

static ClStatus set_argument(const Kernel *kernel, int index, NeapGpuArgument argument) {
  if (argument.size) return neap_cl.SetKernelArg(kernel->handle, index, argument.size, argument.value);
  const NeapGpuBuffer *buffer = argument.value;
  ClHandle memory = buffer ? buffer->memory : NULL;
  return neap_cl.SetKernelArg(kernel->handle, index, sizeof memory, &memory);
}

static bool launch(NeapGpu *gpu, const Kernel *kernel, size_t items, size_t group) {
  size_t all = (items + group - 1) / group * group;
  gpu->use.launches++;
  return neap_cl_check(
      neap_cl.EnqueueNDRangeKernel(gpu->queue, kernel->handle, 1, NULL, &all, &group, 0, NULL, NULL),
      kernel->name);
}

bool neap_gpu_run(NeapGpuProgram *program, const char *name, int64_t items, int group,
                  const NeapGpuArgument *arguments, int count) {
  NEAP_REQUIRE(items >= 0 && group >= 1, "gpu: %s cannot run %lld items in groups of %d", name,
               (long long)items, group);
  if (items == 0) return true;
  Kernel *kernel = neap_cl_is_usable() ? find_kernel(program, name) : NULL;
  if (!kernel) return false;
  for (int i = 0; i < count; i++)
    if (!neap_cl_check(set_argument(kernel, i, arguments[i]), name)) return false;
  if (kernel->has_run) return launch(program->gpu, kernel, items, group);
  // PoCL finishes compiling a kernel as it first runs.
  ClSignals signals;
  neap_cl_save_signals(&signals);
  kernel->has_run = launch(program->gpu, kernel, items, group) && neap_gpu_finish(program->gpu);
  neap_cl_restore_signals(&signals);
  return kernel->has_run;
}
