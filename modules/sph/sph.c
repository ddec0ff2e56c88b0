#include <math.h>

#include "core/memory.h"
#include "sph/kernels/passes.h"
#include "sph/solver.h"

NEAP_EMBED(neap_sph_layout_source, "sph/layout.h");
NEAP_EMBED(neap_sph_pairs_source, "sph/pairs.h");
NEAP_EMBED(neap_sph_implicit_source, "sph/implicit.h");
NEAP_EMBED(neap_sph_tension_source, "sph/tension.h");
NEAP_EMBED(neap_sph_weak_source, "sph/weak.h");

static const char *const SOURCES[] = {NEAP_SWARM_SOURCES,
                                      neap_sph_layout_source,
                                      neap_sph_pairs_source,
                                      neap_sph_implicit_source,
                                      neap_sph_tension_source,
                                      neap_sph_weak_source,
                                      NULL};

// In spacings: how much further than the kernel WCSPH's lists reach.
static const double SKIN = 0.2;

// Sound crosses this many times `cfl` spacings in a step of WCSPH. Blows gain energy from about 1.5 spacings.
static const double SOUND_STEPS = 3;

// A stride of n bears a pressure of this share of the stiffness, over n². The two longer strides then add
// 2.6% to the compression.
static const double BEARING = 0.02;

// A long stride spends the margin that the default `cfl` leaves on being stiffer: it acts as if that were
// higher by this factor, up to this value.
static const double BOLDNESS = 1.125, BOLDEST_CFL = 0.45;

// In spacings that sound crosses: how long the first shift of the density at rest lasts, so that nothing
// rings.
static const double FADING = 500;

// Over a body's lightness: the square of how much faster it swings on WCSPH's liquid than a particle does.
static const double RATTLING = 0.8;

static const NeapPass *passes(void) {
  return NEAP_DISPATCH(neap_sph_kernels)->passes;
}

static void describe_swarm(NeapSph *sph) {
  const NeapSphSetting *setting = &sph->setting;
  NeapSwarmField *field = sph->fields;
  *field++ = (NeapSwarmField){"position", POSITION, 0, true};
  *field++ = (NeapSwarmField){"velocity", VELOCITY, 0, true};
  *field++ = (NeapSwarmField){"pressure", POSITION, 3, false};
  *field++ = (NeapSwarmField){"density", DENSITY, 0, false};
  if (setting->is_weak) *field++ = (NeapSwarmField){"_shift", MEMORY, 3, false};
  if (setting->is_regional) {
    *field++ = (NeapSwarmField){"stride", STRIDE, 0, false};
    *field++ = (NeapSwarmField){"_first_knee", MEMORY, 0, false};
    *field++ = (NeapSwarmField){"_second_knee", MEMORY, 1, false};
  }
  if (setting->sleeps) {
    *field++ = (NeapSwarmField){"_sleep", ACTIVITY, 0, false};
    *field = (NeapSwarmField){"_calm", CALM, 0, false};
  }
  sph->kind = (NeapSwarmKind){
      .name = "neap.sph", .fields = sph->fields, .passes = passes, .sources = SOURCES, .has_pairs = true};
  for (int slot = 0; slot < OBSTACLES; slot++) {
    bool is_real = slot == STRIDE || slot == ACTIVITY || slot == CALM || slot == DENSITY || slot == RESIDUAL;
    bool is_carried = slot == POSITION || slot == VELOCITY || (slot == SURFACE && setting->tension > 0) ||
                      (setting->is_weak && (slot == MOTION || slot == MEMORY)) ||
                      (setting->is_regional && slot == STRIDE) ||
                      (setting->sleeps && (slot == ACTIVITY || slot == CALM));
    sph->kind.slots[slot] = (NeapSwarmSlot){is_real ? 1 : 4, is_carried};
  }
}

NeapSph *neap_sph_new(const NeapSphSetting *setting, NeapGpu *gpu) {
  NEAP_REQUIRE(setting->spacing > 0 && setting->density > 0 && setting->cfl > 0 && setting->tolerance > 0,
               "neap.sph: the spacing, density, cfl and tolerance must be above 0");
  NeapSph *sph = neap_allocate(sizeof *sph);
  if (!sph) return NULL;
  *sph = (NeapSph){.setting = *setting};
  describe_swarm(sph);
  double reach = setting->spacing * (setting->is_weak ? 2 + SKIN : 2);
  sph->swarm = neap_swarm_new(&sph->kind, gpu, setting->dim, setting->size, reach);
  if (!sph->swarm) {
    neap_free(sph);
    return NULL;
  }
  sph->k = neap_sph_constants(setting);
  return sph;
}

void neap_sph_free(NeapSph *sph) {
  if (sph) neap_swarm_free(sph->swarm);
  neap_free(sph);
}

NeapSwarm *neap_sph_swarm(NeapSph *sph) {
  return sph->swarm;
}

const NeapSphReport *neap_sph_report(const NeapSph *sph) {
  return &sph->report;
}

static void place_knees(SphConstants *k, double cfl) {
  double bold = pow(fmin(fmax(BOLDEST_CFL / cfl, 1), BOLDNESS), 2), compression = 0, load = 0;
  for (int i = 0; i < 2; i++) {
    double share = 1.0 / ((3 - i) * (3 - i));
    compression += (BEARING * share - load) / (bold * share), load = BEARING * share;
    k->slopes[i] = (float)(bold * share * k->stiffness), k->loads[i] = (float)(load * k->stiffness);
    k->knees[i] = (float)compression;
  }
}

