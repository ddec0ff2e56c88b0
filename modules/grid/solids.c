// Solids as a whole, and the stages that only go through their lists. cuts.c makes the lists.

#include "grid/solids.h"

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "core/tape.h"
#include "grid/cuts.h"

enum { MAX_COPIES = 27 };
_Static_assert(MAX_COPIES *NEAP_MAX_SOLIDS <= INT16_MAX, "a face names its piece in 16 bits");

// Dividing by a smaller opening would magnify noise. Such a face carries little, and tends to the solid's
// speed.
static const float NARROWEST = 0.25F;

// Along each periodic axis, the copy whose middle is in the box and its two neighbours. A body that spans
// the period is not repeated.
static void add_pieces(NeapSolids *solids, int body, const NeapSolid *shape, double interval) {
  const NeapGrid *grid = &solids->grid;
  NeapMotion motion = neap_geometry_motion(shape->before, shape->now, shape->after, interval);
  double least[3], most[3], period[3] = {0}, home[3] = {0};
  int low[3] = {0}, high[3] = {0}, at[3];
  neap_geometry_bounds(shape->now, least, most);
  for (int axis = 0; axis < grid->dim; axis++) {
    period[axis] = grid->cells[axis] * grid->dx;
    if (!neap_is_periodic(grid, axis) || !(fabs(most[axis] - least[axis]) < period[axis])) continue;
    home[axis] = -floor((least[axis] + most[axis]) / 2 / period[axis]);
    low[axis] = -1, high[axis] = 1;
  }
  NEAP_FOR_BOX(at, low, high) {
    NeapPiece *piece = &solids->pieces[solids->piece_count++];
    piece->body = body;
    for (int axis = 0; axis < 3; axis++) {
      piece->shift[axis] = (home[axis] + at[axis]) * period[axis];
      piece->centre[axis] = motion.position[axis] + piece->shift[axis];
    }
  }
}

bool neap_ledger_open(NeapTensor *ledger, const NeapSolids *solids) {
  return !solids->body_count || neap_zeros_as(ledger, NEAP_FLOAT64, NEAP_SHAPE(solids->body_count, 6));
}

// The volume around a face: half a cell's on a side.
static double face_volume(const NeapGrid *grid, int axis, const NeapCutFace *face) {
  bool on_side = !neap_is_periodic(grid, axis) && face->at[axis] % grid->cells[axis] == 0;
  return (on_side ? 0.5 : 1) * grid->dx * grid->dx * (grid->dim == 3 ? grid->dx : 1);
}

void neap_ledger_enter(const NeapTensor *ledger, const NeapSolids *solids, int axis, const NeapCutFace *face,
                       double change) {
  const NeapGrid *grid = &solids->grid;
  const NeapPiece *piece = &solids->pieces[face->piece];
  double *totals = ledger->doubles + 6 * (int64_t)piece->body,
         momentum = change * face_volume(grid, axis, face);
  totals[axis] += momentum;
  for (int turn = 1; turn <= 2; turn++) {
    int across = (axis + turn) % 3;
    if (across >= grid->dim) continue;
    double arm = (face->at[across] + 0.5) * grid->dx - piece->centre[across];
    totals[3 + (3 - axis - across)] += (turn == 1 ? -arm : arm) * momentum;
  }
}

bool neap_ledger_close(NeapTensor *impulse, NeapTensor *ledger, bool ok) {
  ok = ok && (!ledger->storage || neap_convert(impulse, ledger, NEAP_FLOAT32));
  neap_release(ledger);
  return ok;
}

static bool find_bulks(NeapSolids *solids) {
  NeapTensor ledger = {0};
  if (!neap_ledger_open(&ledger, solids)) return false;
  for (int body = 0; body < solids->body_count; body++) solids->bulks[body] = (NeapBulk){0};
  for (int axis = 0; axis < solids->grid.dim; axis++) {
    for (int64_t i = 0; i < solids->face_counts[axis]; i++) {
      const NeapCutFace *face = &solids->faces[axis][i];
      neap_ledger_enter(&ledger, solids, axis, face, (1.0 - face->open) * face->speed);
      solids->bulks[solids->pieces[face->piece].body].volume +=
          (1.0 - face->open) * face_volume(&solids->grid, axis, face) / solids->grid.dim;
    }
  }
  for (int64_t body = 0; body < solids->body_count; body++)
    memcpy(solids->bulks[body].spin, ledger.doubles + 6 * body + 3, sizeof solids->bulks->spin);
  neap_release(&ledger);
  return true;
}

