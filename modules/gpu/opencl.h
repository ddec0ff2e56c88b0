// The part of OpenCL 1.2's interface that Neap uses, so that it builds without OpenCL's headers. Private.
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "gpu/gpu.h"

typedef void *ClHandle; // a platform, device, context, queue, buffer, program or kernel
typedef int32_t ClStatus;

enum {
  CL_PLATFORM_NAME = 0x0902,
  CL_DEVICE_TYPE = 0x1000,
  CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
  CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
  CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
  CL_DEVICE_COMPILER_AVAILABLE = 0x1028,
  CL_DEVICE_NAME = 0x102B,
  CL_DEVICE_HOST_UNIFIED_MEMORY = 0x1035,
  CL_DEVICE_OPENCL_C_VERSION = 0x103D,
  CL_PROGRAM_BUILD_LOG = 0x1183,
  CL_DEVICE_TYPE_CPU = 2,
  CL_DEVICE_TYPE_GPU = 4,
  CL_DEVICE_TYPE_ACCELERATOR = 8,
  CL_MEM_READ_WRITE = 1,
};

#define CL_EVENTS uint32_t, const ClHandle *, ClHandle *

// clang-format off
#define CL_FUNCTIONS(X) \
  X(ClStatus, GetPlatformIDs, uint32_t, ClHandle *, uint32_t *) \
  X(ClStatus, GetPlatformInfo, ClHandle, uint32_t, size_t, void *, size_t *) \
  X(ClStatus, GetDeviceIDs, ClHandle, uint64_t, uint32_t, ClHandle *, uint32_t *) \
  X(ClStatus, GetDeviceInfo, ClHandle, uint32_t, size_t, void *, size_t *) \
  X(ClHandle, CreateContext, const intptr_t *, uint32_t, const ClHandle *, void *, void *, ClStatus *) \
  X(ClStatus, ReleaseContext, ClHandle) \
  X(ClHandle, CreateCommandQueue, ClHandle, ClHandle, uint64_t, ClStatus *) \
  X(ClStatus, Finish, ClHandle) \
  X(ClHandle, CreateBuffer, ClHandle, uint64_t, size_t, void *, ClStatus *) \
  X(ClStatus, ReleaseMemObject, ClHandle) \
  X(ClStatus, EnqueueWriteBuffer, ClHandle, ClHandle, uint32_t, size_t, size_t, const void *, CL_EVENTS) \
  X(ClStatus, EnqueueReadBuffer, ClHandle, ClHandle, uint32_t, size_t, size_t, void *, CL_EVENTS) \
  X(ClStatus, EnqueueFillBuffer, ClHandle, ClHandle, const void *, size_t, size_t, size_t, CL_EVENTS) \
  X(ClHandle, CreateProgramWithSource, ClHandle, uint32_t, const char **, const size_t *, ClStatus *) \
  X(ClStatus, BuildProgram, ClHandle, uint32_t, const ClHandle *, const char *, void *, void *) \
  X(ClStatus, GetProgramBuildInfo, ClHandle, ClHandle, uint32_t, size_t, void *, size_t *) \
  X(ClStatus, ReleaseProgram, ClHandle) \
  X(ClHandle, CreateKernel, ClHandle, const char *, ClStatus *) \
  X(ClStatus, SetKernelArg, ClHandle, uint32_t, size_t, const void *) \
  X(ClStatus, EnqueueNDRangeKernel, ClHandle, ClHandle, uint32_t, const size_t *, const size_t *, \
    const size_t *, CL_EVENTS)
// clang-format on

typedef struct {
#define CL_DECLARE(result, name, ...) result (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
  CL_FUNCTIONS(CL_DECLARE)
#undef CL_DECLARE
} ClLibrary;

extern ClLibrary neap_cl;

struct NeapGpu {
  NeapGpuDevice about;
  ClHandle device, context, queue;
  size_t largest_buffer;
  NeapGpuUse use;
  NeapGpuProgram *programs;
};

struct NeapGpuBuffer {
  NeapGpu *gpu;
  ClHandle memory;
  size_t bytes;
};

// Fills neap_cl, once.
bool neap_cl_load(void);

// False, with a message, in a process that was forked after the loading: the driver's threads are not in it.
bool neap_cl_is_usable(void);

// False, with a message that says what could not be done, unless the status is success.
bool neap_cl_check(ClStatus status, const char *what);

// Drivers that are built on LLVM take over Ctrl-C and other signals when they start or compile.
typedef struct {
  struct sigaction actions[SIGSYS + 1];
} ClSignals;

void neap_cl_save_signals(ClSignals *signals);
void neap_cl_restore_signals(const ClSignals *signals);
