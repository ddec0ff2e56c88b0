// What parcels look like: pictures of their clouds, and the same clouds as voxels. Lengths are in metres.
#pragma once

#include "core/tensor.h"

// What the parcels have done lately, for the cloud map. It is all zero at first.
typedef struct {
  double activity;    // about how many were cloudy
  double base, depth; // of their clouds
} NeapLayer;

// Brings the layer up to date, `dt` after it last was.
bool neap_follow_layer(NeapLayer *layer, const NeapTensor *parcels, double dt);

typedef struct {
  const NeapTensor *parcels; // as in parcels.h
  double time;
  double wind[2]; // that has carried the sky since time 0, along x and z
  double tile;    // the side of the cloud map, which repeats; with 0, each parcel is a cloud of its own
  double cover;   // about the share of the map that is cloud, from 0 to 1
  uint64_t key;   // of the map's noise
  NeapLayer layer;
} NeapSky;

// Angles are in degrees. At azimuth 0 the camera looks along -z, and a sun stands towards +z; at 90, -x and
// +x.
typedef struct {
  double eye[3], azimuth, pitch;
  double width; // of the picture, on a plane at distance 1
  double sun_azimuth, sun_elevation;
  double opacity, exposure; // 1 by default
  bool normals;             // also shade by the surface's slope
  bool on_gpu;
} NeapSkyCamera;

// A picture as in render/picture.h.
bool neap_draw_sky(NeapTensor *out, const NeapSky *sky, const NeapSkyCamera *camera, int width, int height);

// A box that holds the clouds, or one tile of them. It is flat if there are none.
bool neap_sky_bounds(double low[3], double high[3], const NeapSky *sky);

// The cloud's density from 0 to 1, [z, y, x], and its velocity, [z, y, x, 3], at the centres of voxels. The
// velocity is zero far from any cloud.
bool neap_sample_sky(NeapTensor *density, NeapTensor *velocity, const NeapSky *sky, const double corner[3],
                     double voxel, NeapShape voxels);
