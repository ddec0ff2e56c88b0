// Snow: particles of one mass that stick, rub, break apart, pack into ice and melt. passes.h has the physics.
#pragma once

#include "particles/swarm.h"

typedef struct {
  int dim;
  double size[3], gravity[3];
  double spacing, density;          // a particle has the mass of a cube of this side, at this density
  double stiffness[2], strength[2]; // Pa, at 100 and at 900 kg/m³
  double hardness;                  // Pa: the pressure that packs snow of 100 kg/m³
  double friction, box_friction, solid_friction; // coefficients of one contact
  double adhesion;                               // a bond with a solid, over one with snow
  double bond_threshold; // the share of its most neighbours below which a particle's bonds break
  double sintering;      // the bond that snow regains when it is packed
  double cfl;            // multiplies the length of a substep
} NeapSnowOptions;

typedef struct {
  NeapSnowOptions options;
  NeapSwarm *swarm; // to load and read
} NeapSnow;

// The distance between the centres of particles that fill space as closely as spheres can.
double neap_snow_diameter(int dim, double spacing);

// `gpu` is NULL for the processor. It is to be released after a failure too.
bool neap_snow_init(NeapSnow *snow, const NeapSnowOptions *options, NeapGpu *gpu);
void neap_snow_release(NeapSnow *snow);

typedef struct {
  double seconds;
  const NeapObstacles *obstacles; // placed for that long, with a band of more than a diameter
  double fastest;                 // of their surfaces
  double air;                     // °C
  double heat_transfer;           // W/(m² K), to the air
  double heat_seconds;            // how much heat's clock advances; with 0, heat does not move
} NeapSnowSpan;

typedef struct {
  int substeps, searches;
} NeapSnowWork;

// Moves the particles on, and adds to the counts.
bool neap_snow_advance(NeapSnow *snow, const NeapSnowSpan *span, NeapSnowWork *work);
