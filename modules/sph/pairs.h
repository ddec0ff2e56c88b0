// The physics of SPH between two particles, and between a particle and the solids. This is both C and OpenCL.
//
// The kernel is the cubic spline, over two spacings. Below, W stands for it times a particle's volume, and
// its gradient is k->slope × `steepness` × `apart`.
#pragma once

#include "particles/touch.h"
#include "sph/layout.h"

typedef struct {
  Triple apart; // from the neighbour
  Real outer, inner, steepness;
} Pair;

NEAP_INLINE Pair pair_of(const SphConstants *k, Triple own, Triple other) {
  Pair pair;
  pair.apart = triple_subtract(own, other);
  Real square =
      1e-30F + pair.apart.x * pair.apart.x + pair.apart.y * pair.apart.y + pair.apart.z * pair.apart.z;
  Real inverse = lanes_inverse_sqrt(square), distance = square * inverse;
  pair.outer = lanes_positive(k->radius - distance);
  pair.inner = lanes_positive(k->radius - 2 * distance);
  pair.steepness = (pair.inner * pair.inner - pair.outer * pair.outer) * inverse;
  return pair;
}

// W, over k->weight.
NEAP_INLINE Real pair_weight(Pair pair) {
  return 2 * pair.outer * pair.outer * pair.outer - pair.inner * pair.inner * pair.inner;
}

// The numerical viscosity acts along the line between the two, so it keeps angular momentum (Monaghan 2005).
// This is its acceleration, over 2 (dim + 2) × the gradient of W.
NEAP_INLINE Real pair_damping(const SphConstants *k, Triple apart, Triple relative) {
  Real square = 0.01F * k->spacing * k->spacing + apart.x * apart.x + apart.y * apart.y + apart.z * apart.z;
  Real strain = triple_dot(relative, apart) * lanes_inverse(square);
  return (k->damping - k->quenching * k->spacing * lanes_min(strain, neap_splat(0))) * strain;
}

// A wall adds to density as the mirror image of a particle's layer would, so that fluid on its lattice is at
// rest beside it, at any pressure. With t = 2 - 2 × distance / spacing, that is a t³ + b t⁴, which goes on as
// a line where it would get too steep for the step. `v.x` is the density, and `w` how fast it rises towards
// the wall.
NEAP_INLINE Quad wall_term(const SphConstants *k, Real distance) {
  Real depth = lanes_positive(2 - distance * (2 / k->spacing)), t = lanes_min(depth, neap_splat(1.1F));
  Real rise = t * t * (3 * k->wall_cube + 4 * k->wall_fourth * t);
  Real density = t * t * t * (k->wall_cube + k->wall_fourth * t) + rise * (depth - t);
  return quad(triple(density, density, density), rise * (2 / k->spacing));
}

typedef struct {
  Real density;
  Quad wall, friction, body, arm; // as in their slots; the first is the solids' part of GRADIENT
} Solids;

// The box's two sides along an axis: their density, and its gradient.
NEAP_INLINE Quad side_terms(const SphConstants *k, Solids *solids, Real place, float size) {
  Quad low = wall_term(k, place), high = wall_term(k, size - place);
  solids->friction.w += low.w + high.w;
  return quad(triple_add(low.v, high.v), high.w - low.w);
}

// Where two sides meet, both count the images in the corner. That is taken off, up to a bound.
NEAP_INLINE void feel_sides(const SphConstants *k, Solids *solids, Triple at) {
  Quad x = side_terms(k, solids, at.x, k->size[0]), y = side_terms(k, solids, at.y, k->size[1]);
  Quad z = k->dim == 3 ? side_terms(k, solids, at.z, k->size[2]) : quad(triple_splat(0, 0, 0), neap_splat(0));
  Real most = neap_splat(0.3F);
  Triple own = triple(lanes_min(x.v.x, most), lanes_min(y.v.x, most), lanes_min(z.v.x, most));
  Triple others = triple_scale(neap_splat(k->overlap), triple(own.y + own.z, own.x + own.z, own.x + own.y));
  solids->density = x.v.x + y.v.x + z.v.x - 0.5F * triple_dot(own, others);
  solids->wall.v =
      triple(x.w * (1 - lanes_keep(own.x < most, others.x)), y.w * (1 - lanes_keep(own.y < most, others.y)),
             z.w * (1 - lanes_keep(own.z < most, others.z)));
}

