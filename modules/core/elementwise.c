// Threads take whole blocks of elements, so that the same elements fall in a vector loop's remainder, and the
// bits are the same, whatever their number.
#include "core/elementwise.h"

#include <math.h>

#include "core/kernels/elementwise.h"
#include "core/reduce.h"
#include "core/simd.h"
#include "core/tape.h"
#include "core/threads.h"

enum { BLOCK = 4096 };
static const double BINARY_NS = 0.3, ROW_NS = 8;

static const NeapElementwiseKernels *kernels(void) {
  return NEAP_DISPATCH(neap_elementwise_kernels);
}

const char *neap_unary_name(NeapUnary function) {
  return kernels()->unary[function].name;
}

const char *neap_binary_name(NeapBinary function) {
  return kernels()->binary[function].name;
}

typedef struct {
  const NeapUnaryKernel *kernel;
  float parameter;
} UnaryOptions;

typedef struct {
  UnaryOptions options;
  int64_t count;
  float *out;
  const float *x, *y, *seed; // a seed selects the backward loop
} UnaryTask;

static void unary_blocks(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const UnaryTask *task = context;
  const UnaryOptions *options = &task->options;
  int64_t at = begin * BLOCK, count = neap_min(end * BLOCK, task->count) - at;
  if (task->seed)
    options->kernel->backward(task->out + at, task->seed + at, task->x + at, task->y + at, options->parameter,
                              count);
  else
    options->kernel->forward(task->out + at, task->x + at, options->parameter, count);
}

static bool run_unary(NeapTensor *out, NeapShape shape, UnaryTask task) {
  if (!neap_empty(out, shape)) return false;
  task.out = out->floats;
  task.count = neap_count(out);
  neap_parallel_for(neap_divide_up(task.count, BLOCK), BLOCK * task.options.kernel->ns, unary_blocks, &task);
  return true;
}

static bool unary_adjoint(const NeapBackward *pass) {
  UnaryTask task = {.options = *(const UnaryOptions *)pass->options,
                    .x = pass->saved[0].floats,
                    .y = pass->saved[1].floats,
                    .seed = pass->seeds[0].floats};
  return run_unary(&pass->gradients[0], pass->shapes[0], task);
}

bool neap_unary(NeapTensor *out, NeapUnary function, const NeapTensor *x, float parameter) {
  if (function == NEAP_POWER && parameter == 2) return neap_binary(out, NEAP_MULTIPLY, x, x);
  UnaryOptions options = {&kernels()->unary[function], parameter};
  const char *name = options.kernel->name;
  return neap_require_float(name, x) &&
         run_unary(out, x->shape, (UnaryTask){.options = options, .x = x->floats}) &&
         NEAP_RECORD(name, unary_adjoint, NEAP_INPUTS(x), NEAP_OUTPUTS(out), NEAP_SAVED(x, out),
                     NEAP_OPTIONS(options));
}

// A broadcast with neighbouring axes merged wherever both operands allow. Axis 0 is the innermost.
typedef struct {
  NeapBinaryLoop *loop;
  float *out;
  const float *operands[2];
  int rank;
  int64_t size[NEAP_MAX_RANK], strides[2][NEAP_MAX_RANK];
} Broadcast;

static int64_t size_from_end(NeapShape shape, int place) {
  return place < shape.rank ? shape.size[shape.rank - 1 - place] : 1;
}

static bool broadcast_shape(NeapShape *out, NeapShape a, NeapShape b) {
  *out = (NeapShape){.rank = a.rank > b.rank ? a.rank : b.rank};
  for (int place = 0; place < out->rank; place++) {
    int64_t a_size = size_from_end(a, place), b_size = size_from_end(b, place);
    if (a_size != b_size && a_size != 1 && b_size != 1) return false;
    out->size[out->rank - 1 - place] = a_size == 1 ? b_size : a_size;
  }
  return true;
}

