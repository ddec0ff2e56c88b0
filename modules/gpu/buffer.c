// Memory on a device.
#include <stdlib.h>

#include "core/error.h"
#include "gpu/opencl.h"

NeapGpuBuffer *neap_gpu_allocate(NeapGpu *gpu, size_t bytes) {
  if (!neap_cl_is_usable()) return NULL;
  // Drivers hand out memory only on first use, and not all fail cleanly then.
  NEAP_REQUIRE(
      bytes <= gpu->largest_buffer && gpu->use.held + bytes <= gpu->about.memory,
      "gpu: %.0f MB more do not fit on %s, which holds %.0f MB of %.0f, and at most %.0f in one piece",
      (double)bytes / 1e6, gpu->about.name, (double)gpu->use.held / 1e6, (double)gpu->about.memory / 1e6,
      (double)gpu->largest_buffer / 1e6);
  NeapGpuBuffer *buffer = malloc(sizeof *buffer);
  NEAP_REQUIRE(buffer, "gpu: out of memory");
  ClStatus status;
  ClHandle memory = neap_cl.CreateBuffer(gpu->context, CL_MEM_READ_WRITE, bytes ? bytes : 1, NULL, &status);
  if (!neap_cl_check(status, "allocating")) {
    free(buffer);
    return NULL;
  }
  *buffer = (NeapGpuBuffer){gpu, memory, bytes};
  gpu->use.held += bytes;
  return buffer;
}

void neap_gpu_free(NeapGpuBuffer *buffer) {
  if (!buffer) return;
  if (neap_cl_is_usable()) neap_cl.ReleaseMemObject(buffer->memory);
  buffer->gpu->use.held -= buffer->bytes;
  free(buffer);
}

static bool check_range(const NeapGpuBuffer *buffer, size_t offset, size_t bytes) {
  NEAP_REQUIRE(offset <= buffer->bytes && bytes <= buffer->bytes - offset,
               "gpu: %zu bytes from %zu do not lie in a buffer of %zu", bytes, offset, buffer->bytes);
  return neap_cl_is_usable();
}

bool neap_gpu_write(NeapGpuBuffer *buffer, size_t offset, const void *from, size_t bytes) {
  if (bytes == 0) return true;
  if (!check_range(buffer, offset, bytes)) return false;
  buffer->gpu->use.written += bytes;
  return neap_cl_check(neap_cl.EnqueueWriteBuffer(buffer->gpu->queue, buffer->memory, true, offset, bytes,
                                                  from, 0, NULL, NULL),
                       "writing");
}

bool neap_gpu_read(const NeapGpuBuffer *buffer, size_t offset, void *to, size_t bytes) {
  if (bytes == 0) return true;
  if (!check_range(buffer, offset, bytes)) return false;
  buffer->gpu->use.read += bytes;
  return neap_cl_check(
      neap_cl.EnqueueReadBuffer(buffer->gpu->queue, buffer->memory, true, offset, bytes, to, 0, NULL, NULL),
      "reading");
}

bool neap_gpu_clear(NeapGpuBuffer *buffer, size_t bytes) {
  static const uint32_t ZERO = 0;
  if (bytes == 0) return true;
  size_t pattern = bytes % sizeof ZERO ? 1 : sizeof ZERO;
  return check_range(buffer, 0, bytes) &&
         neap_cl_check(neap_cl.EnqueueFillBuffer(buffer->gpu->queue, buffer->memory, &ZERO, pattern, 0, bytes,
                                                 0, NULL, NULL),
                       "clearing");
}
