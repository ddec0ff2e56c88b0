// A volume's picture: a camera that frames the box, a floor that takes its shadow, and a lens. Where a cell
// spans many pixels, two rays to a cell are enough, and pixels interpolate them; but one on a solid's outline
// takes four of its own. The lens spreads a little of the brightest light, as around a flame, and maps
// radiance L to 1 - exp(-1.25 L) before sRGB's curve.
#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "core/threads.h"
#include "render/camera.h"
#include "render/medium.h"

enum { MOST_CELLS = 1 << 14, BLOOM_SIDE = 96, TONES = 512, TONES_PER_ROOT = 200 };

typedef struct {
  Medium medium;
  NeapCamera camera;
  float pixel; // its side, on the plane at distance 1
  int width, height;
  Ray *rays; // through every so many corners of pixels
  int spacing, rows, columns;
  float *light;
  float tones[TONES]; // sRGB, by the root of the radiance
  int bloom_step;
  float bloom[2][BLOOM_SIDE + 1][BLOOM_SIDE + 1][3];
} Scene;

// The floor fades into the backdrop before its map ends. The box's outline is drawn on it.
static void add_floor(float light[3], const Scene *scene, const float direction[3]) {
  const Medium *medium = &scene->medium;
  const float *eye = scene->camera.eye;
  if (direction[1] >= 0 || eye[1] <= 0) return;
  float distance = -eye[1] / direction[1], place[2], outside = -INFINITY, radius = 0;
  for (int i = 0; i < 2; i++) {
    float at = eye[2 * i] + distance * direction[2 * i], half = (float)medium->cells[2 * i] / 2;
    float slope = direction[2 * i] / direction[1];
    outside =
        neap_maxf(outside, (fabsf(at - half) - half) / (scene->pixel * distance * sqrtf(1 + slope * slope)));
    place[i] = (at - medium->floor_low[i]) / medium->floor_step;
    radius += (place[i] / (FLOOR_SIDE - 1) * 2 - 1) * (place[i] / (FLOOR_SIDE - 1) * 2 - 1);
  }
  if (!(radius < 0.99F)) return;
  int i = (int)place[0], j = (int)place[1];
  float u = place[0] - (float)i, v = place[1] - (float)j, lit[2];
  float(*at)[2] = medium->floor + j * FLOOR_SIDE + i;
  for (int k = 0; k < 2; k++)
    lit[k] = (1 - v) * ((1 - u) * at[0][k] + u * at[1][k]) +
             v * ((1 - u) * at[FLOOR_SIDE][k] + u * at[FLOOR_SIDE + 1][k]);
  float fade = (1 - radius) * (1 - radius) * (1 - radius),
        albedo = 0.03F * (1 + 0.7F * neap_maxf(1 - fabsf(outside), 0));
  for (int c = 0; c < 3; c++) {
    float incoming = 0.42F * medium->sunlight[c] * medium->sun[1] * lit[0] + 2 * medium->skylight[c] +
                     2 * medium->firelight[c] * lit[1];
    light[c] += fade * (albedo * incoming - light[c]);
  }
}

static void direction_through(float direction[3], const Scene *scene, float x, float y) {
  const NeapCamera *camera = &scene->camera;
  float across = (camera->low[0] + camera->high[0]) / 2 + (x - (float)scene->width / 2) * scene->pixel;
  float up = (camera->low[1] + camera->high[1]) / 2 - (y - (float)scene->height / 2) * scene->pixel;
  float per_length = 1 / sqrtf(1 + across * across + up * up);
  for (int axis = 0; axis < 3; axis++)
    direction[axis] =
        (across * camera->right[axis] + up * camera->up[axis] - camera->back[axis]) * per_length;
}

static Ray ray_through(const Scene *scene, float x, float y) {
  float direction[3];
  direction_through(direction, scene, x, y);
  return NEAP_DISPATCH(neap_march_kernels)->march(&scene->medium, scene->camera.eye, direction);
}

// Rows are dealt out in strides of a prime above their number, since the smoke is seldom spread evenly over
// them.
static void march_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Scene *scene = context;
  for (int64_t item = begin; item < end && neap_proceed(); item++)
    for (int64_t row = item * 99991 % scene->rows, column = 0; column < scene->columns; column++)
      scene->rays[row * scene->columns + column] =
          ray_through(scene, (float)(column * scene->spacing), (float)(row * scene->spacing));
}

