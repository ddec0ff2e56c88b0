// The physics of snow, after Goswami, Markowicz and Hassan (2019). This is both C and OpenCL.
//
// Two particles that overlap by δ push each other apart with k δ, where k is the mean of E r. While both have
// their bonds, they also pull, up to 4 σ r². Friction is at most μ times that force. The overlap is measured
// where the particles will be a moment τ later, which damps a contact as a dashpot of k τ would.
//
// Friction that only opposes sliding lets a heap creep flat. Holding it takes a spring across each contact,
// which would need memory for each pair. Instead a particle carries one vector, its shear, which follows its
// displacement; the spring of a contact is the difference of two shears. Where that would exceed the limit
// the contact slips, and each particle's shear gives way to its neighbours', most to those that press
// hardest.
#pragma once

#include "particles/touch.h"
#include "snow/layout.h"

// The overlap at which any snow yields, over its diameter. Beyond it, pressed snow would spring back.
#define SNOW_YIELD_STRAIN 0.04F

// Of its density, a second. The air takes time to leave, so snow packs under a boot and shatters at a blow.
#define SNOW_FASTEST_PACKING 8.0F

// Of a contact with a solid, over that of a pair. A flake rebounds at a fifth of its speed.
#define SNOW_SOLID_DAMPING 2.4F

// The steps in which a bond's reach is told, up to SNOW_NEAR.
#define SNOW_REACHES 127

// The material.

NEAP_INLINE Real blended(const float ends[2], Real density) {
  Real snow_fraction = (SNOW_ICE - density) * (1 / (SNOW_ICE - SNOW_LIGHTEST));
  return ends[0] * snow_fraction + ends[1] * (1 - snow_fraction);
}

// 1 at -10 °C and below, a half at 0 °C, and a tenth when all has melted.
NEAP_INLINE Real firmness_of(const NeapSwarmView *s, int row) {
  return 1 - 0.05F * lanes_positive(OWN_REAL(SNOW_TEMPERATURE) + 10) - 0.4F * OWN_REAL(SNOW_WATER);
}

// A step of Newton's method towards the radius that keeps the mass.
NEAP_INLINE Real refine_radius(const SnowConstants *k, Real radius, Real density) {
  Real ratio = k->radius * lanes_inverse(radius),
       excess = ratio * ratio * k->density * lanes_inverse(density);
  return k->dim == 3 ? radius + radius * (excess * ratio - 1) * (1.0F / 3)
                     : radius + radius * (excess - 1) * 0.5F;
}

// Half of E r, in units of `k->spring`.
NEAP_INLINE Real half_stiffness(const NeapSwarmView *s, const SnowConstants *k, int row, Real radius) {
  return firmness_of(s, row) * blended(k->stiffness, OWN_REAL(SNOW_DENSITY)) * radius * (0.5F / k->spring);
}

// How far a bond of full strength stretches, over the diameter: 4 σ r² = E r δ.
NEAP_INLINE Real breaking_strain(const SnowConstants *k, Real density) {
  return 2 * blended(k->strength, density) * lanes_inverse(blended(k->stiffness, density));
}

// Writes the two quads that neighbours will read. Fetching them is most of the work, so the last
// float holds two numbers: the reach of the bonds is its whole part, and half the stiffness its fraction.
NEAP_INLINE void show(const NeapSwarmView *s, const SnowConstants *k, int row, Quad own, Triple velocity,
                      Triple shear) {
  Real strain = OWN_REAL(SNOW_BOND) * (1 - OWN_REAL(SNOW_WATER)) * breaking_strain(k, OWN_REAL(SNOW_DENSITY));
  Real reach =
      lanes_floor(lanes_min(strain * (SNOW_REACHES / (SNOW_NEAR - 1)) + 0.5F, neap_splat(SNOW_REACHES)));
  SET_QUAD(SNOW_NEXT_AHEAD, quad(triple_step(own.v, neap_splat(k->lead), velocity), own.w));
  SET_QUAD(SNOW_NEXT_SHEAR, quad(shear, reach + half_stiffness(s, k, row, own.w)));
}

NEAP_PASS(snow_show, SnowConstants) {
  show(s, k, row, OWN_QUAD(SNOW_POSITION), OWN_QUAD(SNOW_VELOCITY).v, OWN_QUAD(SNOW_SHEAR).v);
}

