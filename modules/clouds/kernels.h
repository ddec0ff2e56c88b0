// What is compiled for each instruction set, and the model that it works on. For this module alone.
#pragma once

#include "clouds/model.h"
#include "clouds/parcels.h"
#include "clouds/sky.h"
#include "core/isa.h"

enum {
  NOISE_WORDS = NOISE_SIDE * NOISE_SIDE * (NOISE_SIDE + 1),
  MAP_WORDS = MAP_SIDE * (MAP_SIDE + 1),
};

// A parcel's mark on the map: its centre and its reach as shares of the tile, and how many metres it adds.
typedef struct {
  float x, z, reach, height;
} Mark;

typedef struct {
  const Mark *marks;
  int count;
  float tile;
  float origin[3]; // in the noise, which the map rises through
} MapPlan;

typedef struct {
  void (*map_row)(float *row, const Model *model, const MapPlan *plan, int z);
  void (*sample_row)(float *density, float *velocity, const Model *model, const float first[3], float voxel,
                     int count);
} NeapSkyKernels;

NEAP_DECLARE_KERNELS(NeapSkyKernels, neap_sky_kernels);

typedef struct {
  void (*draw_block)(float *picture, const Model *model, const View *view, int left, int top);
} NeapRayKernels;

NEAP_DECLARE_KERNELS(NeapRayKernels, neap_ray_kernels);

// A model with the memory that it points to.
typedef struct {
  Model model;
  Puff puffs[NEAP_MAX_PARCELS];
  unsigned *map;
} OwnedModel;

// Free its map with neap_free, after a failure too.
bool neap_model_sky(OwnedModel *out, const NeapSky *sky);

// Made on first use, and kept.
const unsigned *neap_cloud_noise(void);
