// The colour of a ray, for the processor and for OpenCL: clouds, and the sky or the ground behind them.
//
// A ray steps by the distance to the surface, and inside by a few pixels. It is lit once for each cloud that
// it crosses, at the mean place where it scatters, since a cumulus turns opaque within tens of metres.
// Colours are linear, and about 1 for a cloud in full sun.
#pragma once

#include "clouds/hypertexture.h"

// The transmittance at which a ray ends.
#define OPAQUE 0.06F

enum { MOST_STEPS = 600, MOST_SCOUTING = 80 };

// exp(-a) for a of at least 0, to about 0.01.
NEAP_INLINE Real fade(Real a) {
  Real root = lanes_inverse(1 + a * (0.25F + a * (0.03125F + a * 0.003F)));
  root *= root;
  return root * root;
}

NEAP_INLINE Triple triple_of(const float *from) {
  return triple_splat(from[0], from[1], from[2]);
}

NEAP_INLINE Triple triple_lerp(Triple from, Triple to, Real share) {
  return triple_step(from, share, triple_subtract(to, from));
}

// Henyey and Greenstein's phase function, which is 1 for even scattering.
NEAP_INLINE Real phase(Real cosine, float forward) {
  Real root = lanes_inverse_sqrt(1 + forward * forward - 2 * forward * cosine);
  return (1 - forward * forward) * root * root * root;
}

// Blue overhead, and pale where the path through the air is long and around the sun.
NEAP_INLINE Triple sky_colour(Real rise, Real cosine) {
  Real path = lanes_inverse(lanes_positive(rise) + 0.075F);
  Triple clear = triple(0.53F * (1 - fade(0.046F * path + 0.0075F * path * path)),
                        0.63F * (1 - fade(0.155F * path + 0.005F * path * path)),
                        0.74F * (1 - fade(0.32F * path + 0.25F)));
  return triple_step(clear, phase(cosine, 0.8F), triple_splat(0.013F, 0.015F, 0.014F));
}

// What is seen of a colour through `distance` of air, which thins with height.
NEAP_INLINE Triple through_haze(Triple colour, Triple haze, Real distance, Real height) {
  Real path = distance * lanes_inverse(1 + height * (1.0F / 4000));
  return triple(lerp(haze.x, colour.x, fade(path * (1.0F / 30000))),
                lerp(haze.y, colour.y, fade(path * (1.0F / 25000))),
                lerp(haze.z, colour.z, fade(path * (1.0F / 19000))));
}

// Where rays are lit.
typedef struct {
  Triple at;
  Real footprint;
  Mask counts;
  PuffSet set;
} Spot;

NEAP_INLINE Spot spot_of(const Model *model, const View *view, Triple at, Real distance, Mask counts) {
  Real near, far;
  Spot spot = {at, view->pixel * distance, counts, {{0}}};
  if (!model->shape.is_map) cross_puffs(&spot.set, model, at, triple_of(view->sun), counts, 450, &near, &far);
  return spot;
}

// The one copy of sample_clouds that all the lighting calls, for a point `distance` from a spot.
SHARED Sample look_up(const Model *model, const Spot *spot, const float *direction, float distance,
                      int detail, float margin) {
  Probe probe = {spot->footprint, spot->counts, neap_splat(margin), detail};
  return sample_clouds(model, &spot->set, triple_step(spot->at, neap_splat(distance), triple_of(direction)),
                       probe);
}

// The share of cloud in a ball around such a point. It widens along a ray of light, as scattering does.
NEAP_INLINE Real cloud_share(const Model *model, const Spot *spot, const float *direction, float distance,
                             int detail, float radius) {
  Sample sample = look_up(model, spot, direction, distance, detail, radius);
  Real share = saturate((sample.depth + 0.5F * radius) * lanes_inverse(2 * radius + edge_of(sample)));
  return share * share * (3 - 2 * share);
}

// The metres of cloud between a spot and the sun.
NEAP_INLINE Real cloud_to_sun(const Model *model, const Spot *spot, const float *sun) {
  Real sum = neap_splat(0);
  float distance = 28;
  for (int i = 0; i < 5; i++, distance *= 2.6F)
    sum += distance * cloud_share(model, spot, sun, distance,
                                  i < 2   ? FINE
                                  : i < 4 ? COARSE
                                          : SMOOTH,
                                  0.22F * distance);
  return sum;
}

