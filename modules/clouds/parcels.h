// Thermals: a few parcels of air that rise through an atmosphere which they do not change.
//
// The ground is y = 0. Units are those of air.h, and else SI. Nothing here is recorded on the tape.
#pragma once

#include "core/tensor.h"

enum { NEAP_MAX_PARCELS = 128 };

// Parcels are float32 [count, NEAP_PARCEL_COLUMNS].
typedef struct {
  float position[3], velocity[3];
  float mass, radius, temperature;
  float water;     // vapour and liquid
  float condensed; // the share of that which is liquid
  float mixed;     // kg of water that mixing has added since the launch
  float base;      // the height at which it first saturated, or -1
  float age;       // negative while it waits on the ground
  float id;
} NeapParcel;

enum { NEAP_PARCEL_COLUMNS = sizeof(NeapParcel) / sizeof(float) };

// An atmosphere is float64 [level, 5], from the ground up.
typedef struct {
  double temperature, pressure, vapour, wind_x, wind_z;
} NeapAir;

typedef struct {
  const NeapTensor *atmosphere;
  double spacing; // of its levels

  const NeapTensor *sources; // float32 [count, 3]: the x, z and radius of discs that parcels leave from
  double drift[2];           // the sources' velocity along x and z
  double radius, heat;       // of a typical parcel as it leaves; the second is over the air's temperature
  double pause;              // the longest that a spent parcel waits to leave again; negative for never
  uint64_t key;

  double entrainment, detrainment; // the radius gained and lost for each metre moved through the air
  double drag;                     // a sphere's coefficient
  double sound_speed;              // of the pressure between parcels
} NeapConvection;

// New parcels, which leave one by one over `period` seconds from `time`. Given `places`, [count, 3], they
// start there at once, and have the typical radius and heat.
bool neap_launch_parcels(NeapTensor *out, const NeapConvection *convection, int count, double time,
                         double period, const NeapTensor *places);

// The heights at which parcels first saturated.
typedef struct {
  double sum, count;
} NeapBases;

// The parcels `dt` after `time`. Adds to `bases`.
bool neap_move_parcels(NeapTensor *out, NeapBases *bases, const NeapTensor *parcels,
                       const NeapConvection *convection, double time, double dt);

// Fails unless the tensor is a list of finite parcels.
bool neap_require_parcels(const NeapTensor *parcels);
