// IISPH on an OpenCL device beside the processor, on a dam of each size. sph_gpu.bench builds and runs it.
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/tensor.h"
#include "core/threads.h"
#include "sph/sph.h"

static const double SPACING = 0.01, FRAME = 1.0 / 60;
static const NeapObstacles NO_SOLIDS = {.dim = 3};

typedef struct {
  double seconds, height; // on the clock; and the particles' mean at the end, in metres
  int steps;
} Timing;

// A column twice as high as wide, whose top layer is as full as the count allows.
static bool load_column(NeapSph *sph, int count, int across) {
  NeapTensor position = {0};
  if (!neap_empty(&position, NEAP_SHAPE(count, 3))) return false;
  for (int i = 0; i < count; i++) {
    int place[3] = {i % across, i / (across * across), i / across % across};
    for (int axis = 0; axis < 3; axis++)
      position.floats[3 * i + axis] = (float)((place[axis] + 0.5) * SPACING);
  }
  bool ok = neap_swarm_load(neap_sph_swarm(sph), (const NeapTensor *[]){&position, NULL, NULL, NULL});
  neap_release(&position);
  neap_sph_begin(sph, (NeapSphPace){0});
  return ok && neap_sph_settle(sph, &NO_SOLIDS, true);
}

// As a scene does, it ends by reading the positions.
static bool run_frame(NeapSph *sph, Timing *timing) {
  for (double left = FRAME, limit = 0; left > 0; timing->steps++) {
    if (!neap_sph_limit(&limit, sph, 0)) return false;
    double dt = left / ceil(left / limit);
    if (!neap_sph_advance(sph, &NO_SOLIDS, dt, NULL)) return false;
    left -= dt;
  }
  NeapSwarm *swarm = neap_sph_swarm(sph);
  NeapTensor position = {0};
  bool ok =
      neap_sph_finish(sph, &NO_SOLIDS) && neap_swarm_read(&position, swarm, neap_swarm_kind(swarm)->fields);
  int count = neap_swarm_count(swarm);
  timing->height = 0;
  for (int i = 0; ok && i < count; i++) timing->height += position.floats[3 * i + 1] / (double)count;
  neap_release(&position);
  return ok;
}

static bool time_dam(Timing *timing, NeapGpu *gpu, int count, int frames) {
  int across = (int)lround(cbrt(count / 2.0));
  double side = across * SPACING;
  NeapSphSetting setting = {.dim = 3,
                            .size = {4 * side, 3 * side, side},
                            .spacing = SPACING,
                            .gravity = {0, -9.81, 0},
                            .density = 1000,
                            .viscosity = 1e-6,
                            .damping = 1,
                            .cfl = 0.4,
                            .tolerance = 1e-3};
  NeapSph *sph = neap_sph_new(&setting, gpu);
  // A driver compiles during the first frame.
  bool ok = sph && load_column(sph, count, across) && run_frame(sph, &(Timing){0});
  double start = omp_get_wtime();
  for (int frame = 0; ok && frame < frames; frame++) ok = run_frame(sph, timing);
  timing->seconds = omp_get_wtime() - start;
  neap_sph_free(sph);
  return ok;
}

static bool compare(NeapGpu *gpu, int count, int frames) {
  Timing here = {0}, there = {0};
  if (!time_dam(&here, NULL, count, frames) || !time_dam(&there, gpu, count, frames)) return false;
  double apart = fabs(there.height / here.height - 1);
  printf("%9d %12.2f %15.2f %7.2f %20.1e\n", count, 1e3 * here.seconds / here.steps,
         1e3 * there.seconds / there.steps, here.seconds / there.seconds, apart);
  fflush(stdout);
  NEAP_REQUIRE(apart < 0.03, "the device's dam is not the processor's");
  return true;
}

static bool run(int words, char **word) {
  long numbers[16];
  NEAP_REQUIRE(words >= 2 && words <= 16, "usage: sph_gpu.bench [FRAMES PARTICLES...]");
  for (int i = 0; i < words; i++) {
    char *end = NULL;
    numbers[i] = strtol(word[i], &end, 10);
    NEAP_REQUIRE(!*end && numbers[i] >= (i > 0 ? 100 : 1) && numbers[i] <= NEAP_MAX_SWARM,
                 "'%s' cannot be the number of %s", word[i], i > 0 ? "particles" : "frames");
  }
  NeapGpu *gpu = neap_gpu();
  if (!gpu) return false;
  printf("%s, beside %d threads\n", neap_gpu_name(gpu), neap_threads());
  printf("Particles  CPU step, ms  device step, ms  ratio  mean heights apart\n");
  for (int i = 1; i < words; i++)
    if (!compare(gpu, (int)numbers[i], (int)numbers[0])) return false;
  return true;
}

int main(int argc, char **argv) {
  if (run(argc - 1, argv + 1)) return 0;
  fprintf(stderr, "%s\n", neap_error());
  return 1;
}