// Sets the radius by the density.
NEAP_PASS(snow_size, SnowConstants) {
  Real radius = neap_splat(k->radius);
  for (int i = 0; i < 6; i++) radius = refine_radius(k, radius, OWN_REAL(SNOW_DENSITY));
  SET_FOURTH(SNOW_POSITION, radius);
}

// Contacts. Forces are over `k->spring`, and so are lengths.

// The sums of a particle's forces along and across its contacts, and of the sizes of its pushes' components.
typedef struct {
  Triple along, across, sizes;
} Load;

// The slips of some contacts, each times its weight.
typedef struct {
  Triple sum;
  Real weight;
} Slips;

NEAP_INLINE Real length_of(Triple a) {
  Real square = triple_dot(a, a);
  return square * lanes_inverse_sqrt(square + 1e-30F);
}

NEAP_INLINE Triple across(Triple a, Triple normal) {
  return triple_step(a, -triple_dot(a, normal), normal);
}

// Returns the most that the contact's friction can be, over the coefficient.
NEAP_INLINE Real add_push(Load *load, const SnowConstants *k, Triple normal, Real stiffness, Real overlap) {
  Real push = stiffness * overlap;
  load->along = triple_step(load->along, push, normal);
  load->sizes = triple_step(load->sizes, lanes_positive(push),
                            triple(lanes_abs(normal.x), lanes_abs(normal.y), lanes_abs(normal.z)));
  return stiffness * lanes_min(lanes_abs(overlap), neap_splat(k->crushing));
}

// Adds the force of a stretched spring, up to a limit. Returns the share that slips, times the stiffness.
NEAP_INLINE Real add_friction(Load *load, Triple stretch, Real stiffness, Real limit) {
  Real per_length = lanes_rough_inverse_sqrt(triple_dot(stretch, stretch) + 1e-30F);
  Real held = lanes_min(limit * per_length, stiffness);
  load->across = triple_step(load->across, -held, stretch);
  return stiffness - held;
}

NEAP_INLINE Triple after_slips(Triple shear, Slips slips, float share) {
  return triple_step(shear, -share * lanes_inverse(slips.weight + 1e-30F), slips.sum);
}

// A pair of particles, and then the spring across their contact.
typedef struct {
  Triple normal, shear;
  Real overlap, touching, material;
} Pair;

typedef struct {
  Triple stretch;
  Real stiffness, pressing;
} Spring;

NEAP_INLINE Pair measure_pair(Quad own, Triple shear, Quad other, Quad its) {
  Triple apart = triple_subtract(own.v, other.v);
  Real square = triple_dot(apart, apart) + 1e-30F, per_distance = lanes_inverse_sqrt(square);
  Real touching = lanes_keep(other.w > 0, own.w + other.w);
  Pair pair = {triple_scale(per_distance, apart), triple_subtract(shear, its.v),
               touching - square * per_distance, touching, its.w};
  return pair;
}

// Counts 1 if they are near, and a 256th more if they act on each other.
NEAP_INLINE Spring press_pair(Load *load, Real *count, const SnowConstants *k, Real material, Pair pair) {
  Real reach = lanes_floor(material), its_reach = lanes_floor(pair.material);
  Real gap = lanes_keep(reach * its_reach > 0, (reach + its_reach) * ((1 - SNOW_NEAR) / (2 * SNOW_REACHES)));
  Real stiffness = (material - reach) + (pair.material - its_reach);
  Mask acts = pair.overlap > gap * pair.touching, is_near = pair.overlap > (1 - SNOW_NEAR) * pair.touching;
  *count += lanes_keep(is_near, neap_blend(acts, neap_splat(1 + 1.0F / 256), neap_splat(1)));
  Spring spring = {across(pair.shear, pair.normal), SNOW_SHEAR_STIFFNESS * stiffness,
                   add_push(load, k, pair.normal, stiffness, lanes_keep(acts, pair.overlap))};
  return spring;
}

NEAP_INLINE void rub_pair(Load *load, Slips *slips, Real friction, Spring spring) {
  Real slip = add_friction(load, spring.stretch, spring.stiffness, friction * spring.pressing);
  slips->sum = triple_step(slips->sum, spring.pressing * slip, spring.stretch);
  slips->weight += spring.pressing * spring.stiffness;
}

