// Checks the tensors of a fused rollout, and lays out its record.
#pragma once

#include "fused/kernels/rollout.h"

// Fills in the sizes of the state and the inputs, and the frame. It allocates nothing.
bool neap_plan_frame(NeapFusedPlan *plan, const NeapTensor *const *tensors);

// The whole plan, which points into the tensors. Free its `layers`, after a failure too.
bool neap_plan_rollout(NeapFusedPlan *plan, NeapFusedForm form, const NeapTensor *const *tensors);
