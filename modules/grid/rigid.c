// A face with normal e, at r from a body's centre, moves at e · (v + ω × r) = e · v + (r × e) · ω.

#include "grid/rigid.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "grid/cuts.h"

// Where the angular velocity about an axis is in a twist.
static int spin_at(int dim, int about) {
  return dim == 2 ? 2 : 3 + about;
}

// How a face's lever about one axis follows from its arm along another: levers[spin] = sign × r[along].
typedef struct {
  int along, spin;
  float sign;
} Arm;

static Arm arm_of(int dim, int axis, int number) {
  int along = (axis + 1 + number) % dim;
  return (Arm){along, spin_at(dim, 3 - axis - along), along == (axis + 1) % 3 ? -1 : 1};
}

static float reach_of(const NeapSolids *solids, const float *centres, int32_t face, const NeapPiece *piece,
                      int along) {
  return (float)((solids->faces[face].at[along] + 0.5) * solids->grid.dx - piece->shift[along] -
                 centres[piece->body * solids->grid.dim + along]);
}

static float share_of(const NeapSolids *solids, int32_t face, int rank) {
  return rank ? 1 - solids->shares.floats[face] : solids->shares.floats[face];
}

int neap_face_levers(float levers[6], const NeapSolids *solids, const float *centres, int axis, int32_t face,
                     int rank) {
  const NeapPiece *piece = &solids->pieces[solids->faces[face].pieces[rank]];
  memset(levers, 0, 6 * sizeof *levers);
  levers[axis] = share_of(solids, face, rank);
  for (int number = 0; number < solids->grid.dim - 1; number++) {
    Arm arm = arm_of(solids->grid.dim, axis, number);
    levers[arm.spin] = levers[axis] * arm.sign * reach_of(solids, centres, face, piece, arm.along);
  }
  return piece->body;
}

// As a fraction of a cell's, by the face's distance.
static NeapSloped volume_of(const NeapSolids *solids, int axis, int32_t face, NeapMeasure measure) {
  if (measure == NEAP_WHOLE_CELL) return (NeapSloped){1, 0};
  float weight = neap_cut_weight(solids, axis, face), size = weight == 1                               ? 1
                                                             : weight == 0 && measure != NEAP_IN_SOLID ? 0
                                                                                                       : 0.5F;
  if (measure == NEAP_IN_FLOW) return (NeapSloped){size, 0};
  NeapSloped open = neap_opening(solids->distances.floats[face]);
  return (NeapSloped){size * (1 - open.value), -size * open.slope};
}

// Adds what one piece of a face gives, for an amount there. Returns the speed that it gives the face.
static inline float add_piece(const NeapSolids *solids, const NeapRigidForm *form, int axis,
                              const Arm arms[2], int32_t face, int rank, float amount) {
  int dim = solids->grid.dim;
  const NeapPiece *piece = &solids->pieces[solids->faces[face].pieces[rank]];
  int first = piece->body * neap_twist_length(dim);
  float share = share_of(solids, face, rank), speed = form->twists ? form->twists[first + axis] : 0;
  if (form->by_twists) form->by_twists[first + axis] += share * amount;
  for (const Arm *arm = arms; arm < arms + dim - 1; arm++) {
    float lever = arm->sign * reach_of(solids, form->centres, face, piece, arm->along),
          spin = form->twists ? form->twists[first + arm->spin] : 0;
    speed += lever * spin;
    if (form->by_twists) form->by_twists[first + arm->spin] += share * amount * lever;
    if (form->by_centres)
      form->by_centres[piece->body * dim + arm->along] -= share * amount * arm->sign * spin;
  }
  if (form->by_shares) form->by_shares[face] += (rank ? -amount : amount) * speed;
  return share * speed;
}

void neap_rigid_form(const NeapSolids *solids, NeapRigidForm form) {
  int dim = solids->grid.dim;
  for (int axis = 0; axis < dim; axis++) {
    const Arm arms[2] = {arm_of(dim, axis, 0), arm_of(dim, axis, dim - 2)};
    for (int32_t face = solids->starts[axis]; face < solids->starts[axis + 1]; face++) {
      NeapSloped volume = volume_of(solids, axis, face, form.measure);
      float value = (float)form.cell * (form.values ? form.values[face] : 1), amount = volume.value * value;
      if (volume.value == 0 || (value == 0 && !form.by_values)) continue;
      float speed = add_piece(solids, &form, axis, arms, face, 0, amount);
      if (solids->faces[face].pieces[1] >= 0) speed += add_piece(solids, &form, axis, arms, face, 1, amount);
      if (form.by_values) form.by_values[face] += (float)form.cell * volume.value * speed;
      if (form.by_distances) form.by_distances[face] += volume.slope * value * speed;
    }
  }
}

