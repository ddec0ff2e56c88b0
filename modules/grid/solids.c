// Solids as a whole, and the stages that only go through their faces. cuts.c makes the lists.

#include "grid/solids.h"

#include <math.h>

#include "core/elementwise.h"
#include "core/memory.h"
#include "core/simd.h"
#include "grid/adjoint.h"
#include "grid/cuts.h"

enum { MAX_COPIES = 27 };
_Static_assert(MAX_COPIES *NEAP_MAX_SOLIDS <= INT16_MAX, "a face names its piece in 16 bits");

// Dividing by a smaller opening would magnify noise. Such a face carries little, and tends to the solid's
// speed.
static const float NARROW = 0.2F;

// Along each periodic axis, the copy whose middle is in the box and its two neighbours. A body that spans
// the period is not repeated.
static void add_pieces(NeapSolids *solids, int body) {
  const NeapGrid *grid = &solids->grid;
  double least[3], most[3], period[3] = {0}, home[3] = {0};
  int low[3] = {0}, high[3] = {0}, at[3];
  neap_geometry_bounds(solids->bodies[body].now, least, most);
  for (int axis = 0; axis < grid->dim; axis++) {
    period[axis] = grid->cells[axis] * grid->dx;
    if (!neap_is_periodic(grid, axis) || !(fabs(most[axis] - least[axis]) < period[axis])) continue;
    home[axis] = -floor((least[axis] + most[axis]) / 2 / period[axis]);
    low[axis] = -1, high[axis] = 1;
  }
  NEAP_FOR_BOX(at, low, high) {
    NeapPiece *piece = &solids->pieces[solids->piece_count++];
    piece->body = body;
    for (int axis = 0; axis < 3; axis++) piece->shift[axis] = (home[axis] + at[axis]) * period[axis];
  }
}

static bool place_bodies(NeapSolids *solids, const NeapSolid *bodies, int count) {
  solids->bodies = neap_allocate((size_t)count * sizeof *bodies);
  solids->pieces = neap_allocate((size_t)count * MAX_COPIES * sizeof *solids->pieces);
  if (!solids->bodies || !solids->pieces) return false;
  for (const NeapSolid *body = bodies; body < bodies + count; body++) {
    NEAP_REQUIRE(neap_geometry_dim(body->now) == solids->grid.dim, "a solid has %d axes, where %d are needed",
                 neap_geometry_dim(body->now), solids->grid.dim);
    neap_retain((void *)body->before), neap_retain((void *)body->now), neap_retain((void *)body->after);
    solids->bodies[solids->body_count] = *body;
    add_pieces(solids, solids->body_count++);
  }
  return neap_find_cuts(solids);
}

NeapSolids *neap_solids_new(const NeapGrid *grid, const NeapSolid *bodies, int count, double interval,
                            NeapSolver solver) {
  NEAP_REQUIRE(count <= NEAP_MAX_SOLIDS,
               "there are %d solids, but at most %d are taken: join some by a union", count, NEAP_MAX_SOLIDS);
  NeapSolids *solids = neap_allocate(sizeof *solids);
  if (!solids) return NULL;
  *solids = (NeapSolids){.grid = *grid, .solver = solver, .interval = interval};
  if (place_bodies(solids, bodies, count)) return solids;
  neap_solids_free(solids);
  return NULL;
}

void neap_solids_free(void *block) {
  NeapSolids *solids = block;
  if (solids && !neap_is_shared(solids)) {
    for (const NeapSolid *body = solids->bodies; body && body < solids->bodies + solids->body_count; body++) {
      const NeapGeometry *shapes[] = {body->before, body->now, body->after};
      for (int i = 0; i < 3; i++) neap_geometry_release((void *)shapes[i]);
    }
    void *lists[] = {solids->bodies,   solids->pieces, solids->faces,
                     solids->openings, solids->cells,  solids->rims};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) neap_free(lists[i]);
    neap_poisson_free(solids->pressure);
    neap_release(&solids->distances);
    neap_release(&solids->shares);
  }
  neap_free(solids);
}

bool neap_solids_are_resolved(const NeapSolids *solids) {
  return solids->is_resolved;
}

const NeapPoisson *neap_solids_pressure(const NeapSolids *solids) {
  if (solids->pressure) return solids->pressure;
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
  return ((NeapSolids *)solids)->pressure = neap_poisson_new(&problem, solids->solver);
}

bool neap_require_by_face(const char *operation, const NeapTensor *values, const NeapSolids *solids) {
  NEAP_REQUIRE(!values ||
                   (values->type == NEAP_FLOAT32 && neap_same_shape(values->shape, neap_by_face(solids))),
               "%s: the values are not those of these solids' faces", operation);
  return true;
}

