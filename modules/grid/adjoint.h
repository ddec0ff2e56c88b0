// Inside the module: what the stages' adjoints share.
//
// To a gradient, ghosts are samples like any other. A stage computes its lattice's own samples and then fills
// the sides, so its adjoint first folds the seed back onto those samples, and then runs its stencils
// backwards.
#pragma once

#include "core/tape.h"
#include "grid/stencil.h"

// The options of a stage's adjoint.
typedef struct {
  NeapGrid grid;
  NeapFieldKind kind; // of the result
  double numbers[2];
} NeapStage;

static inline NeapField neap_stage_field(const NeapStage *stage, NeapFieldKind kind,
                                         const NeapTensor *samples) {
  return (NeapField){&stage->grid, kind, samples};
}

// The seed of the samples that a stage computed. That of what its closed sides kept is added to `like`, which
// may be NULL. Where `like` is `out`, this is the adjoint of neap_refill, and so the gradient of a field to
// which the stage only added.
bool neap_fold_seed(NeapTensor *out, NeapField seed, const NeapTensor *like);

// For a stage that adds to its first input: gives that its gradient, the others zeros, and `own` the folded
// seed.
bool neap_begin_addition(NeapTensor *own, const NeapBackward *pass);
