// The bodies' term of the pressure problem. Its rows are worked out once, since a solve applies it often.

#include "grid/coupling.h"

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "grid/rigid.h"

// Adds to the row of this cell and body, which is new or among those from `first` on.
static void add_levers(NeapCoupling *coupling, NeapLever *first, NeapLever part, float weight) {
  NeapLever *row = first, *end = coupling->levers + coupling->lever_count;
  while (row < end && row->body != part.body) row++;
  if (row == end) *row = (NeapLever){part.offset, part.body, {0}}, coupling->lever_count++;
  for (int i = 0; i < 6; i++) row->levers[i] += weight * part.levers[i];
}

static void add_rim(NeapCoupling *coupling, const NeapRim *rim) {
  const NeapSolids *solids = coupling->solids;
  NeapLever *first = coupling->levers + coupling->lever_count;
  int dim = solids->grid.dim;
  for (int side = 0; side < 2 * dim; side++) {
    int32_t face = rim->faces[side];
    for (int rank = 0; face >= 0 && rank < 2 && solids->faces[face].pieces[rank] >= 0; rank++) {
      NeapLever part = {.offset = rim->offset};
      part.body = neap_face_levers(part.levers, solids, coupling->centres, side / 2, face, rank);
      if (part.body * neap_twist_length(dim) < coupling->freedoms)
        add_levers(coupling, first, part, (side % 2 ? 1.F : -1.F) * (rim->opening - solids->openings[face]));
    }
  }
}

bool neap_coupling_init(NeapCoupling *coupling, const NeapSolids *solids, const NeapTensor *centres,
                        const NeapTensor *mobility) {
  int dim = solids->grid.dim, length = neap_twist_length(dim), all = solids->body_count * length;
  int64_t side = mobility->shape.size[0];
  *coupling =
      (NeapCoupling){solids, centres->floats, mobility->floats, (int)side, .cell = pow(solids->grid.dx, dim)};
  NEAP_REQUIRE(
      mobility->type == NEAP_FLOAT32 && neap_same_shape(mobility->shape, NEAP_SHAPE(side, side)) &&
          side % length == 0 && side <= all,
      "project: the mobility must have a row and a column for each number of the first bodies' twists");
  // A cell has the two bodies of each face at most.
  int64_t most = solids->rim_count * neap_min(side / length, 4 * (int64_t)dim);
  coupling->levers = neap_allocate((size_t)most * sizeof *coupling->levers);
  if (!neap_require_centres(centres, solids) || !coupling->levers ||
      !neap_zeros_as(&coupling->wrenches, NEAP_FLOAT64, NEAP_SHAPE(all)) ||
      !neap_zeros(&coupling->twists, NEAP_SHAPE(all)))
    return false;
  for (int64_t i = 0; i < solids->rim_count; i++) add_rim(coupling, &solids->rims[i]);
  return true;
}

void neap_coupling_release(NeapCoupling *coupling) {
  neap_free(coupling->levers);
  neap_release(&coupling->wrenches);
  neap_release(&coupling->twists);
}

// Sets the twists from the wrenches, and returns the dot product of the two.
static double mobilize(const NeapCoupling *coupling) {
  const double *wrenches = coupling->wrenches.doubles;
  double work = 0;
  for (int64_t i = 0; i < coupling->freedoms; i++) {
    double twist = 0;
    for (int j = 0; j < coupling->freedoms; j++)
      twist += coupling->mobility[i * coupling->freedoms + j] * wrenches[j];
    coupling->twists.floats[i] = (float)twist;
    work += twist * wrenches[i];
  }
  return work;
}

double neap_coupling_apply(void *context, const float *cells, float *image) {
  const NeapCoupling *coupling = context;
  const NeapLever *end = coupling->levers + coupling->lever_count;
  int length = neap_twist_length(coupling->solids->grid.dim);
  memset(coupling->wrenches.data, 0, neap_bytes(&coupling->wrenches));
  for (const NeapLever *row = coupling->levers; row < end; row++)
    for (int i = 0; i < length; i++)
      coupling->wrenches.doubles[row->body * length + i] +=
          coupling->cell * row->levers[i] * cells[row->offset];
  double work = mobilize(coupling);
  for (const NeapLever *row = coupling->levers; row < end; row++) {
    float outflow = 0;
    for (int i = 0; i < length; i++)
      outflow += row->levers[i] * coupling->twists.floats[row->body * length + i];
    image[row->offset] += outflow;
  }
  return work / coupling->cell;
}

static void push_bodies(const NeapCoupling *coupling, const float *push) {
  memset(coupling->wrenches.data, 0, neap_bytes(&coupling->wrenches));
  neap_rigid_form(coupling->solids, (NeapRigidForm){.centres = coupling->centres,
                                                    .values = push,
                                                    .by_twists = coupling->wrenches.doubles,
                                                    .cell = coupling->cell});
  mobilize(coupling);
}

void neap_coupling_answer(const NeapCoupling *coupling, float *speeds, const float *push) {
  push_bodies(coupling, push);
  neap_rigid_form(coupling->solids, (NeapRigidForm){.centres = coupling->centres,
                                                    .twists = coupling->twists.floats,
                                                    .by_values = speeds,
                                                    .cell = 1});
}

bool neap_coupling_adjoint(const NeapCoupling *coupling, const NeapTensor gradients[3], float *by_push,
                           const float *seed, const float *push) {
  NeapRigidForm form = {.centres = coupling->centres,
                        .values = seed,
                        .twists = coupling->twists.floats,
                        .by_centres = gradients[0].floats,
                        .by_shares = gradients[2].floats,
                        .cell = 1};
  NeapTensor pushed = {0};
  push_bodies(coupling, push);
  if (!neap_convert(&pushed, &coupling->wrenches, NEAP_FLOAT32)) return false;
  neap_rigid_form(coupling->solids, form);
  push_bodies(coupling, seed);
  form.values = push, form.by_values = by_push;
  neap_rigid_form(coupling->solids, form);
  for (int64_t i = 0; i < coupling->freedoms; i++)
    for (int j = 0; j < coupling->freedoms; j++)
      gradients[1].floats[i * coupling->freedoms + j] +=
          (float)(coupling->wrenches.doubles[i] / coupling->cell) * pushed.floats[j];
  neap_release(&pushed);
  return true;
}