static bool place_bodies(NeapSolids *solids, const NeapSolid *bodies, double interval) {
  int count = solids->body_count;
  solids->pieces = neap_allocate((size_t)count * MAX_COPIES * sizeof *solids->pieces);
  solids->bulks = neap_allocate((size_t)count * sizeof *solids->bulks);
  if (!solids->pieces || !solids->bulks || !neap_zeros(&solids->parameters, (NeapShape){0})) return false;
  const NeapTensor *parameters[NEAP_MAX_SOLIDS];
  for (int body = 0; body < count; body++) {
    NEAP_REQUIRE(neap_geometry_dim(bodies[body].now) == solids->grid.dim,
                 "a solid has %d axes, where %d are needed", neap_geometry_dim(bodies[body].now),
                 solids->grid.dim);
    parameters[body] = neap_geometry_parameters(bodies[body].now);
    add_pieces(solids, body, &bodies[body], interval);
  }
  return neap_find_cuts(solids, bodies, interval) && find_bulks(solids) &&
         NEAP_RECORD("solids", NULL, .inputs = parameters, .input_count = count,
                     NEAP_OUTPUTS(&solids->parameters));
}

static bool pose_pressure(NeapSolids *solids, NeapSolver solver) {
  const NeapGrid *grid = &solids->grid;
  NeapPoissonProblem problem = {.dim = grid->dim,
                                .count = {grid->cells[0], grid->cells[1], grid->cells[2]},
                                .cuts = solids->cells,
                                .cut_count = solids->cell_count};
  for (int side = 0; side < 2 * grid->dim; side++) {
    NeapSide kind = grid->sides[side / 2][side % 2];
    problem.ends[side / 2][side % 2] = kind == NEAP_OPEN       ? NEAP_ZERO_AT_FACE
                                       : kind == NEAP_PERIODIC ? NEAP_WRAP
                                                               : NEAP_NO_FLUX;
  }
  solids->pressure = neap_poisson_new(&problem, solver);
  return solids->pressure != NULL;
}

NeapSolids *neap_solids_new(const NeapGrid *grid, const NeapSolid *bodies, int count, double interval,
                            NeapSolver solver) {
  NEAP_REQUIRE(count <= NEAP_MAX_SOLIDS,
               "there are %d solids, but at most %d are taken: join some by a union", count, NEAP_MAX_SOLIDS);
  NeapSolids *solids = neap_allocate(sizeof *solids);
  if (!solids) return NULL;
  *solids = (NeapSolids){.grid = *grid, .body_count = count};
  if ((count == 0 || place_bodies(solids, bodies, interval)) && pose_pressure(solids, solver)) return solids;
  neap_solids_free(solids);
  return NULL;
}

void neap_solids_free(NeapSolids *solids) {
  if (!solids) return;
  for (int axis = 0; axis < 3; axis++) neap_free(solids->faces[axis]);
  neap_free(solids->pieces);
  neap_free(solids->bulks);
  neap_free(solids->cells);
  neap_free(solids->cell_distances);
  neap_poisson_free(solids->pressure);
  neap_release(&solids->parameters);
  neap_free(solids);
}

NeapBulk neap_solids_bulk(const NeapSolids *solids, int body) {
  return solids->bulks[body];
}