// Exchanges the listed faces that closed sides hold with values by face.
static void swap_held(float *a, float *b, const NeapSolids *solids) {
  NEAP_FOR_FACES(axis, face, solids) {
    if (neap_cut_weight(solids, axis, face) != 0) continue;
    int64_t index = neap_face_index(solids, axis, face);
    float held = a[index];
    a[index] = b[face];
    b[face] = held;
  }
}

bool neap_fill_around_cuts(const NeapTensor *velocity, const NeapTensor *like, const NeapSolids *solids) {
  const NeapGrid *grid = &solids->grid;
  NeapTensor held = {0};
  if (!neap_zeros(&held, neap_by_face(solids))) return false;
  swap_held(velocity->floats, held.floats, solids);
  for (int axis = 0; axis < grid->dim; axis++) {
    NeapLattice lattice = neap_lattice_like((NeapField){grid, NEAP_FACE_VECTOR, like}, axis);
    neap_fill_sides(&lattice, neap_component(grid, velocity, axis));
  }
  swap_held(velocity->floats, held.floats, solids);
  neap_release(&held);
  return true;
}

bool neap_fold_around_cuts(NeapTensor *out, const NeapTensor *seed, const NeapTensor *like,
                           const NeapSolids *solids) {
  const NeapGrid *grid = &solids->grid;
  NeapTensor held = {0};
  if (!neap_field_copy(out, (NeapField){grid, NEAP_FACE_VECTOR, seed}) ||
      !neap_zeros(&held, neap_by_face(solids)))
    return false;
  swap_held(out->floats, held.floats, solids);
  for (int axis = 0; axis < grid->dim; axis++) {
    NeapLattice lattice = neap_lattice(grid, NEAP_FACE_VECTOR, axis);
    neap_fold_sides(&lattice, neap_component(grid, out, axis), neap_component(grid, like, axis));
  }
  swap_held(out->floats, held.floats, solids);
  neap_release(&held);
  return true;
}

static bool by_face_adjoint(const NeapBackward *pass) {
  const NeapSolids *solids = pass->objects[0];
  if (!neap_zero_gradients(pass, 0)) return false;
  NEAP_FOR_FACES(axis, face, solids)
  pass->gradients[0].floats[neap_face_index(solids, axis, face)] = pass->seeds[0].floats[face];
  return true;
}

bool neap_velocity_by_face(NeapTensor *out, NeapField velocity, const NeapSolids *solids) {
  if (!neap_field_expect("solids", velocity, &solids->grid, NEAP_FACE_VECTOR) ||
      !neap_empty(out, neap_by_face(solids)))
    return false;
  NEAP_FOR_FACES(axis, face, solids)
  out->floats[face] = velocity.samples->floats[neap_face_index(solids, axis, face)];
  return NEAP_RECORD("velocity by face", by_face_adjoint, NEAP_INPUTS(velocity.samples), NEAP_OUTPUTS(out),
                     NEAP_OBJECTS(neap_solids_free, solids));
}

// What a blend multiplies the slip past a solid by.
static NeapSloped blend_factor(NeapBlend blend, float distance) {
  NeapSloped open = neap_opening(distance);
  if (blend == NEAP_TO_MEAN || open.value == 0) return open;
  if (blend == NEAP_TO_HELD) return (NeapSloped){1, 0};
  float wide = neap_maxf(open.value, NARROW);
  return (NeapSloped){(2 - open.value / wide) / wide, -open.slope / (wide * wide)};
}

// The inputs are the velocity, the speeds and the distances. What was saved is the slip.
static bool blend_adjoint(const NeapBackward *pass) {
  const NeapSolids *solids = pass->objects[0];
  NeapTensor own = {0};
  bool ok = neap_zero_gradients(pass, 0) &&
            neap_fold_around_cuts(&own, &pass->seeds[0], &pass->gradients[0], solids);
  NEAP_FOR_FACES(axis, face, solids) {
    if (!ok) break;
    NeapSloped factor = blend_factor(*(const NeapBlend *)pass->options, solids->distances.floats[face]);
    float *sample = own.floats + neap_face_index(solids, axis, face),
          seed = *sample + pass->seeds[1].floats[face];
    *sample += (factor.value - 1) * seed;
    if (pass->wanted[1]) pass->gradients[1].floats[face] = (1 - factor.value) * seed;
    pass->gradients[2].floats[face] = factor.slope * pass->saved[0].floats[face] * seed;
  }
  ok = ok && neap_accumulate(&pass->gradients[0], &own);
  neap_release(&own);
  return ok;
}