// The cosine between the sun and the surface's normal, by finite differences.
NEAP_INLINE Real facing(const Model *model, const Spot *spot, const float *sun) {
  Real depths[4];
  for (int i = 0; i < 4; i++) {
    const float axis[3] = {i == 0, i == 1, i == 2};
    depths[i] = look_up(model, spot, axis, 20, FINE, 100).depth;
  }
  Triple normal = triple(depths[3] - depths[0], depths[3] - depths[1], depths[3] - depths[2]);
  return triple_dot(normal, triple_of(sun)) * lanes_inverse_sqrt(triple_dot(normal, normal) + 1e-3F);
}

// Sunlight that has scattered once or a few times dies out exponentially, and keeps its direction. What has
// scattered many times falls off as in diffusion, by 1 / (1 + k τ). The sky and the ground light the rest.
SHARED Triple cloud_colour(const Model *model, const View *view, const Spot *spot, Real cosine) {
  const float up[3] = {0, 1, 0};
  Real depth = view->extinction * cloud_to_sun(model, spot, view->sun);
  Real direct = fade(0.22F * depth) * (0.6F + 0.17F * phase(cosine, 0.6F));
  if (view->normals) direct *= lanes_clamp(0.85F + 0.45F * facing(model, spot, view->sun), 0.4F, 1.2F);
  Real diffuse = 0.40F * lanes_inverse(1 + 0.07F * depth);
  Real covered = 0.45F * cloud_share(model, spot, up, 110, COARSE, 70) +
                 0.55F * cloud_share(model, spot, up, 330, SMOOTH, 220);
  Real open = 1 - 0.72F * covered;
  Triple colour = triple_scale(direct, triple_splat(1.0F, 0.94F, 0.84F));
  colour = triple_step(colour, diffuse * (0.35F + 0.65F * open), triple_splat(0.94F, 0.98F, 1.0F));
  return triple_step(colour, open, triple_splat(0.125F, 0.17F, 0.235F));
}

// Fields and woods, in the clouds' shadows.
SHARED Triple ground_colour(const Model *model, const View *view, Triple at, Mask counts, Real distance) {
  Spot spot = spot_of(model, view, at, distance, counts);
  Real shadow = neap_splat(0);
  for (int i = 0; i < 3; i++) {
    float height = model->shape.base + 120 + 0.2F * (float)i * (model->shape.top - model->shape.base);
    shadow = lanes_max(shadow,
                       cloud_share(model, &spot, view->sun, height / view->sun[1], i ? SMOOTH : COARSE, 60));
  }
  Real detail = fade(distance * (1.0F / 12000));
  Real land = noise_at(model, 0.011F, at.x, neap_splat(455), at.z) +
              detail * noise_at(model, 0.083F, at.z, neap_splat(277), at.x);
  Triple albedo = triple_lerp(triple_splat(0.035F, 0.065F, 0.025F), triple_splat(0.125F, 0.145F, 0.05F),
                              saturate(0.55F + 1.8F * land));
  Real lit = (0.35F + view->sun[1]) * (1 - 0.92F * shadow);
  return triple(albedo.x * (lit + 0.16F), albedo.y * (lit + 0.22F), albedo.z * (lit + 0.34F));
}

typedef struct {
  Triple direction;
  Real distance, end;
  Real step, depth;    // the last step, and the depth before it
  Real clear;          // the transmittance so far
  Real weight, moment; // what the present cloud has taken of that, and the same times its distance
  Real steps;          // that are left
} Ray;

NEAP_INLINE Mask goes_on(const Ray *ray) {
  return (ray->distance < ray->end) & (ray->clear > OPAQUE) & (ray->steps > 0);
}

// Takes the light of the last step, over which the depth is taken to be linear.
NEAP_INLINE void absorb(Ray *ray, const View *view, Sample sample, Mask moves) {
  Real from = lanes_positive(ray->depth), to = lanes_positive(sample.depth);
  Real outside = lanes_positive(-ray->depth) + lanes_positive(-sample.depth);
  Real inside = ray->step * (from + to) * lanes_inverse(from + to + outside + 1e-3F);
  Real edge = edge_of(sample) + 1.5F * view->pixel * ray->distance;
  Real thickness = view->extinction * inside * saturate(0.5F * (from + to) * lanes_inverse(edge));
  Real taken = lanes_keep(moves, ray->clear * (1 - fade(thickness)));
  Real entry = ray->distance - neap_blend(sample.depth > 0, inside, ray->step);
  // The mean place of scattering, between that where the density rises from zero and that where it is even.
  // Shorter steps find it a little deeper.
  Real rising = 0.67F * lanes_inverse_sqrt(1 + 0.57F * thickness), even = lanes_inverse(2 + 0.5F * thickness);
  Real share = 0.06F + lerp(rising, even, saturate(2 * from * lanes_inverse(from + to + 1e-3F)));
  ray->moment += taken * (entry + inside * share);
  ray->weight += taken, ray->clear -= taken;
}

