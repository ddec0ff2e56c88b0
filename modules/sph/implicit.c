// IISPH's solves. implicit.h has their passes.
//
// A solve stops long before the slowest modes have converged, so the liquid is left slightly compressed, like
// a spring whose stiffness is the square of the iterations a second. What follows keeps that spring from
// ringing.
#include <math.h>

#include "sph/solver.h"

enum { MIN_ITERATIONS = 2, MAX_ITERATIONS = 1000, PATIENCE = 16, MAX_ATTEMPTS = 3, MAX_NUDGES = 40 };

// A solve starts from WARMTH of the last pressure, and mends MENDING of the error in density. The slowest
// modes grow unless WARMTH / (1 - WARMTH) < 1 / MENDING, and with a MENDING of 1 the fastest flip in every
// step.
static const double WARMTH = 0.45, MENDING = 0.75;

// GAIN is the inverse of the largest eigenvalue in a packed liquid, with a margin of a fifth.
static const double GAIN = 0.34, MAX_MOMENTUM = 0.92;

// Solves aim at this share of the tolerance, since they see only the first order of a step.
static const double AIM = 0.7;

typedef struct {
  const char *start; // the pass that sets it up
  double warmth;
  double tolerance; // of the mean error in density
  double wildest;   // an error at one particle that shows it to be diverging
  int fewest;       // iterations
  double easing;    // the share by which they are weakened
  const NeapSphBodies *bodies;

  int iterations;
  double residual;
  bool is_met, is_wild;
} Solve;

static bool has_sleepers(const NeapSph *sph) {
  return sph->active < neap_swarm_count(sph->swarm);
}

// The error need not fall until the pressure has spread to a surface. Among sleepers, it is better to wake
// them.
static double iterations_to_cross(const NeapSph *sph) {
  const double *size = sph->setting.size;
  double spacings = fmax(fmax(size[0], size[1]), size[2]) / sph->setting.spacing;
  return has_sleepers(sph) ? 0 : fmin(2 * spacings, 0.8 * MAX_ITERATIONS);
}

// Jacobi's iteration, with the weights of Chebyshev polynomials of the fourth kind, which need no bound on
// the slowest mode. MOTION and SYSTEM have the result.
static bool iterate(NeapSph *sph, Solve *solve, double gain) {
  double earlier = INFINITY;
  for (solve->iterations = 1;; solve->iterations++) {
    double odd = 2 * solve->iterations + 1, momentum = fmin((odd - 4) / odd, MAX_MOMENTUM);
    sph->k.gain = (float)(2 * gain * (1 + momentum)), sph->k.momentum = (float)fmax(momentum, 0);
    sph->report.iterations++;
    if (!neap_proceed() || !sph_run(sph, "press") ||
        (solve->bodies &&
         !(neap_sph_push_bodies(sph, solve->bodies) && neap_sph_share_twists(sph, solve->bodies))) ||
        !sph_run(sph, "compress"))
      return false;
    if (solve->iterations < solve->fewest) continue;
    NeapTotals residual;
    if (!neap_swarm_total(&residual, sph->swarm, RESIDUAL)) return false;
    solve->residual = residual.sum[0] / sph->active, solve->is_met = solve->residual <= solve->tolerance;
    solve->is_wild = !(residual.most[0] < solve->wildest && isfinite(residual.sum[0]));
    if ((solve->iterations - solve->fewest) % PATIENCE == 0) {
      double most = solve->iterations < iterations_to_cross(sph) ? 1.5 * earlier : 0.999 * earlier;
      solve->is_wild |= !solve->is_met && solve->residual > most;
      earlier = solve->residual;
    }
    if (solve->is_wild || solve->is_met || solve->iterations >= MAX_ITERATIONS) return true;
  }
}

// A knot of particles may have too large an eigenvalue. Then the solve starts again, more gently.
static bool find_pressure(NeapSph *sph, Solve *solve) {
  solve->is_wild = true;
  for (int attempt = 0; solve->is_wild && attempt < MAX_ATTEMPTS; attempt++) {
    sph->k.momentum = (float)solve->warmth;
    if (!sph_run(sph, solve->start) || !iterate(sph, solve, GAIN * (1 - solve->easing) / (1 << attempt)))
      return false;
  }
  return true;
}

static bool survey(NeapSph *sph, NeapTotals *compression) {
  if (!neap_swarm_search(sph->swarm) || !sph_run(sph, "prepare") ||
      !neap_swarm_total(compression, sph->swarm, RESIDUAL))
    return false;
  sph->report.compression = compression->sum[0] / sph->active;
  return true;
}