// Returns the count. Each stage of a contact waits on the one before, so the loop takes three contacts at
// once, each at another stage.
NEAP_INLINE Real meet_neighbours(Load *load, Slips *slips, const NeapSwarmView *s, const SnowConstants *k,
                                 int row, Quad shear) {
  Quad own = OWN_QUAD(SNOW_AHEAD);
  Real zero = neap_splat(0), count = zero, friction = k->friction * (1 - OWN_REAL(SNOW_WATER));
  Pair pair = {{zero, zero, zero}, {zero, zero, zero}, zero, zero, zero};
  Spring spring = {{zero, zero, zero}, zero, zero};
  EACH_NEIGHBOUR (j) {
    PREFETCH_LINK(j);
    rub_pair(load, slips, friction, spring);
    spring = press_pair(load, &count, k, shear.w, pair);
    pair = measure_pair(own, shear.v, OTHER_QUAD(SNOW_AHEAD, j), OTHER_QUAD(SNOW_SHEAR, j));
  }
  rub_pair(load, slips, friction, spring);
  rub_pair(load, slips, friction, press_pair(load, &count, k, shear.w, pair));
  return count;
}

// A solid is a mirror: the particle meets its own image, as far behind the surface as it is before it.
// `plane` is the normal and the gap, and `velocity` is relative to the solid.
NEAP_INLINE void meet_solid(Load *load, Slips *slips, const SnowConstants *k, Quad plane, Triple velocity,
                            Real stiffness, float friction, Real reach, Triple grip) {
  Real parting = triple_dot(velocity, plane.v), damping = (SNOW_SOLID_DAMPING * k->lead) * parting;
  Real overlap = lanes_keep(plane.w < reach, 2 * lanes_max(-plane.w - damping, -reach));
  Real pressing =
      add_push(load, k, plane.v, stiffness, overlap) + lanes_keep(plane.w < reach, stiffness * reach);
  Real spring = 2 * SNOW_SHEAR_STIFFNESS * stiffness;
  Triple sliding = triple_step(velocity, -parting, plane.v), moved = triple_scale(neap_splat(k->dt), sliding);
  Triple stretch = triple_add(across(grip, plane.v), moved);
  Real slip =
      add_friction(load, triple_step(stretch, neap_splat(k->lead), sliding), spring, friction * pressing);
  slips->sum = triple_step(triple_step(slips->sum, pressing * slip, stretch), -pressing * spring, moved);
  slips->weight += pressing * spring;
}

// The normal of, and the gap to, the nearer of two opposite sides of the box.
NEAP_INLINE Quad side_of(Real place, Real radius, float size, Triple axis) {
  return quad(triple_scale(neap_blend(place < size / 2, neap_splat(1), neap_splat(-1)), axis),
              lanes_min(place, size - place) - radius);
}

// The normal and the distance of one of the nearest obstacles.
NEAP_INLINE Quad plane_of(const NeapSwarmView *s, const SnowConstants *k, int row, int which, Triple at) {
  Quad plane = OWN_QUAD(SNOW_PLANES + 2 * which);
  Triple back = triple_step(at, neap_splat(-k->since), OWN_QUAD(SNOW_PLANES + 2 * which + 1).v);
  return quad(plane.v, triple_dot(plane.v, back) - plane.w);
}

// Whether there is any such obstacle.
NEAP_INLINE bool is_beside(const NeapSwarmView *s, int row, int which) {
  return lanes_any(OWN_REAL(SNOW_BESIDE) > (float)which);
}