static inline void feel_obstacles(const NeapSwarmView *s, const SphConstants *k, Solids *solids, Triple at) {
  Real strongest = neap_splat(0);
  for (int i = 0; i < k->obstacles; i++) {
    NEAP_GLOBAL const NeapObstacle *obstacle = obstacle_at(s, OBSTACLES, i);
    Touches touch;
    if (!touch_lanes(&touch, obstacle, s->slots[SAMPLES], at, 0)) continue;
    Quad term = wall_term(k, touch.distance);
    Triple gradient = triple_scale(-term.w, touch.normal);
    solids->density += term.v.x;
    solids->wall =
        quad(triple_add(solids->wall.v, gradient), solids->wall.w - triple_dot(gradient, touch.velocity));
    solids->friction =
        quad(triple_step(solids->friction.v, term.w, touch.velocity), solids->friction.w + term.w);
    solids->arm.w = lanes_min(solids->arm.w, touch.distance);
    if (i >= k->first_free) strongest = lanes_keep(solids->body.w > (float)k->first_free, strongest);
    Mask is_nearest = term.w > strongest;
    Triple centre = triple_splat(obstacle->position[0], obstacle->position[1], obstacle->position[2]);
    strongest = lanes_max(strongest, term.w);
    solids->body = quad(triple_blend(is_nearest, gradient, solids->body.v),
                        neap_blend(is_nearest, neap_splat((float)(i + 1)), solids->body.w));
    solids->arm.v = triple_blend(is_nearest, triple_subtract(at, centre), solids->arm.v);
  }
  solids->friction.v = triple_scale(1 / (solids->friction.w + 1e-20F), solids->friction.v);
}

NEAP_INLINE Solids feel_solids(const NeapSwarmView *s, const SphConstants *k, Triple at) {
  Quad none = quad(triple_splat(0, 0, 0), neap_splat(0));
  Solids solids = {neap_splat(0), none, none, none, quad(none.v, neap_splat(k->radius))};
  feel_sides(k, &solids, at);
  if (k->obstacles > 0) feel_obstacles(s, k, &solids, at);
  solids.friction.w =
      lanes_min(solids.friction.w * (2 / k->spacing), neap_splat(6 / (k->spacing * k->spacing)));
  return solids;
}

// How fast a free body's surface has come to raise the density, since the body was placed.
NEAP_INLINE Real body_rate(const NeapSwarmView *s, const SphConstants *k, int row) {
  Quad body = OWN_QUAD(BODY);
  if (!lanes_any(body.w > (float)k->first_free)) return neap_splat(0);
  int offsets[NEAP_LANES];
  for (int lane = 0; lane < NEAP_LANES; lane++) offsets[lane] = 8 * (int)NEAP_LANE(body.w, lane);
  Triple gained = OTHER_QUAD(TWISTS, offsets).v, spun = quads_gather(s->slots[TWISTS] + 4, offsets).v;
  return -triple_dot(body.v, triple_add(gained, triple_cross(spun, OWN_QUAD(ARM).v)));
}

// Pressure keeps particles from the solids. This is for those that it could not stop. WCSPH stops a lone one
// before it has any, since its steps are too long for such a bounce, which would gain energy.
NEAP_INLINE float stopping_distance(const SphConstants *k, float spacings) {
  return k->spacing * (k->stiffness > 0 ? 0.2F : spacings);
}

NEAP_INLINE void stop_at_side(Real *place, Real *speed, float margin, float size) {
  *speed = neap_blend(*place < margin, lanes_positive(*speed), *speed);
  *speed = neap_blend(*place > size - margin, -lanes_positive(-*speed), *speed);
  *place = neap_blend(*place < margin, neap_splat(margin), *place);
  *place = neap_blend(*place > size - margin, neap_splat(size - margin), *place);
}

