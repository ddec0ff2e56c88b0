// Surface tension, and the exchange with solids, for either method.
#include <math.h>

#include "sph/solver.h"

// The pull is kept for as many periods as let a ripple cross a tenth of a spacing: particles that pass each
// other faster than that hardly feel it. It is that of the middle of their time, since a lagging force would
// feed the ripples.
bool neap_sph_pull_surface(NeapSph *sph, int steps) {
  SphConstants *k = &sph->k;
  if (k->tension == 0 || sph->pulls_left-- > 0) return true;
  const NeapSphSetting *setting = &sph->setting;
  double ripple = sqrt(setting->tension / (setting->density * setting->spacing));
  double periods = floor(setting->spacing / (10 * ripple * steps * k->dt));
  sph->pulls_left = k->dt > 0 ? (int)fmin(fmax(periods, 1), 8) - 1 : 0;
  k->lead = (float)((sph->pulls_left + 1) * steps - 1) * k->dt / 2, k->count = neap_swarm_count(sph->swarm);
  int64_t cells = (int64_t)k->line * k->cells[1] * k->cells[2];
  NEAP_REQUIRE(cells < INT32_MAX / 2, "neap.sph: the box is too large for surface tension at this spacing");
  size_t bytes = (size_t)(cells + 2 * PADDING) * sizeof(float);
  return neap_swarm_blank(sph->swarm, FULLNESS, bytes) && neap_swarm_blank(sph->swarm, POTENTIAL, bytes) &&
         sph_run(sph, "spread") && neap_swarm_run_over(sph->swarm, (int)cells, "weigh_cells", k, sizeof *k) &&
         neap_swarm_run_over(sph->swarm, (int)cells, "smooth_cells", k, sizeof *k) && sph_run(sph, "pull");
}

static double particle_mass(const NeapSph *sph) {
  return sph->setting.density * pow(sph->setting.spacing, sph->setting.dim);
}

bool neap_sph_push_bodies(NeapSph *sph, const NeapSphBodies *bodies) {
  double sums[2][3 * NEAP_SPH_MAX_BODIES];
  if (!sph_run(sph, "push_bodies") ||
      !neap_swarm_total_groups(sums[0], sph->swarm, TALLY, sph->k.obstacles) ||
      !neap_swarm_total_groups(sums[1], sph->swarm, TORQUE, sph->k.obstacles))
    return false;
  for (int i = 0; i < 6 * sph->k.obstacles; i++)
    bodies->impulse[i] = (float)(sums[i / 3 % 2][i / 6 * 3 + i % 3] * particle_mass(sph) * sph->k.dt);
  return true;
}

bool neap_sph_share_twists(NeapSph *sph, const NeapSphBodies *bodies) {
  int count = 6 * bodies->free, first = sph->k.first_free;
  memset(sph->twists, 0, (size_t)(first + 1) * sizeof *sph->twists);
  for (int i = 0; i < count; i++) {
    double twist = bodies->gain[i];
    for (int j = 0; j < count; j++)
      twist += (double)bodies->mobility[i * count + j] * bodies->impulse[6 * first + j];
    sph->twists[1 + first + i / 6][i / 3 % 2][i % 3] = (float)twist;
  }
  return neap_swarm_share(sph->swarm, TWISTS, sph->twists,
                          (size_t)(sph->k.obstacles + 1) * sizeof *sph->twists);
}

// A light body gives way to all the particles that touch it at once. This bounds how much, by the faces of a
// box about it, so that the iteration cannot overshoot.
float neap_sph_stiffening(const NeapSph *sph, const NeapObstacles *obstacles, const NeapSphBodies *bodies) {
  double most = 0, d = sph->setting.spacing;
  for (int body = 0; body < bodies->free; body++) {
    const NeapObstacle *obstacle = &obstacles->items[sph->k.first_free + body];
    double volume = 1, thinnest = INFINITY, mobility = 0;
    for (int axis = 0; axis < sph->setting.dim; axis++) {
      double across = fmax((obstacle->own_high[axis] - obstacle->own_low[axis]) / d, 1);
      int at = 6 * body + axis;
      volume *= across, thinnest = fmin(thinnest, across);
      mobility = fmax(mobility, bodies->mobility[at * 6 * bodies->free + at]);
    }
    most = fmax(most, 2 * volume / thinnest * mobility * particle_mass(sph));
  }
  return (float)most;
}
