// One semi-implicit step. Springs, dampers, limits and contacts act at the new velocities u':
//
//   (M + dt D + dt² K) u' = M u + dt (weight + motors + springs - inertial forces)
//
// M comes from composite inertias, and the forces from one pass towards the roots (Featherstone 2008). Only
// the matrix's lower triangle is kept.
#pragma once

#include "bodies/contact.h"

enum { MAX_GUESSES = 12 };

// How much stiffer a limit is than a contact.
static const double LIMIT_FIRMNESS = 50;

static inline Real *entry(const Frame *frame, int row, int column) {
  return frame->matrix + row * frame->layout->dofs + column;
}

static void fill_mass_matrix(const Frame *frame) {
  int dofs = frame->layout->dofs;
  for (int i = 0; i < dofs * dofs; i++) frame->matrix[i] = ZERO;
  for (int i = 0; i < dofs; i++) {
    const Dof *dof = &frame->dofs[i];
    const Bulk *bulk = &frame->links[dof->link].beyond;
    int root = frame->layout->places[dof->link].root;
    int turning = is_free(frame, root) ? first_dof(frame, root) + frame->layout->dim : 0;
    if (i < turning) {
      *entry(frame, i, i) = bulk->mass;
      continue;
    }
    Vector momentum = plus_scaled(cross(dof->omega, bulk->moment), dof->v, bulk->mass);
    Vector angular = plus(apply(&bulk->inertia, dof->omega), cross(bulk->moment, dof->v));
    for (int j = i; j >= turning; j = frame->dofs[j].previous)
      *entry(frame, i, j) = add(dot(frame->dofs[j].v, momentum), dot(frame->dofs[j].omega, angular));
    for (int j = turning + frame->layout->places[root].dofs - frame->layout->dim; turning && j <= i; j++)
      *entry(frame, i, j) = add(*entry(frame, i, j), dot(frame->dofs[j].s, momentum));
  }
}

static void gather_forces(const Frame *frame) {
  const NeapMechanismLayout *layout = frame->layout;
  Vector gravity = read_vector(frame->in[NEAP_MECHANISM_SETTING] + NEAP_SETTING_GRAVITY, layout->dim);
  for (int i = 0; i < layout->links; i++) {
    Link *link = &frame->links[i], *root = &frame->links[layout->places[i].root];
    Real mass = constants(frame, i)[NEAP_LINK_MASS];
    Vector applied = scaled(gravity, subtract(mass, constants(frame, i)[NEAP_LINK_DISPLACED]));
    if (layout->topology[i].force >= 0)
      applied = plus(applied,
                     read_vector(frame->in[NEAP_MECHANISM_DRIVE] + layout->topology[i].force, layout->dim));
    Vector inertial = scaled(link->acceleration, mass);
    Vector turning =
        plus(apply(&link->inertia, link->spin_rate), cross(link->spin, apply(&link->inertia, link->spin)));
    turning = plus(turning, cross(link->centre, inertial));
    link->force = minus(applied, inertial);
    link->torque = minus(cross(link->centre, applied), turning);
    root->inertial_torque = link == root ? turning : plus(root->inertial_torque, turning);
  }
  for (int i = layout->links - 1; i >= 0; i--) {
    if (layout->topology[i].parent < 0) continue;
    Link *parent = &frame->links[layout->topology[i].parent];
    parent->force = plus(parent->force, frame->links[i].force);
    parent->torque = plus(parent->torque, frame->links[i].torque);
  }
}

// What a joint's motor and spring exert.
static Vector motor_torque(const Frame *frame, int link, const Real *q) {
  const NeapLinkTopology *topology = &frame->layout->topology[link];
  const NeapLinkPlace *place = &frame->layout->places[link];
  const Real *drive = frame->in[NEAP_MECHANISM_DRIVE];
  Vector error = minus(NO_VECTOR, read_vector(q + place->q, place->dofs));
  if (drive && topology->target >= 0) {
    Vector target = read_vector(drive + topology->target, place->dofs);
    error =
        place->dofs == 3 ? logarithm(compose(exponential(target), exponential(error))) : plus(target, error);
  }
  Vector torque =
      drive && topology->torque >= 0 ? read_vector(drive + topology->torque, place->dofs) : NO_VECTOR;
  return plus_scaled(torque, error, constants(frame, link)[NEAP_LINK_STIFFNESS]);
}

