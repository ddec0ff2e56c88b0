#include "core/search.h"

#include <math.h>

#include "core/elementwise.h"
#include "core/layout.h"
#include "core/tape.h"
#include "core/threads.h"

bool neap_is_nan(NeapTensor *out, const NeapTensor *x) {
  return neap_binary(out, NEAP_NOT_EQUAL, x, x);
}

bool neap_is_infinite(NeapTensor *out, const NeapTensor *x) {
  if (!neap_empty(out, x->shape)) return false;
  for (int64_t i = 0, count = neap_count(x); i < count; i++) out->floats[i] = isinf(neap_get(x, i)) ? 1 : 0;
  return true;
}

int64_t neap_count_nonzero(const NeapTensor *x) {
  int64_t found = 0;
  for (int64_t i = 0, count = neap_count(x); i < count; i++) found += neap_get(x, i) != 0;
  return found;
}

bool neap_nonzero(NeapTensor *out, const NeapTensor *x, int origin) {
  int rank = x->shape.rank;
  if (!neap_empty_as(out, NEAP_INT64, NEAP_SHAPE(neap_count_nonzero(x), rank))) return false;
  int64_t *row = out->integers;
  for (int64_t i = 0, count = neap_count(x); i < count; i++) {
    if (neap_get(x, i) == 0) continue;
    for (int64_t axis = rank - 1, rest = i; axis >= 0; rest /= x->shape.size[axis--])
      row[axis] = rest % x->shape.size[axis] + origin;
    row += rank;
  }
  return true;
}

bool neap_find_extreme(NeapTensor *out, NeapReduction extreme, const NeapTensor *x, int axis, int origin) {
  const char *name = extreme == NEAP_MAX ? "argmax" : "argmin";
  bool whole = axis == NEAP_ALL_AXES;
  if (!whole && !neap_require_axis(name, x->shape, axis)) return false;
  int64_t length = whole ? neap_count(x) : x->shape.size[axis];
  int64_t inner = whole ? 1 : neap_shape_product(x->shape, axis + 1, x->shape.rank);
  NEAP_REQUIRE(length > 0, "%s: the tensor is empty (shape %s)", name, neap_shape_text(x->shape).text);
  NeapShape shape = {0};
  for (int kept = 0; !whole && kept < x->shape.rank; kept++)
    if (kept != axis) shape.size[shape.rank++] = x->shape.size[kept];
  if (!neap_empty_as(out, NEAP_INT64, shape)) return false;
  double sign = extreme == NEAP_MAX ? 1 : -1;
  for (int64_t result = 0, count = neap_count(out); result < count; result++) {
    int64_t first = result / inner * length * inner + result % inner, found = 0;
    double best = sign * neap_get(x, first);
    for (int64_t i = 1; i < length && !isnan(best); i++) {
      double value = sign * neap_get(x, first + i * inner);
      if (value <= best) continue;
      best = value;
      found = i;
    }
    out->integers[result] = found + origin;
  }
  return true;
}

typedef struct {
  float *out;
  const float *mask, *a, *b; // NULL stands for zeros
} Choice;

static void choose_share(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  Choice task = *(const Choice *)context;
  for (int64_t i = begin; i < end; i++) {
    float a = task.a ? task.a[i] : 0, b = task.b ? task.b[i] : 0;
    task.out[i] = task.mask[i] != 0 ? a : b;
  }
}

static bool choose(NeapTensor *out, const NeapTensor *mask, const float *a, const float *b) {
  if (!neap_empty(out, mask->shape)) return false;
  neap_parallel_for(neap_count(out), 0.5, choose_share, &(Choice){out->floats, mask->floats, a, b});
  return true;
}

static bool where_adjoint(const NeapBackward *pass) {
  const float *seed = pass->seeds[0].floats;
  return (!pass->wanted[0] || choose(&pass->gradients[0], &pass->saved[0], seed, NULL)) &&
         (!pass->wanted[1] || choose(&pass->gradients[1], &pass->saved[0], NULL, seed));
}

static bool stretch(NeapTensor *out, const NeapTensor *x, NeapShape shape) {
  if (!neap_same_shape(x->shape, shape)) return neap_expand(out, x, shape);
  *out = neap_share(x);
  return true;
}

bool neap_where(NeapTensor *out, const NeapTensor *mask, const NeapTensor *a, const NeapTensor *b) {
  NeapShape pair, shape;
  NeapTensor constant = neap_detach(mask), narrow = {0}, full[3] = {{0}};
  bool ok = neap_require_float("where", a) && neap_require_float("where", b) &&
            neap_broadcast_shape(&pair, "where", a->shape, b->shape) &&
            neap_broadcast_shape(&shape, "where", mask->shape, pair) &&
            neap_convert(&narrow, &constant, NEAP_FLOAT32) && stretch(&full[0], &narrow, shape) &&
            stretch(&full[1], a, shape) && stretch(&full[2], b, shape) &&
            choose(out, &full[0], full[1].floats, full[2].floats) &&
            NEAP_RECORD("where", where_adjoint, NEAP_INPUTS(&full[1], &full[2]), NEAP_OUTPUTS(out),
                        NEAP_SAVED(&full[0]));
  for (int i = 0; i < 3; i++) neap_release(&full[i]);
  neap_release(&narrow);
  neap_release(&constant);
  return ok;
}
