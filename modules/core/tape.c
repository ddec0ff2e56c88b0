// All open tapes share one list of nodes and one table of values; a tape is the stretch since it began.
//
// Each value has a mask, with a bit for every tape whose variables it depends on. Ids only ever grow, so a
// tensor that outlives its tape is a constant again without being touched. A reshaped tensor keeps its id:
// gradients are dense, and take the shape of whoever receives them.
#include "core/tape.h"

#include <string.h>

#include "core/elementwise.h"
#include "core/memory.h"
#include "core/probe.h"

enum { MAX_DEPTH = 32 };

// One block: the struct, and then the arrays that it points to.
typedef struct Node {
  struct Node *previous;
  const char *name;
  NeapAdjoint *adjoint;
  NeapOrigin origin;
  int input_count, output_count, saved_count, object_count;
  uint64_t first_output; // the outputs' ids are consecutive
  uint64_t *input_ids;
  NeapShape *shapes; // of the inputs, then of the outputs
  NeapTensor *saved;
  void **objects;
  void (*release)(void *object);
  void *options;
  // A node with a ticket stands for a forgotten stretch. Its inputs are that stretch's results, and its
  // options are their ids in the replay, or zeros.
  int64_t ticket;
  bool is_restored;
} Node;

// Small, because a long rollout keeps these when it has forgotten all else.
typedef struct {
  uint32_t tapes;
  bool is_gone;         // its node is no longer on the tape
  NeapTensor *gradient; // a block, or NULL
} Value;

typedef struct {
  NeapTensor *tensor;
  uint64_t id, outer_id;
} Variable;

typedef struct {
  Node *before;  // the last node that is not this tape's
  Node *watched; // the node of its last variable, where the backward sweep stops
  size_t first_value, first_variable;
  uint32_t outer_recording;
} Tape;

typedef struct {
  void *items;
  size_t count, capacity;
} List;

static Tape tapes[MAX_DEPTH];
static int depth;
static uint32_t recording; // the tapes that are open and not paused
static Node *last_node;
static List values, variables;
static uint64_t first_id = 1; // of values[0]

static struct {
  Node *mark;
  uint64_t first_id; // since the mark
  List nodes;        // by ticket
  NeapReplayer *replayer;
  void *context;
} stretches;

static bool reserve(List *list, size_t more, size_t item_size) {
  if (list->count + more <= list->capacity) return true;
  size_t capacity = 2 * (list->count + more);
  void *items = neap_allocate(capacity * item_size);
  if (!items) return false;
  if (list->count) memcpy(items, list->items, list->count * item_size);
  neap_free(list->items);
  list->items = items;
  list->capacity = capacity;
  return true;
}

// Valid until the next value is added.
static Value *value_of(uint64_t id) {
  return (Value *)values.items + (id - first_id);
}

static uint32_t tapes_of(uint64_t id) {
  return id >= first_id ? value_of(id)->tapes : 0;
}

// There must be room.
static uint64_t add_value(uint32_t mask) {
  uint64_t id = first_id + values.count++;
  *value_of(id) = (Value){.tapes = mask};
  return id;
}

static uint32_t innermost(void) {
  return depth ? 1U << (depth - 1) : 0;
}

bool neap_is_tracked(const NeapTensor *tensor) {
  return tensor && (tapes_of(tensor->value_id) & recording);
}

bool neap_is_recording(void) {
  return recording != 0;
}

static bool add_node(const NeapOperation *operation, uint32_t mask) {
  size_t inputs = (size_t)operation->input_count, outputs = (size_t)operation->output_count;
  size_t saved = (size_t)operation->saved_count, objects = (size_t)operation->object_count;
  if (!reserve(&values, outputs, sizeof(Value))) return false;
  Node *node =
      neap_allocate(sizeof(Node) + inputs * sizeof(uint64_t) + (inputs + outputs) * sizeof(NeapShape) +
                    saved * sizeof(NeapTensor) + objects * sizeof(void *) + operation->options_size);
  if (!node) return false;
  *node = (Node){.previous = last_node,
                 .name = operation->name,
                 .adjoint = operation->adjoint,
                 .origin = neap_is_probing ? neap_probe_origin() : (NeapOrigin){0},
                 .input_count = operation->input_count,
                 .output_count = operation->output_count,
                 .saved_count = operation->saved_count,
                 .object_count = operation->object_count,
                 .release = operation->release,
                 .first_output = first_id + values.count,
                 .input_ids = (uint64_t *)(node + 1)};
  node->shapes = (NeapShape *)(node->input_ids + inputs);
  node->saved = (NeapTensor *)(node->shapes + inputs + outputs);
  node->objects = (void **)(node->saved + saved);
  node->options = (void *)(node->objects + objects);
  for (size_t i = 0; i < objects; i++) neap_retain(node->objects[i] = (void *)operation->objects[i]);
  for (size_t i = 0; i < inputs; i++) {
    const NeapTensor *input = operation->inputs[i];
    node->input_ids[i] = input ? input->value_id : 0;
    node->shapes[i] = input ? input->shape : (NeapShape){0};
  }
  for (size_t i = 0; i < outputs; i++) {
    operation->outputs[i]->value_id = add_value(mask);
    node->shapes[inputs + i] = operation->outputs[i]->shape;
  }
  for (size_t i = 0; i < saved; i++)
    node->saved[i] = operation->saved[i] ? neap_detach(operation->saved[i]) : (NeapTensor){0};
  if (operation->options_size) memcpy(node->options, operation->options, operation->options_size);
  last_node = node;
  return true;
}

