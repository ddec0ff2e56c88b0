#include "clouds/kernels.h"
#include "clouds/light.h"

// The physics profile, over a noise profile. The noise repeats a whole number of times in the tile.
static void map_row(float *row, const Model *model, const MapPlan *plan, int z) {
  static const float WAVELENGTHS[3] = {24000, 12000, 4800}, HEIGHTS[3] = {600, 1700, 520};
  Real v = neap_splat((float)z / MAP_SIDE);
  Mark marks[NEAP_MAX_PARCELS];
  int count = 0;
  for (const Mark *mark = plan->marks; mark < plan->marks + plan->count; mark++)
    if (lanes_any(lanes_abs(lanes_wrap(v - mark->z, neap_splat(-0.5F), 1)) < mark->reach))
      marks[count++] = *mark;
  for (int x = 0; x < MAP_SIDE; x += NEAP_LANES) {
    Real u = to_real(LANE_NUMBERS + x) * (1.0F / MAP_SIDE), sum = neap_splat(0);
    for (int octave = 0; octave < 3; octave++) {
      float texels = NOISE_SIDE * neap_maxf(1, (float)(int)(plan->tile / WAVELENGTHS[octave] + 0.5F));
      Real slant = octave == 1 ? NOISE_SIDE * u : NOISE_SIDE * v;
      sum += HEIGHTS[octave] * noise_at(model, 1, plan->origin[0] + texels * u,
                                        plan->origin[1] + 21 * (float)octave + slant,
                                        plan->origin[2] + texels * v);
    }
    Real physics = neap_splat(0);
    for (const Mark *mark = marks; mark < marks + count; mark++) {
      Real across = lanes_wrap(u - mark->x, neap_splat(-0.5F), 1),
           along = lanes_wrap(v - mark->z, neap_splat(-0.5F), 1);
      Real bell = lanes_positive(1 - (across * across + along * along) * (1 / (mark->reach * mark->reach)));
      physics = lanes_max(physics, mark->height * bell * bell);
    }
    neap_store(row + x, sum + physics);
  }
}

// Each puff has a say by its nearness.
static Triple velocity_at(const Model *model, Triple at) {
  Triple sum = triple_scale(neap_splat(1e-20F), triple_of(model->shape.velocity));
  Real total = neap_splat(1e-20F);
  for (const Puff *puff = model->puffs; puff < model->puffs + model->shape.puffs; puff++) {
    Real weight = fade(0.02F * (600 - lanes_min(smooth_puff(puff, from_centre(puff, at)), neap_splat(600))));
    sum = triple_step(sum, weight, triple_of(puff->velocity)), total += weight;
  }
  return triple_scale(1 / total, sum);
}

static void sample_row(float *density, float *velocity, const Model *model, const float first[3], float voxel,
                       int count) {
  Real near, far;
  float margin = 3 * voxel;
  Mask all = LANE_NUMBERS >= 0;
  PuffSet set = {{0}};
  cross_puffs(&set, model, triple_of(first), triple_splat(1, 0, 0), all, margin, &near, &far);
  for (int x = 0; x < count; x += NEAP_LANES) {
    Triple at = triple_of(first), moving = triple_splat(0, 0, 0);
    at.x += voxel * to_real(LANE_NUMBERS + x);
    Sample sample =
        sample_clouds(model, &set, at, (Probe){neap_splat(voxel), all, neap_splat(margin), FINEST});
    Real value = saturate((sample.depth + 0.5F * voxel) / (edge_of(sample) + voxel));
    Mask is_near = sample.depth > -margin;
    if (lanes_any(is_near)) moving = triple_blend(is_near, velocity_at(model, at), moving);
    for (int lane = 0; lane < NEAP_LANES && x + lane < count; lane++) {
      float *to = velocity + 3 * (x + lane);
      density[x + lane] = value[lane];
      to[0] = moving.x[lane], to[1] = moving.y[lane], to[2] = moving.z[lane];
    }
  }
}

const NeapSkyKernels NEAP_KERNELS(neap_sky_kernels) = {map_row, sample_row};
