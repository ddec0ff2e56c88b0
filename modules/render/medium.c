// Lighting a volume. Light from a direction is carried down the box a layer at a time: each layer takes the
// one above, shifted and interpolated, which also softens the shadows, and dims it by exp(-extinction ×
// path). The sun is one such sweep, and the sky the mean of four. Fire lights its surroundings as a few point
// lamps that cast no shadow.
//
// A black body's colour is Planck's law against the CIE's observer, in the fit of Wyman, Sloan and Shirley.
// Its true brightness would leave only the hottest spot visible, so that rises as the cube of the temperature
// over 700 K.
#include "render/medium.h"

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "core/threads.h"

enum { SKY_SWEEPS = 4, SWEEPS = 1 + SKY_SWEEPS, LAMPS_PER_AXIS = 6, GLOW_SIDE = 24, FULL = UINT16_MAX };
static const double FIRST_GLOW = 700, HEADROOM = 1.25; // HEAT reaches this many times the hottest

void neap_bearing_vector(float out[3], NeapBearing bearing) {
  double azimuth = bearing.azimuth * M_PI / 180, elevation = bearing.elevation * M_PI / 180;
  out[0] = (float)(sin(azimuth) * cos(elevation));
  out[1] = (float)sin(elevation);
  out[2] = (float)(cos(azimuth) * cos(elevation));
}

static double lobe(double wavelength, double peak, double below, double above) {
  double spread = (wavelength - peak) / (wavelength < peak ? below : above);
  return exp(-spread * spread / 2);
}

// Linear sRGB, with red at 1.
static void black_body(double colour[3], double kelvin) {
  double x = 0, y = 0, z = 0;
  for (int nm = 390; nm <= 770; nm += 20) {
    double power = pow(nm, -5) / expm1(1.4388e7 / (nm * kelvin));
    x += power * (1.056 * lobe(nm, 599.8, 37.9, 31) + 0.362 * lobe(nm, 442, 16, 26.7) -
                  0.065 * lobe(nm, 501.1, 20.4, 26.2));
    y += power * (0.821 * lobe(nm, 568.8, 46.9, 40.5) + 0.286 * lobe(nm, 530.9, 16.3, 31.1));
    z += power * (1.217 * lobe(nm, 437, 11.8, 36) + 0.681 * lobe(nm, 459, 26, 13.8));
  }
  double red = 3.2406 * x - 1.5372 * y - 0.4986 * z;
  colour[0] = 1;
  colour[1] = fmax(0, (-0.9689 * x + 1.8758 * y + 0.0415 * z) / red);
  colour[2] = fmax(0, (0.0557 * x - 0.204 * y + 1.057 * z) / red);
}

static void fill_tables(Medium *medium, const NeapSmokeBox *volume) {
  double peak = fmax(volume->ambient + volume->hottest - FIRST_GLOW, 100);
  for (int shade = 0; shade < SHADES; shade++) {
    double share = shade / (SHADES - 1.0), kelvin = volume->ambient + share * HEADROOM * volume->hottest,
           colour[3];
    float shown[3];
    neap_map_colour(shown, volume->colouring.map, share);
    for (int c = 0; c < 3; c++)
      medium->albedos[shade][c] = volume->tint ? powf(shown[c], 2.2F) : volume->albedo[c];
    if (!volume->temperature || kelvin <= FIRST_GLOW) {
      medium->coldest = (float)share;
      continue;
    }
    black_body(colour, kelvin);
    for (int c = 0; c < 3; c++)
      medium->radiances[shade][c] = (float)(colour[c] * pow((kelvin - FIRST_GLOW) / peak, 3));
  }
  static const float SUNLIGHT[3] = {1.9F, 1.68F, 1.38F}, SKYLIGHT[3] = {0.13F, 0.19F, 0.32F},
                     FIRELIGHT[3] = {0.6F, 0.15F, 0.02F};
  for (int c = 0; c < 3; c++) {
    medium->sunlight[c] = SUNLIGHT[c] * (float)volume->sunlight;
    medium->skylight[c] = SKYLIGHT[c] * (float)volume->sunlight;
    medium->firelight[c] = FIRELIGHT[c];
  }
}