NEAP_INLINE Sample sample_ray(const Ray *ray, const Model *model, const View *view, const PuffSet *set) {
  Probe probe = {view->pixel * ray->distance, ray->steps > 0, neap_splat(0), FINEST};
  return sample_clouds(model, set, triple_step(triple_of(view->eye), ray->distance, ray->direction), probe);
}

// Takes a step, given the sample at its start. Returns the rays that have not left a cloud or ended.
NEAP_INLINE Mask march(Ray *ray, const View *view, Sample sample) {
  Real footprint = view->pixel * ray->distance;
  Real least = 2 * footprint + (10 + 36 * sample.thinness) * lanes_clamp(0.2F * footprint, 0.2F, 1);
  // A line between two samples cuts off the billows' tips, and this makes up for it.
  sample.depth += 0.03F * least;
  // The depth only estimates a distance, so a long step into cloud is taken again, at half the length.
  Mask retreats = (sample.depth > 0) & (ray->depth < 0) & (ray->step > 2 * least), goes = retreats == 0;
  if (lanes_any(goes & ((sample.depth > 0) | (ray->depth > 0)))) absorb(ray, view, sample, goes);
  // Fine billows make that estimate worst near the surface. The less light is left, the less a step matters.
  Real gap = lanes_positive(-sample.depth);
  Real step = least * (1.4F - 0.4F * ray->clear) + lanes_max(0.7F * gap, gap - 18);
  ray->step = neap_blend(retreats, 0.5F * ray->step, step);
  ray->distance += neap_blend(retreats, -ray->step, step);
  ray->depth = neap_blend(retreats, ray->depth, sample.depth), ray->steps -= 1;
  return goes_on(ray) & ((ray->weight == 0) | (sample.depth > -25));
}

// The light of the cloud that a ray has crossed, and how much it hides of what is behind the clouds.
NEAP_INLINE Quad take_light(Ray *ray, const Model *model, const View *view) {
  Real distance = ray->moment / lanes_max(ray->weight, neap_splat(1e-20F));
  // What was left when the ray turned opaque is shared out, so that no edge shows there.
  Real share = (ray->weight - lanes_positive(OPAQUE - ray->clear)) * (1 / (1 - OPAQUE));
  Mask shows = share > 0.004F;
  share = lanes_keep(shows, share * saturate(2.5F - distance * (2.5F / FARTHEST)));
  ray->clear += lanes_keep(shows == 0, ray->weight);
  ray->weight = ray->moment = neap_splat(0);
  if (!lanes_any(shows)) return quad(triple(share, share, share), share);
  Spot spot =
      spot_of(model, view, triple_step(triple_of(view->eye), distance, ray->direction), distance, shows);
  Real cosine = triple_dot(ray->direction, triple_of(view->sun));
  Triple seen =
      through_haze(cloud_colour(model, view, &spot, cosine), sky_colour(0.5F * ray->direction.y, cosine),
                   distance, 0.5F * (view->eye[1] + lanes_positive(spot.at.y)));
  return quad(triple_scale(share, seen), share);
}

// Film, whose shoulder keeps the detail in the whites; and then about sRGB.
NEAP_INLINE Real develop(Real light) {
  Real square = light * light;
  return lanes_sqrt(light * lanes_inverse_sqrt(lanes_sqrt(0.55F + square * square)));
}

NEAP_INLINE Triple direction_of(const View *view, Real column, Real row) {
  Triple direction =
      triple_step(triple_of(view->forward), column - 0.5F * (float)(view->width - 1), triple_of(view->right));
  direction = triple_step(direction, row - 0.5F * (float)(view->height - 1), triple_of(view->down));
  return triple_scale(lanes_inverse_sqrt(triple_dot(direction, direction)), direction);
}

// A cone around the rays of a tile, which finds the stretch in which they can meet cloud.
typedef struct {
  Triple direction;
  Real distance, end;
  Real near, far; // the stretch so far
  int steps;
  Mask moves;
} Cone;

// How much a cone widens for each metre.
NEAP_INLINE float spread_of(const View *view) {
  return 0.71F * (TILE - 1) * view->angle;
}

