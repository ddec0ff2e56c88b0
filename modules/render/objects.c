// Triangles and balls are rasterised, two samples to a pixel's side. What is opaque goes first. A ray's
// length in the liquid is then the sum of the depths at which it leaves, less those at which it enters, and
// that absorbs what lies behind. The nearest surface reflects the sky and the sun by Schlick's rule, and
// shifts the view through it as refraction would. Snow is opaque, and is lit last, when each sample's place
// is known.

#include "render/objects.h"

#include <math.h>

#include "core/memory.h"
#include "core/reduce.h"
#include "core/simd.h"
#include "core/threads.h"
#include "render/camera.h"
#include "render/daylight.h"
#include "render/medium.h"

enum { FINE = 2, SUBPIXELS = 64, TONES = 1024 };
static const float FAR = 1e30F, STONE[3] = {0.3F, 0.27F, 0.23F}, RUST[3] = {0.2F, 0.085F, 0.05F},
                   SNOW[3] = {0.93F, 0.95F, 0.98F};

typedef enum { SOLID_MESH, LIQUID_MESH, SNOW_MESH } Material;

typedef struct {
  float light[3], depth;            // of what is opaque; among snow, its albedo
  float normal[3], nearest, length; // of the liquid; among snow, the first is of what is opaque
} Sample;

typedef struct {
  const NeapObjects *objects;
  NeapCamera camera;
  int width, height; // in samples
  float side, middle[2], sun[3];
  Sample *samples;
  NeapTensor daylight; // among snow
  float *pixels, tones[TONES];
} Raster;

// In samples from the top left, and the depth along the camera's axis.
static void project(float seen[3], const Raster *raster, const float point[3]) {
  const NeapCamera *camera = &raster->camera;
  float to[3] = {point[0] - camera->eye[0], point[1] - camera->eye[1], point[2] - camera->eye[2]};
  seen[2] = neap_maxf(-neap_inner(to, camera->back), 1e-3F * camera->distance);
  seen[0] =
      (float)raster->width / 2 + (neap_inner(to, camera->right) / seen[2] - raster->middle[0]) / raster->side;
  seen[1] =
      (float)raster->height / 2 - (neap_inner(to, camera->up) / seen[2] - raster->middle[1]) / raster->side;
  for (int i = 0; i < 2; i++) seen[i] = neap_minf(neap_maxf(seen[i], -1e7F), 1e7F);
}

// Its length is that of a unit of depth.
static void ray_of(float ray[3], const Raster *raster, int x, int y) {
  const NeapCamera *camera = &raster->camera;
  float across = raster->middle[0] + ((float)x + 0.5F - (float)raster->width / 2) * raster->side;
  float up = raster->middle[1] - ((float)y + 0.5F - (float)raster->height / 2) * raster->side;
  for (int axis = 0; axis < 3; axis++)
    ray[axis] = across * camera->right[axis] + up * camera->up[axis] - camera->back[axis];
}

static void normalise(float vector[3]) {
  float per_length = 1 / sqrtf(neap_inner(vector, vector) + 1e-30F);
  for (int axis = 0; axis < 3; axis++) vector[axis] *= per_length;
}

static void light_matte(float light[3], const Raster *raster, const float albedo[3], const float normal[3]) {
  float incoming = 0.55F + 0.2F * normal[1] + 0.9F * neap_maxf(neap_inner(normal, raster->sun), 0);
  for (int c = 0; c < 3; c++) light[c] = albedo[c] * incoming;
}

static void paint(Sample *sample, const Raster *raster, const float albedo[3], const float normal[3],
                  float depth) {
  sample->depth = depth;
  if (raster->objects->heap) {
    memcpy(sample->light, albedo, sizeof sample->light);
    memcpy(sample->normal, normal, sizeof sample->normal);
  } else {
    light_matte(sample->light, raster, albedo, normal);
  }
}