bool neap_record(const NeapOperation *operation) {
  if (neap_is_probing && !neap_probe_forward(operation)) return false;
  uint32_t mask = 0;
  for (int i = 0; recording && i < operation->input_count; i++)
    if (operation->inputs[i]) mask |= tapes_of(operation->inputs[i]->value_id) & recording;
  return !mask || add_node(operation, mask);
}

static void release_saved(Node *node) {
  for (int i = 0; i < node->saved_count; i++) neap_release(&node->saved[i]);
  while (node->object_count > 0) node->release(node->objects[--node->object_count]);
}

bool neap_zero_gradients(const NeapBackward *pass, int first) {
  enum { SLACK = 16 };
  for (int i = first; i < pass->input_count; i++) {
    if (pass->gradients[i].storage) continue;
    if (!neap_zeros(&pass->gradients[i], NEAP_SHAPE(neap_shape_count(pass->shapes[i]) + SLACK))) return false;
    pass->gradients[i].shape = pass->shapes[i];
  }
  return true;
}

bool neap_tape_begin(void) {
  NEAP_REQUIRE(depth < MAX_DEPTH, "gradients nest at most %d deep", MAX_DEPTH);
  tapes[depth++] = (Tape){last_node, last_node, values.count, variables.count, recording};
  recording |= innermost();
  return true;
}

static bool identity_adjoint(const NeapBackward *pass) {
  pass->gradients[0] = neap_share(&pass->seeds[0]);
  return true;
}

// A variable gets an id of its own, which leads on to the one that it has on the outer tapes.
bool neap_tape_watch(NeapTensor *variable) {
  NEAP_REQUIRE(depth > 0, "no tape is open");
  if (!neap_require_float("a variable of a gradient", variable)) return false;
  if (!reserve(&variables, 1, sizeof(Variable))) return false;
  uint64_t outer_id = variable->value_id;
  NeapOperation link = {
      .name = "variable", .adjoint = identity_adjoint, NEAP_INPUTS(variable), NEAP_OUTPUTS(variable)};
  if (!add_node(&link, (tapes_of(outer_id) & recording) | innermost())) return false;
  ((Variable *)variables.items)[variables.count++] = (Variable){variable, variable->value_id, outer_id};
  tapes[depth - 1].watched = last_node;
  return true;
}

static void drop_gradient(Value *value) {
  if (value->gradient) neap_release(value->gradient);
  neap_free(value->gradient);
  value->gradient = NULL;
}

// Takes a value's gradient off the tape.
static bool take_gradient(NeapTensor *out, uint64_t id, NeapShape shape) {
  Value *value = value_of(id);
  if (!value->gradient) return neap_zeros(out, shape);
  *out = neap_share(value->gradient);
  out->shape = shape;
  drop_gradient(value);
  return true;
}

static bool add_gradient(uint64_t id, const NeapTensor *addend) {
  Value *value = value_of(id);
  NEAP_REQUIRE(!value->is_gone,
               "a tensor that was computed inside a step left it other than in the state; a long "
               "rollout recomputes its steps, so compute that tensor from the state instead");
  if (!value->gradient) {
    value->gradient = neap_allocate(sizeof(NeapTensor));
    if (!value->gradient) return false;
    *value->gradient = (NeapTensor){0};
  }
  return neap_accumulate(value->gradient, addend);
}

