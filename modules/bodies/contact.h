// Soft contact. A sphere that is p deep, and would be p' = p - dt v'·n deep at the step's end, meets the
// force
//
//   f n - μ f v'ₜ / √(|vₜ|² + creep²),   f = max(0, k p' + c (p' - max(p, 0)) / dt)
//
// Given which contacts hold, and f for the friction, that is linear in the new velocity v', and so goes into
// the step's matrix. The stiffness k and damping c give the whole tree's mass the contact's period.
#pragma once

#include "bodies/kinematics.h"

// What may slip in a contact's time, as a fraction of the link's reach.
static const double CREEP = 1e-4;

static inline const Real *sphere_of(const Frame *frame, int sphere) {
  return frame->in[NEAP_MECHANISM_SPHERES] + 4 * sphere;
}

#define EACH_SPHERE_OF(s, link)                                                                              \
  for (int(s) = frame->layout->places[link].first_sphere,                                                    \
      end_##s = (s) + (int)frame->layout->topology[link].spheres;                                            \
       (s) < end_##s; (s)++)

static Vector sphere_centre(const Frame *frame, int index, int sphere) {
  const Link *link = &frame->links[index];
  Vector offset = apply(&link->rotation, read_vector(sphere_of(frame, sphere), frame->layout->dim));
  return plus(plus(link->origin, link->centre), offset);
}

// One side of a contact.
typedef struct {
  int link;
  Real reach;         // of its spheres from its centre
  double travel;      // the most that they move in a step
  Vector centre;      // in the world
  Real inverse_mass;  // of its tree, with the fluid that it displaces
  bool has_positions; // of its spheres, which are worked out when first needed
} Party;

static Party party_of(const Frame *frame, int index) {
  const Link *link = &frame->links[index];
  Party party = {.link = index, .centre = plus(link->origin, link->centre)};
  EACH_SPHERE_OF (s, index) {
    const Real *sphere = sphere_of(frame, s);
    party.reach = larger(party.reach, add(norm(read_vector(sphere, frame->layout->dim)), sphere[3]));
  }
  party.travel = frame->layout->dt *
                 (value_of(norm(link->velocity)) + value_of(norm(link->spin)) * value_of(party.reach));
  Real mass = ZERO;
  EACH_LINK_OF (i, frame->layout->places[index].root) {
    mass = add(mass, add(constants(frame, i)[NEAP_LINK_MASS], constants(frame, i)[NEAP_LINK_DISPLACED]));
  }
  party.inverse_mass = divide(real(1), mass);
  return party;
}

static void locate_spheres(const Frame *frame, Party *party) {
  if (party->has_positions) return;
  EACH_SPHERE_OF (s, party->link) frame->balls[s] = sphere_centre(frame, party->link, s);
  party->has_positions = true;
}

static Vector velocity_at(const Frame *frame, const Party *party, Vector point) {
  const Link *link = &frame->links[party->link];
  return plus(link->velocity, cross(link->spin, minus(point, party->centre)));
}

// Adds Cᵀ (tangential I + normal n nᵀ) C to the block of the matrix between two links' trees.
static void add_block(const Frame *frame, int first, int second, Vector n, Real normal, Real tangential) {
  int begin = first_dof(frame, second), end = end_dof(frame, second);
  for (int i = first_dof(frame, first), last = end_dof(frame, first); i < last; i++) {
    Vector row =
        plus_scaled(scaled(frame->columns[i], tangential), n, multiply(normal, dot(n, frame->columns[i])));
    Real *entries = frame->matrix + i * frame->layout->dofs;
    for (int j = begin; j < end && j <= i; j++) entries[j] = add(entries[j], dot(row, frame->columns[j]));
  }
}

typedef struct {
  int sphere, other; // together they name it
  Vector point, n;   // the normal points towards the first party
  Vector shift;      // from the point's image in a periodic box, at the second party
  Real depth;
} Contact;

// The friction's impulse for each unit of sliding speed. The frame has the contact's columns.
static Real friction(const Frame *frame, const Party *a, const int *trees, int count, Vector n, Real load) {
  const Real *setting = frame->in[NEAP_MECHANISM_SETTING];
  Vector velocity = NO_VECTOR;
  for (int i = 0; i < count; i++)
    for (int j = first_dof(frame, trees[i]), end = end_dof(frame, trees[i]); j < end; j++)
      velocity = plus_scaled(velocity, frame->columns[j], frame->constraints->u[j]);
  Vector sliding = minus(velocity, scaled(n, dot(velocity, n)));
  Real creep = divide(times(a->reach, CREEP), setting[NEAP_SETTING_TIME]);
  return divide(multiply(setting[NEAP_SETTING_FRICTION], load),
                square_root(add_product(dot(sliding, sliding), creep, creep)));
}

// `b` is NULL for what does not move.
static void touch(const Frame *frame, const Party *a, const Party *b, const Contact *contact) {
  double dt = frame->layout->dt;
  const Real *setting = frame->in[NEAP_MECHANISM_SETTING];
  Vector velocity = velocity_at(frame, a, contact->point), image = minus(contact->point, contact->shift),
         n = contact->n;
  if (b) velocity = minus(velocity, velocity_at(frame, b, image));
  Real time = setting[NEAP_SETTING_TIME],
       inverse_mass = b ? add(a->inverse_mass, b->inverse_mass) : a->inverse_mass;
  Real rate = divide(real(1), multiply(inverse_mass, time));
  Real damping = multiply(rate, times(setting[NEAP_SETTING_DAMPING], 2));
  Real firmness = add(damping, times(divide(rate, time), dt)), normal = times(firmness, dt);
  Real impulse =
      subtract(multiply(firmness, contact->depth), multiply(damping, larger(contact->depth, ZERO)));
  Real load = subtract(impulse, multiply(normal, dot(velocity, n)));
  if (value_of(load) <= 0) return;
  hold(frame, contact->sphere, contact->other);
  frame->constraints->touches = true;
  int trees[2] = {frame->layout->places[a->link].root, frame->layout->places[(b ? b : a)->link].root};
  int count = trees[0] == trees[1] ? 1 : 2;
  for (int i = 0; i < count; i++) clear_columns(frame, trees[i]);
  add_columns(frame, a->link, minus(contact->point, frame->links[a->link].origin), 1);
  if (b) add_columns(frame, b->link, minus(image, frame->links[b->link].origin), -1);
  Real tangential = frame->constraints->has_friction ? friction(frame, a, trees, count, n, load) : ZERO;
  for (int i = 0; i < count; i++) {
    for (int j = first_dof(frame, trees[i]), end = end_dof(frame, trees[i]); j < end; j++)
      frame->right[j] = add_product(frame->right[j], impulse, dot(n, frame->columns[j]));
    for (int j = 0; j < count; j++)
      add_block(frame, trees[i], trees[j], n, subtract(normal, tangential), tangential);
  }
}

// A sphere against a surface that does not move, at a distance from its centre.
static void touch_surface(const Frame *frame, const Party *party, int sphere, int surface, Vector n,
                          Real distance) {
  Real radius = sphere_of(frame, sphere)[3], depth = subtract(radius, distance);
  if (value_of(depth) + party->travel > 0)
    touch(frame, party, NULL,
          &(Contact){sphere, -1 - surface, minus(frame->balls[sphere], scaled(n, radius)), n, NO_VECTOR,
                     depth});
}

static void touch_walls(const Frame *frame, Party *party) {
  const Real *setting = frame->in[NEAP_MECHANISM_SETTING];
  for (int side = 0; side < 2 * frame->layout->dim; side++) {
    int axis = side / 2;
    double sign = side % 2 ? -1 : 1;
    Real wall = side % 2 ? setting[NEAP_SETTING_SIZE + axis] : ZERO;
    double gap = sign * (value_of(party->centre.at[axis]) - value_of(wall)) - value_of(party->reach);
    if (value_of(setting[NEAP_SETTING_SIDES + side]) <= 0 || gap > party->travel) continue;
    locate_spheres(frame, party);
    EACH_SPHERE_OF (s, party->link) {
      Real distance = times(subtract(frame->balls[s].at[axis], wall), sign);
      touch_surface(frame, party, s, side, scaled(unit_vector(axis), real(sign)), distance);
    }
  }
}

// The probes are constants, so the sphere's own motion enters through the distance's first two derivatives.
static void touch_obstacle(const Frame *frame, Party *party, int near) {
  int dim = frame->layout->dim, sphere = (int)frame->layout->near[near], strides[3] = {1, 3, 9};
  const Real *middle = frame->in[NEAP_MECHANISM_DISTANCES] + (dim == 2 ? 9 * near + 4 : 27 * near + 13);
  double spacing = NEAP_PROBE_SPACING * value_of(sphere_of(frame, sphere)[3]);
  locate_spheres(frame, party);
  Vector moved = NO_VECTOR, slope = NO_VECTOR;
  for (int k = 0; k < dim; k++)
    moved.at[k] = subtract(frame->balls[sphere].at[k], real(value_of(frame->balls[sphere].at[k])));
  for (int i = 0; i < dim; i++) {
    int a = strides[i];
    slope.at[i] = times(subtract(middle[a], middle[-a]), 0.5 / spacing);
    for (int j = 0; j < dim; j++) {
      int b = strides[j];
      double curvature = i == j ? value_of(middle[a]) - 2 * value_of(middle[0]) + value_of(middle[-a])
                                : (value_of(middle[a + b]) - value_of(middle[a - b]) -
                                   value_of(middle[b - a]) + value_of(middle[-a - b])) /
                                      4;
      slope.at[i] = add(slope.at[i], times(moved.at[j], curvature / (spacing * spacing)));
    }
  }
  Real steepness = norm(slope);
  if (value_of(steepness) > 0)
    touch_surface(frame, party, sphere, 6 + near, scaled(slope, divide(real(1), steepness)),
                  add(middle[0], dot(slope, moved)));
}

static void touch_pair(const Frame *frame, Party *a, Party *b) {
  const Real *setting = frame->in[NEAP_MECHANISM_SETTING];
  Vector shift = NO_VECTOR;
  double squared = 0, travel = a->travel + b->travel;
  for (int k = 0; k < frame->layout->dim; k++) {
    double apart = value_of(a->centre.at[k]) - value_of(b->centre.at[k]);
    double period = value_of(setting[NEAP_SETTING_SIZE + k]);
    if (value_of(setting[NEAP_SETTING_SIDES + 2 * k]) < 0) shift.at[k] = real(period * round(apart / period));
    squared += pow(apart - value_of(shift.at[k]), 2);
  }
  if (squared > pow(value_of(a->reach) + value_of(b->reach) + travel, 2)) return;
  locate_spheres(frame, a);
  locate_spheres(frame, b);
  EACH_SPHERE_OF (s, a->link)
    EACH_SPHERE_OF (t, b->link) {
      Real radius = sphere_of(frame, s)[3], other = sphere_of(frame, t)[3];
      squared = 0;
      EACH_AXIS (k) {
        squared +=
            pow(value_of(frame->balls[s].at[k]) - value_of(frame->balls[t].at[k]) - value_of(shift.at[k]), 2);
      }
      if (squared == 0 || squared > pow(value_of(radius) + value_of(other) + travel, 2)) continue;
      Vector apart = minus(frame->balls[s], plus(frame->balls[t], shift));
      Real distance = norm(apart);
      Vector n = scaled(apart, divide(real(1), distance));
      touch(frame, a, b,
            &(Contact){s, t, minus(frame->balls[s], scaled(n, radius)), n, shift,
                       subtract(add(radius, other), distance)});
    }
}

// The links move at the guess. `parties` is scratch for each of them.
static void add_contacts(const Frame *frame, Party *parties) {
  const NeapMechanismLayout *layout = frame->layout;
  for (int i = 0; i < layout->links; i++) {
    parties[i] = party_of(frame, i);
    touch_walls(frame, &parties[i]);
  }
  for (int i = 0; i < layout->near_count; i++) {
    int sphere = (int)layout->near[i], link = layout->links - 1;
    while (layout->places[link].first_sphere > sphere) link--;
    touch_obstacle(frame, &parties[link], i);
  }
  for (int i = 0; i < layout->pair_count; i++)
    touch_pair(frame, &parties[layout->pairs[2 * i]], &parties[layout->pairs[2 * i + 1]]);
}
