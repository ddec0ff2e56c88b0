// The operations of mechanism.h, over the numbers of real.h.
#pragma once

#include "bodies/dynamics.h"
#include "core/memory.h"

static void write_orientation(Real *to, const Link *link, int dim) {
  to[0] = dim == 2 ? link->angle : link->orientation.w;
  if (dim == 3) write_vector(to + 1, link->orientation.v, 3);
}

static void write_poses(const Frame *frame, Real *poses) {
  int dim = frame->layout->dim;
  for (int i = 0; i < frame->layout->links; i++, poses += dim == 2 ? 3 : 7) {
    write_vector(poses, plus(frame->links[i].origin, frame->links[i].centre), dim);
    write_orientation(poses + dim, &frame->links[i], dim);
  }
}

static void write_jacobian(const Frame *frame, Real *rows) {
  int dim = frame->layout->dim, dofs = frame->layout->dofs, twist = dim == 2 ? 3 : 6;
  for (int i = 0; i < frame->layout->links; i++, rows += twist * dofs) {
    clear_columns(frame, i);
    add_columns(frame, i, frame->links[i].centre, 1);
    for (int j = first_dof(frame, i), end = end_dof(frame, i); j < end; j++)
      for (int k = 0; k < dim; k++) rows[k * dofs + j] = frame->columns[j].at[k];
    for (int j = last_dof(frame, i); j >= 0; j = frame->dofs[j].previous)
      for (int k = dim; k < twist; k++) rows[k * dofs + j] = frame->dofs[j].omega.at[k + 3 - twist];
  }
}

static void write_probes(const Frame *frame, Real *centres, Real *probes) {
  int dim = frame->layout->dim;
  for (int i = 0; i < frame->layout->links; i++)
    EACH_SPHERE_OF (s, i) {
      Vector centre = sphere_centre(frame, i, s);
      Real spacing = times(sphere_of(frame, s)[3], NEAP_PROBE_SPACING);
      write_vector(centres + s * dim, centre, dim);
      for (int probe = 0; probe < (dim == 2 ? 9 : 27); probe++)
        for (int k = 0, digits = probe; k < dim; k++, digits /= 3)
          *probes++ = add(centre.at[k], times(spacing, digits % 3 - 1));
    }
}

static void write_motion(const Frame *frame, Real *const *out) {
  const NeapMechanismLayout *layout = frame->layout;
  int dim = layout->dim, row = 0;
  for (; row < layout->links; row++) {
    const Link *link = &frame->links[row];
    write_vector(out[0] + row * dim, plus(link->origin, link->centre), dim);
    write_vector(out[1] + row * dim, link->velocity, dim);
    write_orientation(out[2] + row * (dim == 2 ? 1 : 4), link, dim);
    write_spin(out[3] + row * (dim == 2 ? 1 : 3), link->spin, dim);
    if (is_driven(frame, row))
      write_vector(out[4] + layout->places[row].u, motor_torque(frame, row, frame->in[NEAP_MECHANISM_Q]),
                   layout->places[row].dofs);
  }
  EACH_ROOT (root) {
    Vector centre = tree_mean(frame, root, offsetof(Link, centre));
    write_vector(out[0] + row * dim, plus(frame->links[root].origin, centre), dim);
    write_vector(out[1] + row++ * dim, tree_mean(frame, root, offsetof(Link, velocity)), dim);
  }
}