static bool pass_gradients_on(const Node *node, const NeapBackward *pass) {
  for (int i = 0; i < node->input_count; i++) {
    if (!pass->wanted[i]) continue;
    const NeapTensor *gradient = &pass->gradients[i];
    NEAP_REQUIRE(gradient->storage && neap_count(gradient) == neap_shape_count(node->shapes[i]),
                 "%s: its adjoint gave no gradient of shape %s", node->name,
                 neap_shape_text(node->shapes[i]).text);
    if (!add_gradient(node->input_ids[i], gradient)) return false;
  }
  return true;
}

// What is checked is each input's gradient so far, since the sum of finite ones may overflow.
static bool run_probed(const Node *node, const NeapBackward *pass) {
  neap_probe_begin_backward(node->origin);
  bool ok = node->adjoint(pass) && pass_gradients_on(node, pass);
  for (int i = 0; ok && i < node->input_count; i++) {
    neap_release(&pass->gradients[i]);
    if (pass->wanted[i]) pass->gradients[i] = neap_share(value_of(node->input_ids[i])->gradient);
  }
  return neap_probe_end_backward(node->origin, node->name, ok ? pass : NULL) && ok;
}

static bool run_adjoint(const Node *node) {
  NEAP_REQUIRE(node->adjoint, "%s cannot be differentiated; use :detach() to treat it as a constant",
               node->name);
  int count = node->output_count + node->input_count;
  NeapTensor *seeds = neap_allocate((size_t)count * (sizeof(NeapTensor) + sizeof(bool)));
  if (!seeds) return false;
  memset(seeds, 0, (size_t)count * sizeof(NeapTensor));
  bool *wanted = (bool *)(seeds + count), ok = true;
  for (int i = 0; i < node->input_count; i++) wanted[i] = tapes_of(node->input_ids[i]) & innermost();
  for (int i = 0; ok && i < node->output_count; i++)
    ok = take_gradient(&seeds[i], node->first_output + (uint64_t)i, node->shapes[node->input_count + i]);
  NeapBackward pass = {seeds,
                       node->saved,
                       node->objects,
                       node->options,
                       node->input_count,
                       node->shapes,
                       wanted,
                       seeds + node->output_count};
  ok = ok &&
       (neap_is_probing ? run_probed(node, &pass) : node->adjoint(&pass) && pass_gradients_on(node, &pass));
  for (int i = 0; i < count; i++) neap_release(&seeds[i]);
  neap_free(seeds);
  return ok;
}

// Whether the node lies between the innermost tape's variables and the value being differentiated.
static bool carries_gradient(const Node *node) {
  bool seeded = false, wanted = false;
  for (int i = 0; i < node->output_count; i++)
    seeded |= value_of(node->first_output + (uint64_t)i)->gradient != NULL;
  for (int i = 0; i < node->input_count; i++) wanted |= (tapes_of(node->input_ids[i]) & innermost()) != 0;
  return seeded && wanted;
}

// Its outputs can take no more gradient.
static void pop_node(void) {
  Node *node = last_node;
  for (int i = 0; i < node->output_count; i++) value_of(node->first_output + (uint64_t)i)->is_gone = true;
  last_node = node->previous;
  release_saved(node);
  neap_free(node);
}

bool neap_tape_can_forget(void) {
  return depth == 1 && recording;
}

void neap_tape_mark(void) {
  stretches.mark = last_node;
  stretches.first_id = first_id + values.count;
}

int64_t neap_tape_forget(const NeapTensor *const *results, int count) {
  NEAP_REQUIRE(neap_tape_can_forget() && stretches.first_id, "no stretch of the tape was begun");
  size_t ids = 2 * (size_t)count * sizeof(uint64_t);
  Node *node = reserve(&stretches.nodes, 1, sizeof(void *)) ? neap_allocate(sizeof(Node) + ids) : NULL;
  if (!node) return 0;
  while (last_node != stretches.mark) pop_node();
  ((Node **)stretches.nodes.items)[stretches.nodes.count++] = node;
  *node = (Node){.previous = last_node,
                 .input_count = count,
                 .input_ids = memset(node + 1, 0, ids),
                 .options = (uint64_t *)(node + 1) + count,
                 .ticket = (int64_t)stretches.nodes.count};
  for (int i = 0; i < count; i++) {
    if (results[i]->value_id < stretches.first_id) continue;
    node->input_ids[i] = results[i]->value_id;
    value_of(results[i]->value_id)->is_gone = false;
  }
  last_node = node;
  stretches.first_id = 0;
  return node->ticket;
}

