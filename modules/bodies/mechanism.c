// Checks a mechanism, gives an operation's results their shapes, and records it.
#include "bodies/layout.h"
#include "core/memory.h"

enum { INPUTS = NEAP_MECHANISM_INPUTS, TOPOLOGY = INPUTS, PAIRS, NEAR, TENSORS };
enum { TOPOLOGY_COLUMNS = sizeof(NeapLinkTopology) / sizeof(int64_t), MAX_SPHERES = 1 << 16 };

static const struct {
  const char *name;
  int results;
  bool needs_velocities, needs_forces;
} OPERATIONS[NEAP_MECHANISM_OPERATIONS] = {
    [NEAP_MECHANISM_POSES] = {"a mechanism's poses", 1, false, false},
    [NEAP_MECHANISM_JACOBIAN] = {"a mechanism's Jacobian", 1, false, false},
    [NEAP_MECHANISM_PROBES] = {"a mechanism's probes", 2, false, false},
    [NEAP_MECHANISM_SYSTEM] = {"a mechanism's system", 2, true, true},
    [NEAP_MECHANISM_ADVANCE] = {"a mechanism's advance", 1, true, false},
    [NEAP_MECHANISM_STEP] = {"a mechanism's step", 2, true, true},
    [NEAP_MECHANISM_MOTION] = {"a mechanism's motion", 5, true, false},
};

int neap_mechanism_results(NeapMechanismOperation operation) {
  return OPERATIONS[operation].results;
}

static int64_t count_of(const NeapTensor *tensor) {
  return tensor->storage ? neap_count(tensor) : 0;
}

static bool fits_drive(int64_t first, int count, const NeapTensor *drive) {
  return first < 0 || first <= count_of(drive) - count;
}

static bool place_link(NeapMechanismLayout *layout, NeapLinkPlace *places, int i, const NeapTensor *drive) {
  const NeapLinkTopology *link = &layout->topology[i];
  const int dofs[NEAP_JOINT_COUNT] = {
      [NEAP_FREE] = 3 * layout->dim - 3, [NEAP_HINGE] = 1, [NEAP_SLIDER] = 1, [NEAP_BALL] = 3};
  bool is_root = link->parent == -1;
  NEAP_REQUIRE(link->joint >= (is_root ? NEAP_FREE : NEAP_FIXED) && link->joint < NEAP_JOINT_COUNT &&
                   (link->joint != NEAP_BALL || layout->dim == 3),
               "link %d cannot have joint %lld", i + 1, (long long)link->joint);
  NEAP_REQUIRE(is_root || (i > 0 && link->parent >= places[i - 1].root && link->parent < i),
               "link %d does not follow its parent", i + 1);
  NEAP_REQUIRE(link->spheres >= 0 && link->spheres <= MAX_SPHERES - layout->spheres,
               "a mechanism has at most %d spheres", MAX_SPHERES);
  places[i] = (NeapLinkPlace){.q = layout->coordinates,
                              .u = layout->dofs,
                              .dofs = dofs[link->joint],
                              .root = is_root ? i : places[i - 1].root,
                              .first_sphere = layout->spheres};
  NEAP_REQUIRE(!drive || (fits_drive(link->torque, places[i].dofs, drive) &&
                          fits_drive(link->target, places[i].dofs, drive) &&
                          fits_drive(link->force, layout->dim, drive)),
               "the drive has no numbers for link %d", i + 1);
  layout->trees += is_root;
  layout->dofs += places[i].dofs;
  layout->coordinates += places[i].dofs + (places[i].dofs == 6);
  layout->spheres += (int)link->spheres;
  NEAP_REQUIRE(layout->dofs <= NEAP_MAX_DOFS, "a mechanism has at most %d degrees of freedom", NEAP_MAX_DOFS);
  return true;
}

static bool are_indices(const NeapTensor *tensor, int limit) {
  for (int64_t i = 0, count = count_of(tensor); i < count; i++)
    if (tensor->integers[i] < 0 || tensor->integers[i] >= limit) return false;
  return true;
}

static bool check_sizes(const NeapMechanismLayout *layout, const NeapTensor *tensors) {
  static const char *const NAMES[INPUTS] = {"links", "spheres", "setting", "q", "u", "drive", "distances"};
  const int64_t sizes[INPUTS] = {layout->links * NEAP_LINK_COLUMNS,
                                 layout->spheres * 4,
                                 NEAP_SETTING_COUNT,
                                 layout->coordinates,
                                 OPERATIONS[layout->operation].needs_velocities ? layout->dofs : -1,
                                 -1,
                                 layout->near_count * (layout->dim == 2 ? 9 : 27)};
  for (int i = 0; i < INPUTS; i++)
    NEAP_REQUIRE(sizes[i] < 0 || count_of(&tensors[i]) == sizes[i],
                 "a mechanism's %s must have %lld numbers, but has %lld", NAMES[i], (long long)sizes[i],
                 (long long)count_of(&tensors[i]));
  NEAP_REQUIRE(are_indices(&tensors[PAIRS], layout->links) && are_indices(&tensors[NEAR], layout->spheres),
               "a mechanism's contact names a part that it does not have");
  return true;
}

