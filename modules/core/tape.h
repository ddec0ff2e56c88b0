// The gradient tape: reverse-mode differentiation over whole operations.
//
// An operation computes its outputs and then calls neap_record, which does nothing unless a tape is open and
// an input depends on its variables. Tapes nest; gradients themselves cannot be differentiated.
#pragma once

#include "core/tensor.h"

// What an adjoint is given. Recording is paused, so it may call any operation.
typedef struct {
  const NeapTensor *seeds; // the gradient of each output, in its shape; zeros if it was not used
  const NeapTensor *saved; // as recorded; absent where NULL was given
  void *const *objects;    // as recorded
  const void *options;     // a copy of the recorded options
  int input_count;
  const NeapShape *shapes; // of each input
  const bool *wanted;      // for each input, whether its gradient is needed
  NeapTensor *gradients;   // absent on entry: the adjoint fills each wanted one, in its input's shape
} NeapBackward;

typedef bool NeapAdjoint(const NeapBackward *pass);

typedef struct {
  const char *name;                // static
  NeapAdjoint *adjoint;            // NULL makes differentiating through the operation an error
  const NeapTensor *const *inputs; // an entry may be NULL
  int input_count;
  NeapTensor *const *outputs;
  int output_count;
  const NeapTensor *const *saved; // what the adjoint reads; an entry may be NULL
  int saved_count;
  const void *const *objects; // blocks of core/memory.h that it reads, of which the tape becomes an owner
  int object_count;
  void (*release)(void *object); // removes an owner of one
  const void *options;           // plain data
  size_t options_size;
} NeapOperation;

// return NEAP_RECORD("scale", scale_adjoint, NEAP_INPUTS(x), NEAP_OUTPUTS(out), NEAP_OPTIONS(factor));
#define NEAP_RECORD(name_, adjoint_, ...)                                                                    \
  neap_record(&(NeapOperation){.name = (name_), .adjoint = (adjoint_), __VA_ARGS__})
#define NEAP_LENGTH(...) (int)(sizeof((const void *[]){__VA_ARGS__}) / sizeof(void *))
#define NEAP_INPUTS(...)                                                                                     \
  .inputs = (const NeapTensor *[]){__VA_ARGS__}, .input_count = NEAP_LENGTH(__VA_ARGS__)
#define NEAP_OUTPUTS(...) .outputs = (NeapTensor *[]){__VA_ARGS__}, .output_count = NEAP_LENGTH(__VA_ARGS__)
#define NEAP_SAVED(...) .saved = (const NeapTensor *[]){__VA_ARGS__}, .saved_count = NEAP_LENGTH(__VA_ARGS__)
#define NEAP_OBJECTS(release_, ...)                                                                          \
  .objects = (const void *[]){__VA_ARGS__}, .object_count = NEAP_LENGTH(__VA_ARGS__), .release = (release_)
#define NEAP_OPTIONS(value) .options = &(value), .options_size = sizeof(value)

bool neap_record(const NeapOperation *operation);

// An argument that is a plain number, or the value of a tensor that a gradient may be watching.
typedef struct {
  double value;
  const NeapTensor *tensor; // of one element, for NEAP_INPUTS; NULL for a plain number
} NeapNumber;

#define NEAP_NUMBER(value) ((NeapNumber){(value), NULL})

// For adjoints that add into their gradients: gives zeros to each from `first` on that is still absent,
// wanted or not. A vector that ends just past one may be written back as it was read.
bool neap_zero_gradients(const NeapBackward *pass, int first);

// Whether the tensor depends on the variables of a tape that is recording. NULL does not.
bool neap_is_tracked(const NeapTensor *tensor);

bool neap_is_recording(void);

// Opens a tape, which must be ended whatever happens after.
bool neap_tape_begin(void);

// Makes a float32 tensor a variable of the innermost tape, before the operations to be differentiated. It
// must stay at its address until that tape ends.
bool neap_tape_watch(NeapTensor *variable);

// Runs the innermost tape backwards from a one-element value, once, freeing what was saved as it goes.
// Fills a gradient for each variable, in the order watched. One that the value does not depend on gets zeros.
bool neap_tape_backward(const NeapTensor *value, NeapTensor *const *gradients);

void neap_tape_end(void);

// Recomputation. A stretch of operations can be forgotten, with all that it saved, if its caller can run it
// again. When a gradient reaches its results, the replayer is called with recording on. It runs the stretch,
// and any before it that it likes, and hands each to neap_tape_restore. A gradient that reaches any other
// forgotten value is an error.

// Whether exactly one tape is open, and it is recording. The rest needs that.
bool neap_tape_can_forget(void);

// Starts a stretch.
void neap_tape_mark(void);

// Ends it, and returns its ticket, counted from 1, or 0 on failure.
int64_t neap_tape_forget(const NeapTensor *const *results, int count);

// Ends a stretch that repeats a forgotten one, and has the same results in the same order.
bool neap_tape_restore(int64_t ticket, const NeapTensor *const *results, int count);

typedef bool NeapReplayer(void *context, int64_t ticket);
void neap_tape_set_replayer(NeapReplayer *replayer, void *context);
