// What the machine, its control groups and its resource limits allow this process.
#pragma once

#include <stddef.h>

int neap_machine_cores(void);
size_t neap_machine_memory(void);

// Lets the calling thread run on all of OpenMP's places. One that was started by the main thread, or forked
// from it, would otherwise share its place. It is safe between a fork and an exec.
void neap_machine_unbind(void);