static void add_ray(Ray *sum, const Ray *ray, float weight) {
  for (int c = 0; c < 3; c++) sum->light[c] += weight * ray->light[c];
  sum->transmittance += weight * ray->transmittance;
}

static Ray pixel_ray(const Scene *scene, int x, int y) {
  static const float OFFSETS[4][2] = {{0.37F, 0.12F}, {0.88F, 0.37F}, {0.63F, 0.88F}, {0.12F, 0.63F}};
  float u = ((float)x + 0.5F) / (float)scene->spacing, v = ((float)y + 0.5F) / (float)scene->spacing;
  const Ray *above = scene->rays + (int64_t)v * scene->columns + (int)u, *below = above + scene->columns;
  float jump = fabsf(above[0].depth - below[1].depth) + fabsf(above[1].depth - below[0].depth);
  bool is_outline = jump > 2 + 8 * scene->pixel * above->depth;
  Ray sum = {0};
  u -= (float)(int)u, v -= (float)(int)v;
  for (int i = 0; is_outline && i < 4; i++) {
    Ray ray = ray_through(scene, (float)x + OFFSETS[i][0], (float)y + OFFSETS[i][1]);
    add_ray(&sum, &ray, 0.25F);
  }
  for (int i = 0; !is_outline && i < 2; i++) {
    add_ray(&sum, above + i, (i ? u : 1 - u) * (1 - v));
    add_ray(&sum, below + i, (i ? u : 1 - u) * v);
  }
  return sum;
}

static void compose_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Scene *scene = context;
  for (int y = (int)begin; y < end; y++)
    for (int x = 0; x < scene->width; x++) {
      Ray ray = pixel_ray(scene, x, y);
      float behind[3] = {0.0045F, 0.0055F, 0.009F}, direction[3];
      direction_through(direction, scene, (float)x + 0.5F, (float)y + 0.5F);
      add_floor(behind, scene, direction);
      for (int c = 0; c < 3; c++)
        scene->light[3 * ((int64_t)y * scene->width + x) + c] = ray.light[c] + ray.transmittance * behind[c];
    }
}

// A small copy of the light over 1, blurred by a kernel with a long tail.
static void find_bloom(Scene *scene) {
  enum { REACH = 16 };
  int step = scene->bloom_step = (int)neap_divide_up(neap_max(scene->width, scene->height), BLOOM_SIDE);
  for (int64_t y = 0; y < scene->height; y++)
    for (int64_t x = 0; x < scene->width; x++) {
      const float *light = scene->light + 3 * (y * scene->width + x);
      for (int c = 0; c < 3 && light[0] > 1; c++)
        scene->bloom[0][y / step][x / step][c] += light[c] * (1 - 1 / light[0]) / (float)(step * step);
    }
  float weights[REACH + 1];
  for (int i = 0; i <= REACH; i++) weights[i] = 0.04F * (expf((float)-i / 4) - expf(-REACH / 4.0F));
  for (int pass = 0; pass < 2; pass++)
    for (int row = 0; row <= BLOOM_SIDE; row++)
      for (int column = 0; column <= BLOOM_SIDE; column++) {
        float sum[3] = {0};
        for (int i = (int)neap_max(column - REACH, 0); i <= column + REACH && i <= BLOOM_SIDE; i++)
          for (int c = 0; c < 3; c++)
            sum[c] += weights[i > column ? i - column : column - i] * scene->bloom[pass][row][i][c];
        memcpy(scene->bloom[1 - pass][column][row], sum, sizeof sum);
      }
}

static void develop_rows(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Scene *scene = context;
  for (int64_t y = begin; y < end; y++)
    for (int64_t x = 0; x < scene->width; x++) {
      float *light = scene->light + 3 * (y * scene->width + x);
      if (scene->bloom_step) {
        float u = neap_maxf(((float)x + 0.5F) / (float)scene->bloom_step - 0.5F, 0);
        float v = neap_maxf(((float)y + 0.5F) / (float)scene->bloom_step - 0.5F, 0);
        int i = (int)u, j = (int)v;
        const float(*upper)[3] = &scene->bloom[0][j][i], (*lower)[3] = &scene->bloom[0][j + 1][i];
        u -= (float)i, v -= (float)j;
        for (int c = 0; c < 3; c++)
          light[c] += (1 - v) * ((1 - u) * upper[0][c] + u * upper[1][c]) +
                      v * ((1 - u) * lower[0][c] + u * lower[1][c]);
      }
      for (int c = 0; c < 3; c++) {
        float place = neap_minf(sqrtf(neap_maxf(light[c], 0)) * TONES_PER_ROOT, TONES - 1.01F);
        const float *tone = scene->tones + (int)place;
        light[c] = tone[0] + (place - (float)(int)place) * (tone[1] - tone[0]);
      }
    }
}