static void merge_axes(Broadcast *plan, NeapShape shape, const NeapShape operands[2]) {
  int64_t passed[2] = {1, 1};
  for (int place = 0; place < shape.rank; place++) {
    int64_t size = size_from_end(shape, place), strides[2];
    if (size == 1) continue;
    bool continues = plan->rank > 0;
    for (int k = 0; k < 2; k++) {
      strides[k] = size_from_end(operands[k], place) == 1 ? 0 : passed[k];
      passed[k] *= size_from_end(operands[k], place);
      continues = continues && !strides[k] == !plan->strides[k][plan->rank - 1];
    }
    if (continues) {
      plan->size[plan->rank - 1] *= size;
      continue;
    }
    for (int k = 0; k < 2; k++) plan->strides[k][plan->rank] = strides[k];
    plan->size[plan->rank++] = size;
  }
  if (plan->rank == 0) plan->size[plan->rank++] = 1;
}

// An item is one block of one innermost row.
static void broadcast_blocks(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Broadcast *plan = context;
  int64_t width = plan->size[0], blocks = neap_divide_up(width, BLOCK);
  int64_t row = begin / blocks, at = begin % blocks * BLOCK, index[NEAP_MAX_RANK];
  for (int64_t axis = 1, rest = row; axis < plan->rank; rest /= plan->size[axis++])
    index[axis] = rest % plan->size[axis];
  for (int64_t item = begin; item < end; item++) {
    const float *a = plan->operands[0], *b = plan->operands[1];
    index[0] = at;
    for (int axis = 0; axis < plan->rank; axis++) {
      a += index[axis] * plan->strides[0][axis];
      b += index[axis] * plan->strides[1][axis];
    }
    plan->loop(plan->out + row * width + at, a, (int)plan->strides[0][0], b, (int)plan->strides[1][0],
               neap_min(BLOCK, width - at));
    at += BLOCK;
    if (at < width) continue;
    at = 0;
    row++;
    for (int axis = 1; axis < plan->rank && ++index[axis] == plan->size[axis]; axis++) index[axis] = 0;
  }
}

// Both operands must broadcast to the shape of `out`.
static void broadcast_into(NeapTensor *out, NeapBinaryLoop *loop, const NeapTensor *a, const NeapTensor *b) {
  int64_t count = neap_count(out);
  if (count == 0) return;
  Broadcast plan = {.loop = loop, .out = out->floats, .operands = {a->floats, b->floats}};
  merge_axes(&plan, out->shape, (NeapShape[]){a->shape, b->shape});
  int64_t items = count / plan.size[0] * neap_divide_up(plan.size[0], BLOCK);
  neap_parallel_for(items, ROW_NS + BINARY_NS * (double)count / (double)items, broadcast_blocks, &plan);
}

static bool broadcast(NeapTensor *out, NeapShape shape, NeapBinaryLoop *loop, const NeapTensor *a,
                      const NeapTensor *b) {
  if (!neap_empty(out, shape)) return false;
  broadcast_into(out, loop, a, b);
  return true;
}

// The seed times the partial derivative for one operand, still in the output's shape.
static bool chain(NeapTensor *out, const NeapBackward *pass, int operand) {
  NeapBinary function = *(const NeapBinary *)pass->options;
  const NeapTensor *seed = &pass->seeds[0];
  if (function == NEAP_MULTIPLY) return neap_binary(out, NEAP_MULTIPLY, seed, &pass->saved[1 - operand]);
  if (function == NEAP_SUBTRACT && operand == 1) return neap_unary(out, NEAP_NEGATE, seed, 0);
  NeapBinaryLoop *partial = kernels()->binary[function].partials[operand];
  if (!partial) {
    *out = neap_share(seed);
    return true;
  }
  if (!broadcast(out, seed->shape, partial, &pass->saved[0], &pass->saved[1])) return false;
  broadcast_into(out, kernels()->binary[NEAP_MULTIPLY].forward, out, seed);
  return true;
}

static bool binary_adjoint(const NeapBackward *pass) {
  bool ok = true;
  for (int operand = 0; ok && operand < 2; operand++) {
    if (!pass->wanted[operand]) continue;
    NeapTensor stretched = {0};
    ok = chain(&stretched, pass, operand) &&
         neap_sum_to(&pass->gradients[operand], &stretched, pass->shapes[operand]);
    neap_release(&stretched);
  }
  return ok;
}

