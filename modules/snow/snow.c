// Substeps are position Verlet: half a drift, a kick, half a drift. That is exact for free fall. They come in
// batches of one length, which share a search for neighbours.

#include "snow/snow.h"

#include <math.h>

#include "snow/kernels/passes.h"
#include "snow/layout.h"

NEAP_EMBED(neap_snow_layout_source, "snow/layout.h");
NEAP_EMBED(neap_snow_passes_source, "snow/passes.h");

enum { MAX_SUBSTEPS = 100000, MAX_BATCH = 32, MAX_HEAT_PASSES = 64 };

// In diameters: how far the lists of neighbours reach, which is short of a pressed packing's second shell;
// how far a particle may move in a substep; and over what distance a moving one forgets its shear.
static const double REACH = 1.3, STRIDE = 0.3, MEMORY = 0.2;

// The overlap, over a diameter, past which pressing adds no friction: snow flows at a blow.
static const double CRUSHING = 0.06;

// The lead τ, times √(k / m). A pair rebounds at about half its speed.
static const double DAMPING = 0.32;

static const NeapPass *passes(void) {
  return NEAP_DISPATCH(neap_snow_kernels)->passes;
}

static const NeapSwarmField FIELDS[] = {
    {"position", SNOW_POSITION, 0, true},   {"velocity", SNOW_VELOCITY, 0, true},
    {"radius", SNOW_POSITION, 3, false},    {"density", SNOW_DENSITY, 0, false},
    {"bond", SNOW_BOND, 0, false},          {"temperature", SNOW_TEMPERATURE, 0, false},
    {"water", SNOW_WATER, 0, false},        {"_shear", SNOW_SHEAR, 0, true},
    {"_grip", SNOW_GRIP, 0, true},          {"_most", SNOW_MOST, 0, false},
    {"_contacts", SNOW_VELOCITY, 3, false}, {0}};

static const char *const SOURCES[] = {NEAP_SWARM_SOURCES, neap_snow_layout_source, neap_snow_passes_source,
                                      NULL};

static const NeapSwarmKind KIND = {"neap.snow",
                                   {[SNOW_POSITION] = {4, true},
                                    [SNOW_VELOCITY] = {4, true},
                                    [SNOW_SHEAR] = {4, true},
                                    [SNOW_GRIP] = {4, true},
                                    [SNOW_DENSITY] = {1, true},
                                    [SNOW_BOND] = {1, true},
                                    [SNOW_TEMPERATURE] = {1, true},
                                    [SNOW_WATER] = {1, true},
                                    [SNOW_BESIDE] = {1, false},
                                    [SNOW_MOST] = {1, true},
                                    [SNOW_AHEAD] = {4, false},
                                    [SNOW_NEXT_AHEAD] = {4, false},
                                    [SNOW_NEXT_SHEAR] = {4, false},
                                    [SNOW_PLANES] = {4, false},
                                    [SNOW_PLANES + 1] = {4, false},
                                    [SNOW_PLANES + 2] = {4, false},
                                    [SNOW_PLANES + 3] = {4, false}},
                                   FIELDS,
                                   passes,
                                   SOURCES,
                                   false};

double neap_snow_diameter(int dim, double spacing) {
  return spacing * (dim == 3 ? pow(2, 1.0 / 6) : pow(4.0 / 3, 0.25));
}

bool neap_snow_init(NeapSnow *snow, const NeapSnowOptions *options, NeapGpu *gpu) {
  *snow = (NeapSnow){.options = *options};
  double reach = REACH * neap_snow_diameter(options->dim, options->spacing);
  snow->swarm = neap_swarm_new(&KIND, gpu, options->dim, options->size, reach);
  return snow->swarm != NULL;
}

void neap_snow_release(NeapSnow *snow) {
  neap_swarm_free(snow->swarm);
  snow->swarm = NULL;
}