// Snow sticks to obstacles once it has been packed by 4%, with up to four times a bond: the solid does not
// yield, and the image is one neighbour in the place of three.
NEAP_INLINE void meet_solids(Load *load, const NeapSwarmView *s, const SnowConstants *k, int row, Quad own,
                             Triple velocity, Real stiffness) {
  Quad sides[3] = {side_of(own.v.x, own.w, k->size[0], triple_splat(1, 0, 0)),
                   side_of(own.v.y, own.w, k->size[1], triple_splat(0, 1, 0)),
                   side_of(own.v.z, own.w, k->size[2], triple_splat(0, 0, 1))};
  Real gap = lanes_min(lanes_min(sides[0].w, sides[1].w), sides[k->dim - 1].w);
  if (!lanes_any(gap < 0) && !(k->obstacles && is_beside(s, row, 0))) return;
  Slips slips = {triple_splat(0, 0, 0), neap_splat(0)};
  Quad grip = OWN_QUAD(SNOW_GRIP);
  for (int axis = 0; axis < k->dim; axis++)
    if (lanes_any(sides[axis].w < 0))
      meet_solid(load, &slips, k, sides[axis], velocity, stiffness, k->box_friction, neap_splat(0), grip.v);
  for (int i = 0; i < k->obstacles && is_beside(s, row, i); i++) {
    Quad plane = plane_of(s, k, row, i, own.v);
    Real density = OWN_REAL(SNOW_DENSITY), packed = lanes_clamp(density * (25 / k->density) - 25, 0, 1);
    Real reach =
        own.w * lanes_min(4 * k->adhesion * packed * breaking_strain(k, density), neap_splat(SNOW_NEAR - 1));
    meet_solid(load, &slips, k, quad(plane.v, lanes_positive(plane.w) - own.w),
               triple_subtract(velocity, OWN_QUAD(SNOW_PLANES + 2 * i + 1).v), stiffness, k->solid_friction,
               reach, grip.v);
  }
  SET_QUAD(SNOW_GRIP, quad(after_slips(grip.v, slips, 1), grip.w));
}

// Opposing forces drive the air out. The force that counts is, on each axis, the smaller of the sums of the
// pushes each way. The durability that it wears down is the snow fraction, and so the density rises.
// Returns whether it yields.
NEAP_INLINE Mask compress(const NeapSwarmView *s, const SnowConstants *k, int row, Load load, Real radius) {
  Triple opposed = triple(lanes_positive(load.sizes.x - lanes_abs(load.along.x)),
                          lanes_positive(load.sizes.y - lanes_abs(load.along.y)),
                          lanes_positive(load.sizes.z - lanes_abs(load.along.z)));
  Real force = 0.5F * k->spring * length_of(opposed);
  Real pressure = force * lanes_inverse(3.14159265F * radius * radius);
  Real density = OWN_REAL(SNOW_DENSITY), modulus = blended(k->stiffness, density);
  Real growth = 1 + (density - SNOW_LIGHTEST) * (1 / (64 * SNOW_LIGHTEST)); // to the 64th, exp(ρ / 100 - 1)
  for (int i = 0; i < 6; i++) growth *= growth;
  Real threshold = lanes_min(k->hardness * growth, 3 * SNOW_YIELD_STRAIN * modulus);
  Real excess = lanes_positive(pressure - firmness_of(s, row) * threshold) * lanes_inverse(modulus);
  density += density * lanes_min(k->compaction * excess, neap_splat(SNOW_FASTEST_PACKING)) * k->dt;
  SET_REAL(SNOW_DENSITY, lanes_min(density, neap_splat(SNOW_ICE)));
  return excess > 0;
}

// Moves a particle over `k->drift`. However hard it is pressed, its centre stays out of the solids.
NEAP_INLINE void drift(const NeapSwarmView *s, const SnowConstants *k, int row, Quad *own, Triple *velocity) {
  Real margin = 0.1F * own->w;
  Triple at = triple_step(own->v, neap_splat(k->drift), *velocity);
  for (int i = 0; i < k->obstacles && is_beside(s, row, i); i++) {
    Quad plane = plane_of(s, k, row, i, at);
    Triple its = OWN_QUAD(SNOW_PLANES + 2 * i + 1).v;
    Real depth = margin - plane.w + k->drift * triple_dot(its, plane.v);
    Real closing = lanes_positive(triple_dot(triple_subtract(its, *velocity), plane.v));
    at = triple_step(at, lanes_clamp(depth, 0, k->radius / 2), plane.v);
    *velocity = triple_step(*velocity, lanes_keep(depth > 0, closing), plane.v);
  }
  own->v = triple(lanes_min(lanes_max(at.x, margin), k->size[0] - margin),
                  lanes_min(lanes_max(at.y, margin), k->size[1] - margin),
                  k->dim == 3 ? lanes_min(lanes_max(at.z, margin), k->size[2] - margin) : at.z);
  *velocity = triple(lanes_keep(own->v.x == at.x, velocity->x), lanes_keep(own->v.y == at.y, velocity->y),
                     lanes_keep(own->v.z == at.z, velocity->z));
  // The box would swallow a NaN or an infinity. This leaves it in the velocity, for the survey to find.
  *velocity = triple_step(*velocity, neap_splat(0), at);
  SET_QUAD(SNOW_POSITION, *own);
}

