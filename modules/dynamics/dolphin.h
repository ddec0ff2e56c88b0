// A dolphin of 20 equal masses and 78 damped springs, stepped by the semi-implicit Euler method.
//
// Five rings stand along x, from the snout to the flukes. Each has four corners: top, +z, bottom and -z.
// Springs join the corners of a ring, and each corner to three of the next ring's. In the last three
// segments, the lengthwise ones are muscles: opposite pairs bend the segment up or down, and to either side.
// The top corners float and the bottom ones sink, which keeps it upright. Each face of the skin, with area
// vector A and velocity v, feels the water's force -drag × A (A · v) |v| / |A|.
//
//   state        positions [5, 4, 3], velocities [5, 4, 3]
//   inputs       for each of the three segments, its vertical and its lateral muscles [6]; a force [3]
//   parameters   the rings' x [5], half-heights [5] and half-widths [5]; mass, stiffness, damping,
//                contraction, drag, friction, righting
#pragma once

#include "dynamics/rings.h"

#ifdef TRACED
#define FORMULA static
#else
#define FORMULA NEAP_INLINE
#endif

#define EACH_CORNER _Pragma("GCC unroll 4") for (int c = 0; c < CORNERS; c++)
#define EACH_COORDINATE _Pragma("GCC unroll 3") for (int k = 0; k < 3; k++)

enum { CORNERS = 4 };

typedef struct {
  Rings at[3];
} Points;

typedef struct {
  Points position, velocity;
} Corner;

// Each spring's rest length, by the corner that it starts at; and rates per unit of mass, times the step.
typedef struct {
  Rings edges[CORNERS], diagonals[2], lengthwise[CORNERS][3];
  Rings stiffness, damping, segment_stiffness, segment_damping, drag;
} Dolphin;

FORMULA Points offset(Points from, Points to) {
  EACH_COORDINATE to.at[k] = less(to.at[k], from.at[k]);
  return to;
}

FORMULA Points plus(Points a, Points b) {
  EACH_COORDINATE a.at[k] = sum(a.at[k], b.at[k]);
  return a;
}

FORMULA Points stretched(Points a, Rings factor) {
  EACH_COORDINATE a.at[k] = product(a.at[k], factor);
  return a;
}

FORMULA Points of_next_ring(Points a) {
  EACH_COORDINATE a.at[k] = behind(a.at[k]);
  return a;
}

FORMULA Rings inner(Points a, Points b, Rings first) {
  EACH_COORDINATE first = sum(first, product(a.at[k], b.at[k]));
  return first;
}

// It is never 0, so that a lane that holds no spring gives no NaN.
FORMULA Rings square_of(Points a) {
  return inner(a, a, everywhere(real(1e-12)));
}

FORMULA void pull(Points *on_first, Points *on_second, const Corner *first, const Corner *second, Rings rest,
                  Rings stiffness, Rings damping) {
  Points span = offset(first->position, second->position);
  Rings square = square_of(span);
  Rings opening = inner(span, offset(first->velocity, second->velocity), everywhere(ZERO));
  Rings strain = less(square, product(rest, root(square)));
  Points force =
      stretched(span, quotient(sum(product(stiffness, strain), product(damping, opening)), square));
  *on_first = plus(*on_first, force), *on_second = offset(force, *on_second);
}

// On each of the four corners of the faces between corner c and the one after it.
FORMULA Points water_force(const Corner *own, const Corner *next, int c, Rings drag) {
  int d = (c + 1) % CORNERS;
  Points a = offset(own[c].position, next[d].position), b = offset(own[d].position, next[c].position), area;
  EACH_COORDINATE area.at[k] =
      less(product(a.at[(k + 1) % 3], b.at[(k + 2) % 3]), product(a.at[(k + 2) % 3], b.at[(k + 1) % 3]));
  Points velocity = plus(plus(own[c].velocity, next[c].velocity), plus(own[d].velocity, next[d].velocity));
  Rings flux = inner(area, velocity, everywhere(ZERO));
  return stretched(area, product(product(drag, flux), root(quotient(square_of(velocity), square_of(area)))));
}

// `changes` comes in with what is the same at every substep.
FORMULA void add_forces(Points *changes, const Corner *own, const Dolphin *d) {
  Corner next[CORNERS];
  Points on_next[CORNERS] = {0};
  EACH_CORNER next[c] = (Corner){of_next_ring(own[c].position), of_next_ring(own[c].velocity)};
  EACH_CORNER {
    int after = (c + 1) % CORNERS;
    pull(&changes[c], &changes[after], &own[c], &own[after], d->edges[c], d->stiffness, d->damping);
    if (c < 2)
      pull(&changes[c], &changes[c + 2], &own[c], &own[c + 2], d->diagonals[c], d->stiffness, d->damping);
#pragma GCC unroll 3
    for (int side = 0; side < 3; side++) {
      int other = (c + side + CORNERS - 1) % CORNERS;
      pull(&changes[c], &on_next[other], &own[c], &next[other], d->lengthwise[c][side], d->segment_stiffness,
           d->segment_damping);
    }
    Points water = water_force(own, next, c, d->drag);
    changes[c] = plus(changes[c], water), changes[after] = plus(changes[after], water);
    on_next[c] = plus(on_next[c], water), on_next[after] = plus(on_next[after], water);
  }
  EACH_CORNER EACH_COORDINATE changes[c].at[k] = sum(changes[c].at[k], ahead(on_next[c].at[k]));
}

