#include "gpu/opencl.h"

#include <dlfcn.h>
#include <unistd.h>

#include "core/error.h"

ClLibrary neap_cl;

static pid_t loader;

bool neap_cl_load(void) {
  if (loader) return neap_cl_is_usable();
  void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  NEAP_REQUIRE(library, "libOpenCL.so.1 cannot be loaded");
#define CL_FIND(result, name, ...)                                                                           \
  *(void **)&neap_cl.name = dlsym(library, "cl" #name);                                                      \
  NEAP_REQUIRE(neap_cl.name, "libOpenCL.so.1 is older than OpenCL 1.2");
  CL_FUNCTIONS(CL_FIND)
#undef CL_FIND
  loader = getpid();
  return true;
}

bool neap_cl_is_usable(void) {
  return getpid() == loader || NEAP_FAIL("gpu: a forked process cannot use its parent's OpenCL device");
}

static const char *status_text(ClStatus status) {
  switch (status) {
  case -2: return "the device is not available";
  case -4: return "the device is out of memory";
  case -5: return "the device is out of resources";
  case -6: return "the host is out of memory";
  case -46: return "the program has no such kernel";
  case -49:
  case -52: return "it takes another number of arguments";
  case -51: return "an argument has the wrong size";
  case -54:
  case -55: return "the group is too large for the device";
  default: return "the driver refused";
  }
}

bool neap_cl_check(ClStatus status, const char *what) {
  return status == 0 || NEAP_FAIL("gpu: %s: %s (OpenCL error %d)", what, status_text(status), status);
}

void neap_cl_save_signals(ClSignals *signals) {
  for (int number = 1; number <= SIGSYS; number++) sigaction(number, NULL, &signals->actions[number]);
}

// PoCL keeps SIGFPE, by which a kernel survives a division by zero as it would on a GPU.
void neap_cl_restore_signals(const ClSignals *signals) {
  for (int number = 1; number <= SIGSYS; number++)
    if (number != SIGFPE && number != SIGKILL && number != SIGSTOP)
      sigaction(number, &signals->actions[number], NULL);
}
