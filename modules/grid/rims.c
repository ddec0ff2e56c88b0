// The stages that go through the cells which solids cut.

#include "core/simd.h"
#include "grid/adjoint.h"
#include "grid/cuts.h"

// A scalar fades once the openings of its cell add up to less than this.
static const float CLOSING = 1;

static float total_opening(const NeapSolids *solids, const NeapRim *rim) {
  return rim->opening * (float)(2 * solids->grid.dim);
}

static void seed_opening(float *by_distances, const NeapSolids *solids, int32_t face, float seed) {
  if (face >= 0) by_distances[face] += seed * neap_opening(solids->distances.floats[face]).slope;
}

void neap_rim_form(const NeapSolids *solids, NeapRimForm form) {
  int sides = 2 * solids->grid.dim;
  for (const NeapRim *rim = solids->rims; rim < solids->rims + solids->rim_count; rim++) {
    float cell = form.cells ? form.factor * form.cells[rim->offset] : 0;
    float outflow = 0, divergence = 0;
    for (int side = 0; side < sides; side++) {
      int32_t face = rim->faces[side];
      if (face < 0) continue;
      float sign = side % 2 ? 1 : -1, weight = rim->opening - (form.is_whole ? 1 : solids->openings[face]),
            speed = form.speeds ? sign * form.speeds[face] : 0;
      outflow += weight * speed;
      divergence += speed;
      if (form.by_speeds) form.by_speeds[face] += sign * weight * cell;
      if (form.by_distances && !form.is_whole) seed_opening(form.by_distances, solids, face, -cell * speed);
    }
    if (form.by_cells) form.by_cells[rim->offset] += form.factor * outflow;
    for (int side = 0; form.by_distances && side < sides; side++)
      seed_opening(form.by_distances, solids, rim->faces[side], cell * divergence / (float)sides);
  }
}

static void fill_closed_cells(float *first_cell, const NeapSolids *solids, float value) {
  int at[3];
  for (const NeapCut *cut = solids->cells; cut < solids->cells + solids->cell_count; cut++) {
    if (!cut->fixed) continue;
    neap_cut_cell(at, &solids->grid, cut);
    first_cell[neap_offset(&solids->grid, at)] = value;
  }
}

static void fade(float *first_cell, const NeapSolids *solids) {
  fill_closed_cells(first_cell, solids, 0);
  for (const NeapRim *rim = solids->rims; rim < solids->rims + solids->rim_count; rim++)
    first_cell[rim->offset] *= neap_smooth_step(total_opening(solids, rim), 0, CLOSING).value;
}

static bool clear_adjoint(const NeapBackward *pass) {
  const NeapSolids *solids = pass->objects[0];
  const NeapGrid *grid = &solids->grid;
  if (!neap_fold_seed(&pass->gradients[0], (NeapField){grid, NEAP_CELL_SCALAR, &pass->seeds[0]}, NULL) ||
      !neap_zero_gradients(pass, 1))
    return false;
  float *seeds = neap_component(grid, &pass->gradients[0], 0);
  for (const NeapRim *rim = solids->rims; pass->wanted[1] && rim < solids->rims + solids->rim_count; rim++) {
    float seed = seeds[rim->offset] * neap_component(grid, &pass->saved[0], 0)[rim->offset] *
                 neap_smooth_step(total_opening(solids, rim), 0, CLOSING).slope;
    for (int side = 0; side < 2 * grid->dim; side++)
      seed_opening(pass->gradients[1].floats, solids, rim->faces[side], seed);
  }
  fade(seeds, solids);
  return true;
}

bool neap_clear_solids(NeapTensor *out, NeapField scalar, const NeapSolids *solids) {
  if (!neap_field_expect("clear_solids", scalar, &solids->grid, NEAP_CELL_SCALAR) ||
      !neap_field_copy(out, scalar))
    return false;
  fade(neap_component(scalar.grid, out, 0), solids);
  neap_refill((NeapField){scalar.grid, scalar.kind, out});
  return NEAP_RECORD("clear_solids", clear_adjoint, NEAP_INPUTS(scalar.samples, &solids->distances),
                     NEAP_OUTPUTS(out),
                     NEAP_SAVED(neap_is_tracked(&solids->distances) ? scalar.samples : NULL),
                     NEAP_OBJECTS(neap_solids_free, solids));
}

// Before it is clamped.
static float cover_of(const NeapSolids *solids, const NeapRim *rim) {
  float total = 0;
  for (int side = 0; side < 2 * solids->grid.dim; side++)
    total += rim->faces[side] < 0 ? 2 : solids->distances.floats[rim->faces[side]];
  return 0.5F - total / (float)(2 * solids->grid.dim);
}

static bool cover_adjoint(const NeapBackward *pass) {
  const NeapSolids *solids = pass->objects[0];
  const NeapGrid *grid = &solids->grid;
  NeapTensor own = {0};
  bool ok = neap_fold_seed(&own, (NeapField){grid, NEAP_CELL_SCALAR, &pass->seeds[0]}, NULL) &&
            neap_zero_gradients(pass, 0);
  for (const NeapRim *rim = solids->rims; ok && rim < solids->rims + solids->rim_count; rim++) {
    float cover = cover_of(solids, rim), seed = neap_component(grid, &own, 0)[rim->offset];
    for (int side = 0; cover > 0 && cover < 1 && side < 2 * grid->dim; side++)
      if (rim->faces[side] >= 0) pass->gradients[0].floats[rim->faces[side]] -= seed / (float)(2 * grid->dim);
  }
  neap_release(&own);
  return ok;
}

bool neap_solids_cover(NeapTensor *out, const NeapSolids *solids) {
  if (!neap_zeros(out, NEAP_SHAPE(1, solids->grid.size))) return false;
  float *cells = neap_component(&solids->grid, out, 0);
  fill_closed_cells(cells, solids, 1);
  for (const NeapRim *rim = solids->rims; rim < solids->rims + solids->rim_count; rim++)
    cells[rim->offset] = neap_minf(neap_maxf(cover_of(solids, rim), 0), 1);
  neap_refill((NeapField){&solids->grid, NEAP_CELL_SCALAR, out});
  return NEAP_RECORD("solid", cover_adjoint, NEAP_INPUTS(&solids->distances), NEAP_OUTPUTS(out),
                     NEAP_OBJECTS(neap_solids_free, solids));
}
