// The adjoints of making shapes, in the terms of parameters.h.

#include "geometry/parameters.h"

#include <string.h>

#include "core/memory.h"

void neap_geometry_release(void *geometry) {
  neap_geometry_free(geometry);
}

// A recipe, and the gradient of the numbers that it makes.
typedef struct {
  Recipe recipe;
  double seeds[ROW_LENGTH];
} Making;

// The recipe's parameters are the inputs from `first` on.
static void recipe_adjoint(const NeapBackward *pass, int first, Objective *objective, Making *making) {
  for (int i = 0; first + i < pass->input_count; i++)
    for (int j = 0; pass->wanted[first + i] && j < making->recipe.lengths[i]; j++)
      pass->gradients[first + i].floats[j] = slope_by(&making->recipe.numbers[i][j], objective, making);
}

static double seeded_primitive(void *context) {
  const Making *making = context;
  Node leaf = {.primitive = neap_primitive_of(&making->recipe)};
  double sum = 0;
  for (int column = CENTER_AT; column < ROW_LENGTH; column++)
    sum += making->seeds[column] * *leaf_number(&leaf, column);
  return sum;
}

static bool primitive_adjoint(const NeapBackward *pass) {
  if (!neap_zero_gradients(pass, 0)) return false;
  Making making = {.recipe = *(const Recipe *)pass->options};
  for (int column = 0; column < ROW_LENGTH; column++)
    making.seeds[column] = pass->seeds[0].floats[ROW_LENGTH + column];
  recipe_adjoint(pass, 0, seeded_primitive, &making);
  return true;
}

bool neap_record_primitive(NeapGeometry *made, const Recipe *recipe, const NeapTensor *const *parameters,
                           int count) {
  return NEAP_RECORD("a shape", primitive_adjoint, .inputs = parameters, .input_count = count,
                     NEAP_OUTPUTS(&made->parameters), NEAP_OPTIONS(*recipe));
}

static bool boolean_adjoint(const NeapBackward *pass) {
  if (!neap_zero_gradients(pass, 0)) return false;
  const float *rows = pass->seeds[0].floats + (ptrdiff_t)2 * ROW_LENGTH;
  for (int i = 0; i < pass->input_count; i++) {
    const NeapGeometry *part = pass->objects[i];
    const Node *first = part->nodes + merges(*(const NeapBoolean *)pass->options, part->nodes, i);
    ptrdiff_t count = (next_part(part->nodes) - first) * ROW_LENGTH;
    memcpy(leaf_row(pass->gradients[i].floats, part, first), rows, (size_t)count * sizeof *rows);
    rows += count;
  }
  return true;
}

bool neap_record_boolean(NeapGeometry *made, const NeapGeometry *const *parts, int count) {
  const NeapTensor **inputs = (const NeapTensor **)neap_allocate((size_t)count * sizeof(void *));
  if (!inputs) return false;
  for (int i = 0; i < count; i++) inputs[i] = &parts[i]->parameters;
  bool ok = NEAP_RECORD("a boolean of shapes", boolean_adjoint, .inputs = inputs, .input_count = count,
                        NEAP_OUTPUTS(&made->parameters), .objects = (const void *const *)parts,
                        .object_count = count, .release = neap_geometry_release,
                        NEAP_OPTIONS(made->nodes->operation));
  neap_free((void *)inputs);
  return ok;
}

static double seeded_move(void *context) {
  const Making *making = context;
  Move move = neap_move_of(&making->recipe);
  NeapGeometry whole = {.placement = move.map, .turn = move.turn, .angle = move.angle};
  double sum = 0;
  for (int column = 0; column < WHOLE_LENGTH; column++)
    sum += making->seeds[column] * *whole_number(&whole, column);
  return sum;
}

// Of `move` after `inner`. The gradient of `inner` replaces that of the result, in `row`.
static void compose_adjoint(double *by_move, float *row, const Affine *move, const Affine *inner) {
  Affine seed;
  for (int column = 0; column < MAP_LENGTH; column++) *map_number(&seed, column) = row[column];
  for (int i = 0; i < 3; i++) {
    for (int j = 0; j < 3; j++) {
      Vector column = vector(seed.rows[0].at[j], seed.rows[1].at[j], seed.rows[2].at[j]);
      by_move[3 * i + j] += dot(seed.rows[i], inner->rows[j]) + seed.shift.at[i] * inner->shift.at[j];
      row[3 * i + j] = (float)map_transposed(move, column).at[i];
    }
    by_move[9 + i] += seed.shift.at[i];
    row[9 + i] = (float)map_transposed(move, seed.shift).at[i];
  }
}

static bool transform_adjoint(const NeapBackward *pass) {
  if (!neap_from_floats(&pass->gradients[0], pass->shapes[0], pass->seeds[0].floats) ||
      !neap_zero_gradients(pass, 1))
    return false;
  const NeapGeometry *from = pass->objects[0];
  Making making = {.recipe = *(const Recipe *)pass->options};
  Move move = neap_move_of(&making.recipe);
  float *whole = pass->gradients[0].floats;
  compose_adjoint(making.seeds, whole, &move.map, &from->placement);
  for (const Node *node = from->nodes; node < next_part(from->nodes); node++)
    if (node->span == 1)
      compose_adjoint(making.seeds, leaf_row(whole, from, node), &move.map, &node->to_world);
  Quaternion seed = {whole[12], vector(whole[13], whole[14], whole[15])};
  Quaternion by_move = turn_after(seed, (Quaternion){from->turn.w, times(from->turn.v, -1)}),
             by_inner = turn_after((Quaternion){move.turn.w, times(move.turn.v, -1)}, seed);
  making.seeds[12] = by_move.w;
  whole[12] = (float)by_inner.w;
  for (int i = 0; i < 3; i++) {
    making.seeds[13 + i] = by_move.v.at[i];
    whole[13 + i] = (float)by_inner.v.at[i];
  }
  making.seeds[16] = whole[16];
  recipe_adjoint(pass, 1, seeded_move, &making);
  return true;
}

bool neap_record_transform(NeapGeometry *made, const NeapGeometry *from, const Recipe *recipe,
                           const NeapTensor *const *parameters, int count) {
  const NeapTensor *inputs[1 + MAX_PARAMETERS] = {&from->parameters};
  for (int i = 0; i < count; i++) inputs[1 + i] = parameters[i];
  return NEAP_RECORD("a transform of a shape", transform_adjoint, .inputs = inputs, .input_count = 1 + count,
                     NEAP_OUTPUTS(&made->parameters), NEAP_OBJECTS(neap_geometry_release, from),
                     NEAP_OPTIONS(*recipe));
}