// The box's floor is tiled, so that the liquid over it shows its depth and its waves.
static void lay_floor(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Raster *raster = context;
  const float *eye = raster->camera.eye,
              size[2] = {(float)raster->objects->cells.size[2], (float)raster->objects->cells.size[0]};
  float per_tile = 16 / neap_maxf(size[0], size[1]);
  for (int y = (int)begin; y < end; y++)
    for (int x = 0; x < raster->width; x++) {
      Sample *sample = raster->samples + (int64_t)y * raster->width + x;
      *sample = (Sample){{0.0085F, 0.01F, 0.015F}, FAR, .nearest = FAR};
      float ray[3];
      ray_of(ray, raster, x, y);
      float depth = ray[1] < 0 ? -eye[1] / ray[1] : 0, u = eye[0] + depth * ray[0],
            v = eye[2] + depth * ray[2];
      if (!(depth > 0 && u > 0 && u < size[0] && v > 0 && v < size[1])) continue;
      float grey = ((int)(u * per_tile) + (int)(v * per_tile)) % 2 ? 0.13F : 0.1F;
      for (int c = 0; c < 3; c++) sample->light[c] = grey * (1 + 0.08F * (float)c);
      if (raster->objects->heap)
        paint(sample, raster, (float[]){0.045F, 0.048F, 0.052F}, (float[]){0, 1, 0}, depth * (1 + 1e-5F));
    }
}

// On a lattice of SUBPIXELS to a sample, so that the edges which triangles share are exact.
typedef struct {
  int64_t x, y;
  float depth, normal[3];
} Vertex;

static void cover(const Raster *raster, Sample *sample, const Vertex *const corners[3], const float shares[3],
                  bool is_front, Material material) {
  bool is_liquid = material == LIQUID_MESH;
  float depth = 0, normal[3] = {0};
  for (int i = 0; i < 3; i++) depth += shares[i] * corners[i]->depth;
  if (is_liquid) sample->length += (is_front ? -1.0F : 1.0F) * neap_minf(depth, sample->depth);
  if (!is_front || depth >= neap_minf(sample->depth, sample->nearest)) return;
  for (int i = 0; i < 9; i++) normal[i % 3] += shares[i / 3] * corners[i / 3]->normal[i % 3];
  normalise(normal);
  if (is_liquid) {
    memcpy(sample->normal, normal, sizeof normal);
    sample->nearest = depth;
  } else {
    paint(sample, raster, material == SNOW_MESH ? SNOW : raster->objects->heap ? RUST : STONE, normal, depth);
  }
}

// A sample on an edge belongs to the triangle on one side of it.
static void fill_triangle(const Raster *raster, const Vertex *a, const Vertex *b, const Vertex *c,
                          Material material) {
  int64_t area = (b->x - a->x) * (c->y - a->y) - (b->y - a->y) * (c->x - a->x);
  if (area == 0 || (area > 0 && material != LIQUID_MESH)) return;
  const Vertex *const corners[3] = {a, area > 0 ? b : c, area > 0 ? c : b};
  int64_t left = neap_max(neap_divide_up(neap_min(a->x, neap_min(b->x, c->x)), SUBPIXELS), 0);
  int64_t top = neap_max(neap_divide_up(neap_min(a->y, neap_min(b->y, c->y)), SUBPIXELS), 0);
  int64_t right = neap_min(neap_max(a->x, neap_max(b->x, c->x)) / SUBPIXELS, raster->width - 1);
  int64_t bottom = neap_min(neap_max(a->y, neap_max(b->y, c->y)) / SUBPIXELS, raster->height - 1);
  float per_area = 1 / fabsf((float)area);
  for (int64_t y = top; y <= bottom; y++)
    for (int64_t x = left; x <= right; x++) {
      float shares[3];
      int i = 0;
      for (; i < 3; i++) {
        const Vertex *from = corners[(i + 1) % 3], *to = corners[(i + 2) % 3];
        int64_t side =
            (to->x - from->x) * (y * SUBPIXELS - from->y) - (to->y - from->y) * (x * SUBPIXELS - from->x);
        if (side < (to->y != from->y ? to->y > from->y : to->x > from->x)) break;
        shares[i] = (float)side * per_area;
      }
      if (i == 3) cover(raster, raster->samples + y * raster->width + x, corners, shares, area < 0, material);
    }
}

