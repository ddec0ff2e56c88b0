#include <math.h>

#include "clouds/kernels.h"
#include "core/memory.h"
#include "core/simd.h"
#include "core/threads.h"
#include "gpu/gpu.h"

NEAP_EMBED(neap_clouds_lanes_text, "particles/lanes.h");
NEAP_EMBED(neap_clouds_model_text, "clouds/model.h");
NEAP_EMBED(neap_clouds_texture_text, "clouds/texture.h");
NEAP_EMBED(neap_clouds_hypertexture_text, "clouds/hypertexture.h");
NEAP_EMBED(neap_clouds_light_text, "clouds/light.h");
NEAP_EMBED(neap_clouds_draw_text, "clouds/draw.cl");

static const char *const SOURCES[] = {neap_clouds_lanes_text,
                                      neap_clouds_model_text,
                                      neap_clouds_texture_text,
                                      neap_clouds_hypertexture_text,
                                      neap_clouds_light_text,
                                      neap_clouds_draw_text,
                                      NULL};

enum { LARGEST_SIDE = 8192 };

// A card that drives a screen is reset if one launch lasts too long, so a picture is drawn in strips.
enum { STRIP_PIXELS = 1 << 19 };

// For each metre of a cumulus, which holds about 0.4 g/m³ in droplets of 10 µm.
static const double EXTINCTION = 0.06;

static View view_of(const NeapSkyCamera *camera, int width, int height) {
  double turn = camera->azimuth * M_PI / 180, pitch = camera->pitch * M_PI / 180,
         pixel = camera->width / width;
  double sun_turn = camera->sun_azimuth * M_PI / 180, sun_rise = camera->sun_elevation * M_PI / 180;
  return (View){
      .width = width,
      .height = height,
      .normals = camera->normals,
      .eye = {camera->eye[0], camera->eye[1], camera->eye[2]},
      .forward = {-sin(turn) * cos(pitch), sin(pitch), -cos(turn) * cos(pitch)},
      .right = {pixel * cos(turn), 0, -pixel * sin(turn)},
      .down = {-pixel * sin(turn) * sin(pitch), -pixel * cos(pitch), -pixel * cos(turn) * sin(pitch)},
      .angle = pixel,
      .pixel = fmin(pixel, 0.004),
      .sun = {sin(sun_turn) * cos(sun_rise), sin(sun_rise), cos(sun_turn) * cos(sun_rise)},
      .extinction = EXTINCTION * camera->opacity,
      .exposure = camera->exposure};
}

typedef struct {
  float *picture;
  const Model *model;
  const View *view;
  int64_t across, blocks;
} DrawJob;

// Blocks near the horizon cost the most, so a stride that is prime spreads each worker's over the picture.
static void draw_blocks(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const DrawJob *job = context;
  for (int64_t i = begin; i < end && neap_proceed(); i++) {
    int64_t block = i * 104729 % job->blocks;
    NEAP_DISPATCH(neap_ray_kernels)
        ->draw_block(job->picture, job->model, job->view, (int)(block % job->across) * BLOCK_WIDTH,
                     (int)(block / job->across) * BLOCK_HEIGHT);
  }
}

static NeapGpuBuffer *upload(NeapGpu *gpu, const void *from, size_t bytes) {
  NeapGpuBuffer *buffer = neap_gpu_allocate(gpu, bytes);
  if (buffer && neap_gpu_write(buffer, 0, from, bytes)) return buffer;
  neap_gpu_free(buffer);
  return NULL;
}

// The noise stays on the device. A frame sends its puffs or its map, and fetches the picture.
static bool draw_on_gpu(NeapTensor *out, const Model *model, const View *view) {
  static NeapGpuBuffer *noise;
  NeapGpu *gpu = neap_gpu();
  NeapGpuProgram *program = gpu ? neap_gpu_program(gpu, SOURCES) : NULL;
  if (program && !noise) noise = upload(gpu, model->noise, sizeof(unsigned) * NOISE_WORDS);
  if (!program || !noise) return false;
  NeapGpuBuffer *form = model->map ? upload(gpu, model->map, sizeof(unsigned) * MAP_WORDS)
                                   : upload(gpu, model->puffs, sizeof(Puff) * model->shape.puffs);
  int64_t across = neap_divide_up(view->width, TILE), row_floats = 3L * view->width;
  int rows = BLOCK_HEIGHT * (int)neap_min(STRIP_PIXELS / (across * TILE * BLOCK_HEIGHT),
                                          neap_divide_up(view->height, BLOCK_HEIGHT));
  size_t stretch_bytes = 2 * sizeof(float) + PUFF_WORDS * sizeof(unsigned);
  NeapGpuBuffer *stretches = form ? neap_gpu_allocate(gpu, stretch_bytes * across * rows / TILE) : NULL;
  NeapGpuBuffer *picture = stretches ? neap_gpu_allocate(gpu, sizeof(float) * row_floats * rows) : NULL;
  bool ok = picture != NULL;
  for (int top = 0; ok && top < view->height; top += rows) {
    int height = (int)neap_min(rows, view->height - top);
    int64_t tiles = across * neap_divide_up(height, TILE);
    NeapGpuArgument arguments[] = {
        NEAP_GPU_BUFFER(stretches), NEAP_GPU_BUFFER(form),        NEAP_GPU_BUFFER(noise),
        NEAP_GPU_BUFFER(form),      NEAP_GPU_VALUE(model->shape), NEAP_GPU_VALUE(*view),
        NEAP_GPU_VALUE(top),        NEAP_GPU_VALUE(height),       NEAP_GPU_BUFFER(picture)};
    ok = neap_proceed() && neap_gpu_run(program, "scout_tiles", tiles, 64, arguments, 8) &&
         neap_gpu_run(program, "draw_pixels", TILE * TILE * tiles, 64, arguments, 9) &&
         neap_gpu_read(picture, 0, out->floats + top * row_floats, sizeof(float) * row_floats * height);
  }
  neap_gpu_free(stretches);
  neap_gpu_free(form);
  neap_gpu_free(picture);
  return ok;
}