static Voxel *row_at(const Medium *medium, int64_t y, int64_t z) {
  return medium->voxels + 1 + (y + 1) * medium->stride[1] + (z + 1) * medium->stride[2];
}

NEAP_INLINE uint16_t quantised(float share) {
  return (uint16_t)(neap_minf(neap_maxf(share, 0), 1) * FULL + 0.5F);
}

typedef struct {
  float at[3], power;
} Lamp;

typedef struct {
  Medium *medium;
  const NeapTensor *fields[SOLID + 1];
  float low[SOLID + 1], scale[SOLID + 1];
  Lamp lamps[LAMPS_PER_AXIS * LAMPS_PER_AXIS * LAMPS_PER_AXIS];
  int lamp_count;
  float softness;                               // a lamp's radius, squared
  float glows[GLOW_SIDE][GLOW_SIDE][GLOW_SIDE]; // on a lattice from corner to corner
  int layer;                                    // the one being lit
  float shifts[SWEEPS][2], *above, *below;      // light that has left a layer: [sweep, z, x]
} Lighting;

static void pack_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Lighting *lighting = context;
  const int *cells = lighting->medium->cells;
  for (int64_t row = begin; row < end; row++) {
    Voxel *voxels = row_at(lighting->medium, row % cells[1], row / cells[1]);
    for (int x = 0; x < cells[0]; x++)
      voxels[x] = (Voxel){.channels[FLAME] = lighting->fields[HEAT] ? FULL : 0};
    for (int channel = 0; channel <= SOLID; channel++) {
      if (!lighting->fields[channel]) continue;
      const float *values = lighting->fields[channel]->floats + row * cells[0];
      float low = lighting->low[channel], scale = lighting->scale[channel];
      for (int x = 0; x < cells[0]; x++) voxels[x].channels[channel] = quantised((values[x] - low) * scale);
    }
  }
}

static float emitted(const Medium *medium, const Voxel *voxel) {
  return medium->radiances[voxel->channels[HEAT] >> 8][0] * (float)voxel->channels[FLAME] *
         (medium->emission / FULL);
}

static float glow_at(const Lighting *lighting, float x, float y, float z) {
  float sum = 0;
  for (const Lamp *lamp = lighting->lamps; lamp < lighting->lamps + lighting->lamp_count; lamp++) {
    float dx = x - lamp->at[0], dy = y - lamp->at[1], dz = z - lamp->at[2];
    sum += lamp->power / (dx * dx + dy * dy + dz * dz + lighting->softness);
  }
  return sum;
}

static void find_lamps(Lighting *lighting) {
  Medium *medium = lighting->medium;
  const int *cells = medium->cells;
  for (int z = 0; z < cells[2]; z++)
    for (int y = 0; y < cells[1]; y++)
      for (int x = 0; x < cells[0]; x++) {
        float power = emitted(medium, row_at(medium, y, z) + x), at[3] = {(float)x, (float)y, (float)z};
        if (power == 0) continue;
        int bin = 0;
        for (int axis = 0; axis < 3; axis++)
          bin = bin * LAMPS_PER_AXIS + (int)at[axis] * LAMPS_PER_AXIS / cells[axis];
        for (int axis = 0; axis < 3; axis++) lighting->lamps[bin].at[axis] += power * (at[axis] + 0.5F);
        lighting->lamps[bin].power += power;
      }
  for (size_t bin = 0; bin < sizeof lighting->lamps / sizeof(Lamp); bin++) {
    Lamp lamp = lighting->lamps[bin];
    if (lamp.power < 1e-6F) continue;
    lighting->lamps[lighting->lamp_count++] =
        (Lamp){{lamp.at[0] / lamp.power, lamp.at[1] / lamp.power, lamp.at[2] / lamp.power},
               lamp.power / (float)M_PI};
  }
  lighting->softness = powf((float)cells[0] * (float)cells[1] * (float)cells[2], 2.0F / 3) / 100;
  for (int i = 0; lighting->lamp_count > 0 && i < GLOW_SIDE * GLOW_SIDE * GLOW_SIDE; i++) {
    int x = i % GLOW_SIDE, y = i / GLOW_SIDE % GLOW_SIDE, z = i / GLOW_SIDE / GLOW_SIDE;
    const float per_step = 1.0F / (GLOW_SIDE - 1);
    lighting->glows[z][y][x] = glow_at(lighting, (float)(x * cells[0]) * per_step,
                                       (float)(y * cells[1]) * per_step, (float)(z * cells[2]) * per_step);
    medium->glow = neap_maxf(medium->glow, lighting->glows[z][y][x]);
  }
}

