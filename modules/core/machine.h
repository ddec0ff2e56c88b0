// What the machine and its control groups allow this process.
#pragma once

#include <stddef.h>

int neap_machine_cores(void);
size_t neap_machine_memory(void);
