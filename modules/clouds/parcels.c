// Parcel theory, after Goswami and Neyret (2017). A parcel of radius R that moves at u through the air has
//
//   dv/dt = g (ρ_air / ρ - 1) ŷ - 3 C |u| u / (8 R) + pressure and viscosity of the parcels that it overlaps
//   dm/dt = 3 m (α - β) |u| / R, for entrainment α and detrainment β
//
// and keeps its water q and its energy cp T + g y - L q_liquid, but for the air that it takes in. Vapour past
// saturation is liquid at once.
#include "clouds/parcels.h"

#include "clouds/air.h"
#include "core/random.h"

static const double LONGEST_SUBSTEP = 2;

// Eddies mix a parcel at rest as if it moved at this speed, and wear it away faster than they fill it.
static const double EDDY_SPEED = 0.5, WEAR = 4;

static const double VISCOUS_RATE = 0.02; // 1/s, between two parcels in one place
static const double SHELTER = 6;         // how much overlap keeps the air from a parcel
static const double YOUNGEST_SPENT = 120, SLOWEST_RISE = 0.1, SMALLEST_SHARE = 0.2;

typedef struct {
  double position[3], velocity[3], force[3];
  double mass, radius, energy, water, mixed, base, age, id;
  double temperature, liquid, density;
  double excess;  // water over what would saturate it with none condensed
  double overlap; // SPH's density, less its own share
} Parcel;

static NeapAir air_at(const NeapConvection *convection, double height) {
  double last = (double)convection->atmosphere->shape.size[0] - 1;
  double place = fmin(fmax(height / convection->spacing, 0), last), level = fmin(floor(place), last - 1);
  const NeapAir *low = (const NeapAir *)convection->atmosphere->doubles + (int64_t)level, *high = low + 1;
  double t = place - level;
#define BLEND(name) (low->name + t * (high->name - low->name))
  return (NeapAir){BLEND(temperature), BLEND(pressure), BLEND(vapour), BLEND(wind_x), BLEND(wind_z)};
#undef BLEND
}

static double energy_of(double temperature, double height, double liquid) {
  return NEAP_AIR_HEAT * temperature + NEAP_GRAVITY * height - NEAP_LATENT_HEAT * liquid;
}

// Splits the water into vapour and liquid, by Newton's method on the temperature.
static void condense(Parcel *parcel, double pressure) {
  const double warming = NEAP_LATENT_HEAT / NEAP_AIR_HEAT;
  double dry = (parcel->energy - NEAP_GRAVITY * parcel->position[1]) / NEAP_AIR_HEAT, liquid = 0;
  parcel->excess = parcel->water - neap_saturation(dry, pressure);
  for (int i = 0; parcel->excess > 0 && i < 20; i++) {
    double temperature = dry + warming * liquid, held = neap_saturation(temperature, pressure);
    double slope = held * 17.67 * 243.5 / ((temperature + 243.5) * (temperature + 243.5));
    double change = (parcel->water - liquid - held) / (1 + warming * slope);
    liquid = fmin(fmax(liquid + change, 0), parcel->water);
    if (fabs(change) < 1e-10) break;
  }
  parcel->liquid = liquid;
  parcel->temperature = fmax(dry + warming * liquid, -200);
  parcel->density = neap_air_density(parcel->temperature, pressure, parcel->water - liquid, liquid);
}

static double volume_of(double radius) {
  return 4 * M_PI / 3 * radius * radius * radius;
}

// A thermal is warmer than the air around it, and as near to saturation: the ground gives water with its
// heat.
static void fill(Parcel *parcel, const NeapConvection *convection, double radius, double heat) {
  NeapAir air = air_at(convection, parcel->position[1]);
  parcel->velocity[0] = air.wind_x, parcel->velocity[2] = air.wind_z;
  parcel->energy = energy_of(air.temperature + heat, parcel->position[1], 0);
  parcel->water = air.vapour * neap_saturation(air.temperature + heat, air.pressure) /
                  neap_saturation(air.temperature, air.pressure);
  condense(parcel, air.pressure);
  parcel->radius = radius, parcel->mass = parcel->density * volume_of(radius), parcel->base = -1;
}

