// WCSPH's steps. weak.h has their passes. What changes slowly is done once in a cycle, when all particles are
// due.
#include <math.h>

#include "sph/solver.h"

// In spacings: how far the fastest particle may go before the lists are made again.
static const double TRAVEL = 0.4;

// The lists and the surface's pull then serve up to the cycle's end.
static bool begin_cycle(NeapSph *sph) {
  double ahead = sph->report.speed * CYCLE * sph->k.dt;
  bool is_stale = sph->travel + ahead > TRAVEL * sph->setting.spacing;
  sph->travel = is_stale ? ahead : sph->travel + ahead;
  return (!is_stale || neap_swarm_search(sph->swarm)) && neap_sph_pull_surface(sph, CYCLE);
}

static bool find_forces(NeapSph *sph) {
  return neap_proceed() && sph_run(sph, "squeeze") && sph_run(sph, "push");
}

bool neap_sph_advance_weak(NeapSph *sph, const NeapSphBodies *bodies) {
  SphConstants *k = &sph->k;
  k->is_whole = sph->report.is_whole;
  if ((k->is_whole && !begin_cycle(sph)) || !find_forces(sph) ||
      (bodies && !neap_sph_push_bodies(sph, bodies)) ||
      (k->is_whole && ((k->is_regional && !sph_run(sph, "plan")) || !sph_run(sph, "fade"))) ||
      !sph_run(sph, "drift"))
    return false;
  k->phase = k->phase % CYCLE + 1, k->past_dt = k->dt;
  sph->report.is_whole = k->phase == CYCLE;
  return true;
}

// A step of no length applies the last correction.
bool neap_sph_finish_weak(NeapSph *sph) {
  sph->k.is_whole = true, sph->k.dt = 0;
  return sph->k.phase == 0 ? begin_cycle(sph) && find_forces(sph) : find_forces(sph) && sph_run(sph, "drift");
}