static SnowConstants constants_of(const NeapSnowOptions *o) {
  double diameter = neap_snow_diameter(o->dim, o->spacing), mass = o->density * pow(o->spacing, 3);
  double ice_fraction = (o->density - SNOW_LIGHTEST) / (SNOW_ICE - SNOW_LIGHTEST);
  double stiffness = (o->stiffness[0] + ice_fraction * (o->stiffness[1] - o->stiffness[0])) * diameter / 2;
  double frequency = sqrt(stiffness / mass);
  SnowConstants k = {.dim = o->dim,
                     .density = (float)o->density,
                     .radius = (float)(diameter / 2),
                     .per_mass = (float)(1 / mass),
                     .hardness = (float)o->hardness,
                     .friction = (float)o->friction,
                     .box_friction = (float)o->box_friction,
                     .solid_friction = (float)o->solid_friction,
                     .adhesion = (float)o->adhesion,
                     .bond_threshold = (float)o->bond_threshold,
                     .sintering = (float)o->sintering,
                     .lead = (float)(DAMPING / frequency),
                     .spring = (float)(fmax(o->stiffness[0], o->stiffness[1]) * diameter / 2),
                     .crushing = (float)(CRUSHING * diameter),
                     .compaction = (float)(frequency / 2),
                     .per_memory = (float)(1 / (MEMORY * diameter))};
  for (int axis = 0; axis < o->dim; axis++)
    k.size[axis] = (float)o->size[axis], k.gravity[axis] = (float)o->gravity[axis];
  for (int i = 0; i < 2; i++) k.stiffness[i] = (float)o->stiffness[i], k.strength[i] = (float)o->strength[i];
  return k;
}

static bool run(const NeapSnow *snow, const char *pass, const SnowConstants *k) {
  return neap_swarm_run(snow->swarm, pass, k, sizeof *k);
}

typedef struct {
  double dt;
  int count;
  bool is_last;
} Batch;

// The fastest mode of a close packing has ω² = (2/3) Σk / m, and in a plane Σk / m, with more for the springs
// across the contacts. It is damped at the rate Γ = τ ω², and is stable while ω² dt² + 2 Γ dt < 4.
static double stable_length(const SnowConstants *k, double stiffnesses) {
  double seeded = DAMPING * DAMPING / (k->lead * k->lead * k->per_mass);
  stiffnesses = fmax(stiffnesses, (k->dim == 3 ? 12 : 6) * seeded);
  double square = (k->dim == 3 ? 2.0 / 3 : 1) * stiffnesses * k->per_mass, rate = k->lead * square;
  return 4 / (rate + sqrt(rate * rate + 4 * (1 + SNOW_SHEAR_STIFFNESS) * square));
}

static bool survey(NeapTotals *high, const NeapSnow *snow, const SnowConstants *k) {
  if (!run(snow, "snow_survey", k) || !neap_swarm_total(high, snow->swarm, SNOW_NEXT_AHEAD)) return false;
  NEAP_REQUIRE(isfinite(high->sum[0] + high->sum[1] + high->sum[2] + high->sum[3]),
               "world:step: the snow's positions or velocities are no longer finite");
  return true;
}

// A batch ends at most a substep after particles that are not listed first touch, which adds less energy than
// their contact then takes. Those that are fastest in opposite directions hardly ever meet, so count for
// less.
static bool plan(Batch *batch, const NeapSnow *snow, const SnowConstants *k, const NeapSnowSpan *span,
                 double left, int done) {
  NeapTotals high, low;
  if (!survey(&high, snow, k) || !neap_swarm_total(&low, snow->swarm, SNOW_NEXT_SHEAR)) return false;
  double speed = 0, spread = 0, diameter = 2 * k->radius;
  for (int axis = 0; axis < k->dim; axis++) {
    speed = fmax(speed, fmax(high.most[axis], low.most[axis]));
    spread = fmax(spread, high.most[axis] + low.most[axis]);
  }
  speed += span->fastest;
  double longest = snow->options.cfl * fmin(0.95 * stable_length(k, high.most[3]), STRIDE * diameter / speed);
  double needed = fmax(ceil(left / longest - 1e-6), 1);
  NEAP_REQUIRE(done + needed <= MAX_SUBSTEPS,
               "world:step: at %g m/s and this stiffness, 'dt' needs over %d substeps", speed, MAX_SUBSTEPS);
  batch->dt = left / needed;
  double closing = fmax(0.6 * spread, span->obstacles->count ? speed : fmin(speed, spread));
  double most = fmin(floor((REACH - 1) * diameter / (closing * batch->dt)) + 2, MAX_BATCH);
  batch->count = (int)ceil(needed / ceil(needed / most));
  batch->is_last = batch->count == needed;
  return true;
}

