// What follows from a setting alone.
#include <math.h>

#include "sph/solver.h"

// Fits the kernel and the walls to the lattice, on which the density is then 1 and uniform pressure is at
// rest.
static void calibrate(SphConstants *k) {
  double whole = 0, layer = 0, layer_slope = 0, edge = 0, across = k->dim == 3;
  for (int x = -1; x <= 1; x++)
    for (int y = -1; y <= 1; y++)
      for (int z = (int)-across; z <= across; z++) {
        double distance = sqrt(x * x + y * y + z * z), outer = 2 - distance,
               inner = fmax(2 - 2 * distance, 0);
        double weight = 2 * pow(outer, 3) - pow(inner, 3);
        whole += weight, edge += x == 1 && y == 1 ? weight : 0;
        if (y == 1) layer += weight, layer_slope += 6 * (outer * outer - inner * inner) / distance;
      }
  layer /= whole, layer_slope /= whole;
  k->overlap = (float)(edge / whole / (layer * layer));
  k->weight = (float)(1 / (whole * pow(k->spacing, 3))), k->slope = 6 * k->weight;
  k->wall_fourth = (float)(layer_slope - 3 * layer), k->wall_cube = (float)layer - k->wall_fourth;
}

// Across a flat surface, f(c) of tension.h integrates to 0.2469 of a cell.
static void lay_grid(SphConstants *k, const NeapSphSetting *setting) {
  double volume = 1;
  k->cells[2] = 1;
  for (int axis = 0; axis < k->dim; axis++) {
    k->cells[axis] = (int)fmax(floor(setting->size[axis] / (2 * setting->spacing) + 0.5), 1);
    k->per_cell[axis] = (float)(k->cells[axis] / setting->size[axis]);
    volume *= setting->size[axis] / k->cells[axis];
  }
  k->line = (int)neap_divide_up(k->cells[0], PADDING) * PADDING;
  k->share = (float)(pow(setting->spacing, k->dim) / volume);
  k->tension = (float)(setting->tension / setting->density / (0.2469 * pow(volume, 1.0 / k->dim)));
}

SphConstants neap_sph_constants(const NeapSphSetting *setting) {
  SphConstants k = {.dim = setting->dim,
                    .spacing = (float)setting->spacing,
                    .radius = (float)(2 * setting->spacing),
                    .density = (float)setting->density,
                    .viscosity = (float)setting->viscosity,
                    .quenching = (float)(0.05 * setting->damping * setting->spacing),
                    .is_regional = setting->is_regional};
  for (int axis = 0; axis < 3; axis++)
    k.size[axis] = (float)setting->size[axis], k.gravity[axis] = (float)setting->gravity[axis];
  calibrate(&k);
  lay_grid(&k, setting);
  return k;
}

double neap_sph_ripple_speed(const NeapSphSetting *setting) {
  double gravity = hypot(hypot(setting->gravity[0], setting->gravity[1]), setting->gravity[2]);
  return sqrt(gravity * setting->spacing + setting->tension / (setting->density * setting->spacing));
}

double neap_sph_calm_speed(const NeapSphSetting *setting) {
  return 0.15 * neap_sph_ripple_speed(setting);
}

double neap_sph_calm_time(const NeapSphSetting *setting) {
  return fmin(4 * setting->spacing / neap_sph_ripple_speed(setting), 1e5);
}
