#include "particles/swarm_private.h"

#include <math.h>

#include "core/memory.h"

enum { FIRST_CAPACITY = 16 };

NeapSwarm *neap_swarm_new(const NeapSwarmKind *kind, NeapGpu *gpu, int dim, const double size[3],
                          double radius) {
  NEAP_REQUIRE((dim == 2 || dim == 3) && radius > 1e-9 && radius < 1e6,
               "%s: needs 2 or 3 axes, and particles from nanometres to kilometres across", kind->name);
  NeapBins bins = {dim, {1, 1, 1}, radius};
  double cells = 1;
  for (int axis = 0; axis < dim; axis++) {
    double along = fmax(ceil(size[axis] / radius), 1);
    cells *= along;
    NEAP_REQUIRE(
        along <= 1 << 16 && cells <= 1 << 29,
        "%s: the box is too large for its particles: it may have 2^29 cells of %g m, and 65536 along "
        "an axis",
        kind->name, radius);
    bins.cells[axis] = (int)along;
  }
  NeapGpuProgram *program = gpu ? neap_gpu_program(gpu, kind->sources) : NULL;
  NeapSwarm *swarm = gpu && !program ? NULL : neap_allocate(sizeof *swarm);
  if (swarm)
    *swarm = (NeapSwarm){.kind = kind,
                         .home = gpu ? &neap_device_home : &neap_host_home,
                         .gpu = gpu,
                         .program = program,
                         .bins = bins,
                         .capacity = FIRST_CAPACITY};
  return swarm;
}

void neap_swarm_free(NeapSwarm *swarm) {
  if (!swarm) return;
  for (int slot = 0; slot < ALL_SLOTS; slot++) swarm->home->free(swarm->slots[slot].block);
  for (int i = 0; i < WORK_STORES; i++) swarm->home->free(swarm->work[i].block);
  swarm->home->free(swarm->links.block);
  swarm->home->free(swarm->lengths.block);
  swarm->home->free(swarm->pairs.block);
  neap_cell_list_release(&swarm->cells);
  neap_free(swarm->met);
  neap_free(swarm);
}

const NeapSwarmKind *neap_swarm_kind(const NeapSwarm *swarm) {
  return swarm->kind;
}

int neap_swarm_count(const NeapSwarm *swarm) {
  return swarm->count;
}

bool neap_swarm_reserve(const NeapSwarm *swarm, NeapStore *store, size_t bytes) {
  if (store->block && bytes <= store->bytes) return true;
  size_t room = bytes + (store->block ? bytes / 4 : 0) + 64;
  swarm->home->free(store->block);
  *store = (NeapStore){swarm->home->allocate(swarm, room), room};
  return store->block != NULL;
}

static size_t row_bytes(const NeapSwarm *swarm, int slot) {
  return (size_t)neap_swarm_slot(swarm, slot).width * sizeof(float);
}

// A column as it is stored, from those of the fields that lie in it. NULL is a failure.
static float *interleave(const NeapSwarm *swarm, int slot, const NeapTensor *const *tensors) {
  int width = neap_swarm_slot(swarm, slot).width;
  size_t bytes = row_bytes(swarm, slot) * (size_t)(swarm->rows + 1);
  float *column = neap_allocate(bytes);
  if (column) memset(column, 0, bytes);
  for (const NeapSwarmField *field = swarm->kind->fields; column && field->name; field++, tensors++) {
    int parts = field->slot != slot || !*tensors ? 0 : field->is_vector ? swarm->bins.dim : 1;
    for (int part = 0; part < parts; part++)
      for (int64_t row = 0; row < swarm->count; row++)
        column[row * width + field->component + part] = (*tensors)->floats[row * parts + part];
  }
  return column;
}

static bool load_slot(NeapSwarm *swarm, int slot, const NeapTensor *const *tensors) {
  size_t bytes = row_bytes(swarm, slot) * (size_t)(swarm->rows + 1);
  bool is_given = false;
  for (int i = 0; swarm->kind->fields[i].name; i++)
    is_given |= tensors[i] && swarm->kind->fields[i].slot == slot;
  float *column = is_given ? interleave(swarm, slot, tensors) : NULL;
  bool ok = (column || !is_given) && neap_swarm_reserve(swarm, &swarm->slots[slot], bytes) &&
            swarm->home->write(swarm->slots[slot].block, 0, column, bytes);
  neap_free(column);
  return ok;
}