bool neap_broadcast_shape(NeapShape *out, const char *operation, NeapShape a, NeapShape b) {
  NEAP_REQUIRE(broadcast_shape(out, a, b), "%s: the shapes %s and %s do not broadcast", operation,
               neap_shape_text(a).text, neap_shape_text(b).text);
  return true;
}

// The element of x that broadcasts to this place of the shape.
static double stretched_element(const NeapTensor *x, NeapShape shape, int64_t index) {
  int64_t at = 0, stride = 1;
  for (int place = 0; place < x->shape.rank; index /= size_from_end(shape, place++)) {
    int64_t size = size_from_end(x->shape, place);
    at += index % size * stride;
    stride *= size;
  }
  return neap_get(x, at);
}

// Ids and times have more digits than float32, so it is their order, as -1, 0, 1 or NaN, that meets zero.
static bool compare_wide(NeapTensor *out, NeapShape shape, NeapBinaryLoop *loop, const NeapTensor *a,
                         const NeapTensor *b) {
  if (!neap_empty(out, shape)) return false;
  for (int64_t i = 0, count = neap_count(out); i < count; i++) {
    double x = stretched_element(a, shape, i), y = stretched_element(b, shape, i);
    out->floats[i] = x == y ? 0 : x < y ? -1 : x > y ? 1 : NAN;
  }
  broadcast_into(out, loop, out, &(NeapTensor){.floats = &(float){0}});
  return true;
}

bool neap_binary(NeapTensor *out, NeapBinary function, const NeapTensor *a, const NeapTensor *b) {
  const NeapBinaryKernel *kernel = &kernels()->binary[function];
  NeapShape shape;
  if (!neap_broadcast_shape(&shape, kernel->name, a->shape, b->shape)) return false;
  if (function >= NEAP_GREATER) {
    bool narrow = a->type == NEAP_FLOAT32 && b->type == NEAP_FLOAT32;
    return (narrow ? broadcast : compare_wide)(out, shape, kernel->forward, a, b);
  }
  if (!neap_require_float(kernel->name, a) || !neap_require_float(kernel->name, b) ||
      !broadcast(out, shape, kernel->forward, a, b))
    return false;
  bool linear = function == NEAP_ADD || function == NEAP_SUBTRACT;
  return NEAP_RECORD(kernel->name, binary_adjoint, NEAP_INPUTS(a, b), NEAP_OUTPUTS(out),
                     NEAP_SAVED(linear ? NULL : a, linear ? NULL : b), NEAP_OPTIONS(function));
}

bool neap_scale(NeapTensor *out, const NeapTensor *x, float factor) {
  NeapTensor scalar = {0};
  bool ok = neap_full(&scalar, (NeapShape){0}, factor) && neap_binary(out, NEAP_MULTIPLY, x, &scalar);
  neap_release(&scalar);
  return ok;
}

static bool expand_adjoint(const NeapBackward *pass) {
  return neap_sum_to(&pass->gradients[0], &pass->seeds[0], pass->shapes[0]);
}

bool neap_expand(NeapTensor *out, const NeapTensor *x, NeapShape shape) {
  NeapShape joint;
  NEAP_REQUIRE(broadcast_shape(&joint, x->shape, shape) && neap_same_shape(joint, shape),
               "expand: the shape %s does not broadcast to %s", neap_shape_text(x->shape).text,
               neap_shape_text(shape).text);
  NeapTensor one = {.floats = &(float){1}};
  return neap_require_float("expand", x) &&
         broadcast(out, shape, kernels()->binary[NEAP_MULTIPLY].forward, x, &one) &&
         NEAP_RECORD("expand", expand_adjoint, NEAP_INPUTS(x), NEAP_OUTPUTS(out));
}

bool neap_accumulate(NeapTensor *total, const NeapTensor *addend) {
  if (!total->storage) {
    *total = neap_detach(addend);
    return true;
  }
  if (!neap_make_writable(total)) return false;
  NeapTensor alike = {.floats = addend->floats, .shape = total->shape};
  broadcast_into(total, kernels()->binary[NEAP_ADD].forward, total, &alike);
  return true;
}
