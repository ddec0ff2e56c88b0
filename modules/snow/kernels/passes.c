#include "snow/kernels/passes.h"

#include "snow/passes.h"

const NeapSnowKernels NEAP_KERNELS(neap_snow_kernels) = {
    {NEAP_PASS_ENTRY(snow_size, 6), NEAP_PASS_ENTRY(snow_show, 4), NEAP_PASS_ENTRY(snow_substep, 40),
     NEAP_PASS_ENTRY(snow_drift, 4), NEAP_PASS_ENTRY(snow_feel, 20), NEAP_PASS_ENTRY(snow_survey, 3),
     NEAP_PASS_ENTRY(snow_show_heat, 2), NEAP_PASS_ENTRY(snow_warm, 20)}};