// `column` and `row` are those of the tile's first pixel.
NEAP_INLINE Cone cone_of(const Model *model, const View *view, Real column, Real row) {
  Cone cone;
  cone.direction = direction_of(view, column + 0.5F * (TILE - 1), row + 0.5F * (TILE - 1));
  cross_layer(model, neap_splat(view->eye[1]), cone.direction.y, spread_of(view), &cone.distance, &cone.end);
  cone.near = neap_splat(FARTHEST), cone.far = neap_splat(0), cone.steps = 0;
  cone.moves = cone.distance < cone.end;
  if (model->shape.is_map) return cone;
  // Puffs need no steps, since their spheres give the stretch.
  PuffSet set = {{0}};
  cross_puffs(&set, model, triple_of(view->eye), cone.direction, cone.moves, spread_of(view) * FARTHEST,
              &cone.near, &cone.far);
  cone.moves &= 0;
  return cone;
}

// Takes a step. If the cone is buried in cloud, or out of steps, it stops and the stretch runs to the end.
NEAP_INLINE void scout(Cone *cone, const Model *model, const View *view) {
  // The 27 m are for the fine billows. Depths understate distances, so the cone need not widen in full.
  Real radius = 0.7F * spread_of(view) * cone->distance + 27;
  Probe probe = {neap_splat(0), cone->moves, radius, COARSE};
  Sample sample =
      sample_map(model, triple_step(triple_of(view->eye), cone->distance, cone->direction), probe);
  Real gap = -sample.depth - radius, entry = cone->distance - 15 - lanes_max(0.8F * radius, -gap);
  Mask is_buried = sample.depth > 0.35F * radius + 0.3F * edge_of(sample);
  Mask stops = ++cone->steps < MOST_SCOUTING ? cone->moves & is_buried : cone->moves;
  Mask touches = stops | (cone->moves & (gap < 0));
  cone->distance += 15 + lanes_max(lanes_abs(sample.depth) - 0.5F * radius, 1.4F * radius);
  cone->near = neap_blend(touches, lanes_min(cone->near, entry), cone->near);
  cone->far = neap_blend(touches, neap_blend(stops, cone->end, cone->distance), cone->far);
  cone->moves &= (cone->distance < cone->end) & (stops == 0);
}

// A ray within its cone's stretch. The puffs that it may meet are added to the set.
NEAP_INLINE Ray ray_of(const Model *model, const View *view, PuffSet *set, Triple direction, Real near,
                       Real far) {
  Triple eye = triple_of(view->eye);
  Real zero = neap_splat(0);
  Ray ray = {direction, zero, zero, zero, zero - 1, zero + 1, zero, zero, zero + MOST_STEPS};
  if (!model->shape.is_map) cross_puffs(set, model, eye, direction, near < far, 0, &near, &far);
  cross_layer(model, eye.y, direction.y, 0, &ray.distance, &ray.end);
  keep_above(&ray.distance, &ray.end, eye.y, direction.y);
  ray.distance = lanes_max(ray.distance, near), ray.end = lanes_min(ray.end, far);
  return ray;
}

// The sky or the ground.
NEAP_INLINE Triple background(const Model *model, const View *view, Triple direction, Mask shows) {
  Real cosine = triple_dot(direction, triple_of(view->sun)), disc = saturate((cosine - 0.99994F) * 3e4F);
  Triple sky = triple_step(sky_colour(direction.y, cosine), 4 * disc + 0.004F * phase(cosine, 0.97F),
                           triple_splat(1, 0.97F, 0.9F));
  Mask falls = shows & (direction.y < -1e-5F);
  if (!lanes_any(falls)) return sky;
  Real distance = lanes_min(view->eye[1] / lanes_max(-direction.y, neap_splat(1e-5F)), neap_splat(3e5F));
  Triple land =
      ground_colour(model, view, triple_step(triple_of(view->eye), distance, direction), falls, distance);
  land =
      through_haze(land, sky_colour(0.5F * direction.y, cosine), distance, neap_splat(0.5F * view->eye[1]));
  return triple_blend(falls, land, sky);
}

// Puts that behind the clouds' light, and develops it.
NEAP_INLINE Triple pixel_colour(const Model *model, const View *view, Real column, Real row, Quad light) {
  Mask shows = light.w < 0.9999F;
  if (lanes_any(shows))
    light.v = triple_step(light.v, lanes_keep(shows, 1 - light.w),
                          background(model, view, direction_of(view, column, row), shows));
  Triple colour = triple_scale(neap_splat(view->exposure), light.v);
  return triple(develop(colour.x), develop(colour.y), develop(colour.z));
}