bool neap_swarm_load(NeapSwarm *swarm, const NeapTensor *const *fields) {
  const NeapSwarmKind *kind = swarm->kind;
  NEAP_REQUIRE(fields[0], "%s: the particles have no %s", kind->name, kind->fields[0].name);
  int64_t count = fields[0]->shape.size[0];
  for (int i = 0; kind->fields[i].name; i++) {
    const NeapSwarmField *field = &kind->fields[i];
    NeapShape shape = field->is_vector ? NEAP_SHAPE(count, swarm->bins.dim) : NEAP_SHAPE(count);
    NEAP_REQUIRE(!fields[i] || (fields[i]->type == NEAP_FLOAT32 && neap_same_shape(fields[i]->shape, shape)),
                 "%s: the particles' %s must be float32 of shape %s, but is %s of shape %s", kind->name,
                 field->name, neap_shape_text(shape).text, neap_type_name(fields[i]->type),
                 neap_shape_text(fields[i]->shape).text);
  }
  NEAP_REQUIRE(count <= NEAP_MAX_SWARM, "%s: there are at most %d particles", kind->name, NEAP_MAX_SWARM);
  swarm->count = (int)count, swarm->is_listed = false;
  swarm->rows = (int)neap_divide_up(count, NEAP_DEVICE_BUNDLE) * NEAP_DEVICE_BUNDLE;
  bool ok = true;
  for (int slot = 0; ok && slot < ALL_SLOTS; slot++)
    ok = row_bytes(swarm, slot) == 0 || load_slot(swarm, slot, fields);
  size_t bytes = (size_t)swarm->rows * sizeof(int32_t);
  ok = ok && neap_swarm_renumber(swarm) && neap_swarm_reserve(swarm, &swarm->lengths, bytes) &&
       swarm->home->write(swarm->lengths.block, 0, NULL, bytes);
  if (!ok) swarm->count = swarm->rows = 0;
  return ok;
}

bool neap_swarm_renumber(NeapSwarm *swarm) {
  if (swarm->count == 0) return true;
  size_t bytes = (size_t)swarm->count * sizeof(int32_t);
  int32_t *rows = neap_allocate(bytes);
  for (int32_t row = 0; rows && row < swarm->count; row++) rows[row] = row;
  bool ok = rows && swarm->home->write(swarm->slots[ORIGINS].block, 0, rows, bytes);
  neap_free(rows);
  return ok;
}

static void *fetch(const NeapSwarm *swarm, int slot) {
  return swarm->home->fetch(swarm->slots[slot].block, row_bytes(swarm, slot) * (size_t)swarm->count);
}

bool neap_swarm_read(NeapTensor *out, const NeapSwarm *swarm, const NeapSwarmField *field) {
  int parts = field->is_vector ? swarm->bins.dim : 1, width = neap_swarm_slot(swarm, field->slot).width;
  if (!neap_empty(out, field->is_vector ? NEAP_SHAPE(swarm->count, parts) : NEAP_SHAPE(swarm->count)))
    return false;
  float *column = swarm->count > 0 ? fetch(swarm, field->slot) : NULL;
  for (int part = 0; column && part < parts; part++)
    for (int64_t row = 0; row < swarm->count; row++)
      out->floats[row * parts + part] = column[row * width + field->component + part];
  neap_free(column);
  return column || swarm->count == 0;
}

bool neap_swarm_origins(NeapTensor *out, const NeapSwarm *swarm) {
  if (!neap_empty_as(out, NEAP_INT64, NEAP_SHAPE(swarm->count))) return false;
  int32_t *rows = swarm->count > 0 ? fetch(swarm, ORIGINS) : NULL;
  for (int row = 0; rows && row < swarm->count; row++) out->integers[row] = rows[row] + 1;
  neap_free(rows);
  return rows || swarm->count == 0;
}

bool neap_swarm_share(NeapSwarm *swarm, int slot, const void *table, size_t bytes) {
  return swarm->home->share(swarm, slot, table, bytes);
}