void neap_sph_begin(NeapSph *sph, NeapSphPace pace) {
  const NeapSphSetting *setting = &sph->setting;
  SphConstants *k = &sph->k;
  double sound = setting->is_weak ? pace.sound_speed : 0;
  sph->report = (NeapSphReport){.pace = pace, .is_whole = true};
  sph->travel = INFINITY, sph->limit = sph->elapsed = 0, sph->pulls_left = 0, sph->is_stuck = false;
  k->phase = 0, k->stiffening = 0;
  k->damping = (float)(setting->damping * setting->spacing *
                       fmax(0.003 * sound, 0.02 * neap_sph_ripple_speed(setting)));
  k->stiffness = (float)(setting->density * sound * sound);
  place_knees(k, setting->cfl);
  k->fading = (float)(sound / (FADING * setting->spacing));
  k->calm_speed = (float)neap_sph_calm_speed(setting);
}

static bool meet(NeapSph *sph, const NeapObstacles *obstacles, int free_bodies) {
  NEAP_REQUIRE(free_bodies <= obstacles->count && obstacles->count <= NEAP_SPH_MAX_BODIES,
               "neap.sph: there are at most %d solids and links", NEAP_SPH_MAX_BODIES);
  sph->k.obstacles = obstacles->count, sph->k.first_free = obstacles->count - free_bodies;
  return neap_swarm_meet(sph->swarm, OBSTACLES, obstacles);
}

static bool gauge(NeapSph *sph) {
  NeapTotals totals;
  if (!sph_run(sph, "gauge") || !neap_swarm_total(&totals, sph->swarm, TALLY)) return false;
  NEAP_REQUIRE(isfinite(totals.sum[0] + totals.sum[1]),
               "neap.sph: a velocity or a pressure is NaN or infinite; try a lower 'cfl'");
  sph->active = fmax(totals.sum[3], 1), sph->load = totals.sum[2] / fmax(totals.sum[1], 1e-30);
  double head = totals.sum[1] / sph->active;
  sph->report.speed = sqrt(totals.most[0]), sph->report.signal = fmax(sph->report.speed, sqrt(2 * head));
  NeapSphPace *pace = &sph->report.pace;
  // At first, the effort is what a still tank needs at this pressure.
  if (pace->effort == 0)
    pace->load = sph->load, pace->effort = 1.6 * sqrt(head / sph->setting.tolerance) / sph->setting.spacing;
  return true;
}

// WCSPH is bound by sound, and by how fast a light body rattles in the liquid. IISPH is bound by the flow,
// and by the pressure too, under which particles swing about their places.
bool neap_sph_limit(double *dt, NeapSph *sph, double speed) {
  const NeapSphSetting *setting = &sph->setting;
  const NeapSphReport *report = &sph->report;
  if (report->is_whole) {
    if (!gauge(sph)) return false;
    double d = setting->spacing, fastest = fmax(report->speed, speed);
    double rattle = sqrt(fmax(RATTLING * setting->lightness, 1));
    double pace = setting->is_weak ? (report->pace.sound_speed * rattle + fastest) / SOUND_STEPS
                                   : sqrt(fastest * fastest + 0.65 * report->pace.load);
    double viscous = 0.12 * d * d / (setting->viscosity + sph->k.damping + sph->k.quenching * fastest);
    sph->limit = fmin(setting->cfl * d / fmax(pace, 2 * neap_sph_ripple_speed(setting)), viscous);
    sph->k.longest_stride = (float)floor(viscous / sph->limit);
  }
  *dt = sph->limit;
  return true;
}

bool neap_sph_settle(NeapSph *sph, const NeapObstacles *obstacles, bool holds) {
  sph->k.is_still = true;
  return meet(sph, obstacles, 0) && gauge(sph) &&
         (holds ? neap_sph_nudge(sph, fmin(0.3 * sph->setting.tolerance, 3e-4), 0.003) && neap_sph_hold(sph)
                : neap_sph_nudge(sph, 0.01, 0.05));
}

bool neap_sph_advance(NeapSph *sph, const NeapObstacles *obstacles, double dt, const NeapSphBodies *bodies) {
  NEAP_REQUIRE(dt > 0 && sph->limit > 0, "neap.sph: a step must be above 0, and follow its limit");
  if (obstacles->count == 0) bodies = NULL;
  sph->k.dt = (float)dt, sph->k.is_still = false, sph->elapsed += dt, sph->report.steps++;
  return meet(sph, obstacles, bodies ? bodies->free : 0) &&
         (sph->setting.is_weak ? neap_sph_advance_weak(sph, bodies)
                               : neap_sph_advance_implicit(sph, obstacles, bodies));
}

bool neap_sph_finish(NeapSph *sph, const NeapObstacles *obstacles) {
  SphConstants *k = &sph->k;
  NeapTotals compression;
  k->is_still = true;
  if (!meet(sph, obstacles, 0) || !gauge(sph) ||
      !(sph->setting.is_weak ? neap_sph_finish_weak(sph)
                             : neap_sph_nudge(sph, sph->setting.tolerance, INFINITY)) ||
      !gauge(sph) || !neap_swarm_total(&compression, sph->swarm, RESIDUAL))
    return false;
  sph->report.compression = compression.sum[0] / sph->active;
  // Where sleepers are in the way, nothing counts as calm, so that more of them wake.
  k->dt = (float)sph->elapsed, k->calm_speed *= (float)!sph->is_stuck;
  return !sph->setting.sleeps || sph_run(sph, "watch");
}
