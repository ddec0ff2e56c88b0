// The transfers between particles and the grid.
//
// A particle adds to the layers of cells on either side of its own. So slabs of two layers take turns, the
// even ones and then the odd, and every sum has one order whatever the threads.

#include <math.h>

#include "core/memory.h"
#include "core/reduce.h"
#include "liquid/spans.h"

static bool check_particles(const NeapFlow *flow, NeapParticles particles) {
  int dim = flow->grid.dim;
  return neap_require_column("neap.liquid", "position", particles.position, flow->list.count, dim) &&
         neap_require_column("neap.liquid", "velocity", particles.velocity, flow->list.count, dim) &&
         (!particles.affine ||
          neap_require_column("neap.liquid", "affine column", particles.affine, flow->list.count, dim * dim));
}

static NeapTransfer transfer_of(const NeapFlow *flow, NeapParticles particles) {
  return (NeapTransfer){.flow = flow,
                        .per_dx = (float)(1 / flow->grid.dx),
                        .position = particles.position->floats,
                        .velocity = particles.velocity->floats,
                        .affine = particles.affine ? particles.affine->floats : NULL};
}

typedef struct {
  NeapTransfer transfer;
  int turn;
} Splatting;

// Threads share out the particles, and each takes the slabs whose middle one is in its share.
static void splat_slabs(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Splatting *splatting = context;
  const NeapCellList *list = &splatting->transfer.flow->list;
  int layers = list->bins.cells[list->bins.dim - 1];
  int64_t per_layer = (int64_t)list->bins.cells[0] * (list->bins.dim == 3 ? list->bins.cells[1] : 1);
  for (int layer = 2 * splatting->turn; layer < layers; layer += 4) {
    int64_t first = list->starts[layer * per_layer],
            last = list->starts[neap_min(layer + 2, layers) * per_layer];
    if ((first + last) / 2 < begin || (first + last) / 2 >= end) continue;
    const int *cells = list->bins.cells;
    for (int64_t cell = layer * per_layer; cell < neap_min(layer + 2, layers) * per_layer; cell += cells[0])
      if (list->starts[cell] < list->starts[cell + cells[0]])
        NEAP_DISPATCH(neap_splat_kernels)
            ->row(&splatting->transfer, (int)(cell / cells[0] % cells[1]), (int)(cell / cells[0] / cells[1]));
  }
}

// Leaves the velocity in the pairs too, for FLIP. The box's sides mirror the particles, so theirs is zero.
static double normalise(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  (void)context;
  float share = (float)flow->share;
  for (int x = 0; x < span->count; x++) flow->amount[span->at + x] *= share;
  for (int axis = 0; axis < flow->grid.dim; axis++) {
    float *restrict pairs = flow->pairs[axis] + 2 * span->at, *restrict velocity =
                                                                  flow->velocity[axis] + span->at;
    if (span->index[axis] == 0) memset(pairs, 0, 2 * sizeof *pairs * (size_t)(axis ? span->count : 1));
    if (span->index[axis] + (axis ? 1 : span->count) == flow->grid.cells[axis])
      memset(pairs + 2 * (axis ? flow->grid.stride[axis] : span->count), 0,
             2 * sizeof *pairs * (size_t)(axis ? span->count : 1));
    for (int64_t x = 0; x < span->count; x++) {
      velocity[x] = pairs[2 * x] / neap_maxf(pairs[2 * x + 1], 1e-12F);
      pairs[2 * x] = 0, pairs[2 * x + 1] = velocity[x];
    }
  }
  return 0;
}

bool neap_flow_init(NeapFlow *flow, const NeapTank *tank, const NeapCellList *list, NeapParticles particles,
                    double share) {
  *flow = (NeapFlow){.tank = tank, .grid = tank->grid, .share = share};
  NEAP_REQUIRE(list->bins.dim == tank->grid.dim && list->bins.side == tank->grid.dx &&
                   memcmp(list->bins.cells, tank->grid.cells, sizeof tank->grid.cells) == 0,
               "neap.liquid: the particles were sorted into other cells than the tank's");
  flow->list = (NeapCellList){list->bins, list->count, list->starts, NULL};
  neap_retain(list->starts);
  if (!check_particles(flow, particles) || !neap_lay_out_spans(flow)) return false;
  flow->particle_speed = list->count ? neap_largest_magnitude(particles.velocity) : 0;
  NEAP_REQUIRE(flow->particle_speed < 1e15, "world:step: a particle's velocity is NaN, or has blown up");
  for (int turn = 0; turn < 2; turn++)
    neap_parallel_for(list->count, 8, splat_slabs, &(Splatting){transfer_of(flow, particles), turn});
  neap_sum_spans(flow, 2, normalise, NULL);
  neap_flow_find_surface(flow);
  return neap_proceed();
}

void neap_flow_release(NeapFlow *flow) {
  neap_cell_list_release(&flow->list);
  neap_free(flow->reach);
  neap_free(flow->spans);
  neap_release(&flow->storage);
  neap_release(&flow->feed);
  neap_pressure_free(flow->pressure);
  *flow = (NeapFlow){0};
}

typedef struct {
  float flip, correction;
  float per_shift; // m/s, for a cell in a substep
} Packing;

static double pack(const NeapFlow *flow, const NeapSpan *span, const void *context) {
  const Packing packing = *(const Packing *)context;
  const float *restrict potential = flow->potential[1] + span->at;
  for (int axis = 0; axis < flow->grid.dim; axis++) {
    const float *restrict before = potential - flow->grid.stride[axis];
    const float *restrict coupling = flow->coupling[axis] + span->at;
    const float *restrict velocity = flow->velocity[axis] + span->at;
    float *restrict pairs = flow->pairs[axis] + 2 * span->at;
    for (int64_t x = 0; x < span->count; x++) {
      float shift =
          neap_minf(neap_maxf(packing.correction * coupling[x] * (before[x] - potential[x]), -0.5F), 0.5F);
      pairs[2 * x] = velocity[x] + packing.per_shift * shift;
      pairs[2 * x + 1] = velocity[x] - packing.flip * pairs[2 * x + 1];
    }
  }
  return 0;
}

bool neap_flow_carry(NeapTensor *const out[3], NeapFlow *flow, NeapParticles particles,
                     NeapCarrying carrying) {
  NEAP_REQUIRE(carrying.dt > 0, "carry: the time step must be above 0");
  if (!check_particles(flow, particles) || !neap_empty(out[0], particles.position->shape) ||
      !neap_empty(out[1], particles.velocity->shape) ||
      (particles.affine && !neap_empty(out[2], particles.affine->shape)))
    return false;
  NeapTransfer transfer = transfer_of(flow, particles);
  transfer.new_position = out[0]->floats, transfer.new_velocity = out[1]->floats;
  transfer.new_affine = particles.affine ? out[2]->floats : NULL;
  transfer.dt = (float)carrying.dt, transfer.flip = particles.affine ? 0 : (float)carrying.flip;
  for (int axis = 0; axis < 3; axis++) transfer.gravity[axis] = (float)carrying.gravity[axis];
  neap_sum_spans(flow, 2, pack,
                 &(Packing){transfer.flip, (float)flow->correction, (float)(flow->grid.dx / carrying.dt)});
  neap_flow_show_feed(flow, transfer.flip);
  neap_parallel_for(flow->list.count, 20, NEAP_DISPATCH(neap_carry_kernels)->carry, &transfer);
  return neap_proceed();
}