static void add_normals(Vertex *vertices, const float *points, const int64_t corners[3]) {
  const float *a = points + 3 * corners[0], *b = points + 3 * corners[1], *c = points + 3 * corners[2];
  for (int axis = 0; axis < 3; axis++) {
    int u = (axis + 1) % 3, v = (axis + 2) % 3;
    float part = (b[u] - a[u]) * (c[v] - a[v]) - (b[v] - a[v]) * (c[u] - a[u]);
    for (int i = 0; i < 3; i++) vertices[corners[i]].normal[axis] += part;
  }
}

static bool fill_mesh(const Raster *raster, NeapTriangles mesh, Material material) {
  if (!mesh.vertices || !mesh.triangles) return true;
  int64_t count = neap_count(mesh.vertices) / 3, corners = neap_count(mesh.triangles) / 3 * 3;
  NEAP_REQUIRE(mesh.vertices->type == NEAP_FLOAT32 && mesh.triangles->type == NEAP_INT64,
               "render: a mesh has float32 vertices and int64 triangles");
  const int64_t *triangles = mesh.triangles->integers;
  for (int64_t i = 0; i < corners; i++)
    NEAP_REQUIRE(triangles[i] >= 0 && triangles[i] < count, "render: a triangle has no vertex");
  Vertex *vertices = neap_allocate((size_t)count * sizeof *vertices);
  if (!vertices) return false;
  for (int64_t i = 0; i < count; i++) {
    float seen[3];
    project(seen, raster, mesh.vertices->floats + 3 * i);
    vertices[i] = (Vertex){.x = (int64_t)((seen[0] - 0.5F) * SUBPIXELS),
                           .y = (int64_t)((seen[1] - 0.5F) * SUBPIXELS),
                           .depth = seen[2]};
  }
  for (int64_t i = 0; i < corners; i += 3) add_normals(vertices, mesh.vertices->floats, triangles + i);
  for (int64_t i = 0; i < count; i++) normalise(vertices[i].normal);
  for (int64_t i = 0; i < corners; i += 3)
    fill_triangle(raster, &vertices[triangles[i]], &vertices[triangles[i + 1]], &vertices[triangles[i + 2]],
                  material);
  neap_free(vertices);
  return neap_proceed();
}

bool neap_require_beads(const NeapBeads *beads, int dim) {
  if (!beads->centres) return true;
  int64_t count = neap_count(beads->centres) / dim;
  const NeapTensor *columns[] = {beads->centres, beads->radii, beads->tints};
  for (int i = 0; i < 3; i++)
    NEAP_REQUIRE(columns[i] && columns[i]->type == NEAP_FLOAT32 &&
                     neap_count(columns[i]) == count * (i ? 1 : dim) && neap_find_nonfinite(columns[i]) < 0,
                 "render: each particle needs a finite place with %d axes, a radius and a tint", dim);
  return neap_require_colouring(&beads->colouring);
}

static void colour_of(float colour[3], const NeapBeads *beads, int64_t i) {
  const NeapColouring *colouring = &beads->colouring;
  double share = (beads->tints->floats[i] - colouring->low) / (colouring->high - colouring->low);
  neap_map_colour(colour, colouring->map, share < 0 ? 0 : share > 1 ? 1 : share);
}

// The first of the samples from a place on, among `count`.
static int clipped(float place, int count) {
  return (int)neap_minf(neap_maxf(place, 0), (float)count);
}

static void fill_ball(const Raster *raster, const NeapBeads *beads, int64_t i) {
  const NeapCamera *camera = &raster->camera;
  float seen[3], albedo[3], radius = beads->radii->floats[i];
  project(seen, raster, beads->centres->floats + 3 * i);
  float reach = neap_maxf(radius / (seen[2] * raster->side), 0.8F);
  colour_of(albedo, beads, i);
  for (int c = 0; c < 3; c++) albedo[c] = raster->objects->heap ? SNOW[c] : albedo[c] * albedo[c];
  for (int y = clipped(seen[1] - reach, raster->height); y < clipped(seen[1] + reach + 1, raster->height);
       y++)
    for (int x = clipped(seen[0] - reach, raster->width); x < clipped(seen[0] + reach + 1, raster->width);
         x++) {
      float u = ((float)x + 0.5F - seen[0]) / reach, v = (seen[1] - (float)y - 0.5F) / reach, normal[3];
      Sample *sample = raster->samples + (int64_t)y * raster->width + x;
      float towards = sqrtf(neap_maxf(1 - u * u - v * v, 0)), depth = seen[2] - radius * towards;
      if (towards == 0 || depth >= sample->depth) continue;
      for (int axis = 0; axis < 3; axis++)
        normal[axis] = u * camera->right[axis] + v * camera->up[axis] + towards * camera->back[axis];
      paint(sample, raster, albedo, normal, depth);
    }
}

