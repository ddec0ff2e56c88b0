// What the machine, its control groups and its resource limits allow this process.
#pragma once

#include <stddef.h>

int neap_machine_cores(void);
size_t neap_machine_memory(void);
