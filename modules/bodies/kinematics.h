// Where the links are, and how they move. Places are measured from an origin for each tree: its centre of
// mass if it is free. That makes the tree's momentum its mass times its first velocities, which no joint can
// change, even by the error of a step. A velocity u_j moves the point r at
//
//   (v_j + ω_j × r) u_j, if that is beyond the joint,   plus s_j u_j, which keeps the centre of mass still.
#pragma once

#include "bodies/layout.h"
#include "bodies/spatial.h"
#include "core/random.h"

// Mass, its first moment, and inertia, about the tree's origin.
typedef struct {
  Real mass;
  Vector moment;
  Matrix inertia;
} Bulk;

typedef struct {
  Quaternion orientation;
  Real angle; // in 2D, with its whole turns
  Matrix rotation, inertia;
  Vector origin, centre, anchor; // the first is in the world, and the others are measured from it
  Bulk beyond;                   // of this link and all its descendants
  Vector velocity, spin;
  Vector acceleration, spin_rate; // that it would have if no velocity changed
  Vector force, torque;           // about the origin, on this link and its descendants
  Vector inertial_torque;         // on a root's tree
} Link;

typedef struct {
  Vector v, omega, s;
  int link, previous; // the velocity before it on the way to the root, or -1
} Dof;

// Which limits and contacts hold is judged at a guess of the new velocities.
typedef struct {
  const Real *u; // at the step's start
  Real *guess;
  Real *free_matrix, *free_right; // the system without limits and contacts
  uint64_t holding;               // a hash of those that hold; 0 for none
  bool touches, has_friction;
} Constraints;

typedef struct {
  const NeapMechanismLayout *layout;
  Constraints *constraints;
  Real *const *in;
  Link *links;
  Dof *dofs;
  Vector *columns, *balls; // scratch for each velocity, and each sphere's centre in the world
  Real *matrix, *right;    // of the system
} Frame;

static inline void hold(const Frame *frame, int first, int second) {
  frame->constraints->holding =
      neap_hash(frame->constraints->holding + (uint64_t)first, (uint64_t)second) | 1;
}

static inline const Real *constants(const Frame *frame, int link) {
  return frame->in[NEAP_MECHANISM_LINKS] + link * NEAP_LINK_COLUMNS;
}

static inline Vector constant_vector(const Frame *frame, int link, int column) {
  return read_vector(constants(frame, link) + column, frame->layout->dim);
}

static inline bool is_free(const Frame *frame, int link) {
  return frame->layout->topology[frame->layout->places[link].root].joint == NEAP_FREE;
}

// The first velocity of a link's tree, and the one after its last.
static inline int first_dof(const Frame *frame, int link) {
  return frame->layout->places[frame->layout->places[link].root].u;
}

static inline int end_dof(const Frame *frame, int link) {
  const NeapLinkPlace *last = &frame->layout->places[frame->layout->places[link].end - 1];
  return last->u + last->dofs;
}

// The last velocity that moves a link, or -1.
static inline int last_dof(const Frame *frame, int link) {
  while (link >= 0 && frame->layout->places[link].dofs == 0) link = (int)frame->layout->topology[link].parent;
  return link < 0 ? -1 : frame->layout->places[link].u + frame->layout->places[link].dofs - 1;
}

static inline const Link *parent_of(const Frame *frame, int link, Link *world) {
  int64_t parent = frame->layout->topology[link].parent;
  if (parent >= 0) return &frame->links[parent];
  *world =
      (Link){.orientation = {.w = real(1)}, .rotation = {{unit_vector(0), unit_vector(1), unit_vector(2)}}};
  return world;
}

static void place_free_root(const Frame *frame, int index, const Real *q) {
  int dim = frame->layout->dim;
  Link *link = &frame->links[index];
  Dof *dof = &frame->dofs[frame->layout->places[index].u];
  link->origin = read_vector(q, dim);
  link->angle = q[2];
  link->orientation =
      dim == 2 ? turn_about(unit_vector(2), q[2]) : normalised((Quaternion){q[3], read_vector(q + 4, 3)});
  link->rotation = rotation_matrix(link->orientation);
  link->centre = link->anchor = NO_VECTOR;
  for (int k = 0; k < dim; k++) (dof++)->v = unit_vector(k);
  for (int k = dim == 2 ? 2 : 0; k < 3; k++) (dof++)->omega = unit_vector(k);
}

