#include "sph/kernels/passes.h"

#include "sph/implicit.h"
#include "sph/tension.h"
#include "sph/weak.h"

static const NeapPass PASSES[] = {NEAP_PASS_ENTRY(press, 25),      NEAP_PASS_ENTRY(compress, 35),
                                  NEAP_PASS_ENTRY(prepare, 35),    NEAP_PASS_ENTRY(predict, 45),
                                  NEAP_PASS_ENTRY(move, 4),        NEAP_PASS_ENTRY(hold, 3),
                                  NEAP_PASS_ENTRY(nudge, 4),       NEAP_PASS_ENTRY(settle, 3),
                                  NEAP_PASS_ENTRY(squeeze, 35),    NEAP_PASS_ENTRY(push, 45),
                                  NEAP_PASS_ENTRY(plan, 3),        NEAP_PASS_ENTRY(preload, 2),
                                  NEAP_PASS_ENTRY(fade, 2),        NEAP_PASS_ENTRY(drift, 5),
                                  NEAP_PASS_ENTRY(push_bodies, 2), NEAP_PASS_ENTRY(gauge, 2),
                                  NEAP_PASS_ENTRY(watch, 30),      NEAP_PASS_ENTRY(spread, 0),
                                  NEAP_PASS_ENTRY(weigh_cells, 2), NEAP_PASS_ENTRY(smooth_cells, 2),
                                  NEAP_PASS_ENTRY(pull, 20),       {0}};

const NeapSphKernels NEAP_KERNELS(neap_sph_kernels) = {PASSES};