static NeapShape by_body(const NeapSolids *solids) {
  return NEAP_SHAPE(solids->body_count, neap_twist_length(solids->grid.dim));
}

bool neap_require_centres(const NeapTensor *centres, const NeapSolids *solids) {
  NEAP_REQUIRE(centres->type == NEAP_FLOAT32 &&
                   neap_same_shape(centres->shape, NEAP_SHAPE(solids->body_count, solids->grid.dim)),
               "solids: each body needs a centre");
  return true;
}

// Evaluates a form, with its derivative by the twists in `out`.
static bool sum_form(NeapTensor *out, const NeapSolids *solids, NeapRigidForm form) {
  NeapTensor sums = {0};
  if (!neap_zeros_as(&sums, NEAP_FLOAT64, by_body(solids))) return false;
  form.by_twists = sums.doubles;
  neap_rigid_form(solids, form);
  bool ok = neap_convert(out, &sums, NEAP_FLOAT32);
  neap_release(&sums);
  return ok;
}

// The inputs are the twists, the centres and the shares.
static bool twist_speeds_adjoint(const NeapBackward *pass) {
  return neap_zero_gradients(pass, 1) && sum_form(&pass->gradients[0], pass->objects[0],
                                                  (NeapRigidForm){.twists = pass->saved[0].floats,
                                                                  .centres = pass->saved[1].floats,
                                                                  .values = pass->seeds[0].floats,
                                                                  .by_centres = pass->gradients[1].floats,
                                                                  .by_shares = pass->gradients[2].floats,
                                                                  .cell = 1});
}

bool neap_twist_speeds(NeapTensor *out, const NeapSolids *solids, const NeapTensor *centres,
                       const NeapTensor *twists) {
  NEAP_REQUIRE(twists->type == NEAP_FLOAT32 && neap_same_shape(twists->shape, by_body(solids)),
               "solids: each body needs a twist");
  if (!neap_require_centres(centres, solids) || !neap_zeros(out, neap_by_face(solids))) return false;
  neap_rigid_form(
      solids, (NeapRigidForm){
                  .centres = centres->floats, .twists = twists->floats, .by_values = out->floats, .cell = 1});
  return NEAP_RECORD("the bodies' speeds", twist_speeds_adjoint,
                     NEAP_INPUTS(twists, centres, &solids->shares), NEAP_OUTPUTS(out),
                     NEAP_SAVED(twists, centres), NEAP_OBJECTS(neap_solids_free, solids));
}

static NeapRigidForm sum_of(const NeapSolids *solids, const NeapTensor *centres, const NeapTensor *values,
                            NeapMeasure measure) {
  return (NeapRigidForm){.centres = centres->floats,
                         .values = values ? values->floats : NULL,
                         .measure = measure,
                         .cell = pow(solids->grid.dx, solids->grid.dim)};
}

// The inputs are the values, the centres, the shares and the distances.
static bool sum_adjoint(const NeapBackward *pass) {
  if (!neap_zero_gradients(pass, 0)) return false;
  NeapRigidForm form =
      sum_of(pass->objects[0], &pass->saved[1], &pass->saved[0], *(const NeapMeasure *)pass->options);
  float **results[] = {&form.by_values, &form.by_centres, &form.by_shares, &form.by_distances};
  for (int i = 0; i < 4; i++) *results[i] = pass->wanted[i] ? pass->gradients[i].floats : NULL;
  form.twists = pass->seeds[0].floats;
  neap_rigid_form(pass->objects[0], form);
  return true;
}

bool neap_sum_by_body(NeapTensor *out, const NeapSolids *solids, const NeapTensor *centres,
                      const NeapTensor *values, NeapMeasure measure) {
  return neap_require_centres(centres, solids) && neap_require_by_face("solids", values, solids) &&
         sum_form(out, solids, sum_of(solids, centres, values, measure)) &&
         NEAP_RECORD("a sum by body", sum_adjoint,
                     NEAP_INPUTS(values, centres, &solids->shares, &solids->distances), NEAP_OUTPUTS(out),
                     NEAP_SAVED(values, centres), NEAP_OBJECTS(neap_solids_free, solids),
                     NEAP_OPTIONS(measure));
}