static bool check_volume(const NeapSmokeBox *volume, NeapShape *shape) {
  static const char *const NAMES[] = {"the density", "the tint", "the temperature", "the flame", "the solid"};
  const NeapTensor *fields[] = {volume->density, volume->tint, volume->temperature, volume->flame,
                                volume->solid};
  for (int i = 4; i >= 0; i--)
    if (fields[i]) *shape = fields[i]->shape;
  NEAP_REQUIRE(shape->rank == 3 &&
                   neap_max(shape->size[0], neap_max(shape->size[1], shape->size[2])) <= MOST_CELLS,
               "render: a volume's fields are [z, y, x], of up to %d cells a side, not %s", MOST_CELLS,
               neap_shape_text(*shape).text);
  for (int i = 0; i < 5; i++)
    if (!neap_require_field(NAMES[i], fields[i], *shape)) return false;
  NEAP_REQUIRE(volume->sun.elevation >= 10 && volume->sun.elevation <= 90,
               "render: the sun's elevation must be from 10 to 90 degrees, but is %g", volume->sun.elevation);
  NEAP_REQUIRE(isfinite(volume->camera.azimuth + volume->camera.elevation + volume->sun.azimuth) &&
                   volume->zoom >= 0.01 && volume->zoom <= 1000,
               "render: the angles must be finite, and the zoom from 0.01 to 1000");
  NEAP_REQUIRE(
      volume->extinction >= 0 && volume->emission >= 0 && volume->emission < 1e12 && volume->sunlight >= 0 &&
          (!volume->temperature || (volume->hottest > 0 && volume->hottest < 1e12)),
      "render: the extinction, the emission, the sunlight or the hottest temperature is out of range");
  return !volume->tint || neap_require_colouring(&volume->colouring);
}

static bool shoot(Scene *scene, const NeapSmokeBox *volume, NeapShape shape) {
  scene->camera = neap_frame_box(shape, volume->camera, volume->turntable);
  scene->pixel = neap_pixel_side(&scene->camera, volume->zoom, scene->width, scene->height);
  float pixels_per_cell = 1 / (scene->pixel * scene->camera.distance);
  scene->spacing = (int)neap_minf(neap_maxf(pixels_per_cell / 2, 1), 3);
  scene->rows = scene->height / scene->spacing + 2, scene->columns = scene->width / scene->spacing + 2;
  scene->rays = neap_allocate((size_t)scene->rows * (size_t)scene->columns * sizeof(Ray));
  if (!scene->rays) return false;
  neap_parallel_for(scene->rows, 500.0 * scene->columns, march_rows, scene);
  if (!neap_proceed()) return false;
  neap_parallel_for(scene->height, 20.0 * scene->width, compose_rows, scene);
  if (volume->temperature) find_bloom(scene);
  for (int i = 0; i < TONES; i++) scene->tones[i] = neap_tone(pow((double)i / TONES_PER_ROOT, 2));
  neap_parallel_for(scene->height, 10.0 * scene->width, develop_rows, scene);
  return true;
}

bool neap_draw_volume(NeapTensor *out, const NeapSmokeBox *volume, int width, int height) {
  NeapShape shape = {0};
  if (!check_volume(volume, &shape) || !neap_new_picture(out, width, height)) return false;
  Scene *scene = neap_allocate(sizeof *scene);
  if (!scene) return false;
  memset(scene, 0, sizeof *scene);
  scene->width = width, scene->height = height, scene->light = out->floats;
  bool ok = neap_light_medium(&scene->medium, volume, shape) && shoot(scene, volume, shape);
  neap_free_medium(&scene->medium);
  neap_free(scene->rays);
  neap_free(scene);
  return ok;
}