static inline void stop_at_obstacles(const NeapSwarmView *s, const SphConstants *k, Triple *at,
                                     Triple *velocity) {
  for (int i = 0; i < k->obstacles; i++) {
    Touches touch;
    if (!touch_lanes(&touch, obstacle_at(s, OBSTACLES, i), s->slots[SAMPLES], *at, k->is_still ? 0 : k->dt))
      continue;
    Real depth = lanes_positive(stopping_distance(k, 0.1F) - touch.distance);
    Real closing = lanes_positive(triple_dot(triple_subtract(touch.velocity, *velocity), touch.normal));
    *at = triple_step(*at, depth, touch.normal);
    *velocity = triple_step(*velocity, lanes_keep(depth > 0, closing), touch.normal);
  }
}

// Stores where a particle has got to, and its velocity. Only an active one goes there.
NEAP_INLINE void arrive(const NeapSwarmView *s, const SphConstants *k, int row, Quad position,
                        Quad velocity) {
  Mask is_active = OWN_REAL(ACTIVITY) == (float)ACTIVE;
  if (k->obstacles > 0 && lanes_any(OWN_QUAD(ARM).w < k->radius))
    stop_at_obstacles(s, k, &position.v, &velocity.v);
  float margin = stopping_distance(k, 0.05F);
  stop_at_side(&position.v.x, &velocity.v.x, margin, k->size[0]);
  stop_at_side(&position.v.y, &velocity.v.y, margin, k->size[1]);
  if (k->dim == 3) stop_at_side(&position.v.z, &velocity.v.z, margin, k->size[2]);
  if (lanes_any(OWN_REAL(ACTIVITY) != (float)ACTIVE)) {
    position.v = triple_blend(is_active, position.v, OWN_QUAD(POSITION).v);
    velocity.v = triple_blend(is_active, velocity.v, triple_splat(0, 0, 0));
  }
  SET_QUAD(POSITION, position);
  SET_QUAD(VELOCITY, velocity);
}

// Sums over a particle's neighbours, for either method.

// Stores the density, each pair's steepness, and what else follows from positions alone. Returns the diagonal
// of the pressure equation, over dt² / ρ.
NEAP_INLINE Real weigh(const NeapSwarmView *s, const SphConstants *k, int row, Triple at) {
  Real mass = neap_splat(k->radius * k->radius * k->radius);
  Real squares = neap_splat(0);
  Triple gradient = triple_splat(0, 0, 0);
  EACH_NEIGHBOUR (j) {
    Pair pair = pair_of(k, at, OTHER_QUAD(POSITION, j).v);
    Real length = pair.inner * pair.inner - pair.outer * pair.outer;
    mass += pair_weight(pair), squares += length * length;
    gradient = triple_step(gradient, pair.steepness, pair.apart);
    SET_PAIR(j, pair.steepness);
  }
  Solids solids = feel_solids(s, k, at);
  gradient = triple_scale(neap_splat(k->slope), gradient);
  SET_REAL(DENSITY, k->weight * mass + solids.density);
  if (k->viscosity > 0) SET_QUAD(FRICTION, solids.friction);
  if (k->obstacles > 0) SET_QUAD(ARM, solids.arm), SET_QUAD(BODY, solids.body);
  gradient = triple_add(gradient, solids.wall.v);
  SET_QUAD(GRADIENT, quad(gradient, solids.wall.w));
  return triple_dot(gradient, gradient) + k->slope * k->slope * squares +
         lanes_keep(solids.body.w > (float)k->first_free,
                    k->stiffening * triple_dot(solids.body.v, solids.body.v));
}