static double uniform(const NeapConvection *convection, double id, int draw) {
  return (double)(neap_hash(neap_hash(convection->key, (uint64_t)id), draw) >> 11) * 0x1p-53;
}

// The parcel with this id, which leaves `wait` seconds after `time`. It keeps its source for all its lives.
static Parcel launch(const NeapConvection *convection, double id, int place, double time, double wait) {
  const float *source = convection->sources->floats + 3 * (place % convection->sources->shape.size[0]);
  double reach = source[2] * sqrt(uniform(convection, id, 0)), angle = 2 * M_PI * uniform(convection, id, 1);
  Parcel parcel = {.id = id, .age = -wait};
  parcel.position[0] = source[0] + reach * cos(angle) + convection->drift[0] * (time + wait);
  parcel.position[2] = source[1] + reach * sin(angle) + convection->drift[1] * (time + wait);
  fill(&parcel, convection, convection->radius * (0.7 + 0.6 * uniform(convection, id, 2)),
       convection->heat * (0.75 + 0.5 * uniform(convection, id, 3)));
  return parcel;
}

// The distance between two parcels over that at which they touch, or 1 if they do not.
static double separation(const Parcel *a, const Parcel *b, double offset[3]) {
  double square = 0, reach = a->radius + b->radius;
  for (int axis = 0; axis < 3; axis++) {
    offset[axis] = a->position[axis] - b->position[axis];
    square += offset[axis] * offset[axis];
  }
  return a->age < 0 || b->age < 0 || square >= reach * reach ? 1 : sqrt(square) / reach;
}

// SPH with the kernel (1 - q)³, and a pressure that grows with the overlap. Each pair's forces cancel.
static void push_apart(Parcel *parcels, int count, double sound_speed) {
  double offset[3];
  for (Parcel *a = parcels; a < parcels + count; a++) {
    a->overlap = a->force[0] = a->force[1] = a->force[2] = 0;
    for (Parcel *b = parcels; b < a; b++) {
      double depth = 1 - separation(a, b, offset);
      a->overlap += depth * depth * depth, b->overlap += depth * depth * depth;
    }
  }
  for (Parcel *a = parcels; sound_speed > 0 && a < parcels + count; a++)
    for (Parcel *b = parcels; a->overlap > 0 && b < a; b++) {
      double q = separation(a, b, offset), reach = a->radius + b->radius;
      if (q == 1) continue;
      double weight = (1 - q) * (1 - q) * a->mass * b->mass / (a->mass + b->mass);
      double push = 3 * sound_speed * sound_speed * (a->overlap + b->overlap) / (reach * reach * (q + 1e-6));
      for (int axis = 0; axis < 3; axis++) {
        double slip = b->velocity[axis] - a->velocity[axis];
        double force = weight * (push * offset[axis] + VISCOUS_RATE * (1 - q) * slip);
        a->force[axis] += force, b->force[axis] -= force;
      }
    }
}

// Trades air with the surroundings. Returns the share of the parcel that is new.
static double mix(Parcel *parcel, const NeapConvection *convection, NeapAir air, double speed, double dt) {
  double exposed = 3 * dt / (parcel->radius * (1 + SHELTER * parcel->overlap));
  double taken = parcel->mass * expm1(fmin(convection->entrainment * (speed + EDDY_SPEED) * exposed, 1));
  double share = taken / (parcel->mass + taken);
  parcel->energy += share * (energy_of(air.temperature, parcel->position[1], 0) - parcel->energy);
  parcel->water += share * (air.vapour - parcel->water);
  double shed =
      -(parcel->mass + taken) * expm1(-convection->detrainment * (speed + WEAR * EDDY_SPEED) * exposed);
  shed = fmin(shed, fmax(parcel->mass + taken - 1, 0));
  parcel->mass += taken - shed;
  parcel->mixed += taken * air.vapour - shed * parcel->water;
  return share;
}

