// CPU dispatch.
//
// A file in a module's kernels/ folder is compiled once per instruction set, and exports one table:
//
//   NEAP_DECLARE_KERNELS(NeapMapKernels, neap_map_kernels);              in a header
//   const NeapMapKernels NEAP_KERNELS(neap_map_kernels) = {...};         in kernels/map.c
//   NEAP_DISPATCH(neap_map_kernels)->forward(...);                       in the caller
#pragma once

#include <stdbool.h>

typedef enum { NEAP_BASELINE, NEAP_AVX2, NEAP_AVX512, NEAP_ISA_COUNT } NeapIsa;

// The instruction set in use: the best that the processor has, unless another was chosen.
NeapIsa neap_isa(void);

// Whether the instruction set in use multiplies bfloat16.
bool neap_has_bfloat16(void);

const char *neap_isa_name(NeapIsa isa);

// Chooses by name. Fails if the name is unknown or the processor lacks the set.
bool neap_choose_isa(const char *name);

#define NEAP_JOIN_(name, isa) name##_##isa
#define NEAP_JOIN(name, isa) NEAP_JOIN_(name, isa)
#define NEAP_KERNELS(name) NEAP_JOIN(name, NEAP_KERNEL_ISA)
#define NEAP_DECLARE_KERNELS(type, name) extern const type name##_baseline, name##_avx2, name##_avx512

#ifdef __x86_64__
#define NEAP_DISPATCH(name)                                                                                  \
  (neap_isa() == NEAP_AVX512 ? &name##_avx512 : neap_isa() == NEAP_AVX2 ? &name##_avx2 : &name##_baseline)
#else
#define NEAP_DISPATCH(name) (&name##_baseline)
#endif
