// Smoothed particle hydrodynamics in a closed box, on the processor or on an OpenCL device.
//
//   neap_swarm_load(neap_sph_swarm(sph), ...);  neap_sph_begin(sph, pace);
//   while (time is left) {
//     neap_sph_limit(&dt, sph, 0);                          the longest stable step
//     neap_sph_advance(sph, obstacles, dt, bodies);
//   }
//   neap_sph_finish(sph, obstacles);  neap_swarm_read(...);
#pragma once

#include "particles/swarm.h"

enum { NEAP_SPH_MAX_BODIES = 256 };

typedef struct {
  int dim;
  double size[3], spacing, gravity[3];
  double density, viscosity, tension; // kg/m³, m²/s and N/m
  double damping;                     // scales the numerical viscosity
  double cfl;                         // spacings that the fastest particle may cross in a step
  double tolerance;                   // IISPH: the most mean compression
  double lightness;                   // the most mass of the liquid that touches a free body, over its own
  bool is_weak, is_regional;          // WCSPH, and with regional steps
  bool sleeps;                        // whether the particles have the fields of a level of detail
} NeapSphSetting;

// The obstacles, of which the last are free. A twist is a velocity and a spin, and an impulse is linear and
// angular, about the obstacle's centre; each has six numbers.
typedef struct {
  int free;
  const float *gain;     // [6 free]: the twist that a step adds to the obstacle's, with no fluid
  const float *mobility; // [6 free, 6 free]: the twist from an impulse
  float *impulse;        // [6 obstacles]: the fluid's, in the step
} NeapSphBodies;

// What the choice of steps carries from one load to the next. Zeroed, it starts afresh.
typedef struct {
  double sound_speed; // WCSPH's, in m/s
  double effort;      // IISPH: the iterations a second that the next solve should take
  double load;        // IISPH: p/ρ where it is high, and as it has been lately
  double strain;      // IISPH: the highest share of their tolerance that solves have left lately
} NeapSphPace;

// Since neap_sph_begin.
typedef struct {
  int steps, iterations;
  NeapSphPace pace;
  double compression; // the mean of max(ρ/ρ₀ - 1, 0) over active particles, as last measured
  double speed;       // of the fastest particle, likewise
  double signal;      // that, or the speed of waves if it is higher
  bool is_whole;      // whether WCSPH's particles are all due, so that finishing now costs the least
} NeapSphReport;

typedef struct NeapSph NeapSph;

NeapSph *neap_sph_new(const NeapSphSetting *setting, NeapGpu *gpu);
void neap_sph_free(NeapSph *sph);

// Its fields are position, velocity, pressure and density; for WCSPH _shift, and with regional steps stride,
// _first_knee and _second_knee; and if it sleeps, _sleep and _calm. layout.h describes them.
NeapSwarm *neap_sph_swarm(NeapSph *sph);

// Follows a load.
void neap_sph_begin(NeapSph *sph, NeapSphPace pace);

// Moves crowded particles apart, without changing their velocities. If `holds`, it then gives them the
// pressure that gravity needs. For a start.
bool neap_sph_settle(NeapSph *sph, const NeapObstacles *obstacles, bool holds);

// `speed` is that of anything else that moves. WCSPH must take equal steps while the limit stays the same.
bool neap_sph_limit(double *dt, NeapSph *sph, double speed);

// `bodies` may be NULL if there is no obstacle.
bool neap_sph_advance(NeapSph *sph, const NeapObstacles *obstacles, double dt, const NeapSphBodies *bodies);

// Brings the density, and all else that is read, up to date with the positions.
bool neap_sph_finish(NeapSph *sph, const NeapObstacles *obstacles);

const NeapSphReport *neap_sph_report(const NeapSph *sph);

// For a level of detail: a neighbourhood is calm below this speed, and may sleep after so many seconds of it.
double neap_sph_calm_speed(const NeapSphSetting *setting);
double neap_sph_calm_time(const NeapSphSetting *setting);
