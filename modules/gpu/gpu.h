// An OpenCL device: its memory, and programs that are built from embedded text.
//
// OpenCL is loaded on first use, so Neap builds and runs without it. Commands go through one queue, in order.
// Only the main thread calls these, and a forked process cannot use a device that its parent opened.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct NeapGpu NeapGpu;
typedef struct NeapGpuBuffer NeapGpuBuffer;
typedef struct NeapGpuProgram NeapGpuProgram;

// Devices.

enum { NEAP_GPU_MAX_DEVICES = 32 };

typedef struct {
  char name[160], platform[160];
  const char *kind; // "GPU", "integrated GPU", "accelerator" or "CPU"
  size_t memory;
  int units;
} NeapGpuDevice;

// Lists the devices, the best first, and gives the index of the one that neap_gpu() opens. Fails if there
// is none, with a message that says what to install.
bool neap_gpu_devices(NeapGpuDevice devices[NEAP_GPU_MAX_DEVICES], int *count, int *chosen);

// The best device, or the one that NEAP_DEVICE numbers from 1. It is opened once for the process.
NeapGpu *neap_gpu(void);

const char *neap_gpu_name(const NeapGpu *gpu);

// Waits for all that is queued.
bool neap_gpu_finish(NeapGpu *gpu);

typedef struct {
  size_t written, read; // bytes that went to the device, and came from it
  size_t held;          // bytes in its buffers now
  size_t launches;
} NeapGpuUse;

// All zero before a device is opened.
NeapGpuUse neap_gpu_use(void);

// Memory. A range that does not lie in its buffer is refused.

NeapGpuBuffer *neap_gpu_allocate(NeapGpu *gpu, size_t bytes); // uninitialised
void neap_gpu_free(NeapGpuBuffer *buffer);                    // NULL is ignored; queued work may still use it

// These two wait for what is queued before them.
bool neap_gpu_write(NeapGpuBuffer *buffer, size_t offset, const void *from, size_t bytes);
bool neap_gpu_read(const NeapGpuBuffer *buffer, size_t offset, void *to, size_t bytes);

// Zeroes the buffer's first bytes. It is queued.
bool neap_gpu_clear(NeapGpuBuffer *buffer, size_t bytes);

// Programs.

// Defines `const char symbol[]`, with the text of a file whose path starts from modules/.
#define NEAP_EMBED(symbol, path)                                                                             \
  __asm__(".pushsection .rodata\n.global " #symbol "\n.hidden " #symbol "\n" #symbol ":\n"                   \
          ".incbin \"" path "\"\n.byte 0\n.popsection");                                                     \
  extern const char(symbol)[] __attribute__((visibility("hidden")))

// Builds a list of texts, which NULL ends, as OpenCL C 1.2. Their `#include` and `#pragma once` lines are
// left out, so the list holds the headers too, in order. The program is kept for the process under the list's
// address, so the list must be static. A failure quotes the compiler.
NeapGpuProgram *neap_gpu_program(NeapGpu *gpu, const char *const *sources);

typedef struct {
  const void *value;
  size_t size; // 0 marks a buffer
} NeapGpuArgument;

static inline NeapGpuArgument neap_gpu_buffer_argument(const NeapGpuBuffer *buffer) {
  return (NeapGpuArgument){buffer, 0};
}

#define NEAP_GPU_BUFFER(buffer) neap_gpu_buffer_argument(buffer) // which may be NULL
#define NEAP_GPU_VALUE(lvalue) ((NeapGpuArgument){&(lvalue), sizeof(lvalue)})

// Queues a kernel over `items`, rounded up to whole groups. Only a kernel's first launch waits.
bool neap_gpu_run(NeapGpuProgram *program, const char *kernel, int64_t items, int group,
                  const NeapGpuArgument *arguments, int count);
