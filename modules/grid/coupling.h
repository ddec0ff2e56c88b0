// Inside the module: free bodies as a part of the pressure problem.
//
// A pressure φ pushes the faces by q = Bᵀφ (cuts.h), and the bodies' speeds answer with R N Rᵀ q (rigid.h),
// where N is their mobility. That adds B R N Rᵀ Bᵀ to the Laplacian, which stays symmetric and positive
// however light they are (Batty et al. 2007).
#pragma once

#include "grid/cuts.h"

// A row of B R, for one cell and one body.
typedef struct {
  int64_t offset;
  int body;
  float levers[6];
} NeapLever;

typedef struct {
  const NeapSolids *solids;
  const float *centres, *mobility;
  int freedoms; // the side of the mobility, whose bodies are the first ones
  double cell;  // its volume
  NeapLever *levers;
  int64_t lever_count;
  NeapTensor wrenches, twists; // scratch, for all bodies
} NeapCoupling;

// Borrows its arguments. A zeroed coupling, or one that failed, can be released too.
bool neap_coupling_init(NeapCoupling *coupling, const NeapSolids *solids, const NeapTensor *centres,
                        const NeapTensor *mobility);
void neap_coupling_release(NeapCoupling *coupling);

// A NeapPoissonTerm.
double neap_coupling_apply(void *context, const float *cells, float *image);

// Adds the answer to a push to the speeds.
void neap_coupling_answer(const NeapCoupling *coupling, float *speeds, const float *push);

// Adds the derivatives of seed · R N Rᵀ push by the centres, the mobility and the shares. Adds that by the
// push to `by_push`.
bool neap_coupling_adjoint(const NeapCoupling *coupling, const NeapTensor gradients[3], float *by_push,
                           const float *seed, const float *push);