static void move(Parcel *parcel, NeapBases *bases, const NeapConvection *convection, double dt) {
  double height = parcel->position[1], excess = parcel->excess, *velocity = parcel->velocity;
  double ceiling = convection->spacing * (double)(convection->atmosphere->shape.size[0] - 1);
  NeapAir air = air_at(convection, height);
  double wind[3] = {air.wind_x, 0, air.wind_z};
  double lift = neap_air_density(air.temperature, air.pressure, air.vapour, 0) / parcel->density - 1;
  double speed = hypot(velocity[1], hypot(velocity[0] - wind[0], velocity[2] - wind[2]));
  for (int axis = 0; axis < 3; axis++)
    velocity[axis] += dt * (parcel->force[axis] / parcel->mass + (axis == 1 ? NEAP_GRAVITY * lift : 0));
  double kept = 1 / (1 + dt * 3 * convection->drag * speed / (8 * parcel->radius));
  kept *= 1 - mix(parcel, convection, air, speed, dt);
  for (int axis = 0; axis < 3; axis++) {
    velocity[axis] = wind[axis] + kept * (velocity[axis] - wind[axis]);
    parcel->position[axis] += dt * velocity[axis];
  }
  if (parcel->position[1] < 0 || parcel->position[1] > ceiling)
    parcel->position[1] = parcel->position[1] < 0 ? 0 : ceiling, velocity[1] = 0;
  condense(parcel, air_at(convection, parcel->position[1]).pressure);
  parcel->radius = cbrt(parcel->mass / parcel->density / volume_of(1));
  if (parcel->base < 0 && parcel->excess > 0) {
    double share = excess < 0 ? excess / (excess - parcel->excess) : 0;
    parcel->base = height + share * (parcel->position[1] - height);
    bases->sum += parcel->base, bases->count++;
  }
}

static bool is_spent(const Parcel *parcel, const NeapConvection *convection) {
  return parcel->radius < SMALLEST_SHARE * convection->radius ||
         (parcel->age > YOUNGEST_SPENT && parcel->liquid == 0 && parcel->velocity[1] < SLOWEST_RISE);
}

static Parcel unpack(const NeapParcel *from, const NeapConvection *convection) {
  Parcel parcel = {.mass = from->mass,
                   .radius = from->radius,
                   .water = from->water,
                   .mixed = from->mixed,
                   .base = from->base,
                   .age = from->age,
                   .id = from->id};
  for (int axis = 0; axis < 3; axis++)
    parcel.position[axis] = from->position[axis], parcel.velocity[axis] = from->velocity[axis];
  parcel.energy = energy_of(from->temperature, from->position[1], parcel.water * from->condensed);
  condense(&parcel, air_at(convection, parcel.position[1]).pressure);
  return parcel;
}

static bool pack(NeapTensor *out, const Parcel *parcels, int count) {
  if (!neap_empty(out, NEAP_SHAPE(count, NEAP_PARCEL_COLUMNS))) return false;
  for (int i = 0; i < count; i++) {
    const Parcel *from = &parcels[i];
    NeapParcel *to = (NeapParcel *)out->floats + i;
    *to = (NeapParcel){.mass = from->mass,
                       .radius = from->radius,
                       .temperature = from->temperature,
                       .water = from->water,
                       .condensed = from->liquid > 0 ? from->liquid / from->water : 0,
                       .mixed = from->mixed,
                       .base = from->base,
                       .age = from->age,
                       .id = from->id};
    for (int axis = 0; axis < 3; axis++)
      to->position[axis] = from->position[axis], to->velocity[axis] = from->velocity[axis];
  }
  return neap_require_parcels(out);
}

static bool has_rows(const NeapTensor *tensor, NeapType type, int64_t least, int64_t columns) {
  return tensor && tensor->type == type && tensor->shape.rank == 2 && tensor->shape.size[0] >= least &&
         tensor->shape.size[1] == columns;
}