static void spread_glow(const Lighting *lighting, Voxel *voxels, int y, int z) {
  const int *cells = lighting->medium->cells;
  float v = ((float)y + 0.5F) * (GLOW_SIDE - 1) / (float)cells[1],
        w = ((float)z + 0.5F) * (GLOW_SIDE - 1) / (float)cells[2];
  int j = (int)v, k = (int)w;
  v -= (float)j, w -= (float)k;
  float line[GLOW_SIDE];
  for (int i = 0; i < GLOW_SIDE; i++)
    line[i] = ((1 - w) * ((1 - v) * lighting->glows[k][j][i] + v * lighting->glows[k][j + 1][i]) +
               w * ((1 - v) * lighting->glows[k + 1][j][i] + v * lighting->glows[k + 1][j + 1][i])) /
              lighting->medium->glow;
  for (int x = 0; x < cells[0]; x++) {
    float u = ((float)x + 0.5F) * (GLOW_SIDE - 1) / (float)cells[0];
    int i = (int)u;
    voxels[x].channels[GLOW] = quantised(line[i] + (u - (float)i) * (line[i + 1] - line[i]));
  }
}

// Adds a share of a row of the layer above, shifted by whole cells. Outside the box nothing casts a shadow.
static void add_shifted(float *restrict light, const float *layer, const int cells[3], int shift, int z,
                        float share) {
  bool is_inside = z >= 0 && z < cells[2];
  int first = is_inside ? (int)neap_min(neap_max(-shift, 0), cells[0]) : 0;
  int end = is_inside ? (int)neap_max(neap_min(cells[0] - shift, cells[0]), first) : 0;
  for (int x = 0; x < first; x++) light[x] += share;
  for (int x = first; x < end; x++) light[x] += share * layer[(int64_t)z * cells[0] + x + shift];
  for (int x = end; x < cells[0]; x++) light[x] += share;
}

static void light_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Lighting *lighting = context;
  const Medium *medium = lighting->medium;
  const int *cells = medium->cells;
  int64_t area = (int64_t)cells[0] * cells[2];
  for (int z = (int)begin; z < end; z++) {
    Voxel *voxels = row_at(medium, lighting->layer, z);
    float *light = lighting->below + (int64_t)z * cells[0];
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
      const float *shift = lighting->shifts[sweep];
      float dx = floorf(shift[0]), dz = floorf(shift[1]), u = shift[0] - dx, w = shift[1] - dz;
      memset(light + sweep * area, 0, (size_t)cells[0] * sizeof(float));
      for (int i = 0; i < 2; i++)
        for (int k = 0; k < 2; k++)
          add_shifted(light + sweep * area, lighting->above + sweep * area, cells, (int)dx + i,
                      z + (int)dz + k, (i ? u : 1 - u) * (k ? w : 1 - w));
    }
    // A cell is lit through its upper half. The sky is dimmed less, for the light that is scattered many
    // times.
    for (int x = 0; x < cells[0]; x++) {
      uint16_t *channels = voxels[x].channels;
      float sun = 1, sky = 1, sum = 0;
      if (channels[DENSITY] | channels[SOLID]) {
        float depth = (float)channels[DENSITY] * (medium->extinction / FULL),
              open = 1 - (float)channels[SOLID] / FULL;
        sun = open * expf(-depth / (2 * medium->sun[1])), sky = open * expf(-0.45F * depth);
      }
      channels[SUN] = quantised(light[x] * sun);
      light[x] *= sun * sun;
      for (int sweep = 1; sweep < SWEEPS; sweep++) {
        sum += light[sweep * area + x] * sky;
        light[sweep * area + x] *= sky * sky;
      }
      channels[SKY] = quantised(sum / SKY_SWEEPS);
    }
    if (medium->glow > 0) spread_glow(lighting, voxels, lighting->layer, z);
  }
}