static void add_limit(const Frame *frame, int link, const Real *q) {
  const NeapLinkPlace *place = &frame->layout->places[link];
  const Real *given = constants(frame, link);
  double dt = frame->layout->dt;
  Vector angle = read_vector(q + place->q, place->dofs), outward = unit_vector(0);
  Vector coming =
      plus_scaled(angle, read_vector(frame->constraints->guess + place->u, place->dofs), real(dt));
  Real limit = given[NEAP_LINK_HIGH],
       curving = ZERO; // the stiffness across a cone's normal, over that along it
  if (place->dofs == 3) {
    if (value_of(dot(coming, coming)) <= value_of(limit) * value_of(limit)) return;
    Real inverse = divide(real(1), norm(coming));
    outward = scaled(coming, inverse);
    curving = subtract(real(1), multiply(limit, inverse));
  } else if (value_of(coming.at[0]) < value_of(given[NEAP_LINK_LOW])) {
    outward = scaled(outward, real(-1));
    limit = times(given[NEAP_LINK_LOW], -1);
  }
  if (value_of(dot(coming, outward)) <= value_of(limit)) return;
  hold(frame, -1 - link, value_of(outward.at[0]) < 0);
  Real inertia = ZERO, time = frame->in[NEAP_MECHANISM_SETTING][NEAP_SETTING_TIME];
  for (int j = place->u; j < place->u + place->dofs; j++) inertia = add(inertia, *entry(frame, j, j));
  inertia = add_product(inertia, inertia, divide(given[NEAP_LINK_DISPLACED], given[NEAP_LINK_MASS]));
  Real stiffness = times(divide(inertia, multiply(time, time)), LIMIT_FIRMNESS * dt);
  Real along = dot(angle, outward), across = multiply(stiffness, curving);
  Vector impulse =
      minus(scaled(outward, add_product(multiply(stiffness, subtract(limit, along)), across, along)),
            scaled(angle, across));
  for (int i = 0; i < place->dofs; i++) {
    Real row = times(multiply(subtract(stiffness, across), outward.at[i]), dt),
         *entries = entry(frame, place->u + i, place->u);
    frame->right[place->u + i] = add(frame->right[place->u + i], impulse.at[i]);
    entries[i] = add(entries[i], times(across, dt));
    for (int j = 0; j <= i; j++) entries[j] = add_product(entries[j], row, outward.at[j]);
  }
}

static void add_joint(const Frame *frame, int link, const Real *q) {
  const NeapLinkPlace *place = &frame->layout->places[link];
  const Real *given = constants(frame, link);
  double dt = frame->layout->dt;
  Vector torque = motor_torque(frame, link, q);
  Real resistance = times(add(given[NEAP_LINK_DAMPING], times(given[NEAP_LINK_STIFFNESS], dt)), dt);
  for (int k = 0, j = place->u; k < place->dofs; k++, j++) {
    frame->right[j] = add(frame->right[j], times(torque.at[k], dt));
    *entry(frame, j, j) = add(*entry(frame, j, j), resistance);
  }
}

static inline bool is_driven(const Frame *frame, int link) {
  return frame->layout->topology[link].joint > NEAP_FIXED;
}

// After move_links.
static void fill_free_system(const Frame *frame, const Real *q, const Real *u) {
  const NeapMechanismLayout *layout = frame->layout;
  fill_mass_matrix(frame);
  gather_forces(frame);
  for (int i = 0; i < layout->dofs; i++) {
    const Dof *dof = &frame->dofs[i];
    const Link *link = &frame->links[dof->link], *root = &frame->links[layout->places[dof->link].root];
    Real force = add(add(dot(dof->v, link->force), dot(dof->omega, link->torque)), dot(dof->s, root->force));
    frame->right[i] = times(force, layout->dt);
    for (int j = first_dof(frame, dof->link), end = end_dof(frame, dof->link); j < end; j++)
      frame->right[i] = add_product(frame->right[i], j < i ? *entry(frame, i, j) : *entry(frame, j, i), u[j]);
  }
  for (int i = 0; i < layout->links; i++)
    if (is_driven(frame, i)) add_joint(frame, i, q);
}

