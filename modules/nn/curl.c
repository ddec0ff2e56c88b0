// The curl is a short list of signed differences, and its adjoint is the same list, scattered.
#include "nn/curl.h"

#include "core/simd.h"
#include "core/tape.h"
#include "core/threads.h"

enum { X, Y, Z };

// velocity[component] += sign · ∂ potential[source] / ∂ direction
typedef struct {
  int component, source, direction;
  float sign;
} Term;

static const Term PLANE[] = {{X, 0, Y, 1}, {Y, 0, X, -1}};
static const Term SPACE[] = {{X, Z, Y, 1},  {X, Y, Z, -1}, {Y, X, Z, 1},
                             {Y, Z, X, -1}, {Z, Y, X, 1},  {Z, X, Y, -1}};

typedef struct {
  NeapShape shape; // the potential's
  float *potential, *velocity;
  bool staggered, adjoint;
} Task;

static void apply_term(const Task *task, Term term, int64_t first_sample, int64_t end_sample) {
  NeapShape shape = task->shape;
  int dimensions = shape.rank - 2, axis = dimensions - term.direction;
  int64_t length = shape.size[axis], inner = neap_shape_product(shape, axis + 1, shape.rank - 1);
  int64_t lines = neap_shape_product(shape, 1, axis), channels = shape.size[shape.rank - 1];
  for (int64_t line = first_sample * lines; line < end_sample * lines; line++)
    for (int64_t i = 0; i < length; i++) {
      int64_t high = neap_min(i + 1, length - 1), low = task->staggered ? high - 1 : neap_max(i - 1, 0);
      float weight = high - low == 2 ? 0.5F * term.sign : term.sign;
      float *above = task->potential + (line * length + high) * inner * channels + term.source;
      float *below = above - (high - low) * inner * channels;
      float *velocity = task->velocity + (line * length + i) * inner * dimensions + term.component;
      for (int64_t j = 0; j < inner; j++) {
        if (task->adjoint) {
          above[j * channels] += weight * velocity[j * dimensions];
          below[j * channels] -= weight * velocity[j * dimensions];
        } else {
          velocity[j * dimensions] += weight * (above[j * channels] - below[j * channels]);
        }
      }
    }
}

static void apply_terms(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Task *task = context;
  bool plane = task->shape.rank == 4;
  for (int t = 0; t < (plane ? 2 : 6); t++) apply_term(task, (plane ? PLANE : SPACE)[t], begin, end);
}

static void run(Task task) {
  neap_parallel_for(task.shape.size[0], 6 * (double)neap_shape_product(task.shape, 1, task.shape.rank),
                    apply_terms, &task);
}

static bool curl_adjoint(const NeapBackward *pass) {
  if (!neap_zeros(&pass->gradients[0], pass->shapes[0])) return false;
  run((Task){pass->shapes[0], pass->gradients[0].floats, pass->seeds[0].floats, *(const bool *)pass->options,
             true});
  return true;
}

bool neap_curl(NeapTensor *out, const NeapTensor *potential, bool staggered) {
  NeapShape shape = potential->shape;
  NEAP_REQUIRE((shape.rank == 4 && shape.size[3] == 1) || (shape.rank == 5 && shape.size[4] == 3),
               "curl: the input has shape %s, but must be [batch, y, x, 1] or [batch, z, y, x, 3]",
               neap_shape_text(shape).text);
  for (int axis = 1; axis < shape.rank - 1; axis++)
    NEAP_REQUIRE(shape.size[axis] >= 2, "curl: the grid of the shape %s needs two cells along each axis",
                 neap_shape_text(shape).text);
  shape.size[shape.rank - 1] = shape.rank - 2;
  if (!neap_require_float("curl", potential) || !neap_zeros(out, shape)) return false;
  run((Task){potential->shape, potential->floats, out->floats, staggered, false});
  return NEAP_RECORD("curl", curl_adjoint, NEAP_INPUTS(potential), NEAP_OUTPUTS(out),
                     NEAP_OPTIONS(staggered));
}