// The acceleration by gravity, viscosity and surface tension, and by pressure if that is asked for. `w` is
// then the neighbours' mean pressure.
NEAP_INLINE Quad accelerate(const NeapSwarmView *s, const SphConstants *k, int row, bool with_pressure) {
  Quad own = OWN_QUAD(POSITION);
  Triple velocity = OWN_QUAD(VELOCITY).v, sum = triple_splat(0, 0, 0), shear = sum,
         gradient = OWN_QUAD(GRADIENT).v;
  float viscous = (float)(2 * k->dim + 4), per_density = 1 / k->density;
  Real pressures = neap_splat(0), weights = neap_splat(-1e-20F);
  EACH_NEIGHBOUR (j) {
    Quad other = OTHER_QUAD(POSITION, j);
    Triple apart = triple_subtract(own.v, other.v);
    Triple relative = triple_subtract(velocity, OTHER_QUAD(VELOCITY, j).v);
    Real push = viscous * pair_damping(k, apart, relative), steepness = PAIR_REAL(j);
    if (with_pressure) push -= per_density * other.w, pressures += steepness * other.w, weights += steepness;
    sum = triple_step(sum, push * steepness, apart), shear = triple_step(shear, steepness, relative);
  }
  Triple total =
      triple_step(triple_splat(k->gravity[0], k->gravity[1], k->gravity[2]), neap_splat(k->slope), sum);
  if (with_pressure) total = triple_step(total, -per_density * own.w, gradient);
  if (k->tension > 0) total = triple_add(total, OWN_QUAD(SURFACE).v);
  if (k->viscosity > 0) {
    // Morris's Laplacian, which unlike the damping does not depend on how the particles are lined up.
    total = triple_step(total, neap_splat(2 * k->viscosity * k->slope), shear);
    Quad friction = OWN_QUAD(FRICTION);
    total = triple_step(total, k->viscosity * friction.w, triple_subtract(friction.v, velocity));
  }
  return quad(total, pressures / weights);
}

// Passes that both methods use.

// The force and torque on its obstacle, over the particle's mass.
NEAP_PASS(push_bodies, SphConstants) {
  Quad body = OWN_QUAD(BODY);
  Triple force = triple_splat(0, 0, 0), torque = force;
  if (lanes_any(body.w > 0)) {
    force = triple_scale(OWN_QUAD(POSITION).w / k->density, body.v);
    if (k->viscosity > 0) {
      Real rate = k->viscosity * (2 / k->spacing) * lanes_sqrt(triple_dot(body.v, body.v));
      force = triple_step(force, rate, triple_subtract(OWN_QUAD(VELOCITY).v, OWN_QUAD(FRICTION).v));
    }
    torque = triple_cross(OWN_QUAD(ARM).v, force);
  }
  SET_QUAD(TALLY, quad(force, body.w));
  SET_QUAD(TORQUE, quad(torque, body.w));
}

// For totals: the square of the speed, p/ρ and its square, and whether it is active; and the compression.
NEAP_PASS(gauge, SphConstants) {
  Triple velocity = OWN_QUAD(VELOCITY).v;
  Mask is_active = OWN_REAL(ACTIVITY) == (float)ACTIVE;
  Real head = OWN_QUAD(POSITION).w / k->density;
  Triple gauges = triple(triple_dot(velocity, velocity), head, head * head);
  SET_REAL(RESIDUAL, lanes_keep(is_active, lanes_positive(OWN_REAL(DENSITY) - 1)));
  SET_QUAD(TALLY, quad(triple_blend(is_active, gauges, triple_splat(0, 0, 0)),
                       lanes_keep(is_active, neap_splat(1))));
}

// Whether the mean of a column of velocities about a particle is slow. Particles that only jostle cancel in
// it.
static inline Mask is_calm(const NeapSwarmView *s, const SphConstants *k, int row, int column) {
  Triple sum = OWN_QUAD(column).v;
  Real count = neap_splat(1);
  EACH_NEIGHBOUR (j) {
    Quad other = OTHER_QUAD(column, j);
    sum = triple_add(sum, other.v),
    count += lanes_keep(OTHER_QUAD(POSITION, j).v.x > 0.5F * NEAP_FAR, neap_splat(1));
  }
  return triple_dot(sum, sum) <= (k->calm_speed * k->calm_speed) * count * count;
}

// Ages the calm of active particles by k->dt, or ends it.
NEAP_PASS(watch, SphConstants) {
  Mask is_active = OWN_REAL(ACTIVITY) == (float)ACTIVE;
  if (!lanes_any(is_active)) return;
  Real calm = lanes_keep(is_calm(s, k, row, VELOCITY), OWN_REAL(CALM) + k->dt);
  SET_REAL(CALM, neap_blend(is_active, calm, OWN_REAL(CALM)));
}