bool neap_fluid_velocity(NeapTensor *out, NeapTensor *impulse, NeapField velocity, const NeapSolids *solids) {
  const NeapGrid *grid = &solids->grid;
  if (!neap_field_expect("fluid_velocity", velocity, grid, NEAP_FACE_VECTOR)) return false;
  NeapTensor ledger = {0};
  bool ok = neap_field_copy(out, velocity) && neap_ledger_open(&ledger, solids);
  for (int axis = 0; ok && axis < grid->dim; axis++) {
    for (int64_t i = 0; i < solids->face_counts[axis]; i++) {
      const NeapCutFace *face = &solids->faces[axis][i];
      float *sample = neap_component(grid, out, axis) + neap_offset(grid, face->at);
      float own = face->open > 0 ? face->speed + (*sample - face->speed) / neap_maxf(face->open, NARROWEST)
                                 : face->speed;
      neap_ledger_enter(&ledger, solids, axis, face, own - *sample);
      *sample = own;
    }
  }
  if (ok) neap_refill((NeapField){grid, NEAP_FACE_VECTOR, out});
  return neap_ledger_close(impulse, &ledger, ok) &&
         NEAP_RECORD("fluid_velocity", NULL, NEAP_INPUTS(velocity.samples, neap_solids_input(solids)),
                     .outputs = (NeapTensor *[]){out, impulse}, .output_count = 1 + (solids->body_count > 0));
}

bool neap_covered_impulse(NeapTensor *impulse, NeapField before, NeapField after, const NeapSolids *solids) {
  const NeapGrid *grid = &solids->grid;
  if (!neap_field_expect("covered_impulse", before, grid, NEAP_FACE_VECTOR) ||
      !neap_field_expect("covered_impulse", after, grid, NEAP_FACE_VECTOR))
    return false;
  NEAP_REQUIRE(solids->body_count > 0, "covered_impulse: there are no solids");
  NeapTensor ledger = {0};
  bool ok = neap_ledger_open(&ledger, solids);
  for (int axis = 0; ok && axis < grid->dim; axis++) {
    for (int64_t i = 0; i < solids->face_counts[axis]; i++) {
      const NeapCutFace *face = &solids->faces[axis][i];
      int64_t at = neap_offset(grid, face->at);
      float change =
          neap_component(grid, after.samples, axis)[at] - neap_component(grid, before.samples, axis)[at];
      neap_ledger_enter(&ledger, solids, axis, face, (1.0 - face->open) * change);
    }
  }
  return neap_ledger_close(impulse, &ledger, ok) &&
         NEAP_RECORD("covered_impulse", NULL,
                     NEAP_INPUTS(before.samples, after.samples, neap_solids_input(solids)),
                     NEAP_OUTPUTS(impulse));
}

static float *cut_sample(const NeapSolids *solids, const NeapTensor *scalar, int64_t cut) {
  int at[3];
  neap_cut_cell(at, &solids->grid, &solids->cells[cut]);
  return neap_component(&solids->grid, scalar, 0) + neap_offset(&solids->grid, at);
}

bool neap_clear_solids(NeapTensor *out, NeapField scalar, const NeapSolids *solids) {
  if (!neap_field_expect("clear_solids", scalar, &solids->grid, NEAP_CELL_SCALAR) ||
      !neap_field_copy(out, scalar))
    return false;
  for (int64_t i = 0; i < solids->cell_count; i++)
    if (solids->cells[i].fixed) *cut_sample(solids, out, i) = 0;
  neap_refill((NeapField){scalar.grid, scalar.kind, out});
  return NEAP_RECORD("clear_solids", NULL, NEAP_INPUTS(scalar.samples, neap_solids_input(solids)),
                     NEAP_OUTPUTS(out));
}

bool neap_solids_cover(NeapTensor *out, const NeapSolids *solids) {
  if (!neap_zeros(out, NEAP_SHAPE(1, solids->grid.size))) return false;
  for (int64_t i = 0; i < solids->cell_count; i++)
    *cut_sample(solids, out, i) = neap_minf(neap_maxf(0.5F - solids->cell_distances[i], 0), 1);
  neap_refill((NeapField){&solids->grid, NEAP_CELL_SCALAR, out});
  return NEAP_RECORD("solid", NULL, NEAP_INPUTS(neap_solids_input(solids)), NEAP_OUTPUTS(out));
}