static bool sweep_light(Lighting *lighting) {
  const Medium *medium = lighting->medium;
  NeapTensor layers = {0};
  if (!neap_full(&layers, NEAP_SHAPE(2, SWEEPS, medium->cells[2], medium->cells[0]), 1)) return false;
  const float shifts[SWEEPS][2] = {{medium->sun[0] / medium->sun[1], medium->sun[2] / medium->sun[1]},
                                   {1.5F, 0.5F},
                                   {-0.5F, 1.5F},
                                   {-1.5F, -0.5F},
                                   {0.5F, -1.5F}};
  memcpy(lighting->shifts, shifts, sizeof shifts);
  for (int y = medium->cells[1]; y-- > 0;) {
    lighting->layer = y;
    lighting->above = layers.floats + y % 2 * neap_count(&layers) / 2;
    lighting->below = layers.floats + (1 - y % 2) * neap_count(&layers) / 2;
    neap_parallel_for(medium->cells[2], 10.0 * medium->cells[0], light_rows, lighting);
  }
  neap_release(&layers);
  return true;
}

// Repeats the outer voxels, and marks each brick that interpolates from a voxel with something in it.
static void finish_voxels(Medium *medium) {
  const int *cells = medium->cells, *bricks = medium->bricks;
  // So faint that a path through the whole box would not show.
  float faintest = 0.01F / (float)(cells[0] + cells[1] + cells[2]);
  size_t row_bytes = (size_t)medium->stride[1] * sizeof(Voxel),
         layer_bytes = (size_t)medium->stride[2] * sizeof(Voxel);
  for (int z = 0; z < cells[2]; z++) {
    for (int y = 0; y < cells[1]; y++) {
      Voxel *row = row_at(medium, y, z);
      row[-1] = row[0], row[cells[0]] = row[cells[0] - 1];
      for (int x = 0; x < cells[0]; x++) {
        float shown =
            (float)row[x].channels[DENSITY] * (medium->extinction / FULL) + emitted(medium, row + x);
        for (int i = 0; i < 8 && (shown > faintest || row[x].channels[SOLID]); i++) {
          int64_t bx = neap_max(x - 1 + 2 * (i & 1), 0) / BRICK, by = neap_max(y - 1 + (i & 2), 0) / BRICK;
          medium->clearances[(neap_max(z - 1 + (i & 4) / 2, 0) / BRICK * bricks[1] + by) * bricks[0] + bx] =
              0;
        }
      }
    }
    memcpy(row_at(medium, -1, z) - 1, row_at(medium, 0, z) - 1, row_bytes);
    memcpy(row_at(medium, cells[1], z) - 1, row_at(medium, cells[1] - 1, z) - 1, row_bytes);
  }
  memcpy(row_at(medium, -1, -1) - 1, row_at(medium, -1, 0) - 1, layer_bytes);
  memcpy(row_at(medium, -1, cells[2]) - 1, row_at(medium, -1, cells[2] - 1) - 1, layer_bytes);
}

// The distance in the largest of the three axes, by a pass forwards and one backwards, each of which looks at
// the 13 neighbours that it has been to.
static void measure_clearances(Medium *medium) {
  const int *bricks = medium->bricks;
  int64_t count = (int64_t)bricks[0] * bricks[1] * bricks[2];
  for (int sense = 1; sense >= -1; sense -= 2)
    for (int64_t brick = sense > 0 ? 0 : count - 1; brick >= 0 && brick < count; brick += sense) {
      int64_t x = brick % bricks[0], y = brick / bricks[0] % bricks[1], z = brick / bricks[0] / bricks[1];
      int least = medium->clearances[brick];
      for (int i = 0; i < 13 && least > 1; i++) {
        int64_t bx = x + sense * (i % 3 - 1), by = y + sense * (i / 3 % 3 - 1), bz = z + sense * (i / 9 - 1);
        if (bx >= 0 && bx < bricks[0] && by >= 0 && by < bricks[1] && bz >= 0 && bz < bricks[2])
          least = (int)neap_min(least, medium->clearances[(bz * bricks[1] + by) * bricks[0] + bx] + 1);
      }
      medium->clearances[brick] = (uint8_t)least;
    }
}

