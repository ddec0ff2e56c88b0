// What mechanism.c works out about a mechanism before it runs a formula.
#pragma once

#include "bodies/mechanism.h"
#include "core/tape.h"

typedef struct {
  int q, u, dofs; // where its joint's numbers start, and how many velocities it has
  int root;
  int end; // the link after the last of its tree
  int first_sphere;
} NeapLinkPlace;

typedef struct {
  NeapMechanismOperation operation;
  int dim, substeps;
  double dt;
  int links, trees, coordinates, dofs, spheres, pair_count, near_count;
  const NeapLinkTopology *topology;
  const NeapLinkPlace *places;
  const int64_t *pairs, *near;
} NeapMechanismLayout;

// Fills results that have their shapes. An absent input has no storage.
bool neap_mechanism_forward(NeapTensor *const *results, const NeapMechanismLayout *layout,
                            const NeapTensor *inputs);

bool neap_mechanism_backward(const NeapBackward *pass, const NeapMechanismLayout *layout,
                             const NeapTensor *inputs);