bool neap_blend_solids(NeapTensor *out, NeapTensor *change, NeapField velocity, const NeapSolids *solids,
                       const NeapTensor *speeds, NeapBlend blend) {
  NeapTensor slips = {0};
  if (!neap_field_expect("solids", velocity, &solids->grid, NEAP_FACE_VECTOR) ||
      !neap_require_by_face("solids", speeds, solids) || !neap_field_copy(out, velocity) ||
      !neap_empty(change, neap_by_face(solids)) || !neap_empty(&slips, neap_by_face(solids)))
    return false;
  NEAP_FOR_FACES(axis, face, solids) {
    float *sample = out->floats + neap_face_index(solids, axis, face),
          speed = speeds ? speeds->floats[face] : 0;
    float factor = blend_factor(blend, solids->distances.floats[face]).value;
    slips.floats[face] = *sample - speed;
    float blended = factor == 1 ? *sample : speed + factor * slips.floats[face];
    change->floats[face] = blended - *sample;
    *sample = blended;
  }
  bool ok = neap_fill_around_cuts(out, velocity.samples, solids) &&
            NEAP_RECORD("solids", blend_adjoint, NEAP_INPUTS(velocity.samples, speeds, &solids->distances),
                        NEAP_OUTPUTS(out, change), NEAP_SAVED(&slips), NEAP_OBJECTS(neap_solids_free, solids),
                        NEAP_OPTIONS(blend));
  neap_release(&slips);
  return ok;
}

static NeapSloped nearness_at(const NeapSolids *solids, int32_t face) {
  return neap_smooth_step(solids->distances.floats[face], 2, 0.5F);
}

// The taps of the mean of the four faces around each edge.
static NeapLattice around_edges(NeapTap taps[4], NeapField faces, int component) {
  neap_curl_taps(taps, faces, component, 0, 1);
  for (int i = 0; i < 4; i++) taps[i].weight = 0.25F;
  return neap_lattice(faces.grid, NEAP_EDGE_VECTOR, component);
}

static bool nearness_adjoint(const NeapBackward *pass) {
  const NeapSolids *solids = pass->objects[0];
  const NeapGrid *grid = &solids->grid;
  NeapTensor own = {0}, spread = {0}, folded = {0};
  NeapField faces = {grid, NEAP_FACE_VECTOR, &spread};
  bool ok = neap_fold_seed(&own, (NeapField){grid, NEAP_EDGE_VECTOR, &pass->seeds[0]}, NULL) &&
            neap_zeros(&spread, NEAP_SHAPE(grid->dim, grid->size)) && neap_zero_gradients(pass, 0);
  for (int c = 0; ok && c < neap_components(grid, NEAP_EDGE_VECTOR); c++) {
    NeapTap taps[4];
    NeapLattice edges = around_edges(taps, faces, c);
    neap_spread_taps(&edges, neap_component(grid, &own, c), taps, 4);
  }
  ok = ok && neap_fold_seed(&folded, faces, NULL);
  NEAP_FOR_FACES(axis, face, solids) {
    if (ok)
      pass->gradients[0].floats[face] =
          nearness_at(solids, face).slope * folded.floats[neap_face_index(solids, axis, face)];
  }
  neap_release(&own);
  neap_release(&spread);
  neap_release(&folded);
  return ok;
}

bool neap_solids_nearness(NeapTensor *out, const NeapSolids *solids) {
  const NeapGrid *grid = &solids->grid;
  NeapTensor near = {0};
  if (!neap_field_empty(out, grid, NEAP_EDGE_VECTOR) || !neap_zeros(&near, NEAP_SHAPE(grid->dim, grid->size)))
    return false;
  NEAP_FOR_FACES(axis, face, solids) {
    near.floats[neap_face_index(solids, axis, face)] = nearness_at(solids, face).value;
  }
  for (int axis = 0; axis < grid->dim; axis++) {
    NeapLattice faces = neap_lattice(grid, NEAP_FACE_VECTOR, axis);
    neap_fill_sides(&faces, neap_component(grid, &near, axis));
  }
  for (int c = 0; c < neap_components(grid, NEAP_EDGE_VECTOR); c++) {
    NeapTap taps[4];
    NeapLattice edges = around_edges(taps, (NeapField){grid, NEAP_FACE_VECTOR, &near}, c);
    neap_sum_taps(&edges, neap_component(grid, out, c), taps, 4);
  }
  neap_release(&near);
  return NEAP_RECORD("nearness", nearness_adjoint, NEAP_INPUTS(&solids->distances), NEAP_OUTPUTS(out),
                     NEAP_OBJECTS(neap_solids_free, solids));
}