static bool require_convection(const NeapConvection *convection) {
  NEAP_REQUIRE(has_rows(convection->atmosphere, NEAP_FLOAT64, 2, 5) && convection->spacing > 0 &&
                   has_rows(convection->sources, NEAP_FLOAT32, 1, 3) && convection->radius > 0,
               "clouds: the atmosphere or the sources are malformed");
  return true;
}

bool neap_require_parcels(const NeapTensor *parcels) {
  NEAP_REQUIRE(
      has_rows(parcels, NEAP_FLOAT32, 0, NEAP_PARCEL_COLUMNS) && parcels->shape.size[0] <= NEAP_MAX_PARCELS,
      "clouds: there may be at most %d parcels, of %d numbers each", NEAP_MAX_PARCELS, NEAP_PARCEL_COLUMNS);
  for (int64_t i = 0; i < neap_count(parcels); i++)
    NEAP_REQUIRE(isfinite(parcels->floats[i]), "clouds: parcel %d holds NaN or infinity",
                 (int)(i / NEAP_PARCEL_COLUMNS) + 1);
  for (int i = 0; i < parcels->shape.size[0]; i++) {
    const NeapParcel *parcel = (const NeapParcel *)parcels->floats + i;
    NEAP_REQUIRE(parcel->mass > 0 && parcel->radius > 0 && parcel->radius < 1e6f && parcel->id >= 0 &&
                     parcel->id < 1e18f && parcel->water >= 0 && parcel->water <= 1 &&
                     parcel->condensed >= 0 && parcel->condensed <= 1,
                 "clouds: parcel %d has an impossible mass, radius, id, or share of water", i + 1);
  }
  return true;
}

bool neap_launch_parcels(NeapTensor *out, const NeapConvection *convection, int count, double time,
                         double period, const NeapTensor *places) {
  Parcel parcels[NEAP_MAX_PARCELS];
  if (!require_convection(convection)) return false;
  NEAP_REQUIRE(count >= 0 && count <= NEAP_MAX_PARCELS &&
                   (!places || has_rows(places, NEAP_FLOAT32, count, 3)),
               "clouds: needs at most %d parcels, with 3 numbers for each place", NEAP_MAX_PARCELS);
  for (int i = 0; i < count; i++) {
    parcels[i] = launch(convection, i, i, time, period * i / count);
    if (!places) continue;
    const float *place = places->floats + 3 * i;
    parcels[i] = (Parcel){.position = {place[0], place[1], place[2]}, .id = i};
    fill(&parcels[i], convection, convection->radius, convection->heat);
  }
  return pack(out, parcels, count);
}

bool neap_move_parcels(NeapTensor *out, NeapBases *bases, const NeapTensor *given,
                       const NeapConvection *convection, double time, double dt) {
  Parcel parcels[NEAP_MAX_PARCELS];
  if (!require_convection(convection) || !neap_require_parcels(given)) return false;
  NEAP_REQUIRE(dt > 0 && dt <= 1e6, "clouds: cannot step by %g seconds", dt);
  int count = (int)given->shape.size[0], substeps = (int)ceil(dt / LONGEST_SUBSTEP);
  for (int i = 0; i < count; i++) parcels[i] = unpack((const NeapParcel *)given->floats + i, convection);
  for (int substep = 1; substep <= substeps; substep++) {
    if (!neap_proceed()) return false;
    push_apart(parcels, count, convection->sound_speed);
    for (int i = 0; i < count; i++) {
      Parcel *parcel = &parcels[i];
      parcel->age += dt / substeps;
      if (parcel->age > 0) move(parcel, bases, convection, fmin(dt / substeps, parcel->age));
      if (convection->pause >= 0 && is_spent(parcel, convection))
        *parcel = launch(convection, parcel->id + count, i, time + dt * substep / substeps,
                         convection->pause * uniform(convection, parcel->id, 4));
    }
  }
  return pack(out, parcels, count);
}
