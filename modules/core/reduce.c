// Every reduction sees its tensor as [outer, length, inner], and removes the middle axis.
#include "core/reduce.h"

#include <math.h>

#include "core/elementwise.h"
#include "core/kernels/reduce.h"
#include "core/layout.h"
#include "core/simd.h"
#include "core/tape.h"
#include "core/threads.h"

enum { BLOCK = 8192, COLUMNS = 256 };
static const double ELEMENT_NS = 0.25;

static const char *const NAMES[NEAP_REDUCTION_COUNT] = {"sum", "mean", "max", "min"};

typedef struct {
  NeapReduction reduction;
  int64_t outer, length, inner;
} Plan;

typedef struct {
  Plan plan;
  const float *x;
  float *out;
} Task;

const char *neap_reduction_name(NeapReduction reduction) {
  return NAMES[reduction];
}

static double sum_block(void *context, int64_t begin, int64_t end) {
  const float *const *x = context;
  return NEAP_DISPATCH(neap_reduce_kernels)->sum(*x + begin, end - begin);
}

static double dot_block(void *context, int64_t begin, int64_t end) {
  const float *const *pair = context;
  return NEAP_DISPATCH(neap_reduce_kernels)->dot(pair[0] + begin, pair[1] + begin, end - begin);
}

static double magnitude_block(void *context, int64_t begin, int64_t end) {
  const float *const *x = context;
  return NEAP_DISPATCH(neap_reduce_kernels)->largest_magnitude(*x + begin, end - begin);
}

double neap_dot(const NeapTensor *a, const NeapTensor *b) {
  return neap_parallel_sum(neap_count(a), BLOCK, ELEMENT_NS, dot_block,
                           (const float *[]){a->floats, b->floats});
}

double neap_largest_magnitude(const NeapTensor *x) {
  if (neap_count(x) == 0) return 0;
  return neap_parallel_max(neap_count(x), BLOCK, ELEMENT_NS, magnitude_block, (const float *[]){x->floats});
}

int64_t neap_find_nonfinite(const NeapTensor *x) {
  if (x->type == NEAP_FLOAT32 && isfinite(neap_largest_magnitude(x))) return -1;
  for (int64_t i = 0, count = neap_count(x); i < count; i++)
    if (!isfinite(neap_get(x, i))) return i;
  return -1;
}

static void find_extremes(double *results, const Plan *plan, const float *x, int64_t columns) {
  float sign = plan->reduction == NEAP_MAX ? 1 : -1;
  for (int64_t j = 0; j < columns; j++) results[j] = x[j];
  for (int64_t i = 1; i < plan->length; i++)
    for (int64_t j = 0; j < columns; j++) {
      float value = x[i * plan->inner + j];
      if (sign * value > sign * results[j] || isnan(value)) results[j] = value;
    }
}

// An item is up to COLUMNS neighbouring results.
static void reduce_items(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Task *task = context;
  const Plan *plan = &task->plan;
  int64_t groups = neap_divide_up(plan->inner, COLUMNS);
  double divisor = plan->reduction == NEAP_MEAN ? (double)plan->length : 1, results[COLUMNS];
  for (int64_t item = begin; item < end; item++) {
    int64_t row = item / groups, first = item % groups * COLUMNS,
            columns = neap_min(COLUMNS, plan->inner - first);
    const float *x = task->x + row * plan->length * plan->inner + first;
    memset(results, 0, (size_t)columns * sizeof *results);
    if (plan->reduction == NEAP_MAX || plan->reduction == NEAP_MIN)
      find_extremes(results, plan, x, columns);
    else if (plan->inner > 1)
      NEAP_DISPATCH(neap_reduce_kernels)->add_rows(results, x, plan->length, plan->inner, columns);
    else if (plan->length > BLOCK)
      results[0] = neap_parallel_sum(plan->length, BLOCK, ELEMENT_NS, sum_block, &x);
    else
      results[0] = sum_block(&x, 0, plan->length);
    for (int64_t j = 0; j < columns; j++)
      task->out[row * plan->inner + first + j] = (float)(results[j] / divisor);
  }
}

