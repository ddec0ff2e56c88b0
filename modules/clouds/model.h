// A sky as the kernels see it, in C and in OpenCL alike.
#pragma once

#ifdef __OPENCL_VERSION__
#define GLOBAL __global
#else
#define GLOBAL
#endif

// The noise and the map repeat. Each word holds a signed value and its neighbours along the slower axes, and
// each row ends with its first word again, so two adjacent words hold all the corners of a cell.
enum { NOISE_SIDE = 64, MAP_SIDE = 256, PUFF_WORDS = 4 };

// Pixels along the side of a tile, whose rays are scouted together.
enum { TILE = 4 };

// The pixels that are drawn together.
enum { BLOCK_WIDTH = 32, BLOCK_HEIGHT = 32 };

// The map's 16 bits span this many metres, around zero.
#define MAP_RANGE 8192.0F

// Billows stand out of the smooth form by at most this share of their depth.
#define BILLOW_REACH 0.52F

// The map's billows: their depth, the texels of noise in a metre, and how fast they rise.
#define MAP_BILLOW 330.0F
#define MAP_NOISE_SCALE 0.027F
#define MAP_RISE 1.2F

// All their octaves repeat after this many metres.
#define MAP_NOISE_PERIOD (10 * NOISE_SIDE / MAP_NOISE_SCALE)

// How much wider than tall a puff's ball is.
#define PUFF_WIDTH 1.3F

// How far a puff is drawn in at its base.
#define RIM 75.0F

// How far the sides of the map's clouds lean in at the base, for each metre up.
#define MAP_LEAN 0.3F

// The most that cloud hangs under its base.
#define BASE_RIPPLE 50.0F

// A parcel's cloud: a ball on a stem that widens downwards, which is cut off at the base.
typedef struct {
  float centre[3], radius, stem, flare, base;
  float lean[2];  // of the stem, along x and z
  float thinness; // 0 for a crisp cloud, and 1 for a wisp
  float billow;   // the depth of its hypertexture
  float noise_origin[3], noise_scale;
  float width;                      // how far it reaches to any side
  float bound_height, bound_radius; // of a sphere that holds it
  float velocity[3];
} Puff;

typedef struct {
  int puffs, is_map;
  float base, top;
  float map_scale, narrowing; // texels a metre; and how a cloud of the map narrows with its height squared
  float drift[2], carried[3]; // how far the map has moved along x and z, and its noise; less whole periods
  float velocity[3];
} Shape;

typedef struct {
  int width, height, normals;
  float eye[3], forward[3], right[3], down[3]; // the last two span a pixel
  float angle, pixel; // that a pixel spans; and the same, but at most what detail is ever blurred by
  float sun[3], extinction, exposure;
} View;

typedef struct {
  Shape shape;
  GLOBAL const Puff *puffs;
  GLOBAL const unsigned *noise, *map;
} Model;