NEAP_PASS(snow_drift, SnowConstants) {
  Quad own = OWN_QUAD(SNOW_POSITION), velocity = OWN_QUAD(SNOW_VELOCITY);
  drift(s, k, row, &own, &velocity.v);
  SET_QUAD(SNOW_VELOCITY, velocity);
}

// Changes the velocity by all the forces over `k->dt`, and then drifts.
NEAP_PASS(snow_substep, SnowConstants) {
  Triple zero = triple_splat(0, 0, 0);
  Load load = {zero, zero, zero};
  Slips slips = {zero, neap_splat(0)};
  Quad shear = OWN_QUAD(SNOW_SHEAR);
  Real count = meet_neighbours(&load, &slips, s, k, row, shear), neighbours = lanes_floor(count);
  Quad own = OWN_QUAD(SNOW_POSITION);
  Triple velocity = OWN_QUAD(SNOW_VELOCITY).v;
  meet_solids(&load, s, k, row, own, velocity, 2 * (shear.w - lanes_floor(shear.w)));

  Real most = lanes_max(OWN_REAL(SNOW_MOST), neighbours);
  Real bond = lanes_keep(neighbours >= k->bond_threshold * most, OWN_REAL(SNOW_BOND));
  Mask sinters = compress(s, k, row, load, own.w) & (bond < k->sintering);
  SET_REAL(SNOW_BOND, neap_blend(sinters, neap_splat(k->sintering), bond));
  SET_REAL(SNOW_MOST, neap_blend(sinters, neighbours, most));
  own.w = refine_radius(k, own.w, OWN_REAL(SNOW_DENSITY));

  velocity =
      triple_step(velocity, neap_splat(k->dt), triple_splat(k->gravity[0], k->gravity[1], k->gravity[2]));
  velocity =
      triple_step(velocity, neap_splat(k->dt * k->spring * k->per_mass), triple_add(load.along, load.across));
  drift(s, k, row, &own, &velocity);
  // Shear fades with the distance moved, however slowly. A settling heap would otherwise gather it, and each
  // flake that landed with none would shake the springs below it loose.
  Real kept = lanes_keep(slips.weight > 0, lanes_inverse(1 + length_of(velocity) * (k->dt * k->per_memory)));
  shear.v = triple_scale(kept, triple_step(after_slips(shear.v, slips, 0.5F), neap_splat(k->dt), velocity));
  SET_QUAD(SNOW_VELOCITY, quad(velocity, 256 * (count - neighbours)));
  show(s, k, row, own, velocity, shear.v);
}

// Finds the planes that touch the two nearest obstacles, which stand for them until the next search.
NEAP_PASS(snow_feel, SnowConstants) {
  Triple at = OWN_QUAD(SNOW_POSITION).v, zero = triple_splat(0, 0, 0);
  Touches nearest[2] = {{neap_splat(-NEAP_FAR), zero, zero}, {neap_splat(-NEAP_FAR), zero, zero}}, found;
  for (int i = 0; i < k->obstacles; i++) {
    if (!touch_lanes(&found, obstacle_at(s, SNOW_OBSTACLES, i), s->slots[SNOW_SAMPLES], at, k->ahead))
      continue;
    for (int rank = 0; rank < 2; rank++) {
      Touches old = nearest[rank];
      Mask wins = found.distance < old.distance;
      nearest[rank].distance = lanes_min(found.distance, old.distance);
      nearest[rank].normal = triple_blend(wins, found.normal, old.normal);
      nearest[rank].velocity = triple_blend(wins, found.velocity, old.velocity);
      found.distance = lanes_max(found.distance, old.distance);
      found.normal = triple_blend(wins, old.normal, found.normal);
      found.velocity = triple_blend(wins, old.velocity, found.velocity);
    }
  }
  Real beside = lanes_keep(nearest[0].distance < -NEAP_FAR, neap_splat(1));
  SET_REAL(SNOW_BESIDE, beside + lanes_keep(nearest[1].distance < -NEAP_FAR, neap_splat(1)));
  for (int i = 0; i < 2 && is_beside(s, row, i); i++) {
    SET_QUAD(SNOW_PLANES + 2 * i,
             quad(nearest[i].normal, triple_dot(nearest[i].normal, at) - nearest[i].distance));
    SET_QUAD(SNOW_PLANES + 2 * i + 1, quad(nearest[i].velocity, neap_splat(0)));
  }
}

