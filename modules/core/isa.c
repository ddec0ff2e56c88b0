#include "core/isa.h"

#include <string.h>

#include "core/error.h"

static const char *const NAMES[NEAP_ISA_COUNT] = {"baseline", "avx2", "avx512"};

static NeapIsa chosen = NEAP_ISA_COUNT;

static NeapIsa best(void) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
    return NEAP_AVX512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return NEAP_AVX2;
#endif
  return NEAP_BASELINE;
}

NeapIsa neap_isa(void) {
  return chosen == NEAP_ISA_COUNT ? best() : chosen;
}

bool neap_has_bfloat16(void) {
#ifdef __x86_64__
  return neap_isa() == NEAP_AVX512 && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

const char *neap_isa_name(NeapIsa isa) {
  return NAMES[isa];
}

bool neap_choose_isa(const char *name) {
  for (NeapIsa isa = 0; isa < NEAP_ISA_COUNT; isa++) {
    if (strcmp(name, NAMES[isa]) != 0) continue;
    NEAP_REQUIRE(isa <= best(), "this processor has no %s; its best is %s", name, NAMES[best()]);
    chosen = isa;
    return true;
  }
  return NEAP_FAIL("unknown instruction set '%s' (known: baseline, avx2, avx512)", name);
}