static void light_floor(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Lighting *lighting = context;
  const Medium *medium = lighting->medium;
  for (int64_t j = begin; j < end; j++)
    for (int i = 0; i < FLOOR_SIDE; i++) {
      float at[3] = {medium->floor_low[0] + (float)i * medium->floor_step, 0,
                     medium->floor_low[1] + (float)j * medium->floor_step};
      medium->floor[j * FLOOR_SIDE + i][0] = NEAP_DISPATCH(neap_march_kernels)->shadow(medium, at);
      medium->floor[j * FLOOR_SIDE + i][1] = glow_at(lighting, at[0], 0, at[2]);
    }
}

static void pack(Lighting *lighting, const NeapSmokeBox *volume) {
  Medium *medium = lighting->medium;
  float densest = 1e-30F;
  for (int64_t i = 0, count = volume->density ? neap_count(volume->density) : 0; i < count; i++)
    densest = neap_maxf(volume->density->floats[i], densest);
  // Past this a cell is opaque, and the 16 bits are better spent on thin smoke.
  medium->extinction = (float)fmin(volume->extinction * densest, 16);
  medium->emission = (float)volume->emission;
  medium->luminance = volume->tint ? 0.35F * (float)volume->sunlight : 0;
  const NeapTensor *fields[] = {volume->density, volume->tint, volume->temperature, volume->flame,
                                volume->solid};
  double spans[] = {medium->extinction / volume->extinction, volume->colouring.high - volume->colouring.low,
                    HEADROOM * volume->hottest, 1, 1};
  for (int channel = 0; channel <= SOLID; channel++) {
    lighting->fields[channel] = fields[channel];
    lighting->scale[channel] = spans[channel] > 0 ? (float)(1 / spans[channel]) : 0;
  }
  lighting->low[TINT] = (float)volume->colouring.low;
  neap_parallel_for((int64_t)medium->cells[1] * medium->cells[2], 4.0 * medium->cells[0], pack_rows,
                    lighting);
}

bool neap_light_medium(Medium *medium, const NeapSmokeBox *volume, NeapShape shape) {
  size_t voxels = 1, bricks = 1;
  for (int axis = 0; axis < 3; axis++) {
    medium->cells[axis] = (int)shape.size[2 - axis];
    medium->bricks[axis] = medium->cells[axis] / BRICK + 1;
    medium->stride[axis] = (int64_t)voxels;
    voxels *= (size_t)medium->cells[axis] + 2, bricks *= (size_t)medium->bricks[axis];
  }
  medium->voxels = neap_allocate(voxels * sizeof(Voxel));
  medium->clearances = neap_allocate(bricks);
  medium->floor = neap_allocate((size_t)FLOOR_SIDE * FLOOR_SIDE * sizeof *medium->floor);
  Lighting *lighting =
      medium->voxels && medium->clearances && medium->floor ? neap_allocate(sizeof *lighting) : NULL;
  if (!lighting) return false;
  memset(medium->clearances, UINT8_MAX, bricks);
  memset(lighting, 0, sizeof *lighting);
  lighting->medium = medium;
  neap_bearing_vector(medium->sun, volume->sun);
  fill_tables(medium, volume);
  pack(lighting, volume);
  if (volume->temperature) find_lamps(lighting);
  bool ok = sweep_light(lighting) && neap_proceed();
  if (ok) {
    finish_voxels(medium);
    measure_clearances(medium);
    float side = 2.4F * (float)neap_max(medium->cells[1], neap_max(medium->cells[0], medium->cells[2]));
    medium->floor_step = side / (FLOOR_SIDE - 1);
    for (int i = 0; i < 2; i++) medium->floor_low[i] = ((float)medium->cells[2 * i] - side) / 2;
    neap_parallel_for(FLOOR_SIDE, 200.0 * FLOOR_SIDE, light_floor, lighting);
  }
  neap_free(lighting);
  return ok;
}

void neap_free_medium(Medium *medium) {
  neap_free(medium->voxels);
  neap_free(medium->clearances);
  neap_free(medium->floor);
}