// The new nodes move to just before the one that stands for them.
bool neap_tape_restore(int64_t ticket, const NeapTensor *const *results, int count) {
  NEAP_REQUIRE(neap_tape_can_forget() && stretches.first_id && ticket > 0 &&
                   ticket <= (int64_t)stretches.nodes.count,
               "no stretch of the tape was begun");
  Node *node = ((Node **)stretches.nodes.items)[ticket - 1], *newest = last_node, *oldest = last_node;
  bool is_same = node && !node->is_restored && count == node->input_count;
  for (int i = 0; is_same && i < count; i++) is_same = !node->input_ids[i] || neap_is_tracked(results[i]);
  NEAP_REQUIRE(is_same, "a step that was recomputed gave another kind of state than it had at first");
  for (int i = 0; i < count; i++) ((uint64_t *)node->options)[i] = results[i]->value_id;
  node->is_restored = true;
  stretches.first_id = 0;
  if (newest == stretches.mark) return true;
  while (oldest->previous != stretches.mark) oldest = oldest->previous;
  last_node = stretches.mark;
  oldest->previous = node->previous;
  node->previous = newest;
  return true;
}

void neap_tape_set_replayer(NeapReplayer *replayer, void *context) {
  stretches.replayer = replayer;
  stretches.context = context;
}

static bool replay(const Node *node) {
  NEAP_REQUIRE(stretches.replayer, "a part of the tape was forgotten, and nothing can recompute it");
  recording = innermost();
  bool ok = stretches.replayer(stretches.context, node->ticket);
  recording = 0;
  NEAP_REQUIRE(!ok || node->is_restored, "a part of the tape was forgotten, and was not recomputed");
  return ok;
}

// Hands the gradients of a forgotten stretch's results to those of its replay.
static bool pass_to_replay(const Node *node) {
  for (int i = 0; i < node->input_count; i++) {
    uint64_t id = node->input_ids[i];
    if (id && value_of(id)->gradient) {
      if (!node->is_restored && !replay(node)) return false;
      if (!add_gradient(((uint64_t *)node->options)[i], value_of(id)->gradient)) return false;
      drop_gradient(value_of(id));
    }
    if (id) value_of(id)->is_gone = true;
  }
  ((Node **)stretches.nodes.items)[node->ticket - 1] = NULL;
  return true;
}

static bool sweep(const Tape *tape, const NeapTensor *value) {
  if (!(tapes_of(value->value_id) & innermost())) return true;
  NeapTensor one = {0};
  bool ok = neap_full(&one, value->shape, 1) && add_gradient(value->value_id, &one);
  neap_release(&one);
  for (Node *node = last_node, *next; ok && node != tape->watched; node = next) {
    ok = neap_proceed() &&
         (node->ticket ? pass_to_replay(node) : !carries_gradient(node) || run_adjoint(node));
    next = node->previous;
    if (ok && depth == 1)
      pop_node();
    else if (tapes_of(node->first_output) == innermost())
      release_saved(node);
  }
  return ok;
}

bool neap_tape_backward(const NeapTensor *value, NeapTensor *const *gradients) {
  NEAP_REQUIRE(depth > 0, "no tape is open");
  NEAP_REQUIRE(neap_count(value) == 1, "a gradient needs a single number, but the value has shape %s",
               neap_shape_text(value->shape).text);
  const Tape *tape = &tapes[depth - 1];
  recording = 0;
  bool ok = sweep(tape, value);
  recording = tape->outer_recording;
  for (size_t i = tape->first_variable; ok && i < variables.count; i++) {
    const Variable *variable = (Variable *)variables.items + i;
    NeapTensor *gradient = gradients[i - tape->first_variable];
    ok = take_gradient(gradient, variable->id, variable->tensor->shape) &&
         NEAP_RECORD("a gradient", NULL, NEAP_INPUTS(value), NEAP_OUTPUTS(gradient));
  }
  return ok;
}

void neap_tape_end(void) {
  const Tape *tape = &tapes[depth - 1];
  while (variables.count > tape->first_variable) {
    const Variable *variable = (Variable *)variables.items + --variables.count;
    variable->tensor->value_id = variable->outer_id;
  }
  for (size_t i = tape->first_value; i < values.count; i++) {
    Value *value = (Value *)values.items + i;
    value->tapes &= ~innermost();
    drop_gradient(value);
  }
  for (Node **link = &last_node; *link != tape->before;) {
    Node *node = *link;
    if (tapes_of(node->first_output)) { // an outer tape still needs it
      link = &node->previous;
      continue;
    }
    *link = node->previous;
    release_saved(node);
    neap_free(node);
  }
  recording = tape->outer_recording;
  if (--depth == 0) {
    first_id += values.count;
    values.count = stretches.nodes.count = stretches.first_id = 0;
  }
}