// From -1 to 1, for each grain of space.
static float grain_at(const float point[3]) {
  uint32_t hash = 0;
  for (int axis = 0; axis < 3; axis++) {
    hash =
        (hash + (uint32_t)(int32_t)neap_minf(neap_maxf(3 * point[axis] + 0.3F, -1e9F), 1e9F)) * 0x9E3779B1U;
    hash ^= hash >> 15;
  }
  return (float)(hash >> 8) / (1 << 23) - 1;
}

// Light is taken from a little off the surface, clear of the surface's own shade. It scatters far in snow, so
// it wraps round past the terminator, and leaves the shadows blue.
static void shade_in_daylight(float light[3], const Raster *raster, const Sample *sample, int x, int y) {
  static const float SUNLIGHT[3] = {1.55F, 1.42F, 1.15F}, SKYLIGHT[3] = {0.36F, 0.47F, 0.72F};
  float ray[3], point[3], off[3], shares[2], fine = (float)raster->objects->fine;
  ray_of(ray, raster, x, y);
  for (int axis = 0; axis < 3; axis++) {
    point[axis] = fine * (raster->camera.eye[axis] + sample->depth * ray[axis]);
    off[axis] = point[axis] + 1.3F * sample->normal[axis] + 0.5F * raster->sun[axis];
  }
  neap_daylight_at(shares, &raster->daylight, off);
  float grain = light[0] == SNOW[0] ? 0.1F * grain_at(point) : 0;
  float facing = neap_maxf(neap_inner(sample->normal, raster->sun) + 0.15F + grain, 0);
  float open = (0.3F + 0.7F * shares[1]) * (0.85F + 0.15F * sample->normal[1] + 0.5F * grain);
  for (int c = 0; c < 3; c++)
    light[c] *= SUNLIGHT[c] * facing * shares[0] * (0.35F + 0.65F * shares[1]) + SKYLIGHT[c] * open;
}

static void shade(float light[3], const Raster *raster, int x, int y) {
  static const float ABSORBED[3] = {1, 0.36F, 0.2F}, DEEP[3] = {0.015F, 0.13F, 0.26F},
                     BLUE[3] = {0.5F, 0.66F, 0.9F};
  const Sample *sample = raster->samples + (int64_t)y * raster->width + x;
  memcpy(light, sample->light, sizeof sample->light);
  if (raster->objects->heap && sample->depth < FAR) shade_in_daylight(light, raster, sample, x, y);
  if (sample->nearest == FAR) return;
  const float *normal = sample->normal;
  float ray[3], mirrored[3], scattered[3], length = neap_maxf(sample->length, 0);
  ray_of(ray, raster, x, y);
  normalise(ray);
  float facing = neap_maxf(-neap_inner(ray, normal), 0),
        shift = 0.2F * neap_minf(length, 12) / (sample->nearest * raster->side);
  const Sample *behind =
      raster->samples +
      clipped((float)x - shift * neap_inner(normal, raster->camera.right), raster->width - 1) +
      (int64_t)raster->width *
          clipped((float)y + shift * neap_inner(normal, raster->camera.up), raster->height - 1);
  if (behind->depth < sample->nearest) behind = sample;
  for (int axis = 0; axis < 3; axis++) mirrored[axis] = ray[axis] + 2 * facing * normal[axis];
  float grazing = (1 - facing) * (1 - facing), reflected = 0.04F + 0.96F * grazing * grazing * (1 - facing);
  float glint = neap_maxf(neap_inner(mirrored, raster->sun), 0),
        sky = 0.25F + 1.5F * neap_maxf(mirrored[1], 0);
  for (int i = 0; i < 5; i++) glint *= glint;
  light_matte(scattered, raster, DEEP, normal);
  for (int c = 0; c < 3; c++) {
    float passed = 0.75F * expf(-(float)raster->objects->absorption * length * (0.5F + ABSORBED[c]));
    light[c] = (1 - reflected) * (passed * behind->light[c] + (1 - passed) * scattered[c]) +
               reflected * sky * BLUE[c] + 0.7F * glint;
  }
}