static bool run_formula(Frame *frame, Party *parties, Real *const *out) {
  const NeapMechanismLayout *layout = frame->layout;
  const Real *q = frame->in[NEAP_MECHANISM_Q], *u = frame->in[NEAP_MECHANISM_U];
  NeapMechanismOperation operation = layout->operation;
  if (operation != NEAP_MECHANISM_ADVANCE) place_links(frame, q);
  if (operation != NEAP_MECHANISM_ADVANCE && operation != NEAP_MECHANISM_POSES) weigh_links(frame);
  switch (operation) {
  case NEAP_MECHANISM_POSES: write_poses(frame, out[0]); break;
  case NEAP_MECHANISM_JACOBIAN: write_jacobian(frame, out[0]); break;
  case NEAP_MECHANISM_PROBES: write_probes(frame, out[0], out[1]); break;
  case NEAP_MECHANISM_ADVANCE: advance(layout, out[0], q, u); break;
  case NEAP_MECHANISM_SYSTEM:
    frame->matrix = out[0];
    frame->right = out[1];
    fill_system(frame, parties, q, u);
    for (int i = 0; i < layout->dofs; i++)
      for (int j = 0; j < i; j++) *entry(frame, j, i) = *entry(frame, i, j);
    break;
  case NEAP_MECHANISM_STEP:
    memcpy(out[0], q, (size_t)layout->coordinates * sizeof(Real));
    memcpy(out[1], u, (size_t)layout->dofs * sizeof(Real));
    for (int i = 0; i < layout->substeps; i++) {
      if (!neap_proceed()) return false;
      step_dry(frame, parties, out[0], out[1]);
    }
    break;
  default: move_links(frame, u); write_motion(frame, out);
  }
  return true;
}

// The results start as zeros.
static bool evaluate(const NeapMechanismLayout *layout, Real *const *in, Real *const *out) {
  size_t links = (size_t)layout->links, dofs = (size_t)layout->dofs, spheres = (size_t)layout->spheres;
  bool solves = layout->operation == NEAP_MECHANISM_STEP || layout->operation == NEAP_MECHANISM_SYSTEM;
  size_t matrix = solves ? dofs * dofs : 0;
  Link *block = neap_allocate(links * (sizeof(Link) + sizeof(Party)) + dofs * sizeof(Dof) +
                              (dofs + spheres) * sizeof(Vector) + (2 * matrix + 3 * dofs) * sizeof(Real));
  if (!block) return false;
  Party *parties = (Party *)(block + links);
  Constraints constraints = {0};
  Frame frame = {.layout = layout,
                 .constraints = &constraints,
                 .in = in,
                 .links = block,
                 .dofs = (Dof *)(parties + links)};
  frame.columns = (Vector *)(frame.dofs + dofs);
  frame.balls = frame.columns + dofs;
  frame.right = (Real *)(frame.balls + spheres);
  constraints.free_right = frame.right + dofs;
  constraints.guess = constraints.free_right + dofs;
  frame.matrix = constraints.guess + dofs;
  constraints.free_matrix = frame.matrix + matrix;
  bool ok = run_formula(&frame, parties, out);
  neap_free(block);
  return ok;
}

// One block of zeros, with an array for each tensor that is present. `arrays` has inputs and then results.
static Real *allocate_arrays(Real **arrays, const NeapTensor *inputs, const NeapTensor *const *results,
                             int result_count) {
  size_t starts[NEAP_MECHANISM_INPUTS + NEAP_MECHANISM_MAX_RESULTS], total = 0;
  int count = NEAP_MECHANISM_INPUTS + result_count;
  for (int i = 0; i < count; i++) {
    const NeapTensor *tensor = i < NEAP_MECHANISM_INPUTS ? &inputs[i] : results[i - NEAP_MECHANISM_INPUTS];
    starts[i] = tensor->storage ? total : SIZE_MAX;
    total += tensor->storage ? (size_t)neap_count(tensor) : 0;
  }
  Real *block = neap_allocate(total * sizeof(Real));
  if (!block) return NULL;
  memset(block, 0, total * sizeof(Real));
  for (int i = 0; i < count; i++) arrays[i] = starts[i] == SIZE_MAX ? NULL : block + starts[i];
  for (int i = 0; i < NEAP_MECHANISM_INPUTS; i++)
    for (int64_t j = 0, size = arrays[i] ? neap_count(&inputs[i]) : 0; j < size; j++)
      arrays[i][j] = real(inputs[i].floats[j]);
  return block;
}