static void place_joined(const Frame *frame, int index, const Real *q) {
  const NeapLinkTopology *topology = &frame->layout->topology[index];
  Link world, *link = &frame->links[index];
  const Link *parent = parent_of(frame, index, &world);
  Dof *dof = &frame->dofs[frame->layout->places[index].u];
  Vector anchor = constant_vector(frame, index, NEAP_LINK_ANCHOR);
  Vector axis = read_vector(constants(frame, index) + NEAP_LINK_AXIS, 3);
  if (topology->parent < 0) {
    link->origin = anchor;
    link->anchor = NO_VECTOR;
  } else {
    Vector arm = minus(anchor, constant_vector(frame, (int)topology->parent, NEAP_LINK_CENTRE));
    link->origin = parent->origin;
    link->anchor = plus(parent->centre, apply(&parent->rotation, arm));
  }
  link->orientation = parent->orientation;
  link->angle = parent->angle;
  if (topology->joint == NEAP_HINGE) {
    axis = frame->layout->dim == 2 ? unit_vector(2) : axis;
    link->orientation = compose(parent->orientation, turn_about(axis, q[0]));
    link->angle = add(parent->angle, q[0]);
    dof->omega = apply(&parent->rotation, axis);
  } else if (topology->joint == NEAP_BALL) {
    link->orientation = compose(parent->orientation, exponential(read_vector(q, 3)));
    EACH_AXIS (k)
      EACH_AXIS (i) dof[k].omega.at[i] = parent->rotation.row[i].at[k];
  } else if (topology->joint == NEAP_SLIDER) {
    dof->v = apply(&parent->rotation, axis);
    link->anchor = plus_scaled(link->anchor, dof->v, q[0]);
  }
  link->rotation = rotation_matrix(link->orientation);
  Vector arm = minus(constant_vector(frame, index, NEAP_LINK_CENTRE), anchor);
  link->centre = plus(link->anchor, apply(&link->rotation, arm));
}

// The mean over a tree, by mass, of the vector at this offset in each Link.
static Vector tree_mean(const Frame *frame, int root, size_t member) {
  Vector total = NO_VECTOR;
  Real mass = ZERO;
  for (int i = root; i < frame->layout->places[root].end; i++) {
    Real part = constants(frame, i)[NEAP_LINK_MASS];
    total = plus_scaled(total, *(const Vector *)((const char *)&frame->links[i] + member), part);
    mass = add(mass, part);
  }
  return scaled(total, divide(real(1), mass));
}

#define EACH_ROOT(root)                                                                                      \
  for (int(root) = 0; (root) < frame->layout->links; (root) = frame->layout->places[root].end)
#define EACH_LINK_OF(i, root) for (int(i) = (root); (i) < frame->layout->places[root].end; (i)++)

static void place_links(const Frame *frame, const Real *q) {
  const NeapMechanismLayout *layout = frame->layout;
  for (int i = 0; i < layout->links; i++) {
    const NeapLinkPlace *place = &layout->places[i];
    for (int k = 0; k < place->dofs; k++) {
      int previous = k ? place->u + k - 1 : last_dof(frame, (int)layout->topology[i].parent);
      frame->dofs[place->u + k] = (Dof){.link = i, .previous = previous};
    }
    (layout->topology[i].joint == NEAP_FREE ? place_free_root : place_joined)(frame, i, q + place->q);
  }
  EACH_ROOT (root) {
    if (!is_free(frame, root) || layout->places[root].end == root + 1) continue;
    Vector centre = tree_mean(frame, root, offsetof(Link, centre));
    frame->links[root].centre = minus(NO_VECTOR, centre);
    for (int i = root + 1; i < layout->places[root].end; i++) {
      frame->links[i].centre = minus(frame->links[i].centre, centre);
      frame->links[i].anchor = minus(frame->links[i].anchor, centre);
    }
  }
}

static Matrix turned_inertia(const Frame *frame, int index) {
  const Real *given = constants(frame, index) + NEAP_LINK_INERTIA;
  if (frame->layout->dim == 2) return (Matrix){{NO_VECTOR, NO_VECTOR, {{ZERO, ZERO, given[8]}}}};
  Matrix inertia = {{read_vector(given, 3), read_vector(given + 3, 3), read_vector(given + 6, 3)}};
  return conjugate(&frame->links[index].rotation, &inertia);
}

// After place_links: gathers the masses, and completes the velocities' vectors.
static void weigh_links(const Frame *frame) {
  const NeapMechanismLayout *layout = frame->layout;
  for (int i = 0; i < layout->links; i++) {
    Link *link = &frame->links[i];
    Real mass = constants(frame, i)[NEAP_LINK_MASS];
    link->inertia = turned_inertia(frame, i);
    link->beyond = (Bulk){mass, scaled(link->centre, mass), link->inertia};
    Real squared = dot(link->beyond.moment, link->centre);
    for (int k = layout->dim == 2 ? 2 : 0; k < 3; k++) {
      Vector *row = &link->beyond.inertia.row[k];
      *row = minus(*row, scaled(link->beyond.moment, link->centre.at[k]));
      row->at[k] = add(row->at[k], squared);
    }
  }
  for (int i = layout->links - 1; i >= 0; i--) {
    if (layout->topology[i].parent < 0) continue;
    Bulk *own = &frame->links[i].beyond, *total = &frame->links[layout->topology[i].parent].beyond;
    total->mass = add(total->mass, own->mass);
    total->moment = plus(total->moment, own->moment);
    EACH_AXIS (k) total->inertia.row[k] = plus(total->inertia.row[k], own->inertia.row[k]);
  }
  for (int j = 0; j < layout->dofs; j++) {
    Dof *dof = &frame->dofs[j];
    const Link *link = &frame->links[dof->link];
    int root = layout->places[dof->link].root;
    dof->v = plus(dof->v, cross(link->anchor, dof->omega));
    if (dof->link == root || !is_free(frame, root)) continue;
    Vector momentum = plus_scaled(cross(dof->omega, link->beyond.moment), dof->v, link->beyond.mass);
    dof->s = scaled(momentum, divide(real(-1), frame->links[root].beyond.mass));
  }
}