static bool sum_adjoint(const NeapBackward *pass) {
  const Plan *plan = pass->options;
  NeapTensor seed = pass->seeds[0], scaled = {0};
  seed.shape = NEAP_SHAPE(plan->outer, 1, plan->inner);
  float factor = plan->reduction == NEAP_MEAN ? 1 / (float)plan->length : 1;
  bool ok = neap_scale(&scaled, &seed, factor) &&
            neap_expand(&pass->gradients[0], &scaled, NEAP_SHAPE(plan->outer, plan->length, plan->inner));
  neap_release(&scaled);
  return ok;
}

static bool extreme_adjoint(const NeapBackward *pass) {
  const Plan *plan = pass->options;
  if (!neap_empty(&pass->gradients[0], pass->shapes[0])) return false;
  for (int64_t result = 0; result < plan->outer * plan->inner; result++) {
    int64_t first = result / plan->inner * plan->length * plan->inner + result % plan->inner, ties = 0;
    const float *x = pass->saved[0].floats + first, extreme = pass->saved[1].floats[result];
    for (int64_t i = 0; i < plan->length; i++) ties += x[i * plan->inner] == extreme;
    float share = ties ? pass->seeds[0].floats[result] / (float)ties : NAN;
    for (int64_t i = 0; i < plan->length; i++)
      pass->gradients[0].floats[first + i * plan->inner] = x[i * plan->inner] == extreme || !ties ? share : 0;
  }
  return true;
}

// Removes the axes from `begin` up to `end`.
static bool reduce_axes(NeapTensor *out, NeapReduction reduction, const NeapTensor *x, int begin, int end) {
  NeapShape shape = {0};
  for (int axis = 0; axis < x->shape.rank; axis++)
    if (axis < begin || axis >= end) shape.size[shape.rank++] = x->shape.size[axis];
  Plan plan = {reduction, neap_shape_product(x->shape, 0, begin), neap_shape_product(x->shape, begin, end),
               neap_shape_product(x->shape, end, x->shape.rank)};
  const char *name = NAMES[reduction];
  NEAP_REQUIRE(plan.length > 0 || reduction == NEAP_SUM, "%s: the tensor is empty (shape %s)", name,
               neap_shape_text(x->shape).text);
  if (!neap_require_float(name, x) || !neap_empty(out, shape)) return false;
  neap_parallel_for(plan.outer * neap_divide_up(plan.inner, COLUMNS),
                    ELEMENT_NS * (double)(plan.length * neap_min(plan.inner, COLUMNS)), reduce_items,
                    &(Task){plan, x->floats, out->floats});
  if (reduction == NEAP_SUM || reduction == NEAP_MEAN)
    return NEAP_RECORD(name, sum_adjoint, NEAP_INPUTS(x), NEAP_OUTPUTS(out), NEAP_OPTIONS(plan));
  return NEAP_RECORD(name, extreme_adjoint, NEAP_INPUTS(x), NEAP_OUTPUTS(out), NEAP_SAVED(x, out),
                     NEAP_OPTIONS(plan));
}

bool neap_reduce(NeapTensor *out, NeapReduction reduction, const NeapTensor *x, int axis) {
  if (axis == NEAP_ALL_AXES) return reduce_axes(out, reduction, x, 0, x->shape.rank);
  return neap_require_axis(NAMES[reduction], x->shape, axis) &&
         reduce_axes(out, reduction, x, axis, axis + 1);
}

bool neap_sum_to(NeapTensor *out, const NeapTensor *x, NeapShape shape) {
  int lead = x->shape.rank - shape.rank;
  NeapTensor rest = neap_share(x);
  bool ok = true;
  // Each run of stretched axes goes in one reduction, the last run first so that the others keep their
  // places.
  for (int end = x->shape.rank; ok && end > 0;) {
    int begin = end;
    while (begin > 0 && (begin <= lead || shape.size[begin - 1 - lead] == 1)) begin--;
    if (neap_shape_product(x->shape, begin, end) != 1) {
      NeapTensor summed = {0};
      ok = reduce_axes(&summed, NEAP_SUM, &rest, begin, end);
      neap_release(&rest);
      rest = summed;
    }
    end = begin - 1;
  }
  ok = ok && neap_reshape(out, &rest, shape);
  neap_release(&rest);
  return ok;
}
