// What the files of the solver share.
#pragma once

#include "sph/layout.h"
#include "sph/sph.h"

enum { MAX_FIELDS = 12 };

struct NeapSph {
  NeapSphSetting setting;
  NeapSwarmField fields[MAX_FIELDS];
  NeapSwarmKind kind;
  NeapSwarm *swarm;
  SphConstants k;
  NeapSphReport report;
  double active;  // how many particles are, or 1
  double load;    // their mean p/ρ, weighted by itself
  double limit;   // of a step
  double elapsed; // since the load
  double travel;  // WCSPH: of the fastest particle since the last search, by the end of this cycle
  int pulls_left; // the periods for which SURFACE still serves
  bool is_stuck;  // IISPH: whether sleepers have kept a solve from converging
  float twists[NEAP_SPH_MAX_BODIES + 1][2][4];
};

static inline bool sph_run(NeapSph *sph, const char *pass) {
  return neap_swarm_run(sph->swarm, pass, &sph->k, sizeof sph->k);
}

// setting.c

// That of a wave as long as a few spacings, by gravity or by surface tension.
double neap_sph_ripple_speed(const NeapSphSetting *setting);

SphConstants neap_sph_constants(const NeapSphSetting *setting);

// forces.c

// Keeps SURFACE up to date. It is called once in a period of `steps`.
bool neap_sph_pull_surface(NeapSph *sph, int steps);

// The impulses of the present pressures, over k.dt.
bool neap_sph_push_bodies(NeapSph *sph, const NeapSphBodies *bodies);

// Tells the particles how the free bodies would move after those impulses.
bool neap_sph_share_twists(NeapSph *sph, const NeapSphBodies *bodies);

float neap_sph_stiffening(const NeapSph *sph, const NeapObstacles *obstacles, const NeapSphBodies *bodies);

// implicit.c

bool neap_sph_advance_implicit(NeapSph *sph, const NeapObstacles *obstacles, const NeapSphBodies *bodies);

// Finds the densities, and moves the particles until their mean and worst compression are within bounds.
bool neap_sph_nudge(NeapSph *sph, double mean, double worst);

// Follows a nudge, and gives the particles the pressure that holds them against gravity.
bool neap_sph_hold(NeapSph *sph);

// weak.c

bool neap_sph_advance_weak(NeapSph *sph, const NeapSphBodies *bodies);
bool neap_sph_finish_weak(NeapSph *sph);