// Solves still converge in a liquid that is slowly crushed, at pressures that grow without bound. What shows
// it is a compression that no nudge relieves.
static bool find_room(NeapSph *sph) {
  SphConstants kept = sph->k;
  NeapTotals compression;
  double most = fmax(5 * sph->setting.tolerance, 0.005);
  if (sph->report.compression <= most) return true;
  sph->k.is_still = true, sph->k.first_free = sph->k.obstacles;
  bool ok = neap_sph_nudge(sph, most / 2, INFINITY);
  sph->k = kept;
  bool has_room = sph->report.compression <= most;
  sph->is_stuck |= !has_room;
  NEAP_REQUIRE(!ok || has_room || has_sleepers(sph), "neap.sph: the liquid is squeezed, with no way out");
  return ok && survey(sph, &compression);
}

// A spring whose stiffness jumps about gains energy. So the effort rises when it must, and falls only slowly,
// while no recent solve has needed it.
static void adapt(NeapSph *sph, const Solve *solve, double planned) {
  NeapSphPace *pace = &sph->report.pace;
  pace->load += (sph->load - pace->load) * (sph->load > pace->load ? 0.1 : 0.03);
  pace->strain = fmax(fmin(solve->residual / solve->tolerance, 1), 0.98 * pace->strain);
  double rise = fmin((double)solve->iterations / solve->fewest, 1.5), slack = fmax(1 - pace->strain / 0.7, 0);
  if (solve->is_met) pace->effort = planned * rise * (1 - 0.05 * slack) / sph->k.dt;
}

bool neap_sph_advance_implicit(NeapSph *sph, const NeapObstacles *obstacles, const NeapSphBodies *bodies) {
  SphConstants *k = &sph->k;
  bool is_coupled = bodies && bodies->free > 0;
  k->stiffening = is_coupled ? neap_sph_stiffening(sph, obstacles, bodies) : 0;
  // An error is mended at a speed that a shorter step does not raise.
  k->mending = (float)(MENDING * fmin(2 * k->dt / sph->limit, 1)), k->most_mended = 0.03F * k->mending;
  // A fraction of an iteration is made by weakening them all.
  double planned = fmin(fmax(sph->report.pace.effort * k->dt, MIN_ITERATIONS), MAX_ITERATIONS),
         whole = ceil(planned - 1e-3);
  Solve solve = {.start = "predict",
                 .warmth = WARMTH,
                 .tolerance = AIM * sph->setting.tolerance * k->mending,
                 .wildest = 0.5,
                 .fewest = (int)whole,
                 .easing = 1 - planned * (planned + 1) / (whole * (whole + 1)),
                 .bodies = is_coupled ? bodies : NULL};
  NeapTotals compression;
  if (!survey(sph, &compression) || !find_room(sph) || !neap_sph_pull_surface(sph, 1) ||
      !find_pressure(sph, &solve))
    return false;
  NEAP_REQUIRE(solve.is_met || has_sleepers(sph),
               "neap.sph: the pressure does not converge: is the liquid squeezed, with no way out?");
  sph->is_stuck |= !solve.is_met;
  adapt(sph, &solve, planned);
  return sph_run(sph, "move") && (!bodies || is_coupled || neap_sph_push_bodies(sph, bodies));
}

bool neap_sph_nudge(NeapSph *sph, double mean, double worst) {
  SphConstants *k = &sph->k, kept = sph->k;
  NeapTotals compression;
  bool ok = survey(sph, &compression);
  memset(k->gravity, 0, sizeof k->gravity);
  k->dt = 1, k->mending = 1, k->most_mended = 0.1F;
  for (int i = 0; ok && i < MAX_NUDGES && (sph->report.compression > mean || compression.most[0] > worst);
       i++) {
    Solve solve = {"hold", .tolerance = 0.5 * fmin(mean, sph->report.compression), .wildest = 0.5,
                   .fewest = 4};
    ok = find_pressure(sph, &solve);
    if (!ok || solve.is_wild) break;
    ok = sph_run(sph, "nudge") && survey(sph, &compression);
  }
  *k = kept;
  return ok;
}

// Over this step, a particle that nothing holds gains many times the speed that counts as calm.
bool neap_sph_hold(NeapSph *sph) {
  double speed = neap_sph_ripple_speed(&sph->setting);
  sph->k.dt = (float)(speed > 0 ? sph->setting.spacing / speed : 1), sph->k.mending = sph->k.most_mended = 0;
  return find_pressure(sph, &(Solve){"hold", .tolerance = 3e-4, .wildest = 10, .fewest = 4}) &&
         sph_run(sph, "settle") && (sph->k.stiffness == 0 || sph_run(sph, "preload"));
}