// Overwrites the matrix with L D Lᵀ. Nothing to the left of a row's first entry fills in.
static void solve_system(const Frame *frame, Real *u) {
  int dofs = frame->layout->dofs;
  for (int i = 0; i < dofs; i++) {
    Real *row = entry(frame, i, 0), right = frame->right[i];
    int first = 0, own = first_dof(frame, frame->dofs[i].link);
    while (first < own && value_of(row[first]) == 0) first++;
    for (int j = first; j < i; j++) {
      const Real *other = entry(frame, j, 0);
      Real total = ZERO;
      for (int k = first; k < j; k++) total = add_product(total, row[k], other[k]);
      row[j] = subtract(row[j], total);
    }
    for (int j = first; j < i; j++) {
      Real factor = multiply(row[j], *entry(frame, j, j));
      row[i] = subtract(row[i], multiply(factor, row[j]));
      right = subtract(right, multiply(factor, u[j]));
      row[j] = factor;
    }
    row[i] = divide(real(1), row[i]);
    u[i] = right;
  }
  for (int i = 0; i < dofs; i++) u[i] = multiply(u[i], *entry(frame, i, i));
  for (int i = dofs - 1; i > 0; i--)
    for (int j = 0; j < i; j++) u[j] = subtract(u[j], multiply(*entry(frame, i, j), u[i]));
}

static void copy_system(const Frame *frame, Real *matrix, Real *right, const Real *from_matrix,
                        const Real *from_right) {
  size_t dofs = (size_t)frame->layout->dofs;
  memcpy(matrix, from_matrix, dofs * dofs * sizeof(Real));
  memcpy(right, from_right, dofs * sizeof(Real));
}

static void constrain(const Frame *frame, Party *parties, const Real *q) {
  Constraints *constraints = frame->constraints;
  copy_system(frame, frame->matrix, frame->right, constraints->free_matrix, constraints->free_right);
  constraints->holding = 0;
  constraints->touches = false;
  for (int i = 0; i < frame->layout->links; i++)
    if (frame->layout->topology[i].is_limited && is_driven(frame, i)) add_limit(frame, i, q);
  if (frame->layout->spheres == 0) return;
  move_links(frame, constraints->guess);
  add_contacts(frame, parties);
}

// After weigh_links. It guesses again until the same limits and contacts hold, first without friction, which
// needs their loads. Returns whether the guess solves the system that it leaves.
static bool fill_system(const Frame *frame, Party *parties, const Real *q, const Real *u) {
  Constraints *constraints = frame->constraints;
  move_links(frame, u);
  fill_free_system(frame, q, u);
  copy_system(frame, constraints->free_matrix, constraints->free_right, frame->matrix, frame->right);
  constraints->u = u;
  constraints->holding = 0;
  constraints->has_friction = false;
  for (int guesses = 1; guesses <= MAX_GUESSES; guesses++) {
    uint64_t held = constraints->holding;
    solve_system(frame, constraints->guess);
    constrain(frame, parties, q);
    bool is_settled = held == constraints->holding;
    if (is_settled && (constraints->has_friction || !constraints->touches)) break;
    if (!constraints->has_friction && (is_settled || guesses == MAX_GUESSES / 2)) {
      constraints->has_friction = true;
      constrain(frame, parties, q);
    }
  }
  return !constraints->holding;
}

// Of a free tree, about its centre of mass.
static Vector angular_momentum(const Frame *frame, int root, const Real *u) {
  Vector total = NO_VECTOR;
  for (int j = first_dof(frame, root) + frame->layout->dim, end = end_dof(frame, root); j < end; j++) {
    const Dof *dof = &frame->dofs[j];
    const Bulk *bulk = &frame->links[dof->link].beyond;
    total = plus_scaled(total, plus(apply(&bulk->inertia, dof->omega), cross(bulk->moment, dof->v)), u[j]);
  }
  return total;
}

// After weigh_links, which it leaves done for the next. A free tree ends with the angular momentum that the
// step's torques gave it, whatever the move did to its inertia.
static void step_dry(const Frame *frame, Party *parties, Real *q, Real *u) {
  int dim = frame->layout->dim;
  if (fill_system(frame, parties, q, u))
    memcpy(u, frame->constraints->guess, (size_t)frame->layout->dofs * sizeof(Real));
  else
    solve_system(frame, u);
  EACH_ROOT (root) {
    Link *link = &frame->links[root];
    if (is_free(frame, root))
      link->torque =
          plus_scaled(angular_momentum(frame, root, u), link->inertial_torque, real(frame->layout->dt));
  }
  advance(frame->layout, q, q, u);
  place_links(frame, q);
  weigh_links(frame);
  EACH_ROOT (root) {
    if (!is_free(frame, root)) continue;
    const Matrix *inertia = &frame->links[root].beyond.inertia;
    Vector missing = minus(frame->links[root].torque, angular_momentum(frame, root, u));
    Vector change =
        dim == 3 ? apply_inverse(inertia, missing) : scaled(missing, divide(real(1), inertia->row[2].at[2]));
    Real *spin = u + frame->layout->places[root].u + dim;
    write_spin(spin, plus(read_spin(spin, dim), change), dim);
  }
}
