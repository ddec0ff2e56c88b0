// A volume as the ray marcher reads it, for this module alone. Lengths are in cells, from the box's low
// corner.
#pragma once

#include "core/isa.h"
#include "render/picture.h"

// A voxel has eight channels from 0 to 1, in 16 bits each, so that one vector interpolates them all.
enum { DENSITY, TINT, HEAT, FLAME, SOLID, SUN, SKY, GLOW, CHANNELS };

enum { BRICK = 4, SHADES = 256, FLOOR_SIDE = 160 };

typedef struct {
  uint16_t channels[CHANNELS];
} Voxel;

typedef struct {
  int cells[3];
  Voxel *voxels; // [z, y, x] with one more at each end, which repeats its neighbour
  int64_t stride[3];
  int bricks[3];
  uint8_t *clearances;              // for each brick of BRICK³ cells: how many bricks away something shows
  float extinction, emission, glow; // what 1 stands for in DENSITY, FLAME and GLOW
  float luminance; // light that the smoke has of its own, so that a tint keeps its colours in the shade
  float coldest;   // the HEAT below which nothing glows
  float albedos[SHADES][4], radiances[SHADES][4]; // by TINT and by HEAT, in linear light
  float sun[3];                                   // towards it
  float sunlight[4], skylight[4], firelight[4];   // colours; the last for a GLOW of 1
  float floor_low[2], floor_step;                 // in x and z
  float (*floor)[2]; // [FLOOR_SIDE, FLOOR_SIDE]: the share of the sun, and the glow
} Medium;

// Packs the fields and lights them. The medium comes in zeroed, and is to be freed after a failure too.
bool neap_light_medium(Medium *medium, const NeapSmokeBox *volume, NeapShape shape);
void neap_free_medium(Medium *medium);

// A unit vector towards something at this bearing.
void neap_bearing_vector(float out[3], NeapBearing bearing);

typedef struct {
  float light[3], transmittance;
  float depth; // at which a solid stops the ray, or 0
} Ray;

typedef struct {
  // What comes to a point from the box, along a unit direction.
  Ray (*march)(const Medium *medium, const float from[3], const float direction[3]);
  // The share of the sun that reaches a point outside the box.
  float (*shadow)(const Medium *medium, const float from[3]);
} NeapMarchKernels;

NEAP_DECLARE_KERNELS(NeapMarchKernels, neap_march_kernels);
