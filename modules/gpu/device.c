// Finding, ranking and opening devices.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/threads.h"
#include "gpu/opencl.h"

enum { MAX_PLATFORMS = 16 };
enum { DISCRETE, INTEGRATED, ACCELERATOR, PROCESSOR };

typedef struct {
  NeapGpuDevice about;
  ClHandle device;
  int rank;
} Candidate;

static Candidate candidates[NEAP_GPU_MAX_DEVICES];
static int candidate_count;
static NeapGpu opened;

// The device's answer as a number of 4 or 8 bytes, or 0.
static uint64_t ask(ClHandle device, uint32_t question, size_t size) {
  uint32_t narrow = 0;
  uint64_t wide = 0;
  neap_cl.GetDeviceInfo(device, question, size, size == sizeof wide ? (void *)&wide : &narrow, NULL);
  return wide | narrow;
}

// Mesa's Clover offers cards at OpenCL C 1.1, often beside a better driver of the same card, and then refuses
// every program without a word.
static bool can_compile(ClHandle device) {
  char version[256] = "";
  neap_cl.GetDeviceInfo(device, CL_DEVICE_OPENCL_C_VERSION, sizeof version, version, NULL);
  return ask(device, CL_DEVICE_COMPILER_AVAILABLE, 4) && strcmp(version, "OpenCL C 1.2") >= 0;
}

static bool is_better(const Candidate *a, const Candidate *b) {
  return a->rank != b->rank ? a->rank < b->rank : a->about.memory > b->about.memory;
}

static void add_candidate(ClHandle platform, ClHandle device) {
  static const char *const KINDS[] = {"GPU", "integrated GPU", "accelerator", "CPU"};
  if (candidate_count == NEAP_GPU_MAX_DEVICES || !can_compile(device)) return;
  uint64_t type = ask(device, CL_DEVICE_TYPE, 8);
  Candidate found = {.device = device, .rank = type & CL_DEVICE_TYPE_CPU ? PROCESSOR : ACCELERATOR};
  if (type & CL_DEVICE_TYPE_GPU)
    found.rank = ask(device, CL_DEVICE_HOST_UNIFIED_MEMORY, 4) ? INTEGRATED : DISCRETE;
  found.about = (NeapGpuDevice){.name = "unnamed",
                                .platform = "unnamed",
                                .kind = KINDS[found.rank],
                                .memory = ask(device, CL_DEVICE_GLOBAL_MEM_SIZE, 8),
                                .units = (int)ask(device, CL_DEVICE_MAX_COMPUTE_UNITS, 4)};
  neap_cl.GetDeviceInfo(device, CL_DEVICE_NAME, sizeof found.about.name, found.about.name, NULL);
  neap_cl.GetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof found.about.platform, found.about.platform,
                          NULL);
  int at = candidate_count++;
  for (; at > 0 && is_better(&found, &candidates[at - 1]); at--) candidates[at] = candidates[at - 1];
  candidates[at] = found;
}

static void ask_platforms(void) {
  ClHandle platforms[MAX_PLATFORMS], devices[NEAP_GPU_MAX_DEVICES];
  uint32_t platform_count = 0, count = 0;
  if (neap_cl.GetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != 0) return;
  for (uint32_t p = 0; p < platform_count && p < MAX_PLATFORMS; p++) {
    uint64_t types = CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR;
    if (neap_cl.GetDeviceIDs(platforms[p], types, NEAP_GPU_MAX_DEVICES, devices, &count) != 0) continue;
    for (uint32_t d = 0; d < count && d < NEAP_GPU_MAX_DEVICES; d++) add_candidate(platforms[p], devices[d]);
  }
}

// PoCL takes its threads from the environment as it starts. The programs that Neap starts must not inherit
// it.
static void start_drivers(void) {
  static const char *const LIMITS[2] = {"POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"};
  bool is_ours = !getenv(LIMITS[0]) && !getenv(LIMITS[1]);
  char threads[16];
  snprintf(threads, sizeof threads, "%d", neap_threads());
  for (int i = 0; is_ours && i < 2; i++) setenv(LIMITS[i], threads, 1);
  ClSignals signals;
  neap_cl_save_signals(&signals);
  ask_platforms();
  neap_cl_restore_signals(&signals);
  for (int i = 0; is_ours && i < 2; i++) unsetenv(LIMITS[i]);
}

static bool find_candidates(void) {
  if (candidate_count) return neap_cl_is_usable();
  bool is_loaded = neap_cl_load();
  if (is_loaded) start_drivers();
  NEAP_REQUIRE(candidate_count,
               "there is no OpenCL device (%s): install your GPU's OpenCL driver, such as nvidia-opencl-icd, "
               "intel-opencl-icd or AMD's ROCm, or else pocl-opencl-icd, which runs on the CPU",
               is_loaded ? "no driver offers one with OpenCL C 1.2" : neap_error());
  return true;
}

static bool choose(int *chosen) {
  const char *wish = getenv("NEAP_DEVICE");
  char *end = NULL;
  long number = wish && *wish ? strtol(wish, &end, 10) : 1;
  NEAP_REQUIRE(!(end && *end) && number >= 1 && number <= candidate_count,
               "NEAP_DEVICE must be a device's number from 1 to %d, but is '%s'", candidate_count, wish);
  *chosen = (int)number - 1;
  return true;
}

bool neap_gpu_devices(NeapGpuDevice devices[NEAP_GPU_MAX_DEVICES], int *count, int *chosen) {
  if (!find_candidates() || !choose(chosen)) return false;
  for (int i = 0; i < candidate_count; i++) devices[i] = candidates[i].about;
  *count = candidate_count;
  return true;
}

// A driver whose threads are still at work crashes when the process unloads it.
static void finish_at_exit(void) {
  neap_gpu_finish(&opened);
}

NeapGpu *neap_gpu(void) {
  int chosen;
  if (opened.queue) return neap_cl_is_usable() ? &opened : NULL;
  if (!find_candidates() || !choose(&chosen)) return NULL;
  NeapGpu gpu = {.about = candidates[chosen].about, .device = candidates[chosen].device};
  gpu.largest_buffer = ask(gpu.device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, 8);
  ClStatus status;
  ClSignals signals;
  neap_cl_save_signals(&signals);
  gpu.context = neap_cl.CreateContext(NULL, 1, &gpu.device, NULL, NULL, &status);
  if (status == 0) gpu.queue = neap_cl.CreateCommandQueue(gpu.context, gpu.device, 0, &status);
  neap_cl_restore_signals(&signals);
  if (!neap_cl_check(status, gpu.about.name)) {
    if (gpu.context) neap_cl.ReleaseContext(gpu.context);
    return NULL;
  }
  opened = gpu;
  atexit(finish_at_exit);
  return &opened;
}

const char *neap_gpu_name(const NeapGpu *gpu) {
  return gpu->about.name;
}

bool neap_gpu_finish(NeapGpu *gpu) {
  return neap_cl_is_usable() && neap_cl_check(neap_cl.Finish(gpu->queue), "waiting for the device");
}

NeapGpuUse neap_gpu_use(void) {
  return opened.use;
}