enum { DOLPHIN_MASS = 3 * RINGS, STIFFNESS, DAMPING, CONTRACTION, DRAG, FRICTION, RIGHTING };

FORMULA void prepare_dolphin(Dolphin *d, const Real *inputs, const Real *parameters, Real kick) {
  const Rings none = everywhere(ZERO),
              segments = rings_from((Real[]){real(1), real(1), real(1), real(1), ZERO});
  Rings x = rings_from(parameters), y = rings_from(parameters + RINGS),
        z = rings_from(parameters + 2 * RINGS);
  const Points rest[CORNERS] = {
      {{x, y, none}}, {{x, none, z}}, {{x, less(none, y), none}}, {{x, none, less(none, z)}}};
  EACH_CORNER {
    d->edges[c] = root(square_of(offset(rest[c], rest[(c + 1) % CORNERS])));
    if (c < 2) d->diagonals[c] = root(square_of(offset(rest[c], rest[c + 2])));
    for (int side = 0; side < 3; side++)
      d->lengthwise[c][side] =
          root(square_of(offset(rest[c], of_next_ring(rest[(c + side + CORNERS - 1) % CORNERS]))));
    Rings effort = rings_from((Real[]){ZERO, inputs[c % 2], inputs[2 + c % 2], inputs[4 + c % 2], ZERO});
    Rings shortening = product(effort, everywhere(times(parameters[CONTRACTION], c < 2 ? 1 : -1)));
    d->lengthwise[c][1] = less(d->lengthwise[c][1], product(d->lengthwise[c][1], shortening));
  }
  d->stiffness = everywhere(multiply(parameters[STIFFNESS], kick));
  d->damping = everywhere(multiply(parameters[DAMPING], kick));
  d->segment_stiffness = product(d->stiffness, segments), d->segment_damping = product(d->damping, segments);
  // The diagonals' product is 2 A, the corners' velocities sum to 4 v, and a corner takes a quarter.
  d->drag = product(segments, everywhere(times(multiply(parameters[DRAG], kick), -1.0 / 128)));
}

// Positions are taken from the first mass, so that float32 loses nothing far from the origin.
static void dolphin_step(Real *state, const Real *inputs, const Real *parameters, double h, int substeps) {
  enum { MASSES = RINGS * CORNERS };
  const Real origin[3] = {state[0], state[1], state[2]},
             kick = divide(real(h * MASSES), parameters[DOLPHIN_MASS]);
  const Rings step = everywhere(real(h)), slowing = everywhere(times(parameters[FRICTION], h));
  Dolphin d;
  prepare_dolphin(&d, inputs, parameters, kick);
  Corner corners[CORNERS];
  Points steady[CORNERS];
  EACH_CORNER EACH_COORDINATE {
    Real positions[RINGS], velocities[RINGS], push = times(multiply(inputs[6 + k], kick), 1.0 / MASSES);
    for (int i = 0; i < RINGS; i++) {
      positions[i] = subtract(state[3 * (i * CORNERS + c) + k], origin[k]);
      velocities[i] = state[3 * (MASSES + i * CORNERS + c) + k];
    }
    corners[c].position.at[k] = rings_from(positions), corners[c].velocity.at[k] = rings_from(velocities);
    steady[c].at[k] =
        everywhere(k == 1 && c % 2 == 0 ? add(push, times(parameters[RIGHTING], c ? -h : h)) : push);
  }
  for (int substep = 0; substep < substeps; substep++) {
    Points changes[CORNERS];
    EACH_CORNER changes[c] = offset(stretched(corners[c].velocity, slowing), steady[c]);
    add_forces(changes, corners, &d);
    EACH_CORNER {
      corners[c].velocity = plus(corners[c].velocity, changes[c]);
      corners[c].position = plus(corners[c].position, stretched(corners[c].velocity, step));
    }
  }
  EACH_CORNER EACH_COORDINATE for (int i = 0; i < RINGS; i++) {
    state[3 * (i * CORNERS + c) + k] = add(ring(corners[c].position.at[k], i), origin[k]);
    state[3 * (MASSES + i * CORNERS + c) + k] = ring(corners[c].velocity.at[k], i);
  }
}