static bool moves(const NeapSolid *body) {
  return body->before != body->after;
}

// The speed that the shape of a face's nearest piece, or the next, has there.
static float shape_speed(const NeapSolids *solids, int axis, int32_t face, int rank) {
  int piece = solids->faces[face].pieces[rank];
  const NeapSolid *body = piece < 0 ? NULL : &solids->bodies[solids->pieces[piece].body];
  if (!body || !moves(body)) return 0;
  double point[3], velocity[3];
  neap_face_point(point, solids, axis, face, piece, 0);
  neap_geometry_velocity(velocity, body->before, body->now, body->after, solids->interval, point);
  return (float)velocity[axis];
}

static bool seed_shape(const NeapBackward *pass, int number, NeapVelocitySeed *seeds) {
  const NeapSolids *solids = pass->objects[0];
  const NeapSolid *body = &solids->bodies[number];
  int64_t count = 0;
  NEAP_FOR_FACES(axis, face, solids) {
    for (int rank = 0; rank < 2; rank++) {
      int piece = solids->faces[face].pieces[rank];
      if (piece < 0 || solids->pieces[piece].body != number) continue;
      seeds[count] = (NeapVelocitySeed){.seed = pass->seeds[0].floats[face] * share_of(solids, face, rank),
                                        .axis = axis};
      neap_face_point(seeds[count++].point, solids, axis, face, piece, 0);
    }
  }
  const NeapTensor *gradients = pass->gradients + 1 + 3 * (ptrdiff_t)number;
  return neap_geometry_velocity_adjoint(
      (float *[]){gradients[0].floats, gradients[1].floats, gradients[2].floats},
      (const NeapGeometry *[]){body->before, body->now, body->after}, solids->interval, seeds, count);
}

// The inputs are the shares, and then the parameters of each body's three shapes.
static bool shape_speeds_adjoint(const NeapBackward *pass) {
  const NeapSolids *solids = pass->objects[0];
  NeapVelocitySeed *seeds = neap_allocate(2 * (size_t)solids->starts[3] * sizeof *seeds);
  bool ok = seeds && neap_zero_gradients(pass, 0);
  NEAP_FOR_FACES(axis, face, solids) {
    if (ok && solids->faces[face].pieces[1] >= 0)
      pass->gradients[0].floats[face] = pass->seeds[0].floats[face] * (shape_speed(solids, axis, face, 0) -
                                                                       shape_speed(solids, axis, face, 1));
  }
  for (int body = 0; ok && body < solids->body_count; body++) {
    const bool *wanted = pass->wanted + 1 + 3 * (ptrdiff_t)body;
    if (moves(&solids->bodies[body]) && (wanted[0] || wanted[1] || wanted[2]))
      ok = seed_shape(pass, body, seeds);
  }
  neap_free(seeds);
  return ok;
}

bool neap_shape_speeds(NeapTensor *out, const NeapSolids *solids) {
  const NeapTensor *inputs[1 + 3 * NEAP_MAX_SOLIDS] = {&solids->shares}, **next = inputs + 1;
  bool any_moves = false;
  for (const NeapSolid *body = solids->bodies; body < solids->bodies + solids->body_count; body++) {
    any_moves |= moves(body);
    *next++ = neap_geometry_parameters(body->before);
    *next++ = neap_geometry_parameters(body->now);
    *next++ = neap_geometry_parameters(body->after);
  }
  if (!any_moves) return true;
  if (!neap_empty(out, neap_by_face(solids))) return false;
  NEAP_FOR_FACES(axis, face, solids) {
    out->floats[face] = share_of(solids, face, 0) * shape_speed(solids, axis, face, 0) +
                        share_of(solids, face, 1) * shape_speed(solids, axis, face, 1);
  }
  return NEAP_RECORD("the shapes' speeds", shape_speeds_adjoint, .inputs = inputs,
                     .input_count = (int)(next - inputs), NEAP_OUTPUTS(out),
                     NEAP_OBJECTS(neap_solids_free, solids));
}