// Leaves what decides the next substeps where the largest of each can be found: the velocity with the sum of
// the contacts' stiffnesses, and its opposite.
NEAP_PASS(snow_survey, SnowConstants) {
  Quad velocity = OWN_QUAD(SNOW_VELOCITY);
  Real contacts = lanes_max(velocity.w, neap_splat(k->dim == 3 ? 8 : 4)); // more may come
  Real stiffness = 2 * k->spring * half_stiffness(s, k, row, OWN_QUAD(SNOW_POSITION).w);
  SET_QUAD(SNOW_NEXT_AHEAD, quad(velocity.v, stiffness * contacts));
  SET_QUAD(SNOW_NEXT_SHEAR, quad(triple_scale(neap_splat(-1), velocity.v), neap_splat(0)));
}

// Heat.

#define SNOW_HEAT_CAPACITY 2100.0F // J/(kg K)
#define SNOW_LATENT_HEAT 334e3F    // J/kg

// Shows the neighbours the temperature, and the conductivity by Anderson's (1976) fit.
NEAP_PASS(snow_show_heat, SnowConstants) {
  Real density = OWN_REAL(SNOW_DENSITY), conductivity = 0.021F + 2.5e-6F * density * density;
  SET_QUAD(SNOW_NEXT_AHEAD,
           quad(triple(OWN_REAL(SNOW_TEMPERATURE), conductivity, neap_splat(0)), neap_splat(0)));
}

// Heat passes between neighbours, and to the air through the share of them that is missing. Snow shrinks
// towards ice as it melts.
NEAP_PASS(snow_warm, SnowConstants) {
  Quad own = OWN_QUAD(SNOW_POSITION);
  Triple heat = OWN_QUAD(SNOW_NEXT_AHEAD).v;
  float full = k->dim == 3 ? 12 : 6, most = SNOW_HEAT_CAPACITY / (4 * full);
  Real gain = neap_splat(0), neighbours = neap_splat(0);
  EACH_NEIGHBOUR (j) {
    Quad other = OTHER_QUAD(SNOW_POSITION, j);
    Triple apart = triple_subtract(own.v, other.v), its = OTHER_QUAD(SNOW_NEXT_AHEAD, j).v;
    Real reach = SNOW_NEAR * (own.w + other.w);
    Real near = lanes_keep(triple_dot(apart, apart) < reach * reach, neap_splat(1));
    gain += near * lanes_min(k->conduction * 0.5F * (heat.y + its.y), neap_splat(most)) * (its.x - heat.x);
    neighbours += near;
  }
  Real exchange = k->exchange * lanes_positive(1 - neighbours * (1 / full));
  Real warming = lanes_min(exchange, neap_splat(SNOW_HEAT_CAPACITY / 2));
  gain += neap_blend((heat.x < 0) | (k->air < heat.x), warming, exchange) * (k->air - heat.x);
  Real enthalpy = SNOW_HEAT_CAPACITY * heat.x + SNOW_LATENT_HEAT * OWN_REAL(SNOW_WATER) + gain;
  Real water = lanes_clamp(enthalpy * (1 / SNOW_LATENT_HEAT), 0, 1);
  SET_REAL(SNOW_TEMPERATURE, lanes_min(enthalpy * (1 / SNOW_HEAT_CAPACITY), neap_splat(0)));
  SET_REAL(SNOW_WATER, water);
  Real wet = k->density + water * water * water * (SNOW_ICE - k->density);
  SET_REAL(SNOW_DENSITY, lanes_min(lanes_max(OWN_REAL(SNOW_DENSITY), wet), neap_splat(SNOW_ICE)));
}