// Completes a layout that has only its first line. The caller frees its places, after a failure too.
static bool lay_out(NeapMechanismLayout *layout, const NeapTensor *tensors) {
  for (int i = 0; i < TENSORS; i++)
    NEAP_REQUIRE(!tensors[i].storage || tensors[i].type == (i < INPUTS ? NEAP_FLOAT32 : NEAP_INT64),
                 "a mechanism's tensor cannot be %s", neap_type_name(tensors[i].type));
  int64_t links = count_of(&tensors[TOPOLOGY]) / TOPOLOGY_COLUMNS;
  NEAP_REQUIRE(links > 0 && links <= NEAP_MAX_DOFS, "a mechanism has from 1 to %d links", NEAP_MAX_DOFS);
  NeapLinkPlace *places = neap_allocate((size_t)links * sizeof *places);
  if (!places) return false;
  layout->places = places;
  layout->links = (int)links;
  layout->topology = tensors[TOPOLOGY].data;
  layout->pairs = tensors[PAIRS].integers;
  layout->near = tensors[NEAR].integers;
  layout->pair_count = (int)(count_of(&tensors[PAIRS]) / 2);
  layout->near_count = (int)count_of(&tensors[NEAR]);
  const NeapTensor *drive = &tensors[NEAP_MECHANISM_DRIVE];
  for (int i = 0; i < links; i++)
    if (!place_link(layout, places, i,
                    drive->storage || OPERATIONS[layout->operation].needs_forces ? drive : NULL))
      return false;
  for (int i = layout->links - 1, end = layout->links; i >= 0; i--) {
    places[i].end = end;
    if (places[i].root == i) end = i;
  }
  return check_sizes(layout, tensors);
}

static NeapShape result_shape(const NeapMechanismLayout *layout, int result) {
  int64_t dim = layout->dim, links = layout->links, dofs = layout->dofs, spheres = layout->spheres;
  switch (layout->operation) {
  case NEAP_MECHANISM_POSES: return NEAP_SHAPE(links, dim == 2 ? 3 : 7);
  case NEAP_MECHANISM_JACOBIAN: return NEAP_SHAPE(links * (dim == 2 ? 3 : 6), dofs);
  case NEAP_MECHANISM_PROBES:
    return result ? NEAP_SHAPE(spheres, dim == 2 ? 9 : 27, dim) : NEAP_SHAPE(spheres, dim);
  case NEAP_MECHANISM_SYSTEM: return result ? NEAP_SHAPE(dofs) : NEAP_SHAPE(dofs, dofs);
  case NEAP_MECHANISM_MOTION:
    if (result < 2) return NEAP_SHAPE(links + layout->trees, dim);
    if (result == 4) return NEAP_SHAPE(dofs);
    return dim == 2 ? NEAP_SHAPE(links) : NEAP_SHAPE(links, result == 2 ? 4 : 3);
  default: return NEAP_SHAPE(result ? dofs : layout->coordinates);
  }
}

static bool adjoint(const NeapBackward *pass) {
  NeapMechanismLayout layout = *(const NeapMechanismLayout *)pass->options;
  bool ok = lay_out(&layout, pass->saved) && neap_mechanism_backward(pass, &layout, pass->saved);
  neap_free((void *)layout.places);
  return ok;
}

bool neap_mechanism_apply(NeapTensor *const *results, NeapMechanismOperation operation,
                          const NeapMechanism *mechanism) {
  NEAP_REQUIRE(mechanism->dim == 2 || mechanism->dim == 3, "a mechanism has 2 or 3 axes, not %d",
               mechanism->dim);
  const NeapTensor *given[TENSORS] = {[TOPOLOGY] = mechanism->topology, mechanism->pairs, mechanism->near};
  NeapTensor tensors[TENSORS];
  for (int i = 0; i < TENSORS; i++) {
    if (i < INPUTS) given[i] = mechanism->inputs[i];
    tensors[i] = given[i] ? *given[i] : (NeapTensor){0};
  }
  const NeapMechanismLayout request = {
      .operation = operation, .dim = mechanism->dim, .substeps = mechanism->substeps, .dt = mechanism->dt};
  NeapMechanismLayout layout = request;
  int count = OPERATIONS[operation].results;
  bool ok = lay_out(&layout, tensors);
  for (int i = 0; ok && i < count; i++) ok = neap_empty(results[i], result_shape(&layout, i));
  ok = ok && neap_mechanism_forward(results, &layout, tensors);
  neap_free((void *)layout.places);
  return ok && NEAP_RECORD(OPERATIONS[operation].name, adjoint, .inputs = given, .input_count = INPUTS,
                           .outputs = results, .output_count = count, .saved = given, .saved_count = TENSORS,
                           NEAP_OPTIONS(request));
}
