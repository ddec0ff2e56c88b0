// The first steps of the stages' adjoints.

#include "grid/adjoint.h"

bool neap_fold_seed(NeapTensor *out, NeapField seed, const NeapTensor *like) {
  if (!neap_field_copy(out, seed)) return false;
  for (int c = 0; c < neap_components(seed.grid, seed.kind); c++) {
    NeapLattice lattice = neap_lattice(seed.grid, seed.kind, c);
    neap_fold_sides(&lattice, neap_component(seed.grid, out, c),
                    like ? neap_component(seed.grid, like, c) : NULL);
  }
  return true;
}

bool neap_begin_addition(NeapTensor *own, const NeapBackward *pass) {
  const NeapStage *stage = pass->options;
  NeapField seed = neap_stage_field(stage, stage->kind, &pass->seeds[0]);
  return neap_fold_seed(own, seed, NULL) && neap_fold_seed(&pass->gradients[0], seed, &pass->gradients[0]) &&
         neap_zero_gradients(pass, 1);
}