static bool move(const NeapSnow *snow, SnowConstants *k, const char *pass, double drift) {
  k->drift = (float)drift;
  bool ok = run(snow, pass, k);
  k->since += k->drift, k->ahead += k->drift;
  return ok;
}

// Lets the neighbours see what a pass has shown.
static bool publish(const NeapSnow *snow) {
  neap_swarm_swap(snow->swarm, SNOW_AHEAD, SNOW_NEXT_AHEAD);
  neap_swarm_swap(snow->swarm, SNOW_SHEAR, SNOW_NEXT_SHEAR);
  return true;
}

static bool run_batch(const NeapSnow *snow, SnowConstants *k, Batch batch, int obstacles) {
  if (!move(snow, k, "snow_drift", batch.dt / 2) || !neap_swarm_search(snow->swarm)) return false;
  k->obstacles = obstacles, k->since = 0, k->dt = (float)batch.dt;
  bool ok = (obstacles == 0 || run(snow, "snow_feel", k)) && run(snow, "snow_show", k) && publish(snow);
  for (int left = batch.count; ok && left > 0; left--)
    ok = move(snow, k, "snow_substep", left > 1 ? batch.dt : batch.dt / 2) && publish(snow);
  return ok;
}

// Over a contact, heat crosses a share of a particle's section such that the packing conducts as its
// material.
static bool exchange_heat(const NeapSnow *snow, SnowConstants *k, const NeapSnowSpan *span) {
  const NeapSnowOptions *o = &snow->options;
  double diameter = 2 * k->radius, per_kelvin = span->heat_seconds / o->density;
  double conduction = per_kelvin * (o->dim == 3 ? 0.5 : 2.0 / 3) / (diameter * diameter);
  // A flat surface lacks a quarter of its neighbours, or in a plane a third.
  double exchange =
      per_kelvin * span->heat_transfer * (o->dim == 3 ? 4 / sqrt(2.0 / 3) : 3 / sqrt(0.75)) / diameter;
  double conductivity = 0.021 + 2.5e-6 * o->density * o->density;
  int count = (int)fmin(ceil((48 * conduction * conductivity + 2 * exchange) / 2100), MAX_HEAT_PASSES);
  k->air = (float)span->air, k->conduction = (float)(conduction / count),
  k->exchange = (float)(exchange / count);
  for (int i = 0; i < count; i++)
    if (!run(snow, "snow_show_heat", k) || !run(snow, "snow_warm", k)) return false;
  return run(snow, "snow_size", k);
}

bool neap_snow_advance(NeapSnow *snow, const NeapSnowSpan *span, NeapSnowWork *work) {
  SnowConstants k = constants_of(&snow->options);
  if (neap_swarm_count(snow->swarm) == 0) return true;
  if (!neap_swarm_meet(snow->swarm, SNOW_OBSTACLES, span->obstacles) || !run(snow, "snow_size", &k))
    return false;
  Batch batch = {0};
  for (double left = span->seconds; !batch.is_last; left -= batch.count * batch.dt) {
    if (!plan(&batch, snow, &k, span, left, work->substeps) ||
        !run_batch(snow, &k, batch, span->obstacles->count))
      return false;
    work->substeps += batch.count, work->searches++;
  }
  return survey(&(NeapTotals){0}, snow, &k) && (span->heat_seconds == 0 || exchange_heat(snow, &k, span));
}