static void develop(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Raster *raster = context;
  float *pixel = raster->pixels + 3 * begin * (raster->width / FINE),
        gain = (float)raster->objects->sunlight / (FINE * FINE);
  for (int y = (int)begin; y < end; y++)
    for (int x = 0; x < raster->width / FINE; x++) {
      float sum[3] = {0}, light[3];
      for (int i = 0; i < FINE * FINE; i++) {
        shade(light, raster, FINE * x + i % FINE, FINE * y + i / FINE);
        for (int c = 0; c < 3; c++) sum[c] += light[c];
      }
      for (int c = 0; c < 3; c++)
        *pixel++ = raster->tones[clipped(sqrtf(gain * sum[c]) * TONES / 2, TONES - 1)];
    }
}

bool neap_draw_objects(NeapTensor *out, const NeapObjects *objects, int width, int height) {
  NEAP_REQUIRE(objects->cells.rank == 3 && neap_shape_count(objects->cells) > 0 && objects->zoom > 0,
               "render: objects need a box of 3 axes, and a zoom above 0");
  if (!neap_require_beads(&objects->beads, 3) || !neap_new_picture(out, width, height)) return false;
  Raster raster = {objects, neap_frame_box(objects->cells, objects->camera, objects->turntable), FINE * width,
                   FINE * height, .pixels = out->floats};
  raster.side = neap_pixel_side(&raster.camera, objects->zoom, raster.width, raster.height);
  for (int i = 0; i < 2; i++) raster.middle[i] = (raster.camera.low[i] + raster.camera.high[i]) / 2;
  for (int i = 0; i < TONES; i++) raster.tones[i] = neap_tone(pow(2.0 * i / TONES, 2));
  neap_bearing_vector(raster.sun, objects->sun);
  raster.samples = neap_allocate((size_t)raster.width * (size_t)raster.height * sizeof(Sample));
  if (!raster.samples) return false;
  neap_parallel_for(raster.height, 5.0 * raster.width, lay_floor, &raster);
  for (int64_t i = 0; objects->beads.centres && i < neap_count(objects->beads.radii); i++)
    fill_ball(&raster, &objects->beads, i);
  bool ok = fill_mesh(&raster, objects->solid, SOLID_MESH) &&
            fill_mesh(&raster, objects->liquid, objects->heap ? SNOW_MESH : LIQUID_MESH) &&
            (!objects->heap ||
             neap_shade_heap(&raster.daylight, objects->heap, objects->cover, objects->fine, raster.sun));
  if (ok) neap_parallel_for(height, 30.0 * raster.width, develop, &raster);
  neap_release(&raster.daylight);
  neap_free(raster.samples);
  return ok;
}

bool neap_draw_discs(NeapTensor *picture, const NeapBeads *discs) {
  NEAP_REQUIRE(picture->type == NEAP_FLOAT32 && picture->shape.rank == 3 && picture->shape.size[2] == 3,
               "render: not a picture");
  if (!neap_require_beads(discs, 2)) return false;
  int height = (int)picture->shape.size[0], width = (int)picture->shape.size[1];
  for (int64_t i = 0; discs->centres && i < neap_count(discs->radii); i++) {
    float u = discs->centres->floats[2 * i], v = (float)height - discs->centres->floats[2 * i + 1], colour[3];
    float reach = neap_maxf(discs->radii->floats[i], 0.6F) + 0.5F;
    colour_of(colour, discs, i);
    for (int y = clipped(v - reach, height); y < clipped(v + reach + 1, height); y++)
      for (int x = clipped(u - reach, width); x < clipped(u + reach + 1, width); x++) {
        float across = (float)x + 0.5F - u, down = (float)y + 0.5F - v;
        float covered = neap_minf(neap_maxf(reach - sqrtf(across * across + down * down), 0), 1);
        float *pixel = picture->floats + 3 * ((int64_t)y * width + x);
        for (int c = 0; c < 3; c++) pixel[c] += covered * (colour[c] - pixel[c]);
      }
  }
  return true;
}