// The acceleration of a point of a link, at an arm from one whose acceleration is known.
static Vector carried(const Link *link, Vector known, Vector arm) {
  return plus(known, plus(cross(link->spin_rate, arm), cross(link->spin, cross(link->spin, arm))));
}

static void move_joined(const Frame *frame, int index, const Real *u) {
  const NeapLinkPlace *place = &frame->layout->places[index];
  Link world, *link = &frame->links[index];
  const Link *parent = parent_of(frame, index, &world);
  bool slides = frame->layout->topology[index].joint == NEAP_SLIDER;
  Vector spin = NO_VECTOR, slide = slides ? scaled(frame->dofs[place->u].v, u[place->u]) : NO_VECTOR;
  for (int j = place->u; j < place->u + place->dofs; j++)
    spin = plus_scaled(spin, frame->dofs[j].omega, u[j]);
  Vector inner = minus(link->anchor, parent->centre), outer = minus(link->centre, link->anchor);
  link->spin = plus(parent->spin, spin);
  link->spin_rate = plus(parent->spin_rate, cross(parent->spin, spin));
  link->velocity =
      plus(plus(parent->velocity, slide), plus(cross(parent->spin, inner), cross(link->spin, outer)));
  Vector at_anchor =
      plus_scaled(carried(parent, parent->acceleration, inner), cross(parent->spin, slide), real(2));
  link->acceleration = carried(link, at_anchor, outer);
}

// After weigh_links.
static void move_links(const Frame *frame, const Real *u) {
  int dim = frame->layout->dim;
  EACH_ROOT (root) {
    const Real *own = u + frame->layout->places[root].u;
    bool floats = is_free(frame, root);
    if (floats) {
      Link *link = &frame->links[root];
      link->velocity = link->acceleration = link->spin_rate = NO_VECTOR;
      link->spin = read_spin(own + dim, dim);
    }
    for (int i = root + floats; i < frame->layout->places[root].end; i++) move_joined(frame, i, u);
    if (!floats) continue;
    Vector velocity = minus(read_vector(own, dim), tree_mean(frame, root, offsetof(Link, velocity)));
    Vector acceleration = tree_mean(frame, root, offsetof(Link, acceleration));
    EACH_LINK_OF (i, root) {
      frame->links[i].velocity = plus(frame->links[i].velocity, velocity);
      frame->links[i].acceleration = minus(frame->links[i].acceleration, acceleration);
    }
  }
}

// Adds to the frame's columns, times `sign`, what each velocity does to a link's point at r from its origin.
static void add_columns(const Frame *frame, int link, Vector r, double sign) {
  for (int j = first_dof(frame, link), end = end_dof(frame, link); j < end; j++)
    frame->columns[j] = plus_scaled(frame->columns[j], frame->dofs[j].s, real(sign));
  for (int j = last_dof(frame, link); j >= 0; j = frame->dofs[j].previous) {
    Vector velocity = plus(frame->dofs[j].v, cross(frame->dofs[j].omega, r));
    frame->columns[j] = plus_scaled(frame->columns[j], velocity, real(sign));
  }
}

static void clear_columns(const Frame *frame, int link) {
  for (int j = first_dof(frame, link), end = end_dof(frame, link); j < end; j++)
    frame->columns[j] = NO_VECTOR;
}

// `to` may be `q`.
static void advance(const NeapMechanismLayout *layout, Real *to, const Real *q, const Real *u) {
  Real dt = real(layout->dt);
  for (int i = 0; i < layout->links; i++) {
    const NeapLinkPlace *place = &layout->places[i];
    const Real *from = q + place->q, *rate = u + place->u;
    Real *next = to + place->q;
    bool is_ball = layout->topology[i].joint == NEAP_BALL, tumbles = place->dofs == 6;
    for (int k = 0; k < (is_ball ? 0 : tumbles ? 3 : place->dofs); k++)
      next[k] = add_product(from[k], rate[k], dt);
    if (is_ball) {
      Quaternion turn = exponential(scaled(read_vector(rate, 3), dt));
      write_vector(next, logarithm(compose(turn, exponential(read_vector(from, 3)))), 3);
    } else if (tumbles) {
      Quaternion turn = exponential(scaled(read_vector(rate + 3, 3), dt));
      turn = normalised(compose(turn, (Quaternion){from[3], read_vector(from + 4, 3)}));
      next[3] = turn.w;
      write_vector(next + 4, turn.v, 3);
    }
  }
}