bool neap_swarm_blank(NeapSwarm *swarm, int slot, size_t bytes) {
  return neap_swarm_reserve(swarm, &swarm->slots[slot], bytes) &&
         swarm->home->write(swarm->slots[slot].block, 0, NULL, bytes);
}

bool neap_swarm_meet(NeapSwarm *swarm, int slot, const NeapObstacles *obstacles) {
  size_t bytes = (size_t)obstacles->count * sizeof(NeapObstacle);
  if (bytes == 0) return true;
  bool has_samples = swarm->met && swarm->met_samples == obstacles->samples_version;
  if (has_samples && swarm->met_count == obstacles->count && memcmp(swarm->met, obstacles->items, bytes) == 0)
    return true;
  neap_free(swarm->met);
  swarm->met = NULL;
  if (!neap_swarm_share(swarm, slot, obstacles->items, bytes) ||
      !(has_samples ||
        neap_swarm_share(swarm, slot + 1, obstacles->samples, obstacles->sample_count * sizeof(float))))
    return false;
  swarm->met = swarm->gpu ? neap_allocate(bytes) : NULL;
  if (swarm->met) memcpy(swarm->met, obstacles->items, bytes);
  swarm->met_count = obstacles->count, swarm->met_samples = obstacles->samples_version;
  return true;
}

static bool set_padding(NeapSwarm *swarm, int slot, float place) {
  float padding[4] = {place, place, place, 0};
  return swarm->home->write(swarm->slots[slot].block, (size_t)swarm->rows * sizeof padding, padding,
                            sizeof padding);
}

// Columns trade their storage as they are sorted, so the far particle is taken out for that time.
bool neap_swarm_search(NeapSwarm *swarm) {
  if (swarm->count == 0) return true;
  bool ok = neap_proceed() && set_padding(swarm, 0, 0) && swarm->home->sort(swarm) &&
            set_padding(swarm, 0, NEAP_FAR);
  for (swarm->is_listed = false; ok && !swarm->is_listed;) {
    int longest = 0;
    ok = neap_swarm_reserve(swarm, &swarm->links,
                            (size_t)swarm->rows * (size_t)swarm->capacity * sizeof(int32_t)) &&
         swarm->home->list(swarm, &longest) &&
         (longest < NEAP_MAX_NEIGHBOURS ||
          NEAP_FAIL("%s: the particles are too crowded: one has %d neighbours or more", swarm->kind->name,
                    NEAP_MAX_NEIGHBOURS));
    swarm->is_listed = ok && longest <= swarm->capacity;
    if (ok && !swarm->is_listed) swarm->capacity = (longest + 15) / 8 * 8;
  }
  ok = ok && (!swarm->kind->has_pairs ||
              neap_swarm_reserve(swarm, &swarm->pairs,
                                 (size_t)swarm->rows * (size_t)swarm->capacity * sizeof(float)));
  if (!ok) swarm->count = swarm->rows = 0;
  return ok;
}

bool neap_swarm_run(NeapSwarm *swarm, const char *pass, const void *constants, size_t bytes) {
  return neap_swarm_run_over(swarm, swarm->count, pass, constants, bytes);
}

bool neap_swarm_run_over(NeapSwarm *swarm, int count, const char *pass, const void *constants, size_t bytes) {
  const NeapPass *entry = swarm->kind->passes();
  while (entry->name && strcmp(entry->name, pass) != 0) entry++;
  NEAP_REQUIRE(entry->name, "%s: has no pass '%s'", swarm->kind->name, pass);
  return count == 0 || swarm->home->run(swarm, count, entry, constants, bytes);
}

void neap_swarm_swap(NeapSwarm *swarm, int first, int second) {
  NeapStore kept = swarm->slots[first];
  swarm->slots[first] = swarm->slots[second], swarm->slots[second] = kept;
}

bool neap_swarm_total(NeapTotals *totals, NeapSwarm *swarm, int slot) {
  *totals = (NeapTotals){0};
  return swarm->count == 0 || swarm->home->total(totals, swarm, slot);
}

bool neap_swarm_total_groups(double *sums, NeapSwarm *swarm, int slot, int groups) {
  memset(sums, 0, 3 * (size_t)groups * sizeof *sums);
  return swarm->count == 0 || groups == 0 || swarm->home->total_groups(sums, swarm, slot, groups);
}