bool neap_draw_sky(NeapTensor *out, const NeapSky *sky, const NeapSkyCamera *camera, int width, int height) {
  NEAP_REQUIRE(width >= 1 && height >= 1 && width <= LARGEST_SIDE && height <= LARGEST_SIDE,
               "clouds: a picture's sides must be from 1 to %d pixels", LARGEST_SIDE);
  NEAP_REQUIRE(camera->eye[1] >= 0 && camera->width > 0 && camera->sun_elevation >= 1 &&
                   camera->sun_elevation <= 90 && camera->opacity >= 0 && camera->exposure >= 0,
               "clouds: the camera and the sun must be over the ground");
  OwnedModel owned;
  View view = view_of(camera, width, height);
  bool ok = neap_model_sky(&owned, sky) && neap_empty(out, NEAP_SHAPE(height, width, 3));
  if (ok && camera->on_gpu) {
    ok = draw_on_gpu(out, &owned.model, &view);
  } else if (ok) {
    int64_t across = neap_divide_up(width, BLOCK_WIDTH);
    DrawJob job = {out->floats, &owned.model, &view, across, across * neap_divide_up(height, BLOCK_HEIGHT)};
    neap_parallel_for(job.blocks, 50.0 * BLOCK_WIDTH * BLOCK_HEIGHT, draw_blocks, &job);
    ok = neap_proceed();
  }
  neap_free(owned.map);
  return ok;
}

bool neap_sky_bounds(double low[3], double high[3], const NeapSky *sky) {
  OwnedModel owned;
  bool ok = neap_model_sky(&owned, sky);
  const Shape *shape = &owned.model.shape;
  neap_free(owned.map);
  for (int axis = 0; axis < 3; axis += 2) {
    low[axis] = -sky->tile / 2, high[axis] = sky->tile / 2;
    for (int i = 0; i < shape->puffs; i++) {
      const Puff *puff = &owned.puffs[i];
      double reach = puff->width;
      low[axis] = fmin(i ? low[axis] : INFINITY, puff->centre[axis] - reach);
      high[axis] = fmax(i ? high[axis] : -INFINITY, puff->centre[axis] + reach);
    }
  }
  low[1] = shape->top > 0 ? shape->base - BASE_RIPPLE : 0, high[1] = shape->top;
  return ok;
}

typedef struct {
  float *density, *velocity;
  const Model *model;
  const double *corner;
  double voxel;
  int64_t columns, rows;
} SampleJob;

static void sample_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const SampleJob *job = context;
  for (int64_t row = begin; row < end; row++) {
    int64_t index[3] = {0, row % job->rows, row / job->rows}, offset = row * job->columns;
    float first[3];
    for (int axis = 0; axis < 3; axis++)
      first[axis] = job->corner[axis] + ((double)index[axis] + 0.5) * job->voxel;
    NEAP_DISPATCH(neap_sky_kernels)
        ->sample_row(job->density + offset, job->velocity + 3 * offset, job->model, first, (float)job->voxel,
                     (int)job->columns);
  }
}

bool neap_sample_sky(NeapTensor *density, NeapTensor *velocity, const NeapSky *sky, const double corner[3],
                     double voxel, NeapShape voxels) {
  NEAP_REQUIRE(voxels.rank == 3 && voxels.size[2] <= 1 << 20 && voxel > 0,
               "clouds: voxels need a size above 0, and three axes");
  OwnedModel owned;
  const int64_t *size = voxels.size;
  bool ok = neap_model_sky(&owned, sky) && neap_empty(density, voxels) &&
            neap_empty(velocity, NEAP_SHAPE(size[0], size[1], size[2], 3));
  SampleJob job = {density->floats, velocity->floats, &owned.model, corner, voxel, size[2], size[1]};
  if (ok) neap_parallel_for(size[0] * size[1], 10.0 * (double)size[2], sample_rows, &job);
  neap_free(owned.map);
  return ok;
}
