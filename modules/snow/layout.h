// What the passes of snow read and write. This is both C and OpenCL.
#pragma once

enum {
  // Carried quads.
  SNOW_POSITION, // and the radius
  SNOW_VELOCITY, // and how many contacts it has
  SNOW_SHEAR,    // and its material, as `show` packs it
  SNOW_GRIP,     // the shear of its contact with solids
  // Carried reals.
  SNOW_DENSITY,
  SNOW_BOND,        // multiplies its strength; 0 once its bonds are broken
  SNOW_TEMPERATURE, // °C
  SNOW_WATER,       // the share of it that has melted
  SNOW_MOST,        // neighbours that it has had
  // These last from one search to the next at most. All but the first are quads.
  SNOW_BESIDE, // how many obstacles it is near, up to 2
  SNOW_AHEAD,  // where it will be a moment later, and the radius
  SNOW_NEXT_AHEAD,
  SNOW_NEXT_SHEAR,
  SNOW_PLANES, // of the two nearest obstacles: each one's plane, and its velocity
  // Tables.
  SNOW_OBSTACLES = SNOW_PLANES + 4,
  SNOW_SAMPLES
};

#define SNOW_LIGHTEST 100.0F // kg/m³, where the snow fraction is 1
#define SNOW_ICE 900.0F      // and where it is 0

// A contact's stiffness across its normal, over that along it.
#define SNOW_SHEAR_STIFFNESS 0.25F

// Over the sum of two radii: how far apart particles count as neighbours, and the most that a bond stretches.
#define SNOW_NEAR 1.2F

typedef struct {
  int dim, obstacles;
  float size[3], gravity[3];
  float density, radius, per_mass; // of a particle as it is seeded
  float stiffness[2], strength[2]; // Pa, of the lightest snow and of ice
  float hardness;                  // Pa, under which the lightest snow yields
  float friction, box_friction, solid_friction, adhesion, bond_threshold, sintering;
  float spring;       // N/m: no contact is stiffer
  float crushing;     // the overlap past which pressing adds no friction
  float lead;         // τ
  float compaction;   // 1/s
  float per_memory;   // 1 / the distance over which shear is forgotten
  float dt, drift;    // of this pass
  float since, ahead; // the time since the planes were found, and since the obstacles were placed
  float air, exchange, conduction; // °C; and J/kg for each kelvin, with the air and for each W/(m K)
} SnowConstants;
